"""A finding about a file: where it is, what is so, and what to do."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalreg.foundation.privacy import masked


def display(path: Path) -> str:
    """Return `path` as the user would type it from the current folder."""
    absolute = Path(os.path.abspath(path))
    here = Path.cwd()
    return (absolute.relative_to(here) if absolute.is_relative_to(here) else absolute).as_posix()


@dataclass(frozen=True)
class Diagnostic:
    """One finding. A code that starts with `W` is a warning; the manual lists the codes."""

    code: str
    message: str
    hint: str
    path: Path | None = None
    line: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", masked(self.message))

    @property
    def is_error(self) -> bool:
        return not self.code.startswith("W")

    def to_dict(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "severity": "error" if self.is_error else "warning",
            "file": display(self.path) if self.path else None,
            "line": self.line,
            "message": self.message,
            "hint": self.hint,
        }

    def __str__(self) -> str:
        place = display(self.path) + (f":{self.line}" if self.line else "") if self.path else ""
        return f"{place}{': ' if place else ''}{self.code} {self.message}\nhint: {self.hint}"


@dataclass(frozen=True)
class Problem:
    """A finding about data that does not know its file; `key` is its path in the document."""

    code: str
    message: str
    hint: str
    key: tuple[str | int, ...] = ()
