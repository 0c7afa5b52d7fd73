"""Do the fields of a JSON answer have the values that its row expects?"""

import json
import re

from _lib.answers import answer_text
from _lib.phrases import folded


def grade(sample, item):
    expected, answer = item.get("expected_fields"), answer_text(item).strip()
    if not isinstance(expected, dict) or not expected:
        raise ValueError(f"expected_fields must be an object with a field, not {expected!r}")
    fenced = re.fullmatch(r"```\w*(.*)```", answer, flags=re.DOTALL)
    try:
        fields = json.loads(fenced[1] if fenced else answer)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        print("the answer is not a JSON object")
        return 0.0
    wrong = [name for name in expected if not matches(fields, {name: expected[name]})]
    for name in wrong:
        found = repr(fields[name]) if name in fields else "missing"
        print(f"{name} is {found}, and {expected[name]!r} is expected")
    return 1 - len(wrong) / len(expected)


def matches(found, expected):
    """Whether two values agree. An object may have more fields than are expected."""
    if isinstance(expected, dict):
        return isinstance(found, dict) and all(
            name in found and matches(found[name], value) for name, value in expected.items()
        )
    if isinstance(expected, list):
        is_as_long = isinstance(found, list) and len(found) == len(expected)
        return is_as_long and all(map(matches, found, expected))
    if isinstance(expected, str):
        return isinstance(found, str) and folded(found) == folded(expected)
    return found == expected and isinstance(found, bool) == isinstance(expected, bool)
