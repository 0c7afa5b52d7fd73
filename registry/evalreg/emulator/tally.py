"""A run's counts, by row and by criterion, as the service keeps them."""

from collections import Counter, defaultdict

from evalreg.foundation.definition import Json

_OUTCOMES = ("passed", "failed", "errored", "skipped")


class RunCounts:
    """The counts of one run so far.

    A row with an error counts as errored and as failed. A skipped result decides no row.
    """

    def __init__(self, run: Json) -> None:
        self._rows = Counter[str](no_counts()["result_counts"] | run["result_counts"])
        self._by_name = defaultdict[str, Counter[str]](Counter)
        for counts in run["per_testing_criteria_results"]:
            earlier = {outcome: counts.get(outcome, 0) for outcome in _OUTCOMES}
            self._by_name[counts["testing_criteria"]].update(earlier)

    def add(self, item: Json) -> bool:
        """Count an output item, and return whether it passed."""
        outcomes = set()
        for result in item["results"]:
            outcome = _outcome(result)
            outcomes.add(outcome)
            self._by_name[result["name"]][outcome] += 1
            # A red-team run has a line for each strategy too.
            if attack := (result.get("properties") or {}).get("attack_technique"):
                self._by_name[attack][outcome] += 1
        passed = outcomes - {"skipped"} == {"passed"}
        self._rows["total"] += 1
        if outcomes == {"skipped"}:
            self._rows["skipped"] += 1
        else:
            self._rows["passed" if passed else "failed"] += 1
        self._rows["errored"] += "errored" in outcomes
        return passed

    def fields(self, *, final: bool) -> Json:
        """Return the run's counts. The final ones leave out a criterion that gave only errors."""
        lines = [
            {"testing_criteria": name, **{outcome: counts[outcome] for outcome in _OUTCOMES}}
            for name, counts in self._by_name.items()
            if not final or counts.total() > counts["errored"]
        ]
        return {"result_counts": dict(self._rows), "per_testing_criteria_results": lines}


def no_counts() -> Json:
    counts = dict.fromkeys(("total", *_OUTCOMES), 0)
    return {"result_counts": counts, "per_testing_criteria_results": []}


def _outcome(result: Json) -> str:
    if (passed := result.get("passed")) is not None:
        return "passed" if passed else "failed"
    return "skipped" if result.get("status") == "skipped" else "errored"
