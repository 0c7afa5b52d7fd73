"""Where a column's new schema refuses values that its old schema took."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from evalreg.foundation.definition import Json, referenced, types_of

_ALL_TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
_FLOORS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_CEILINGS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_RULES = ("pattern", "multipleOf", "uniqueItems")


class Constraints:
    """The schemas that one value must all meet, through `allOf` and through `$ref` into `root`."""

    def __init__(self, root: Json, schemas: Iterable[Any]) -> None:
        self._root = root
        self.refuses_all = False
        #: By `id`, which ends a schema that refers to itself.
        self.parts: dict[int, Json] = {}
        waiting = list(schemas)
        while waiting:
            schema = waiting.pop()
            self.refuses_all |= schema is False
            if isinstance(schema, dict) and id(schema) not in self.parts:
                self.parts[id(schema)] = schema
                waiting += [referenced(schema, root), *(_keyword(schema, "allOf", list) or [])]

    @property
    def required(self) -> set[str]:
        return {str(name) for names in self._given("required", list) for name in names}

    @property
    def properties(self) -> dict[str, "Constraints"]:
        tables = self._given("properties", dict)
        names = {name for table in tables for name in table}
        return {
            name: Constraints(self._root, (each.get(name) for each in tables)) for name in names
        }

    @property
    def items(self) -> "Constraints":
        return Constraints(self._root, self._given("items", (dict, bool)))

    def _given(self, name: str, kind: type | tuple[type, ...]) -> list[Any]:
        return [part[name] for part in self.parts.values() if isinstance(part.get(name), kind)]


def narrowed_properties(old: Constraints, new: Constraints) -> Iterator[tuple[str, str]]:
    """Yield each place in a property that both declare, with what it must be from now on."""
    waiting, compared = _shared(old, new, ""), set()
    while waiting:
        path, was, now = waiting.pop(0)
        if was.refuses_all:
            continue
        if now.refuses_all:
            yield path, "absent"
        elif (pair := (frozenset(was.parts), frozenset(now.parts))) not in compared:
            compared.add(pair)
            yield from ((path, rule) for rule in _added_rules(was, now))
            yield from ((f"{path}.{key}", "present") for key in sorted(now.required - was.required))
            waiting += [*_shared(was, now, f"{path}."), (f"{path}[]", was.items, now.items)]


def _shared(
    old: Constraints, new: Constraints, prefix: str
) -> list[tuple[str, Constraints, Constraints]]:
    before, after = old.properties, new.properties
    return [(prefix + name, before[name], after[name]) for name in sorted(before.keys() & after)]


def _added_rules(old: Constraints, new: Constraints) -> Iterator[str]:
    """Yield the rules of `new` that no part of `old` implies."""
    for part in new.parts.values():
        for rule in _new_rules({}, part):
            if all(rule in _new_rules(before, part) for before in old.parts.values()):
                yield rule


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


def _keyword(schema: Json, name: str, kind: type | tuple[type, ...]) -> Any:
    """Return a keyword's value if it has this type. Older drafts have `"required": true`."""
    return schema[name] if isinstance(schema.get(name), kind) else None


def _choices(schema: Json) -> set[str] | None:
    listed = [schema["const"]] if "const" in schema else _keyword(schema, "enum", list)
    return None if listed is None else {json.dumps(each, sort_keys=True) for each in listed}
