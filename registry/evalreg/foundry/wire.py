"""JSON as it travels to and from the service."""

import json
from typing import Any

import orjson


def decode(data: bytes) -> Any:
    """Parse a body. Raises `ValueError` where it is not JSON."""
    try:
        return orjson.loads(data)
    except orjson.JSONDecodeError:
        # The service writes NaN for a broken score, and a model's text can end in half a character.
        try:
            return json.loads(data)
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None


def encode(value: Any) -> bytes:
    """Return compact JSON, by which the service measures a request."""
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return encode_loosely(value)


def encode_loosely(value: Any) -> bytes:
    """Return compact JSON that keeps a NaN, a huge integer or half a character as it is."""
    return json.dumps(value, separators=(",", ":")).encode()
