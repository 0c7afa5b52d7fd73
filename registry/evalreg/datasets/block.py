"""Rows on their way to the graders, a few hundred at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import BinaryIO

import orjson

from evalreg.datasets.batch import BATCH_BYTES, BATCH_ROWS
from evalreg.foundation.definition import Json
from evalreg.reply import Reply
from evalreg.reply.stored import readable_reply


@dataclass(frozen=True)
class Answer:
    """The text of a target's reply, and what the call cost if that is known."""

    text: str
    seconds: float | None = None
    tokens: int | None = None

    @classmethod
    def of(cls, reply: Reply) -> "Answer":
        return cls(reply.text, reply.seconds, reply.tokens)


@dataclass
class Block:
    """Rows as JSON, with what is known of each in lists of the same length.

    In a run with several trials, a row has one line for each, and those are consecutive.
    """

    #: Each line's place in the run, from 0: its row's index times the trials, plus its trial.
    positions: Sequence[int]
    lines: list[bytes]
    ids: Sequence[str] = ()
    #: A hash of each row's inputs. It is also the id of a row that has none of its own.
    hashes: Sequence[str] = ()
    #: Why a line cannot be graded, by its offset in the block. It is an error for every criterion.
    faults: dict[int, str] = field(default_factory=dict)
    #: In a target run, each line's answer, or None if the call failed.
    answers: Sequence[Answer | None] | None = None
    #: The stored replies that have been read, by their offsets. A row that changes loses its own.
    replies: dict[int, Reply] = field(default_factory=dict, init=False)

    @cached_property
    def rows(self) -> list[Json]:
        return list(map(orjson.loads, self.lines))

    def reply_at(self, offset: int) -> Reply | None:
        """Return a row's stored reply. If it is needed and unreadable, shaping refused the row."""
        return self.replies.get(offset) or readable_reply(self.rows[offset])

    def sound_rows(self, trials: int) -> Iterator[tuple[Json, int]]:
        """Yield each row that has no fault, with its trial, which counts from 0."""
        for offset, position in enumerate(self.positions):
            if offset not in self.faults:
                yield self.rows[offset], position % trials

    @classmethod
    def of(cls, rows: Iterable[Json], start: int = 0) -> "Block":
        return cls.of_lines(list(map(orjson.dumps, rows)), start)

    @classmethod
    def of_lines(cls, lines: list[bytes], start: int = 0) -> "Block":
        return cls(range(start, start + len(lines)), lines)


@dataclass
class Line:
    """One line of a block, for the steps that take rows one by one."""

    position: int
    json: bytes
    id: str
    hash: str
    fault: str | None = None
    answer: Answer | None = None


def lines_of(block: Block) -> Iterator[Line]:
    answers = block.answers or [None] * len(block.lines)
    columns = zip(block.positions, block.lines, block.ids, block.hashes, answers, strict=True)
    for offset, (position, json, row_id, row_hash, answer) in enumerate(columns):
        yield Line(position, json, row_id, row_hash, block.faults.get(offset), answer)


def block_of(lines: Sequence[Line], *, answered: bool) -> Block:
    """Join lines into a block. `answered` says that they belong to a target run."""
    return Block(
        [line.position for line in lines],
        [line.json for line in lines],
        [line.id for line in lines],
        [line.hash for line in lines],
        {offset: line.fault for offset, line in enumerate(lines) if line.fault},
        [line.answer for line in lines] if answered else None,
    )


def with_trials(block: Block, trials: int) -> Iterator[Block]:
    """Yield the block's rows with a line for each trial. A row's lines stay in one block."""
    if trials == 1:
        yield block
        return
    rows, step = list(lines_of(block)), max(len(block.lines) // trials, 1)
    for first in range(0, len(rows), step):
        lines = [
            replace(row, position=row.position * trials + trial)
            for row in rows[first : first + step]
            for trial in range(trials)
        ]
        yield block_of(lines, answered=False)


def blocks_of(rows: Iterable[Json]) -> Iterator[Block]:
    """Group rows that come from no file, by their size."""
    lines: list[bytes] = []
    start = size = 0
    for line in map(orjson.dumps, rows):
        lines.append(line)
        size += len(line)
        if size >= BATCH_BYTES or len(lines) >= BATCH_ROWS:
            yield Block.of_lines(lines, start)
            lines, start, size = [], start + len(lines), 0
    if lines:
        yield Block.of_lines(lines, start)


def read_blocks(file: BinaryIO, trials: int = 1) -> Iterator[Block]:
    """Yield the rows of a JSON Lines file that we wrote. Others may use the file in between."""
    most = max(BATCH_ROWS // trials, 1) * trials
    start = offset = 0
    while True:
        file.seek(offset)
        if not (chunk := file.read(BATCH_BYTES) + file.readline()):
            return
        if trials > 1:
            chunk += b"".join(islice(file, -chunk.count(b"\n") % trials))
        offset += len(chunk)
        lines = chunk.split(b"\n")[:-1]
        for first in range(0, len(lines), most):
            yield Block.of_lines(lines[first : first + most], start + first)
        start += len(lines)
