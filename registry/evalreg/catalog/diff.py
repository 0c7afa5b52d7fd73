"""Two definitions as a unified diff, in terms of the files that an author edits."""

import difflib
import json
from dataclasses import asdict

from evalreg.foundation.definition import Definition, canonical
from evalreg.foundation.errors import EvalregError
from evalreg.kinds import kind_of
from evalreg.source.folder import SCHEMA_FILE
from evalreg.source.unbundle import folder_files


def diff(old: Definition, new: Definition) -> str:
    """Return how the authors' files differ. If either has none, compare what was uploaded."""
    try:
        before, after = folder_files(old), folder_files(new)
    except EvalregError:
        before, after = uploaded_parts(old), uploaded_parts(new)
    return "\n".join(
        line
        for part in before | after
        for line in difflib.unified_diff(
            _lines(before.get(part)),
            _lines(after.get(part)),
            f"old/{part}",
            f"new/{part}",
            lineterm="",
        )
    )


def uploaded_parts(definition: Definition) -> dict[str, str]:
    """Return the text of each part of a definition, as the project holds it."""
    kind = kind_of(definition.contract.type)
    settings = dict(kind.identity(definition.body, definition.contract))
    parts = {}
    if kind.text_file and kind.text_field:
        parts[kind.text_file] = str(settings.pop(kind.text_field))
    if "data_schema" in settings:
        parts[SCHEMA_FILE] = _pretty(settings.pop("data_schema"))
    return parts | {"settings": _pretty(settings), "details": _pretty(asdict(definition.details))}


def _lines(text: str | None) -> list[str]:
    *lines, rest = (text or "").split("\n")
    return [*lines, f"{rest} (no line end)"] if rest else lines


def _pretty(value: object) -> str:
    return json.dumps(canonical(value), indent=2, ensure_ascii=False) + "\n"
