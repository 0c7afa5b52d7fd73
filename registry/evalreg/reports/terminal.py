"""A run as plain, aligned text that ends with the verdict."""

import textwrap
from collections.abc import Iterable, Iterator

from evalreg.diagnostics import display
from evalreg.privacy import shows_rows
from evalreg.reports import advice, tables, wording
from evalreg.reports.rows import worst_rows, worst_title
from evalreg.reports.tables import Table
from evalreg.reports.wording import Outcome
from evalreg.store.run_folder import RunFolder
from evalreg.store.summary import Comparison, RedTeamSummary, Summary
from evalreg.text import columns, shorten

#: A line and what it means, which may colour it. The words alone say it too.
Toned = tuple[str, Outcome | None]

WORST_ROWS = 5
FLIPS = 10
FLAKY_ROWS = 10


def render(summary: Summary, width: int = 100) -> Iterator[Toned]:
    """Yield the report's lines, with an empty one between its parts."""
    label = f" ({summary.label})" if summary.label else ""
    yield shorten(f"{summary.suite}{label}: {wording.extent(summary)}", width), None
    for part in filter(None, map(list, _parts(summary, width))):
        yield "", None
        yield from part


def _parts(summary: Summary, width: int) -> Iterator[Iterable[Toned]]:
    yield _plain(wording.pending(summary))
    yield table_lines(tables.scores(summary))
    yield table_lines(tables.intervals(summary))
    yield table_lines(tables.calibrations(summary))
    yield table_lines(tables.slices(summary))
    yield table_lines(tables.flaky(summary, FLAKY_ROWS))
    if summary.red_team:
        yield from _red_team(summary.red_team, width)
    for index, lines in enumerate(worst_rows(summary, WORST_ROWS, width - 2)):
        yield wrapped([worst_title()] * (not index) + [f"  {line}" for line in lines], width)
    if summary.comparison:
        yield from _baseline(summary.comparison, width)
    yield table_lines(tables.gates(summary))
    yield _notes(summary, width)
    yield wrapped((f"problem: {problem}" for problem in summary.problems), width, "fail")
    yield _plain(_whereabouts(summary))
    verdict = f"{wording.verdict(summary).upper()}: {wording.grounds(summary)}"
    yield [(verdict, wording.outcome(summary.passed))]


def _red_team(red_team: RedTeamSummary, width: int) -> Iterator[Iterable[Toned]]:
    yield _plain([wording.attack_figures(red_team)])
    yield from map(table_lines, tables.attacks(red_team))
    taken = max((len(each.category + each.technique) for each in red_team.findings), default=0)
    yield table_lines(tables.findings(red_team, max(width - taken - 28, 20), reasons=shows_rows()))


def _baseline(comparison: Comparison, width: int) -> Iterator[Iterable[Toned]]:
    notes = (f"note: {difference}" for difference in comparison.differences)
    yield [
        (f"Baseline {comparison.baseline}: {wording.pairing(comparison)}", None),
        *wrapped(notes, width, "error"),
    ]
    yield table_lines(tables.changes(comparison))
    yield table_lines(tables.flips(comparison, FLIPS))


def _notes(summary: Summary, width: int) -> Iterator[Toned]:
    for note in advice.notes(summary):
        # A hint holds a command or a line to copy, which a break would spoil.
        yield from [(note, None)] if note.startswith("hint:") else wrapped([note], width, "error")


def _whereabouts(summary: Summary) -> Iterator[str]:
    yield from wording.spending(summary)
    yield from wording.retries(summary)
    if summary.folder:
        yield from (f"Portal: {url}" for url in RunFolder(summary.folder).report_urls())
        yield f"Saved in {display(summary.folder)}"


def table_lines(table: Table) -> Iterator[Toned]:
    if not table.lines:
        return
    grid = [list(table.columns), *(list(line.cells) for line in table.lines)]
    for index, content in enumerate(table.columns.values()):
        if content == "figure":
            widest = max(len(cells[index]) for cells in grid)
            for cells in grid:
                cells[index] = cells[index].rjust(widest)
    tones = [None, *(line.outcome for line in table.lines)]
    yield from zip(columns(grid).split("\n"), tones, strict=True)
    if table.note:
        yield table.note, None


def _plain(lines: Iterable[str]) -> list[Toned]:
    return [(line, None) for line in lines]


def wrapped(texts: Iterable[str], width: int, tone: Outcome | None = None) -> Iterator[Toned]:
    for text in texts:
        indent = " " * (len(text) - len(text.lstrip(" ")))
        hanging = indent if len(indent) > 6 else indent + " " * 6
        for line in textwrap.wrap(text, width, subsequent_indent=hanging, break_on_hyphens=False):
            yield line, tone
