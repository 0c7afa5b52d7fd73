"""JSON as its standard has it. Python's reader also takes `NaN` and `Infinity`."""

import json


def refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


def parse_json(text):
    """Return the value that `text` holds. Raises `ValueError` where it is not JSON."""
    try:
        # Any option makes `json.loads` build a new decoder, so only doubtful text pays for one.
        if len(text) > 4000 or "NaN" in text or "Infinity" in text:
            # `int` refuses thousands of digits, which JSON allows.
            return json.loads(text, parse_constant=refuse_constant, parse_int=float)
        return json.loads(text)
    except RecursionError:
        # A model that is stuck repeating `[` has given a bad answer. The row is not at fault.
        raise ValueError("nested too deeply to be read") from None
