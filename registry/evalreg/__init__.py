"""A registry and deployment manager for Microsoft Foundry evaluators."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from evalreg.foundation.imported import ImportWitness
from evalreg.foundation.version import __version__ as __version__

# By the time that a suite names a module, it is too late to see which file was imported.
sys.meta_path.insert(0, ImportWitness)

#: Each public name with its module. It loads on first use, so that `--help` starts at once.
_HOMES = {
    "Accepted": "run.baselines",
    "CalibrationReport": "calibration.findings",
    "CaseReport": "authoring.cases",
    "CatalogEntry": "catalog.search",
    "DeadlineError": "run.remote.polling",
    "Controls": "run.controls",
    "Deployment": "deploy.plan",
    "Diagnostic": "foundation.diagnostics",
    "DoctorReport": "doctor",
    "DriftError": "catalog.verify",
    "DryRun": "run.dry_run",
    "Emulator": "emulator.server",
    "EvalregError": "foundation.errors",
    "EvaluatorReport": "catalog.show",
    "Faults": "emulator.faults",
    "InputError": "foundation.errors",
    "InvalidEvaluatorError": "foundation.errors",
    "InventoryEntry": "catalog.inventory",
    "LabelSheet": "calibration.sample",
    "Limits": "grading.code.process",
    "Listener": "foundation.listener",
    "Lock": "kinds.lock",
    "Payloads": "suite.payloads",
    "Pin": "foundation.definition",
    "PinReport": "catalog.pinning",
    "Plan": "release.plan",
    "PruneReport": "release.prune",
    "PublishReport": "release.upload_batch",
    "PullReport": "catalog.pull",
    "Requirements": "authoring.requirements",
    "RunOptions": "run.request",
    "Scaffolded": "scaffold.writing",
    "SdkEvaluator": "authoring.sdk_evaluator",
    "ServiceError": "foundation.errors",
    "Simulation": "simulation.dataset",
    "Suite": "run.payload",
    "SuiteEntry": "suite.listing",
    "Summary": "reports.summary",
    "UnfinishedError": "release.upload_batch",
    "ValidationReport": "source.loading",
    "Verification": "catalog.verify",
    "Workspace": "workspace",
}

if TYPE_CHECKING:
    from evalreg.authoring.cases import CaseReport as CaseReport
    from evalreg.authoring.requirements import Requirements as Requirements
    from evalreg.authoring.sdk_evaluator import SdkEvaluator as SdkEvaluator
    from evalreg.calibration.findings import CalibrationReport as CalibrationReport
    from evalreg.calibration.sample import LabelSheet as LabelSheet
    from evalreg.catalog.inventory import InventoryEntry as InventoryEntry
    from evalreg.catalog.pinning import PinReport as PinReport
    from evalreg.catalog.pull import PullReport as PullReport
    from evalreg.catalog.search import CatalogEntry as CatalogEntry
    from evalreg.catalog.show import EvaluatorReport as EvaluatorReport
    from evalreg.catalog.verify import DriftError as DriftError
    from evalreg.catalog.verify import Verification as Verification
    from evalreg.deploy.plan import Deployment as Deployment
    from evalreg.doctor import DoctorReport as DoctorReport
    from evalreg.emulator.faults import Faults as Faults
    from evalreg.emulator.server import Emulator as Emulator
    from evalreg.foundation.definition import Pin as Pin
    from evalreg.foundation.diagnostics import Diagnostic as Diagnostic
    from evalreg.foundation.errors import EvalregError as EvalregError
    from evalreg.foundation.errors import InputError as InputError
    from evalreg.foundation.errors import InvalidEvaluatorError as InvalidEvaluatorError
    from evalreg.foundation.errors import ServiceError as ServiceError
    from evalreg.foundation.listener import Listener as Listener
    from evalreg.grading.code.process import Limits as Limits
    from evalreg.kinds.lock import Lock as Lock
    from evalreg.release.plan import Plan as Plan
    from evalreg.release.prune import PruneReport as PruneReport
    from evalreg.release.upload_batch import PublishReport as PublishReport
    from evalreg.release.upload_batch import UnfinishedError as UnfinishedError
    from evalreg.reports.summary import Summary as Summary
    from evalreg.run.baselines import Accepted as Accepted
    from evalreg.run.controls import Controls as Controls
    from evalreg.run.dry_run import DryRun as DryRun
    from evalreg.run.payload import Suite as Suite
    from evalreg.run.remote.polling import DeadlineError as DeadlineError
    from evalreg.run.request import RunOptions as RunOptions
    from evalreg.scaffold.writing import Scaffolded as Scaffolded
    from evalreg.simulation.dataset import Simulation as Simulation
    from evalreg.source.loading import ValidationReport as ValidationReport
    from evalreg.suite.listing import SuiteEntry as SuiteEntry
    from evalreg.suite.payloads import Payloads as Payloads
    from evalreg.workspace import Workspace as Workspace
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    __all__ = [*_HOMES, "__version__"]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'evalreg' has no attribute {name!r}")
        return getattr(import_module(f"evalreg.{_HOMES[name]}"), name)
