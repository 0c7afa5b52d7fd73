"""The one timer by which waiting calls are woken, on a clock that the test moves."""

from types import SimpleNamespace

import pytest

from evalreg.calls import call_queue
from evalreg.calls.limit import Limit


class Clock:
    """Stands in for the time and the timers. `timers` are those that have yet to fire."""

    def __init__(self):
        self.now, self.timers, self.firing = 0, [], None

    def timer(self, seconds, wake):
        timer = SimpleNamespace(seconds=seconds, wake=wake)
        timer.start = lambda: self.timers.append(timer)
        timer.cancel = lambda: timer in self.timers and self.timers.remove(timer)
        return timer

    def fire(self, now):
        (self.firing,), self.timers, self.now = self.timers, [], now
        self.firing.wake()


@pytest.fixture
def clock(monkeypatch):
    made = Clock()
    threads = {"Lock": call_queue.threading.Lock, "current_thread": lambda: made.firing}
    monkeypatch.setattr(call_queue, "threading", SimpleNamespace(Timer=made.timer, **threads))
    monkeypatch.setattr(call_queue, "time", SimpleNamespace(monotonic=lambda: made.now))
    return made


def test_each_resting_call_is_woken_when_its_own_pause_ends(clock):
    queue = call_queue.CallQueue(Limit(2, 2))
    queue.ask(), queue.ask()
    late = queue.ask_again(9, keeps_place=True)
    (replaced,) = clock.timers
    early = queue.ask_again(2, keeps_place=True)
    # A timer can fire just as it is cancelled.
    replaced.wake()
    assert [each.seconds for each in clock.timers] == [2]
    clock.fire(2)
    assert (early.done(), late.done()) == (True, False)
    clock.fire(9)
    assert (late.done(), clock.timers) == (True, [])


def test_a_pause_for_every_call_ends_by_itself_even_if_the_timer_is_early(clock):
    queue = call_queue.CallQueue(Limit(2, 2))
    queue.throttled(queue.ask().result(), 5)
    waiting = queue.ask()
    clock.fire(4.99)
    assert not waiting.done()
    clock.fire(5)
    assert (waiting.done(), clock.timers) == (True, [])


def test_calls_that_succeed_raise_the_limit(clock):
    limit = Limit(None, 4)
    queue = call_queue.CallQueue(limit)
    for permit in [queue.ask() for _ in range(4)]:
        queue.end(permit.result(), succeeded=True)
    assert limit.calls > 4
