"""The `evaluators/` folder on disk, each part of it listed and parsed once."""

import os
from pathlib import Path

from evalreg.foundation.files import read_text, refuse, unreadable
from evalreg.source.modules import Module, parse

EVALUATORS = "evaluators"
LIBRARY = "_lib"


class Tree:
    """The `evaluators/` folder. Letter case counts, so a bundle is the same on every system."""

    def __init__(self, root: Path, folder: str = EVALUATORS) -> None:
        self.path = root / folder
        self._listings: dict[Path, dict[str, os.DirEntry[str]]] = {}
        self._shared: dict[str, Module | None] = {}

    def entries(self, folder: Path) -> dict[str, os.DirEntry[str]]:
        if folder not in self._listings:
            try:
                with os.scandir(folder) as entries:
                    self._listings[folder] = {entry.name: entry for entry in entries}
            except (FileNotFoundError, NotADirectoryError):
                self._listings[folder] = {}
            except OSError as error:
                unreadable(folder, error)
        return self._listings[folder]

    def find(self, folder: Path, file: str) -> Path | None:
        """Return the path of `file`, such as `_lib/dates.py`, below `folder`."""
        path, linked = folder, False
        for part in file.split("/"):
            if (entry := self.entries(path).get(part)) is None:
                return None
            path, linked = path / part, linked or entry.is_symlink()
        if linked:
            self._check_link(path, folder)
        return path

    def module(self, folder: Path, file: str) -> Module | None:
        """Return a helper of the evaluator in `folder`. A `_lib/` of its own hides the shared."""
        if not file.startswith(f"{LIBRARY}/") or LIBRARY in self.entries(folder):
            return self._parse(folder, file)
        if file not in self._shared:
            self._shared[file] = self._parse(self.path, file)
        return self._shared[file]

    def _parse(self, folder: Path, file: str) -> Module | None:
        path = self.find(folder, file)
        return parse(read_text(path), file, path) if path else None

    def _check_link(self, path: Path, folder: Path) -> None:
        # A pull request could otherwise have `.env` uploaded, or shown in a plan, as its prompt.
        target = Path(os.path.realpath(path))
        if not any(target.is_relative_to(home.resolve()) for home in (self.path, folder)):
            message = f"is a link that leads out of `{EVALUATORS}/`"
            refuse("E105", message, f"move the file into `{EVALUATORS}/`", path)
