"""Grading rows on this machine: the one path for `score`, `test` and the emulator."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import orjson

from evalreg.definition import Definition, Json
from evalreg.kinds.criterion import Criterion
from evalreg.scoring.engine import Engine, Job, Outcomes, ahead, gather
from evalreg.scoring.process import Limits, Note
from evalreg.scoring.tracebacks import explained
from evalreg.suites.binding import is_code
from evalreg.suites.datasets.staging import Block, blocks_of
from evalreg.suites.results import error_entry, errored, read_entries, score_entry, scored
from evalreg.suites.run_folder import Result

if TYPE_CHECKING:
    from evalreg.scoring.judge import Judge

__all__ = ["Grader", "Limits", "Scorer"]


@dataclass(frozen=True)
class Grader:
    """`folder` is where the evaluator's files would be, for a traceback to cite."""

    criterion: Criterion
    definition: Definition
    folder: Path | None = None


@dataclass(frozen=True)
class _Started:
    block: Block
    jobs: list[Job]
    judged: dict[str, list[Future[list[Json]]]]


class Scorer:
    """A context manager. Results come back in the order of the rows, however the work is shared."""

    def __init__(
        self,
        graders: Sequence[Grader],
        *,
        judge: Callable[[], Judge],
        limits: Limits | None = None,
        on_rows: Callable[[int], None] = lambda _: None,
    ) -> None:
        """`on_rows` is told, from any thread, how many more rows one of the slow parts has done."""
        self._graders, self._judge, self._limits = graders, judge, limits or Limits()
        self._code = [each for each in graders if is_code(each.criterion)]
        self._on_rows = on_rows
        self._row_graders: dict[str, Callable[[Json], list[Json]]] = {}
        # As in the service, the code criteria share one item, which holds every mapped name.
        self._renaming = [
            each.criterion
            for each in self._code
            if any(
                source != f"{{{{item.{name}}}}}" for name, source in each.criterion.mapping.items()
            )
        ]

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if others := [each for each in self._graders if each not in self._code]:
                from evalreg.scoring.judged import row_grader

                for each in others:
                    self._row_graders[each.criterion.name] = row_grader(
                        each.criterion, each.definition, self._judge
                    )
                asks_judge = any(each.criterion.judge for each in others)
                self._threads = ThreadPoolExecutor(self._judge().concurrency if asks_judge else 1)
                stack.callback(self._threads.shutdown, wait=False, cancel_futures=True)
            if self._code:
                sources = [each.definition.body.get("code_text") or "" for each in self._code]
                self._engine = stack.enter_context(Engine(sources, self._limits))
            self._open = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def results(self, blocks: Iterable[Block]) -> Iterator[tuple[Block, dict[str, list[Result]]]]:
        """Yield each block with a column of results per criterion."""
        for started, outcomes in self._grade(blocks):
            columns = {}
            for grader in self._graders:
                name = grader.criterion.name
                if name in outcomes:
                    columns[name] = code_results(grader, outcomes[name])
                else:
                    columns[name] = [
                        read_entries(grader.criterion, each.result())
                        for each in started.judged[name]
                    ]
            yield started.block, columns

    def entries(self, items: Iterable[Json]) -> Iterator[tuple[Json, list[Json]]]:
        """Yield each item with its results as the service would word them."""
        for started, outcomes in self._grade(blocks_of(items)):
            for index, item in enumerate(started.block.rows):
                entries = []
                for grader in self._graders:
                    name = grader.criterion.name
                    if name in outcomes:
                        entries.append(_code_entry(grader, outcomes[name], index))
                    else:
                        entries += started.judged[name][index].result()
                yield item, entries

    def _grade(self, blocks: Iterable[Block]) -> Iterator[tuple[_Started, dict[str, Outcomes]]]:
        names = [each.criterion.name for each in self._code]
        for started in ahead(map(self._start, blocks)):
            yield started, dict(zip(names, gather(started.jobs, len(names)), strict=True))

    def _start(self, block: Block) -> _Started:
        jobs = []
        if self._code:
            lines = list(map(self._with_inputs, block.rows)) if self._renaming else block.lines
            jobs = self._engine.submit(list(range(len(self._code))), lines)
        judged = {
            name: [self._threads.submit(grade, row) for row in block.rows]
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


def code_results(grader: Grader, outcomes: Outcomes) -> list[Result]:
    """Return a verdict for each score. Equal scores share one object, as most of them repeat."""
    scale = grader.criterion.scale
    by_score = {score: scored(scale, score) for score in set(outcomes.scores)}
    results = list(map(by_score.__getitem__, outcomes.scores))
    for index, note in outcomes.notes.items():
        if note.code:
            results[index] = errored(_traceback(grader, note), note.printed)
        else:
            results[index] = scored(scale, outcomes.scores[index], note.printed)
    return results


def _code_entry(grader: Grader, outcomes: Outcomes, index: int) -> Json:
    name, score, note = grader.criterion.name, outcomes.scores[index], outcomes.notes.get(index)
    printed = note.printed if note else None
    if note and note.code:
        return error_entry(name, _traceback(grader, note), note.code) | {"reason": printed}
    result = scored(grader.criterion.scale, score)
    if result["error"] is None:
        return score_entry(name, name, score, bool(result["passed"]), printed)
    if math.isfinite(score):
        return error_entry(name, result["error"], "OutOfRange") | {"score": score}
    return error_entry(name, result["error"], "NotFinite")


def _traceback(grader: Grader, note: Note) -> str:
    return explained(note.error or "", grader.definition, grader.folder)
