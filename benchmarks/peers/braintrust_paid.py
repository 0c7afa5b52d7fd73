"""Braintrust's `Eval` with a target and a judge, and with nothing uploaded."""

from typing import Any

from braintrust import Eval
from paid import LIMIT, ROWS, TASK, judge, report


async def voice(input: str, output: str, **_: Any) -> float:
    # Its scores run from 0 to 1.
    return await judge(input, output) / 5


data = [{"input": row["query"]} for row in ROWS]
run = Eval("bench", data, TASK, [voice], no_send_logs=True, enable_cache=False, **LIMIT)
report([5 * each.scores["voice"] for each in run.results if each.scores.get("voice")])
