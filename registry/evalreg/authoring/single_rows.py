"""One row for one evaluator, by the route that the rows of a suite take."""

from collections.abc import Set
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import orjson

from evalreg.datasets.batch import BadRow, Batch
from evalreg.datasets.block import Block
from evalreg.datasets.finishing import RowFinisher
from evalreg.datasets.shaping import Shaper
from evalreg.foundation.definition import Definition, Json
from evalreg.foundation.diagnostics import Diagnostic, Problem
from evalreg.foundation.errors import InputError
from evalreg.kinds.criterion import Criterion
from evalreg.kinds.mapping import RunInputs
from evalreg.reply.places import CALLS, part_in
from evalreg.run.inputs import inputs_of, with_views
from evalreg.suite.binding import Binding, join
from evalreg.suite.columns import shape_of
from evalreg.suite.evaluator import Evaluator
from evalreg.suite.spec import SuiteSpec


@dataclass(frozen=True)
class ShownRow:
    """A row as a grader gets it. For its `problems`, `score` would refuse it alone."""

    row: Json
    criterion: Criterion
    problems: list[Problem]
    #: Set if the grader reads calls and the row tells of none, so that a ban would pass it.
    unseen_calls: Problem | None


class SingleRows:
    """Shapes rows one by one, as `score` does for a suite of this evaluator alone."""

    def __init__(
        self, definition: Definition, judge: str | None, threshold: float | None = None
    ) -> None:
        name, self._judge = definition.name, judge
        self._suite = SuiteSpec.of_evaluator(name, Path(name), threshold)
        self._evaluators = {name: Evaluator(definition.pin(None), definition)}
        self._shape = shape_of(self._suite, self._evaluators)
        self._shaper_for = lru_cache(maxsize=1)(partial(Shaper, self._shape))
        self._joined = lru_cache(maxsize=64)(self._join)

    def show(
        self, row: Json, path: Path | None = None, line: int = 0, *, others: Set[str] = frozenset()
    ) -> ShownRow:
        """Return the row as it is graded. `others` are the columns that only its neighbours fill.

        Raises `InputError`, at `path` and `line`, if its reply cannot be read.
        """
        shaper = self._shaper_for(path or Path())
        batch, columns = shaper.apply(Batch([orjson.loads(orjson.dumps(row))], [line]))
        if isinstance(bad := batch.rows[0], BadRow):
            problem = bad.problem
            raise InputError([Diagnostic(problem.code, problem.message, problem.hint, path, line)])
        block = Block.of(batch.rows)
        block.replies = batch.replies
        RowFinisher(self._shape, shaper.names.answers).finish(block, batch.value_types, ())
        inputs = inputs_of(columns, [block], None)
        parts = {*(inputs.parts or ()), *filter(None, map(part_in, others))}
        binding, problems = self._joined(
            frozenset(inputs.columns or ()), frozenset(parts), inputs.items_are_text
        )
        criterion, unseen = binding.criteria[0], None
        if lacking := binding.needs[criterion.name].steps - parts:
            message = f"`{criterion.name}` reads `{max(lacking)}`, and is given only text"
            unseen = Problem("E547", message, f'give `"{CALLS}": []` if the agent called nothing')
        return ShownRow(with_views(block, binding).rows[0], criterion, problems, unseen)

    def _join(
        self, columns: frozenset[str], parts: frozenset[str], items_are_text: bool
    ) -> tuple[Binding, list[Problem]]:
        inputs = RunInputs(columns, False, parts, items_are_text)
        return join(self._suite, self._evaluators, inputs, self._judge)
