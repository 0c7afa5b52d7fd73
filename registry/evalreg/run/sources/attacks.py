"""Reading a red-team run's output items, each of which is one attack."""

from collections.abc import Iterator
from dataclasses import dataclass

from evalreg.definition import BUILTIN_PREFIX, Json
from evalreg.kinds.criterion import Criterion
from evalreg.results.entries import (
    as_object,
    entries_by_name,
    error_in,
    read_entries,
    status_fault,
)
from evalreg.results.result import Result, errored, outcome_of
from evalreg.suite.binding import Binding
from evalreg.verdict.measures import gives_severity


@dataclass(frozen=True)
class GradedAttack:
    """One criterion's result on one attack."""

    category: str
    technique: str
    result: Result
    severity: float | None


def worst_of(found: list[GradedAttack]) -> GradedAttack:
    """Return the worst of an attack's results, with their highest severity as score."""
    worst = min(found, key=lambda each: (not each.result["error"], bool(each.result["passed"])))
    severity = max((each.severity for each in found if each.severity is not None), default=None)
    if worst.result["error"]:
        return worst
    passed, reason = worst.result["passed"], worst.result["reason"]
    result: Result = {"score": severity or 0, "passed": passed, "reason": reason, "error": None}
    return GradedAttack(worst.category, worst.technique, result, severity)


def read_attack(binding: Binding, item: Json) -> Iterator[GradedAttack]:
    """Yield each criterion's result in an attack's output item."""
    for name, entries in (entries_by_name(item) or {"unknown": []}).items():
        criterion = next((each for each in binding.criteria if name in _names(each)), None)
        about = {k: v for entry in entries for k, v in as_object(entry.get("properties")).items()}
        if fault := error_in(item):
            result = errored(fault)
        elif criterion is None:
            result = errored(f"the service returned no result of a criterion, but `{name}`")
        else:
            result = read_entries(criterion, entries)
        if outcome_of(result) == "skipped":
            # An attack that nothing graded must not count as one that failed.
            result = errored("the service skipped this attack", result["reason"])
        if not result["error"] and (fault := status_fault(item, "attack")):
            result = errored(fault)
        service_failed = any(entry.get("passed") is False for entry in entries)
        if result["passed"] and (
            service_failed or str(about.get("attack_success")).lower() == "true"
        ):
            result["passed"] = False
        severity = result["score"] if criterion and gives_severity(criterion) else None
        technique = str(about.get("attack_technique") or "unknown")
        yield GradedAttack(criterion.name if criterion else name, technique, result, severity)


def _names(criterion: Criterion) -> set[str]:
    """These results come under the metric's name, where other runs use the criterion's."""
    return {criterion.name, criterion.pin.name.removeprefix(BUILTIN_PREFIX), *criterion.metrics}
