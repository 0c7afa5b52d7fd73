"""A registry and deployment manager for Microsoft Foundry evaluators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalreg.definition import Pin
    from evalreg.diagnostics import Diagnostic
    from evalreg.errors import EvalregError, InputError, InvalidEvaluatorError, ServiceError
    from evalreg.listener import Listener
    from evalreg.lock import Lock
    from evalreg.scoring.process import Limits
    from evalreg.suites.payloads import Payloads
    from evalreg.suites.suite import Suite
    from evalreg.suites.summary import Summary
    from evalreg.workspace import Workspace

__version__ = "0.1.0"

__all__ = [
    "Diagnostic",
    "EvalregError",
    "InputError",
    "InvalidEvaluatorError",
    "Limits",
    "Listener",
    "Lock",
    "Payloads",
    "Pin",
    "ServiceError",
    "Suite",
    "Summary",
    "Workspace",
    "__version__",
]

# Loaded on first use, so that `--help` and each grading worker start at once.
_HOMES = {
    "Diagnostic": "diagnostics",
    "EvalregError": "errors",
    "InputError": "errors",
    "InvalidEvaluatorError": "errors",
    "Limits": "scoring.process",
    "Listener": "listener",
    "Lock": "lock",
    "Payloads": "suites.payloads",
    "Pin": "definition",
    "ServiceError": "errors",
    "Suite": "suites.suite",
    "Summary": "suites.summary",
    "Workspace": "workspace",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'evalreg' has no attribute {name!r}")
    return getattr(import_module(f"evalreg.{_HOMES[name]}"), name)
