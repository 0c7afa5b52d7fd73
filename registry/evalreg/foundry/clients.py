"""The two SDK clients, set up to send each request once, and only to the project."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

import httpx2
from azure.core import PipelineClient
from azure.core.exceptions import AzureError, HttpResponseError
from azure.core.pipeline import PipelineRequest, PipelineResponse, policies
from azure.core.rest import HttpRequest

from evalreg.foundation.endpoints import entra_scope
from evalreg.foundation.errors import ServiceError
from evalreg.foundation.version import __version__
from evalreg.foundry import network
from evalreg.foundry.login import AzureLogin, FixedToken
from evalreg.foundry.replies import HttpReply

# These take most of a second to load, and reading a listing needs neither.
if TYPE_CHECKING:
    from azure.ai.projects import AIProjectClient
    from openai import OpenAI

PREVIEW_HEADER = {"Foundry-Features": "Evaluations=V1Preview"}
_USER_AGENT = f"evalreg/{__version__}"

_log = logging.getLogger("evalreg")


def segment(name: str) -> str:
    """Return `name` as one part of a URL's path."""
    return quote(_routable(name), safe="")


def _routable(name: str) -> str:
    """Refuse what quoting cannot make safe: `..` would lead to another route."""
    if not name.strip(".") or not name.isprintable():
        raise ServiceError(f"`{name}` cannot name anything in a project", "check the name")
    return name


def log_reply(method: str, url: str, status: int) -> None:
    """Log a request without its query, which can hold a signature."""
    _log.debug("%s %s: %s", method, url.partition("?")[0], status)


def reply_of(error: AzureError) -> HttpReply:
    """Return the reply behind one of the Azure SDKs' exceptions."""
    response: Any = error.response if isinstance(error, HttpResponseError) else None
    if response is None:
        return HttpReply(None, fault=str(error))
    # The storage SDK has the older kind of response, whose errors are told in headers.
    return HttpReply(response.status_code, response.headers, getattr(response, "content", b""))


class _Authorize(policies.SansIOHTTPPolicy[Any, Any]):
    def __init__(self, headers: Callable[[], dict[str, str]]) -> None:
        self._headers = headers

    def on_request(self, request: PipelineRequest[Any]) -> None:
        request.http_request.headers.update(self._headers())

    def on_response(
        self, request: PipelineRequest[Any], response: PipelineResponse[Any, Any]
    ) -> None:
        sent, received = request.http_request, response.http_response
        log_reply(sent.method, sent.url, received.status_code)
        received.read()


class Clients:
    """`AIProjectClient`, and the `openai` client that it makes."""

    def __init__(self, endpoint: str, token: str | None) -> None:
        self.endpoint = endpoint
        is_azure = urlsplit(endpoint).scheme == "https"
        self.login = AzureLogin(entra_scope(endpoint)) if is_azure else FixedToken(token)
        self._open = ExitStack()
        self._guard = threading.RLock()
        self._sdk: AIProjectClient | None = None
        self._openai: OpenAI | None = None
        # No retry policy: the SDK would repeat a create, which has no idempotency key.
        # No redirect policy: the token goes to this endpoint alone.
        self._policies: list[Any] = [
            policies.RequestIdPolicy(),
            policies.UserAgentPolicy(user_agent=_USER_AGENT, sdk_moniker="ai-projects"),
            _Authorize(self._authorization),
        ]
        self._transport = network.azure_transport(endpoint)
        self._pages: PipelineClient[Any, Any] = self._open.enter_context(
            PipelineClient(endpoint, policies=self._policies, transport=self._transport)
        )

    @property
    def sdk(self) -> AIProjectClient:
        """The project's client, made on first use. It shares the pages' connections."""
        with self._guard:
            if self._sdk is None:
                from azure.ai.projects import AIProjectClient

                self._sdk = AIProjectClient(
                    self.endpoint, self.login, policies=self._policies, transport=self._transport
                )
            return self._sdk

    def close(self) -> None:
        self._open.close()

    def call(
        self, operation: Callable[..., Any], *arguments: Any, has_body: bool = True
    ) -> HttpReply:
        """Call an operation of `sdk`, and return the reply unparsed: models drop unknown fields."""
        try:
            response = operation(
                *(_routable(each) if isinstance(each, str) else each for each in arguments),
                headers=dict(PREVIEW_HEADER),
                cls=lambda exchange, *_: exchange.http_response,
                **({"stream": True} if has_body else {}),
            )
        except AzureError as error:
            return reply_of(error)
        return HttpReply(response.status_code, response.headers, response.content)

    def get(self, path: str, query: str) -> HttpReply:
        """Read a page of a listing."""
        request = HttpRequest("GET", f"{self.endpoint}{path}?{query}", headers=PREVIEW_HEADER)
        try:
            response = self._pages.send_request(request)
        except AzureError as error:
            return reply_of(error)
        return HttpReply(response.status_code, response.headers, response.content)

    def call_openai(self, method: str, path: str, content: bytes | None = None) -> HttpReply:
        """Send a request to the evals API. Its typed methods are deprecated, and slow on rows."""
        client = self._evals_client()
        from openai import APIConnectionError, APIStatusError

        options = {"content": content} if method == "POST" else {}
        try:
            response = getattr(client, method.lower())(path, cast_to=httpx2.Response, **options)
        except APIStatusError as error:
            response = error.response
        except APIConnectionError as error:
            return HttpReply(None, fault=repr(error.__cause__ or error))
        return HttpReply(response.status_code, response.headers, response.content)

    def _evals_client(self) -> OpenAI:
        with self._guard:
            if self._openai is None:
                http_client = self._open.enter_context(network.http_client(self.endpoint))
                http_client.event_hooks = {"request": [self._sign], "response": [_log_response]}
                self._openai = self.sdk.get_openai_client(
                    # Called before each request, so a failed login is raised as itself.
                    api_key=lambda: self.login.get_token().token or "none",
                    http_client=http_client,
                    max_retries=0,
                )
            return self._openai

    def _authorization(self) -> dict[str, str]:
        token = self.login.get_token().token
        return {"Authorization": f"Bearer {token}"} if token else {}

    def _sign(self, request: httpx2.Request) -> None:
        """Replace every header: OPENAI_* variables can add some that are for another server."""
        request.headers.clear()
        request.headers.update(
            {
                "Host": request.url.netloc.decode(),
                "Accept": "application/json",
                "Accept-Encoding": "gzip",
                "User-Agent": _USER_AGENT,
                **self._authorization(),
            }
        )
        if request.method == "POST":
            length = str(len(request.content))
            request.headers.update({"Content-Type": "application/json", "Content-Length": length})


def _log_response(response: httpx2.Response) -> None:
    log_reply(response.request.method, str(response.request.url), response.status_code)
