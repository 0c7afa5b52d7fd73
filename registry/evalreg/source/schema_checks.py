"""Checking a schema as JSON Schema, and as a Foundry `data_schema`."""

import re
from collections.abc import Iterator
from typing import Any, NoReturn

import jsonschema_rs

from evalreg.foundation.definition import Contract, Json, types_of
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.schema_validation import Key, dotted
from evalreg.foundation.text import nearest, quoted, shorten, suggest
from evalreg.source.schema_words import (
    HOLDS_MANY,
    HOLDS_ONE,
    KEYWORDS,
    PYTHON_TYPES,
    TYPES,
    is_keyword,
)

_KNOWN_DIALECT = re.compile(r"https?://json-schema\.org/")


def invalidities(schema: Any) -> list[Problem]:
    """Return why `schema` is no JSON Schema of an object. Nothing is ever fetched."""
    if not isinstance(schema, dict):
        return [
            Problem("E110", "the schema is not a JSON object", 'start with `{"type": "object"`')
        ]
    if found := [each for key, part in _parts(schema) for each in _part_faults(part, key)]:
        return found
    try:
        jsonschema_rs.Draft202012Validator(schema, retriever=_never_fetch)
    except ValueError as error:
        key = tuple(getattr(error, "instance_path", ()))
        reason = shorten(str(getattr(error, "message", error)), 160)
        key = key or next(_references(schema, reason), ())
        subject = f"`{dotted(key)}`" if key else "this"
        message = f"{subject} is not valid JSON Schema: {reason}"
        return [Problem("E110", message, "correct it to JSON Schema 2020-12", key)]
    if "object" not in types_of(schema, default=("object",)):
        message = "the schema must describe an object"
        return [Problem("E110", message, 'set `"type": "object"`', ("type",))]
    return []


def problems(contract: Contract) -> Iterator[Problem]:
    """Yield what is wrong with a valid schema as the description of a row."""
    schema = contract.data_schema
    yield from _undeclared(schema)
    if contract.is_nested:
        yield from _undeclared(contract.row_schema, ("properties", "item"))
        if beside := sorted(schema["properties"].keys() - {"item", "sample"}):
            message = f"the schema is nested, yet has {quoted(beside)} beside `item`"
            hint = "put every column under `properties.item.properties`, or remove `item`"
            yield Problem("E113", message, hint, ("properties", beside[0]))
    for key, part in _parts(schema):
        yield from _stray_keys(part, key)


def parameter_problems(schema: Json) -> Iterator[Problem]:
    """Yield what is wrong with a valid schema of init parameters."""
    yield from _undeclared(schema)
    for word in schema:
        if not is_keyword(word):
            message = f"`{word}` has no effect: `init_parameters` is a schema, and holds no values"
            hint = "give values in a suite: `[defaults]` for code, `parameters` for the rest"
            yield Problem("W110", message, hint, (word,))


def _undeclared(schema: Json, key: Key = ()) -> Iterator[Problem]:
    declared = schema.get("properties", {})
    for name in schema.get("required", ()):
        if name not in declared and not any(each in schema for each in ("$ref", "allOf")):
            match = nearest(name, declared)
            hint = f"did you mean `{match}`?" if match else "declare it in the `properties` beside"
            message = f"`required` names `{name}`, which is not declared"
            yield Problem("E112", message, hint, (*key, "required"))


def _parts(schema: Any, key: Key = ()) -> Iterator[tuple[Key, Json]]:
    """Yield the schema and each schema within it. A column may well be called `$ref`."""
    if not isinstance(schema, dict):
        return
    yield key, schema
    for word, value in schema.items():
        if word in HOLDS_ONE:
            yield from _parts(value, (*key, word))
        elif word in HOLDS_MANY and isinstance(value, dict | list):
            for name, each in value.items() if isinstance(value, dict) else enumerate(value):
                yield from _parts(each, (*key, word, name))


def _references(schema: Json, reason: str) -> Iterator[Key]:
    """Yield the place of the `$ref` that leads nowhere. The validator names only its target."""
    for key, part in _parts(schema):
        if f"'{str(part.get('$ref')).removeprefix('#')}'" in reason:
            yield (*key, "$ref")


def _part_faults(part: Json, key: Key) -> Iterator[Problem]:
    """Yield the common faults, for which the validator's own message would say too little."""
    for word in ("$ref", "$dynamicRef"):
        if isinstance(target := part.get(word), str) and not target.startswith("#"):
            message = f"`{word}` points outside this file, to `{shorten(target)}`"
            hint = 'copy the schema under `$defs`, and write `"$ref": "#/$defs/NAME"`'
            yield Problem("E111", message, hint, (*key, word))
    if "$schema" in part and not _KNOWN_DIALECT.match(str(part["$schema"])):
        message = "`$schema` names a dialect that would have to be fetched"
        yield Problem("E111", message, "remove `$schema`", (*key, "$schema"))
    declared = part.get("type", [])
    for name in declared if isinstance(declared, list) else [declared]:
        if name not in TYPES:
            hint = suggest(PYTHON_TYPES.get(str(name), str(name)), TYPES)
            yield Problem(
                "E110", f"`{shorten(str(name))}` is not a JSON type", hint, (*key, "type")
            )
    if isinstance(part.get("required"), bool):
        hint = 'list the name in its object: `"required": ["NAME"]`'
        yield Problem("E110", "`required` must be a list of names", hint, (*key, "required"))


def _stray_keys(part: Json, key: Key) -> Iterator[Problem]:
    """Yield each key that JSON Schema would pass over, with the rule that was meant."""
    for word, value in part.items():
        if is_keyword(word):
            continue
        if isinstance(value, dict) and isinstance(value.get("type"), str | list):
            hint = "if it is a column, move it under `properties`"
        elif match := nearest(word, KEYWORDS):
            hint = f"did you mean `{match}`?"
        else:
            continue
        message = f"`{word}` is not a JSON Schema keyword, so it has no effect"
        yield Problem("W110", message, hint, (*key, word))


def _never_fetch(uri: str) -> NoReturn:
    raise ValueError(f"`{uri}` is outside this file")
