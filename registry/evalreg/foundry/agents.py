"""A project's agents, as far as evalreg needs to know them."""

from dataclasses import dataclass
from functools import partial

from evalreg.foundation.definition import Json
from evalreg.foundry.connection import Connection
from evalreg.foundry.replies import unexpected


@dataclass(frozen=True)
class Agent:
    """The newest version of an agent."""

    name: str
    version: str
    #: `prompt`, `hosted`, `workflow`, `external` or `voice`.
    kind: str
    #: How a hosted agent is called, such as `responses` and `invocations`.
    protocols: tuple[str, ...] = ()
    #: The versions to which its own endpoint sends calls.
    served: frozenset[str] = frozenset()


class Agents:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get(self, name: str) -> Agent | None:
        """Return the agent, or None if the project has none of that name."""
        action, clients = f"read the agent `{name}`", self._connection.clients
        found = self._connection.find(action, partial(clients.call, clients.sdk.agents.get, name))
        if found is None:
            return None
        try:
            latest = found["versions"]["latest"]
            definition = latest["definition"]
            protocols = tuple(
                each["protocol"] for each in definition.get("protocol_versions") or ()
            )
            version = str(latest["version"])
            return Agent(name, version, definition["kind"], protocols, _served(found, version))
        except (LookupError, TypeError, AttributeError):
            raise unexpected(action, "does not describe an agent") from None


def _served(agent: Json, newest: str) -> frozenset[str]:
    selector = (agent.get("agent_endpoint") or {}).get("version_selector") or {}
    rules = selector.get("version_selection_rules") or ()
    named = {str(each["agent_version"]) for each in rules if each.get("traffic_percentage") != 0}
    return frozenset(newest if each == "@latest" else each for each in named or {newest})
