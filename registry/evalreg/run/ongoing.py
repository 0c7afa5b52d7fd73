"""A run while a command works on it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Self

from evalreg.context import Context
from evalreg.foundation.scratch import scratch_folder
from evalreg.run.bill import Bill
from evalreg.run.prepare import PreparedRun
from evalreg.run.request import RunRequest
from evalreg.run.state import RunState, Shaping
from evalreg.store.run_folder import RunFolder
from evalreg.suite.spec import SuiteSpec

if TYPE_CHECKING:
    from evalreg.verdict.baseline import Baseline


@dataclass
class Run:
    """One run while a command works on it."""

    context: Context
    request: RunRequest
    suite: SuiteSpec
    folder: RunFolder
    state: RunState
    #: The run that `--answers` names, or the finished one that is resumed.
    answers_from: RunFolder | None = None
    #: Whether an earlier command started the run.
    is_continued: bool = False
    baseline: Baseline | None = None
    has_begun: bool = False
    #: False for a run whose folder is removed, so that it cannot be resumed.
    is_kept: bool = True
    #: What stays open until the run ends.
    resources: ExitStack = field(default_factory=ExitStack)

    @classmethod
    @contextmanager
    def unsaved(cls, context: Context, request: RunRequest, suite: SuiteSpec) -> Iterator[Self]:
        """Yield a run in a folder that is then removed."""
        with scratch_folder() as path:
            state = RunState.of(context, suite, request)
            run = cls(context, request, suite, RunFolder(path), state, is_kept=False)
            with run.resources:
                yield run

    @cached_property
    def bill(self) -> Bill:
        return Bill(self.folder)

    def begin(self, *, is_paid: bool = True) -> None:
        """End the checks. From here on, a failure leaves the run unfinished, and not unstarted."""
        if self.is_continued:
            self.state.save(self.folder)
        if is_paid and self.is_kept and not self.has_begun:
            self.context.listener.note(
                f"If this run stops, go on with {self.folder.how_to_resume()}"
            )
        self.has_begun = True

    def note_rows(self, prepared: PreparedRun) -> None:
        """Note what is known once every row has been read."""
        suite, origin, dataset = self.suite, self.state.origin, prepared.dataset
        if dataset is None:
            # The service supplies them, or they were noted when they were saved.
            return
        self.state.repeated_calls += prepared.source.repeated_calls
        overridden = sorted(suite.defaults.keys() & {*dataset.source_columns, *suite.columns})
        self.state.shaping = Shaping(suite.columns, suite.defaults, overridden)
        # With no target, the rows are those of the earlier run, so what it left out counts too.
        earlier = self.answers_from and not suite.target and self.answers_from.summary().partial
        origin.where = [*(earlier.where if earlier else ()), *self.request.where]
        origin.older_answers = earlier.older_answers if earlier else prepared.source.older_answers
        if not dataset.is_cut:
            origin.limit = earlier.limit if earlier else None
