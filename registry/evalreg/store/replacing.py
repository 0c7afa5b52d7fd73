"""Keeping an earlier run, in `--out` or as `latest`, from passing for a command's own."""

import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from evalreg.foundation.config import Config
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.listener import Listener
from evalreg.foundation.scratch import scratch_folder
from evalreg.store.run_folder import RunFolder
from evalreg.store.runs import REPLACED, SavedRuns


class EarlierRun:
    """The run in `--out`. It must not pass for the command's result, and must not be lost.

    So it moves to `.evalreg/replaced/`, also if the command fails before its own run starts. If it
    was finished and the command succeeds, it is deleted. It stays if it is one of the `inputs`,
    which are the command's options. After a failure, no earlier run is `latest` either, unless the
    command was to go on with one.
    """

    def __init__(
        self, config: Config, listener: Listener, out: str | None, inputs: Mapping[str, object]
    ) -> None:
        self._config, self._listener = config, listener
        self._folder = RunFolder(Path(out).absolute()) if out else None
        self._is_input = any(map(self.holds, inputs.values()))
        self._given = {name for name, value in inputs.items() if value is not None}
        self._began = datetime.now(UTC)
        self._stamp = self._finished_stamp()
        self._moved: RunFolder | None = None
        self._is_kept = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind and self._given.isdisjoint(("resume", "attach")):
            SavedRuns(self._config).note_failure(self._began, had_answers="answers" in self._given)
        if kind and self._folder and self._is_still_there() and not self._is_input:
            with suppress(EvalregError), self._folder.claimed():
                if self._is_still_there():
                    self.move_aside()
        if self._moved and not kind and not self._is_kept and self._moved.is_finished():
            # It leaves in one step too, and the scratch folder is deleted even after a kill.
            with scratch_folder(self._moved.path.parent) as scratch:
                self._moved.path.rename(scratch / "run")
        elif self._moved and self._folder:
            old, new = display(self._folder.path), display(self._moved.path)
            self._listener.note(f"The earlier run in {old} was moved to {new}")

    def holds(self, given: object) -> bool:
        """Whether an option's value is the folder, or a file of its run."""
        if self._folder is None or not isinstance(given, str | os.PathLike):
            return False
        folder = RunFolder(self._folder.path.resolve())
        return folder.has_run() and Path(given).resolve() in (folder.path, *folder.files)

    def keep_if(self, path: Path) -> None:
        """Never delete the run if it has moved to `path`, as a baseline that is `latest` has."""
        self._is_kept |= self._moved == RunFolder(path)

    def move_aside(self) -> RunFolder | None:
        """Empty the claimed folder of its run, and return where that went. Refuses other files."""
        if self._folder is None or not any(map(Path.exists, self._folder.files)):
            return None
        folder = self._folder
        check_replaceable(folder)
        moved = RunFolder.under(self._config.state_folder() / REPLACED, folder.path.name)
        files = list(filter(Path.exists, folder.files))
        moved.path.parent.mkdir(exist_ok=True)
        # Copied whole first: a kill in between two moves would leave half a run in each place.
        with scratch_folder(moved.path.parent) as scratch:
            (copy := scratch / "run").mkdir()
            for file in files:
                try:
                    os.link(file, copy / file.name)
                except OSError:
                    shutil.copy2(file, copy)
            copy.rename(moved.path)
        self._moved = moved
        # What is left of a finished run stays finished, and of any other, stays ours.
        for file in reversed(files) if folder.is_finished() else files:
            file.unlink()
        return moved

    def _is_still_there(self) -> bool:
        return self._stamp is not None and self._stamp == self._finished_stamp()

    def _finished_stamp(self) -> tuple[int, int] | None:
        with suppress(OSError):
            if self._folder and self._folder.is_finished():
                status = self._folder.summary_file.stat()
                return status.st_ino, status.st_mtime_ns
        return None


def check_replaceable(folder: RunFolder) -> None:
    """Refuse a folder with files of the user's own, or with a run that is going in a project."""
    message = f"{display(folder.path)} holds files that a run would overwrite"
    foreign = EvalregError(message, "choose another `--out` folder")
    if folder.state_file.exists() and not folder.has_state():
        raise foreign
    if any(map(Path.exists, folder.files)) and not folder.has_run():
        raise foreign
    try:
        pending = folder.summary_file.exists() and folder.summary().pending
    except EvalregError:
        raise foreign from None
    if pending and pending["run_ids"]:
        hint = f"finish it with `evalreg run --attach {folder.shown}`, or choose another `--out`"
        raise EvalregError(f"{display(folder.path)} belongs to a run that is still going", hint)
