"""Scores the share of the answer's numbers that stand in the retrieved context.

It is a cheap check for made-up prices, dates and limits. It says nothing about the other words.
"""

import re

# -5 and .5 are not 5.
NUMBER = r"(?:(?<![^\s(])[-.])?\d+(?:[.,:]\d+)*"


def grade(sample: dict, item: dict) -> float:
    if not item["response"].strip():
        print("the answer is empty")
        return 0.0
    claimed = set(re.findall(NUMBER, item["response"]))
    unsupported = claimed - set(re.findall(NUMBER, item["context"]))
    if unsupported:
        print(f"not in the context: {', '.join(sorted(unsupported))}")
    return 1 - len(unsupported) / len(claimed) if claimed else 1.0
