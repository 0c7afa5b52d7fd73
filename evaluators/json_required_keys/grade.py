"""Is the answer a JSON object with every key that the row asks for?"""

from _lib.answers import answer_text
from _lib.strict_json import parse_json


def grade(sample, item):
    keys, answer = item.get("required_keys"), answer_text(item)
    if not isinstance(keys, list):
        raise ValueError(f"required_keys must be a list of names, not {keys!r}")
    try:
        data = parse_json(answer)
    except ValueError:
        return 0.0
    return 1.0 if isinstance(data, dict) and data.keys() >= set(keys) else 0.0
