"""How one measure changed on each row of a baseline, and over all of them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from evalreg.foundation import statistics
from evalreg.foundation.statistics import Interval
from evalreg.store.figures import listed, tidy
from evalreg.store.summary import Change, Flip, Moved
from evalreg.verdict.clusters import sample_of
from evalreg.verdict.pairing import ABSENT, UNKNOWN_SLICE, Pairing
from evalreg.verdict.scores import Column, Slice, Values, finite, mean_of, related
from evalreg.verdict.tally import Tally

#: How many flipped rows a measure lists in each direction. All of them are counted.
MAX_FLIPS = 50


class Regression(NamedTuple):
    """How much worse some rows of a baseline have become, in the metric's own units."""

    #: None if no row is owed, or if a missing score has no worst.
    value: float | None
    #: The same over just the rows and trials that both runs scored.
    observed: float | None
    #: The baseline's rows that are owed.
    rows: Sequence[int]


class Changes:
    """One measure's step on each row of the baseline. A step above zero is for the better.

    With `of_passes`, it is a step in the row's share of passes, and not in its score.
    """

    def __init__(self, pairing: Pairing, name: str, *, of_passes: bool = False) -> None:
        self.pairing, self._name = pairing, name
        self._old, self._new = pairing.baseline.columns[name], pairing.run.columns[name]
        scale = replace(self._new.scale, by_verdict=True) if of_passes else self._new.scale
        self._scale = scale
        # The raw score behind an evaluator's own verdict can point either way.
        self.sign = 1 if scale.by_verdict else scale.sign
        self._worst = 0 if scale.by_verdict else scale.sign * scale.worst
        self._before = self._means(self._old)

    @cached_property
    def owed(self) -> Values:
        """The step on each row that the baseline scored, with the worst for what is missing."""
        return self._steps(self._worst, self._worst, self._worst)

    @cached_property
    def observed(self) -> Values:
        """The step on each row that both runs scored."""
        return self._steps(None, None, None) if self._has_gaps else self.owed

    @cached_property
    def paired(self) -> Values:
        """The step on each row that the run has and did not skip, with errors as the worst."""
        if not self._has_gaps or math.isinf(self._worst):
            return self.observed
        return self._steps(self._worst, None, None)

    @cached_property
    def in_passes(self) -> Values:
        """What `paired` is for the share of passes. With one trial in both runs, flips say it."""
        if self._old.trials == self._new.trials == 1:
            return ()
        return Changes(self.pairing, self._name, of_passes=True).paired

    @cached_property
    def flips(self) -> dict[int, bool]:
        """The run's rows whose verdict has flipped, each with whether it passes now."""
        before, now = _shares(self._old), _shares(self._new)
        return {
            new: share >= 0.5
            for new, old in enumerate(self.pairing.earlier)
            if old != ABSENT
            and (share := now[new]) is not None
            and (earlier := before[old]) is not None
            and (share >= 0.5) != (earlier >= 0.5)
        }

    def regression(self, group: Slice | None = None) -> Regression:
        owed = self.owed
        among = range(len(owed)) if group is None else self.pairing.slices.get(group, [])
        rows = [row for row in among if owed[row] is not None]
        if group and group[1] == UNKNOWN_SLICE and group[0] not in self.pairing.baseline.slices:
            # Any one of these rows may have been a slice of its own.
            rows = sorted(rows, key=lambda row: owed[row] or 0)[:1]
        losses = (finite(mean_of(map(each.__getitem__, rows))) for each in (owed, self.observed))
        value, observed = (None if each is None else tidy(max(-each, 0)) for each in losses)
        return Regression(value, observed, rows)

    def interval(self, steps: Values, rows: Sequence[int]) -> Interval | None:
        """Return the 95% interval of the mean step on these rows of the baseline."""
        now = _tally(self._new)
        by_verdict = self._scale.by_verdict
        return step_interval(
            [steps[row] or 0 for row in rows],
            self._clusters(rows),
            1 if by_verdict else self._scale.span,
            now.scores,
            is_binary=by_verdict or (now.is_pass_or_fail and _tally(self._old).is_pass_or_fail),
        )

    def change(self, *, same_scale: bool, same_grader: bool) -> Change:
        """Return the figures. On another scale only flips mean anything."""
        steps, matches = self.paired, self.pairing.matches
        rows = [row for row, step in enumerate(steps) if step is not None]
        fixed = sum(self.flips.values())
        broke, sample = (
            len(self.flips) - fixed,
            sample_of([steps[n] for n in rows], self._clusters(rows)),
        )
        before = after = change = interval = error = None
        if rows and same_scale:
            now = self._means(self._new, None if steps is self.observed else self._worst)
            mean = self.sign * (mean_of(now[matches[row]] for row in rows) or 0)
            step = self.sign * sample.mean
            before, after, change = tidy(mean - step), tidy(mean), tidy(step)
            ends = self.interval(steps, rows)
            interval = ends and sorted(listed((self.sign * ends[0], self.sign * ends[1])) or ())
            error = sample.standard_error and tidy(sample.standard_error)
        whole = self.regression() if same_grader else Regression(None, None, ())
        slices: dict[str, dict[str, float | None]] = {}
        for column, value in self.pairing.slices if same_grader else ():
            slices.setdefault(column, {})[value] = self.regression((column, value)).value
        return Change(
            len(rows),
            before,
            after,
            change,
            interval,
            whole.value,
            broke,
            fixed,
            self._listed_flips(),
            standard_error=error,
            p_value=statistics.mcnemar(broke, fixed) if 0 < sample.clusters == len(rows) else None,
            lost=[*self.observed].count(None) - [*self._before].count(None),
            slices=slices,
            counts_errors=(whole.value or 0) > (whole.observed or 0),
            passes_lost=moved(self.in_passes, -1) if self.in_passes else None,
            passes_gained=moved(self.in_passes, 1) if self.in_passes else None,
        )

    def _listed_flips(self) -> list[Flip]:
        rows = [
            row
            for passes in (False, True)
            for row in [row for row, now in self.flips.items() if now is passes][:MAX_FLIPS]
        ]
        ids, flips = self.pairing.run.ids.at(rows), []
        for row in rows:
            sides = self._old.take([self.pairing.earlier[row]]), self._new.take([row])
            before, after = (mean_of(side.filled(side.scores)) for side in sides)
            passed_before = None if before is None else not self.flips[row]
            passed_after = None if after is None else self.flips[row]
            flips.append(Flip(ids[row], row + 1, before, after, passed_before, passed_after))
        return flips

    @property
    def _has_gaps(self) -> bool:
        return self._old.has_gaps or self._new.has_gaps or ABSENT in self.pairing.matches

    def _clusters(self, rows: Sequence[int]) -> Sequence[int] | None:
        run, baseline, matches = self.pairing.run, self.pairing.baseline, self.pairing.matches
        return related(
            [
                baseline.clusters[n] if matches[n] == ABSENT else run.clusters[matches[n]]
                for n in rows
            ]
        )

    def _means(
        self, column: Column, error: float | None = None, skip: float | None = None
    ) -> Values:
        values: Sequence[float] = column.outcomes if self._scale.by_verdict else column.scores
        if self.sign < 0:
            values = [-each for each in values]
        return column.means(column.filled(values, error, skip))

    def _steps(self, error: float | None, skip: float | None, absent: float | None) -> Values:
        # `ABSENT` is the index of the last entry.
        now = [*self._means(self._new, error, skip), absent]
        afters = map(now.__getitem__, self.pairing.matches)
        floors = self._before if math.isinf(self._worst) else self._means(self._old, error, skip)
        # Where the baseline lacks some trials, its score lies from `floor` to `before`. Only
        # what is outside of that is a step, so that its gaps are neither a loss nor a gain.
        return [
            None
            if before is None or after is None or floor is None
            else after - (before if after >= before else max(after, floor))
            for before, floor, after in zip(self._before, floors, afters, strict=True)
        ]


def moved(steps: Iterable[float | None], sign: int) -> Moved:
    """Return the steps that go one way."""
    own = [abs(each) for each in steps if each and sign * each > 0]
    return Moved(len(own), tidy(math.fsum(own)))


def step_interval(
    steps: Sequence[float],
    clusters: Sequence[int] | None,
    span: float | None,
    scores: Sequence[float],
    *,
    is_binary: bool,
) -> Interval | None:
    """Return the 95% interval of the mean step. `scores` stand in for a scale with no `span`."""
    sample, way = sample_of(steps, clusters), math.fsum(map(abs, steps))
    if not tidy(way):
        # That no row moved does not show that none could.
        seen = max(scores, default=0) - min(scores, default=0)
        interval = statistics.paired_interval(sample, span or seen or 1)
    elif span and is_binary:
        # A row's change is a whole step with one trial, and typically a part of one with more.
        interval = statistics.paired_interval(sample, sum(each * each for each in steps) / way)
    else:
        return statistics.t_interval(sample)
    return (max(interval[0], -span), min(interval[1], span)) if interval and span else interval


def _tally(column: Column) -> Tally:
    return Tally(column, range(len(column)), None)


def _shares(column: Column) -> Values:
    return _tally(column).shares
