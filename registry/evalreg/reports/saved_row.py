"""A row of a saved run, with all its trials."""

from collections.abc import Collection, Iterator
from itertools import islice, starmap
from typing import NamedTuple

from evalreg.foundation.definition import Json
from evalreg.reply import Reply
from evalreg.reply.stored import readable_reply
from evalreg.store.result import Record, outcome_of
from evalreg.store.saved_records import answer_of, results_of, rows_at, rows_of
from evalreg.store.summary import Summary


class SavedTrial(NamedTuple):
    """One trial of a row: its results, and the columns that were graded."""

    record: Record
    columns: Json

    @property
    def reply(self) -> Reply | None:
        return readable_reply(self.columns, needs_steps=True)

    @property
    def answer(self) -> str | None:
        reply = None if "answer" in self.record else self.reply
        return reply.text if reply else answer_of(self.record, self.columns)

    def unmet(self, names: Collection[str] = ()) -> int:
        """Return how many of its results failed or have an error: of all, or of these."""
        results = results_of(self.record).items()
        own = (each for name, each in results if name in names or not names)
        return sum(outcome_of(each) in ("fail", "error") for each in own)


class SavedRow(NamedTuple):
    """A row with its trials."""

    trials: list[SavedTrial]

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
            if name in measures
        }
        failed = [name for name, outcome in found if outcome == "fail"]
        has_error = any(outcome == "error" for _, outcome in found)
        words = {"errored"} if has_error else {"failed"} if failed else set()
        return words | {"flaky" for name in failed if (name, "pass") in found}

    def worst(self) -> SavedTrial:
        """Return the trial with the most unmet results, among those that have an answer."""
        if len(self.trials) == 1:
            return self.trials[0]
        return max(self.trials, key=lambda t: (t.record.get("answer") is not None, t.unmet()))


def saved_rows(summary: Summary, only: Collection[int] | None = None) -> Iterator[SavedRow]:
    """Yield a run's rows in dataset order: all, or those with these numbers."""
    size = summary.trials
    wanted = {row * size - back for row in only or () for back in range(size)}
    lines = starmap(SavedTrial, rows_of(summary) if only is None else rows_at(summary, wanted))
    while trials := list(islice(lines, size)):
        yield SavedRow(trials)
