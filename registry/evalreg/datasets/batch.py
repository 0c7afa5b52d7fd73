"""Rows as a file gives them, a few hundred at a time, and the limits on them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.files import MAX_DEPTH
from evalreg.reply import Reply

#: The service's own limit on a row.
MAX_ROW_BYTES = 2 * 2**20
MAX_DATASET_BYTES = 16 * 2**30
#: Large enough that a batch's work outweighs its handling, and small enough for flat memory.
BATCH_BYTES = 2**18
BATCH_ROWS = 2000

TOO_LARGE = Problem(
    "E603",
    f"the row is larger than the service's limit of {MAX_ROW_BYTES // 2**20} MiB",
    "shorten it, or check for a quote that is never closed",
)
TOO_DEEP = Problem("E003", f"the row is nested deeper than {MAX_DEPTH} levels", "flatten the data")
APPENDED_ROWS = Problem(
    "E601",
    "has rows of JSON Lines at its end, which `>>` can add only to a file of JSON Lines",
    "move them to a .jsonl file; `evalreg report RUN --format rows` gives the other rows so too",
)
NOT_A_ROW = Problem(
    "E601",
    "the row is not a JSON object",
    'write each row as an object, such as `{"query": "…", "response": "…"}`',
)


class AmbiguousRowError(Exception):
    """A row can be read in two ways. The arguments are the message and the hint."""


class BadRow(Json):
    """A stand-in for a row that cannot be read. It holds only the row's `id`, if that is known."""

    def __init__(self, problem: Problem, row: Json | None = None) -> None:
        self.problem = problem
        if row and isinstance(row.get("id"), str | int):
            # An id that JSON cannot hold may be the very fault.
            self["id"] = str(row["id"]).encode(errors="replace").decode()[:1000]


@dataclass
class Batch:
    """Rows, with the number of the line that each starts on, and its JSON if the file had that."""

    rows: list[Json]
    line_numbers: Sequence[int]
    lines: list[bytes] | None = None
    #: Set if every value is a cell's text that has yet to get its type.
    delimiter: str | None = None
    #: The replies that shaping has read, by their rows' offsets. A copy with other rows has none.
    replies: dict[int, Reply] = field(default_factory=dict, init=False)

    @cached_property
    def value_types(self) -> set[type]:
        """The types of the rows' values, by which most batches skip most checks."""
        return value_types(self.rows)

    def first(self, count: int) -> "Batch":
        if count >= len(self.rows):
            return self
        lines = self.lines and self.lines[:count]
        return Batch(self.rows[:count], self.line_numbers[:count], lines, self.delimiter)


def value_types(rows: Iterable[Json]) -> set[type]:
    return set(map(type, chain.from_iterable(map(dict.values, rows))))


def batches(rows: Iterable[tuple[Json, int, int]], delimiter: str | None = None) -> Iterator[Batch]:
    """Group `(row, line, size)` triples."""
    held: list[Json] = []
    line_numbers: list[int] = []
    total = 0
    for row, line, size in rows:
        held.append(row)
        line_numbers.append(line)
        total += size
        if total >= BATCH_BYTES or len(held) >= BATCH_ROWS:
            yield Batch(held, line_numbers, delimiter=delimiter)
            held, line_numbers, total = [], [], 0
    if held:
        yield Batch(held, line_numbers, delimiter=delimiter)
