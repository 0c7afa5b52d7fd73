"""From a column of scores to its figures, for a whole run or for one slice of it."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

from evalreg.foundation import statistics
from evalreg.foundation.statistics import Sample
from evalreg.store.figures import Figures, FlakyRow, Measure, listed, tidy
from evalreg.verdict.clusters import sample_of
from evalreg.verdict.scores import (
    ERROR,
    FAIL,
    PASS,
    SKIP,
    Column,
    Scores,
    Slice,
    Values,
    finite,
    given,
    mean_of,
)

#: How many flaky rows a measure lists. All of them are counted.
MAX_FLAKY_ROWS = 50

#: pass^k or pass@k of a row, from its passes, its trials and k.
Chance = Callable[[int, int, int], float]


class Tally:
    """One measure over some `rows` of a run. An error is the worst score, and never a pass."""

    def __init__(self, column: Column, rows: Sequence[int], clusters: Sequence[int] | None) -> None:
        self.column, self.scale, self.rows, self._clusters = column, column.scale, rows, clusters

    def means(self, error: float | None) -> Values:
        """Return each row's mean score, with `error` for each error. None leaves errors out."""
        return self.column.means(self.column.filled(self.column.scores, error))

    def mean(self, means: Values) -> float | None:
        return finite(mean_of(means))

    @cached_property
    def scores(self) -> Sequence[float]:
        """The scores that were given."""
        return given(self.column.filled(self.column.scores))

    @cached_property
    def is_pass_or_fail(self) -> bool:
        return all(map({self.scale.low, self.scale.high}.__contains__, self.scores))

    @cached_property
    def shares(self) -> Values:
        """Each row's share of passes, among the trials that were not skipped."""
        return self.column.means(self.column.filled(self.column.outcomes, error=0))

    def rows_with(self, outcome: int) -> int:
        return len(self.rows) - self.column.counts(outcome).count(0)

    @cached_property
    def _tried(self) -> Counter[tuple[int, int]]:
        """How many rows had so many passes and so many skips."""
        column = self.column
        if column.trials > 1:
            return Counter(zip(column.counts(PASS), column.counts(SKIP), strict=True))
        passes, skips = column.outcomes.count(PASS), column.outcomes.count(SKIP)
        return Counter({(1, 0): passes, (0, 0): len(column) - passes - skips})

    def chance(self, chance: Chance, k: int) -> float | None:
        """Return the mean over the rows of pass^k or pass@k."""
        found = [(self._chance(chance, k, *counts), rows) for counts, rows in self._tried.items()]
        total = sum(rows for each, rows in found if each is not None)
        return math.fsum(rows * (each or 0) for each, rows in found) / total if total else None

    def chances(self, chance: Chance, k: int) -> Iterator[float | None]:
        counts = zip(self.column.counts(PASS), self.column.counts(SKIP), strict=True)
        return (self._chance(chance, k, passes, skips) for passes, skips in counts)

    def _chance(self, chance: Chance, k: int, passes: int, skips: int) -> float | None:
        tried = self.column.trials - skips
        return chance(passes, tried, min(k, tried)) if tried else None

    def flaky(self) -> Iterator[tuple[int, int, int]]:
        """Yield each row that passed one trial and failed another, with how many of each."""
        if self.column.trials > 1:
            counts = zip(self.rows, self.column.counts(PASS), self.column.counts(FAIL), strict=True)
            yield from (each for each in counts if each[1] and each[2])

    def sample(self, values: Values) -> Sample:
        return sample_of(values, self._clusters)

    def rate_interval(self, shares: Values) -> list[float] | None:
        sample = self.sample(shares)
        return listed(statistics.share_interval(sample)) if sample.size else None

    def mean_interval(self, sample: Sample) -> list[float] | None:
        if not sample.size:
            return None
        students, low, high = statistics.t_interval(sample), self.scale.low, self.scale.high
        if low is None or high is None or low == high:
            return listed(students)
        wilsons = statistics.share_interval(sample, low, high)
        if self.is_pass_or_fail or students is None:
            return listed(wilsons)
        # Student's alone is too short on the open side of scores that crowd at one end.
        ends = max(min(students[0], wilsons[0]), low), min(max(students[1], wilsons[1]), high)
        return listed(ends)

    def figures(self) -> Figures:
        column, errored = self.column, self.rows_with(ERROR)
        means = self.means(self.scale.worst)
        mean = self.mean(means)
        sample = Sample() if mean is None else self.sample(means)
        pass_all, pass_any = (
            [found for k in range(column.trials) if (found := self.chance(each, k + 1)) is not None]
            for each in (statistics.pass_all, statistics.pass_any)
        )
        return Figures(
            mean,
            pass_all[0] if pass_all else None,
            sum(
                n
                for (passes, skips), n in self._tried.items()
                if passes == column.trials - skips > 0
            ),
            self.rows_with(FAIL),
            errored,
            min(self.scores, default=None),
            max(self.scores, default=None),
            observed_mean=self.mean(self.means(None)) if errored else mean,
            skipped=self.rows_with(SKIP),
            rows=len(self.rows),
            mean_interval=self.mean_interval(sample),
            pass_rate_interval=self.rate_interval(self.shares),
            standard_error=None if sample.standard_error is None else tidy(sample.standard_error),
            pass_all=pass_all,
            pass_any=pass_all[:1] + pass_any[1:],
            flaky=sum(1 for _ in self.flaky()),
        )


class Tallies:
    """Makes the tally of any measure, over the whole of a table or over one of its slices."""

    def __init__(self, scores: Scores) -> None:
        self._scores, self.slices = scores, scores.groups()

    def of(self, name: str, group: Slice | None = None) -> Tally:
        column, clusters = self._scores.columns[name], self._scores.related_clusters()
        if group is None:
            return Tally(column, range(len(column)), clusters)
        rows = self.slices.get(group, [])
        return Tally(column.take(rows), rows, clusters and [clusters[row] for row in rows])


def with_figures(measures: dict[str, Measure], scores: Scores) -> dict[str, Measure]:
    """Return the measures with the figures that the table gives them."""
    tallies, found = Tallies(scores), {}
    for name, measure in measures.items():
        whole = tallies.of(name)
        slices: dict[str, dict[str, Figures]] = {}
        for column, value in tallies.slices:
            slices.setdefault(column, {})[value] = tallies.of(name, (column, value)).figures()
        flaky = list(islice(whole.flaky(), MAX_FLAKY_ROWS))
        ids = scores.ids.at([row for row, _, _ in flaky])
        flaky_rows = [FlakyRow(row + 1, ids[row], *counts) for row, *counts in flaky]
        found[name] = replace(
            measure, **vars(whole.figures()), slices=slices, flaky_rows=flaky_rows
        )
    return found
