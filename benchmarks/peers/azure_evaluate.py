"""`azure.ai.evaluation.evaluate()` with async callables, which is its fastest mode."""

import json
from collections.abc import Callable
from typing import Any

from azure.ai.evaluation import evaluate
from folders import GRADERS


def as_evaluator(grade: Callable[..., float]) -> Callable[..., Any]:
    async def evaluator(*, response: str, min_words: int, max_words: int) -> dict[str, float]:
        return {
            "score": grade(
                {}, {"response": response, "min_words": min_words, "max_words": max_words}
            )
        }

    return evaluator


result = evaluate(
    data="rows.jsonl", evaluators={name: as_evaluator(g) for name, g in GRADERS.items()}
)
print(json.dumps([result["metrics"][f"{name}.score"] for name in GRADERS]))
