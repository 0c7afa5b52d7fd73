"""Grading as the service does it: what it withholds, and what fails a whole run."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from evalreg.emulator.criteria import Resolved
from evalreg.emulator.faults import Script
from evalreg.emulator.protocol import Refusal, invalid, needs_project
from evalreg.emulator.service import Service
from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.grading.entries import error_entry, score_entry, skipped_entry
from evalreg.grading.judge.client import Judge
from evalreg.grading.scorer import LocalCriterion, Scorer
from evalreg.kinds import kind_of
from evalreg.kinds.criterion import Criterion
from evalreg.kinds.mapping import TEMPLATE, resolve
from evalreg.kinds.scale import Scale
from evalreg.source.sandbox import refusals

_NOT_EMULATED = "NotEmulated"
_GRADING_ERROR = "ProviderGradingError"
#: How a run fails for a return value that is no finite number, by the scorer's code for it.
_FATAL = {
    "BadReturn": ("UserError", "a value that is not a number"),
    "NotFinite": ("SystemError", "a number that is not finite"),
}


class Grading:
    """The grading of one run's rows. Enter `scorer` before asking for results.

    `others` are the criteria of OpenAI's own types. A criterion that the emulator cannot compute
    gets an error in each row. If it can compute none, the run fails.
    """

    def __init__(self, service: Service, resolved: Sequence[Resolved], others: list[Json]) -> None:
        self._faults, judge = service.faults, service.judge or _no_judge
        scripts = dict(self._faults.scores)
        unscripted = [each for each in resolved if each.definition.name not in scripts]
        self._comparisons = list(filter(_is_comparison, others))
        absent = {
            each["name"]: needs_project(f"A criterion of type `{each['type']}`").message
            for each in others
            if not _is_comparison(each)
        }
        for each in unscripted:
            if reason := _why_not_emulated(each, judge):
                absent[each.criterion.name] = reason
        if len(absent) == len(resolved) + len(others):
            raise Refusal(400, next(iter(absent.values())), inner=_NOT_EMULATED)
        computed = [each for each in unscripted if each.criterion.name not in absent]
        self._not_emulated = [error_entry(name, why, _NOT_EMULATED) for name, why in absent.items()]
        self._scripted = [
            (each.criterion, scripts[each.definition.name])
            for each in resolved
            if each.definition.name in scripts
        ]
        self._code = {each.criterion.name for each in computed if each.is_code}
        #: The code criteria that have raised on every row so far.
        self.always_raising = set(self._code)
        self.scorer = Scorer(list(map(_grader, computed)), judge=judge)

    def results(self, items: Iterable[Json]) -> Iterator[list[Json]]:
        """Yield each item's `results`."""
        for item, entries in self.scorer.entries(items):
            results = [
                self._as_service_reports(entry, item) if entry["name"] in self._code else entry
                for entry in entries
            ]
            for criterion, script in self._scripted:
                results += _scripted_entries(criterion, script, item)
            results += (_compared(each, item) for each in self._comparisons)
            yield results + self._not_emulated

    def _as_service_reports(self, entry: Json, item: Json) -> Json:
        """Return a code result without its traceback and its printed output."""
        name, score, faults = entry["name"], entry["score"], self._faults
        if score is None:
            if fatal := _FATAL.get(entry["sample"]["error"]["code"]):
                raise Refusal(400, f"The grader of `{name}` returned {fatal[1]}", fatal[0])
            return _grading_error(name)
        self.always_raising.discard(name)
        if faults.happens(faults.grading_error_rate) or (
            faults.grading_error and faults.grading_error(name, item)
        ):
            return _grading_error(name)
        return _code_entry(name, score, entry["passed"])


@lru_cache(maxsize=4096)
def _code_entry(name: str, score: float, passed: bool) -> Json:
    """Equal results share one object, as most scores repeat. `1.0` comes back as `1`."""
    is_whole = score.is_integer() and abs(score) < 2**53
    return score_entry(name, name, int(score) if is_whole else score, passed) | {"label": None}


def _is_comparison(given: Json) -> bool:
    return given["type"] == "string_check" and given.get("operation") in ("eq", "ne")


def _compared(given: Json, item: Json) -> Json:
    """Return the result of a `string_check` for equal or unequal texts."""

    def filled(key: str) -> str:
        return TEMPLATE.sub(lambda found: str(resolve(found[0], item)), str(given.get(key)))

    passed = (filled("input") == filled("reference")) == (given["operation"] == "eq")
    return score_entry(given["name"], given["name"], int(passed), passed) | {"type": given["type"]}


def _grading_error(name: str) -> Json:
    return error_entry(name, "An error occurred during grading", _GRADING_ERROR)


def _no_judge() -> Judge:
    raise EvalregError("this emulator was started without a judge")


def _why_not_emulated(resolved: Resolved, judge: Callable[[], Judge]) -> str | None:
    if resolved.is_code:
        return None
    from evalreg.grading.graders import row_grader
    from evalreg.grading.judge.replies import NeedsProjectError

    try:
        row_grader(resolved.criterion, resolved.definition, judge)
    except NeedsProjectError as error:
        return str(error)
    return None


def _grader(resolved: Resolved) -> LocalCriterion:
    criterion, definition = resolved.criterion, resolved.definition
    scale = criterion.scale
    if resolved.is_code:
        if reasons := refusals(definition.body.get("code_text") or ""):
            message = f"Invalid grader source for `{criterion.name}`: {'; '.join(reasons)}"
            raise Refusal(400, message, inner="invalid_grader")
        # With no range: the service passes on any finite score.
        scale = Scale(threshold=_pass_threshold(criterion))
    elif kind_of(definition.contract.type).single_score:
        # The service ignores `decrease` on a custom metric.
        scale = replace(scale, higher_is_better=True)
    return LocalCriterion(replace(criterion, scale=scale), definition)


def _pass_threshold(criterion: Criterion) -> float:
    """Return the threshold that was sent, or else the metric's, which the SDK calls its default."""
    threshold = criterion.parameters.get("pass_threshold", criterion.scale.threshold)
    if not isinstance(threshold, int | float) or not 0 <= threshold <= 1:
        message = f"The `pass_threshold` of `{criterion.name}` must be a number from 0 to 1"
        raise invalid(message)
    return threshold


def _scripted_entries(criterion: Criterion, script: Script, item: Json) -> Iterator[Json]:
    pin, scores = criterion.pin, script(criterion.inputs(item))
    kind = kind_of(pin.contract.type)
    metrics = kind.metrics(pin.name, pin.contract)
    if scores is None:
        for metric in metrics or [criterion.name]:
            yield skipped_entry(criterion.name, metric, "Not applicable")
        return
    if not isinstance(scores, Mapping):
        scores = dict.fromkeys(metrics or [criterion.name], scores)
    for metric, score in scores.items():
        scale = criterion.scale
        if metric != scale.metric or scale.by_verdict:
            scale = kind.scale(pin.name, {metric: metrics.get(metric, {})}, metric)
        if scale.threshold is None:
            scale = replace(scale, threshold=0.5)
        yield score_entry(criterion.name, metric, score, scale.passes(score))
