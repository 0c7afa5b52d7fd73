def grade(sample: dict, item: dict) -> float:
    words = len(item["response"].split())
    return 1.0 if item["min_words"] <= words <= item["max_words"] else 0.0
