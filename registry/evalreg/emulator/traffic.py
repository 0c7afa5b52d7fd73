"""The calls that stand-ins have had. Each is a trace, and can be a stored response too."""

import uuid
from dataclasses import asdict, dataclass, field
from typing import Self

from evalreg.emulator.service import Service
from evalreg.foundation.definition import Json
from evalreg.foundry.wire import decode, encode
from evalreg.reply import Reply


@dataclass(frozen=True)
class AgentCall:
    """One call of an agent or a model: the messages that it was given, and its reply."""

    messages: list[Json]
    #: The reply, as a target run's `sample`.
    sample: Json
    agent: str | None = None
    version: str | None = None
    conversation: str | None = None
    #: Whether the project keeps the response, and so can find it by its id.
    stored: bool = False
    #: Whether the response belongs to a hosted agent's session, which the project cannot read.
    in_session: bool = False
    id: str = field(default_factory=lambda: f"resp_{uuid.uuid4().hex}")
    trace: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def failed(cls, messages: list[Json], agent: str, version: str) -> Self:
        """Return a call with no answer. The service reads any span that holds a question."""
        return cls(messages, Reply.of("").sample() | {"output_items": []}, agent, version)

    @property
    def agent_id(self) -> str:
        return f"{self.agent}:{self.version}"


class Traffic:
    """The stored calls, each with the moment at which it ended."""

    def __init__(self, service: Service) -> None:
        self._service, self._store = service, service.store

    def add(self, call: AgentCall) -> None:
        row = (call.id, call.trace, call.agent, self._service.now(), encode(asdict(call)))
        self._store.query("INSERT INTO calls VALUES (?, ?, ?, ?, ?)", *row)

    def response(self, response_id: str) -> AgentCall | None:
        body = self._store.value("SELECT body FROM calls WHERE id = ?", response_id)
        return None if body is None else AgentCall(**decode(body))

    def traces(self, agent: str | None, start: float, end: float) -> list[AgentCall]:
        """Return the calls of one agent, or of any, between two moments and in their order."""
        rows = self._store.query(
            "SELECT body FROM calls WHERE agent = coalesce(?, agent) AND moment >= ? AND moment < ?"
            " ORDER BY moment",
            *(agent, start, end),
        )
        return [AgentCall(**decode(body)) for (body,) in rows]
