import json


def grade(sample: dict, item: dict) -> float:
    try:
        json.loads(item["response"])
    except ValueError:
        return 0.0
    return 1.0
