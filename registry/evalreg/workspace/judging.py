"""Which server judges on this machine, and with which key."""

from __future__ import annotations

import os
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from evalreg.endpoints import is_loopback, safe_url
from evalreg.errors import EvalregError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from openai import OpenAI

    from evalreg.config import Config
    from evalreg.definition import Json
    from evalreg.scoring.judge import Judge
    from evalreg.workspace.wiring import Wiring

CONCURRENCY_VARIABLE = "EVALREG_JUDGE_CONCURRENCY"
MOST_CONCURRENCY = 256
PROJECT_ACCESS_HINT = "run `az login`, and ask for the role Foundry User on the Foundry account"
_V1 = "/openai/v1"


@dataclass(frozen=True)
class JudgeChoice:
    """The server that judges, where that was set, and how it is signed in to."""

    url: str
    origin: str
    sign_in: str
    denied_hint: str
    key: str | None = field(default=None, repr=False)
    entra: bool = False
    is_project: bool = False


def judge_choice(wiring: Wiring) -> JudgeChoice | None:
    """Return the first server that is set: OpenAI-compatible, Azure OpenAI, or the project."""
    config, environment = wiring.config, wiring.environment
    if given := config.variable("OPENAI_BASE_URL"):
        url = safe_url(given.value, given.origin)
        key = _key_beside(config, "OPENAI_BASE_URL", "OPENAI_API_KEY", given.value)
        hint = f"set OPENAI_API_KEY to this server's key, beside {given.origin}"
        return JudgeChoice(url, given.origin, "OPENAI_API_KEY" if key else "no key", hint, key)
    if given := config.variable("AZURE_OPENAI_ENDPOINT"):
        url = safe_url(given.value, given.origin).removesuffix(_V1).removesuffix("/openai") + _V1
        key = _key_beside(config, "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", given.value)
        entra = not key and not is_loopback(url)
        sign_in = "AZURE_OPENAI_API_KEY" if key else "Entra" if entra else "no key"
        hint = (
            f"set AZURE_OPENAI_API_KEY to this resource's key, beside {given.origin}; or run"
            " `az login`, and ask for the role Cognitive Services OpenAI User"
        )
        return JudgeChoice(url, given.origin, sign_in, hint, key, entra)
    if environment.endpoint and not environment.is_local:
        url, origin = environment.endpoint.value + _V1, environment.endpoint.origin
        return JudgeChoice(url, origin, "as the project", PROJECT_ACCESS_HINT, is_project=True)
    return None


def _key_beside(config: Config, url_name: str, key_name: str, url: str) -> str | None:
    """Return the key that is set in the same place as this URL.

    A shell often holds a key for another server, and a checkout's `.env` must not attract it.
    """
    for place in (os.environ, config.dotenv):
        key = place.get(key_name, "").strip()
        if key and place.get(url_name, "").strip().rstrip("/") == url.rstrip("/"):
            if not (key.isascii() and key.isprintable()):
                message = f"{key_name} holds a line break or a character that no key has"
                raise EvalregError(message, "copy the key again")
            return key
    return None


def _concurrency(config: Config, default: int) -> int:
    given = config.variable(CONCURRENCY_VARIABLE)
    if given and given.value not in map(str, range(1, MOST_CONCURRENCY + 1)):
        hint = f"use a whole number from 1 to {MOST_CONCURRENCY}"
        raise EvalregError(f"{given.origin} is not a number of calls", hint)
    return int(given.value) if given else default


class _Connection:
    """Connects at the first request, so that a pass served from the cache never loads the SDK."""

    def __init__(self, wiring: Wiring, choice: JudgeChoice, stack: ExitStack) -> None:
        self._wiring, self._choice, self._stack = wiring, choice, stack
        self._lock = threading.Lock()
        self._client: OpenAI | None = None

    def send(self, body: Json) -> Json:
        choice = self._choice
        with self._lock:
            from evalreg.foundry import chat

            if self._client is None and choice.is_project:
                self._client = self._wiring.project().openai()
            elif self._client is None:
                opened = chat.connect(choice.url, choice.key, entra=choice.entra)
                self._client = self._stack.enter_context(opened)
        return chat.post(self._client, "chat/completions", body, denied_hint=choice.denied_hint)


@contextmanager
def open_judge(wiring: Wiring) -> Iterator[Judge]:
    """Open the judge. Raises `EvalregError` where no server is set."""
    from evalreg.scoring.judge import DEFAULT_CONCURRENCY, Judge
    from evalreg.scoring.reply_cache import ReplyCache

    choice = judge_choice(wiring)
    if choice is None:
        hint = (
            "set OPENAI_BASE_URL to an OpenAI-compatible server, such as http://localhost:8080/v1,"
            " or AZURE_OPENAI_ENDPOINT to an Azure OpenAI resource; or use a Foundry project"
        )
        raise EvalregError("no judge server is configured", hint)
    concurrency = _concurrency(wiring.config, DEFAULT_CONCURRENCY)
    cache = ReplyCache(wiring.config.state_folder() / "judge")
    with ExitStack() as stack:
        judge = Judge(choice.url, _Connection(wiring, choice, stack).send, cache, concurrency)
        try:
            yield judge
        finally:
            judge.close()
