"""`score` for a caller that has an event loop: the run gets a thread, and the target that loop."""

import asyncio
from contextlib import closing, suppress
from threading import Thread, current_thread

from evalreg.context import Context
from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.listener import Listener
from evalreg.grading.scorer import Limits
from evalreg.run.request import RunRequest
from evalreg.run.score import score
from evalreg.store.summary import Summary
from evalreg.targets.loops import CALLERS_LOOP, OURS


class _Cancellable(Listener):
    """Passes everything on, and once it is cancelled, ends the run where that waits."""

    def __init__(self, listener: Listener) -> None:
        self._listener, self.is_cancelled = listener, False
        #: The run's own thread. On any other, an exception would end nothing.
        self.thread: Thread | None = None

    def note(self, message: str) -> None:
        self._listener.note(message)

    def warn(self, warning: Diagnostic) -> None:
        self._listener.warn(warning)

    def progress(self, task: str, done: int, total: int | None) -> None:
        if self.is_cancelled and current_thread() is self.thread:
            # Like Ctrl-C, this comes once, and no `except Exception` stops it.
            self.thread = None
            raise asyncio.CancelledError
        self._listener.progress(task, done, total)


async def score_async(context: Context, request: RunRequest, limits: Limits | None) -> Summary:
    """Score on a thread. Once cancelled, it starts no call, and saves those in flight."""
    loop, listener = asyncio.get_running_loop(), _Cancellable(context.listener)

    def work() -> Summary:
        token, listener.thread = CALLERS_LOOP.set(loop), current_thread()
        try:
            # Runs that are awaited together share no connection.
            with closing(Context(context.config, context.environment, listener)) as own:
                return score(own, request, limits)
        finally:
            CALLERS_LOOP.reset(token)

    # The loop's own executor stays free for the target, which needs it even to look up a host.
    running = asyncio.wrap_future(OURS.threads.submit(work))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        listener.is_cancelled = True
        with suppress(Exception):
            await running
        raise
