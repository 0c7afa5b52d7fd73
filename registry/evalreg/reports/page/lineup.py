"""Several runs as one HTML page: their rankings, their figures, and their rows side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evalreg.reports import side_by_side, wording
from evalreg.reports.page import links, shell
from evalreg.reports.page.browser import Browser, SavedRun
from evalreg.reports.page.grids import Cell, Grid
from evalreg.reports.page.marks import Marker
from evalreg.reports.page.model import PageRow
from evalreg.reports.page.run_rows import page_row, scales_of
from evalreg.reports.page.selection import Selection
from evalreg.reports.page.sides import SideReader
from evalreg.reports.side_by_side import SideBySide
from evalreg.reports.trends import point_of
from evalreg.verdict.pairing import ABSENT
from evalreg.verdict.ranking import Lineup, Ranking


@dataclass(frozen=True)
class RankedRun:
    """One run in a ranking. `at` and `interval` lie on an axis from 0 to 1."""

    name: str
    figure: str
    at: float
    interval: list[float] | None
    gates_held: bool
    address: str


def render(runs: SideBySide) -> Iterator[str]:
    return shell.render(
        "side_by_side",
        runs=runs,
        words=side_by_side,
        ranked_runs=_ranked_runs,
        figures=_figure_grid(runs, of_slices=False),
        slices=_figure_grid(runs, of_slices=True),
        browser=_browser(runs),
    )


def _ranked_runs(runs: SideBySide, name: str, ranking: Ranking) -> Iterator[RankedRun]:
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


def _figure_grid(runs: SideBySide, *, of_slices: bool) -> Grid:
    lines = [
        (Cell(subject, title), [Cell(each.text, each.interval) for each in figures])
        for (subject, title), figures in runs.figures(of_slices=of_slices).items()
    ]
    return Grid("", runs.names, lines)


def _browser(runs: SideBySide) -> Browser | None:
    lineup, summaries = runs.lineup, runs.runs
    results = sum(run.trials * max(len(run.measures), 1) for run in summaries)
    urgent, others = _selection(lineup, runs.measures, results).chosen()
    if not (chosen := sorted({*urgent, *others})):
        return None
    note = (
        f"This page holds {len(chosen):,} of the runs' {len(lineup):,} rows, first those on which"
        " they differ most. The filters below count only these. The figures above cover every row."
    )
    is_whole, rankings = len(chosen) == len(lineup), runs.rankings
    pairs = ((each.best, each.runner_up) for each in rankings.values())
    return Browser(
        {name: scale for run in summaries for name, scale in scales_of(run).items()},
        _page_rows(runs, chosen),
        urgent,
        "the runs' folders",
        note="" if is_whole else note,
        lacks=None if is_whole else [],
        runs=list(map(SavedRun.of, summaries, runs.names)),
        pair=next(pairs, (len(summaries) - 1, len(summaries) - 2)),
        alike={name: [each.best, *each.leads] for name, each in rankings.items()},
    )


def _selection(lineup: Lineup, measures: Sequence[str], results: int) -> Selection:
    selection = Selection(results)
    for name in measures:
        having = [n for n, run in enumerate(lineup.runs) if name in run.summary.measures]
        for row, shares in enumerate(zip(*(lineup.shares(n, name) for n in having), strict=True)):
            known = [each for each in shares if each is not None] or [1]
            if spread := max(known) - min(known):
                # The rows that the last run gained must not crowd out those that it lost.
                selection.offer(row + 1, (name, known[-1] == max(known)), spread)
            elif known[0] < 1:
                selection.offer(row + 1, name, -known[0], urgent=False)
    for row, places in enumerate(zip(*lineup.places, strict=True)):
        selection.offer(row + 1, ABSENT in places, urgent=False)
    return selection


def _page_rows(runs: SideBySide, chosen: Sequence[int]) -> Iterator[PageRow]:
    readers = list(map(SideReader, runs.names, runs.runs))
    markers = [Marker(replace(run, comparison=None), scales_of(run), None) for run in runs.runs]
    records = [
        run.records([places[row - 1] for row in chosen])
        for run, places in zip(runs.lineup.runs, runs.lineup.places, strict=True)
    ]
    for number, *by_run in zip(chosen, *records, strict=True):
        last = max(place for place, own in enumerate(by_run) if own)
        row = page_row(runs.runs[last], readers[last], by_run[last])
        sides = [
            replace(reader.side(own), marks=[each.for_page() for each in marker.marks(own)])
            for reader, marker, own in zip(readers, markers, by_run, strict=True)
        ]
        yield replace(row, number=number, sides=sides)
