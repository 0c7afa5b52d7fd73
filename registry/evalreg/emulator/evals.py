"""The routes of evals: named lists of criteria, which runs are started from."""

import uuid

from evalreg.emulator import criteria
from evalreg.emulator.catalog import CatalogRoutes
from evalreg.emulator.protocol import (
    AUTHOR,
    OPTIONAL_TEXT,
    TEXT,
    Request,
    Response,
    Route,
    answer,
    cursor_page,
    not_found,
    shape,
)
from evalreg.emulator.rows import row_validator
from evalreg.emulator.service import Service
from evalreg.foundation.definition import Json
from evalreg.foundry.wire import decode, encode

EVALS_PATH = "/openai/v1/evals"
METADATA: Json = {
    "type": ["object", "null"],
    "maxProperties": 16,
    "propertyNames": {"maxLength": 64},
    "additionalProperties": TEXT | {"maxLength": 512},
}
_CONFIG = shape(["type"], type={"enum": ["custom", "azure_ai_source"]}) | {
    "if": shape(type={"const": "custom"}),
    "then": shape(["item_schema"], item_schema=shape()),
    "else": shape(["scenario"], scenario=TEXT),
}
_EDITABLE = {"name": OPTIONAL_TEXT, "metadata": METADATA}
_CREATE = shape(
    ["data_source_config", "testing_criteria"],
    data_source_config=_CONFIG,
    testing_criteria={"type": "array", "items": criteria.SCHEMA},
    **_EDITABLE,
)


class EvalRoutes:
    def __init__(self, service: Service, catalog: CatalogRoutes) -> None:
        self._service, self._store, self._catalog = service, service.store, catalog

    def routes(self) -> list[Route]:
        return [
            ("GET", EVALS_PATH, self._list),
            ("POST", EVALS_PATH, self._create),
            ("GET", EVALS_PATH + "/{}", self._get),
            ("POST", EVALS_PATH + "/{}", self._update),
            ("DELETE", EVALS_PATH + "/{}", self._delete),
        ]

    def find(self, eval_id: str) -> Json:
        if (body := self._store.value("SELECT body FROM evals WHERE id = ?", eval_id)) is None:
            raise not_found(f"The eval `{eval_id}`")
        evaluation: Json = decode(body)
        return evaluation

    def _list(self, request: Request) -> Response:
        listed, has_more = records_page(self._service, request, "evals")
        return cursor_page(map(encode, listed), [each["id"] for each in listed], has_more)

    def _get(self, _request: Request, eval_id: str) -> Response:
        return answer(self.find(eval_id))

    def _create(self, request: Request) -> Response:
        body = request.json(_CREATE)
        config, given = body["data_source_config"], body["testing_criteria"]
        resolved = criteria.resolve(given, self._catalog, self._service.faults.listing_lag)
        properties = {"evals_run_type": "azure_ai"}
        if config["type"] == "custom":
            row_validator(config["item_schema"])
            criteria.check(resolved)
        else:
            properties["evals_scenario"] = config["scenario"]
        now = int(self._service.now())
        evaluation = {
            "object": "eval",
            "id": f"eval_{uuid.uuid4().hex}",
            "created_at": now,
            "modified_at": now,
            "created_by": AUTHOR,
            "name": body.get("name") or "",
            "metadata": body.get("metadata") or {},
            "properties": properties,
            "data_source_config": _echo_config(config),
            "testing_criteria": list(map(criteria.echo, given)),
        }
        stored = encode(evaluation)
        self._store.query("INSERT INTO evals (id, body) VALUES (?, ?)", evaluation["id"], stored)
        return Response(201, stored)

    def _update(self, request: Request, eval_id: str) -> Response:
        """As in the service, new criteria are dropped without a word."""
        body = request.json(shape(**_EDITABLE))
        with self._store.transaction():
            stored = encode(self.find(eval_id) | {k: body[k] for k in _EDITABLE if k in body})
            self._store.query("UPDATE evals SET body = ? WHERE id = ?", stored, eval_id)
        return Response(200, stored)

    def _delete(self, request: Request, eval_id: str) -> Response:
        self.find(eval_id)
        self._store.query("DELETE FROM evals WHERE id = ?", eval_id)
        return deleted(request, "eval", eval_id)


def deleted(request: Request, kind: str, eval_id: str, run_id: str | None = None) -> Response:
    """The service deletes in the background, so it answers `deleted: false`."""
    ids = {"eval_id": eval_id, "run_id": run_id, "location": request.origin + request.path}
    return answer({"object": f"{kind}.deleted", "deleted": False, **ids})


def records_page(
    service: Service, request: Request, table: str, **equal: str
) -> tuple[list[Json], bool]:
    """Return the evals or runs that a listing asks for, and whether more follow."""
    size = min(request.limit(20), service.faults.largest_page)
    order = request.choice("order", "asc", "desc")
    conditions = ["1", *(f"{column} = ?" for column in equal)]
    values = list(equal.values())
    if after := request.query.get("after"):
        beyond = ">" if order == "asc" else "<"
        conditions.append(f"serial {beyond} (SELECT serial FROM {table} WHERE id = ?)")
        values.append(after)
    sql = (
        f"SELECT body FROM {table} WHERE {' AND '.join(conditions)} ORDER BY serial {order} LIMIT ?"
    )
    rows = service.store.query(sql, *values, size + 1)
    return [decode(body) for (body,) in rows[:size]], len(rows) > size


def _echo_config(config: Json) -> Json:
    if config["type"] != "custom":
        return config | {"schema": {}}
    schema = {"item": config["item_schema"]}
    if with_sample := bool(config.get("include_sample_schema")):
        schema["sample"] = {"type": "object", "properties": {"output_text": TEXT}}
    return config | {"item_schema": {}, "include_sample_schema": with_sample, "schema": schema}
