"""Reading the service's result entries, wherever it hides a score, a verdict or an error."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.foundation.text import quoted
from evalreg.kinds import kind_of
from evalreg.kinds.criterion import Criterion
from evalreg.kinds.scale import Scale
from evalreg.store.result import Result, errored, outcome_of, scored, skipped

_GRADED = ("completed", "pass", "passed", "fail", "skipped")
#: Of an evaluator's several metrics, the first by this order speaks for all.
_WORST_FIRST = ("error", "fail", "pass", "skipped")


def score_entry(
    name: str, metric: str, score: float, passed: bool, reason: str | None = None
) -> Json:
    """Return an entry of an output item's `results`, as the service writes it."""
    label = "pass" if passed else "fail"
    return _entry(name, metric, "completed") | {
        "score": score,
        "label": label,
        "reason": reason,
        "passed": passed,
    }


def error_entry(name: str, message: str, code: str = "FAILED_EXECUTION") -> Json:
    return _entry(name, name, "error") | {"sample": {"error": {"code": code, "message": message}}}


def skipped_entry(name: str, metric: str, reason: str | None = None) -> Json:
    return _entry(name, metric, "skipped") | {"label": "not_applicable", "reason": reason}


def _entry(name: str, metric: str, status: str) -> Json:
    unset = dict.fromkeys(("score", "label", "reason", "threshold", "passed"))
    return {"type": "azure_ai_evaluator", "name": name, "metric": metric, **unset, "status": status}


def as_object(value: Any) -> Json:
    """Return the value if it is an object. Another shape than promised counts as absent."""
    return value if isinstance(value, dict) else {}


def as_objects(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def entries_by_name(item: Json) -> dict[str, list[Json]]:
    by_name: dict[str, list[Json]] = {}
    for entry in as_objects(item.get("results")):
        by_name.setdefault(str(entry.get("name")), []).append(entry)
    return by_name


def total_of(run: Json) -> int:
    """Return how many output items a run says that it has."""
    total = as_object(run.get("result_counts")).get("total")
    return total if isinstance(total, int) else 0


def error_in(holder: Json) -> str | None:
    """Return the fault under `error` or `sample.error`. An object of nulls is no fault."""
    error = holder.get("error")
    if isinstance(error, dict):
        known = [str(part) for part in (error.get("code"), error.get("message")) if part]
        error = ": ".join(known) or (any(error.values()) and error)
    if error:
        return str(error)
    sample = holder.get("sample")
    return error_in(sample) if isinstance(sample, dict) else None


def status_fault(holder: Json, what: str) -> str | None:
    """Return a fault if the status of an entry or an item does not say that grading ended."""
    status = holder.get("status")
    graded = not status or str(status).lower() in _GRADED
    return None if graded else f"the {what}'s status is `{status}`"


def results_in(item: Json, criteria: Iterable[Criterion]) -> dict[str, Result]:
    """Return an output item's results. A fault of the whole item is an error for every one."""
    by_name, fault = entries_by_name(item), error_in(item)
    results = {each.name: read_entries(each, by_name.get(each.name, ())) for each in criteria}
    if not any(result["error"] for result in results.values()):
        fault = fault or status_fault(item, "row")
    if fault:
        return {name: each if each["error"] else errored(fault) for name, each in results.items()}
    return results


def read_entries(criterion: Criterion, entries: Iterable[Json]) -> Result:
    """Return the one result that a criterion's entries on a row amount to."""
    scale, declared = criterion.scale, criterion.metrics
    general: list[Json] = []
    by_metric: dict[str, list[Json]] = {}
    for entry in entries:
        metric = str(entry.get("metric") or "")
        # An entry under the criterion's own name, or under none, speaks for the whole evaluator.
        if not metric or (metric == criterion.name and metric not in declared):
            general.append(entry)
        else:
            by_metric.setdefault(metric, []).append(entry)
    if not general and not by_metric:
        return errored("the service returned no result for this criterion")
    if scale.metric is None and by_metric:
        return _worst_part(criterion, by_metric, general)
    if scale.metric in by_metric:
        return _merge(scale, by_metric[scale.metric] + general)
    everything = sum(by_metric.values(), general)
    one_score = len(declared) <= 1 or kind_of(criterion.pin.contract.type).single_score
    if one_score and len(by_metric) <= 1:
        return _merge(scale, everything)
    fault = next(filter(None, map(error_in, everything)), None)
    if not fault and all(map(_is_skipped, everything)):
        return _merge(scale, everything)
    return errored(fault or f"the service returned no metric `{scale.metric}`")


def _worst_part(
    criterion: Criterion, by_metric: dict[str, list[Json]], general: list[Json]
) -> Result:
    """Return the worst result of an evaluator with no primary metric. Each must be there."""
    parts = [_merge(criterion.scale, own + general) for own in by_metric.values()]
    worst = min(parts, key=lambda part: _WORST_FIRST.index(outcome_of(part)))
    if len(parts) < len(criterion.metrics) and worst["score"] is not None:
        return errored(
            f"the service returned no {quoted(sorted({*criterion.metrics} - {*by_metric}))}"
        )
    return worst


def _is_skipped(entry: Json) -> bool:
    return str(entry.get("status")).lower() == "skipped"


def _merge(scale: Scale, entries: Sequence[Json]) -> Result:
    """Merge the entries for one metric: the score can be in one, and the verdict in another."""
    reason = score = None
    for entry in entries:
        if reason is None and entry.get("reason"):
            reason = str(entry["reason"])
        if fault := error_in(entry) or status_fault(entry, "result"):
            return errored(fault, reason)
        if (given := entry.get("score")) is None or _is_skipped(entry):
            continue
        if not isinstance(given, int | float) or not math.isfinite(given):
            return errored(f"the score {given!r} is not a finite number", reason)
        if score is not None and score != given:
            return errored(
                f"the service returned different scores: {score:g} and {given:g}", reason
            )
        score = float(given)
    if score is None and any(map(_is_skipped, entries)):
        return skipped(reason)
    if score is None:
        return errored("the service returned no score", reason)
    if not scale.by_verdict:
        return scored(scale, score, reason)
    verdicts = [entry["passed"] for entry in entries if isinstance(entry.get("passed"), bool)]
    if not verdicts:
        return errored("the service returned no verdict", reason)
    return {"score": score, "passed": all(verdicts), "reason": reason, "error": None}
