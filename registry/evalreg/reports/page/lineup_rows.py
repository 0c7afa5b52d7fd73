"""The rows of several runs, read for a page on which they stand side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalreg.reports.page.browser import Browser, SavedRun
from evalreg.reports.page.marks import Marker
from evalreg.reports.page.model import PageRow
from evalreg.reports.page.run_rows import page_row, scales_of
from evalreg.reports.page.selection import Selection
from evalreg.reports.page.sides import SideReader
from evalreg.reports.side_by_side import SideBySide
from evalreg.verdict.pairing import ABSENT
from evalreg.verdict.ranking import Lineup


def browser_of(runs: SideBySide) -> Browser | None:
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
            replace(reader.side(own), marks=[each.mark() for each in marker.standings(own)])
            for reader, marker, own in zip(readers, markers, by_run, strict=True)
        ]
        yield replace(row, number=number, sides=sides)
