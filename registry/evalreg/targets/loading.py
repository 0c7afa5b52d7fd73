"""Importing the team's function. A module that is loaded is used as it is, unless it was edited."""

import ast
import importlib
import importlib.util
import inspect
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial, reduce
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from xxhash import xxh3_64_hexdigest

from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.imported import has_changed, is_own_code

_FORM_HINT = "name it as `file.py:function`; it takes a list of messages and returns the reply"
#: The package that a file is given if its folder has no `__init__.py`.
_FOLDER_PACKAGE = "_evalreg_folder"
#: What a file's name is prefixed with, since its own could be that of a loaded module.
_TARGET_MODULE = "_evalreg_target_"

_lock = threading.RLock()
#: The folders that earlier imports put on `sys.path`.
_added: list[str] = []


def import_function(spec: str, base: Path) -> tuple[Callable[..., Any], ModuleType]:
    """Import `file.py:function`, relative to `base`, or `module:function`. Returns both."""
    where, _, name = spec.rpartition(":")
    if where.endswith(".py") and not (base / where).is_file():
        raise EvalregError(f"there is no file {display(base / where)} for `{spec}`", _FORM_HINT)
    try:
        with _lock:
            if where.endswith(".py"):
                module = _import_file((base / where).resolve())
            else:
                module = _import_module(where, base.resolve())
        function: object = reduce(getattr, name.split("."), module)
    except (Exception, SystemExit) as error:
        cause = "".join(traceback.format_exception(error, limit=-1)[-2:]).rstrip()
        raise EvalregError(f"`{spec}` cannot be loaded:\n{cause}", _hint(error, spec)) from None
    if not callable(function):
        raise EvalregError(f"`{spec}` is not a function", _FORM_HINT)
    return function, module


def code_hash(function: Callable[..., Any], module: ModuleType | None = None) -> str:
    """Return a hash of a function's file, and of the team's files that this leads to by `import`.

    `module` is where it was found, if that is known. Paths and line ends do not count.
    """
    while isinstance(function := inspect.unwrap(function), partial):
        function = function.func
    homes = filter(None, (module, inspect.getmodule(function)))
    waiting = [(each.__name__, file) for each in homes if (file := _source_of(each))]
    sources: dict[Path, bytes] = {}
    while waiting:
        name, file = waiting.pop()
        if file not in sources and name.partition(".")[0] != "evalreg":
            with suppress(OSError):
                sources[file] = file.read_bytes().replace(b"\r", b"")
                waiting += (
                    found for each in {*_imports_of(name, file)} for found in _files_of(each)
                )
    if not sources:
        # A notebook's function has no file, and an installed one is not the team's.
        with suppress(OSError, TypeError):
            sources[Path()] = inspect.getsource(function).encode(errors="replace")
    return xxh3_64_hexdigest(b"\0".join(sorted(sources.values())))


def _files_of(name: str) -> Iterator[tuple[str, Path]]:
    """Yield the team's file that a module's name stands for, without importing anything."""
    top, *rest = name.split(".")
    try:
        spec = importlib.util.find_spec(top) if top else None
    except (ImportError, ValueError):
        return
    folders = (spec and spec.submodule_search_locations) or ()
    stems = [os.path.join(folder, *rest) for folder in folders]
    files = [
        *(f"{each}.py" for each in stems),
        *(os.path.join(each, "__init__.py") for each in stems),
    ]
    for file in files if rest else [str(spec and spec.origin)]:
        if (own := _own_source(file)) and own.is_file():
            yield name, own


def _hint(error: BaseException, spec: str) -> str:
    where, _, name = spec.rpartition(":")
    if isinstance(error, ImportError) and "relative import" in str(error):
        if not where.endswith(".py"):
            return f"name it by its file, as `{where.replace('.', '/')}.py:{name}`"
        return (
            "add an `__init__.py` to the file's folder, and to each one that the import goes up to"
        )
    if isinstance(error, ModuleNotFoundError):
        if f"{where}.".startswith(f"{error.name}."):
            return _FORM_HINT
        if str(error.name).startswith(_FOLDER_PACKAGE):
            return "check that the file which it imports is in the same folder"
        return f"install `{error.name}` in the Python that runs evalreg, or put it on PYTHONPATH"
    if isinstance(error, AttributeError) and error.name in name.split("."):
        return f"check that {where} defines `{name}`"
    return "fix this error, which arose while the file was imported"


def _import_module(name: str, base: Path) -> ModuleType:
    _import_from([base, Path.cwd()], _own_folders(name))
    return importlib.import_module(name)


def _own_folders(name: str) -> list[Path]:
    """Return where a module that is already loaded lives, as it may be installed as editable."""
    top = sys.modules.get(name.partition(".")[0])
    return [file.parent] if top and (file := _source_of(top)) else []


def _import_file(path: Path) -> ModuleType:
    root, packages = path.parent, list[str]()
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, packages = root.parent, [root.name, *packages]
    _import_from([path.parent, root])
    for name, module in sys.modules.copy().items():
        file = _source_of(module)
        if (
            file
            and _TARGET_MODULE not in name
            and file.name == path.name
            and file.resolve() == path
        ):
            return module
    package = ".".join(packages) or _package_for(path.parent)
    name = f"{package}.{_TARGET_MODULE}{path.stem.replace('.', '_')}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # Compiled afresh: cached bytecode misses an edit made within a second of the last.
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return module


def _package_for(folder: Path) -> str:
    """Return the name of a package that holds the folder's files, so that `from . import` works."""
    spec = ModuleSpec(f"{_FOLDER_PACKAGE}{abs(hash(folder))}", None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    return spec.name


def _import_from(folders: Sequence[Path], others: Sequence[Path] = ()) -> None:
    """Make the folders importable, and unload what is out of date in them or in `others`."""
    earlier = [Path(each) for each in _added]
    _put_on_path(folders)
    _unload_edited(_modules_under([*folders, *others]))
    for name, file in _modules_under(earlier).items():
        # Another suite's `helpers.py` must not be taken for this one's.
        top = name.partition(".")[0]
        homes = [each for each in folders if (each / top).is_dir() or (each / f"{top}.py").exists()]
        if homes and not any(map(file.is_relative_to, (homes[0] / top, homes[0] / f"{top}.py"))):
            _unload(name)
    importlib.invalidate_caches()


def _unload_edited(loaded: dict[str, Path]) -> None:
    """Unload each module whose file has changed, and each that took something from one of those.

    The others keep their state, such as a test's patches.
    """
    stale = set()
    for name, file in loaded.items():
        bytecode = Path(importlib.util.cache_from_source(str(file)))
        if has_changed(str(file), str(bytecode)):
            stale.add(name)
            # Cached bytecode misses an edit made within a second of the last.
            with suppress(OSError):
                bytecode.unlink()
    needs = {name: set(_imports_of(name, file)) for name, file in loaded.items() if stale}
    while more := {name for name in needs.keys() - stale if needs[name] & stale}:
        stale |= more
    for name in stale:
        _unload(name)


def _unload(name: str) -> None:
    package, _, own = name.rpartition(".")
    module = sys.modules.pop(name)
    # `from package import own` would find it there.
    if getattr(sys.modules.get(package), own, None) is module:
        delattr(sys.modules[package], own)


def _imports_of(name: str, file: Path) -> Iterator[str]:
    """Yield the names of a module's package, and of the modules that it may import."""
    yield name.rpartition(".")[0]
    package = name if file.name == "__init__.py" else name.rpartition(".")[0]
    with suppress(OSError, SyntaxError, ValueError, ImportError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                source = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), package
                )
                yield from (source, *(f"{source}.{each.name}" for each in node.names))


def _put_on_path(folders: Sequence[Path]) -> None:
    """Put the folders after what is installed, and before those of earlier imports."""
    ours = list(dict.fromkeys(map(str, folders)))
    sys.path[:] = [each for each in sys.path if each not in _added]
    _added.extend(each for each in ours if each not in sys.path and each not in _added)
    sys.path += sorted(_added, key=lambda each: ours.index(each) if each in ours else len(ours))


def _modules_under(folders: Sequence[Path]) -> dict[str, Path]:
    """Return the file of each loaded module that is the team's own code in these folders."""
    starts = tuple(os.path.normcase(os.path.join(folder, "")) for folder in folders)
    return {
        name: file
        for name, module in sys.modules.copy().items()
        if (file := _source_of(module))
        and name.partition(".")[0] not in ("__main__", "__mp_main__", "evalreg")
        and _TARGET_MODULE not in name
        and os.path.normcase(file).startswith(starts)
    }


def _source_of(module: object) -> Path | None:
    try:
        # Read without `getattr`, which would make a lazy module load.
        file = object.__getattribute__(module, "__file__")
    except AttributeError:
        return None
    return _own_source(file) if isinstance(file, str) else None


@cache
def _own_source(file: str) -> Path | None:
    return Path(file) if file.endswith(".py") and is_own_code(file) else None
