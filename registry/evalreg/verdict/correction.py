"""Putting each evaluator's calibration beside its criterion in a run's figures."""

from collections.abc import Iterator
from dataclasses import replace

from evalreg.evidence.agreement import corrected_rate
from evalreg.evidence.stamp import Calibrated, Evidence
from evalreg.kinds.judge_identity import no_model
from evalreg.store.figures import Measure
from evalreg.store.saved_records import whole_rows
from evalreg.store.summary import Summary
from evalreg.suite.binding import Binding


def with_calibrations(figures: Summary, binding: Binding, *, by_service: bool = False) -> Summary:
    """Return the figures with the evidence of each criterion whose evaluator has some.

    `by_service` says that a real project graded the run.
    """
    criteria, warnings = dict(figures.criteria), list(figures.warnings)
    for criterion in binding.criteria:
        definition = binding.evaluators[criterion.pin.name].definition
        evidence = Evidence.on(definition) if definition else None
        if evidence and (measure := criteria.get(criterion.name)):
            differences = list(_differences(measure, evidence))
            is_elsewhere = by_service != (evidence.graded == "in a project")
            if is_elsewhere and criterion.pin.contract.type == "rubric":
                prompts = ("the service's", "evalreg's")
                then, now = reversed(prompts) if by_service else prompts
                differences.append(f"{then} prompt for rubrics, not {now}")
            if measure.judge_models and not (evidence.judge_models or differences):
                warnings.append(no_model(f"the calibration of `{criterion.name}`"))
            calibration = _beside(figures, criterion.name, evidence, differences)
            criteria[criterion.name] = replace(measure, calibration=calibration)
    return replace(figures, criteria=criteria, warnings=warnings)


def _beside(figures: Summary, name: str, evidence: Evidence, differences: list[str]) -> Calibrated:
    passes, rows = (0.0, 0) if differences else _passes_among_verdicts(figures, name)
    if not rows:
        return Calibrated(evidence, differences)
    return Calibrated(evidence, [], *corrected_rate(passes / rows, rows, evidence.confusion) or ())


def _passes_among_verdicts(figures: Summary, name: str) -> tuple[float, int]:
    """Return the sum of each row's share of passes among its verdicts, and the rows that have any.

    A run's errors lower its pass rate, but are no verdicts that the judge could have got wrong.
    """
    measure = figures.criteria[name]
    if figures.trials == 1:
        return measure.passed, measure.passed + measure.failed
    # The figures count a row as errored or failed if any trial was, so only its records can tell.
    passes, rows = 0.0, 0
    for records, _ in whole_rows(figures):
        outcomes = (record["results"][name]["passed"] for record in records)
        if verdicts := [each for each in outcomes if each is not None]:
            passes += sum(verdicts) / len(verdicts)
            rows += 1
    return passes, rows


def _differences(measure: Measure, evidence: Evidence) -> Iterator[str]:
    """Yield each way in which the measure's grader is not the one that was calibrated."""
    # Labels are graded with no mapping and no parameters, and have column names of their own.
    renames = {k: v for k, v in (measure.mapping or {}).items() if k.startswith("[columns]")}
    calibrated = replace(
        measure.grader,
        judge=evidence.judge,
        judge_models=evidence.judge_models,
        mapping=renames,
        parameters={},
    )
    yield from (each.brief for each in measure.differences(calibrated) if each.rules_out)
    scale = measure.scale
    if scale.metric != evidence.metric:
        yield f"the metric `{evidence.metric}`, not `{scale.metric}`"
    elif scale.threshold != evidence.threshold:
        then, now = (_threshold(each) for each in (evidence.threshold, scale.threshold))
        yield f"the threshold {then}, not {now}"


def _threshold(threshold: float | None) -> str:
    return "of its own" if threshold is None else f"{threshold:g}"
