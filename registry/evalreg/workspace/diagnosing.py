"""`doctor` and `serve`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalreg.config import LOCAL
from evalreg.workspace.wiring import Wiring

if TYPE_CHECKING:
    from evalreg.emulator.faults import Faults
    from evalreg.emulator.server import Emulator
    from evalreg.workspace.checkup import Checkup


class Diagnosing(Wiring):
    def doctor(self) -> Checkup:
        """Check the set-up, from the endpoint to the lockfile. It writes nothing to the project."""
        from evalreg.workspace.checkup import check_up

        return check_up(self)

    def serve(self, *, port: int = 0, faults: Faults | None = None) -> Emulator:
        """Start the emulator on the state of `--env local`. It stops when the workspace closes."""
        given = self.config.variable("EVALREG_TOKEN")
        token = given.value if given else None
        emulator = self.sibling(LOCAL).emulator(port=port, token=token, faults=faults)
        return self._open.enter_context(emulator)
