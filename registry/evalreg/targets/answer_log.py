"""A target's replies on disk, each as soon as it arrives, so that none is paid for twice."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Self

import msgspec
import orjson

from evalreg.foundation.definition import Json
from evalreg.foundation.files import refuse, unreadable, write_atomically
from evalreg.reply import Reply
from evalreg.store.versioned import Format


@dataclass(frozen=True)
class LogHeader:
    """The first line of a log: which rows were put to which target."""

    #: A SHA-256 of the rows.
    rows: str = ""
    #: The target's settings that can change an answer. Its limits and retries cannot.
    target: Json = field(default_factory=dict)
    #: Release 0.2.0 kept the request here.
    suite: str | None = None
    options: Json | None = None


@dataclass(frozen=True)
class SavedAnswer:
    """Each further line: the reply for one line of the run."""

    position: int
    reply: Reply
    id: str = ""
    #: Hashes of what the target was given: its messages, and its `row` if it takes one.
    question: str = ""
    row: str = ""
    #: If the target keeps sessions, and this is a turn of several: the id that they all had.
    conversation_id: str = ""
    #: A hash of the code of the function that gave it.
    code: str = ""


_HEADER = Format(LogHeader, "answer_log_version", 1)
_ANSWER = msgspec.json.Decoder(SavedAnswer)


def read_header(path: Path) -> LogHeader:
    try:
        with path.open("rb") as file:
            return _HEADER.first_line(file.readline(), path)
    except OSError as error:
        unreadable(path, error)


def start_log(path: Path, header: LogHeader, answers: Iterable[SavedAnswer] = ()) -> None:
    """Write a new log, with all of these answers or not at all."""
    lines = chain([_HEADER.to_dict(header)], answers)
    write_atomically(path, (orjson.dumps(line).decode() + "\n" for line in lines))


class AnswerLog:
    """A JSON Lines file that `start_log` wrote. Entering opens it. It is only ever added to.

    If a turn was played again, its last line counts.
    """

    def __init__(self, path: Path, *, to_add: bool = False) -> None:
        self.path, self._to_add = path, to_add
        #: Where each position's line starts.
        self._offsets: dict[int, int] = {}

    def __enter__(self) -> Self:
        read_header(self.path)
        self._file = self.path.open("a+b" if self._to_add else "rb")
        try:
            self._index()
        except BaseException:
            self._file.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __len__(self) -> int:
        return len(self._offsets)

    def __contains__(self, position: int) -> bool:
        return position in self._offsets

    def __iter__(self) -> Iterator[SavedAnswer]:
        return map(self.__getitem__, sorted(self._offsets))

    def __getitem__(self, position: int) -> SavedAnswer:
        self._file.seek(self._offsets[position])
        return _ANSWER.decode(self._file.readline())

    def put(self, answer: SavedAnswer) -> None:
        offset = self._file.seek(0, 2)
        self._file.write(orjson.dumps(answer, option=orjson.OPT_APPEND_NEWLINE))
        # Once the system has the line, it outlives even a killed process.
        self._file.flush()
        self._offsets[answer.position] = offset

    def _index(self) -> None:
        self._file.seek(0)
        offset = len(line := self._file.readline())
        for number, line in enumerate(self._file, 2):
            try:
                if line.strip():
                    self._offsets[_ANSWER.decode(line).position] = offset
            except (ValueError, RecursionError):
                if line.endswith(b"\n"):
                    hint = "delete that line, and its row is asked again"
                    refuse("E013", "is damaged", hint, self.path, number)
                # The process was killed in the middle of this line, so its call is made again.
                if self._to_add:
                    self._file.truncate(offset)
                return
            offset += len(line)
        # An editor may have left the last line without its end.
        if self._to_add and not line.endswith(b"\n"):
            self._file.write(b"\n")
