"""The routes that start, read and cancel runs."""

import uuid

from evalreg.emulator import red_team, targets, traffic_rows
from evalreg.emulator.datasets import DatasetRoutes
from evalreg.emulator.evals import EVALS_PATH, METADATA, EvalRoutes, deleted, records_page
from evalreg.emulator.protocol import (
    AUTHOR,
    OPTIONAL_TEXT,
    TEXT,
    Refusal,
    Request,
    Response,
    Route,
    answer,
    cursor_page,
    invalid,
    not_found,
    shape,
)
from evalreg.emulator.runner import IN_PROGRESS, Runner
from evalreg.emulator.service import Service
from evalreg.emulator.tally import no_counts
from evalreg.foundation.definition import Json
from evalreg.foundry.wire import decode, encode, encode_loosely

RUN_PATH = EVALS_PATH + "/{}/runs/{}"
_ROWS = {"type": "array", "items": shape(["item"], item=shape())}
_SOURCE = shape(["type"], type={"enum": ["file_content", "file_id"]}) | {
    "if": shape(type={"const": "file_id"}),
    "then": shape(["id"], id=TEXT),
    "else": shape(["content"], content=_ROWS),
}
_DATA_SOURCES = {
    "jsonl": shape(["source"], source=_SOURCE),
    "csv": shape(["source"], source=shape(["type", "id"], type={"const": "file_id"}, id=TEXT)),
    targets.TARGET_RUN: shape(
        ["source", "target", "input_messages"],
        source=_SOURCE,
        target=targets.TARGET,
        input_messages=targets.INPUT_MESSAGES,
    ),
    red_team.RED_TEAM: red_team.DATA_SOURCE,
    **traffic_rows.DATA_SOURCES,
}
_BY_TYPE = [{"if": shape(type={"const": k}), "then": v} for k, v in _DATA_SOURCES.items()]
DATA_SOURCE = shape(["type"], type=TEXT) | {"allOf": _BY_TYPE}
_CREATE = shape(
    ["data_source"],
    name=OPTIONAL_TEXT,
    metadata=METADATA,
    evaluation_level={"enum": ["turn", "conversation"]},
    data_source=DATA_SOURCE,
)
_NO_ERROR = dict.fromkeys(("code", "message", "correlation_id", "inner_error"))


class Runs:
    def __init__(self, service: Service, evals: EvalRoutes, runner: Runner) -> None:
        self._service, self._store = service, service.store
        self._evals, self._runner = evals, runner

    def routes(self) -> list[Route]:
        return [
            ("GET", EVALS_PATH + "/{}/runs", self._list),
            ("POST", EVALS_PATH + "/{}/runs", self._create),
            ("GET", RUN_PATH, self._get),
            ("POST", RUN_PATH, self._cancel),
            ("POST", RUN_PATH + "/cancel", self._cancel),
            ("DELETE", RUN_PATH, self._delete),
        ]

    def find(self, eval_id: str, run_id: str) -> Json:
        sql = "SELECT body FROM runs WHERE id = ? AND eval_id = ?"
        if (body := self._store.value(sql, run_id, eval_id)) is None:
            raise not_found(f"The run `{run_id}`")
        run: Json = decode(body)
        return run

    def _list(self, request: Request, eval_id: str) -> Response:
        self._evals.find(eval_id)
        listed, has_more = records_page(self._service, request, "runs", eval_id=eval_id)
        return cursor_page(map(self._polled, listed), [run["id"] for run in listed], has_more)

    def _get(self, _request: Request, eval_id: str, run_id: str) -> Response:
        return Response(200, self._polled(self.find(eval_id, run_id)))

    def _polled(self, run: Json) -> bytes:
        """Reading a run is what resumes it, so that no other command is slowed by an old one."""
        self._runner.advance(run)
        edit = self._service.faults.edit_run
        return encode_loosely(edit(run) or run) if edit else encode(run)

    def _create(self, request: Request, eval_id: str) -> Response:
        evaluation, body = self._evals.find(eval_id), request.json(_CREATE)
        if len(encode(body)) > (most := self._service.faults.inline_bytes):
            raise Refusal(413, f"The request is larger than {most:,} bytes", "RequestTooLarge")
        chosen = {
            "name": body.get("name") or "",
            "data_source": body["data_source"],
            "metadata": {**(body.get("metadata") or {}), "trigger_type": "oneoff"},
        }
        level = {key: body[key] for key in body.keys() & {"evaluation_level"}}
        run = self.add(evaluation, chosen | level)
        self._runner.advance(run)
        as_sent = {"data_source": body["data_source"], "metadata": body.get("metadata")}
        return answer(run | as_sent | {"created_by": None, "error": _NO_ERROR}, 201)

    def add(self, evaluation: Json, fields: Json) -> Json:
        """Store a new run with the given fields. It starts when it is first read."""
        if not evaluation["testing_criteria"]:
            raise invalid("The eval has no criteria")
        eval_id, now = evaluation["id"], int(self._service.now())
        run = {
            "object": "eval.run",
            "id": f"evalrun_{uuid.uuid4().hex}",
            "eval_id": eval_id,
            "status": IN_PROGRESS,
            "created_at": now,
            "modified_at": now,
            "created_by": AUTHOR,
            "model": None,
            "report_url": None,
            "per_model_usage": [],
            "error": None,
            **no_counts(),
            **fields,
            "properties": {**fields.get("properties", {}), "eval_id": eval_id},
        }
        run["data_source"] = self._stored_source(run["data_source"], evaluation, run["id"])
        sql = "INSERT INTO runs (id, eval_id, body) VALUES (?, ?, ?)"
        self._store.query(sql, run["id"], eval_id, encode(run))
        return run

    def _stored_source(self, given: Json, evaluation: Json, run_id: str) -> Json:
        """Check what a data source names. As in the service, inline rows become a dataset."""
        if given["type"] == red_team.RED_TEAM:
            red_team.check_run(self._service, evaluation, given)
            return given
        if scenario := traffic_rows.SCENARIOS.get(given["type"]):
            if evaluation["data_source_config"].get("scenario") != scenario:
                raise invalid(f"The eval's scenario is not `{scenario}`")
            return given
        if given["type"] not in _DATA_SOURCES:
            return given
        if given["type"] == targets.TARGET_RUN:
            targets.TargetRun(self._service, given)
        datasets, source = DatasetRoutes(self._service), given["source"]
        if source["type"] == "file_id":
            datasets.file(source["id"])
            return given
        rows = (
            row["item"] | {k: row[k] for k in row.keys() & {"sample"}} for row in source["content"]
        )
        return given | {
            "source": {"type": "file_id", "id": datasets.add(f"eval-data-{run_id}", rows)}
        }

    def _cancel(self, _request: Request, eval_id: str, run_id: str) -> Response:
        self.find(eval_id, run_id)
        self._runner.update(run_id, {"status": "canceled"})
        return answer(self.find(eval_id, run_id))

    def _delete(self, request: Request, eval_id: str, run_id: str) -> Response:
        self.find(eval_id, run_id)
        self._store.query("DELETE FROM runs WHERE id = ?", run_id)
        return deleted(request, "eval.run", eval_id, run_id)
