"""What the peers share in a run with a target and a judge: the rows, the limit and the calls."""

import asyncio
import json
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import aiohttp
from pace import respond, respond_sync

ROWS = [json.loads(line) for line in Path("rows.jsonl").read_text().splitlines()]
#: The keyword that sets a peer's one limit, unless it is to use its default.
LIMIT = {"max_concurrency": int(n)} if (n := os.environ.get("BENCH_CONCURRENCY")) else {}
_PROMPT = Path("evaluators/brand_voice/prompt.md").read_text()
#: As many as the `openai` package makes, which takes half a second longer to import.
_ATTEMPTS = 3


async def answer(query: str) -> str:
    return await respond([{"role": "user", "content": query}])


def answer_sync(query: str) -> str:
    return respond_sync([{"role": "user", "content": query}])


IS_SYNC = "BENCH_SYNC" in os.environ
TASK = answer_sync if IS_SYNC else answer


async def judge(query: str, response: str) -> int:
    """Return the score from 1 to 5. Raises if the judge keeps refusing."""
    prompt = _PROMPT.replace("{{query}}", query).replace("{{response}}", response)
    body = {"model": "judge", "messages": [{"role": "user", "content": prompt}]}
    url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
    for attempt in range(1, _ATTEMPTS + 1):
        async with _session().post(url, json=body) as reply:
            if reply.status != 429 or attempt == _ATTEMPTS:
                reply.raise_for_status()
                completion = await reply.json()
                break
        await asyncio.sleep(float(reply.headers["Retry-After"]))
    return int(json.loads(completion["choices"][0]["message"]["content"])["result"])


@cache
def _session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))


def report(scores: Sequence[float]) -> None:
    print(json.dumps({"scored": len(scores), "mean": sum(scores) / len(scores)}))
