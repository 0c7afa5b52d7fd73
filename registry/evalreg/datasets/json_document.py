"""Reading a JSON array, or an object with `data`, without holding the whole file."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn, TextIO

from evalreg.datasets.batch import (
    APPENDED_ROWS,
    MAX_ROW_BYTES,
    NOT_A_ROW,
    TOO_DEEP,
    TOO_LARGE,
    BadRow,
)
from evalreg.datasets.column_names import ColumnNames
from evalreg.datasets.exact_json import ExactDecoder
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.files import MAX_DEPTH, refuse
from evalreg.foundation.text import shorten

_NOT_SPACE = re.compile(r"[^ \t\n\r]|\Z")
#: How many members of a value that is too large are kept, to say what it is.
_MEMBERS_KEPT = 3
_ORIENT = 'write it with `to_json(path, orient="records")`'


def invalid_json(cause: str) -> Problem:
    hint = "fix the syntax; JSON has no comments, trailing commas or single quotes"
    return Problem("E601", f"is not valid JSON: {cause}", hint)


class JsonDocument:
    """A file that is one JSON value. It walks the outer brackets, and hands each row to `json`."""

    def __init__(self, path: Path, file: TextIO, names: ColumnNames) -> None:
        self._path, self._file, self._names = path, file, names
        self._text = ""
        self._at = 0
        self._line = 1
        self._ended = False
        #: Whether a value of the current row was too large to decode whole.
        self._is_cut = False
        self._decoder = ExactDecoder()

    def rows(self) -> Iterator[tuple[Json, int, int]]:
        """Yield each row with its line and its size."""
        if self._peek() == "[":
            yield from self._array()
        elif self._peek() == "{":
            yield from self._object()
        elif self._peek():
            hint = "save it as JSON Lines or a JSON array; a table needs the suffix .csv or .tsv"
            self._refuse(Problem("E601", "does not start with a JSON object or array", hint))
        if self._peek() == "{":
            self._refuse(APPENDED_ROWS)
        if self._peek():
            self._refuse(invalid_json("more follows the document's end"))

    def _array(self) -> Iterator[tuple[Json, int, int]]:
        # What stood before the rows is ignored, with its faults.
        self._take_problem()
        for _ in self._members("]"):
            yield self._row()

    def _object(self) -> Iterator[tuple[Json, int, int]]:
        """Yield the rows under `data`. Without that, the object is the first of several rows."""
        line, pairs, wraps_rows = self._line, [], False
        for _ in self._members("}"):
            key = self._key()
            if key != "data" or self._peek() != "[":
                pairs.append((key, self._value()))
            elif wraps_rows:
                self._refuse(Problem("E604", "has the key `data` twice", "keep one of them"))
            else:
                wraps_rows = True
                yield from self._array()
        members = self._decoder.members(pairs)
        if wraps_rows:
            if answer := next(filter(self._names.is_answer, members), None):
                message = f"has both `{answer}` and a list `data`, so it could be one row or many"
                hint = f"put the object in `[…]` if it is one row, or else remove `{answer}`"
                self._refuse(Problem("E604", message, hint), line)
            return
        if not self._peek() and (problem := self._other_layout(members)):
            self._refuse(problem, line)
        yield self._checked(members), line, 0
        while self._peek():
            yield self._row()

    def _other_layout(self, members: Json) -> Problem | None:
        """Return what is wrong with a lone object that is a whole table, and not one row."""
        values = members.values()
        if values and all(isinstance(x, dict) and x and "".join(x).isdigit() for x in values):
            return Problem("E601", "holds a table by its columns or index, not as rows", _ORIENT)
        if any(map(self._names.knows, members)):
            return None
        for key, value in members.items():
            match value:
                case [dict(first), *_] if any(map(self._names.knows, first)):
                    message = f"holds its rows under `{shorten(key)}`"
                    return Problem("E601", message, "name that key `data`, or save the list alone")
        return None

    def _members(self, closing: str) -> Iterator[None]:
        self._at += 1
        if self._take(closing):
            return
        yield
        while not self._take(closing):
            if not self._take(","):
                self._refuse(invalid_json(f"expected `,` or `{closing}`"))
            yield

    def _key(self) -> str:
        key = self._value() if self._peek() == '"' else None
        if not isinstance(key, str) or not self._take(":"):
            self._refuse(invalid_json("expected a key and `:`"))
        return key

    def _row(self) -> tuple[Json, int, int]:
        self._peek()
        line, start = self._line, self._at
        return self._checked(self._value()), line, max(self._at - start, 0)

    def _checked(self, row: Any) -> Json:
        problem = self._take_problem()
        if not isinstance(row, dict):
            return BadRow(NOT_A_ROW)
        return BadRow(problem, row) if problem else row

    def _take_problem(self) -> Problem | None:
        problem = self._decoder.take_problem()
        was_cut, self._is_cut = self._is_cut, False
        return TOO_LARGE if was_cut else problem

    def _value(self, depth: int = 0) -> Any:
        self._peek()
        try:
            value, end = self._decoder.raw_decode(self._text, self._at)
        except RecursionError:
            self._refuse(TOO_DEEP)
        except json.JSONDecodeError as error:
            cut_off = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 12
            if cut_off and not self._ended:
                return self._large_value(depth)
            line = self._line + self._text.count("\n", self._at, error.pos)
            self._refuse(invalid_json(error.msg), line)
        except ValueError:
            self._refuse(invalid_json("a number is too long"))
        self._advance(end)
        return value

    def _large_value(self, depth: int) -> Any:
        """Pass over a list or object that is larger than a row, and return its first members."""
        mark = self._peek()
        if mark not in "[{" or depth > MAX_DEPTH:
            self._refuse(TOO_LARGE)
        self._is_cut = True
        kept: list[tuple[str, Any]] = []
        for _ in self._members("]" if mark == "[" else "}"):
            member = (self._key() if mark == "{" else "", self._value(depth + 1))
            if len(kept) < _MEMBERS_KEPT:
                kept.append(member)
        return dict(kept) if mark == "{" else [value for _, value in kept]

    def _take(self, mark: str) -> bool:
        found = self._peek() == mark
        self._at += found
        return found

    def _peek(self) -> str:
        """Move to the next mark and return it, with room for a whole row read ahead."""
        while True:
            if not self._ended and len(self._text) - self._at <= MAX_ROW_BYTES:
                more = self._file.read(2 * MAX_ROW_BYTES)
                self._text, self._at = self._text[self._at :] + more, 0
                self._ended = len(more) < 2 * MAX_ROW_BYTES
            mark = self._text[self._at : self._at + 1]
            if not mark or mark not in " \t\n\r":
                return mark
            found = _NOT_SPACE.search(self._text, self._at)
            assert found is not None
            self._advance(found.start())

    def _advance(self, end: int) -> None:
        self._line += self._text.count("\n", self._at, end)
        self._at = end

    def _refuse(self, problem: Problem, line: int | None = None) -> NoReturn:
        refuse(problem.code, problem.message, problem.hint, self._path, line or self._line)
