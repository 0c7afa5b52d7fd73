"""`simulate`: probes played against a target, and written as a dataset."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from evalreg.context import Context
from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import count
from evalreg.run.calling import open_caller
from evalreg.run.suites import load_suite
from evalreg.simulation.dataset import Simulation, check_destination, write_dataset
from evalreg.simulation.play import Script, play_probes
from evalreg.simulation.probes import Probe, build_probes
from evalreg.suite.spec import SuiteSpec
from evalreg.suite.target import Target
from evalreg.targets.answer_log import AnswerLog, LogHeader, start_log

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
    saved = _SavedReplies(context, _settings(context, chosen, probes), resume=resume)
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


class _SavedReplies:
    """The replies of a simulation that has not ended well, kept so that `--resume` can go on.

    Its logs are named after its `settings`, so no other simulation finds them.
    """

    def __init__(self, context: Context, settings: Json, *, resume: bool) -> None:
        self._listener = context.listener
        self._folder = context.config.state_folder() / "simulations"
        text = json.dumps(settings, sort_keys=True, default=str)
        self._key = hashlib.sha256(text.encode()).hexdigest()[:16]
        earlier = max(self._folder.glob(f"{self._key}-*.jsonl"), default=None)
        if resume and earlier is None:
            message = "no unfinished simulation has this target and these probes"
            raise EvalregError(message, "give the options that it had, or leave out `--resume`")
        if earlier and not resume:
            self._listener.note("Starting afresh; `--resume` would finish the last simulation")
        name = f"{self._key}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{os.getpid()}.jsonl"
        path = earlier if earlier and resume else self._folder / name
        self._log, self._is_new = AnswerLog(path, to_add=True), not resume

    @contextmanager
    def open(self) -> Iterator[AnswerLog]:
        """Yield the log. If the block raises, the user is told how to go on."""
        if self._is_new:
            start_log(self._log.path, LogHeader(self._key))
        try:
            with self._log:
                yield self._log
        except BaseException:
            self.keep()
            raise

    def keep(self) -> None:
        """Say how to go on. An empty log is deleted, as it would hide an earlier one."""
        if answers := len(self._log):
            saved = count(answers, "answer")
            self._listener.note(f"{saved} saved; to go on, add `--resume` to the same command")
        elif self._is_new:
            self._log.path.unlink(missing_ok=True)

    def discard(self) -> None:
        for path in self._folder.glob(f"{self._key}-*.jsonl"):
            path.unlink(missing_ok=True)
