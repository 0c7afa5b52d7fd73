"""Whether a module's file has changed since this process imported it. Python keeps no such note."""

import os
import sys
import time
from collections.abc import Sequence
from importlib.machinery import PathFinder

_STARTED = time.time_ns()
_INSTALLED = tuple(f"{os.sep}{kind}-packages{os.sep}" for kind in ("site", "dist"))
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
#: The time and size of each of the team's files, when it was last imported.
_stamps: dict[str, tuple[int, int] | None] = {}


class ImportWitness:
    """An entry of `sys.meta_path` that notes the files being imported, and imports none itself."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> None:
        is_known = name in sys.stdlib_module_names or name.startswith("evalreg.")
        if not is_known and all(map(is_own_code, path or ())):
            spec = PathFinder.find_spec(name, path)
            if spec and spec.origin:
                _stamps[spec.origin] = _stamp(spec.origin)


def is_own_code(path: str) -> bool:
    """Whether a path is the team's, and not part of Python or of an installed package."""
    return not path.startswith(_STANDARD_LIBRARY) and not any(each in path for each in _INSTALLED)


def has_changed(file: str, bytecode: str) -> bool:
    """Whether a loaded module's file has changed. `bytecode` is where Python caches its code."""
    stamp = _stamp(file)
    if file in _stamps or stamp is None:
        return stamp != _stamps.get(file, ())
    # It was imported before evalreg was. Its bytecode has the time and size that it had then.
    try:
        with open(bytecode, "rb") as cached:
            header = cached.read(16)
    except OSError:
        header = b""
    now = b"".join((each % 2**32).to_bytes(4, "little") for each in (stamp[0] // 10**9, stamp[1]))
    return stamp[0] > _STARTED or (header[4:8] == bytes(4) and header[8:] != now)


def _stamp(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
