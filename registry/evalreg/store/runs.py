"""A repository's saved runs, wherever they are, and the names by which commands take them."""

import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from operator import itemgetter
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from evalreg.foundation.config import STATE_FOLDER, Config
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.store.run_folder import RunFolder

LATEST = "latest"
#: The folder of the runs that `--out` has moved aside.
REPLACED = "replaced"
#: Each file in it holds a path that `--out` has named, a NUL, and when that run started.
_NOTES = "out-1"
#: Its files hold when the last command began that failed: with `answers`, and any `other`.
_FAILED = "failed-1"


@dataclass(frozen=True)
class SavedRuns:
    """The runs under `.evalreg/runs/`, and those in the folders that `--out` has named."""

    config: Config

    def find(self, name: str | os.PathLike[str], *, for_answers: bool = False) -> RunFolder:
        """Find a run, finished or not: by its path, its `summary.json`, its name, or `latest`.

        `for_answers` lets a command with `--answers latest` be tried again after it was refused.
        """
        given = Path(name)
        for path in (given.parent if given.name == "summary.json" else given, self._runs / given):
            if RunFolder(path).has_run():
                return RunFolder(path.absolute())
        if str(name) == LATEST and (latest := self._latest(for_answers)):
            return latest
        hint = "give a folder that `evalreg score` or `evalreg run` wrote, or `latest`"
        raise EvalregError(f"there is no saved run at `{name}`", hint)

    def newest_first(self, *, with_replaced: bool = False) -> list[RunFolder]:
        paths = [*self._runs.glob("*"), *self._noted()]
        paths += (self._state / REPLACED).glob("*") if with_replaced else ()
        folders = filter(RunFolder.has_run, map(RunFolder, dict.fromkeys(paths)))
        # Two runs of 0.1.0 can share a second.
        return sorted(folders, key=lambda each: (each.time(), each.written()), reverse=True)

    def new_folder(self, suite: str) -> RunFolder:
        return RunFolder.under(self._runs, suite)

    def note(self, folder: RunFolder) -> Path:
        """Take note of a run that has started in a folder of the user's. Returns the note."""
        path, root = folder.path.resolve(), self.config.root
        # A path inside the repository moves with it.
        noted = os.fsencode(path.relative_to(root) if path.is_relative_to(root) else path)
        note = self._state / _NOTES / xxh3_64_hexdigest(noted)
        # A repository that cannot be written to can still be scored.
        with suppress(OSError):
            (self.config.state_folder() / _NOTES).mkdir(exist_ok=True)
            note.write_bytes(noted + b"\0" + folder.time().isoformat().encode())
        return note

    def note_failure(self, began: datetime, *, had_answers: bool) -> None:
        """Take note of a command that failed, so that no run from before it is `latest`."""
        note = self._state / _FAILED / ("answers" if had_answers else "other")
        # With no state folder, there is no run to take for it.
        with suppress(OSError):
            note.parent.mkdir(exist_ok=True)
            if not note.exists() or note.read_bytes() < began.isoformat().encode():
                note.write_text(began.isoformat())

    @property
    def _state(self) -> Path:
        return self.config.root / STATE_FOLDER

    @property
    def _runs(self) -> Path:
        return self._state / "runs"

    def _latest(self, for_answers: bool) -> RunFolder | None:
        latest = next(iter(self.newest_first(with_replaced=True)), None)
        for path, started in sorted(self._noted().items(), key=itemgetter(1), reverse=True):
            if latest and started > latest.time().isoformat() and not RunFolder(path).has_run():
                message = f"the run that started last is no longer in {display(path)}"
                raise EvalregError(message, "name a run by its folder: `evalreg runs` lists them")
        for note in (self._state / _FAILED).glob("other" if for_answers else "*"):
            if latest and note.read_bytes() > latest.time().isoformat().encode():
                message = "there is no `latest`: the last command failed before its run started"
                hint = f"mend that command and run it again, or name an older run: {latest.shown}"
                raise EvalregError(message, hint)
        return latest

    def _noted(self) -> dict[Path, str]:
        notes = (os.fsdecode(each.read_bytes()) for each in (self._state / _NOTES).glob("*"))
        parts = (note.partition("\0") for note in notes)
        return {self.config.root / path: started for path, _, started in parts if path}
