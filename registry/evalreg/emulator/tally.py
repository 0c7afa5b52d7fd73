"""A run's counts. As in the service, a row with an error counts as errored and as failed."""

from collections import Counter, defaultdict

from evalreg.definition import Json

_OUTCOMES = ("passed", "failed", "errored")


class Tally:
    def __init__(self, run: Json) -> None:
        self._rows = Counter[str](run["result_counts"])
        self._by_name = defaultdict[str, Counter[str]](Counter)
        for counts in run["per_testing_criteria_results"]:
            self._by_name[counts["testing_criteria"]].update({k: counts[k] for k in _OUTCOMES})

    def add(self, item: Json) -> bool:
        """Count an output item, and return whether it passed."""
        verdicts: dict[str, str] = {}
        for result in item["results"]:
            passed = result.get("passed")
            outcome = "passed" if passed else "errored" if passed is None else "failed"
            if verdicts.get(result["name"], "passed") == "passed":
                verdicts[result["name"]] = outcome
            # A red-team run has a line for each strategy too.
            if "properties" in result and (
                attack := (result["properties"] or {}).get("attack_technique")
            ):
                verdicts[attack] = outcome
        for name, outcome in verdicts.items():
            self._by_name[name][outcome] += 1
        outcomes = set(verdicts.values())
        self._rows["total"] += 1
        self._rows["passed" if outcomes == {"passed"} else "failed"] += 1
        self._rows["errored"] += "errored" in outcomes
        return outcomes == {"passed"}

    def fields(self, *, final: bool) -> Json:
        """Return the run's counts. The final ones leave out a criterion that gave no verdict."""
        lines = [
            {"testing_criteria": name, **{outcome: counts[outcome] for outcome in _OUTCOMES}}
            for name, counts in self._by_name.items()
            if not final or counts["passed"] or counts["failed"]
        ]
        return {"result_counts": dict(self._rows), "per_testing_criteria_results": lines}


def no_counts() -> Json:
    counts = dict.fromkeys(("total", *_OUTCOMES), 0)
    return {"result_counts": counts, "per_testing_criteria_results": []}
