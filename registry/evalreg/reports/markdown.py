"""A report's blocks as Markdown, for a pull request or a job summary.

Text from users and models stands only in code spans and blocks. Escaping would not do: GitHub
makes links and @mentions of escaped text too.
"""

import re
from collections.abc import Iterable, Iterator

from evalreg.foundation.text import inert, shorten
from evalreg.reports.blocks import (
    Block,
    Content,
    Folded,
    Heading,
    Notes,
    Quote,
    Table,
    Text,
    Verdict,
    said,
)

NOTES = 30

_MARKS = {True: "✅", False: "❌", None: "⏳"}
_RULERS: dict[Content, str] = {"given": "---", "words": "---", "figure": "--:"}
# The service's messages can quote the portal link or a resource id.
_SUBSCRIPTION = re.compile(
    r"https://ai\.azure\.com/\S+|(?<=/subscriptions/)[0-9a-f-]{8,}", re.IGNORECASE
)


def write(blocks: Iterable[Block], *, details: bool = False) -> Iterator[str]:
    """Yield a report's paragraphs. Its details are folded, unless they are asked for."""
    for block in sorted(blocks, key=lambda block: not isinstance(block, Verdict)):
        if isinstance(block, Folded):
            if inner := "".join(write(block.blocks)):
                tag = "details open" if details else "details"
                yield f"<{tag}><summary>Details</summary>\n\n{inner}</details>\n\n"
        elif paragraph := _paragraph(block):
            yield f"{paragraph}\n\n"


def _paragraph(block: Block) -> str:
    match block:
        case Table():
            return _table(block)
        case Text(words):
            return said(words, code)
        case Heading(words):
            return f"### {said(words, code)}"
        case Notes(lines, is_local=False):
            return _notes(list(lines))
        case Quote(lines, language):
            return _fenced("\n".join(lines), language)
        case Verdict(passed, word, grounds, ""):
            return f"## {_MARKS[passed]} {word}: {grounds}"
        case Verdict(passed, word, grounds, subject):
            return f"## {_MARKS[passed]} {word}: {code(subject)}\n\n{grounds.capitalize()}."
    return ""


def _table(content: Table) -> str:
    if not content.lines:
        return ""
    kinds = content.columns.values()
    titles = (_cell(each, "given" if content.given_titles else "words") for each in content.columns)
    grid: list[Iterable[str]] = [titles, map(_RULERS.__getitem__, kinds)]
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


def _notes(notes: list[str]) -> str:
    rest = [f"… and {len(notes) - NOTES:,} more"] if notes[NOTES:] else []
    return _fenced("\n".join([*(shorten(note, 400) for note in notes[:NOTES]), *rest]))


def code(text: str) -> str:
    text = _public(shorten(text, 200))
    ticks = "`" * (_longest_ticks(text) + 1)
    return text and (f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`")


def _fenced(text: str, language: str = "text") -> str:
    text = _public(text)
    fence = "`" * max(_longest_ticks(text) + 1, 3)
    return text and f"{fence}{language}\n{text}\n{fence}"


def _public(text: str) -> str:
    return inert(_SUBSCRIPTION.sub("(hidden)", text))


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
