"""Posting to a model server: OpenAI-compatible, Azure OpenAI, or a project's own."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx2

from evalreg.calls.backoff import CallError, timeouts
from evalreg.calls.refusals import followed
from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError, ServiceError
from evalreg.foundation.text import mended
from evalreg.foundation.version import __version__
from evalreg.foundry import network
from evalreg.foundry.replies import HttpReply

#: A local server answers one request at a time, so the others wait long in its queue.
TIMEOUT = 300
_HEADERS = {"Content-Type": "application/json", "User-Agent": f"evalreg/{__version__}"}
_NO_SUCH_MODEL = ("model_not_found", "unknown_model", "DeploymentNotFound")

_log = logging.getLogger("evalreg")


class ChatServer:
    """A model server, to which we sign in with an Entra token for `scope`, `key`, or nothing.

    It posts plain HTTP: the `openai` package would add whatever OPENAI_* variables hold.
    """

    def __init__(self, url: str, key: str | None, scope: str | None, denied_hint: str) -> None:
        self._url, self._key, self._denied_hint = url, key, denied_hint
        self._login = None
        if scope:
            from evalreg.foundry.login import AzureLogin

            self._login = AzureLogin(scope)
        self._trusted = network.ssl_context(url)
        self._clients = [network.http_client(url, self._trusted)]
        self._idle = list(self._clients)

    def close(self) -> None:
        for client in self._clients:
            client.close()

    def post(self, route: str, body: Json) -> Json:
        """Send one request, once, and return the reply's JSON.

        Raises `CallError` if this request failed, and `EvalregError` if any would.
        """
        _, content = self.exchange(route, body)
        with suppress(ValueError, RecursionError):
            if isinstance(data := json.loads(content), dict):
                return mended(data)
        message = f"{self._url}/{route} does not answer in JSON"
        raise EvalregError(message, "check the server's address")

    def exchange(self, route: str, body: Json) -> tuple[str, bytes]:
        """Send one request as `post` does, and return the reply's media type and content."""
        url = f"{self._url}/{route}"
        token = self._login.get_token().token if self._login else self._key
        headers = _HEADERS | ({"Authorization": f"Bearer {token}"} if token else {})
        timeout = httpx2.Timeout(TIMEOUT * timeouts.get(), connect=network.CONNECT_TIMEOUT)
        trace = {"trace": request.trace} if (request := followed.get()) else {}
        try:
            with self._client() as client:
                got = client.post(
                    url,
                    content=json.dumps(body),
                    headers=headers,
                    timeout=timeout,
                    extensions=trace,
                )
            reply = HttpReply(got.status_code, got.headers, got.content)
        except httpx2.HTTPError as error:
            reply = HttpReply(None, fault=repr(error))
        _log.debug("POST %s: %s", url, reply.status or "no reply")
        if not reply.is_success:
            raise self._failure(reply, url)
        return reply.headers.get("content-type", "").partition(";")[0].strip(), reply.content

    @contextmanager
    def _client(self) -> Iterator[httpx2.Client]:
        """Lend a client to one call. A shared one would look over all its connections each time."""
        try:
            client = self._idle.pop()
        except IndexError:
            client = network.http_client(self._url, self._trusted)
            self._clients.append(client)
        try:
            yield client
        finally:
            self._idle.append(client)

    def _failure(self, reply: HttpReply, url: str) -> Exception:
        if reply.status in (401, 403):
            # Servers quote the key that they refuse, whole or in part, so their words are left out.
            return EvalregError(f"{url} refused access ({reply.status})", self._denied_hint)
        failure = reply.failure(f"call {url}", write=False)
        if reply.status in (*range(300, 400), 404, 405) or failure.code in _NO_SUCH_MODEL:
            hint = "check the server's address, and the name of the deployment, model or agent"
            return ServiceError(failure.message, hint, status=reply.status)
        if failure.code == "insufficient_quota":
            return EvalregError(failure.message, "add credit, or use another server")
        return CallError(
            mended(failure.message),
            reply.status,
            reply.retry_after,
            timed_out="ReadTimeout" in reply.fault,
        )
