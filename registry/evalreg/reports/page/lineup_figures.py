"""The figures of several runs, as the page draws them side by side."""

from collections.abc import Iterator
from dataclasses import dataclass

from evalreg.reports import wording
from evalreg.reports.page import links
from evalreg.reports.page.grids import Cell, Grid
from evalreg.reports.side_by_side import SideBySide
from evalreg.reports.trends import point_of
from evalreg.verdict.ranking import Ranking


@dataclass(frozen=True)
class RankedRun:
    """One run in a ranking. `at` and `interval` lie on an axis from 0 to 1."""

    name: str
    figure: str
    at: float
    interval: list[float] | None
    gates_held: bool
    address: str


def standings(runs: SideBySide, name: str, ranking: Ranking) -> Iterator[RankedRun]:
    """Yield the runs from the best to the worst, each with its figure over all its rows."""
    places = [ranking.best, *ranking.leads]
    found = (point_of(n, runs.counted[n], name, ranking.figure) for n in places)
    points = list(filter(None, found))
    ends = [each for point in points for each in (point.value, *(point.interval or ()))]
    low, high = min(ends, default=0), max(ends, default=0)

    def place(figure: float) -> float:
        return 0.04 + 0.92 * ((figure - low) / (high - low) if high > low else 0.5)

    worded = wording.percent if ranking.figure.is_rate else wording.fixed
    for point in points:
        against = ranking.runner_up if point.number == ranking.best else ranking.best
        yield RankedRun(
            runs.names[point.number],
            worded(point.value),
            place(point.value),
            point.interval and list(map(place, point.interval)),
            point.gates_held,
            links.view(criterion=name, run=point.number, against=against, order="change"),
        )


def figure_grid(runs: SideBySide) -> Grid:
    lines = [
        (Cell(subject, title), [Cell(each.text, each.interval) for each in figures])
        for (subject, title), figures in runs.figures().items()
    ]
    return Grid("", runs.names, lines)
