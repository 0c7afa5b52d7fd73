"""Grading rows locally: the one path for `score`, `test` and the emulator."""

from __future__ import annotations

import math
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent import futures
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import orjson

from evalreg.datasets.block import Block, blocks_of
from evalreg.foundation.definition import Definition, Json
from evalreg.foundation.listener import PULSE_SECONDS, Meter, unmetered
from evalreg.grading.code.engine import Engine, Job, Outcomes, bytes_ahead, gather
from evalreg.grading.code.process import GraderCode, Limits, Remark
from evalreg.grading.code.sharing import has_fixed_globals, placement_of
from evalreg.grading.code.shortcut import with_shortcut
from evalreg.grading.code.tracebacks import explained
from evalreg.grading.code.worker import BAD_RETURN
from evalreg.grading.entries import error_entry, score_entry
from evalreg.kinds.criterion import Criterion
from evalreg.kinds.mapping import of_item
from evalreg.source.class_style import with_reason
from evalreg.store.result import GradedBlock, Result, errored, scored

if TYPE_CHECKING:
    from evalreg.grading.graders import Graded, RowGrader
    from evalreg.grading.judge.client import Judge

__all__ = ["Limits", "LocalCriterion", "Scorer", "code_results", "program_of"]

#: How far grading runs ahead of its slowest row. A judge's calls vary most, so they get most room.
_JUDGED_BYTES_AHEAD = 8 * 2**20
_ROWS_AHEAD = 8000
_NO_NUMBER = (
    "`{}` returned no finite number for a row, which fails a whole run in a project:"
    " return a score, or raise"
)


@dataclass(frozen=True)
class LocalCriterion:
    """A criterion with its evaluator's content.

    `folder` is where the evaluator's files would be, for a traceback to cite. `origins` has
    those that are elsewhere.
    """

    criterion: Criterion
    definition: Definition
    folder: Path | None = None
    origins: Mapping[str, Path] = field(default_factory=dict)


@dataclass(frozen=True)
class _Started:
    """A block whose grading is under way."""

    block: Block
    jobs: list[Job]
    judged: dict[str, list[Future[Graded]]]

    @cached_property
    def size(self) -> int:
        return sum(map(len, self.block.lines))

    def is_done(self) -> bool:
        judged = chain.from_iterable(self.judged.values())
        return all(job.done() for _, job in self.jobs) and all(call.done() for call in judged)

    def ends_within(self, seconds: float) -> bool:
        """Wait that long, at most, for the last result or the first exception."""
        calls: list[Future[Any]] = [*(job for _, job in self.jobs), *chain(*self.judged.values())]
        done, waiting = futures.wait(calls, seconds, futures.FIRST_EXCEPTION)
        return not waiting or any(each.exception() for each in done)


class Scorer:
    """Grades rows with code, a judge or a built-in. It is a context manager.

    Results come back in the order of the rows, however the work is shared.
    """

    def __init__(
        self,
        graders: Sequence[LocalCriterion],
        *,
        judge: Callable[[], Judge],
        limits: Limits | None = None,
        on_rows: Callable[[int], None] = lambda _: None,
        on_call: Meter = unmetered,
        trials: int = 1,
    ) -> None:
        """Set up the graders. Nothing starts until the scorer is entered.

        `on_rows` is told, from any thread, how many more rows have been graded.
        `on_call` is told of each call to the judge.
        With several `trials`, a row has that many consecutive lines, and each is judged afresh.
        """
        self._trials = trials
        self._graders, self._judge, self._limits = graders, judge, limits or Limits()
        self._code = [each for each in graders if each.criterion.is_code]
        self._on_rows, self._on_call = on_rows, on_call
        #: By criterion, why the service would fail the whole run of the rows graded so far.
        self.problems: dict[str, str] = {}
        self._row_graders: dict[str, RowGrader] = {}
        # As in the service, the code criteria share one item, which holds every mapped name.
        criteria = (each.criterion.without(each.criterion.mapping) for each in self._code)
        self._renaming = list(filter(_renames, criteria))

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if others := [each for each in self._graders if not each.criterion.is_code]:
                from evalreg.calls.pool import Pool
                from evalreg.grading.graders import row_grader

                for each in others:
                    self._row_graders[each.criterion.name] = row_grader(
                        each.criterion, each.definition, self._judge
                    )
                asks_judge = any(each.criterion.judge for each in others)
                if asks_judge:
                    # Since the last rows, another model may have come to stand behind a name.
                    self._judge().models.forget()
                workers = self._judge().concurrency if asks_judge else 1
                self._threads = stack.enter_context(Pool(workers, wait=False))
            if self._code:
                programs = [program_of(each.definition, self._limits) for each in self._code]
                self._engine = stack.enter_context(Engine(programs, self._limits))
            self._open = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def grade(self, blocks: Iterable[Block]) -> Iterator[GradedBlock]:
        """Yield each block with its results. A line with a fault is not graded: it is an error."""
        for started, outcomes in self._grade(blocks, self._trials):
            columns = {}
            for grader in self._graders:
                name = grader.criterion.name
                if name in outcomes:
                    results = code_results(grader, outcomes[name])
                    if _returned_no_number(outcomes[name]):
                        self.problems[name] = _NO_NUMBER.format(name)
                else:
                    results = [call.result().result for call in started.judged[name]]
                for offset, fault in sorted(started.block.faults.items()):
                    results.insert(offset, errored(fault))
                columns[name] = results
            yield GradedBlock(started.block, columns)

    def entries(self, items: Iterable[Json]) -> Iterator[tuple[Json, list[Json]]]:
        """Yield each item with its results as the service would word them.

        A project gets a row's trials as equal items in a row, so each repeat is judged afresh.
        """
        for started, outcomes in self._grade(_by_repeat(blocks_of(items)), sys.maxsize):
            for index, item in enumerate(started.block.rows):
                entries = []
                for grader in self._graders:
                    name = grader.criterion.name
                    if name in outcomes:
                        entries.append(_code_entry(grader, outcomes[name], index))
                    else:
                        entries += started.judged[name][index].result().entries
                yield item, entries

    def _grade(
        self, blocks: Iterable[Block], trials: int
    ) -> Iterator[tuple[_Started, dict[str, Outcomes]]]:
        names = [each.criterion.name for each in self._code]
        for started in self._under_way(blocks, trials):
            self._on_rows(0)
            while not started.ends_within(PULSE_SECONDS):
                self._on_rows(0)
            yield started, dict(zip(names, gather(started.jobs, len(names)), strict=True))

    def _under_way(self, blocks: Iterable[Block], trials: int) -> Iterator[_Started]:
        """Start each block as it comes, and yield it once it is done or too much is waiting."""
        waiting: deque[_Started] = deque()
        most_bytes = _JUDGED_BYTES_AHEAD if self._row_graders else bytes_ahead()
        size = rows = 0
        for block in blocks:
            waiting.append(self._start(block, trials))
            size, rows = size + waiting[-1].size, rows + len(block.lines)
            while waiting and (waiting[0].is_done() or size > most_bytes or rows > _ROWS_AHEAD):
                size, rows = size - waiting[0].size, rows - len(waiting[0].block.lines)
                yield waiting.popleft()
        yield from waiting

    def _start(self, block: Block, trials: int) -> _Started:
        sound = block
        if block.faults:
            sound = Block.of_lines([x for i, x in enumerate(block.lines) if i not in block.faults])
            self._on_rows(len(block.faults))
        jobs = []
        if self._code:
            lines = list(map(self._with_inputs, sound.rows)) if self._renaming else sound.lines
            jobs = self._engine.submit(list(range(len(self._code))), lines)
        judged = {
            name: [
                self._threads.submit(grade, *each, self._on_call)
                for each in block.sound_rows(trials)
            ]
            for name, grade in self._row_graders.items()
        }
        slowest = [(1, each) for each in list(judged.values())[-1]] if judged else jobs
        for rows, future in slowest:
            future.add_done_callback(lambda _, rows=rows: self._on_rows(rows))  # type: ignore[misc]
        return _Started(block, jobs, judged)

    def _with_inputs(self, row: Json) -> bytes:
        item = dict(row)
        for criterion in self._renaming:
            item |= criterion.inputs(row)
        return orjson.dumps(item)


def _by_repeat(blocks: Iterable[Block]) -> Iterator[Block]:
    """Give each line, as its position, the number of equal lines that come just before it."""
    previous, repeats = b"", 0
    for block in blocks:
        positions = []
        for line in block.lines:
            repeats = repeats + 1 if line == previous else 0
            previous = line
            positions.append(repeats)
        yield Block(positions, block.lines)


def program_of(definition: Definition, limits: Limits) -> GraderCode:
    """Return a code evaluator as the engine runs it."""
    code_text = with_reason(definition.body.get("code_text") or "")
    # These look at the same text in turn, so it is parsed once.
    placement = placement_of(code_text)
    return GraderCode(
        code_text if limits.isolate or placement.isolated else with_shortcut(code_text),
        list(definition.contract.columns),
        placement,
        has_fixed_globals(code_text),
    )


def _returned_no_number(outcomes: Outcomes) -> bool:
    codes = {index: each.code for index, each in outcomes.remarks.items() if each.code}
    if BAD_RETURN in codes.values():
        return True
    if math.isfinite(sum(outcomes.scores)):
        return False
    # A call that raised has left an earlier job's score in its place.
    scores = (score for index, score in enumerate(outcomes.scores) if index not in codes)
    return not all(map(math.isfinite, scores))


def _renames(criterion: Criterion) -> bool:
    """Return whether an input comes from anywhere but the column of its own name."""
    return any(source != of_item(name) for name, source in criterion.mapping.items())


def code_results(grader: LocalCriterion, outcomes: Outcomes) -> list[Result]:
    """Return a verdict for each score. Equal scores share one object, as most of them repeat."""
    scale = grader.criterion.scale
    result_of = cache(partial(scored, scale))
    by_score = {score: result_of(score) for score in set(outcomes.scores)}
    results = list(map(by_score.__getitem__, outcomes.scores))
    for index, remark in outcomes.remarks.items():
        if remark.code:
            results[index] = errored(_traceback(grader, remark), remark.printed)
        else:
            results[index] = result_of(outcomes.scores[index], remark.printed)
    return results


def _code_entry(grader: LocalCriterion, outcomes: Outcomes, index: int) -> Json:
    name, score, remark = grader.criterion.name, outcomes.scores[index], outcomes.remarks.get(index)
    printed = remark.printed if remark else None
    if remark and remark.code:
        return error_entry(name, _traceback(grader, remark), remark.code) | {"reason": printed}
    result = scored(grader.criterion.scale, score)
    if result["error"] is None:
        return score_entry(name, name, score, bool(result["passed"]), printed)
    if math.isfinite(score):
        return error_entry(name, result["error"], "OutOfRange") | {"score": score}
    return error_entry(name, result["error"], "NotFinite")


def _traceback(grader: LocalCriterion, remark: Remark) -> str:
    return explained(remark.error or "", grader.definition, grader.folder, grader.origins)
