"""Agents: the stand-ins of the configuration, and those that a script creates."""

from dataclasses import dataclass

from evalreg.emulator.protocol import TEXT, Request, Response, Route, answer, not_found, shape
from evalreg.emulator.service import Service
from evalreg.emulator.store import Records
from evalreg.foundation.definition import Json

PROMPT = "prompt"
INVOCATIONS = "invocations"
_DEFINITION = shape(
    ["kind"],
    kind={"enum": [PROMPT, "hosted", "workflow", "external", "voice"]},
    model=TEXT,
    tools={"type": "array", "items": shape()},
    protocol_versions={"type": "array", "items": shape(["protocol"], protocol=TEXT)},
)


@dataclass(frozen=True)
class PlayedAgent:
    """One version of an agent, and the name of the stand-in that answers for it."""

    name: str
    version: str
    definition: Json
    stand_in: str

    @property
    def kind(self) -> str:
        return str(self.definition["kind"])

    @property
    def protocols(self) -> list[str]:
        """The protocols that its own endpoint speaks."""
        if self.kind == PROMPT:
            return ["responses"]
        return [each["protocol"] for each in self.definition.get("protocol_versions", [])]

    def with_instructions(self, messages: list[Json]) -> list[Json]:
        """Return the messages after the agent's instructions, if it has any."""
        instructions = self.definition.get("instructions")
        return (
            [{"role": "system", "content": instructions}, *messages] if instructions else messages
        )


class AgentRoutes:
    """The project's agents.

    A stand-in is version 1 of the agent of its name. A record holds the `versions` after it.
    """

    def __init__(self, service: Service) -> None:
        self._service = service
        self._records = Records(service.store, "agent")

    def routes(self) -> list[Route]:
        return [
            ("GET", "/agents/{}", self._get),
            ("DELETE", "/agents/{}", self._delete),
            ("POST", "/agents/{}/versions", self._create_version),
            ("GET", "/agents/{}/versions/{}", self._get_version),
            ("DELETE", "/agents/{}/versions/{}", self._delete_version),
        ]

    def find(self, name: str, version: str | None = None) -> PlayedAgent | None:
        """Return a version, by default the newest. A stand-in answers for any version."""
        versions = self._versions(name)
        has_stand_in = name in self._service.agents
        matching = [each for each in versions if version in (None, each["version"])]
        if not matching and not has_stand_in:
            return None
        entry = (matching or versions)[-1]
        stand_in = name if has_stand_in else entry["definition"].get("model", name)
        return PlayedAgent(name, version or entry["version"], entry["definition"], stand_in)

    def _versions(self, name: str) -> list[Json]:
        created = self._created(name)
        if name not in self._service.agents:
            return created
        definition: Json = {"kind": PROMPT, "model": name}
        if protocols := self._service.hosted.get(name):
            records = [{"protocol": each, "version": "1.0.0"} for each in protocols]
            definition = {"kind": "hosted", "protocol_versions": records}
        return [_version(name, 1, {"definition": definition}, 0), *created]

    def _created(self, name: str) -> list[Json]:
        return list((self._records.get(name) or {}).get("versions", []))

    def _existing(self, name: str, version: str | None = None) -> Json:
        matching = [each for each in self._versions(name) if version in (None, each["version"])]
        if not matching:
            raise not_found(f"The agent `{name}`" + (f", version {version}," if version else ""))
        return matching[-1]

    def _get(self, _request: Request, name: str) -> Response:
        versions = {"latest": self._existing(name)}
        return answer({"object": "agent", "id": name, "name": name, "versions": versions})

    def _get_version(self, _request: Request, name: str, version: str) -> Response:
        return answer(self._existing(name, version))

    def _create_version(self, request: Request, name: str) -> Response:
        body = request.json(shape(["definition"], definition=_DEFINITION))
        with self._service.store.transaction():
            number = max((int(each["version"]) for each in self._versions(name)), default=0) + 1
            entry = _version(name, number, body, self._service.now())
            self._records.put(name, {"versions": [*self._created(name), entry]})
        return answer(entry)

    def _delete(self, _request: Request, name: str) -> Response:
        self._existing(name)
        self._records.delete(name)
        return answer({"object": "agent.deleted", "name": name, "deleted": True})

    def _delete_version(self, _request: Request, name: str, version: str) -> Response:
        with self._service.store.transaction():
            self._existing(name, version)
            kept = [each for each in self._created(name) if each["version"] != version]
            self._records.put(name, {"versions": kept})
        gone = {"name": name, "version": version, "deleted": True}
        return answer({"object": "agent.version.deleted", **gone})


def _version(name: str, number: int, body: Json, created: float) -> Json:
    return {
        "metadata": {},
        **body,
        "object": "agent.version",
        "id": f"{name}:{number}",
        "name": name,
        "version": str(number),
        "created_at": int(created),
        "status": "active",
    }
