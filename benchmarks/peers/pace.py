"""The target that every runner calls, and how long a call to it or to the judge takes."""

import asyncio
import os
import time

SLOW_SECONDS = 3.0


def _answer(messages: list[dict[str, str]]) -> tuple[str, float]:
    """Return the answer, and the seconds that it takes."""
    number = int(messages[-1]["content"].partition(":")[0])
    is_slow = "BENCH_SLOW_CALLS" in os.environ and number % 20 == 3
    return f"Answer {number}.", SLOW_SECONDS if is_slow else float(os.environ["BENCH_SECONDS"])


async def respond(messages: list[dict[str, str]]) -> str:
    answer, seconds = _answer(messages)
    await asyncio.sleep(seconds)
    return answer


def respond_sync(messages: list[dict[str, str]]) -> str:
    answer, seconds = _answer(messages)
    time.sleep(seconds)
    return answer
