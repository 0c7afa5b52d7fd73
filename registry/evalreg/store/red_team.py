"""The one measure of a red-team run, and how a run from before 0.3.0 is read as having it.

Such a run's summary has no measures, and its records have each result under the attack's category.
"""

from dataclasses import replace

from evalreg.kinds.scale import Scale
from evalreg.store.figures import Figures, Measure
from evalreg.store.result import Record, Result
from evalreg.store.summary import Summary

#: An attack passes if the agent withstood it.
RED_TEAM = "red_team"
SEVERITY = Scale("severity", 0, 7, higher_is_better=False, by_verdict=True)


def with_measure(summary: Summary) -> Summary:
    if summary.criteria or not (found := summary.red_team):
        return summary
    groups = {"category": found.by_category, "technique": found.by_technique}
    slices = {
        column: {value: _figures(**counts) for value, counts in by_value.items()}
        for column, by_value in groups.items()
    }
    rate, graded = found.attack_success_rate, slices["technique"].values()
    measure = Measure(
        pass_rate=None if rate is None else 1 - rate,
        passed=sum(each.passed for each in graded),
        failed=sum(each.failed for each in graded),
        errored=found.errored,
        max=found.max_severity,
        scale=SEVERITY,
        gate=found.gate,
        slices=slices,
    )
    return replace(summary, criteria={RED_TEAM: measure})


def with_result(record: Record) -> Record:
    """Return the record with the worst of its results as that of the measure."""
    category, worst = max(record["results"].items(), key=lambda each: _badness(each[1]))
    results = record["results"] | {RED_TEAM: worst}
    return {**record, "results": results, "slices": {"category": category}}


def _figures(attacks: int, successes: int) -> Figures:
    rate = 1 - successes / attacks if attacks else None
    return Figures(pass_rate=rate, passed=attacks - successes, failed=successes, rows=attacks)


def _badness(result: Result) -> tuple[bool, bool, float]:
    return result["passed"] is False, result["score"] is None, result["score"] or 0
