"""What the pipeline asks of any source of rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from itertools import chain
from typing import TYPE_CHECKING

from evalreg.datasets.block import Block, Line, lines_of
from evalreg.foundation.errors import EvalregError

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from evalreg.foundation.definition import Json
    from evalreg.foundry.project import Project
    from evalreg.store.result import GradedBlock
    from evalreg.store.summary import Summary
    from evalreg.suite.payloads import Payloads


class RowSource(ABC):
    """Where a run's rows and answers come from."""

    #: What reports call the rows, such as the dataset's file name.
    name = ""
    #: Whether `blocks` keeps the dataset's order. A target's answers come as they are ready.
    in_order = True
    #: How many failed calls of a target were made again, once `blocks` has ended.
    repeated_calls = 0
    #: How many answers are from before an edit to the target's code, once `blocks` has ended.
    older_answers = 0

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """Yield the rows to grade, with their ids. Raises `EvalregError` if only a project can."""

    def lines(self) -> Iterator[Line]:
        return chain.from_iterable(map(lines_of, self.blocks()))

    def sound_lines(self) -> Iterator[Line]:
        """Yield the lines that have no fault, which are those that are asked and graded."""
        return (line for line in self.lines() if not line.fault)

    def expected_lines(self) -> int | None:
        """Return how many lines `blocks` will yield, or a guess, for the progress bar."""
        return None


class ServiceRows(RowSource):
    """Rows that the service supplies itself. We first see them among the results."""

    #: What is refused where there is no project, and what to do instead.
    needs_project: tuple[str, str]

    def blocks(self) -> Iterator[Block]:
        raise EvalregError(*self.needs_project)

    @abstractmethod
    def payloads(self) -> Payloads:
        """Return the arguments of the eval and the run, as far as they can be known offline."""

    @abstractmethod
    def run_payload(self, project: Project) -> Json:
        """Return the arguments of `evals.runs.create`, after any call that they need."""

    @abstractmethod
    def graded(self, items: Iterable[Json], expected: int) -> Iterator[GradedBlock]:
        """Yield the rows and results in a run's output items, of which it has `expected`."""

    @abstractmethod
    def with_findings(self, figures: Summary) -> Summary:
        """Return the figures with what `graded` has seen beyond the results."""
