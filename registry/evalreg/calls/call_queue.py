"""The queue in which calls to one server wait for their turn, from threads or coroutines."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass

from evalreg.calls.limit import Limit, Start

Permit = Future[Start]


@dataclass(frozen=True)
class _Resting:
    """A failed call that is to be made again. If it `keeps_place`, no other starts in its stead."""

    until: float
    permit: Permit
    keeps_place: bool


class CallQueue:
    """Lets calls begin in order, as many as the limit allows. Each must be ended exactly once."""

    def __init__(self, limit: Limit) -> None:
        self._limit = limit
        self._lock = threading.Lock()
        self._in_flight = 0
        self._waiting: deque[Permit] = deque()
        self._resting: list[_Resting] = []
        self._paused_until = 0.0
        self._alarm: tuple[float, threading.Timer] | None = None
        self._refusal: Callable[[], Exception] | None = None

    def ask(self) -> Permit:
        """Return a future that is done when the call may begin."""
        permit = _new_permit()
        with self._changing():
            self._waiting.append(permit)
        return permit

    def ask_again(self, pause: float, *, keeps_place: bool) -> Permit:
        """Return a permit that comes after `pause`, ahead of the calls that were never made."""
        permit = _new_permit()
        with self._changing() as now:
            self._in_flight -= 1
            self._resting.append(_Resting(now + pause, permit, keeps_place))
        return permit

    def end(self, start: Start, *, succeeded: bool) -> None:
        with self._changing() as now:
            self._in_flight -= 1
            if succeeded:
                self._limit.succeeded(start, now)

    def throttled(self, start: Start, pause: float) -> None:
        """Take note that the server refused a call, which has yet to be ended."""
        with self._changing() as now:
            if self._limit.throttled(start, now, pause, self._in_flight - 1):
                self._paused_until = max(self._paused_until, now + pause)

    def timed_out(self, start: Start) -> None:
        with self._changing():
            self._limit.timed_out(start)

    def time_left(self, start: Start, timeout: float) -> float:
        """Return the seconds until a call has outlasted `timeout`. Ask again once they are up."""
        return self._limit.waited_until(start) + timeout - time.monotonic()

    def close(self, refusal: Callable[[], Exception]) -> None:
        """Fail each call that waits, now or later. Those in flight go on."""
        with self._changing():
            self._refusal = refusal

    @contextmanager
    def _changing(self) -> Iterator[float]:
        """Hold the lock for a change, and then start the calls that it makes room for."""
        with self._lock:
            now = time.monotonic()
            yield now
            due = [each for each in self._resting if each.until <= now or self._refusal]
            for each in due:
                self._resting.remove(each)
                self._waiting.appendleft(each.permit)
            while self._refusal and self._waiting:
                self._waiting.popleft().set_exception(self._refusal())
            if now >= self._paused_until:
                self._start_calls(now)
                if self._waiting and now >= self._limit.rises_at:
                    self._limit.rise(now)
                    self._start_calls(now)
            self._set_alarm(now)

    def _start_calls(self, now: float) -> None:
        room = self._limit.calls - sum(each.keeps_place for each in self._resting)
        while self._waiting and self._in_flight < room:
            self._in_flight += 1
            self._waiting.popleft().set_result(self._limit.start(now, self._in_flight))

    def _set_alarm(self, now: float) -> None:
        """Keep one timer, for the next moment at which a wait ends."""
        moments = [each.until for each in self._resting]
        if self._waiting and now < self._paused_until:
            moments.append(self._paused_until)
        elif self._waiting and self._limit.rises_at < math.inf:
            moments.append(self._limit.rises_at)
        moment = min(moments, default=None)
        if self._alarm and self._alarm[0] != moment:
            self._alarm[1].cancel()
            self._alarm = None
        if moment is not None and not self._alarm:
            timer = threading.Timer(moment - now, self._wake)
            timer.daemon = True
            timer.start()
            self._alarm = moment, timer

    def _wake(self) -> None:
        with self._changing():
            if self._alarm and self._alarm[1] is threading.current_thread():
                self._alarm = None


def _new_permit() -> Permit:
    permit: Permit = Future()
    # A coroutine that is cancelled would cancel its permit too, and granting that would then raise.
    permit.set_running_or_notify_cancel()
    return permit
