"""The event loops on which targets are called, each on a thread that starts at its first use."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from concurrent.futures import Future
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeVar

from evalreg.calls.pool import Pool

T = TypeVar("T")


class Loop:
    """An event loop that lasts as long as the process, and never keeps it from exiting."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._forget_threads()
        if sys.platform != "win32":
            # A child process has none of its parent's threads, and would wait for them forever.
            os.register_at_fork(after_in_child=self._forget_threads)

    def _forget_threads(self) -> None:
        self._lock = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        # The caller's limit bounds the calls. A hung call keeps its thread, so this has no bound.
        self.threads = Pool(sys.maxsize, wait=False)

    def start(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        """Run the coroutine on this loop. Any thread may call this."""
        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(
                    target=self._loop.run_forever, name=self._name, daemon=True
                ).start()
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)


#: Runs evalreg's own tasks.
OURS = Loop("evalreg-calls")
#: Runs the team's coroutines. There is one, since an async client belongs to the loop that first
#: used it. It is not ours, so that a coroutine which blocks cannot hold up a timeout or a save.
THEIRS = Loop("evalreg-target")
#: Takes the place of `THEIRS` within `score_async`.
CALLERS_LOOP: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("loop", default=None)


def target_starter() -> Callable[[Coroutine[Any, Any, T]], Future[T]]:
    """Return what starts the team's coroutines: on the loop that is theirs in this run."""
    loop = CALLERS_LOOP.get()
    return partial(asyncio.run_coroutine_threadsafe, loop=loop) if loop else THEIRS.start


@asynccontextmanager
async def timeout(seconds: float, time_left: Callable[[float], float]) -> AsyncIterator[None]:
    """Raise `TimeoutError` after `seconds`, or as much later as `time_left(seconds)` then says."""
    loop = asyncio.get_running_loop()
    alarm: asyncio.TimerHandle

    def look() -> None:
        nonlocal alarm
        if (left := time_left(seconds)) > 0:
            alarm = loop.call_later(left, look)
        else:
            limit.reschedule(loop.time())

    async with asyncio.timeout(None) as limit:
        alarm = loop.call_later(seconds, look)
        try:
            yield
        finally:
            alarm.cancel()


async def in_thread(function: Callable[..., T], *arguments: Any) -> T:
    """Return what a blocking function returns. If this is cancelled, its thread is abandoned."""
    return await asyncio.wrap_future(OURS.threads.submit(function, *arguments))
