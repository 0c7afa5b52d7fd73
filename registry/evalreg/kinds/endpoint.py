"""Endpoint evaluators: the service calls the team's own HTTP endpoint through a connection."""

from collections.abc import Iterator, Mapping
from typing import Any

from evalreg.foundation.definition import Contract, Json
from evalreg.foundation.diagnostics import Problem
from evalreg.kinds.base import Kind
from evalreg.reply.places import ANSWER, ITEMS, TEXT

DEFAULT_SCHEMA_VERSION = "0.0.1"


class Endpoint(Kind):
    """An endpoint evaluator. The service calls it through a connection of the project."""

    type = "endpoint"
    table = "endpoint"

    def body(self, settings: Mapping[str, Any], text: str, schema: Json) -> Json:
        if "threshold" in settings and "metrics" not in settings:
            unit = {"type": "continuous", "min_value": 0, "max_value": 1}
            settings = {**settings, "metrics": {"result": unit}}
        return super().body(settings, text, schema) | _connection(settings["endpoint"])

    def settings(self, body: Json) -> Json:
        return super().settings(body) | {"endpoint": _connection(body)}

    def identity(self, body: Json, contract: Contract) -> Json:
        return super().identity(body, contract) | _connection(body)

    def problems(self, body: Json, contract: Contract) -> Iterator[Problem]:
        if contract.is_nested:
            message = "an endpoint evaluator needs a flat schema"
            hint = "move the columns from `properties.item` to the top"
            yield Problem("E411", message, hint, ("data_schema", "properties", "item"))
        types = [metric.get("type") for metric in contract.metrics.values()]
        if takes_whole_row(body) and types not in (["ordinal"], ["continuous"]):
            message = "schema version 0.0.2 needs exactly one ordinal or continuous metric"
            yield Problem("E430", message, "declare it under `[metrics.NAME]`", ("endpoint",))


def takes_whole_row(body: Json) -> bool:
    """Whether the service sends this endpoint the row and its messages, and ignores a mapping."""
    return body.get("schema_version") == "0.0.2"


def ignored_mappings(name: str, body: Json, mapping: Mapping[str, str]) -> Iterator[Problem]:
    """Yield each entry of a suite's `mapping` that would rename an input, but has no effect."""
    for column, template in mapping.items() if takes_whole_row(body) else ():
        parts = (TEXT, ITEMS) if column == ANSWER else (column,)
        if template not in (f"{{{{item.{column}}}}}", *(f"{{{{sample.{p}}}}}" for p in parts)):
            message = f"`{name}` has schema version 0.0.2, so the service ignores its mapping"
            hint = f'rename the column instead: `[columns] {column} = "…"`'
            yield Problem("E518", message, hint, ("mapping", column))


def _connection(source: Mapping[str, Any]) -> Json:
    return {
        "connection_name": source.get("connection_name") or "",
        "schema_version": source.get("schema_version") or DEFAULT_SCHEMA_VERSION,
    }
