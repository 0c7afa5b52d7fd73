"""Where a column's new schema refuses values that its old schema took."""

import json
from collections.abc import Iterator
from typing import Any

from evalreg.definition import Json, types_of

_ALL_TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_RULES = ("pattern", "multipleOf", "uniqueItems")


def narrowings(old: Any, new: Any, path: str) -> Iterator[tuple[str, str]]:
    """Yield each place at or under `path`, with what it must be from now on."""
    if new is False and old is not False:
        yield path, "absent"
    if old is False or not isinstance(new, dict):
        return
    old = old if isinstance(old, dict) else {}
    allowed = types_of(new, _ALL_TYPES)
    kept = {*allowed, "integer"} if "number" in allowed else set(allowed)
    if not kept.issuperset(types_of(old, _ALL_TYPES)):
        yield path, " or ".join(sorted(allowed))
    yield from ((path, rule) for rule in _new_rules(old, new))
    before = old.get("properties") or {}
    for name in sorted(set(new.get("required") or []) - set(old.get("required") or [])):
        yield f"{path}.{name}", "present"
    for name, schema in (new.get("properties") or {}).items():
        if name in before:
            yield from narrowings(before[name], schema, f"{path}.{name}")
    yield from narrowings(old.get("items"), new.get("items"), f"{path}[]")


def _new_rules(old: Json, new: Json) -> Iterator[str]:
    choices, before = _choices(new), _choices(old)
    if choices is not None and (before is None or not choices >= before):
        yield "one of " + ", ".join(sorted(choices))
    for keywords, tighter in ((_FLOORS, max), (_CEILINGS, min)):
        for keyword in keywords:
            was, now = old.get(keyword), new.get(keyword)
            if now is not None and (was is None or tighter(was, now) != was):
                yield f"within {keyword} {now}"
    for keyword in _RULES:
        if new.get(keyword) and new[keyword] != old.get(keyword):
            yield f"within {keyword} {new[keyword]}"
    if new.get("additionalProperties") is False and old.get("additionalProperties") is not False:
        yield "free of undeclared keys"


def _choices(schema: Json) -> set[str] | None:
    listed = [schema["const"]] if "const" in schema else schema.get("enum")
    return None if listed is None else {json.dumps(each, sort_keys=True) for each in listed}
