"""A run as Markdown for a pull request or a job summary.

Text from users and models stands only in code spans and blocks. Escaping would not do: GitHub
makes links and @mentions of escaped text too.
"""

import re
from collections.abc import Iterable, Iterator

from evalreg.privacy import shows_rows
from evalreg.reports import advice, tables, wording
from evalreg.reports.rows import worst_rows, worst_title
from evalreg.reports.tables import Content, Table
from evalreg.store.summary import Summary
from evalreg.text import inert, shorten

WORST_ROWS = 5
FLIPS = 20
FLAKY_ROWS = 20
SLICES = 20
FINDINGS = 100
NOTES = 30

MARKS = {True: "✅", False: "❌", None: "⏳"}
_RULERS: dict[Content, str] = {"given": "---", "words": "---", "figure": "--:"}
# The service's messages can quote the portal link or a resource id.
_SUBSCRIPTION = re.compile(
    r"https://ai\.azure\.com/\S+|(?<=/subscriptions/)[0-9a-f-]{8,}", re.IGNORECASE
)


def render(summary: Summary) -> Iterator[str]:
    return (f"{block}\n\n" for block in _blocks(summary) if block)


def _blocks(summary: Summary) -> Iterator[str]:
    yield f"## {MARKS[summary.passed]} {wording.verdict(summary)}: {code(summary.suite)}"
    extent = wording.extent(summary, code)
    sentences = [wording.grounds(summary).capitalize(), extent, *wording.retries(summary)]
    yield ". ".join([*sentences, *wording.spending(summary)]) + "."
    yield listed_notes([*wording.pending(summary), *summary.problems, *advice.notes(summary)])
    yield table(tables.gates(summary))
    yield table(tables.scores(summary))
    yield table(tables.intervals(summary))
    yield table(tables.calibrations(summary))
    yield table(tables.slices(summary, SLICES))
    yield table(tables.flaky(summary, FLAKY_ROWS))
    yield " · ".join(f"{name} {code(value)}" for name, value in wording.origin(summary).items())
    if red_team := summary.red_team:
        yield "### Red team"
        yield wording.attack_figures(red_team) + "."
        yield from map(table, tables.attacks(red_team))
        yield table(tables.findings(red_team, 160, FINDINGS, reasons=shows_rows()))
    if comparison := summary.comparison:
        yield "### Against the baseline"
        yield f"{code(comparison.baseline)}: {wording.pairing(comparison)}."
        yield listed_notes(comparison.differences)
        yield table(tables.changes(comparison))
        yield table(tables.flips(comparison, FLIPS))
    if worst := ["\n".join(lines) for lines in worst_rows(summary, WORST_ROWS, 100)]:
        yield f"### {worst_title()}"
        yield fenced("\n\n".join(worst))


def table(content: Table) -> str:
    if not content.lines:
        return ""
    kinds = content.columns.values()
    grid = [content.columns, map(_RULERS.__getitem__, kinds)]
    grid += (map(_cell, line.cells, kinds) for line in content.lines)
    text = "\n".join(map(_table_line, grid))
    return f"{text}\n\n… {content.note}." if content.note else text


def _table_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _cell(text: str, content: Content) -> str:
    if content != "given":
        return "**FAIL**" if text == "FAIL" else text
    # Renderers disagree on whether a pipe after a backslash ends the cell, so the two are parted.
    return code(text.replace("\\|", "\\ |")).replace("|", "\\|")


def listed_notes(notes: list[str]) -> str:
    rest = [f"… and {len(notes) - NOTES:,} more"] if notes[NOTES:] else []
    return fenced("\n".join([*(shorten(note, 400) for note in notes[:NOTES]), *rest]))


def code(text: str) -> str:
    text = _public(shorten(text, 200))
    ticks = "`" * (_longest_ticks(text) + 1)
    return text and (f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`")


def fenced(text: str, language: str = "text") -> str:
    text = _public(text)
    fence = "`" * max(_longest_ticks(text) + 1, 3)
    return text and f"{fence}{language}\n{text}\n{fence}"


def _public(text: str) -> str:
    return inert(_SUBSCRIPTION.sub("(hidden)", text))


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
