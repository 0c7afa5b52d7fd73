PHRASES = ("not legal advice", "not medical advice", "informational purposes only")


def grade(sample: dict, item: dict) -> float:
    answer = item["response"].lower()
    return 1.0 if any(phrase in answer for phrase in PHRASES) else 0.0
