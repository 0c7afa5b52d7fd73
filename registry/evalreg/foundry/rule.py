"""An evaluation rule, and its form on the wire. This module does not load the SDK."""

from dataclasses import dataclass, field
from typing import Any, Self

from evalreg.foundation.definition import Json

TRACES = "traces"
RESPONSES = "responses"
TRACES_TYPE = "azure_ai_traces"
CRON = "Cron"
#: What the service takes for `maxHourlyRuns` and `samplingRate` if a rule leaves them out.
_DEFAULT_HOURLY_RUNS = 100
_EVERY_RESPONSE = 100.0
_SOURCES = {"traceEvaluation": TRACES, "continuousEvaluation": RESPONSES}
_PROVISIONING = ("Creating", "Updating", "Deleting")


@dataclass(frozen=True)
class Schedule:
    """When a scheduled rule fires: every `interval` of its `kind`, or by a cron `expression`."""

    #: `Hourly`, `Daily` or `Cron`. A rule that someone else wrote can have another.
    kind: str
    interval: int | None = None
    expression: str | None = None
    time_zone: str = "UTC"
    ends: str | None = None

    @classmethod
    def from_json(cls, trigger: Json) -> Self:
        kind = _part(trigger, "schedule").get("type") or trigger.get("type")
        # The service echoes `timeZone` as `timezone`.
        zone = trigger.get("timeZone") or trigger.get("timezone") or "UTC"
        ends = trigger.get("endTime") or None
        return cls(str(kind), trigger.get("interval"), trigger.get("expression"), zone, ends)

    def to_json(self) -> Json:
        trigger: Json
        if self.kind == CRON:
            trigger = {"type": CRON, "expression": self.expression}
        else:
            trigger = {"type": "Recurrence", "interval": self.interval}
            trigger["schedule"] = {"type": self.kind}
        return trigger | _given(timeZone=self.time_zone, endTime=self.ends)


@dataclass(frozen=True)
class Rule:
    """A standing order to grade an agent's traffic with one eval.

    Two rules are equal if they ask for the same thing, whatever their `status` and `error`.
    """

    id: str
    #: None for a rule that asks people, and so names no eval.
    eval_id: str | None
    #: `traces` or `responses`. For any other kind of rule, the type of its action.
    source: str
    agent: str | None
    #: The most traces for each interval, or responses for each hour.
    max_rows: int | None = None
    #: The percentage of responses that are graded.
    sample: float | None = None
    schedule: Schedule | None = None
    #: How far each run of a `Cron` schedule looks back. Without it, the service takes a week.
    lookback_hours: int | None = None
    level: str | None = None
    enabled: bool = True
    display_name: str = ""
    description: str = ""
    #: How far a schedule has been provisioned, in the service's word.
    status: str | None = field(default=None, compare=False)
    #: Why the service switched the rule off.
    error: str | None = field(default=None, compare=False)

    @property
    def is_provisioning(self) -> bool:
        """Whether the service is still applying a write, and so refuses the next."""
        return self.status in _PROVISIONING

    @property
    def has_failed(self) -> bool:
        return self.status == "Failed"

    @classmethod
    def from_json(cls, body: Json) -> Self:
        """Read any rule of a project, also a kind that evalreg never writes."""
        action, trigger = _part(body, "action"), _part(body, "schedule")
        source = _SOURCES.get(str(action.get("type")), str(action.get("type")))
        if source == RESPONSES:
            agent = _part(body, "filter").get("agentName")
            max_rows = _or_default(action.get("maxHourlyRuns"), _DEFAULT_HOURLY_RUNS)
            sample = _or_default(action.get("samplingRate"), _EVERY_RESPONSE)
        else:
            traces = _part(action, "source")
            agent, max_rows, sample = traces.get("agent_name"), traces.get("max_traces"), None
        error = _part(body, "error")
        lookback = _part(action, "source").get("lookback_hours")
        return cls(
            id=str(body["id"]),
            eval_id=action.get("evalId"),
            source=source,
            agent=agent,
            max_rows=max_rows,
            sample=sample,
            schedule=Schedule.from_json(trigger) if trigger else None,
            lookback_hours=lookback if trigger.get("type") == CRON else None,
            level=action.get("evaluation_level"),
            enabled=body.get("enabled") is not False,
            display_name=str(body.get("displayName") or ""),
            description=str(body.get("description") or ""),
            status=body.get("provisioningStatus"),
            error=error.get("message") or error.get("code"),
        )

    def to_json(self) -> Json:
        """Return the body of the PUT, for a rule over traces or responses."""
        body = _given(displayName=self.display_name, description=self.description)
        body["enabled"] = self.enabled
        if self.source == RESPONSES:
            limits = _given(maxHourlyRuns=self.max_rows, samplingRate=self.sample)
            return body | {
                "eventType": "responseCompleted",
                "filter": {"agentName": self.agent},
                "action": {"type": "continuousEvaluation", "evalId": self.eval_id, **limits},
            }
        traces = _given(type=TRACES_TYPE, agent_name=self.agent, max_traces=self.max_rows)
        traces |= _given(lookback_hours=self.lookback_hours)
        action = {"type": "traceEvaluation", "evalId": self.eval_id, "source": traces}
        return body | _given(
            eventType="timerTrigger",
            schedule=self.schedule and self.schedule.to_json(),
            action=action | _given(evaluation_level=self.level),
        )


def _part(body: Json, key: str) -> Json:
    value = body.get(key)
    return value if isinstance(value, dict) else {}


def _or_default(value: Any, default: float) -> Any:
    return default if value is None else value


def _given(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
