"""Reading a dataset once, into a JSON Lines file that every later step streams from."""

import sys
from array import array
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path

import orjson

from evalreg.definition import Json
from evalreg.errors import EvalregError
from evalreg.files import MAX_DEPTH, is_too_deep, not_utf8, refuse, too_deep, unreadable
from evalreg.suites.datasets.batch import (
    BATCH_BYTES,
    BATCH_ROWS,
    MAX_DATASET_BYTES,
    MAX_ROW_BYTES,
    Batch,
    row_too_large,
)
from evalreg.suites.datasets.json_rows import read_json_rows
from evalreg.suites.datasets.shape import Shape, Shaper
from evalreg.suites.datasets.table_rows import read_table_rows

_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".parquet")
_FLAT = frozenset({str, int, float, bool, type(None)})


@dataclass
class Block:
    """Consecutive rows as JSON. `start` is the index of the first, from 0."""

    start: int
    lines: list[bytes]

    @cached_property
    def rows(self) -> list[Json]:
        return list(map(orjson.loads, self.lines))

    @classmethod
    def of(cls, rows: Iterable[Json], start: int = 0) -> "Block":
        return cls(start, list(map(orjson.dumps, rows)))


def blocks_of(rows: Iterable[Json]) -> Iterator[Block]:
    """Group rows that come from no file, by their size."""
    block, size = Block(0, []), 0
    for line in map(orjson.dumps, rows):
        block.lines.append(line)
        size += len(line)
        if size >= BATCH_BYTES or len(block.lines) >= BATCH_ROWS:
            yield block
            block, size = Block(block.start + len(block.lines), []), 0
    if block.lines:
        yield block


@dataclass
class Dataset:
    """The rows of `source`, shaped, in `file`. `stage` fills it."""

    source: Path
    file: Path
    count: int = 0
    columns: frozenset[str] = frozenset()
    #: The columns before renames, and each row's line: these lead a finding back to `source`.
    source_columns: frozenset[str] = frozenset()
    places: "array[int]" = field(default_factory=lambda: array("I"))
    #: A guess at the final `count`, while staging is under way.
    estimate: int = 0

    def blocks(self) -> Iterator[Block]:
        start = 0
        with self.file.open("rb") as file:
            while chunk := file.read(BATCH_BYTES) + file.readline():
                lines = chunk.split(b"\n")[:-1]
                for offset in range(0, len(lines), BATCH_ROWS):
                    yield Block(start + offset, lines[offset : offset + BATCH_ROWS])
                start += len(lines)

    def stage(self, shape: Shape, limit: int | None = None) -> Generator[Block, None, None]:
        """Write the first `limit` rows to `file`, yielding each block once it is counted."""
        if limit is not None and limit < 1:
            raise EvalregError(f"a limit of {limit} leaves no rows", "give 1 or more")
        shaper, left = Shaper(shape, self.source), limit or sys.maxsize
        with self.file.open("wb") as staged:
            for read in _read(self.source):
                batch, columns = shaper.apply(_first(read, left))
                if not (batch := _first(batch, left)).rows:
                    continue
                block = Block(self.count, _encode(batch, self.source))
                block.rows = batch.rows
                staged.write(b"\n".join([*block.lines, b""]))
                self.count, left = self.count + len(batch.rows), left - len(batch.rows)
                self.columns, self.source_columns = self.columns | columns, frozenset(shaper.seen)
                self.places.extend(batch.places)
                self.estimate = limit or self.count * self.source.stat().st_size // staged.tell()
                yield block
                if not left:
                    break
        self.estimate = 0
        if not self.count:
            refuse("E605", "the dataset has no rows", "add some, or name another file", self.source)


def _read(path: Path) -> Iterator[Batch]:
    suffix = path.suffix.lower()
    if suffix in _SPREADSHEETS:
        refuse(
            "E601", f"{suffix} files cannot be read", 'export it as "CSV UTF-8" or JSON Lines', path
        )
    try:
        if path.stat().st_size > MAX_DATASET_BYTES:
            message = f"is larger than the limit of {MAX_DATASET_BYTES // 2**30} GiB"
            refuse("E603", message, "split it into several datasets", path)
        yield from read_table_rows(path) if suffix in (".csv", ".tsv") else read_json_rows(path)
    except OSError as error:
        unreadable(path, error)
    except UnicodeDecodeError:
        not_utf8(path)


def _first(batch: Batch, count: int) -> Batch:
    lines = batch.lines and batch.lines[:count]
    return Batch(batch.rows[:count], batch.places[:count], lines, batch.delimiter)


def _encode(batch: Batch, source: Path) -> list[bytes]:
    """Return each row as JSON, refusing a row that the service could not take."""
    try:
        lines = batch.lines or list(map(orjson.dumps, batch.rows))
    except orjson.JSONEncodeError:
        lines = [
            _encode_row(row, source, at) for row, at in zip(batch.rows, batch.places, strict=True)
        ]
    if max(map(len, lines)) > MAX_ROW_BYTES:
        row_too_large(source, batch.places[lines.index(max(lines, key=len))])
    if not _FLAT.issuperset(map(type, chain.from_iterable(map(dict.values, batch.rows)))):
        for line, row, place in zip(lines, batch.rows, batch.places, strict=True):
            # Counting brackets is far cheaper than walking a row, and rules out nearly all of them.
            if line.count(b"[") + line.count(b"{") > MAX_DEPTH and is_too_deep(row):
                too_deep(source, place)
    return lines


def _encode_row(row: Json, source: Path, line: int) -> bytes:
    try:
        return orjson.dumps(row)
    except orjson.JSONEncodeError as error:
        if is_too_deep(row):
            too_deep(source, line)
        hint = "write very large numbers as text, and remove half characters such as `\\ud83d`"
        refuse("E601", f"the row cannot be sent as JSON: {error}", hint, source, line)
