"""Requests to a project: when to repeat one, and how to read a listing to its end."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from evalreg.calls import backoff
from evalreg.foundation.definition import Json
from evalreg.foundation.endpoints import is_loopback
from evalreg.foundation.errors import ServiceError
from evalreg.foundry.clients import Clients
from evalreg.foundry.replies import HttpReply, unexpected
from evalreg.foundry.timing import EMULATOR_HEADER, ServerClock, Timing
from evalreg.foundry.wire import decode

PAGE_SIZE = 100
READ_ATTEMPTS = 5
THROTTLED_ATTEMPTS = 8
#: A service that asks for a longer pause than this is reported, not waited for.
LONGEST_PAUSE = 300.0

_log = logging.getLogger("evalreg")

Send = Callable[[], HttpReply]


class Connection:
    """The requests to one project. Each `action` completes the sentence "could not …"."""

    def __init__(self, clients: Clients) -> None:
        self.clients = clients
        self.clock = ServerClock()
        self._on_loopback = is_loopback(clients.endpoint)
        self.timing = Timing(backoff=0.05) if self._on_loopback else Timing()

    def read(self, action: str, send: Send) -> Json:
        """Return the JSON answer to a request that is safe to repeat."""
        return _document(action, self.attempt(action, send, write=False), write=False)

    def find(self, action: str, send: Send) -> Json | None:
        """Read, giving None for a 404. No other failure means that a thing is absent."""
        try:
            return self.read(action, send)
        except ServiceError as error:
            if error.status == 404:
                return None
            raise

    def write(self, action: str, send: Send) -> Json:
        """Return the JSON answer to a request that is repeated only if a 429 refused it."""
        return _document(action, self.attempt(action, send, write=True), write=True)

    def attempt(self, action: str, send: Send, *, write: bool) -> HttpReply:
        """Return the successful reply. Raises `ServiceError` if there is none."""
        refused: list[HttpReply] = []

        def send_once() -> HttpReply:
            reply = send()
            self._observe(reply)
            if not reply.is_success:
                refused.append(reply)
                raise reply.failure(action, write=write)
            return reply

        def pause_after(error: ServiceError, failures: int) -> float | None:
            if not refused:
                # The request was never sent, as when the login fails.
                return None
            reply = refused.pop()
            pause = self._pause(reply, failures, write=write)
            if pause is not None:
                _log.debug("trying again in %.1f s to %s", pause, action)
            elif error.outcome_unknown and 0 < (asked := reply.retry_after or 0) <= LONGEST_PAUSE:
                # The caller looks for this write next, and sends it again if it is absent.
                backoff.sleep(asked)
            return pause

        return backoff.repeat(send_once, pause_after)

    def pages(
        self, action: str, path: str, *, may_lack: bool = False, **filters: object
    ) -> Iterator[list[Json]]:
        """Yield each page of a listing. With `may_lack`, a 404 for the first means no entries."""
        query: dict[str, object] = {"api-version": "v1", **filters}
        fetch, seen = self.find if may_lack else self.read, set()
        while (encoded := urlencode(query, quote_via=quote)) not in seen:
            seen.add(encoded)
            page = fetch(action, partial(self.clients.get, path, encoded))
            if page is None:
                return
            yield entries(action, page, "value")
            if not page.get("nextLink"):
                return
            # Only the link's query is used, so that the token can follow it nowhere.
            query |= dict(parse_qsl(urlsplit(str(page["nextLink"])).query))
            fetch = self.read
        raise unexpected(action, "links back to a page that was already read")

    def _pause(self, reply: HttpReply, tries: int, *, write: bool) -> float | None:
        """Return how long to wait before the next try, or None if there is to be none."""
        if reply.status == 429:
            allowed = THROTTLED_ATTEMPTS
        else:
            allowed = READ_ATTEMPTS if reply.is_inconclusive and not write else 1
        pause = backoff.delay(self.timing.backoff, tries, reply.retry_after)
        return pause if tries < allowed and pause <= LONGEST_PAUSE else None

    def _observe(self, reply: HttpReply) -> None:
        if self._on_loopback and (announced := reply.headers.get(EMULATOR_HEADER)):
            with suppress(ValueError, TypeError):
                now, *figures = map(float, announced.split())
                self.timing = Timing(*figures)
                self.clock.set(now)
        elif reply.is_success and (date := reply.date):
            self.clock.set(date.timestamp())


def entries(action: str, page: Json, key: str) -> list[Json]:
    """Return a page's entries. A page without them is a failure, and not an empty listing."""
    listed = page.get(key)
    if not isinstance(listed, list) or not all(isinstance(entry, dict) for entry in listed):
        raise unexpected(action, f"has no list of objects under `{key}`")
    return listed


def text_field(action: str, document: Json, key: str, *, write: bool = False) -> str:
    """Return a field without which the reply is of no use."""
    value = document.get(key)
    if not isinstance(value, str | int) or value == "":
        raise unexpected(action, f"has no `{key}`", write=write)
    return str(value)


def _document(action: str, reply: HttpReply, *, write: bool) -> Json:
    with suppress(ValueError):
        if isinstance(document := decode(reply.content), dict):
            return document
    raise unexpected(action, "is not a JSON object", write=write)
