"""Reading a dataset once, into a temporary JSON Lines file that every later step streams from."""

import os
import sys
import tempfile
from array import array
from collections.abc import Collection, Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress
from pathlib import Path
from typing import NoReturn, Self

import orjson

from evalreg.datasets.batch import MAX_ROW_BYTES, TOO_DEEP, TOO_LARGE, BadRow, Batch
from evalreg.datasets.block import Block, read_blocks
from evalreg.datasets.finishing import RowFinisher
from evalreg.datasets.python_rows import read_given_rows
from evalreg.datasets.readers import read_batches
from evalreg.datasets.row_ids import identify
from evalreg.datasets.shape import Shape
from evalreg.datasets.shaping import Shaper
from evalreg.datasets.where import Where
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.files import MAX_DEPTH, is_too_deep, refuse
from evalreg.reply import Reply

#: With more rows than this that cannot be read, a file is refused whatever the gates allow.
MAX_BAD_ROWS = 100_000
_FLAT = frozenset({str, int, float, bool, type(None)})
#: No JSON text holds this byte.
_BEFORE_REPLY = b"\0"


@dataclass(frozen=True)
class GivenRows:
    """Rows that a Python program passed: dicts, or a DataFrame."""

    rows: object


class Dataset:
    """The first `limit` rows of `source`, shaped. They are read as far as they are asked for.

    The counts and columns describe the rows read so far. Entering reads the first block.
    """

    def __init__(self, source: Path | GivenRows, shape: Shape, limit: int | None = None) -> None:
        if limit is not None and limit < 1:
            raise EvalregError(f"a limit of {limit} leaves no rows", "give 1 or more")
        #: The file, or what messages call rows that have none.
        self.source = source if isinstance(source, Path) else Path("<dataset>")
        self.count = 0
        #: The final `count`, or a guess at it while rows are still unread.
        self.estimate = 0
        #: Whether `limit` left rows out. It is known once all the others are read.
        self.is_cut = False
        self.columns: frozenset[str] = frozenset()
        #: The columns before renames, and each row's line: these lead a finding back to `source`.
        self.source_columns: frozenset[str] = frozenset()
        self.line_numbers = array("I")
        #: Why a row could not be read, by its position. The staged row is a stand-in.
        self.bad_rows: dict[int, Problem] = {}
        self._shape = shape
        self._shaper = Shaper(shape, self.source)
        self._finisher = RowFinisher(shape, self._shaper.names.answers)
        self._value_types: set[type] = set()
        self._is_table = False
        self._has_staged_replies = False
        self._most_staged_rows = sys.maxsize
        self._bytes_read = 0
        self._where: Where | None = None
        self._not_inputs: Collection[str] = ()
        if isinstance(source, Path):
            self._unread = self._stage(read_batches(source, self._shaper.names), limit)
        else:
            self._unread = self._stage(read_given_rows(source.rows), limit)

    def keep_only(self, where: Where, not_inputs: Collection[str]) -> None:
        """Pass over all other rows, before entering. Ids are made as `blocks` makes them."""
        self._where, self._not_inputs = where, not_inputs

    def __enter__(self) -> Self:
        # With no name, the file is gone however this process ends.
        self._staged = tempfile.TemporaryFile()
        try:
            next(self._unread)
        except BaseException:
            self._staged.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._unread.close()
        self._staged.close()

    def read_all(self) -> None:
        for _ in self._unread:
            pass

    def stop_staging(self) -> None:
        """Keep no copy of the rows that are still unread. `blocks` can then yield them once."""
        self._most_staged_rows = self.count

    def blocks(self, not_inputs: Collection[str] | None = None) -> Iterator[Block]:
        """Yield every row: those that were read before, and then the rest as it is read.

        With `not_inputs`, the rows have ids, which leave those columns out.
        """
        if self.count > self._most_staged_rows:
            raise RuntimeError("the rows were not staged, and cannot be read a second time")
        for block in chain(self._staged_blocks(), self._unread):
            if not_inputs is not None:
                identify(block, {*not_inputs, *self._shaper.reply_holders})
            self._finisher.finish(block, self._value_types, self._cells())
            if self.bad_rows:
                block.faults = {
                    offset: self.fault(position, self.bad_rows[position].message)
                    for offset, position in enumerate(block.positions)
                    if position in self.bad_rows
                }
            yield block

    def fault(self, position: int, cause: str) -> str:
        """Return the error that a bad row gets in place of its scores."""
        return f"bad row at {self.source.name}:{self.line_numbers[position]}: {cause}"

    def _cells(self) -> frozenset[str]:
        """Return a table's columns, with those in which every cell so far was empty."""
        if not self._is_table:
            return frozenset()
        renames = self._shape.renames
        return self.columns | self.source_columns.difference(renames.values()).union(renames)

    def _stage(self, batches: Iterator[Batch], limit: int | None) -> Generator[Block, None, None]:
        left = limit or sys.maxsize
        size = self.source.stat().st_size if os.path.isfile(self.source) else 0
        for read in batches:
            self._is_table = read.delimiter is not None
            shaped, columns = self._shaped(read, sys.maxsize if self._where else left)
            self.columns |= columns
            self.source_columns = frozenset(self._shaper.seen)
            batch = (self._kept(shaped, self._where) if self._where else shaped).first(left)
            if not batch.rows:
                continue
            block = self._add(batch)
            self.estimate = limit or (0 if self._where else self.count * size // self._bytes_read)
            yield block
            if len(batch.rows) == left:
                self.is_cut = max(len(read.rows), len(shaped.rows)) > left or _has_rows(batches)
                break
            left -= len(batch.rows)
        self.estimate = self.count
        if self._where:
            self._where.check(self.columns)
            if not self.count:
                message = f"no row of {self.source.name} is one that `--where` asks for"
                raise EvalregError(message, "check the value against the file, or a run's report")
        if not self.count:
            refuse("E605", "the dataset has no rows", "add some, or name another file", self.source)
        if len(self.bad_rows) == self.count:
            self._refuse_bad_row()

    def _shaped(self, read: Batch, wanted: int) -> tuple[Batch, set[str]]:
        """Return a batch's rows in their shape, and its columns. Only so many are `wanted`."""
        return self._shaper.apply(read.first(wanted))

    def _kept(self, batch: Batch, where: Where) -> Batch:
        ids: Sequence[str] = [""] * len(batch.rows)
        if "id" in where.values and batch.rows:
            block = Block.of_lines(_encode(batch), self.count)
            block.rows = batch.rows
            identify(block, {*self._not_inputs, *self._shaper.reply_holders})
            ids = block.ids
        kept = [
            # A row that cannot be read may be one of those asked for, unless its id says otherwise.
            where.keeps(row, row_id) or (type(row) is BadRow and not ("id" in row and row_id))
            for row, row_id in zip(batch.rows, ids, strict=True)
        ]
        return Batch(list(compress(batch.rows, kept)), list(compress(batch.line_numbers, kept)))

    def _add(self, batch: Batch) -> Block:
        block = Block.of_lines(_encode(batch), self.count)
        block.rows = batch.rows
        block.replies = {
            n: r for n, r in batch.replies.items() if type(batch.rows[n]) is not BadRow
        }
        if self.count < self._most_staged_rows:
            self._write(block)
        self._bytes_read += sum(map(len, block.lines)) + len(block.lines)
        self.count += len(batch.rows)
        self.line_numbers.extend(batch.line_numbers)
        self._value_types |= batch.value_types
        if BadRow in map(type, batch.rows):
            for position, row in zip(block.positions, batch.rows, strict=True):
                if isinstance(row, BadRow):
                    self.bad_rows[position] = row.problem
            if not self._shape.allows_bad_rows or len(self.bad_rows) > MAX_BAD_ROWS:
                self._refuse_bad_row()
        return block

    def _write(self, block: Block) -> None:
        """Stage each row, and after it any reply that was read, which later steps need not read."""
        lines = [*block.lines, b""]
        for offset, reply in block.replies.items():
            lines[offset] += _BEFORE_REPLY + orjson.dumps(reply)
            self._has_staged_replies = True
        self._staged.seek(0, os.SEEK_END)
        self._staged.write(b"\n".join(lines))

    def _staged_blocks(self) -> Iterator[Block]:
        for block in read_blocks(self._staged):
            for offset, line in enumerate(block.lines if self._has_staged_replies else ()):
                block.lines[offset], _, reply = line.partition(_BEFORE_REPLY)
                if reply:
                    block.replies[offset] = Reply(**orjson.loads(reply))
            yield block

    def _refuse_bad_row(self) -> NoReturn:
        position, problem = next(iter(self.bad_rows.items()))
        line = self.line_numbers[position]
        refuse(problem.code, problem.message, problem.hint, self.source, line)


def _has_rows(batches: Iterator[Batch]) -> bool:
    try:
        return any(batch.rows for batch in batches)
    except EvalregError:
        # What lies past the limit need not be readable.
        return True


def _encode(batch: Batch) -> list[bytes]:
    """Return each row as JSON. A row that the service could not take becomes a `BadRow`."""
    try:
        lines = batch.lines or list(map(orjson.dumps, batch.rows))
        if max(map(len, lines)) <= MAX_ROW_BYTES and (
            batch.value_types <= _FLAT or not any(map(_is_too_deep, lines, batch.rows))
        ):
            return lines
    except orjson.JSONEncodeError:
        pass
    for offset, row in enumerate(batch.rows):
        if problem := _problem_of(row):
            batch.rows[offset] = BadRow(problem, row)
    return list(map(orjson.dumps, batch.rows))


def _is_too_deep(line: bytes, row: Json) -> bool:
    # Counting brackets is far cheaper than walking a row, and rules out nearly all of them.
    return line.count(b"[") + line.count(b"{") > MAX_DEPTH and is_too_deep(row)


def _problem_of(row: Json) -> Problem | None:
    if is_too_deep(row):
        return TOO_DEEP
    try:
        return TOO_LARGE if len(orjson.dumps(row)) > MAX_ROW_BYTES else None
    except orjson.JSONEncodeError as error:
        hint = "write very large numbers as text, and remove half characters such as `\\ud83d`"
        return Problem("E601", f"the row cannot be sent as JSON: {error}", hint)
