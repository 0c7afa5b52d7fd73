"""A suite's payloads, built offline."""

from pathlib import Path

from evalreg.context import Context
from evalreg.foundation.config import find_root
from evalreg.kinds.lock import Lock
from evalreg.run.evaluators import offline_evaluators
from evalreg.run.prepare import prepare, select
from evalreg.run.request import RunRequest
from evalreg.suite.payloads import Payloads
from evalreg.suite.spec import SuiteSpec


class Suite(SuiteSpec):
    """A suite file, read with `Suite.load()`."""

    def payloads(self, lock: Lock, *, judge: str | None = None) -> Payloads:
        """Return the arguments of `evals.create` and `evals.runs.create`, offline.

        Raises `InputError` for anything in the suite or its rows that the service would refuse.
        """
        return _build(find_root(self.folder), self, lock, RunRequest(), judge)


def payload(context: Context, request: RunRequest) -> Payloads:
    selected = select(context.root, request.suite, request)
    return _build(context.root, selected, context.lock, request, context.judge_name)


def _build(
    root: Path, suite: SuiteSpec, lock: Lock, request: RunRequest, judge: str | None
) -> Payloads:
    with prepare(suite, offline_evaluators(root, suite, lock), request, judge) as run:
        return run.source.payloads(run.binding)
