"""Waiting and trying again: every pause, and every repeated request, goes through this module."""

import random
import threading
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import TypeVar

from evalreg.calls.call_queue import CallQueue, Permit
from evalreg.calls.limit import OPENING, Limit, allow_sockets
from evalreg.foundation.errors import EvalregError, ServiceError

T = TypeVar("T")

#: The seconds before a model server's first retry. Each later one waits twice as long.
FIRST_DELAY = 0.5
#: A model server is asked again after this long, even if it asked for a longer pause.
LONGEST_DELAY = 60.0
#: After this many calls in a row have run out of retries, the server counts as down.
MOST_GIVEN_UP = 20

#: A worker thread sets this to the event that calls off its job.
called_off: ContextVar[threading.Event] = ContextVar("called_off")
#: How many times its usual timeout this thread's call gets, since it may wait behind our others.
timeouts: ContextVar[float] = ContextVar("timeouts", default=1)


class CalledOffError(Exception):
    """The job was stopped while this task waited."""


def sleep(seconds: float, stop: threading.Event | None = None) -> None:
    """Wait. Raises `CalledOffError` as soon as `stop`, or else this thread's event, is set."""
    if (stop or called_off.get(threading.Event())).wait(max(seconds, 0)):
        raise CalledOffError


def delay(first: float, failures: int, asked: float | None = None) -> float:
    """Return the pause after that many failures. It doubles, and is never less than was `asked`."""
    # The spread keeps calls that failed together from coming back together.
    spread = random.uniform(1, 1.25)
    return max(asked or 0, first * min(2.0 ** min(failures - 1, 5), 30) * spread)


def repeat(send: Callable[[], T], pause_after: Callable[[ServiceError, int], float | None]) -> T:
    """Return what a request to a project returns.

    `pause_after` gets each failure and their count. If it returns None, that failure is raised.
    """
    failures = count(1)
    while True:
        try:
            return send()
        except ServiceError as error:
            if (pause := pause_after(error, next(failures))) is None:
                raise
        sleep(pause)


class CallError(Exception):
    """One call to a model server failed. `status` is None if no reply came."""

    def __init__(
        self,
        message: str,
        status: int | None = None,
        retry_after: float | None = None,
        *,
        timed_out: bool = False,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after
        self.timed_out = timed_out

    @property
    def may_pass(self) -> bool:
        """Whether the same call may work a little later."""
        return self.status is None or self.status in (408, 429) or self.status >= 500


@dataclass(frozen=True)
class RetryLimits:
    """How often a call is made again after throttling, and after another fault that may pass."""

    throttled: int = 8
    failing: int = 3
    #: Whether refusals count only while no other call succeeds, so that a quota loses no row.
    is_patient: bool = True


class Backoff:
    """The calls to one judge or target: how many are in flight, and which are made again.

    With no `concurrency`, the calls in flight begin at `opening` and follow what the server takes.
    A server that `may_be_absent` counts as down if one call runs out of retries before any reply.
    """

    def __init__(
        self,
        server: str,
        concurrency: int | None,
        retries: RetryLimits | None = None,
        *,
        opening: int = OPENING,
        may_be_absent: bool = True,
    ) -> None:
        self._server, self.retries = server, retries or RetryLimits()
        allow_sockets()
        self.limit = Limit(concurrency, opening)
        self.queue = CallQueue(self.limit)
        self._lock = threading.Lock()
        self._given_up = 0
        self._reached = not may_be_absent
        #: How many failed calls were made again.
        self.repeated = 0
        self.successes = 0

    def close(self) -> None:
        """End every wait, so that Ctrl-C does not sit out a Retry-After."""
        self.queue.close(partial(EvalregError, f"the connection to {self._server} was closed"))

    def call(self, send: Callable[[], T]) -> T:
        """Return what `send` returns.

        Raises its last `CallError`, or `EvalregError` if no other call would fare better.
        """
        attempts = Attempts(self)
        while True:
            timeouts.set(self.limit.timeouts_for(attempts.permit.result()))
            with attempts:
                # The job may have been called off while this waited for its turn.
                sleep(0)
                return send()

    def succeeded(self) -> None:
        self._reached, self._given_up = True, 0
        self.successes += 1

    def allows_retry(self, error: CallError, failures: int) -> bool:
        """Return whether to make the call again. Raises `EvalregError` if the server is down."""
        self._reached |= error.status is not None
        if not error.may_pass:
            return False
        allowed = self.retries.throttled if error.status == 429 else self.retries.failing
        with self._lock:
            if failures <= allowed:
                self.repeated += 1
                return True
            self._given_up += 1
            if self._reached and self._given_up < MOST_GIVEN_UP:
                return False
            self._given_up = 0
        hint = "check its address and that it is running, then run again"
        if error.status == 429:
            hint = "lower the concurrency or raise the deployment's quota, then run again"
        raise EvalregError(f"{self._server} keeps failing: {error}", hint) from None


class Attempts:
    """The attempts at one call. Wait for `permit`, then make the attempt in a `with` block.

    The block swallows a `CallError` that deserves another attempt, and renews `permit`.
    """

    def __init__(self, backoff: Backoff) -> None:
        self._backoff, self._queue = backoff, backoff.queue
        self._refusals = self._faults = self._successes = 0
        self.permit: Permit = self._queue.ask()

    def time_left(self, timeout: float) -> float:
        """Return the seconds until this attempt has outlasted `timeout`."""
        return self._queue.time_left(self.permit.result(), timeout)

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: BaseException | None, _frames: object) -> bool:
        start, pause = self.permit.result(), None
        is_throttled = isinstance(error, CallError) and error.status == 429
        try:
            if error is None:
                self._backoff.succeeded()
            elif isinstance(error, TimeoutError) or getattr(error, "timed_out", False):
                self._queue.timed_out(start)
            if isinstance(error, CallError):
                pause = self._pause_after(error)
        finally:
            if pause is None:
                self._queue.end(start, succeeded=error is None)
            else:
                # During an outage, a call that took this one's place would only fail as well.
                self.permit = self._queue.ask_again(pause, keeps_place=not is_throttled)
        return pause is not None

    def _pause_after(self, error: CallError) -> float | None:
        asked = min(error.retry_after or 0, LONGEST_DELAY)
        if error.status == 429:
            self._queue.throttled(self.permit.result(), asked or FIRST_DELAY)
            if self._backoff.retries.is_patient and self._backoff.successes > self._successes:
                self._refusals, self._successes = 0, self._backoff.successes
            failures = self._refusals = self._refusals + 1
        else:
            failures = self._faults = self._faults + 1
        if not self._backoff.allows_retry(error, failures):
            return None
        return delay(FIRST_DELAY, failures, asked)
