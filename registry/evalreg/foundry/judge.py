"""Opening the local judge, over a connection to its server."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from evalreg.calls.model_servers import ModelServer, judge_choice
from evalreg.foundation.config import STATE_FOLDER, Config, Environment
from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.grading.judge.cache import ReplyCache
from evalreg.grading.judge.client import Judge

if TYPE_CHECKING:
    from evalreg.foundry.chat import ChatServer

CONCURRENCY_VARIABLE = "EVALREG_JUDGE_CONCURRENCY"
MOST_CONCURRENCY = 256


def _concurrency(config: Config) -> int | None:
    given = config.variable(CONCURRENCY_VARIABLE)
    if given and given.value not in map(str, range(1, MOST_CONCURRENCY + 1)):
        hint = f"use a whole number from 1 to {MOST_CONCURRENCY}"
        raise EvalregError(f"{given.origin} is not a number of calls", hint)
    return int(given.value) if given else None


class JudgeConnection:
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
    choice = judge_choice(config, environment)
    if choice is None:
        hint = (
            "set OPENAI_BASE_URL to an OpenAI-compatible server, such as http://localhost:8080/v1,"
            " or AZURE_OPENAI_ENDPOINT to an Azure OpenAI resource; or use a Foundry project"
        )
        raise EvalregError("no judge server is configured", hint)
    concurrency = _concurrency(config)
    cache = ReplyCache(config.root / STATE_FOLDER / "judge", config.state_folder)
    with closing(JudgeConnection(choice)) as connection:
        send = partial(connection.post, "chat/completions")
        with closing(Judge(choice.url, send, cache, concurrency, note)) as judge:
            yield judge
