"""What an evaluator is, wherever it came from: a folder, a project or a lockfile."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any
from urllib.parse import unquote

Json = dict[str, Any]

BUILTIN_PREFIX = "builtin."
DEFAULT_LEVELS = ("turn",)
DEPRECATED = "Deprecated"


@dataclass(frozen=True)
class Contract:
    """What a caller must know to use an evaluator. Pins record it, so payloads work offline."""

    type: str
    data_schema: Json
    init_parameters: Json
    metrics: Json
    levels: tuple[str, ...] = DEFAULT_LEVELS

    @property
    def is_nested(self) -> bool:
        """Whether the columns stand under `properties.item` rather than at the top."""
        item = (self.data_schema.get("properties") or {}).get("item")
        return isinstance(item, dict) and "object" in types_of(item, default=("object",))

    @property
    def row_schema(self) -> Json:
        """The part of `data_schema` that describes a row."""
        if not self.is_nested:
            return self.data_schema
        row: Json = self.data_schema["properties"]["item"]
        # Pydantic writes a nested model as a reference into `$defs`.
        target = referenced(row, self.data_schema)
        return target if isinstance(target, dict) and "properties" not in row else row

    @property
    def columns(self) -> Json:
        """Each declared column's schema, by name."""
        return self.row_schema.get("properties") or {}

    @property
    def required_columns(self) -> list[str]:
        return self.row_schema.get("required") or []

    @property
    def parameters(self) -> Json:
        """Each declared init parameter's schema, by name."""
        return self.init_parameters.get("properties") or {}

    @property
    def required_parameters(self) -> list[str]:
        return self.init_parameters.get("required") or []


@dataclass(frozen=True)
class Details:
    """How an evaluator is shown. These are patched in place and move no pin."""

    display_name: str = ""
    description: str = ""
    categories: tuple[str, ...] = ("quality",)


@dataclass(frozen=True)
class Definition:
    """An evaluator's content. Build one with `kinds.define`, which computes the digest.

    `body` is the service's `definition` object.
    """

    name: str
    body: Json
    digest: str
    contract: Contract
    details: Details = Details()
    #: The stamp of its calibration, which `Evidence.on` reads. It is outside the digest.
    calibration: str | None = field(default=None, compare=False)

    def pin(self, version: str | None) -> "Pin":
        return Pin(self.name, version, self.digest, self.contract)


@dataclass(frozen=True)
class Published:
    """One version in a project. Its digest is computed from what the project returned."""

    definition: Definition
    version: str
    created_at: datetime | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    #: The lines that evalreg keeps above the description, by their labels.
    notices: Mapping[str, str] = field(default_factory=dict)

    @property
    def deprecation(self) -> str | None:
        """Why this version should no longer be used, if its owner has said so."""
        return self.notices.get(DEPRECATED)

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def digest(self) -> str:
        return self.definition.digest

    def pin(self) -> "Pin":
        return self.definition.pin(self.version)


@dataclass(frozen=True)
class Pin:
    """An address in one project, with the content expected there.

    `version` is None only for working-tree content that is graded before it is published.
    """

    name: str
    version: str | None
    digest: str
    contract: Contract


def referenced(schema: Json, root: Json) -> Any:
    """Return what the schema's `$ref` points at inside `root`, or None."""
    scope, *path = unquote(str(schema.get("$ref"))).split("/")
    target: Any = root if scope == "#" else None
    for part in path:
        if isinstance(target, list):
            target = {str(index): each for index, each in enumerate(target)}
        key = part.replace("~1", "/").replace("~0", "~")
        target = target.get(key) if isinstance(target, dict) else None
    return target


def types_of(schema: Any, default: tuple[str, ...] = ()) -> tuple[str, ...]:
    """Return the JSON types that a schema allows, or `default` if it names none."""
    if not isinstance(schema, dict):
        return default
    if declared := schema.get("type"):
        return (declared,) if isinstance(declared, str) else tuple(declared)
    branches = [types_of(branch) for branch in schema.get("anyOf") or schema.get("oneOf") or []]
    if branches and all(branches):
        return tuple(dict.fromkeys(name for branch in branches for name in branch))
    return default


def canonical(value: Any) -> Any:
    """Return `value` with keys sorted and whole floats as integers, as `1.0` is echoed for `1`."""
    if isinstance(value, dict):
        return {key: canonical(value[key]) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return [canonical(each) for each in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value


def digest_of(value: Any) -> str:
    """Return the SHA-256 of `value`'s canonical JSON. Lockfiles store these: never change it."""
    text = json.dumps(canonical(value), separators=(",", ":"))
    return "sha256:" + hashlib.sha256(text.encode("ascii")).hexdigest()
