"""A new evaluator's folder, from a starter, a shipped evaluator or the user's own file."""

import re
from pathlib import Path

from evalreg.foundation.errors import EvalregError
from evalreg.foundation.files import read_text, shipped
from evalreg.foundation.text import suggest
from evalreg.kinds import FOLDER_KINDS
from evalreg.scaffold.schemas import copy_schemas, with_schema_lines
from evalreg.scaffold.writing import Scaffolded, files_in, starter, write
from evalreg.source import names
from evalreg.source.bundle import sections
from evalreg.source.folder import SETTINGS_FILE
from evalreg.source.loading import Source, folder_names, load
from evalreg.source.single_file import is_python_file, lone_file
from evalreg.source.tree import EVALUATORS, LIBRARY


def new(root: Path, name: str, type_name: str | None = None, like: str | None = None) -> Scaffolded:
    """Write `evaluators/NAME/`. Raises `EvalregError` for a name that is bad or taken."""
    if fault := names.fault(name):
        raise EvalregError(fault.message, fault.hint)
    for taken in folder_names(root):
        if taken.casefold() == name.casefold():
            raise EvalregError(f"`{EVALUATORS}/{taken}` exists already", "choose another name")
    types = [kind.type for kind in FOLDER_KINDS]
    if type_name not in (None, *types):
        raise EvalregError(f"there is no type `{type_name}`", suggest(str(type_name), types))
    if like is None:
        return _write_folder(root, name, starter(type_name or "code"))
    if is_python_file(like):
        _require_type(like, "code", type_name)
        return _checked(root, name, _write_folder(root, name, lone_file(like).files))
    if like.endswith(".prompty"):
        from evalreg.scaffold.prompty import prompty_folder

        _require_type(like, "prompt", type_name)
        files, advice = prompty_folder(Path(like))
        written = _write_folder(root, name, files) + Scaffolded(next_steps=(advice,))
        return _checked(root, name, written)
    model = _shipped(like)
    _require_type(like, model.definition.contract.type, type_name)
    return _copy(model, root, name)


def _require_type(like: str, actual: str, asked: str | None) -> None:
    if asked not in (None, actual):
        raise EvalregError(f"`{like}` is a {actual} evaluator", "leave out `--type`")


def _checked(root: Path, name: str, written: Scaffolded) -> Scaffolded:
    return written + Scaffolded(findings=tuple(load(root, [name]).diagnostics))


def _write_folder(root: Path, name: str, files: dict[str, str]) -> Scaffolded:
    folder = f"{EVALUATORS}/{name}"
    copy_schemas(root)
    return write(root / folder, with_schema_lines(files, folder))


def _shipped(name: str) -> Source:
    home = shipped(EVALUATORS).parent
    if name not in (known := folder_names(home)):
        message = f"`{name}` is no shipped evaluator, `.py` file or `.prompty` file"
        raise EvalregError(message, suggest(name, known))
    return load(home, [name]).valid()[name]


def _copy(model: Source, root: Path, name: str) -> Scaffolded:
    files = files_in(model.folder)
    # Two evaluators with one display name cannot be told apart in the portal.
    files[SETTINGS_FILE] = re.sub(r"(?m)^display_name = .*\n", "", files.get(SETTINGS_FILE, ""))
    used = (section.file for section in sections(model.definition.body.get("code_text", "")))
    helpers = {f: read_text(model.folder.parent / f) for f in used if f.startswith(f"{LIBRARY}/")}
    shared = root / EVALUATORS
    # If the repository has another helper of the same name, the copy gets a `_lib/` of its own.
    clash = any((shared / f).exists() and read_text(shared / f) != t for f, t in helpers.items())
    return _write_folder(root, name, files) + write(shared / name if clash else shared, helpers)
