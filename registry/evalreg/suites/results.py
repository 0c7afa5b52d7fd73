"""Reading the service's result entries, wherever it hides a score, a verdict or an error."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from evalreg.definition import Json
from evalreg.kinds import kind_of
from evalreg.kinds.criterion import Criterion
from evalreg.kinds.scale import Scale
from evalreg.suites.run_folder import Result
from evalreg.text import quoted

_GRADED = ("completed", "pass", "passed", "fail")


def errored(message: str, reason: str | None = None) -> Result:
    return {"score": None, "passed": None, "reason": reason, "error": message}


def scored(scale: Scale, score: float, reason: str | None = None) -> Result:
    """Return a score with our verdict on it, or an error where it is off the scale."""
    if not math.isfinite(score):
        return errored(f"the score is {score}", reason)
    if not scale.contains(score):
        return errored(f"the score {score:g} is outside the range {scale.describe_range()}", reason)
    return {"score": score, "passed": scale.passes(score), "reason": reason, "error": None}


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


def _entry(name: str, metric: str, status: str) -> Json:
    unset = dict.fromkeys(("score", "label", "reason", "threshold", "passed"))
    return {"type": "azure_ai_evaluator", "name": name, "metric": metric, **unset, "status": status}


def error_in(holder: Any) -> str | None:
    """Return the fault under `error` or `sample.error`. An object of nulls is no fault."""
    if not isinstance(holder, dict):
        return None
    error = holder.get("error")
    if isinstance(error, dict):
        parts = [error.get("code"), error.get("message")]
        known = [str(part) for part in parts if part]
        error = ": ".join(known) or (any(error.values()) and str(error))
    return str(error) if error else error_in(holder.get("sample"))


def read_entries(criterion: Criterion, entries: Iterable[Json]) -> Result:
    """Return the one result that a criterion's entries on a row amount to."""
    by_metric: dict[str | None, list[Json]] = {}
    for entry in entries:
        by_metric.setdefault(entry.get("metric") or None, []).append(entry)
    if not by_metric:
        return errored("the service returned no result for this criterion")
    pin, scale = criterion.pin, criterion.scale
    declared = kind_of(pin.contract.type).metrics(pin.name, pin.contract)
    # An entry under the criterion's own name, or under none, speaks for the whole evaluator.
    general = [e for m in {None, criterion.name} - declared.keys() for e in by_metric.pop(m, [])]
    if scale.metric is None and by_metric:
        parts = [_merge(scale, [*own, *general]) for own in by_metric.values()]
        if len(parts) < len(declared) and not any(part["error"] for part in parts):
            return errored(f"the service returned no {quoted(declared.keys() - by_metric.keys())}")
        return min(parts, key=lambda part: (not part["error"], bool(part["passed"])))
    if scale.metric in by_metric:
        return _merge(scale, by_metric[scale.metric] + general)
    others = [entry for own in by_metric.values() for entry in own]
    only_one = len(declared) <= 1 or kind_of(pin.contract.type).single_score
    if only_one and len(by_metric) <= 1:
        return _merge(scale, others + general)
    fault = next(filter(None, map(error_in, general + others)), None)
    return errored(fault or f"the service returned no metric `{scale.metric}`")


def _merge(scale: Scale, entries: Sequence[Json]) -> Result:
    """Merge the entries for one metric: the score can be in one, and the verdict in another."""
    reason = next((str(entry["reason"]) for entry in entries if entry.get("reason")), None)
    for entry in entries:
        if fault := error_in(entry):
            return errored(fault, reason)
        if (status := entry.get("status")) and str(status).lower() not in _GRADED:
            return errored(f"the result's status is `{status}`", reason)
    given = [entry["score"] for entry in entries if entry.get("score") is not None]
    if not all(isinstance(score, int | float) for score in given):
        return errored(f"the score {given[0]!r} is not a number", reason)
    if any(not math.isfinite(score) for score in given):
        return errored("the score is not a finite number", reason)
    scores = {float(score) for score in given}
    if len(scores) > 1:
        return errored(f"the service returned different scores: {sorted(scores)}", reason)
    if not scores:
        return errored("the service returned no score", reason)
    if not scale.by_verdict:
        return scored(scale, scores.pop(), reason)
    verdicts = [entry["passed"] for entry in entries if isinstance(entry.get("passed"), bool)]
    if not verdicts:
        return errored("the service returned no verdict", reason)
    return {"score": scores.pop(), "passed": all(verdicts), "reason": reason, "error": None}
