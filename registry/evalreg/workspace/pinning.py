"""The jobs that only read a project: pinning its versions, checking pins, and pulling content."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from evalreg.diagnostics import display
from evalreg.errors import EvalregError
from evalreg.lock import Lock
from evalreg.workspace.wiring import Wiring

if TYPE_CHECKING:
    from collections.abc import Sequence

    from evalreg.release.inventory import Entry
    from evalreg.release.pinning import PinReport
    from evalreg.release.pull import PullReport
    from evalreg.release.verify import Verification


class Pinning(Wiring):
    def pin(
        self, references: Sequence[str] = (), *, source: str | os.PathLike[str] | None = None
    ) -> PinReport:
        """Pin `NAME`, `NAME@VERSION` or `NAME@sha256:…`: all of them, or on an error none.

        With `source`, copy the pins from that lockfile, offline.
        """
        from evalreg.release import pinning
        from evalreg.release.references import parse, resolve

        wanted = parse(references)
        if source is not None:
            theirs = Lock.load(source)
            return pinning.add(self.lockfile, pinning.select(theirs, wanted), theirs.endpoint)
        if not wanted:
            raise EvalregError("there is nothing to pin", "give a name, or `--from LOCKFILE`")
        endpoint = self.require_endpoint()
        pins = [version.pin() for version in resolve(self.project().catalog, wanted)]
        return pinning.add(self.lockfile, pins, endpoint)

    def unpin(self, names: Sequence[str]) -> PinReport:
        """Remove pins from the lockfile. The project is not touched."""
        from evalreg.release.pinning import drop

        return drop(self.lockfile, names)

    def list(self) -> tuple[Entry, ...]:
        """Return the pins and the folders, with how each folder stands to its pin. Offline."""
        from evalreg.release.inventory import inventory

        return inventory(self.root, self.lock)

    def verify(self) -> Verification:
        """Check every pin against the project. Raises `EvalregError` where nothing is pinned."""
        from evalreg.release.verify import verify

        self.require_endpoint()
        if not (pins := self.lock.pins):
            message = f"nothing is pinned in {display(self.environment.lockfile)}"
            raise EvalregError(message, "check `--env`, or run `evalreg publish` or `evalreg pin`")
        return verify(self.project().catalog, pins.values())

    def outdated(self) -> Verification:
        """Return the checks of the pins that have a newer version or do not hold."""
        from evalreg.release.verify import State, Verification

        return Verification(tuple(c for c in self.verify().checks if c.state is not State.SOUND))

    def pull(self, references: Sequence[str] = ()) -> PullReport:
        """Write published evaluators as folders, by default all. Local edits are left alone."""
        from evalreg.release.pull import Pull
        from evalreg.release.references import parse

        wanted = parse(references)
        return Pull(self.root, self.project().catalog, self.lockfile).run(wanted)
