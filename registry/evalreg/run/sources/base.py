"""What the pipeline asks of any source of rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from evalreg.foundation.errors import EvalregError

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from pathlib import Path

    from evalreg.datasets.block import Block
    from evalreg.foundation.definition import Json
    from evalreg.foundry.project import Project
    from evalreg.store.result import GradedBlock
    from evalreg.store.summary import Summary
    from evalreg.suite.binding import Binding
    from evalreg.suite.payloads import Payloads


class RowSource(ABC):
    """Where a run's rows and answers come from."""

    #: What reports call the rows, such as the dataset's file name.
    name = ""
    #: Whether `blocks` keeps the dataset's order. A target's answers come as they are ready.
    in_order = True

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """Yield the rows to grade, with their ids. Raises `EvalregError` if only a project can."""

    @abstractmethod
    def payloads(self, binding: Binding) -> Payloads:
        """Return the arguments of the eval and the run, as far as they can be known offline."""

    def expected_lines(self) -> int | None:
        """Return how many lines `blocks` will yield, or a guess, for the progress bar."""
        return None

    def is_whole(self) -> bool:
        """Whether a limit is known to have left no row out. Ask once `blocks` has ended."""
        return False

    def own_columns(self) -> frozenset[str] | None:
        """Return the columns that the rows had before the suite's `[columns]` and `[defaults]`."""
        return None

    def registered_as(self, saved: Path) -> str | None:
        """Return the id of the project's dataset that equals the file `saved`, if one does."""
        return None

    def final_binding(self, binding: Binding) -> Binding:
        """Return the binding as it stands once `blocks` has yielded every row."""
        return binding

    def describe(self, summary: Summary) -> Summary:
        """Return the summary with what only this source knows, once its rows are recorded."""
        return summary


class ServiceRows(RowSource):
    """Rows that the service supplies itself. We first see them among the results."""

    #: What is refused where there is no project, and what to do instead.
    needs_project: tuple[str, str]

    def blocks(self) -> Iterator[Block]:
        raise EvalregError(*self.needs_project)

    @abstractmethod
    def run_payload(self, project: Project) -> Json:
        """Return the arguments of `evals.runs.create`, after any call that they need."""

    @abstractmethod
    def graded(self, items: Iterable[Json], expected: int) -> Iterator[GradedBlock]:
        """Yield the rows and results in a run's output items, of which it has `expected`."""
