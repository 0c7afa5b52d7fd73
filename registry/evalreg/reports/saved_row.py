"""A row of a saved run, with all its trials."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from evalreg.definition import Json
from evalreg.results.result import Record, outcome_of
from evalreg.store.saved_records import results_of, rows_of
from evalreg.store.summary import Summary


class Trial(NamedTuple):
    """One trial of a row: its results, and the columns that were graded."""

    record: Record
    columns: Json


class SavedRow(NamedTuple):
    """A row with its trials."""

    trials: list[Trial]

    @property
    def number(self) -> int:
        return self.trials[0].record["row"]

    @property
    def id(self) -> str:
        return self.trials[0].record["id"]

    @property
    def columns(self) -> Json:
        return self.trials[0].columns

    def words(self, measures: Collection[str]) -> set[str]:
        """Return the words of `--where` for its outcomes. A row with an error is not `failed`."""
        found = {
            (name, outcome_of(result))
            for trial in self.trials
            for name, result in results_of(trial.record).items()
            if name in measures or not measures
        }
        failed = [name for name, outcome in found if outcome == "fail"]
        has_error = any(outcome == "error" for _, outcome in found)
        words = {"errored"} if has_error else {"failed"} if failed else set()
        return words | {"flaky" for name in failed if (name, "pass") in found}

    def worst(self) -> Trial:
        """Return the trial with the most results that did not pass, among those with an answer."""
        return self.trials[0] if len(self.trials) == 1 else max(self.trials, key=_badness)


def _badness(trial: Trial) -> tuple[bool, int]:
    unmet = (outcome_of(each) in ("fail", "error") for each in results_of(trial.record).values())
    return trial.record.get("answer") is not None, sum(unmet)


def saved_rows(summary: Summary, only: Collection[int] | None = None) -> Iterator[SavedRow]:
    """Yield a run's rows in dataset order: all, or those with these numbers."""
    lines = (Trial(*each) for each in rows_of(summary))
    while trials := list(islice(lines, summary.trials)):
        if only is None or trials[0].record["row"] in only:
            yield SavedRow(trials)
