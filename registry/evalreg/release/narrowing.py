"""Where a column's new schema refuses values that its old schema took."""

import json
from collections.abc import Iterator
from typing import Any

from evalreg.definition import Json, types_of

_ALL_TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_RULES = ("pattern", "multipleOf", "uniqueItems")
_MAX_DEPTH = 100


class Narrowing:
    """Compares parts of two schemas. Their `$ref`s point into `old_root` and `new_root`."""

    def __init__(self, old_root: Json, new_root: Json) -> None:
        self._old_root, self._new_root = old_root, new_root
        self._followed: set[tuple[str, str]] = set()

    def places(self, old: Any, new: Any, path: str, depth: int = 0) -> Iterator[tuple[str, str]]:
        """Yield each place at or under `path`, with what it must be from now on."""
        if new is False and old is not False:
            yield path, "absent"
        if old is False or not isinstance(new, dict) or depth > _MAX_DEPTH:
            return
        old = old if isinstance(old, dict) else {}
        if "$ref" in old or "$ref" in new:
            # Once for each pair, which ends a schema that refers to itself.
            if (pair := (_text(old), _text(new))) in self._followed:
                return
            self._followed.add(pair)
            old, new = _resolved(old, self._old_root), _resolved(new, self._new_root)
        yield from ((path, rule) for rule in _new_rules(old, new))
        for name in sorted(_required(new) - _required(old)):
            yield f"{path}.{name}", "present"
        before, after = (_keyword(schema, "properties", dict) or {} for schema in (old, new))
        for name in sorted(before.keys() & after.keys()):
            yield from self.places(before[name], after[name], f"{path}.{name}", depth + 1)
        yield from self.places(old.get("items"), new.get("items"), f"{path}[]", depth + 1)


def _new_rules(old: Json, new: Json) -> Iterator[str]:
    allowed = types_of(new, _ALL_TYPES)
    kept = {*allowed, "integer"} if "number" in allowed else set(allowed)
    if not kept.issuperset(types_of(old, _ALL_TYPES)):
        yield " or ".join(sorted(allowed))
    choices, before = _choices(new), _choices(old)
    if choices is not None and (before is None or not choices >= before):
        yield "one of " + ", ".join(sorted(choices))
    for keywords, tighter in ((_FLOORS, max), (_CEILINGS, min)):
        for keyword in keywords:
            was, now = (_keyword(schema, keyword, (int, float)) for schema in (old, new))
            if now is not None and (was is None or tighter(was, now) != was):
                yield f"within {keyword} {now}"
    for keyword in _RULES:
        if new.get(keyword) and new[keyword] != old.get(keyword):
            yield f"within {keyword} {new[keyword]}"
    if new.get("additionalProperties") is False and old.get("additionalProperties") is not False:
        yield "free of undeclared keys"


def _resolved(schema: Json, root: Json) -> Json:
    """Return the schema with the keywords of what its `$ref` points at."""
    target: Any = root if str(schema.get("$ref")).startswith("#") else None
    for part in str(schema.get("$ref")).split("/")[1:]:
        key = part.replace("~1", "/").replace("~0", "~")
        target = target.get(key) if isinstance(target, dict) else None
    return target | schema if isinstance(target, dict) else schema


def _keyword(schema: Json, name: str, kind: type | tuple[type, ...]) -> Any:
    """Older drafts give some keywords other types, as in `"required": true`."""
    return schema[name] if isinstance(schema.get(name), kind) else None


def _required(schema: Json) -> set[str]:
    return set(map(str, _keyword(schema, "required", list) or []))


def _choices(schema: Json) -> set[str] | None:
    listed = [schema["const"]] if "const" in schema else _keyword(schema, "enum", list)
    return None if listed is None else set(map(_text, listed))


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
