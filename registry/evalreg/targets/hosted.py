"""An agent or a model in a project, as a function from messages to the reply."""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol
from urllib.parse import quote

from evalreg.calls.backoff import CallError
from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import shorten
from evalreg.reply import Reply, UnreadableReplyError
from evalreg.reply.history import as_response_input
from evalreg.reply.returned import read_return
from evalreg.suite.target import Target, TargetError
from evalreg.targets.loops import in_thread

#: The service's refusal of a hosted agent that is asked by reference names this.
_ENDPOINT_ONLY = "through the agent endpoint"
#: The invocations protocol leaves the reply's form to the agent. These keys often hold its words.
_OTHER_TEXT_KEYS = ("reply", "answer", "message", "output", "text", "result")


class Server(Protocol):
    """A project. Each method sends one request to a route under its endpoint."""

    def post(self, route: str, body: Json) -> Json: ...

    def exchange(self, route: str, body: Json) -> tuple[str, bytes]:
        """Return the reply's media type and its content."""


class Hosted:
    """Asks a model, a prompt agent, or a hosted agent on either of its protocols.

    `served` returns the versions among which an agent's own endpoint chooses.
    """

    def __init__(
        self, target: Target, server: Server, served: Callable[[str], frozenset[str]]
    ) -> None:
        self._target, self._server, self._served = target, server, served
        self._endpoint = f"agents/{quote(target.agent or '', safe='')}/endpoint/protocols"
        self._has_own_endpoint = False
        self._looking = threading.Lock()

    async def ask(self, messages: list[Json], row: Json) -> Reply:
        return await in_thread(self._reply, messages)

    def _reply(self, messages: list[Json]) -> Reply:
        """Return the reply. Raises `TargetError` if it is not whole."""
        if self._target.model:
            ask = self._ask_model
        else:
            ask = self._ask_agent if self._target.body is None else self._invoke
        started = time.perf_counter()
        try:
            return replace(ask(messages), seconds=time.perf_counter() - started)
        except UnreadableReplyError as error:
            raise TargetError(str(error)) from None
        except (LookupError, TypeError, AttributeError):
            raise TargetError("the reply is not in the form of OpenAI's API") from None

    def _ask_model(self, messages: list[Json]) -> Reply:
        body = {"model": self._target.model, "messages": messages, **self._target.sampling}
        completion = self._server.post("openai/v1/chat/completions", body)
        return read_return({"choices": completion["choices"], "usage": completion.get("usage")})

    def _ask_agent(self, messages: list[Json]) -> Reply:
        # A response that is stored could set off the project's rules for production traffic.
        body = {"input": list(as_response_input(messages)), "store": False}
        response = self._respond(body)
        own = {key: response.get(key) for key in ("error", "incomplete_details", "usage")}
        whole = {"object": "response", "status": response["status"], "output": response["output"]}
        return read_return(whole | own)

    def _respond(self, body: Json) -> Json:
        """Ask by reference, which can name a version, unless the agent is known to be hosted."""
        if not self._has_own_endpoint:
            reference = self._target.payload() | {"type": "agent_reference"}
            try:
                return self._server.post(
                    "openai/v1/responses", body | {"agent_reference": reference}
                )
            except CallError as error:
                if error.status != 400 or _ENDPOINT_ONLY not in str(error):
                    raise
            self._use_own_endpoint()
        try:
            return self._server.post(f"{self._endpoint}/openai/responses?api-version=v1", body)
        except EvalregError as error:
            if getattr(error, "status", None) != 404:
                raise
            hint = (
                "if the agent speaks only the invocations protocol, give a suite whose `[target]`"
                ' has its request, such as `input = { message = "{{item.query}}" }`'
            )
            raise EvalregError(error.message, hint) from None

    def _invoke(self, messages: list[Json]) -> Reply:
        """Send the agent's own request, which is the text of the one message."""
        self._use_own_endpoint()
        route = f"{self._endpoint}/invocations?api-version=v1"
        media_type, content = self._server.exchange(route, json.loads(messages[-1]["content"]))
        try:
            body = content.decode() if media_type == "text/plain" else json.loads(content)
        except (ValueError, RecursionError):
            raise TargetError(
                f"the agent's reply is `{media_type}`, and not JSON or text"
            ) from None
        return read_return(_with_text(body))

    def _use_own_endpoint(self) -> None:
        """Refuse a version that the agent's endpoint would not reach, as a request names none."""
        name, version = str(self._target.agent), self._target.version
        if version is not None and not self._has_own_endpoint:
            with self._looking:
                served = self._served(name)
            if served != {str(version)}:
                versions = " or ".join(sorted(served))
                message = f"the endpoint of `{name}` answers with version {versions}, not {version}"
                raise EvalregError(message, "leave the version out, or route the endpoint to it")
        self._has_own_endpoint = True


def _with_text(body: Any) -> Any:
    """Return an invocation's reply with its words under `output_text`, if one key holds them."""
    if not isinstance(body, dict):
        return body
    if body.get("error"):
        raise TargetError(f"the agent answered with an error: {shorten(str(body['error']), 600)}")
    texts = [body[key] for key in _OTHER_TEXT_KEYS if isinstance(body.get(key), str)]
    is_unread = not body.keys() & {"output_text", "content", "response"}
    return body | {"output_text": texts[0]} if is_unread and len(texts) == 1 else body
