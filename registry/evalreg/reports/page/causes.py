"""Errors, grouped by what caused them."""

import re
from dataclasses import dataclass, field

from evalreg.foundation.text import shorten

#: Errors of further causes are not grouped, so that memory stays flat.
MAX_CAUSES = 200

_FRAME = re.compile(r'^  File "(.*?)"(?:, line (\d+))?.*\n(?:    .*\n)*', re.MULTILINE)
#: What differs between two messages of one cause: quoted values, numbers and ids.
_PARTICULARS = re.compile(r"""(?<!\w)(['"`]).*?\1|\b(?![45]\d\d\b)[\w-]*\d[\w.-]*""")


@dataclass
class Cause:
    """The errors that one line of code raised, or whose messages differ only in their values."""

    number: int
    #: The first error's message, and the file and line that raised it.
    message: str
    place: str
    rows: int = 0
    criteria: set[str] = field(default_factory=set)
    has_other_messages: bool = False


class Causes:
    """Counts a run's errors by cause."""

    def __init__(self) -> None:
        self._causes: dict[tuple[str, str], Cause] = {}

    def count(self, errors: list[tuple[str, str]]) -> list[int]:
        """Count one row's errors, each with its criterion. Return the numbers of their causes."""
        found: dict[int, Cause] = {}
        for criterion, error in errors:
            key, message, place = _read(error)
            if key not in self._causes and len(self._causes) < MAX_CAUSES:
                self._causes[key] = Cause(len(self._causes) + 1, message, place)
            if cause := self._causes.get(key):
                cause.criteria.add(criterion)
                cause.has_other_messages |= message != cause.message
                found[cause.number] = cause
        for cause in found.values():
            cause.rows += 1
        return list(found)

    def numbers_of(self, errors: list[tuple[str, str]]) -> list[int]:
        """Return the numbers of the causes of errors that have been counted."""
        causes = (self._causes.get(_read(error)[0]) for _, error in errors)
        return sorted({cause.number for cause in causes if cause})

    def commonest_first(self) -> list[Cause]:
        return sorted(self._causes.values(), key=lambda cause: -cause.rows)


def exception_line(error: str) -> str | None:
    """Return the line that names a traceback's exception, or None if `error` is no traceback."""
    _, message, place = _read(error)
    return message if place else None


def _read(error: str) -> tuple[tuple[str, str], str, str]:
    """Return the key of an error's cause, its message, and its place if it has one."""
    frames = list(_FRAME.finditer(error))
    rest = error[frames[-1].end() :] if frames else error
    # An indented line still belongs to the stack, such as "[Previous line repeated 96 more times]".
    lines = (line for line in rest.splitlines() if line.strip() and not (frames and line[0] == " "))
    message = shorten(next(lines, "no result"), 300)
    if not frames:
        return ("", _PARTICULARS.sub("", message)), message, ""
    file, line = frames[-1].groups()
    place = shorten(f"{file}:{line}" if line else file, 200)
    return (place, message.partition(":")[0]), message, place
