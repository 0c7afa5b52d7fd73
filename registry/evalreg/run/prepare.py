"""The first step of every run: read the rows, bind the suite to them, and check them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from evalreg.datasets.block import Block
from evalreg.datasets.shape import Shape
from evalreg.datasets.staging import Dataset, GivenRows
from evalreg.datasets.where import Where
from evalreg.foundation.errors import EvalregError, InputError
from evalreg.foundation.scratch import scratch_folder
from evalreg.kinds.mapping import RunInputs
from evalreg.reply import REPLY_COLUMNS
from evalreg.run.inputs import inputs_of
from evalreg.run.request import RunRequest
from evalreg.run.sources.base import RowSource
from evalreg.run.sources.dataset import DatasetRows, RegisteredRows, locate
from evalreg.suite.binding import Binding, bind
from evalreg.suite.columns import (
    absent_columns,
    allowed_bad_rows,
    misspelt_renames,
    not_inputs,
    shape_of,
)
from evalreg.suite.evaluator import Evaluators
from evalreg.suite.slices import check_groups
from evalreg.suite.spec import SuiteSpec

if TYPE_CHECKING:
    from evalreg.foundry.project import Project

OpenDataset = Callable[[Path | GivenRows, Shape, int | None], Dataset]


@dataclass(frozen=True)
class PreparedRun:
    """A run that is ready to be graded: its suite, criteria and evaluators, and its rows."""

    binding: Binding
    source: RowSource
    #: What the rows are read from, unless they were saved earlier or the service supplies them.
    dataset: Dataset | None = None

    @property
    def suite(self) -> SuiteSpec:
        return self.binding.suite

    @property
    def judges(self) -> list[str]:
        """The names of the judges that the criteria use."""
        return sorted({criterion.judge for criterion in self.binding.criteria if criterion.judge})


@contextmanager
def prepare(
    suite: SuiteSpec,
    evaluators: Evaluators,
    request: RunRequest,
    judge: str | None,
    project: Callable[[], Project] | None = None,
    *,
    makes_no_calls: bool = False,
    open_dataset: OpenDataset = Dataset,
) -> Iterator[PreparedRun]:
    """Yield the run, or raise `InputError` with every reason for which it would fail.

    Without a `project`, a registered dataset stays unread. Every row is checked before this
    yields, unless the run `makes_no_calls`: then nothing is lost by grading while the rest is read,
    and the rows can be taken only once.
    """
    if suite.red_team or suite.monitor:
        yield supplied_run(suite, evaluators, judge, request.since, is_offline=project is None)
        return
    if request.columns and (slips := list(misspelt_renames(suite, evaluators, request.columns))):
        suite.refuse(slips)
    place, registered_id = locate(suite, request), None
    with ExitStack() as stack:
        if isinstance(place, RegisteredRows):
            if project is None:
                inputs = RunInputs(None, bool(suite.target))
                yield PreparedRun(bind(suite, evaluators, inputs, judge), place)
                return
            scratch = stack.enter_context(scratch_folder())
            registered_id, place = project().datasets.download(place.name, place.version, scratch)
        dataset = open_dataset(place, shape_of(suite, evaluators), request.limit)
        if request.where:
            dataset.keep_only(Where(request.where), not_inputs(suite))
        stack.enter_context(dataset)
        can_stream = makes_no_calls and not (suite.slices or suite.cluster)
        early = _bind_early(suite, evaluators, dataset, judge) if can_stream else None
        if early is None:
            dataset.read_all()
        else:
            dataset.stop_staging()
        binding = early or _bind(suite, evaluators, dataset, dataset.blocks(), judge)
        source = DatasetRows(dataset, binding, registered_id)
        if early is None:
            source.check()
            check_groups(suite, dataset.columns, dataset.blocks())
        yield PreparedRun(binding, source, dataset)


def supplied_run(
    suite: SuiteSpec,
    evaluators: Evaluators,
    judge: str | None,
    since: str | None,
    *,
    is_offline: bool = False,
) -> PreparedRun:
    """Return a run whose rows the service supplies: attacks, or an agent's traffic."""
    if suite.red_team:
        from evalreg.run.sources.red_team import RedTeam

        binding = bind(suite, evaluators, None, judge)
        return PreparedRun(binding, RedTeam(binding))
    from evalreg.run.sources.traffic import TrafficRows, whole_hours
    from evalreg.suite.traffic import bind_traffic

    if since is None and not is_offline:
        raise EvalregError(*TrafficRows.needs_project)
    binding = bind_traffic(suite, evaluators, judge)
    return PreparedRun(binding, TrafficRows(binding, None if since is None else whole_hours(since)))


def _bind(
    suite: SuiteSpec,
    evaluators: Evaluators,
    dataset: Dataset,
    blocks: Iterable[Block],
    judge: str | None,
) -> Binding:
    if absent := list(absent_columns(suite, dataset.source_columns)):
        suite.refuse(absent)
    return bind(suite, evaluators, inputs_of(dataset.columns, blocks, suite.target), judge)


def _bind_early(
    suite: SuiteSpec, evaluators: Evaluators, dataset: Dataset, judge: str | None
) -> Binding | None:
    """Bind to the first rows' columns, if no column that appears later could change the result."""
    try:
        binding = _bind(suite, evaluators, dataset, islice(dataset.blocks(), 1), judge)
    except InputError:
        return None
    unmapped = binding.unmapped_inputs()
    # The first rows would lack such a column, which refuses the run unless bad rows are allowed.
    is_safe = not allowed_bad_rows(suite, sys.maxsize) and REPLY_COLUMNS.isdisjoint(unmapped)
    return binding if is_safe or not unmapped else None
