"""Parsing JSON so that no value is changed or dropped in silence."""

import json
import math
import re
from collections import Counter
from typing import Any

import orjson

from evalreg.datasets.batch import Batch
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.text import shorten

_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
#: As many digits as the shortest integer that orjson turns into a float.
_LONG_NUMBER = b"0" * 19
_ESCAPED_COLON = re.compile(rb"\\u003[aA]")


class ExactDecoder(json.JSONDecoder):
    """A decoder that keeps integers whole, reads `NaN` as null, and notes what it cannot keep."""

    def __init__(self) -> None:
        super().__init__(
            object_pairs_hook=self.members, parse_constant=self._float, parse_float=self._float
        )
        self._problem: Problem | None = None

    def take_problem(self) -> Problem | None:
        """Return what was wrong with the values decoded since the last call."""
        problem, self._problem = self._problem, None
        return problem

    def members(self, pairs: list[tuple[str, Any]]) -> Json:
        members = dict(pairs)
        if len(members) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            message = f"the row has the key `{shorten(key)}` twice"
            self._problem = Problem("E604", message, "keep one of them")
        return members

    def _float(self, text: str) -> float | None:
        number = float(text)
        if math.isinf(number):
            message = "the row has an infinite number, which JSON lacks"
            self._problem = Problem("E601", message, "write it as text, or as null")
        return number if math.isfinite(number) else None


def is_exact(text: bytes, parsed: Batch) -> bool:
    """Whether orjson certainly lost nothing in parsing `text`. Far cheaper than `ExactDecoder`.

    orjson keeps the last of a repeated key, and rounds an integer that needs more than 64 bits.
    """
    may_hold_floats = not parsed.value_types.isdisjoint((float, list, dict))
    if may_hold_floats and _LONG_NUMBER in text.translate(_DIGITS_TO_ZERO):
        return False
    # Each key has one colon, so a key that was dropped leaves a colon over.
    colons = _count_colons(text)
    if colons == sum(map(len, parsed.rows)):
        return True
    # An escaped colon is a plain one when it is written again, and would make up for that.
    if _ESCAPED_COLON.search(text):
        return False
    try:
        return colons == _count_colons(orjson.dumps(parsed.rows))
    except orjson.JSONEncodeError:
        return False


def _count_colons(text: bytes) -> int:
    # `count` looks at each byte in turn, and takes three times as long.
    return len(text) - len(text.replace(b":", b""))
