"""A mock judge on loopback. It prints its port, and when its input ends, what it has counted."""

import asyncio
import json
import re
import sys
import time
from collections import deque

from aiohttp import web
from pace import SLOW_SECONDS

SECONDS, QUOTA, PER_MINUTE, SLOTS, HAS_SLOW_CALLS = json.loads(sys.argv[1])

serving = asyncio.Semaphore(SLOTS)
in_flight: set[int] = set()
#: When each call of the last second was taken.
taken: deque[float] = deque()
counts = {"calls": 0, "refused": 0, "most_at_once": 0, "longest": 0.0}


def is_over_quota(now: float) -> bool:
    """As in Azure, a quota per minute is held over a shorter time, which here is a second."""
    while taken and taken[0] <= now - 1:
        taken.popleft()
    return len(in_flight) >= QUOTA or len(taken) >= PER_MINUTE / 60


async def complete(request: web.Request) -> web.Response:
    """Score a row from its number."""
    prompt = (await request.json())["messages"][-1]["content"]
    counts["calls"] += 1
    if is_over_quota(arrived := time.monotonic()):
        counts["refused"] += 1
        refusal = {"error": {"message": "Too many requests."}}
        return web.json_response(refusal, status=429, headers={"Retry-After": "1"})
    # A check of the key and the deployment is about no row.
    number = int(found[1]) if (found := re.search(r"Answer (\d+)", prompt)) else 0
    taken.append(arrived)
    in_flight.add(id(request))
    counts["most_at_once"] = max(counts["most_at_once"], len(in_flight))
    try:
        async with serving:
            await asyncio.sleep(SLOW_SECONDS if HAS_SLOW_CALLS and number % 20 == 13 else SECONDS)
    finally:
        in_flight.remove(id(request))
    counts["longest"] = max(counts["longest"], time.monotonic() - arrived)
    verdict = json.dumps({"reason": "By its number.", "result": 1 + number % 5})
    choice = {"message": {"role": "assistant", "content": verdict}, "finish_reason": "stop"}
    return web.json_response({"choices": [choice]})


async def main() -> None:
    application = web.Application()
    application.router.add_post("/v1/chat/completions", complete)
    runner = web.AppRunner(application, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    await runner.cleanup()
    print(json.dumps(counts))


asyncio.run(main())
