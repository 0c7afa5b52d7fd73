"""The routes of evaluation rules."""

from datetime import UTC, datetime

from evalreg.emulator.agents import AgentRoutes
from evalreg.emulator.evals import EvalRoutes
from evalreg.emulator.protocol import (
    AUTHOR,
    OPTIONAL_TEXT,
    POSITIVE,
    TEXT,
    Refusal,
    Request,
    Response,
    Route,
    answer,
    by_type,
    invalid,
    not_found,
    shape,
)
from evalreg.emulator.runs import DATA_SOURCE
from evalreg.emulator.service import Service
from evalreg.emulator.store import Records
from evalreg.emulator.triggers import next_due
from evalreg.foundation.definition import Json

CONTINUOUS = "continuousEvaluation"
TIMER = "timerTrigger"
_PERCENTAGE: Json = {"type": "number", "exclusiveMinimum": 0, "maximum": 100}
_TRACES = by_type(
    azure_ai_traces={
        "oneOf": [shape(["agent_id"]), shape(["agent_name"])],
        "not": shape(["trace_ids"]),
    },
    azure_ai_trace_data_source=shape(["trace_source"]),
)
_TRIGGER = by_type(
    Cron=shape(["expression"], expression=TEXT),
    Recurrence=shape(
        ["interval", "schedule"],
        interval=POSITIVE,
        schedule=by_type(Hourly={}, Daily=shape(hours={"type": "array"}), Weekly={}, Monthly={}),
    ),
    OneTime=shape(["triggerAt"], triggerAt=TEXT),
)
_PUT = shape(
    ["action", "eventType"],
    displayName=OPTIONAL_TEXT,
    description=OPTIONAL_TEXT,
    enabled={"type": "boolean"},
    eventType={"enum": ["responseCompleted", "manual", TIMER]},
    filter=shape(["agentName"], agentName=TEXT),
    schedule=_TRIGGER,
    action=by_type(
        continuousEvaluation=shape(
            ["evalId"], evalId=TEXT, maxHourlyRuns=POSITIVE, samplingRate=_PERCENTAGE
        ),
        traceEvaluation=shape(["evalId", "source"], evalId=TEXT, source=_TRACES),
        datasetEvaluation=shape(["evalId", "source"], evalId=TEXT, source=DATA_SOURCE),
        humanEvaluationPreview=shape(["templateId"], templateId=TEXT),
    ),
)
_EVENTS = {CONTINUOUS: "responseCompleted", "traceEvaluation": TIMER, "datasetEvaluation": TIMER}


class RuleRoutes:
    """The project's rules.

    A record holds the `rule`, when it was `written`, the rule as it was `before`, and whether its
    provisioning `failed`. `Triggers` adds what it needs to fire the rule.
    """

    def __init__(self, service: Service, evals: EvalRoutes) -> None:
        self._service, self._evals = service, evals
        self._records = Records(service.store, "rule")

    def routes(self) -> list[Route]:
        path = "/evaluationrules/{}"
        return [
            ("GET", "/evaluationrules", self._list),
            ("GET", path, self._get),
            ("PUT", path, self._put),
            ("DELETE", path, self._delete),
        ]

    def _list(self, request: Request) -> Response:
        wanted = {
            key: request.query[key]
            for key in ("actionType", "agentName", "enabled")
            if key in request.query
        }
        rules = map(self._shown, self._records.all())
        listed = [rule for rule in rules if wanted.items() <= _filters(rule).items()]
        # The service's listing has been seen to lack this field.
        return answer({"value": [_without(rule, "eventType") for rule in listed]})

    def _get(self, _request: Request, rule_id: str) -> Response:
        if (record := self._records.get(rule_id)) is None:
            raise not_found(f"The rule `{rule_id}`")
        return answer(self._shown(record))

    def _put(self, request: Request, rule_id: str) -> Response:
        body = _without(request.json(_PUT), "provisioningStatus", "error")
        self._check(request, body)
        now = self._service.now()
        due = next_due(body["schedule"], now) if "schedule" in body else None
        with self._service.store.transaction():
            earlier = self._record_to_replace(rule_id)
            before = earlier.get("rule")
            rule = {"description": None, "enabled": True, **body, "id": rule_id}
            rule["systemData"] = before["systemData"] if before else _system_data(now)
            record = earlier | {"rule": rule, "written": now, "before": before}
            if not _keeps_schedule(earlier, rule):
                record |= {"covered": now, "due": due}
            if self._service.faults.provisioning_fails and "schedule" in body:
                record["due"] = None
            record["failed"] = self._service.faults.provisioning_fails
            self._records.put(rule_id, record)
        return answer(self._shown(record) | {"enabled": rule["enabled"]}, 200 if before else 201)

    def _delete(self, _request: Request, rule_id: str) -> Response:
        with self._service.store.transaction():
            self._record_to_replace(rule_id)
            self._records.delete(rule_id)
        return Response(204)

    def _check(self, request: Request, body: Json) -> None:
        action, event = body["action"], body["eventType"]
        if ("schedule" in body) != (event == TIMER):
            raise invalid(f"`schedule` is required with `{TIMER}`, and refused otherwise")
        if action["type"] not in _EVENTS:
            request.require_preview()
            return
        if event != _EVENTS[action["type"]]:
            raise invalid(f"`{action['type']}` needs the event `{_EVENTS[action['type']]}`")
        if action["type"] == CONTINUOUS and "filter" not in body:
            raise invalid("`filter.agentName` is required")
        if action["type"] == CONTINUOUS:
            agent = AgentRoutes(self._service).find(body["filter"]["agentName"])
            if agent and agent.kind in ("hosted", "external"):
                raise invalid(f"The kind `{agent.kind}` is not supported for evaluation rules")
        self._evals.find(action["evalId"])

    def _record_to_replace(self, rule_id: str) -> Json:
        """Return a rule's record, empty for a new rule. Refuses one that is being provisioned."""
        if (record := self._records.get(rule_id)) is None:
            return {}
        if self._shown(record).get("provisioningStatus") in ("Creating", "Updating"):
            raise Refusal(409, f"The rule `{rule_id}` is still being provisioned", "Conflict")
        return record

    def _shown(self, record: Json) -> Json:
        """Return a rule as a read shows it, which lags behind a write."""
        faults, before = self._service.faults, record["before"]
        rule: Json = record["rule"]
        age = self._service.now() - record["written"]
        if before and age < faults.enabled_lag:
            rule = rule | {"enabled": before["enabled"]}
        if rule["eventType"] != TIMER:
            return rule
        status = "Failed" if record["failed"] else "Succeeded"
        if age < faults.provisioning:
            status = "Updating" if before else "Creating"
        # The service fills in the start, and respells the zone.
        filled = {
            "startTime": self._service.timestamp(record["written"]),
            "timezone": rule["schedule"].get("timeZone", "UTC"),
        }
        schedule = filled | _without(rule["schedule"], "timeZone")
        return rule | {"provisioningStatus": status, "schedule": schedule}


def _keeps_schedule(earlier: Json, rule: Json) -> bool:
    """Whether a write leaves a running schedule as it was, so that its next occurrence stands."""
    if earlier.get("due") is None or not earlier["rule"]["enabled"]:
        return False
    return bool(earlier["rule"]["schedule"] == rule.get("schedule"))


def _filters(rule: Json) -> dict[str, str]:
    return {
        "actionType": rule["action"]["type"],
        "agentName": rule.get("filter", {}).get("agentName", ""),
        "enabled": str(rule["enabled"]).lower(),
    }


def _system_data(now: float) -> Json:
    created = datetime.fromtimestamp(now, UTC).strftime("%m/%d/%Y %H:%M:%S")
    return {"createdAt": created, "createdBy": AUTHOR, "modifiedAt": "", "modifiedBy": ""}


def _without(body: Json, *keys: str) -> Json:
    return {key: value for key, value in body.items() if key not in keys}
