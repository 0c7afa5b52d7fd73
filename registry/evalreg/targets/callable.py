"""The team's own function as a target: from a conversation's messages to the reply."""

import asyncio
import copy
import inspect
import os
import threading
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from evalreg.calls.backoff import CallError
from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import nearest
from evalreg.reply import Reply
from evalreg.reply.history import as_one_text
from evalreg.reply.parts import UnfinishedReplyError, UnreadableReplyError
from evalreg.reply.returned import read_return
from evalreg.suite.target import DEFAULT_TIMEOUT, TargetError
from evalreg.targets.faults import UnreadableReturnError, failure_of
from evalreg.targets.loading import code_hash, import_function
from evalreg.targets.loops import OURS, in_thread, target_starter, timeout

_OFFERED = ("row", "conversation_id")


@dataclass(frozen=True)
class _Outcome:
    """What the function returned or raised. A `SystemExit` must not be raised on an event loop."""

    seconds: float
    returned: Any = None
    error: BaseException | None = None


class WorkingFolder:
    """The folder that one function has changed to. It is the current one only inside `with`.

    So its `os.chdir` cannot move the files that evalreg reads and writes. A process has one current
    folder, so ours returns when the last call of any function has left. Paths that evalreg uses
    while calls are in flight must therefore be absolute.
    """

    _lock: ClassVar = threading.Lock()
    _inside: ClassVar = 0
    _ours: ClassVar = ""

    def __init__(self) -> None:
        self._theirs: str | None = None

    def __enter__(self) -> None:
        with self._lock:
            if not WorkingFolder._inside:
                WorkingFolder._ours = os.getcwd()
                if self._theirs:
                    # It may have been a temporary folder.
                    with suppress(OSError):
                        os.chdir(self._theirs)
            WorkingFolder._inside += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            WorkingFolder._inside -= 1
            if WorkingFolder._inside:
                return
            try:
                current = os.getcwd()
            except OSError:
                current = None
            self._theirs = None if current == self._ours else current
            if current != self._ours:
                os.chdir(self._ours)


class Function:
    """Calls a function: an async one on an event loop, and any other on a thread."""

    def __init__(
        self,
        function: Callable[..., Any],
        timeout: float = DEFAULT_TIMEOUT,
        folder: WorkingFolder | None = None,
        module: ModuleType | None = None,
    ) -> None:
        self._function, self._timeout = function, timeout
        self._folder = folder or WorkingFolder()
        #: A hash of its code, as that is before the first call.
        self.code = code_hash(function, module)
        self._start: Callable[[Any], Future[None]] = target_starter()
        self._signature = _signature_of(function)
        #: The parameters, beside the messages, that it asks for by name.
        self._named = {
            name
            for name, each in self._signature.parameters.items()
            if name in _OFFERED and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        }
        self.takes_row = "row" in self._named
        self.takes_conversation_id = "conversation_id" in self._named
        others = (
            each for name, each in self._signature.parameters.items() if name not in self._named
        )
        #: The parameter that takes the messages.
        self._asked = next(others, None)
        self._is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))

    def reply(self, messages: list[Json], row: Json) -> Reply:
        """Make one call and wait for it, from any thread. Raises `TargetError` if it fails."""
        try:
            return OURS.start(self.ask(messages, row)).result()
        except (CallError, TimeoutError) as error:
            raise TargetError(str(error)) from None

    async def ask(
        self,
        messages: list[Json],
        row: Json,
        conversation_id: str = "",
        time_left: Callable[[float], float] = lambda _: 0,
    ) -> Reply:
        """Make one call. After the timeout, a coroutine is cancelled and a thread is abandoned."""
        try:
            with self._folder:
                async with timeout(self._timeout, time_left):
                    outcome = await self._call(self._bound(messages, row, conversation_id))
        except TimeoutError:
            raise TimeoutError(f"the target took longer than {self._timeout:g} s") from None
        if outcome.error is not None:
            raise failure_of(outcome.error)
        try:
            return replace(read_return(outcome.returned, messages), seconds=outcome.seconds)
        except UnfinishedReplyError as error:
            raise TargetError(str(error)) from None
        except UnreadableReplyError as error:
            raise UnreadableReturnError(str(error), type(outcome.returned)) from None

    def _bound(self, messages: list[Json], row: Json, conversation_id: str) -> Callable[[], Any]:
        """Return the function with its arguments, which are copies that it is free to change."""
        other = self._asked
        takes_text = other is not None and other.annotation in (str, "str")
        asked = as_one_text(messages) if takes_text else copy.deepcopy(messages)
        if not self._named:
            return partial(self._function, asked)
        bound = self._signature.bind_partial()
        if self.takes_row:
            bound.arguments["row"] = copy.deepcopy(row)
        if self.takes_conversation_id:
            bound.arguments["conversation_id"] = conversation_id or str(uuid.uuid4())
        if other and other.kind != other.VAR_KEYWORD:
            is_tuple = other.kind == other.VAR_POSITIONAL
            bound.arguments[other.name] = (asked,) if is_tuple else asked
        return partial(self._function, *bound.args, **bound.kwargs)

    async def _call(self, call: Callable[[], Any]) -> _Outcome:
        if self._is_async:
            return await self._on_its_loop(call)
        outcome = await in_thread(_called, call)
        if inspect.isawaitable(outcome.returned):
            rest = await self._on_its_loop(lambda: outcome.returned)
            return replace(rest, seconds=outcome.seconds + rest.seconds)
        return outcome

    async def _on_its_loop(self, call: Callable[[], Awaitable[Any]]) -> _Outcome:
        ended: Future[_Outcome] = Future()

        async def deliver() -> None:
            # If the calls block the loop, a task's own result would wait until all have ended.
            with suppress(InvalidStateError):
                ended.set_result(await _awaited(call))

        running = self._start(deliver())
        running.add_done_callback(lambda _: ended.cancel())
        try:
            return await asyncio.wrap_future(ended)
        finally:
            running.cancel()


def load_function(spec: str, base: Path, timeout: float = DEFAULT_TIMEOUT) -> Function:
    """Import `file.py:function`, relative to `base`, or `module:function`."""
    folder = WorkingFolder()
    with folder:
        function, module = import_function(spec, base)
        return Function(function, timeout, folder, module)


def missing_stand_in(name: str, stand_ins: Mapping[str, str]) -> EvalregError:
    """Return the refusal of a name that nothing stands in for."""
    hint = (
        f'add `"{name}" = "file.py:function"` under `[emulator.agents]` in evalreg.toml,'
        " or use `evalreg run` with a project"
    )
    if match := nearest(name, stand_ins):
        hint = f"did you mean `{match}`? If not, {hint}"
    return EvalregError(f"there is no stand-in for `{name}`, which is hosted in Foundry", hint)


def load_stand_in(
    name: str, stand_ins: Mapping[str, str], root: Path, timeout: float = DEFAULT_TIMEOUT
) -> Function:
    """Import the function that plays the agent or model `name`."""
    if name not in stand_ins:
        raise missing_stand_in(name, stand_ins)
    return load_function(stand_ins[name], root, timeout)


def _signature_of(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except (TypeError, ValueError):
        # Some functions that are written in C have none.
        return inspect.Signature()


def _called(call: Callable[[], Any]) -> _Outcome:
    started = time.perf_counter()
    try:
        returned = call()
    except BaseException as error:
        return _Outcome(time.perf_counter() - started, error=error)
    return _Outcome(time.perf_counter() - started, returned)


async def _awaited(call: Callable[[], Awaitable[Any]]) -> _Outcome:
    started = time.perf_counter()
    try:
        returned = await call()
    except BaseException as error:
        return _Outcome(time.perf_counter() - started, error=error)
    return _Outcome(time.perf_counter() - started, returned)
