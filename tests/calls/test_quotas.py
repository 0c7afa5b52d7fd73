"""Whole runs against servers with a quota or a queue, played out on a made-up clock."""

import heapq
import itertools
import math
import random
import threading
from collections import deque
from types import SimpleNamespace

import pytest

from evalreg.calls import backoff, call_queue
from evalreg.calls.backoff import Attempts, Backoff, CallError
from evalreg.calls.limit import OPENING

#: The time that a refusal takes.
ROUND_TRIP = 0.05


class Clock:
    """Stands in for the time and the timers."""

    def __init__(self):
        self.now, self.firing, self._due, self._order = 0.0, None, [], itertools.count()

    def after(self, seconds, action):
        heapq.heappush(self._due, (self.now + max(seconds, 1e-6), next(self._order), action))

    def timer(self, seconds, wake):
        def fire():
            self.firing = timer
            wake()

        timer = SimpleNamespace(start=lambda: self.after(seconds, fire), cancel=lambda: None)
        return timer

    def run(self):
        while self._due:
            self.now, _, action = heapq.heappop(self._due)
            action()


@pytest.fixture
def play(monkeypatch):
    """Return what makes a call for each duration in `work`, and says how that went."""
    monkeypatch.setattr(backoff, "FIRST_DELAY", 0.5)

    def played(work, server, timeout=300):
        clock, calls = Clock(), Backoff("it", None)
        threads = {"Lock": threading.Lock, "current_thread": lambda: clock.firing}
        monkeypatch.setattr(call_queue, "threading", SimpleNamespace(Timer=clock.timer, **threads))
        monkeypatch.setattr(call_queue, "time", SimpleNamespace(monotonic=lambda: clock.now))
        monkeypatch.setattr(backoff, "random", random.Random(len(work)))
        run = SimpleNamespace(seconds=0, answered=0, refused=0, timed_out=0)

        def attempt(attempts, seconds):
            ended = []

            def end(error):
                ended.append(error)
                run.seconds = clock.now
                run.answered += error is None
                run.refused += error is not None
                if attempts.__exit__(None, error, None):
                    attempt(attempts, seconds)

            def watch(start):
                if not ended and (left := calls.queue.time_left(start, timeout)) > 0:
                    clock.after(left, lambda: watch(start))
                elif not ended:
                    run.timed_out += 1

            def send(start):
                watch(start)
                if isinstance(taken := server(clock.now, seconds), CallError):
                    clock.after(ROUND_TRIP, lambda: end(taken))
                else:
                    clock.after(taken - clock.now, lambda: end(None))

            attempts.permit.add_done_callback(
                lambda turn: clock.after(0, lambda: send(turn.result()))
            )

        for seconds in work:
            attempt(Attempts(calls), seconds)
        clock.run()
        return run

    return played


# Each server takes the time and a call's duration, and returns when the call ends, or a refusal.


def with_slots(slots):
    free = [0.0] * slots

    def serve(now, seconds):
        end = max(now, heapq.heappop(free)) + seconds
        heapq.heappush(free, end)
        return end

    return serve


def at_once(most):
    ends = []

    def serve(now, seconds):
        while ends and ends[0] <= now:
            heapq.heappop(ends)
        if len(ends) >= most:
            return CallError("busy", 429, 1)
        heapq.heappush(ends, now + seconds)
        return now + seconds

    return serve


def per_window(most, window):
    """Azure counts a quota per minute over 1 or 10 seconds, and others over the whole minute."""
    taken = deque()

    def serve(now, seconds):
        while taken and taken[0] <= now - window:
            taken.popleft()
        if len(taken) >= most:
            return CallError("over quota", 429, math.ceil(taken[0] + window - now))
        taken.append(now)
        return now + seconds

    return serve


def refilled(per_minute, says_when):
    """A bucket that holds ten seconds' calls."""
    rate, held, then = per_minute / 60, per_minute / 6, 0.0

    def serve(now, seconds):
        nonlocal held, then
        held, then = min(held + (now - then) * rate, per_minute / 6), now
        if held < 1:
            return CallError("over quota", 429, (1 - held) / rate if says_when else None)
        held -= 1
        return now + seconds

    return serve


def quickest(work, server):
    """Return the time of a caller that knows the quota."""
    now = last = 0.0
    for seconds in work:
        while isinstance(end := server(now, seconds), CallError):
            now += 0.02
        last = max(last, end)
    return last


def durations(calls, spread, typical=2):
    chance = random.Random(calls)
    return [typical * chance.lognormvariate(0, spread) for _ in range(calls)]


QUOTAS = {
    "2 at once": lambda: at_once(2),
    "5 at once": lambda: at_once(5),
    "20 at once": lambda: at_once(20),
    "60 a minute": lambda: per_window(60, 60),
    "60 a minute, by the second": lambda: per_window(1, 1),
    "60 a minute, by 10 seconds": lambda: per_window(10, 10),
    "600 a minute, by the second": lambda: per_window(10, 1),
    "300 a minute, by 10 seconds": lambda: per_window(50, 10),
    "a bucket": lambda: refilled(120, says_when=True),
    "a bucket with no Retry-After": lambda: refilled(120, says_when=False),
    "2 slots": lambda: with_slots(2),
}


@pytest.mark.parametrize("quota", QUOTAS)
def test_a_quota_loses_no_row_and_little_time(play, quota):
    for calls, spread in itertools.product((50, 150), (0, 0.3)):
        work = durations(calls, spread)
        run = play(work, QUOTAS[quota]())
        assert (run.answered, run.timed_out) == (calls, 0)
        assert run.seconds <= 1.3 * quickest(work, QUOTAS[quota]())


@pytest.mark.parametrize(("calls", "rounds"), [(20, 1), (50, 1), (150, 2)])
def test_the_suite_of_a_pull_request_takes_the_time_of_a_call_or_two(play, calls, rounds):
    assert play([2] * calls, with_slots(1000)).seconds == pytest.approx(2 * rounds, abs=0.01)


@pytest.mark.parametrize("most", [2, 20])
def test_a_quota_of_calls_at_once_is_seldom_tried_again(play, most):
    assert play(durations(500, 0.3), at_once(most)).refused < OPENING + 20


@pytest.mark.parametrize(("slots", "spread"), [*itertools.product((1, 2, 4), (0, 0.3))])
@pytest.mark.parametrize("calls", [20, 64, 200])
def test_the_wait_in_a_queue_of_our_own_making_is_no_timeout(play, calls, slots, spread):
    assert play(durations(calls, spread, 20), with_slots(slots)).timed_out == 0


@pytest.mark.parametrize("slots", [2, 1000])
def test_a_call_that_hangs_still_times_out(play, slots):
    work = durations(60, 0.3)
    work[30] = 1000
    assert play(work, with_slots(slots), timeout=20).timed_out == 1


@pytest.mark.parametrize("calls", range(30, 64, 3))
def test_with_no_queue_a_timeout_is_kept_exactly(play, calls):
    work = durations(calls, 0.6)
    assert play(work, with_slots(1000), timeout=3).timed_out == sum(each > 3 for each in work)


def test_a_call_that_is_always_refused_is_given_up(play):
    def serve(now, seconds):
        return CallError("too many tokens", 429) if seconds == 3 else now + seconds

    run = play([3] + [2] * 200, serve)
    assert (run.answered, run.refused < 20) == (200, True)
