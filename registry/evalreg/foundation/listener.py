"""How long jobs tell their caller what is happening, since the library never prints."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalreg.foundation.diagnostics import Diagnostic


class Listener:
    """Ignores everything. Subclass it to show progress; any thread may call it."""

    def note(self, message: str) -> None:
        """Receive one line that the user should see."""

    def warn(self, warning: Diagnostic) -> None:
        """Receive a warning about an evaluator that the job uses. By default it becomes a note."""
        self.note(str(warning))

    def progress(self, task: str, done: int, total: int | None) -> None:
        """Receive how far `task` has come. `total` is None while it is unknown."""
