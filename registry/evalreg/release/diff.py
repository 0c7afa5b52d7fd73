"""Two definitions as a unified diff, in terms of the files that an author edits."""

import difflib
import json
from dataclasses import asdict

from evalreg.definition import Definition, canonical
from evalreg.kinds import kind_of
from evalreg.source.folder import SCHEMA_FILE


def diff(old: Definition, new: Definition) -> str:
    """Return what differs, as it is uploaded: a grader's helpers are part of its code."""
    before, after = _parts(old), _parts(new)
    return "\n".join(
        line
        for part in before | after
        for line in difflib.unified_diff(
            before.get(part, "").split("\n"),
            after.get(part, "").split("\n"),
            f"old/{part}",
            f"new/{part}",
            lineterm="",
        )
    )


def _parts(definition: Definition) -> dict[str, str]:
    kind = kind_of(definition.contract.type)
    settings = dict(kind.identity(definition.body, definition.contract))
    parts = {}
    if kind.text_file and kind.text_field:
        parts[kind.text_file] = settings.pop(kind.text_field)
    if "data_schema" in settings:
        parts[SCHEMA_FILE] = _pretty(settings.pop("data_schema"))
    return parts | {"settings": _pretty(settings), "details": _pretty(asdict(definition.details))}


def _pretty(value: object) -> str:
    return json.dumps(canonical(value), indent=2, ensure_ascii=False)
