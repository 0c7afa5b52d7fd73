"""A run's lines and results in a temporary table, since they arrive in any order, and again."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

import orjson

from evalreg.datasets.batch import BATCH_BYTES, BATCH_ROWS
from evalreg.datasets.block import Answer, Line, block_of, lines_of
from evalreg.store.result import GradedBlock, Result, errored
from evalreg.suite.binding import Binding

_PAGE = 256


@dataclass
class GradedLine:
    """One line with the results that it has so far."""

    line: Line
    results: dict[str, Result] = field(default_factory=dict)

    def errors(self) -> set[str]:
        return {name for name, result in self.results.items() if result["error"]}


class ResultStore:
    """The table. It spills to a file that SQLite deletes itself, so memory stays flat."""

    def __init__(self, binding: Binding) -> None:
        self._binding = binding

    def __enter__(self) -> Self:
        self._db = sqlite3.connect("")
        self._db.execute(
            "CREATE TABLE lines (position INTEGER PRIMARY KEY, json BLOB, rest BLOB, errored INT)"
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def put(self, graded: GradedLine) -> None:
        line = graded.line
        rest = orjson.dumps([line.id, line.hash, line.fault, line.answer, graded.results])
        values = (line.position, line.json, rest, bool(graded.errors()))
        self._db.execute("INSERT OR REPLACE INTO lines VALUES (?, ?, ?, ?)", values)

    def get(self, position: int) -> GradedLine:
        query = "SELECT position, json, rest FROM lines WHERE position = ?"
        return _decode(*self._db.execute(query, (position,)).fetchone())

    def lines(self, *, only_errored: bool = False) -> Iterator[GradedLine]:
        """Yield the lines in order. The caller may `put` in between."""
        query = (
            "SELECT position, json, rest FROM lines WHERE position > ? AND errored >= ?"
            f" ORDER BY position LIMIT {_PAGE}"
        )
        last = -1
        while page := self._db.execute(query, (last, only_errored)).fetchall():
            last = page[-1][0]
            yield from (_decode(*stored) for stored in page)

    def blocks(self) -> Iterator[GradedBlock]:
        """Yield every line in order. A line with a fault is an error for each criterion."""
        held: list[GradedLine] = []
        size = 0
        for graded in self.lines():
            held.append(graded)
            size += len(graded.line.json)
            is_full = size >= BATCH_BYTES or len(held) >= BATCH_ROWS
            if is_full and len(held) % self._binding.suite.trials == 0:
                yield self._join(held)
                held, size = [], 0
        if held:
            yield self._join(held)

    def _join(self, held: list[GradedLine]) -> GradedBlock:
        block = block_of([each.line for each in held], answered=bool(self._binding.suite.target))
        results = {
            criterion.name: [
                each.results.get(criterion.name) or errored(each.line.fault or "it was not graded")
                for each in held
            ]
            for criterion in self._binding.criteria
        }
        return GradedBlock(block, results)


def in_dataset_order(graded: Iterable[GradedBlock], binding: Binding) -> Iterator[GradedBlock]:
    """Yield blocks that arrive in any order, sorted, once the last has arrived."""
    with ResultStore(binding) as store:
        for each in graded:
            for offset, line in enumerate(lines_of(each.block)):
                store.put(GradedLine(line, {n: own[offset] for n, own in each.results.items()}))
        yield from store.blocks()


def _decode(position: int, json: bytes, rest: bytes) -> GradedLine:
    row_id, row_hash, fault, answer, results = orjson.loads(rest)
    line = Line(position, json, row_id, row_hash, fault, answer and Answer(**answer))
    return GradedLine(line, results)
