"""How many calls are in flight, what each is given, and what becomes of them when a run stops."""

import asyncio
import multiprocessing
import os
import threading
import urllib.error
from concurrent.futures import wait

import pytest

from evalreg.calls.backoff import Backoff, RetryLimits
from evalreg.calls.pool import Pool
from evalreg.foundation.errors import EvalregError
from evalreg.targets.callable import Function
from evalreg.targets.caller import Caller
from evalreg.targets.loops import OURS

ROW = {"tenant": "a"}


def replies(function, count, concurrency=None):
    with Caller(Function(function, timeout=10), concurrency, RetryLimits()) as caller:

        async def ask(number):
            return await caller.reply([{"role": "user", "content": str(number)}], ROW)

        return [reply for ready in caller.as_ready(ask, range(count)) for reply in ready]


def test_an_async_function_has_exactly_the_chosen_calls_at_once_and_no_thread_for_each():
    together, at_once, threads = asyncio.Barrier(100), [0], []

    async def respond(messages):
        at_once.append(at_once[-1] + 1)
        await together.wait()
        threads.append(threading.active_count())
        at_once.append(at_once[-1] - 1)
        return "Yes."

    before = threading.active_count()
    assert len(replies(respond, 300, concurrency=100)) == 300
    assert max(at_once) == 100
    assert max(threads) <= before + 2


def test_seconds_leave_out_the_wait_for_a_turn():
    async def respond(messages):
        await asyncio.sleep(0.1 if messages[0]["content"] == "0" else 0)
        return "Yes."

    first, *others = replies(respond, 4, concurrency=1)
    assert min(each.seconds for each in others) < 0.09 < first.seconds


class Agent:
    async def __call__(self, messages, row):
        return messages[0]["content"] + row["tenant"]


@pytest.mark.parametrize(
    "function",
    [
        lambda messages, row: messages[0]["content"] + row.pop("tenant"),
        lambda row, messages, /: messages[0]["content"] + row["tenant"],
        lambda talk, style=None, *, row: talk[0]["content"] + row["tenant"],
        lambda row: "0" + row["tenant"],
        lambda messages, other="a", **rest: messages[0]["content"] + other + "".join(rest),
        lambda messages, row: Agent()(messages, row),
        Agent(),
    ],
)
def test_a_parameter_named_row_gets_a_copy_of_the_row(function):
    assert [each.text for each in replies(function, 1)] == ["0a"]
    assert ROW == {"tenant": "a"}


@pytest.mark.parametrize("blocks", [False, True])
def test_a_coroutine_times_out_even_if_it_blocks_its_loop(blocks):
    released, ended = threading.Event(), threading.Event()

    async def respond(messages):
        try:
            released.wait(10) if blocks else await asyncio.sleep(60)
        finally:
            ended.set()

    with pytest.raises(EvalregError, match=r"longer than 0\.1 s"):
        Function(respond, timeout=0.1).reply([], {})
    released.set()
    assert ended.wait(10)


def test_a_coroutine_that_exits_fails_only_its_own_call():
    async def respond(messages):
        if not messages:
            raise SystemExit("down")
        return "Yes."

    with pytest.raises(EvalregError, match="SystemExit: down"):
        Function(respond).reply([], {})
    assert Function(respond).reply([{}], {}).text == "Yes."


@pytest.mark.parametrize(("stop", "kept"), [(OSError, [0, 1, 2]), (KeyboardInterrupt, [0])])
def test_calls_in_flight_are_let_finish_except_after_an_interrupt(stop, kept):
    begun, saved = [], []
    both_in_flight, released = threading.Barrier(3, timeout=10), threading.Event()

    def respond(number):
        begun.append(number)
        if number:
            both_in_flight.wait()
            released.wait(0.1 if stop is OSError else 10)
        return "Paid for."

    async def ask(number):
        await caller.reply(number, {})
        saved.append(number)

    def read_one_and_stop():
        with caller:
            next(caller.as_ready(ask, range(50)))
            both_in_flight.wait()
            raise stop

    caller = Caller(Function(respond), 2, RetryLimits())
    with pytest.raises(stop):
        read_one_and_stop()
    assert (sorted(begun), sorted(saved)) == ([0, 1, 2], kept)
    released.set()


def test_a_target_that_is_down_stops_the_run():
    def respond(messages):
        raise ConnectionRefusedError

    async def ask(number):
        try:
            await caller.reply([], {})
        except EvalregError as error:
            if "keeps failing" in error.message:
                raise

    caller = Caller(Function(respond), 1, RetryLimits(failing=1))
    with pytest.raises(EvalregError, match="the target keeps failing"), caller:
        list(caller.as_ready(ask, range(1000)))
    assert caller.repeated < 25


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_process_can_call_a_target_too():
    replies(lambda messages: "Yes.", 1)
    child = multiprocessing.get_context("fork").Process(
        target=replies, args=(lambda messages: "Yes.", 1), daemon=True
    )
    child.start()
    child.join(20)
    assert child.exitcode == 0


def test_a_quota_of_calls_at_once_loses_no_row():
    at_once, refused = 0, 0

    async def respond(messages):
        nonlocal at_once, refused
        if at_once >= 5:
            refused += 1
            raise urllib.error.HTTPError("", 429, "Busy", {}, None)
        at_once += 1
        await asyncio.sleep(0.005)
        at_once -= 1
        return "Yes."

    assert len(replies(respond, 300)) == 300
    assert refused


def test_a_judge_call_that_waits_for_its_turn_is_not_made_once_its_job_is_called_off():
    judge, made = Backoff("the judge", 1), []
    in_flight, released = threading.Event(), threading.Event()

    def send():
        made.append(1)
        in_flight.set()
        released.wait(10)

    with Pool(4) as pool:
        calls = [pool.submit(judge.call, send) for _ in range(4)]
        in_flight.wait(10)
        pool.stop()
        released.set()
        wait(calls)
    assert made == [1]


def test_an_answer_arrives_while_the_next_call_blocks_the_loop():
    all_queued, arrived = threading.Event(), threading.Event()

    async def blocking(messages):
        return str((arrived if messages[0]["content"] == "2" else all_queued).wait(5))

    with Caller(Function(blocking), None, RetryLimits()) as caller:

        async def ask(number):
            if number == 3:
                return all_queued.set()
            reply = await caller.reply([{"role": "user", "content": str(number)}], ROW)
            if number == 1:
                arrived.set()
            return reply.text

        texts = [text for ready in caller.as_ready(ask, range(4)) for text in ready]
    assert "False" not in texts


def test_a_timeout_is_put_off_for_as_long_as_time_is_left():
    looks, done = [], threading.Event()

    def time_left(seconds):
        looks.append(seconds)
        if len(looks) == 3:
            done.set()
        return 0.001

    function = Function(lambda messages: str(done.wait(5)), timeout=0.001)
    assert OURS.start(function.ask([], ROW, time_left=time_left)).result().text == "True"
