"""How a deployed rule differs from what its suite and the lockfile ask for, in words."""

from evalreg.deploy.desired import DesiredRule
from evalreg.foundation.definition import Json
from evalreg.foundry.rule import CRON, Rule, Schedule
from evalreg.run.remote.creating import is_same_eval, versions_of

_UNITS = {"Hourly": "h", "Daily": "d"}


def why_stopped(rule: Rule) -> str | None:
    """Return why a rule grades nothing, if it does not."""
    cause = f": {rule.error}" if rule.error else ""
    if rule.has_failed:
        return f"its schedule could not be provisioned{cause}"
    if not rule.enabled:
        return f"it switched itself off{cause}" if cause else "it is disabled"
    return None


def differences(rule: Rule, evaluation: Json | None, wanted: DesiredRule) -> list[str]:
    """Return each difference. `evaluation` is the eval that the rule names, if that exists."""
    return [
        *eval_differences(evaluation, wanted.evaluation),
        *setting_differences(rule, wanted.rule),
    ]


def setting_differences(rule: Rule, wanted: Rule) -> list[str]:
    there, asked = settings_of(rule), settings_of(wanted)
    return [f"{key}: {there[key]} -> {asked[key]}" for key in asked if there[key] != asked[key]]


def eval_differences(evaluation: Json | None, wanted: Json) -> list[str]:
    if evaluation is None:
        return ["its eval no longer exists"]
    if is_same_eval(evaluation, wanted):
        return []
    there, asked = versions_in(evaluation), versions_in(wanted)
    moved = [
        f"`{name}`: {there.get(name, 'none')} -> {asked.get(name, 'none')}"
        for name in asked | there
        if there.get(name) != asked.get(name)
    ]
    return moved or ["its eval has other thresholds, parameters, mappings or content"]


def versions_in(evaluation: Json) -> dict[str, str]:
    """Return `evaluator@version` by criterion. With no version, the service takes the newest."""
    pins = versions_of(evaluation).items()
    return {name: f"{evaluator}@{version or 'newest'}" for name, (evaluator, version) in pins}


def settings_of(rule: Rule) -> dict[str, str]:
    """Return a rule's settings under the names that a suite gives them."""
    settings = {
        "source": rule.source,
        "agent": rule.agent,
        "schedule": rule.schedule and _when(rule.schedule),
        "look-back": rule.lookback_hours and f"{rule.lookback_hours}h",
        "max_rows": rule.max_rows,
        "sample": None if rule.sample is None else f"{rule.sample:g}%",
        "level": rule.level,
        "name": rule.display_name,
    }
    return {key: "none" if value is None else str(value) for key, value in settings.items()}


def _when(schedule: Schedule) -> str:
    when = f"every {schedule.interval}{_UNITS.get(schedule.kind, f' {schedule.kind}')}"
    if schedule.kind == CRON:
        when = f"cron {schedule.expression}"
    zone = "" if schedule.time_zone == "UTC" else f" in {schedule.time_zone}"
    return when + zone + (f" until {schedule.ends}" if schedule.ends else "")
