"""Waiting for a request only as long as a refusal of it would take."""

import time
from collections.abc import Callable
from concurrent.futures import wait
from contextvars import ContextVar

from evalreg.calls.pool import Pool

#: A server refuses a key or a model within these seconds, and a few times what connecting took.
SECONDS = 0.06
_CONNECTING_TIMES = 6
_LOOK_EVERY = 0.005


class RequestTrace:
    """Follows a thread's latest request, through the events of httpx's `trace` extension."""

    def __init__(self) -> None:
        self._began = self._connecting = 0.0
        #: When a refusal would have come, while the request awaits its reply.
        self._accepted_at: float | None = None

    def trace(self, event: str, _details: object) -> None:
        now = time.monotonic()
        if event.endswith("connect_tcp.started"):
            self._began = now
        elif event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._connecting = now - self._began
        elif event.endswith("receive_response_headers.started"):
            self._accepted_at = now + SECONDS + _CONNECTING_TIMES * self._connecting
        elif "receive_response_headers" in event:
            self._accepted_at = None

    def is_accepted(self) -> bool:
        moment = self._accepted_at
        return moment is not None and time.monotonic() >= moment


#: Set on a thread whose requests are followed.
followed: ContextVar[RequestTrace | None] = ContextVar("followed", default=None)


def raise_refusal(threads: Pool, send: Callable[[], None]) -> None:
    """Start `send`, and raise what it raises, unless the server is first seen to work on it."""
    request = RequestTrace()

    def follow() -> None:
        followed.set(request)
        send()

    sending = threads.submit(follow)
    while not request.is_accepted():
        if wait([sending], _LOOK_EVERY).done:
            return sending.result()
    return None
