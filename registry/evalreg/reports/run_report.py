"""A run's report, as blocks.

A run that passed has a line for each criterion. One that failed leads with its failed gates and
the rows behind them, and ends with the next step. All else is in the details.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import InputError
from evalreg.foundation.privacy import shows_rows
from evalreg.foundation.text import count, shorten
from evalreg.reports import advice, rows, tables, terminal, wording
from evalreg.reports.blocks import Block, Folded, Heading, Notes, Quote, Text, Verdict
from evalreg.reports.saved_row import SavedRow
from evalreg.store.figures import GateResult
from evalreg.store.run_folder import RunFolder
from evalreg.store.summary import Summary

#: The lines that a failed run's report stays within, and how many of them are kept for its rows.
SCREEN = 30
ROW_LINES = 7
ROWS = 5
#: How many failed gates, and how many problems or notes, it lists: the first pair that fits.
_CUTS = ((10, 10), (8, 6), (6, 4), (6, 2), (4, 1), (2, 1))
#: How long the lists in the details may be.
FLIPS = FLAKY_ROWS = SLICES = 20

_HIDDEN = " (`--show-rows` quotes them in CI)"


def blocks(summary: Summary, width: int = 100, by: Sequence[str] = ()) -> list[Block]:
    """Return the report. It gives the figures for each value of the columns `by`."""
    failed = [gate for gate in summary.gates if not gate.passed]
    wanted = ROW_LINES * any(gate.rows for gate in failed)
    for gates, remarks in _CUTS if summary.passed is False else [(0, None)]:
        lead, close = [*_lead(summary, gates, remarks)], [*_close(summary, remarks)]
        # The rows have a heading, and an empty line before it.
        room = SCREEN - terminal.height([*lead, *close], width) - 2
        if room >= wanted:
            break
    behind = [*_readable(_rows_behind(summary, failed, width, room))]
    asked = [tables.slices(summary, only=by)] if by else []
    left_out = _left_out(summary, gates, remarks)
    details = Folded(chain(left_out, _details(summary, width, by, has_rows=bool(behind))))
    return [*lead, *behind, *asked, details, *close]


def row_blocks(summary: Summary, selected: Iterable[SavedRow]) -> Iterator[Block]:
    """Yield the report that shows these rows whole."""
    shown = 0
    for row in selected:
        shown += 1
        yield Quote([*rows.whole(row, summary)])
    yield Text(f"{shown:,} of {count(summary.rows, 'row')}" + _HIDDEN * (not shows_rows()))
    yield _verdict(summary)


def _lead(summary: Summary, gates: int, remarks: int | None) -> Iterator[Block]:
    def title(quote: Callable[[str], str]) -> str:
        label = f" ({quote(shorten(summary.label, 40))})" if summary.label else ""
        compared = summary.comparison
        against = f", against {quote(compared.baseline)}" if compared else ""
        return f"{quote(shorten(summary.suite))}{label}: {wording.extent(summary, quote)}{against}"

    yield Text(title)
    yield Notes(wording.pending(summary), wraps=False)
    yield Notes(_first(_problems(summary), remarks, "problem"), "fail")
    if not all(gate.passed for gate in summary.gates):
        yield tables.failed_gates(summary, gates)
    else:
        yield tables.headline(summary)


def _close(summary: Summary, remarks: int | None) -> Iterator[Block]:
    yield Notes(_first(_notes(summary), remarks, "note"), "error")
    if calls := [*wording.spending(summary), *wording.retries(summary)]:
        yield Notes([". ".join(calls)])
    if summary.folder:
        links = [f"Portal: {url}" for url in RunFolder(summary.folder).report_urls()]
        yield Notes([*links, f"Saved in {display(summary.folder)}"], is_local=True)
    yield _verdict(summary)
    if step := advice.next_step(summary):
        yield Notes([f"hint: {step}"], wraps=False)


def _problems(summary: Summary) -> list[str]:
    return [f"problem: {each}" for each in summary.problems]


def _notes(summary: Summary) -> list[str]:
    differences = summary.comparison.differences if summary.comparison else ()
    notes = [*advice.caveats(summary), *(f"note: {each}" for each in differences)]
    return [*notes, *(f"noise: {each}" for each in advice.close_calls(summary))]


def _first(remarks: list[str], most: int | None, noun: str) -> list[str]:
    rest = len(remarks) - len(remarks[:most])
    return [*remarks[:most], tables.in_details(rest, noun)] if rest else remarks


def _left_out(summary: Summary, gates: int, remarks: int | None) -> Iterator[Block]:
    """Yield what did not fit the screen."""
    if sum(not gate.passed for gate in summary.gates) > gates:
        yield tables.failed_gates(summary)
    if remarks:
        yield Notes(_problems(summary)[remarks:], "fail")
        yield Notes(_notes(summary)[remarks:], "error")


def _verdict(summary: Summary) -> Verdict:
    word, grounds = wording.verdict(summary), wording.grounds(summary)
    return Verdict(summary.passed, word, grounds, summary.suite)


def _rows_behind(
    summary: Summary, failed: Sequence[GateResult], width: int, room: int
) -> Iterator[Block]:
    """Yield those of the rows behind the failed gates that fit in `room` lines."""
    found = rows.behind(summary, failed, ROWS) if failed else []
    briefs = [*rows.briefly(found, summary, failed, width - 2)]
    if briefs and len(briefs[0]) > room:
        briefs = [*rows.briefly(found, summary, failed, width - 2, tracebacks=False)]
    lines, shown = list[str](), 0
    for own in briefs:
        if shown and len(lines) + len(own) > room:
            break
        lines, shown = [*lines, *own], shown + 1
    if len(lines) > (room := max(room, ROW_LINES)):
        lines[room - 1 :] = ["  …"]
    if shown:
        listed = len({row for gate in failed for row in gate.rows})
        most = max(gate.against - gate.absent for gate in failed)
        is_exact = len(failed) == 1 or all(len(g.rows) == g.against - g.absent for g in failed)
        total = f"{max(listed, most):,}" if is_exact else f"at least {max(listed, most):,}"
        share = f": {shown} of {total}" if listed > shown else ""
        option = advice.rows_option(summary)
        if share and option not in (advice.next_step(summary) or ""):
            share += f"; `report {option}` has more"
        yield from _listing(f"Rows behind {'them' if failed[1:] else 'it'}{share}", lines)


def _first_unmet(summary: Summary, width: int) -> Iterator[Block]:
    found = rows.briefly(rows.first_unmet(summary, ROWS), summary, (), width - 2)
    if lines := [line for own in found for line in own]:
        yield from _listing("First rows that did not pass", lines)


def _listing(title: str, lines: list[str]) -> Iterator[Block]:
    yield Heading(title + _HIDDEN * (not shows_rows()))
    yield Quote([f"  {line}" for line in lines])


def _readable(blocks: Iterator[Block]) -> Iterator[Block]:
    """Yield blocks that read a run's rows. A summary that was copied without them still shows."""
    try:
        yield from blocks
    except InputError as error:
        first = error.diagnostics[0]
        place = display(first.path) if first.path else "the run"
        yield Notes([f"warning: no rows can be shown: {place} {first.message}"], "error")


def _details(summary: Summary, width: int, by: Sequence[str], *, has_rows: bool) -> Iterator[Block]:
    yield tables.met_gates(summary)
    yield from (tables.scores(summary), tables.intervals(summary), tables.calibrations(summary))
    if others := {c for each in summary.measures.values() for c in each.slices}.difference(by):
        yield tables.slices(summary, SLICES, others)
    yield tables.flaky(summary, FLAKY_ROWS)
    if comparison := summary.comparison:
        yield Text(
            lambda quote: f"Baseline {quote(comparison.baseline)}: {wording.pairing(comparison)}"
        )
        yield from (tables.changes(comparison), tables.flips(comparison, FLIPS))
    if not has_rows:
        yield from _readable(_first_unmet(summary, width))
    if origin := wording.origin(summary).items():
        yield Text(lambda quote: ", ".join(f"{name} {quote(value)}" for name, value in origin))
    close = [*advice.close_calls(summary)]
    yield Notes([f"noise: {each}" for each in advice.noise(summary) if each not in close], "error")
    steps = (each for each in advice.next_steps(summary) if each != advice.next_step(summary))
    yield Notes([f"hint: {each}" for each in steps], wraps=False)
