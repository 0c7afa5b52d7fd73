"""The adaptive limit, against servers that are played out on a made-up clock."""

import heapq
import random
from dataclasses import dataclass

import pytest

from evalreg.calls.limit import CEILING, Limit

SEEDS = range(5)


@dataclass
class Played:
    seconds: float
    longest: float
    most_at_once: int


def play(work, slots=10_000, chosen=None, first=16):
    """Make a call for each duration in `work`, to a server that serves `slots` at once."""
    limit, todo = Limit(chosen, first), list(reversed(work))
    free, in_flight, now, played = [0.0] * min(slots, len(work)), [], 0.0, Played(0, 0, 0)
    while todo or in_flight:
        while todo and len(in_flight) < limit.calls:
            end = max(now, heapq.heappop(free)) + todo.pop()
            heapq.heappush(free, end)
            heapq.heappush(in_flight, (end, len(todo), limit.start(now, len(in_flight) + 1)))
        played.most_at_once = max(played.most_at_once, len(in_flight))
        now, _, start = heapq.heappop(in_flight)
        limit.succeeded(start, now)
        played.seconds, played.longest = now, max(played.longest, now - start.time)
    return played


WORK = {
    "steady": lambda chance, n: 1,
    "varied": lambda chance, n: chance.lognormvariate(0, 0.6),
    "some slow": lambda chance, n: 15 if chance.random() < 0.05 else 1,
    "half instant": lambda chance, n: 0.001 if chance.random() < 0.5 else 2,
    "slower later": lambda chance, n: 0.1 if n < 300 else 1,
}


def durations(kind, seed, calls):
    chance = random.Random(seed)
    return [WORK[kind](chance, n) for n in range(calls)]


@pytest.mark.parametrize("kind", WORK)
def test_the_limit_rises_to_its_ceiling_if_nothing_queues(kind):
    for seed in SEEDS:
        work = durations(kind, seed, 2000)
        found, best = play(work), play(work, chosen=CEILING)
        assert found.most_at_once == CEILING
        assert found.seconds < 2 * best.seconds


@pytest.mark.parametrize("slots", [1, 2, 4])
@pytest.mark.parametrize(("kind", "most"), [("steady", 16), ("varied", 40)])
def test_a_server_that_queues_is_kept_busy_and_its_queue_short(kind, most, slots):
    for seed in SEEDS:
        work = durations(kind, seed, 1000)
        played = play(work, slots)
        assert played.most_at_once <= most
        assert played.seconds < 1.05 * sum(work) / slots


def test_a_queue_lowers_the_limit():
    limit = Limit(None, 64)
    for seconds in (1, 1, 9):
        before = limit.calls
        for start in [limit.start(0, 1) for _ in range(before)]:
            limit.succeeded(start, seconds)
    assert limit.calls == before // 2


@pytest.mark.parametrize("chosen", [1, 3, 200])
def test_a_number_that_the_user_chose_never_moves(chosen):
    assert play([1] * 1000, chosen=chosen).most_at_once == chosen
    limit = Limit(chosen, 16)
    limit.timed_out(limit.start(0, 1))
    assert limit.throttled(limit.start(0, 1), 0, 1, in_flight=0)
    assert limit.calls == chosen


def test_a_quota_of_calls_at_once_is_found_and_holds_up_no_other_call():
    limit = Limit(None, 32)
    assert not any(
        limit.throttled(limit.start(0, in_flight + 1), 0, 1, in_flight)
        for in_flight in range(31, 19, -1)
    )
    assert limit.calls == 20


def test_a_server_that_takes_no_call_gets_none_until_its_pause_is_over_and_then_one():
    limit = Limit(None, 32)
    starts = [limit.start(0, load) for load in range(1, 33)]
    for in_flight, start in zip(range(31, -1, -1), starts, strict=True):
        limit.throttled(start, 1, 60, in_flight)
    assert (limit.calls, limit.rises_at) == (0, 61)
    limit.rise(61)
    assert limit.calls == 1


def test_a_server_that_refuses_some_calls_at_any_load_does_not_lower_the_limit():
    limit = Limit(None, 16)
    for number in range(1, 200):
        start = limit.start(number, 16)
        if number % 5:
            limit.succeeded(start, number + 1)
        else:
            assert not limit.throttled(start, number, 1, in_flight=15)
    assert limit.calls >= 16


def test_timeouts_lower_the_limit_once_for_the_calls_that_began_together():
    limit = Limit(None, 16)
    for start in [limit.start(0, load) for load in range(1, 17)]:
        limit.timed_out(start)
    assert limit.calls == 4
