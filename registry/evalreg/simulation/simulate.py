"""`simulate`: probes played against a target, and written as a dataset."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from evalreg.context import Context
from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.run.calling import open_caller
from evalreg.run.suites import load_suite
from evalreg.simulation.dataset import Simulation, check_destination, write_dataset
from evalreg.simulation.play import Script, play_probes
from evalreg.simulation.probes import Probe, build_probes
from evalreg.simulation.saved_replies import SavedReplies
from evalreg.suite.spec import SuiteSpec
from evalreg.suite.target import Target

__all__ = ["build_probes", "choose_target", "simulate"]


@dataclass(frozen=True)
class ChosenTarget:
    """A target, the folder that its file is relative to, and the defaults of its templates."""

    target: Target
    base: Path
    defaults: Json


def choose_target(
    context: Context,
    suite: str | os.PathLike[str] | SuiteSpec | None,
    function: str | None,
    agent: str | None,
    model: str | None,
    concurrency: int | None,
) -> ChosenTarget:
    spec = load_suite(context.root, suite) if suite else None
    named, own = Target.named(function, agent, model), spec.target if spec else None
    target = named or own
    if target is None or (named and own):
        hint = "give one of `--callable`, `--agent`, `--model`, or a suite that has a `[target]`"
        raise EvalregError("a simulation needs exactly one target", hint)
    base, defaults = (spec.folder, spec.defaults) if spec and own else (Path.cwd(), {})
    return ChosenTarget(
        replace(target, concurrency=concurrency or target.concurrency), base, defaults
    )


def simulate(
    context: Context,
    chosen: ChosenTarget,
    probes: Sequence[Probe],
    seed: int,
    out: str | os.PathLike[str] | None,
    *,
    force: bool,
    resume: bool,
) -> Simulation:
    path = Path(out).absolute() if out else context.config.state_folder() / "simulation.jsonl"
    check_destination(path, force=force)
    scripts = [Script.of(probe, chosen.target, chosen.defaults) for probe in probes]
    saved = SavedReplies(context, _settings(context, chosen, probes), resume=resume)
    caller = open_caller(context, chosen.target, chosen.base, stand_in=context.environment.is_local)
    with saved.open() as log:
        rows = play_probes(scripts, caller, log, context.listener)
        simulation = write_dataset(path, rows, seed)
    if simulation.ok:
        saved.discard()
    else:
        saved.keep()
    return replace(simulation, path=Path(out)) if out else simulation


def _settings(context: Context, chosen: ChosenTarget, probes: Sequence[Probe]) -> Json:
    """Return all that decides a simulation's replies. Limits and retries do not."""
    target, endpoint = chosen.target, context.environment.endpoint
    project = endpoint.value if endpoint else None
    return {
        "target": [target.who, target.input, dict(target.sampling), chosen.defaults],
        "place": project if target.is_hosted else (target.folder or chosen.base).resolve(),
        "probes": list(map(asdict, probes)),
    }
