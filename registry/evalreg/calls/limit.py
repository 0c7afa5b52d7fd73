"""How many calls a server gets at once: the user's number, or else as many as it takes well."""

import itertools
import math
import sys
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

#: The most calls at once, unless the user sets a number.
CEILING = 128
#: The limit begins here, so that the suite of a pull request takes the time of one call.
OPENING = 64
#: It begins here if a queue or a refusal would change the verdict.
GENTLE_OPENING = 8
#: Each call may hold a socket, and macOS begins by allowing a process 256 open files.
_OPEN_FILES = 1024
#: A round has at least this many calls.
_FEWEST_SAMPLES = 4
#: The limit rises if a round's quick calls take at most this many times the usual time.
_STEADY = 1.3
#: It is halved if they take more than this many times as long.
_QUEUEING = 2.0
#: The opening calls met a queue if the last to begin took over this many times the first's time.
_OPENING_QUEUE = 3.0
#: A server is expected to get through so many calls within one timeout.
_CALLS_PER_TIMEOUT = 16
#: Queueing never lowers the limit below this.
_FEWEST_CALLS = 4
#: A rise after throttling stands once twice a refusal's time has passed, and at least this.
_SHORTEST_RISE = 0.02
#: The most pauses that go by between two tries at a higher limit.
_MOST_PATIENCE = 64


@dataclass(frozen=True)
class Start:
    """When a call began: the time, the round, its number among all calls, and those in flight."""

    time: float
    round: int
    number: int
    load: int


class Limit:
    """The number of calls that may be in flight. It does no waiting and no locking.

    If the user set no number, it moves in rounds. A round ends once half as many calls as the
    limit have begun and succeeded in it, so a few slow calls neither delay nor sway it. The usual
    time is the lowest median of any round. A model's times vary widely, but only in a queue are
    even the quick calls slower than that. The opening calls have no usual time to go by, so a
    queue shows in their order.

    Once the server has throttled, the limit rises by the clock, since a quota per minute makes
    room as time passes and not as calls end.
    """

    def __init__(self, chosen: int | None, opening: int = OPENING) -> None:
        self.calls = chosen or opening
        self.ceiling = chosen or CEILING
        #: When to `rise`, if calls are waiting then.
        self.rises_at = math.inf
        self.is_fixed = chosen is not None
        self._numbers = itertools.count()
        self._round = self._peak = 0
        self._times: list[float] = []
        self._usual: float | None = None
        #: The time of each opening call that has succeeded, by its number.
        self._opening: dict[int, float] = {}
        #: When an opening call last succeeded, if those met a queue.
        self._queue_moved: float | None = None
        #: The numbers of the latest calls that were throttled.
        self._refused: deque[int] = deque(maxlen=CEILING)
        #: The number of the last one for which the limit fell.
        self._fell_at = -math.inf
        #: The highest load at which a call has succeeded since then.
        self._accepted = 0
        #: The round in which the server last began to throttle, and the calls that it held.
        self._throttled_in = self._held = 0
        #: The highest load of any call that has succeeded since, even if it is over the limit.
        self._most_taken = 0
        #: The rises since then, how long each must stand, and the pauses before the first.
        self._rises, self._rise_seconds, self._patience = 0, _SHORTEST_RISE, 1

    def start(self, now: float, load: int) -> Start:
        self._peak = max(self._peak, load)
        return Start(now, self._round, next(self._numbers), load)

    def succeeded(self, start: Start, now: float) -> None:
        if self.is_fixed:
            return
        self._accepted = max(self._accepted, min(start.load, self.calls))
        if start.round:
            self._most_taken = max(self._most_taken, start.load)
        seconds = max(now - start.time, 1e-6)
        if start.round == 0:
            self._opening[start.number] = seconds
            if self._queue_moved is not None or self._fell_for_opening_queue():
                self._queue_moved = now
        if start.round == self._round:
            self._times.append(seconds)
            if len(self._times) >= max(self.calls // 2, _FEWEST_SAMPLES):
                self._end_round()

    def waited_until(self, start: Start) -> float:
        """Return the time from which a call's timeout counts. Our own queue is not its fault."""
        return start.time if start.round or self._queue_moved is None else self._queue_moved

    def timeouts_for(self, start: Start) -> float:
        """Return by how much to stretch a timeout that cannot be put off once its call is made."""
        return 1 if self.is_fixed or start.round else max(start.load / _CALLS_PER_TIMEOUT, 1)

    def timed_out(self, start: Start) -> None:
        """Fall by half or more, unless a round has ended meanwhile: then only this was slow."""
        if not self.is_fixed and start.round == self._round:
            self._fall(min(self.calls // 2, max(len(self._times), _FEWEST_CALLS)))

    def throttled(self, start: Start, now: float, pause: float, in_flight: int) -> bool:
        """Fall to the calls that the server still holds. Return whether every call should wait."""
        if self.is_fixed:
            return True
        self._refused.append(start.number)
        if start.load <= self._accepted and self._is_odd(start.number):
            # A shared server refuses some calls at any load, and falling for each would end at 1.
            return False
        self._fell_at = start.number
        if self._rises or self.rises_at == math.inf:
            # If not even one more is taken after the pause, the quota may be on calls at once.
            was_in_vain = self._rises == 1 and start.load == self.calls > self._most_taken
            self._patience = min(2 * self._patience, _MOST_PATIENCE) if was_in_vain else 1
            self._throttled_in, self._held = self._round, in_flight
            self._most_taken = 0
            self._rises, self.rises_at = 0, now + pause * self._patience
        elif start.round <= self._throttled_in:
            self._held = min(self._held, in_flight)
        else:
            self.rises_at = min(self.rises_at, now + pause)
        self._rise_seconds = max(1.5 * (now - start.time), _SHORTEST_RISE)
        self._accepted = min(self._accepted, in_flight)
        self._begin_round(min(self.calls, in_flight))
        return False

    def rise(self, now: float) -> None:
        """Try one more call. If it is taken, go back to what the server last held, and on up."""
        self._rises += 1
        step = 2 ** max(self._rises - 3, 0)
        self.calls = min(max(self.calls + step, self._held if self._rises > 1 else 0), self.ceiling)
        self.rises_at = now + self._rise_seconds if self.calls < self.ceiling else math.inf

    def _is_odd(self, number: int) -> bool:
        """Whether a refusal is neither the third in a row, nor soon after one that counted."""
        is_third_in_a_row = all(number - back in self._refused for back in (1, 2))
        return not is_third_in_a_row and number > self._fell_at + _FEWEST_SAMPLES

    def _fell_for_opening_queue(self) -> bool:
        """Fall to twice what the server works on, if calls took longer the later they began."""
        times = [seconds for _, seconds in sorted(self._opening.items())]
        if (quarter := len(times) // 4) < 2:
            return False
        # A slow one of the first, and a quick one of the last, so that chance does not decide.
        first, last = (
            sorted(times[:quarter])[~(quarter // 4)],
            sorted(times[-quarter:])[quarter // 4],
        )
        if last <= _OPENING_QUEUE * first:
            return False
        self._usual = first
        self._fall(min(self.calls, max(round(2 * len(times) * first / last), _FEWEST_CALLS)))
        return True

    def _end_round(self) -> None:
        times = sorted(self._times)
        quick, typical = times[len(times) // 8], times[len(times) // 2]
        if self._usual is None:
            # The first calls met an empty server, so only an even pace shows that none waited.
            slowdown = min(typical / times[0], _QUEUEING)
        else:
            slowdown = quick / self._usual
        self._usual = min(self._usual or math.inf, typical)
        if slowdown <= _STEADY and self.rises_at == math.inf:
            # What counts is the calls that were in flight, which may be fewer than the limit.
            self._begin_round(max(self.calls, 2 * self._peak))
        elif slowdown <= _QUEUEING:
            self._begin_round(self.calls)
        elif self.calls > _FEWEST_CALLS:
            self._fall(max(self.calls // 2, _FEWEST_CALLS))
        else:
            # So few calls hardly queue, so the calls themselves have become slower.
            self._usual = typical
            self._begin_round(self.calls)

    def _fall(self, calls: int) -> None:
        self.rises_at = math.inf
        self._begin_round(max(calls, 1))

    def _begin_round(self, calls: int) -> None:
        self.calls = min(calls, self.ceiling)
        self._round += 1
        self._peak, self._times = 0, []


def allow_sockets() -> None:
    """Raise the process's limit on open files, if a target and a judge together could reach it."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(_OPEN_FILES, hard)
    if 0 <= soft < wanted:
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
