"""Temporary folders that do not outlast a killed process.

A process holds a lock on each of its folders, which the system releases however the process ends.
So a later command can tell an abandoned folder from one that is in use. Windows has no such lock,
and abandoned folders stay there.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_PREFIX = ".evalreg-scratch-"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield a new, private folder, and remove it afterwards.

    It is made in the system's temporary folder, or in `parent` if its files are to be moved there.
    """
    with ExitStack() as stack:
        folder = _new_locked_folder(parent, stack)
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        if parent is not None:
            clear_abandoned(parent)
            # The next command may write somewhere else, and finds the folder through this link.
            link = Path(tempfile.gettempdir(), folder.name)
            with suppress(OSError):
                link.symlink_to(folder)
                stack.callback(link.unlink, missing_ok=True)
        yield folder


def clear_abandoned(parent: Path | None = None) -> None:
    """Remove this user's scratch folders whose process has died."""
    with suppress(OSError):
        parent = parent or Path(tempfile.gettempdir())
        for name in os.listdir(parent):
            if name.startswith(_PREFIX):
                with suppress(OSError):
                    _remove_if_abandoned(parent / name)


def _remove_if_abandoned(entry: Path) -> None:
    if sys.platform == "win32" or entry.lstat().st_uid != os.getuid():
        return
    folder = Path(os.path.realpath(entry))
    with ExitStack() as stack:
        if folder.name == entry.name and folder.is_dir():
            _lock(folder, stack, wait=False)
            shutil.rmtree(folder)
        if entry.is_symlink():
            entry.unlink()


def _new_locked_folder(parent: Path | None, stack: ExitStack) -> Path:
    while True:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).absolute()
        # If the file system has no locks, no other process can take one and remove the folder.
        with suppress(OSError):
            _lock(folder, stack, wait=True)
        # Until it was locked, another command could take it for abandoned.
        if folder.exists():
            return folder


def _lock(folder: Path, stack: ExitStack, *, wait: bool) -> None:
    """Lock the folder until `stack` closes. Raises `OSError` if that cannot be done."""
    if sys.platform != "win32":
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
