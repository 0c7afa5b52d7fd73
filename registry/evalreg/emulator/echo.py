"""What the catalog accepts of an evaluator, and how it changes what it stores."""

import struct

from evalreg.emulator.protocol import (
    OPTIONAL_TEXT,
    TEXT,
    TEXT_MAP,
    Request,
    invalid,
    shape,
)
from evalreg.foundation.definition import Json
from evalreg.kinds import FOLDER_KINDS, define, kind_of

_BOUND: Json = {"type": ["number", "null"], "minimum": -3.4e38, "maximum": 3.4e38}
_METRIC = shape(
    type={"enum": ["ordinal", "continuous", "boolean", None]},
    desirable_direction={"enum": ["increase", "decrease", "neutral", None]},
    min_value=_BOUND,
    max_value=_BOUND,
    threshold=_BOUND,
)
_SCHEMA = shape(
    properties={"type": ["object", "null"]}, required={"type": ["array", "null"], "items": TEXT}
) | {"type": ["object", "null"]}
_DEFINITION = shape(
    ["type"],
    type={"enum": [kind.type for kind in FOLDER_KINDS]},
    code_text=OPTIONAL_TEXT,
    prompt_text=OPTIONAL_TEXT,
    data_schema=_SCHEMA,
    init_parameters=_SCHEMA,
    metrics={"type": ["object", "null"], "additionalProperties": _METRIC},
    dimensions={
        "type": "array",
        "items": shape(["id"], id={"type": "string", "pattern": "^[a-z_][a-z0-9_]*$"}),
    },
    scoring=shape(mode={"enum": ["likert", "boolean"]}),
    pass_threshold=_BOUND,
)
_UPDATABLE: Json = {
    "display_name": OPTIONAL_TEXT,
    "description": OPTIONAL_TEXT,
    "categories": {"type": "array", "items": TEXT},
    "metadata": TEXT_MAP,
    "tags": TEXT_MAP,
    "supported_evaluation_levels": {"type": "array", "items": {"enum": ["turn", "conversation"]}},
}


def content(request: Request, name: str, *, noisy: bool) -> Json:
    """Return the fields of a new version that come from its create request."""
    body = request.json(shape(["definition", "categories"], definition=_DEFINITION, **_UPDATABLE))
    sent = body["definition"]
    if kind_of(sent["type"]).is_code:
        request.require_preview()
        if not sent.get("metrics"):
            raise invalid("A code evaluator needs `metrics`")
    is_safety_rubric = any("allowed" in each for each in sent.get("dimensions", []))
    if is_safety_rubric and sent.get("scoring", {}).get("mode") != "boolean":
        raise invalid("A safety rubric requires Boolean scoring")
    contract = define(name, sent).contract
    stored = sent | {
        "data_schema": contract.data_schema,
        "init_parameters": contract.init_parameters,
        "metrics": {key: _metric(metric, noisy) for key, metric in contract.metrics.items()},
    }
    if noisy:
        stored = {"code_text": "", "prompt_text": ""} | stored
    defaults = {"display_name": "", "description": "", "metadata": {}}
    return defaults | _updatable(body) | {"definition": stored}


def changes(request: Request) -> Json:
    """Return the fields that an update request replaces."""
    body = request.json(shape(**_UPDATABLE))
    if "definition" in body:
        raise invalid("`definition` is set only on create")
    return _updatable(body)


def _updatable(body: Json) -> Json:
    return {key: body[key] for key in _UPDATABLE if body.get(key) is not None}


def _metric(metric: Json, noisy: bool) -> Json:
    """The service stores numbers as 32-bit floats, and writes a missing bound as null."""
    numbers = {k: float(metric[k]) for k in ("min_value", "max_value", "threshold") if k in metric}
    if noisy:
        numbers = {k: struct.unpack("f", struct.pack("f", v))[0] for k, v in numbers.items()}
    return metric | {"min_value": None, "max_value": None} | numbers
