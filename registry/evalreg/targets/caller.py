"""The one way in which a target is called: within its limit, and again after a passing fault."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future, wait
from functools import partial
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any, Protocol, Self, TypeVar

from evalreg.calls.backoff import Attempts, Backoff, CallError, RetryLimits
from evalreg.calls.limit import OPENING
from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.listener import PULSE_SECONDS, Listener, Meter, unmetered
from evalreg.foundation.privacy import quotable_error
from evalreg.foundation.text import count
from evalreg.reply import Reply
from evalreg.suite.target import TargetError
from evalreg.targets.callable import Function
from evalreg.targets.faults import UnreadableReturnError
from evalreg.targets.loops import OURS

Item = TypeVar("Item")
Result = TypeVar("Result")

#: The run ends if so many replies are unreadable before any is read.
_MOST_UNREADABLE = 8
#: The seconds for which calls in flight are waited for without a word.
_SILENT_WAIT = 1.0


class Responder(Protocol):
    """Anything that answers: the team's function, a stand-in, or a hosted agent or model."""

    async def ask(self, messages: list[Json], row: Json) -> Reply:
        """Make one call, and return the reply with its `seconds`.

        Raises `CallError` for a failed request, `TimeoutError` if the call was abandoned, and
        `TargetError` for any other failure of this row.
        """


class Caller:
    """Calls a responder from tasks, which are coroutines that all run on one thread.

    Leaving its `with` block starts no more calls. Those in flight are paid for, so their tasks are
    let finish, except after Ctrl-C.
    """

    def __init__(
        self,
        responder: Responder,
        concurrency: int | None,
        retries: RetryLimits,
        listener: Listener | None = None,
        opening: int = OPENING,
    ) -> None:
        self._responder, self._listener = responder, listener or Listener()
        self._backoff = Backoff(
            "the target", concurrency, retries, opening=opening, may_be_absent=False
        )
        self._under_way: set[Future[Any]] = set()
        #: Whether any reply could be read, in this run or in the one that it resumes.
        self.has_read_reply = False
        self.on_call: Meter = unmetered
        self._unreadable: list[UnreadableReturnError] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _frames: object) -> None:
        self._backoff.close()
        try:
            if not _is_interrupt(error) and (left := wait(self._under_way, _SILENT_WAIT).not_done):
                calls = count(len(left), "call")
                self._listener.note(f"Waiting to save {calls} in flight; Ctrl-C abandons them")
                wait(left)
        finally:
            for task in self._under_way:
                task.cancel()
            self._under_way.clear()

    @property
    def gives_row(self) -> bool:
        """Whether the target sees a row's columns, beside its messages."""
        return isinstance(self._responder, Function) and self._responder.takes_row

    @property
    def keeps_sessions(self) -> bool:
        """Whether the target may go by what it was asked before, and not by its messages."""
        return isinstance(self._responder, Function) and self._responder.takes_conversation_id

    @property
    def code(self) -> str:
        """A hash of the target's code, if it is a function."""
        return self._responder.code if isinstance(self._responder, Function) else ""

    @property
    def repeated(self) -> int:
        """How many failed calls were made again."""
        return self._backoff.repeated

    async def reply(self, messages: list[Json], row: Json, conversation_id: str = "") -> Reply:
        """Return the reply. Raises `TargetError` with the last failure."""
        attempts, ask = Attempts(self._backoff), self._responder.ask
        if isinstance(self._responder, Function):
            ask = partial(
                self._responder.ask, conversation_id=conversation_id, time_left=attempts.time_left
            )
        try:
            while True:
                await asyncio.wrap_future(attempts.permit)
                with attempts:
                    self.on_call(1, None, None)
                    reply = await ask(messages, row)
                    self.on_call(0, reply.seconds, reply.tokens)
                    self.has_read_reply = True
                    return reply
        except UnreadableReturnError as error:
            if not self.has_read_reply:
                self._unreadable.append(error)
                self._stop_if_none_is_readable(_MOST_UNREADABLE)
            raise
        except (CallError, TimeoutError) as error:
            raise TargetError(str(error)) from None

    def as_ready(
        self, task: Callable[[Item], Coroutine[Any, Any, Result]], items: Iterable[Item]
    ) -> Iterator[list[Result]]:
        """Run `task` for each item, and yield the results that are ready, which may be none.

        A task awaits `reply`. What it does next is done as soon as the call ends, even if nobody
        reads these results any more, so that is the place to save an answer.
        """
        finished: SimpleQueue[Future[Result]] = SimpleQueue()
        remaining, ahead = iter(items), 4 * self._backoff.limit.ceiling
        while True:
            for item in islice(remaining, ahead - len(self._under_way)):
                started = OURS.start(self._stopping_on_failure(task, item))
                self._under_way.add(started)
                started.add_done_callback(finished.put)
            if not self._under_way:
                # One odd reply is only its row's error.
                self._stop_if_none_is_readable(2)
                return
            try:
                ready = [finished.get(timeout=PULSE_SECONDS)]
            except Empty:
                ready = []
            ready += [finished.get() for _ in range(finished.qsize())]
            self._under_way.difference_update(ready)
            yield [each.result() for each in ready]

    def _stop_if_none_is_readable(self, least: int) -> None:
        """End the run once so many replies were unreadable, and none was read."""
        if not self.has_read_reply and len(self._unreadable) >= least:
            error = self._unreadable[0]
            message = (
                f"the target returns a `{error.kind}`, and none of its first replies can be read:"
                f" {quotable_error(error.message)}"
            )
            hint = 'return its text, or `{"output_text": …, "tool_calls": […]}`'
            raise EvalregError(message, hint)

    async def _stopping_on_failure(
        self, task: Callable[[Item], Coroutine[Any, Any, Result]], item: Item
    ) -> Result:
        try:
            return await task(item)
        except Exception:
            # This ends the run, so a call that began from now on would be wasted.
            self._backoff.close()
            raise


def _is_interrupt(error: BaseException | None) -> bool:
    while isinstance(error, GeneratorExit):
        error = error.__context__
    return isinstance(error, KeyboardInterrupt | SystemExit)
