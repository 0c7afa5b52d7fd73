"""Langfuse's `run_experiment` with a target and a judge, and with tracing off."""

from typing import Any

from langfuse import Evaluation, Langfuse
from paid import IS_SYNC, LIMIT, ROWS, answer, answer_sync, judge, report


async def ask(*, item: dict[str, str], **_: Any) -> str:
    return await answer(item["input"])


def ask_sync(*, item: dict[str, str], **_: Any) -> str:
    return answer_sync(item["input"])


async def voice(*, input: str, output: str, **_: Any) -> Evaluation:
    return Evaluation(name="voice", value=await judge(input, output))


client = Langfuse(public_key="none", secret_key="none", tracing_enabled=False)
data = [{"input": row["query"]} for row in ROWS]
task = ask_sync if IS_SYNC else ask
run = client.run_experiment(name="bench", data=data, task=task, evaluators=[voice], **LIMIT)
report([each.value for row in run.item_results for each in row.evaluations])
