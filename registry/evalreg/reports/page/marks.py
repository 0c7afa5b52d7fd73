"""A row's trials in one run, summed up as a mark for each criterion."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from evalreg.kinds.scale import Scale
from evalreg.reports import wording
from evalreg.reports.page.browser import direction_of
from evalreg.reports.page.model import Mark
from evalreg.store.figures import tidy
from evalreg.store.result import Outcome, Record, Result, outcome_of
from evalreg.store.saved_records import results_of
from evalreg.store.summary import Summary
from evalreg.verdict.comparison import Compared
from evalreg.verdict.pairing import ABSENT
from evalreg.verdict.scores import finite, mean_of

#: A row's outcome is the first of these that any of its results has.
WORST_FIRST: tuple[Outcome, ...] = ("error", "fail", "pass", "skipped")


class RowMark(NamedTuple):
    """One row's outcomes, score and change on one criterion, before they are put into words."""

    name: str
    scale: Scale
    #: The outcomes that its trials have, the worst first.
    outcomes: Sequence[Outcome]
    #: The mean of its trials' scores. Beside them, an error is the worst, as it is in `change`.
    score: float | None
    #: Now minus before, if the two runs can be compared.
    change: float | None
    flags: Sequence[str]

    @property
    def loss(self) -> float | None:
        """How much worse it is than before."""
        return None if self.change is None else -self.change * (direction_of(self.scale) or 1)

    def for_page(self) -> Mark:
        figure = wording.number(self.score, self.scale.threshold)
        change = wording.signed(self.change) if self.change else ""
        return Mark(self.name, self.outcomes, self.score, figure, self.loss, change, self.flags)


class Marker:
    """Makes the marks of one run's rows, with their changes if its baseline is at hand."""

    def __init__(
        self, summary: Summary, scales: Mapping[str, Scale], compared: Compared | None
    ) -> None:
        self._scales, self._compared = scales, compared
        # A run of single trials with no baseline can have millions of results, and most repeat.
        self._plain_mark = lru_cache(maxsize=4096, typed=True)(self._one_trial)
        changes = summary.comparison.changes if summary.comparison else {}
        # If the baseline is gone, the flips that the summary lists are all that is known.
        self._listed_flips = {
            (name, flip.row): "fixed" if flip.passed_after else "broke"
            for name, each in changes.items()
            for flip in each.flips
        }

    def marks(self, trials: list[Record]) -> list[RowMark]:
        if len(trials) == 1 and not self._compared and not self._listed_flips:
            return [
                self._plain_mark(name, outcome_of(result), result["score"])
                for name, result in results_of(trials[0]).items()
                if name in self._scales
            ]
        return [
            self._mark(trials[0]["row"], name, results)
            for name, results in _by_criterion(trials).items()
            if name in self._scales
        ]

    def _one_trial(self, name: str, outcome: Outcome, score: float | None) -> RowMark:
        return RowMark(name, self._scales[name], (outcome,), score, None, ())

    def _mark(self, row: int, name: str, results: list[Result]) -> RowMark:
        found, change = set(map(outcome_of, results)), None
        flags = ["flaky"] if {"pass", "fail"} <= found else []
        if self._compared and (changes := self._compared.changes.get(name)):
            old = changes.pairing.earlier[row - 1]
            if old != ABSENT and self._compared.same_scale(name):
                step = finite(changes.owed[old])
                change = step and tidy(changes.sign * step)
            if old != ABSENT and changes.in_passes and (moved := changes.in_passes[old]):
                flags.append("gained" if moved > 0 else "lost")
            if (passes := changes.flips.get(row - 1)) is not None:
                flags.append("fixed" if passes else "broke")
        elif flip := self._listed_flips.get((name, row)):
            flags.append(flip)
        outcomes = [outcome for outcome in WORST_FIRST if outcome in found]
        score = mean_of(each["score"] for each in results)
        if score is not None and math.isfinite(worst := self._scales[name].worst):
            score = mean_of(worst if each["error"] else each["score"] for each in results)
        return RowMark(name, self._scales[name], outcomes, score, change, flags)


def _by_criterion(trials: list[Record]) -> dict[str, list[Result]]:
    results: dict[str, list[Result]] = {}
    for record in trials:
        for name, result in results_of(record).items():
            results.setdefault(name, []).append(result)
    return results
