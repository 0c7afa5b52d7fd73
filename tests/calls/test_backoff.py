"""What a failed call does to the other calls to its server."""

import contextvars
import sys
import threading

import pytest

from evalreg.calls import backoff
from evalreg.calls.backoff import MOST_GIVEN_UP, Attempts, Backoff, CallError, RetryLimits
from evalreg.foundation.errors import EvalregError

NONE = RetryLimits(throttled=0, failing=0)


def fail(server, error):
    def send():
        raise error

    with pytest.raises(type(error)):
        server.call(send)


@pytest.fixture
def one_at_a_time(monkeypatch):
    """A server whose pauses outlast the test."""
    monkeypatch.setattr(backoff, "FIRST_DELAY", 30)
    server = Backoff("it", 1)
    yield server
    server.close()


def test_a_pause_is_waited_out_and_is_never_negative():
    asked, stop = [], threading.Event()
    stop.wait = asked.append
    backoff.sleep(7, stop)
    backoff.sleep(-1, stop)
    assert asked == [7, 0]


def test_a_server_counts_as_down_only_after_many_failures_in_a_row():
    server = Backoff("it", 1, NONE)
    for _ in range(MOST_GIVEN_UP - 1):
        fail(server, CallError("busy", 503))
    server.call(lambda: None)
    for _ in range(2):
        for _ in range(MOST_GIVEN_UP - 1):
            fail(server, CallError("busy", 503))
        with pytest.raises(EvalregError, match="keeps failing"):
            fail(server, CallError("busy", 503))


def test_a_server_that_has_answered_is_not_taken_for_absent():
    with pytest.raises(EvalregError, match="keeps failing"):
        fail(Backoff("it", 1, NONE), CallError("refused"))
    server = Backoff("it", 1, NONE)
    server.call(lambda: None)
    fail(server, CallError("refused"))


@pytest.mark.parametrize(
    ("error", "calls"),
    [(TimeoutError(), 4), (CallError("slow", timed_out=True), 4), (CallError("busy", 503), 64)],
)
def test_only_a_timeout_lowers_the_calls_in_flight(error, calls):
    server = Backoff("it", None, NONE, may_be_absent=False)
    fail(server, error)
    assert server.limit.calls == calls


def test_throttling_and_faults_each_have_their_own_retries():
    errors = [CallError("", status) for status in (429, 429, 503)]

    def send():
        if errors:
            raise errors.pop(0)
        return "answer"

    assert Backoff("it", 1, RetryLimits(throttled=2, failing=1)).call(send) == "answer"


def test_no_other_call_takes_the_place_of_one_that_met_an_outage(one_at_a_time):
    with Attempts(one_at_a_time):
        raise CallError("busy", 503)
    assert not Attempts(one_at_a_time).permit.done()


@pytest.mark.parametrize(("asked", "pause"), [(None, 30), (45, 45), (7200, 60)])
def test_throttling_pauses_every_call_for_as_long_as_was_asked(one_at_a_time, asked, pause):
    queue, pauses = one_at_a_time.queue, []
    throttled = queue.throttled
    queue.throttled = lambda start, seconds: (pauses.append(seconds), throttled(start, seconds))
    with Attempts(one_at_a_time):
        raise CallError("slow down", 429, asked)
    assert (pauses, Attempts(one_at_a_time).permit.done()) == ([pause], False)


def test_a_turn_survives_the_cancelling_of_the_coroutine_that_waits_for_it(one_at_a_time):
    first, second = Attempts(one_at_a_time), Attempts(one_at_a_time)
    assert not second.permit.cancel()
    with first:
        pass
    assert second.permit.result(timeout=0).load == 1


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such limit")
def test_a_low_limit_on_open_files_is_raised():
    import resource

    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, before[1]))
    try:
        Backoff("it", None)
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] > 256
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.mark.parametrize(("chosen", "timeouts"), [(None, 4), (64, 1)])
def test_a_call_that_may_wait_behind_the_other_opening_calls_gets_longer(chosen, timeouts):
    server = Backoff("it", chosen)
    assert server.call(backoff.timeouts.get) == 1
    for _ in range(63):
        Attempts(server)
    assert contextvars.copy_context().run(server.call, backoff.timeouts.get) == timeouts
