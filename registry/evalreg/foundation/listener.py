"""How long jobs tell their caller what is happening, since the library never prints."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalreg.foundation.diagnostics import Diagnostic

#: While a run waits, its own thread repeats its progress this often, so a listener can end it.
PULSE_SECONDS = 0.1
#: Is told `(1, None, None)` as a paid call begins, and `(0, seconds, tokens)` if it is answered.
Meter = Callable[[int, float | None, int | None], None]


def unmetered(calls: int, seconds: float | None, tokens: int | None) -> None:
    """The meter of calls that are on no bill."""


class Listener:
    """Ignores everything. Subclass it to show progress; any thread may call it."""

    def note(self, message: str) -> None:
        """Receive one line that the user should see."""

    def warn(self, warning: Diagnostic) -> None:
        """Receive a warning about an evaluator that the job uses. By default it becomes a note."""
        self.note(str(warning))

    def progress(self, task: str, done: int, total: int | None) -> None:
        """Receive how far `task` has come. `total` is None while it is unknown."""
