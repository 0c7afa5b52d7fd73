"""Checking our own files against the JSON Schemas in `schemas/`."""

import datetime
import json
import math
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

import jsonschema_rs

from evalreg.foundation.diagnostics import Diagnostic, Problem
from evalreg.foundation.errors import InputError
from evalreg.foundation.files import Document, shipped
from evalreg.foundation.text import quoted, shorten, suggest

if TYPE_CHECKING:
    from jsonschema import ValidationError

Format = Literal["config", "evaluator", "lock", "suite"]
Key = tuple[str | int, ...]


def conform(document: Document, name: Format, under: Key = ()) -> dict[str, Any]:
    """Return the document's data, or its table at `under`, as plain JSON values.

    Raises `InputError` with every way in which it breaks its format.
    """
    table = document.data
    for part in under:
        table = table[part]
    problems: list[Problem] = []
    data: dict[str, Any] = _as_json(table, under, problems)
    if not _validator(name).is_valid(data):
        problems += _explain(data, name, under)
    if problems:
        found: set[Diagnostic] = {document.place(problem) for problem in problems}
        raise InputError(sorted(found, key=lambda each: (each.line or 0, each.message)))
    return data


def dotted(key: Key) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key).lstrip(".")


def _as_json(value: Any, key: Key, problems: list[Problem]) -> Any:
    """TOML has dates, `nan` and `inf`, which JSON lacks."""
    if isinstance(value, dict):
        return {name: _as_json(each, (*key, name), problems) for name, each in value.items()}
    if isinstance(value, list):
        return [_as_json(each, (*key, index), problems) for index, each in enumerate(value)]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, float) and not math.isfinite(value):
        problems.append(Problem("E006", f"`{dotted(key)}` is {value}", "use a finite number", key))
        return 0
    return value


@cache
def _schema(name: Format) -> dict[str, Any]:
    schema: dict[str, Any] = json.loads((shipped("schemas") / f"{name}.schema.json").read_bytes())
    return schema


@cache
def _validator(name: Format) -> jsonschema_rs.Validator:
    return jsonschema_rs.Draft202012Validator(_schema(name))


def _explain(data: Any, name: Format, under: Key) -> Iterator[Problem]:
    # jsonschema is slow to import, but its errors carry the subschema that hints are made from.
    from jsonschema import Draft202012Validator

    for error in Draft202012Validator(_schema(name)).iter_errors(data):
        yield from _describe(error, (*under, *error.absolute_path))


def _describe(error: "ValidationError", key: Key) -> Iterator[Problem]:
    schema: Any = error.schema
    value: Any = error.instance
    expected: Any = error.validator_value
    where = f"`{dotted(key)}`" if key else "the file"
    about = schema.get("description", "") if isinstance(schema, dict) else ""
    hint = f"give a value that fits. {about}" if about else "give a value that meets this rule"
    shown = shorten(json.dumps(value, ensure_ascii=False), 60)
    if error.validator == "additionalProperties":
        known = schema.get("properties", {})
        for unknown in value.keys() - known.keys():
            message = f"unknown key `{dotted((*key, unknown))}`"
            yield Problem("E005", message, suggest(unknown, known), (*key, unknown))
    elif error.validator == "required":
        for missing in set(expected) - value.keys():
            about = schema.get("properties", {}).get(missing, {}).get("description", "")
            yield Problem("E006", f"{where} lacks `{missing}`", f"add it. {about}".strip(), key)
    elif error.validator == "enum":
        hint = suggest(str(value), map(str, expected))
        yield Problem("E006", f"{where} cannot be {shown}", hint, key)
    elif error.validator == "type":
        types = quoted([expected] if isinstance(expected, str) else expected).replace(",", " or")
        yield Problem("E006", f"{where} must be of type {types}, not {shown}", hint, key)
    else:
        yield Problem("E006", f"{where}: {shorten(error.message, 160)}", hint, key)
