"""Which exceptions of the team's function are a server's passing fault, and which are a crash.

Libraries are known by their classes' names, so that none has to be imported.
"""

import traceback
from typing import Any

from evalreg.calls.backoff import CallError
from evalreg.calls.header_times import retry_after
from evalreg.suite.target import TargetError

#: The exceptions for a failed connection, each with the package that defines it.
_NO_REPLY = {
    ("builtins", "ConnectionError"),
    ("socket", "gaierror"),
    ("http", "IncompleteRead"),
    ("openai", "APIConnectionError"),
    ("anthropic", "APIConnectionError"),
    *(
        (package, name)
        for package in ("httpx", "httpx2")
        for name in ("NetworkError", "TimeoutException", "RemoteProtocolError")
    ),
    ("requests", "ConnectionError"),
    ("requests", "Timeout"),
    ("requests", "ChunkedEncodingError"),
    ("aiohttp", "ClientConnectionError"),
    ("azure", "ServiceRequestError"),
    ("azure", "ServiceResponseError"),
    ("azure", "IncompleteReadError"),
}


class UnreadableReturnError(TargetError):
    """The function returned a value that cannot be read. `kind` names its type."""

    def __init__(self, message: str, kind: type) -> None:
        super().__init__(message)
        self.kind = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")


def failure_of(error: BaseException) -> CallError | TargetError:
    """Return the function's exception as ours: a `CallError` if another call may fare better."""
    # The first frame is evalreg's own.
    frames = error.__traceback__ and error.__traceback__.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames, limit=-10))
    message = text.encode("utf-8", "backslashreplace").decode().rstrip()
    if fault := _passing_fault(error, depth=10):
        return CallError(message, _status(fault), retry_after(_headers(fault)))
    return TargetError(message)


def _passing_fault(error: BaseException | None, depth: int) -> BaseException | None:
    """Return the throttling, 5xx or failed connection that is this error, or its stated cause."""
    if error is None or not depth:
        return None
    if isinstance(error, BaseExceptionGroup):
        faults = [_passing_fault(each, depth - 1) for each in error.exceptions]
        return faults[0] if all(faults) else None
    if status := _status(error):
        # OpenAI also answers 429 if the account is out of credit, which no wait mends.
        is_throttling = status == 429 and _attribute(error, "code") != "insufficient_quota"
        return error if is_throttling or status >= 500 else None
    classes = {(each.__module__.partition(".")[0], each.__name__) for each in type(error).__mro__}
    if classes & _NO_REPLY:
        return error
    if ("urllib", "URLError") in classes:
        reason = _attribute(error, "reason")
        is_network = isinstance(reason, OSError) and not isinstance(reason, FileNotFoundError)
        return error if is_network else None
    return _passing_fault(error.__cause__, depth - 1)


def _status(error: BaseException) -> int | None:
    for holder in (error, _attribute(error, "response")):
        for name in ("status_code", "status"):
            status = _attribute(holder, name)
            if isinstance(status, int) and 400 <= status < 600:
                return int(status)
    return None


def _headers(error: BaseException) -> dict[str, str]:
    for holder in (_attribute(error, "response"), error):
        if items := _attribute(_attribute(holder, "headers"), "items"):
            return {str(name).lower(): str(value) for name, value in items()}
    return {}


def _attribute(holder: object, name: str) -> Any:
    try:
        return getattr(holder, name)
    except Exception:
        # It may be a property of the team's own class, which can raise anything.
        return None
