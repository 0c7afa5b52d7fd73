"""pydantic-evals with a target and a judge."""

from dataclasses import dataclass

from paid import LIMIT, ROWS, TASK, judge, report
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator, EvaluatorContext


@dataclass
class Voice(Evaluator):
    async def evaluate(self, ctx: EvaluatorContext) -> int:
        return await judge(ctx.inputs, ctx.output)


cases = [Case(inputs=row["query"]) for row in ROWS]
dataset = Dataset(name="bench", cases=cases, evaluators=[Voice()])
run = dataset.evaluate_sync(TASK, progress=False, **LIMIT)
report([each.value for case in run.cases for each in case.scores.values()])
