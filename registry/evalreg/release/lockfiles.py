"""Finding every lockfile of a repository, so that `prune` keeps what any of them pins."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import NoReturn

from evalreg.catalog.git import Git
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.files import read_text

_PATTERN = "evaluators*.lock.json"
_SUBMODULE = re.compile(r'^\s*path\s*=\s*"?(.+?)"?\s*$', re.MULTILINE)


def find_lockfiles(root: Path) -> list[Path]:
    """Return the lockfiles under `root`, and in the rest of the git checkout around it.

    Raises `EvalregError` if there is a folder that cannot be searched.
    """
    top = next((each for each in (root, *root.parents) if (each / ".git").exists()), root)
    for entry in (Git(top).ask("ls-files", "-tz", "--", f"*{_PATTERN}") or "").split("\0"):
        # Git tags with S what a sparse checkout leaves out.
        if entry.startswith("S ") and not (top / entry[2:]).exists():
            _refuse(top / entry[2:], "is not checked out", "run `git sparse-checkout disable`")
    return sorted(_walk(top))


def _walk(top: Path) -> Iterator[Path]:
    def unreadable(error: OSError) -> NoReturn:
        why = f"cannot be read ({error.strerror})"
        _refuse(Path(error.filename), why, "make it readable, or prune from a fresh clone")

    seen: set[str] = set()
    for folder, folders, files in os.walk(top, onerror=unreadable, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name != ".git")
        yield from (Path(folder, name) for name in files if fnmatch(name, _PATTERN))
        if ".gitmodules" in files:
            for path in _SUBMODULE.findall(read_text(Path(folder, ".gitmodules"))):
                if (module := Path(folder, path)).is_dir() and not any(module.iterdir()):
                    hint = "run `git submodule update --init --recursive`"
                    _refuse(module, "is a submodule that is not checked out", hint)


def _refuse(path: Path, why: str, hint: str) -> NoReturn:
    message = f"{display(path)} {why}, so not every pin is known and nothing was deleted"
    raise EvalregError(message, hint)
