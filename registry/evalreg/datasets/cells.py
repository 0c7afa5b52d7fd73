"""Giving a table's cell the type that the evaluators declare for its column."""

import ast
import io
import math
import re
import tokenize
import warnings
from collections.abc import Collection
from contextlib import suppress
from itertools import pairwise
from typing import Any

from evalreg.datasets.exact_json import ExactDecoder
from evalreg.datasets.python_rows import as_json

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_JSON_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
# 1.234 and 1,234 are each a thousand and more in one country, and one and a bit in the next.
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
#: What `str` makes of a missing value from numpy or pandas.
_MISSING = ("", "nan", "<na>")


def is_missing(cell: str) -> bool:
    """Whether a cell in a column that is not text holds no value."""
    return cell.strip().lower() in _MISSING


def typed(cell: str, types: Collection[str], delimiter: str) -> Any:
    """Return the cell as one of `types`. What is unreadable or ambiguous stays text."""
    text = cell.strip()
    if "number" in types or "integer" in types:
        number = _number(text, "number" in types, delimiter)
        if number is not None:
            return number
    if "boolean" in types and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if "array" in types or "object" in types:
        return structured(cell)
    return cell


def apparent_type(cell: str) -> str | None:
    """Return the JSON type other than text that the cell could have been written from."""
    text = cell.strip()
    if text.lower() in ("true", "false"):
        return "boolean"
    if _JSON_NUMBER.fullmatch(text):
        return "number"
    if text.startswith(("[", "{")) and not isinstance(structured(text), str):
        return "array" if text.startswith("[") else "object"
    return None


def structured(cell: str) -> Any:
    """Return the value of a cell that holds JSON, or a list or dict as Python prints it."""
    decoder = ExactDecoder()
    with suppress(ValueError, RecursionError):
        value = decoder.decode(cell.strip())
        return cell if decoder.take_problem() else value
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return _python_literal(cell.strip())
    return cell


def passages_in(cell: Any) -> list[Any] | None:
    """Return the texts or documents that a cell lists, or None if it is no such list."""
    if not (isinstance(cell, str) and cell.startswith("[") and cell.rstrip().endswith("]")):
        return None
    value = structured(cell)
    is_list = isinstance(value, list) and all(isinstance(each, str | dict) for each in value)
    return value if is_list else None


def _number(text: str, allows_fraction: bool, delimiter: str) -> float | None:
    if _MAYBE_THOUSANDS.fullmatch(text) and (
        delimiter == ";" or "," in text or not allows_fraction
    ):
        return None
    spelled = text if delimiter == "," else text.replace(",", ".")
    if len(text) >= 100 or not _NUMBER.fullmatch(spelled):
        return None
    if spelled.lstrip("+-").isdigit():
        return int(spelled)
    number = float(spelled)
    if not allows_fraction and number.is_integer() and abs(number) < 2**63:
        return int(number)
    return number if math.isfinite(number) else None


def _python_literal(text: str) -> Any:
    if not text.startswith(("[", "{")):
        raise ValueError("not a list or a dict")
    with warnings.catch_warnings(action="ignore"):
        value = ast.literal_eval(text)
        tokens = tokenize.generate_tokens(io.StringIO(text).readline)
        kinds = [token.type for token in tokens if token.type != tokenize.NL]
    # numpy prints ['a' 'b'], which Python would read as ['ab'].
    if (tokenize.STRING, tokenize.STRING) in pairwise(kinds):
        raise ValueError("texts with no comma between them")
    return as_json(value)
