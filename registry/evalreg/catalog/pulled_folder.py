"""Making one folder hold a published definition, while touching as little of it as can be."""

import shutil
import tempfile
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import tomli_w

from evalreg.foundation.definition import Definition
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.files import write_atomically
from evalreg.foundation.scratch import scratch_folder
from evalreg.kinds import FOLDER_KINDS
from evalreg.source.folder import SCHEMA_FILE, SETTINGS_FILE, Folder
from evalreg.source.loading import Source
from evalreg.source.tree import EVALUATORS, Tree
from evalreg.source.unbundle import folder_files

_CONTENT_FILES = {SCHEMA_FILE, SETTINGS_FILE, *(k.text_file for k in FOLDER_KINDS if k.text_file)}
#: The settings that no published version carries.
_LOCAL_SETTINGS = ("owner", "acknowledge", "ignore", "calibration")


def adopt(
    root: Path, definition: Definition, existing: Source | None, state_folder: Callable[[], Path]
) -> None:
    """Write the folder.

    Raises `EvalregError`, with nothing written, if no folder can hold the definition.
    """
    name, files = definition.name, folder_files(definition)
    folder = (root / EVALUATORS).resolve() / name
    _require_inside(folder, files)
    if Path.cwd().is_relative_to(folder):
        message = f"the current folder is inside `{name}`, which is replaced whole"
        raise EvalregError(message, "run this from the top of the repository")
    if existing is None:
        if in_the_way := [file for file in files if (folder / file).exists()]:
            raise EvalregError(f"{display(folder / in_the_way[0])} is in the way", "move it aside")
        with _replacing(folder, files) as draft:
            _write(draft, files)
        return
    # Comments and layout are in no version, so the files as they were stay within reach.
    replaced = state_folder() / "replaced"
    replaced.mkdir(exist_ok=True)
    shutil.copytree(folder, Path(tempfile.mkdtemp(dir=replaced), name), symlinks=True)
    with _replacing(folder, files) as draft:
        # First only the files that differ. That keeps the others' layout and shared helpers.
        _write(draft, _with_local_settings(files, existing), spare=_unchanged(existing, files))
        written = Folder(Tree(root), f"{draft.parent.name}/{name}").definition
        if written is None or written.digest != definition.digest:
            _write(draft, _with_local_settings(files, existing))


def _require_inside(folder: Path, files: Collection[str]) -> None:
    for file in {*files, *_CONTENT_FILES}:
        if not (folder / file).resolve().is_relative_to(folder):
            message = f"{display(folder / file)} leads out of the evaluator's folder"
            raise EvalregError(message, "replace the link with a real file or folder")


@contextmanager
def _replacing(folder: Path, files: Collection[str]) -> Iterator[Path]:
    """Yield a copy of `folder` to edit, and then rename it into the folder's place.

    Whenever this is interrupted, no folder holds files of both versions.
    """
    folder.parent.mkdir(exist_ok=True)
    with scratch_folder(folder.parent) as scratch:
        draft, old = scratch / folder.name, scratch / ".old"
        if folder.exists():
            shutil.copytree(folder, draft, symlinks=True)
        _require_inside(draft, files)
        yield draft
        try:
            if folder.exists():
                folder.rename(old)
            draft.rename(folder)
        finally:
            if old.exists() and not folder.exists():
                old.rename(folder)


def _unchanged(existing: Source, files: Mapping[str, str]) -> set[str]:
    before = folder_files(existing.definition)
    return {file for file in {*files, *_CONTENT_FILES} if before.get(file) == files.get(file)}


def _with_local_settings(files: dict[str, str], existing: Source) -> dict[str, str]:
    local = {key: existing.settings[key] for key in _LOCAL_SETTINGS if key in existing.settings}
    if not local:
        return files
    settings = tomllib.loads(files.get(SETTINGS_FILE, ""))
    if ignore := sorted({*local.get("ignore", ()), *settings.get("ignore", ())}):
        local["ignore"] = ignore
    return files | {SETTINGS_FILE: tomli_w.dumps(settings | local)}


def _write(folder: Path, files: Mapping[str, str], spare: Collection[str] = ()) -> None:
    for file in sorted({*files, *_CONTENT_FILES}.difference(spare)):
        if file in files:
            write_atomically(folder / file, files[file])
        else:
            (folder / file).unlink(missing_ok=True)
