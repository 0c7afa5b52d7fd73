"""pydantic-evals with `max_concurrency=1`, which is its fastest setting."""

import json
from dataclasses import dataclass
from typing import Any

from folders import GRADERS
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator, EvaluatorContext


@dataclass
class Grade(Evaluator):
    name: str

    def evaluate(self, ctx: EvaluatorContext) -> dict[str, float]:
        return {self.name: GRADERS[self.name]({}, ctx.inputs)}


async def answer(item: dict[str, Any]) -> str:
    return str(item["response"])


with open("rows.jsonl", encoding="utf-8") as file:
    cases = [Case(inputs=json.loads(line)) for line in file]
dataset = Dataset(name="bench", cases=cases, evaluators=[Grade(name) for name in GRADERS])
averages = dataset.evaluate_sync(answer, max_concurrency=1, progress=False).averages()
print(json.dumps([averages.scores[name] for name in GRADERS]))
