"""Which server judges locally, and with which key."""

from __future__ import annotations

import os
import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from evalreg.config import STATE_FOLDER, Setting
from evalreg.endpoints import entra_scope, safe_url
from evalreg.errors import EvalregError

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from evalreg.config import Config, Environment
    from evalreg.definition import Json
    from evalreg.foundry.chat import ChatServer
    from evalreg.grading.judge.client import Judge

CONCURRENCY_VARIABLE = "EVALREG_JUDGE_CONCURRENCY"
MOST_CONCURRENCY = 256
_V1 = "/openai/v1"


@dataclass(frozen=True)
class ModelServer:
    """An OpenAI-style API, where it was set, and how to sign in: by Entra for `scope`, or `key`."""

    url: str
    origin: str
    denied_hint: str
    key: str | None = field(default=None, repr=False)
    scope: str | None = None

    @property
    def sign_in(self) -> str:
        return "Entra" if self.scope else "a key" if self.key else "no key"


def judge_choice(config: Config, environment: Environment) -> ModelServer | None:
    """Return the first server that is set: OpenAI-compatible, Azure OpenAI, or the project."""
    if given := config.variable("OPENAI_BASE_URL"):
        url = safe_url(given.value, given.origin)
        key = _key_beside(config, "OPENAI_BASE_URL", "OPENAI_API_KEY", given.value)
        hint = f"set OPENAI_API_KEY to this server's own key, written out beside {given.origin}"
        return ModelServer(url, given.origin, hint, key)
    if given := config.variable("AZURE_OPENAI_ENDPOINT"):
        url = safe_url(given.value, given.origin).removesuffix(_V1).removesuffix("/openai") + _V1
        key = _key_beside(config, "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", given.value)
        hint = (
            f"set AZURE_OPENAI_API_KEY to this resource's key, beside {given.origin}; or run"
            " `az login`, and ask for the role Cognitive Services OpenAI User"
        )
        by_entra = url.startswith("https:") and not key
        if by_entra:
            Setting(url, given.origin).refuse_entra_for_strangers("put its key beside it")
        scope = entra_scope(url, "cognitiveservices") if by_entra else None
        return ModelServer(url, given.origin, hint, key, scope)
    if environment.endpoint and not environment.is_local:
        return project_server(config, environment)
    return None


def project_server(config: Config, environment: Environment) -> ModelServer:
    """Return the API of the project's own models and agents."""
    url, origin = environment.require_endpoint() + _V1, "the project"
    if url.startswith("https:"):
        hint = "run `az login`, and ask for the role Foundry User on the Foundry account"
        return ModelServer(url, origin, hint, scope=entra_scope(url))
    token = config.token_for(environment.endpoint)
    hint = "set EVALREG_TOKEN to the token that `evalreg serve` prints"
    key = _sendable(token, "EVALREG_TOKEN") if token else None
    return ModelServer(url, origin, hint, key)


def _key_beside(config: Config, url_name: str, key_name: str, url: str) -> str | None:
    """Return the key that is set in the same place as this URL.

    A shell often holds a key for another server, and a checkout's `.env` must not attract it.
    """
    for place in (os.environ, config.dotenv):
        key = place.get(key_name, "").strip()
        if key and place.get(url_name, "").strip().rstrip("/") == url.rstrip("/"):
            return _sendable(key, key_name)
    return None


def _sendable(key: str, name: str) -> str:
    if not (key.isascii() and key.isprintable()):
        raise EvalregError(f"{name} holds a character that no key has", "copy the key again")
    return key


def _concurrency(config: Config) -> int | None:
    given = config.variable(CONCURRENCY_VARIABLE)
    if given and given.value not in map(str, range(1, MOST_CONCURRENCY + 1)):
        hint = f"use a whole number from 1 to {MOST_CONCURRENCY}"
        raise EvalregError(f"{given.origin} is not a number of calls", hint)
    return int(given.value) if given else None


class Connection:
    """Connects at the first request, so that a dry run loads no HTTP client."""

    def __init__(self, server: ModelServer) -> None:
        self._server = server
        self._lock = threading.Lock()
        self._chat: ChatServer | None = None

    def post(self, route: str, body: Json) -> Json:
        with self._lock:
            if self._chat is None:
                from evalreg.foundry.chat import ChatServer

                server = self._server
                self._chat = ChatServer(server.url, server.key, server.scope, server.denied_hint)
        return self._chat.post(route, body)

    def close(self) -> None:
        if self._chat:
            self._chat.close()


@contextmanager
def open_judge(
    config: Config, environment: Environment, note: Callable[[str], None]
) -> Iterator[Judge]:
    """Open the judge. Raises `EvalregError` if no server is set."""
    from evalreg.grading.judge.cache import ReplyCache
    from evalreg.grading.judge.client import Judge

    choice = judge_choice(config, environment)
    if choice is None:
        hint = (
            "set OPENAI_BASE_URL to an OpenAI-compatible server, such as http://localhost:8080/v1,"
            " or AZURE_OPENAI_ENDPOINT to an Azure OpenAI resource; or use a Foundry project"
        )
        raise EvalregError("no judge server is configured", hint)
    concurrency = _concurrency(config)
    cache = ReplyCache(config.root / STATE_FOLDER / "judge", config.state_folder)
    with closing(Connection(choice)) as connection:
        send = partial(connection.post, "chat/completions")
        with closing(Judge(choice.url, send, cache, concurrency, note)) as judge:
            yield judge
