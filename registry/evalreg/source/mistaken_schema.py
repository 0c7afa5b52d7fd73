"""Recognising a `schema.json` that is something else, and working out the schema that was meant.

JSON Schema passes over keys that it does not know. So an example row is a valid schema, which
declares nothing.
"""

import json
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.text import nearest, quoted
from evalreg.source.schema_words import PYTHON_TYPES, TYPES, is_keyword

_DECLARING = ("properties", "patternProperties", "$ref", "allOf", "anyOf", "oneOf")
#: The keys under which APIs and tool definitions hold a schema.
_WRAPPERS = ("data_schema", "item_schema", "schema", "json_schema", "parameters", "input_schema")
_LABELS = ("comment", "id", "name", "note", "owner", "version")
_MOST_COLUMNS = 20


def problem(document: Any) -> Problem | None:
    """Return the finding for a document that is meant to declare columns, and declares none."""
    if isinstance(document, list) and document and isinstance(document[0], dict):
        hint = f"did you mean {json.dumps(_object(document[0]))}"
        return Problem("E114", "is a list of rows, and no schema", hint)
    if not isinstance(document, dict):
        return None
    key: tuple[str, ...] = ()
    properties = document.get("properties")
    if isinstance(properties, dict) and isinstance(properties.get("item"), dict):
        key, document = ("properties", "item"), properties["item"]
    strays = [word for word in document if not is_keyword(word)]
    if not strays or any(document.get(word) for word in _DECLARING):
        return None
    says_more = any(document[word] and word not in _LABELS for word in strays)
    if document.get("type") == "object" and not says_more:
        # It is a schema that leaves the row open on purpose.
        return None
    meant = _nested(_meant(document)) if key else _meant(document)
    message = f"declares no column: JSON Schema takes no notice of {quoted(strays[:5])}"
    return Problem("E114", message, f"did you mean {json.dumps(meant)}", (*key, strays[0]))


def _meant(document: Json) -> Json:
    for word, value in document.items():
        if isinstance(value, dict) and word in _WRAPPERS and "properties" in value:
            return value
        if isinstance(value, dict) and value and nearest(word, ["properties"]):
            return _object(value)
        if isinstance(value, list) and value and word in ("columns", "fields"):
            names = (each.get("name") if isinstance(each, dict) else each for each in value)
            return _object(dict.fromkeys(map(str, names), "string"))
    if isinstance(document.get("item"), dict):
        row = document["item"]
        return _nested(row if "properties" in row else _object(row))
    if document.get("type") == "object":
        return _object({word: value for word, value in document.items() if not is_keyword(word)})
    return _object(document)


def _nested(row: Json) -> Json:
    return {"type": "object", "properties": {"item": row}, "required": ["item"]}


def _object(columns: Json) -> Json:
    names = list(columns)[:_MOST_COLUMNS]
    properties = {name: _column(columns[name]) for name in names}
    return {"type": "object", "properties": properties, "required": names}


def _column(value: Any) -> Json:
    """Return the schema of a column that is given by its schema, its type's name or an example."""
    if isinstance(value, dict) and value.get("type") in TYPES:
        return value
    if isinstance(value, str):
        named = PYTHON_TYPES.get(value, value)
        return {"type": named if named in TYPES else "string"}
    return {} if value is None else {"type": PYTHON_TYPES[type(value).__name__]}
