"""From a published definition back to the files of a folder that has the same digest."""

import json
from dataclasses import replace
from pathlib import Path

import tomli_w

from evalreg.foundation.definition import DEFAULT_LEVELS, Definition, Json
from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.scratch import scratch_folder
from evalreg.kinds import FOLDER_KINDS, Kind, kind_of
from evalreg.source.bundle_files import disassemble
from evalreg.source.class_style import supplied_table
from evalreg.source.folder import SCHEMA_FILE, SETTINGS_FILE, Folder
from evalreg.source.tree import Tree

#: The findings by which code fails in Foundry. `ignore` is never written for them.
CANNOT_RUN = frozenset({"E301", "E302", "E303", "E304", "E305", "E306", "E307", "E309"})
_IGNORE_NOTE = "# The published version has these faults. Remove a code to see its findings.\n"


def folder_files(definition: Definition) -> dict[str, str]:
    """Return the text of each file, by its path inside the evaluator's folder.

    Our own bundle comes apart into its author's files, with its shared helpers in a `_lib/` inside
    the folder. Other code is kept whole, with `verbatim`. Raises `EvalregError` if no folder
    could have this content.
    """
    files, settings, errors = _as_folder(definition, Path())
    codes = sorted({error.code for error in errors} - CANNOT_RUN)
    ignore = _IGNORE_NOTE + tomli_w.dumps({"ignore": codes}) if codes else ""
    toml = ignore + tomli_w.dumps(settings)
    return files | ({SETTINGS_FILE: toml} if toml else {})


def folder_errors(definition: Definition, folder: Path) -> list[Diagnostic]:
    """Return the errors of those files, placed in `folder`, with none silenced."""
    return _as_folder(definition, folder)[2]


def _as_folder(definition: Definition, home: Path) -> tuple[dict[str, str], Json, list[Diagnostic]]:
    kind = kind_of(definition.contract.type)
    if kind in FOLDER_KINDS:
        for files, settings in _candidates(kind, definition):
            if (errors := _errors_once_written(files, settings, definition, home)) is not None:
                return files, settings, errors
    message = f"no folder could hold `{definition.name}` exactly as it is published"
    hint = "`evalreg pin` it to use it as it is, or write its folder and publish with `--take-over`"
    raise EvalregError(message, hint)


def _candidates(kind: Kind, definition: Definition) -> list[tuple[dict[str, str], Json]]:
    """Return the files and settings that might give the definition, the most readable first."""
    settings = _details(kind, definition) | kind.settings(definition.body)
    files = {}
    if kind.needs_schema_file:
        files[SCHEMA_FILE] = json.dumps(definition.contract.data_schema, indent=2) + "\n"
    if not kind.text_file:
        return [(files, settings)]
    text = definition.body.get(kind.text_field or "") or ""
    whole: Json = {"verbatim": True} if kind.type == "code" else {}
    whole |= {"line_ends": "crlf"} if "\r\n" in text else {}
    candidates = [(files | {kind.text_file: text.replace("\r\n", "\n")}, whole | settings)]
    if sources := disassemble(text):
        table = supplied_table(text)
        candidates.insert(0, (files | sources, settings | ({"class": table} if table else {})))
    return candidates


def _details(kind: Kind, definition: Definition) -> Json:
    details, levels = definition.details, definition.contract.levels
    has_own_categories = details.categories != kind.categories(definition.body)
    given = {
        "display_name": details.display_name,
        "description": details.description,
        "categories": has_own_categories and list(details.categories),
        "levels": levels != DEFAULT_LEVELS and list(levels),
    }
    return {key: value for key, value in given.items() if value}


def _errors_once_written(
    files: dict[str, str], settings: Json, definition: Definition, home: Path
) -> list[Diagnostic] | None:
    """Return the folder's errors as if it were at `home`, or None if its digest would differ."""
    with scratch_folder() as root:
        tree = Tree(root)
        try:
            for name, text in (files | {SETTINGS_FILE: tomli_w.dumps(settings)}).items():
                path = tree.path / "trial" / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(text.encode())
        # TOML has no null, and UTF-8 no lone surrogate.
        except (TypeError, UnicodeError):
            return None
        folder = Folder(tree, "trial")
    if folder.definition is None or folder.definition.digest != definition.digest:
        return None
    return [
        replace(each, path=home / (each.path or folder.path).relative_to(folder.path))
        for each in folder.findings()
        if each.is_error
    ]
