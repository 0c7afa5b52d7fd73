"""A run's report, as blocks.

A run that passed has a line for each criterion. One that failed leads with its failed gates and
the rows behind them, and ends with the next step. All else is in the details.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import InputError
from evalreg.foundation.privacy import shows_rows
from evalreg.foundation.text import count, shorten
from evalreg.reports import advice, rows, tables, terminal, wording
from evalreg.reports.blocks import Block, Folded, Heading, Notes, Quote, Text, Verdict
from evalreg.reports.saved_row import SavedRow
from evalreg.store.run_folder import RunFolder
from evalreg.store.summary import Summary

#: The lines that a failed run's report aims to stay within.
SCREEN = 30
ROWS = 5
FAILED_SLICES = 5
#: How long the lists in the details may be.
FLIPS = FLAKY_ROWS = SLICES = 20
FINDINGS = 100

_HIDDEN = " (`--show-rows` quotes them in CI)"


def blocks(summary: Summary, width: int = 100, by: Sequence[str] = ()) -> list[Block]:
    """Return the report. It gives the figures for each value of the columns `by`."""
    lead, close = [*_lead(summary)], [*_close(summary)]
    room = SCREEN - len([*terminal.write([*lead, *close], width)]) - len(lead)
    behind = [*_readable(_rows_behind(summary, width, room))]
    asked = [tables.slices(summary, only=by)] if by else []
    details = Folded(_details(summary, width, by, has_rows=bool(behind)))
    return [*lead, *behind, *asked, details, *close]


def row_blocks(summary: Summary, selected: Iterable[SavedRow]) -> Iterator[Block]:
    """Yield the report that shows these rows whole."""
    shown = 0
    for row in selected:
        shown += 1
        yield Quote([*rows.whole(row, summary)])
    yield Text(f"{shown:,} of {count(summary.rows, 'row')}" + _HIDDEN * (not shows_rows()))
    yield _verdict(summary)


def _lead(summary: Summary) -> Iterator[Block]:
    def title(quote: Callable[[str], str]) -> str:
        label = f" ({quote(shorten(summary.label, 40))})" if summary.label else ""
        compared = summary.comparison
        against = f", against {quote(compared.baseline)}" if compared else ""
        return f"{quote(shorten(summary.suite))}{label}: {wording.extent(summary, quote)}{against}"

    yield Text(title)
    yield Notes(wording.pending(summary), wraps=False)
    yield Notes([f"problem: {each}" for each in summary.problems], "fail")
    if not all(gate.passed for gate in summary.gates):
        yield tables.failed_gates(summary, FAILED_SLICES)
    elif not summary.red_team:
        yield tables.headline(summary)
    if summary.red_team and summary.rows:
        yield Text(wording.attack_figures(summary.red_team))


def _close(summary: Summary) -> Iterator[Block]:
    differences = summary.comparison.differences if summary.comparison else ()
    notes = [*advice.caveats(summary), *(f"note: {each}" for each in differences)]
    yield Notes([*notes, *(f"noise: {each}" for each in advice.close_calls(summary))], "error")
    if calls := [*wording.spending(summary), *wording.retries(summary)]:
        yield Notes([". ".join(calls)])
    if summary.folder:
        links = [f"Portal: {url}" for url in RunFolder(summary.folder).report_urls()]
        yield Notes([*links, f"Saved in {display(summary.folder)}"], is_local=True)
    yield _verdict(summary)
    if step := advice.next_step(summary):
        yield Notes([f"hint: {step}"], wraps=False)


def _verdict(summary: Summary) -> Verdict:
    word, grounds = wording.verdict(summary), wording.grounds(summary)
    return Verdict(summary.passed, word, grounds, summary.suite)


def _rows_behind(summary: Summary, width: int, room: int) -> Iterator[Block]:
    """Yield the rows behind the failed gates: the first, and those that fit in `room` lines."""
    failed = [gate for gate in summary.gates if not gate.passed]
    found = rows.behind(summary, failed, ROWS) if failed else []
    lines, shown = list[str](), 0
    for own in rows.briefly(found, summary, failed, width - 2, tracebacks=room > SCREEN / 2):
        if shown and len(lines) + len(own) > room:
            break
        lines, shown = [*lines, *own], shown + 1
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
    if sum(bool(gate.slice) and not gate.passed for gate in summary.gates) > FAILED_SLICES:
        yield tables.failed_gates(summary, len(summary.gates))
    yield tables.met_gates(summary)
    if red_team := summary.red_team:
        yield from tables.attacks(red_team)
        yield tables.findings(red_team, max(width - 50, 20), FINDINGS, reasons=shows_rows())
    else:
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
