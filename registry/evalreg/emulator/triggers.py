"""Firing evaluation rules: on each response, and on their schedules."""

import uuid
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from evalreg.emulator.evals import EvalRoutes
from evalreg.emulator.protocol import Refusal, invalid
from evalreg.emulator.runs import Runs
from evalreg.emulator.service import Service
from evalreg.emulator.store import Records
from evalreg.emulator.traffic import AgentCall
from evalreg.emulator.traffic_rows import RESPONSES_TYPE
from evalreg.foundation.definition import Json
from evalreg.foundry.rule import TRACES_TYPE

_HOUR = 3600
_PERIODS = {"Hourly": _HOUR, "Daily": 24 * _HOUR}
#: The service infers a look-back only from an interval.
_DEFAULT_LOOKBACK_HOURS = 168
#: Of the occurrences that passed while no emulator was up, only the last few fire.
_MOST_MISSED = 200


class Triggers:
    """Creates the runs of rules. There is no timer: each request first fires what is due.

    A rule's record holds when it is next `due`, the moment up to which it has `covered` the
    traces, and the moments at which it `fired` for a response within the last hour.
    """

    def __init__(self, service: Service, evals: EvalRoutes, runs: Runs) -> None:
        self._service, self._evals, self._runs = service, evals, runs
        self._records = Records(service.store, "rule")

    def catch_up(self) -> None:
        """Create the runs of every schedule that is due."""
        now = self._service.now()
        if not any(_is_due(record, now) for record in self._records.all()):
            return
        with self._service.store.transaction():
            for record in self._records.all():
                windows = []
                while _is_due(record, now):
                    due = record["due"]
                    windows.append((record["covered"], due))
                    record |= {"covered": due, "due": next_due(record["rule"]["schedule"], due)}
                for start, end in windows[-_MOST_MISSED:]:
                    self._fire(record, _scheduled_run(record["rule"], start, end))
                self._records.put(record["rule"]["id"], record)

    def response_completed(self, call: AgentCall) -> None:
        """Create a run for each continuous rule that takes this response."""
        now, faults = self._service.now(), self._service.faults
        with self._service.store.transaction():
            for record in self._records.all():
                rule, action = record["rule"], record["rule"]["action"]
                if action["type"] != "continuousEvaluation" or not rule["enabled"]:
                    continue
                fired = [moment for moment in record.get("fired", []) if moment > now - _HOUR]
                if (
                    rule["filter"]["agentName"] == call.agent
                    and len(fired) < action.get("maxHourlyRuns", 100)
                    and faults.happens(action.get("samplingRate", 100) / 100)
                ):
                    self._fire(record, _continuous_run(rule, call))
                    self._records.put(rule["id"], record | {"fired": [*fired, now]})

    def _fire(self, record: Json, run: Json) -> None:
        """Create a rule's run. A rule that cannot create one switches itself off."""
        try:
            if reason := self._service.faults.rule_error:
                raise Refusal(403, reason, "PermissionDenied")
            self._runs.add(self._evals.find(record["rule"]["action"]["evalId"]), run)
        except Refusal as refusal:
            error = {"code": refusal.code, "message": refusal.message}
            record["rule"] |= {"enabled": False, "error": error}


def next_due(trigger: Json, after: float) -> float | None:
    """Return when a schedule next fires, or None if it never does in the emulator."""
    if trigger["type"] == "Cron":
        return _next_by_cron(trigger["expression"], trigger, after)
    recurrence = trigger.get("schedule", {})
    if hours := recurrence.get("hours"):
        return _next_by_cron(f"0 {','.join(map(str, hours))} * * *", trigger, after)
    period = _PERIODS.get(recurrence.get("type"))
    return None if period is None else after + period * int(trigger["interval"])


def _next_by_cron(expression: str, trigger: Json, after: float) -> float | None:
    from cronsim import CronSim, CronSimError

    try:
        name = trigger.get("timeZone") or "UTC"
        zone = UTC if name == "UTC" else ZoneInfo(name)
        following = next(CronSim(expression, datetime.fromtimestamp(after, zone)), None)
    except (CronSimError, ZoneInfoNotFoundError, ValueError) as error:
        raise invalid(f"The schedule is not valid: {error}") from None
    return following.timestamp() if following else None


def _is_due(record: Json, now: float) -> bool:
    due = record.get("due")
    return bool(record["rule"]["enabled"] and due is not None and due <= now)


def _scheduled_run(rule: Json, start: float, end: float) -> Json:
    action = rule["action"]
    source = action["source"]
    if source["type"] == TRACES_TYPE:
        if rule["schedule"]["type"] == "Cron":
            start = end - source.get("lookback_hours", _DEFAULT_LOOKBACK_HOURS) * _HOUR
        source = source | {"start_time": start, "end_time": end}
    return {
        "name": f"Scheduled run of {rule['id']}",
        "created_at": int(end),
        "data_source": source,
        "evaluation_level": action.get("evaluation_level"),
        "metadata": {"trigger_type": "scheduled"},
        "properties": {"evaluation_rule_id": rule["id"]},
    }


def _continuous_run(rule: Json, call: AgentCall) -> Json:
    retrieval = {
        "type": "response_retrieval",
        "max_num_turns": 10,
        "data_mapping": {},
        "source": {"type": "file_content", "content": [call.id]},
    }
    return {
        "id": f"continuousevalrun_{uuid.uuid4()}",
        "name": f"Continuous Eval Run - {call.id} (Rule: {rule['id']})",
        "data_source": {
            "type": RESPONSES_TYPE,
            "item_generation_params": retrieval,
            "max_runs_hourly": rule["action"].get("maxHourlyRuns"),
            "event_configuration_id": rule["id"],
        },
        "metadata": {"trigger_type": "continuous"},
        "properties": {
            "schedule_type": "event_based",
            "trigger_event": "ResponseCompleted",
            "response_id": call.id,
            "evaluation_rule_id": rule["id"],
            "agent_name": call.agent,
        },
    }
