"""Several runs' rows lined up, and which run does best on a measure."""

import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass

from evalreg.store.figures import listed, tidy
from evalreg.store.summary import Moved
from evalreg.verdict.baseline import Baseline
from evalreg.verdict.changes import moved, step_interval
from evalreg.verdict.decide import gated_figures
from evalreg.verdict.gated_figure import PASS_RATE, GatedFigure
from evalreg.verdict.pairing import ABSENT, pair
from evalreg.verdict.scores import Values, related
from evalreg.verdict.tally import Tally


@dataclass(frozen=True)
class Lead:
    """The best run's figure minus another run's, row by row, with its 95% interval."""

    change: float
    interval: list[float] | None
    #: The weights of these two differ by the change in the pass rate, times the rows.
    fixed: Moved
    broke: Moved

    @property
    def is_beyond_noise(self) -> bool:
        return self.interval is not None and not self.interval[0] <= 0 <= self.interval[1]


@dataclass(frozen=True)
class Ranking:
    """The runs that one grader scored, by their places among all, on the `rows` that each has."""

    figure: GatedFigure
    trials: int
    rows: int
    best: int
    #: Its lead over each other run, the runner-up first.
    leads: dict[int, Lead]

    @property
    def runner_up(self) -> int:
        return next(iter(self.leads))

    @property
    def lead(self) -> Lead:
        return self.leads[self.runner_up]


class Lineup:
    """The rows of all runs, each once. `places` has each run's row for each, or `ABSENT`."""

    def __init__(self, runs: Sequence[Baseline]) -> None:
        self.runs = runs
        self.places: list[array[int]] = []
        for run in runs:
            self._add(run)

    def __len__(self) -> int:
        return len(self.places[0]) if self.places else 0

    def _add(self, run: Baseline) -> None:
        own, unplaced = array("q", [ABSENT]) * len(self), set(range(len(run.load()[0])))
        for other, places in zip(self.runs, self.places, strict=False):
            # Foundry writes new attacks for each run.
            if not unplaced or ABSENT not in own or run.summary.red_team:
                break
            matches = pair(*run.load(), *other.load()).matches
            for place, row in enumerate(places):
                if row != ABSENT and own[place] == ABSENT and matches[row] in unplaced:
                    own[place] = matches[row]
                    unplaced.remove(matches[row])
        for places in self.places:
            places.extend([ABSENT] * len(unplaced))
        self.places.append(own + array("q", sorted(unplaced)))

    def ranking(self, name: str) -> Ranking | None:
        """Return None unless one grader scored the same rows in two runs."""
        having = [n for n, run in enumerate(self.runs) if name in run.summary.measures]
        last = self.runs[having[-1]].summary
        return self._rank(name, gated_figures(last.measures[name], last.trials)[0], having)

    def _rank(self, name: str, figure: GatedFigure, having: list[int]) -> Ranking | None:
        graders = {n: self.runs[n].summary.measures for n in having}
        alike = max(
            (
                [n for n in having if figure.compares(name, graders[n], graders[one])]
                for one in reversed(having)
            ),
            key=len,
        )
        if len(alike) < 2:
            return None
        trials = min(figure.trials_in(self.runs[n].summary) for n in alike)
        tallies = {n: self._tally(n, name) for n in alike}
        values = {n: self._lined_up(n, figure.by_row(tallies[n], trials)) for n in alike}
        rows = [n for n, row in enumerate(zip(*values.values(), strict=True)) if None not in row]
        shared = {n: [values[n][row] or 0 for row in rows] for n in alike}
        if not rows:
            return None
        if any(math.isinf(each) for own in shared.values() for each in own):
            # Errors leave no mean if the scale has no worst score, but always a pass rate.
            return self._rank(name, PASS_RATE, having)
        best, *others = sorted(
            alike, key=lambda n: (tidy(figure.sign * math.fsum(shared[n])), n), reverse=True
        )
        shares = {n: self.shares(n, name) for n in alike}
        clusters = self.runs[best].load()[0].clusters
        cluster_of = related([clusters[self.places[best][row]] for row in rows])
        scale = tallies[best].scale
        span = 1 if figure.is_rate else scale.span

        def lead(other: int) -> Lead:
            steps = [a - b for a, b in zip(shared[best], shared[other], strict=True)]
            is_binary = figure.is_rate or all(tallies[n].is_pass_or_fail for n in (best, other))
            interval = step_interval(steps, cluster_of, span, shared[best], is_binary=is_binary)
            moves = [(shares[best][row] or 0) - (shares[other][row] or 0) for row in rows]
            change = tidy(math.fsum(steps) / len(rows))
            return Lead(change, listed(interval), moved(moves, 1), moved(moves, -1))

        return Ranking(figure, trials, len(rows), best, {other: lead(other) for other in others})

    def shares(self, run: int, name: str) -> Values:
        """Return each row's share of passes in one run."""
        return self._lined_up(run, self._tally(run, name).shares)

    def _tally(self, run: int, name: str) -> Tally:
        column = self.runs[run].load()[0].columns[name]
        return Tally(column, range(len(column)), None)

    def _lined_up(self, run: int, values: Values) -> Values:
        # `ABSENT` is the index of the last entry.
        return list(map([*values, None].__getitem__, self.places[run]))
