"""Red teaming. Only the real service attacks, so a run gives scripted items or fails."""

from collections.abc import Iterator

from evalreg.emulator.protocol import (
    ASSET_PREFIX,
    AUTHOR,
    TEXT,
    Request,
    Response,
    Route,
    invalid,
    needs_project,
    not_found,
    shape,
)
from evalreg.emulator.service import Service
from evalreg.emulator.targets import TARGET
from evalreg.foundation.definition import Json
from evalreg.foundry.wire import encode

RED_TEAM = "azure_ai_red_team"
_PASCAL_CASE = {"type": "array", "items": TEXT | {"pattern": "^[A-Z][A-Za-z0-9]*$"}}
_GENERATOR = shape(
    ["type"],
    type={"enum": ["red_team", "red_team_seed_prompts", "red_team_taxonomy"]},
    attack_strategies=_PASCAL_CASE,
    num_turns={"type": "integer", "minimum": 1},
    source=shape(["id"], id=TEXT),
)
DATA_SOURCE = shape(
    ["target", "item_generation_params"], target=TARGET, item_generation_params=_GENERATOR
)
_INPUT = shape(
    ["type", "target", "riskCategories"],
    type={"const": "agent"},
    target=TARGET,
    riskCategories=_PASCAL_CASE,
)


class Taxonomies:
    def __init__(self, service: Service) -> None:
        self._service, self._store = service, service.store

    def routes(self) -> list[Route]:
        path = "/evaluationtaxonomies/{}"
        return [("PUT", path, self._create), ("GET", path, self._get)]

    def _create(self, request: Request, name: str) -> Response:
        request.require_preview()
        body = request.json(shape(["taxonomyInput"], taxonomyInput=_INPUT))
        identity = f"{ASSET_PREFIX}/evaluationtaxonomies/{name}/versions/1.0"
        taxonomy = {
            **dict.fromkeys(("displayName", "description", "tags", "properties")),
            "taxonomyCategories": [],
            **body,
            "id": identity,
            "name": name,
            "version": "1.0",
            "taxonomyInput": body["taxonomyInput"] | {"type": "Agent"},
            "systemData": {"createdAt": self._service.timestamp(), "createdBy": AUTHOR},
        }
        self._store.query(
            "REPLACE INTO taxonomies VALUES (?, ?, ?)", name, identity, encode(taxonomy)
        )
        return self._get(request, name)

    def _get(self, _request: Request, name: str) -> Response:
        if (body := self._store.value("SELECT body FROM taxonomies WHERE name = ?", name)) is None:
            raise not_found(f"The taxonomy `{name}`")
        return Response(200, body)


def check_run(service: Service, evaluation: Json, data_source: Json) -> None:
    if evaluation["data_source_config"].get("scenario") != "red_team":
        raise invalid("The eval's scenario is not `red_team`")
    generator = data_source["item_generation_params"]
    if generator["type"] == "red_team_taxonomy":
        identity = generator.get("source", {}).get("id")
        if not service.store.value("SELECT 1 FROM taxonomies WHERE id = ?", identity):
            raise not_found(f"The taxonomy `{identity}`")


def attack_items(service: Service) -> Iterator[Json]:
    """Yield what is particular to each output item. Unlike rows, attacks are counted from 1."""
    if service.faults.red_team_items is None:
        raise needs_project("Red teaming")
    for number, item in enumerate(service.faults.red_team_items, 1):
        yield item | {"id": str(number), "datasource_item_id": number, "datasource_item": {}}
