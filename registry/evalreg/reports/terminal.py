"""A report's blocks as plain, aligned text."""

import textwrap
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from evalreg.foundation.text import columns
from evalreg.reports.blocks import Block, Folded, Heading, Notes, Quote, Table, Text, Verdict, said
from evalreg.reports.wording import outcome
from evalreg.store.result import Outcome

#: A line and what it means, which may colour it. The words alone say it too.
Toned = tuple[str, Outcome | None]

#: A report of up to so many lines needs no empty ones between its parts.
_SHORT = 10
_GAP: Toned = ("", None)


def write(blocks: Iterable[Block], width: int = 100, *, details: bool = False) -> Iterator[Toned]:
    """Yield a report's lines."""
    lines = _spaced(_unfolded(blocks, details), width)
    start = list(islice(lines, 2 * _SHORT + 1))
    filled = [line for line in start if line is not _GAP]
    return iter(filled) if len(filled) <= _SHORT else chain(start, lines)


def height(blocks: Iterable[Block], width: int) -> int:
    """Return how many lines these blocks take as part of a longer report."""
    return sum(1 for _ in _spaced(blocks, width))


def _unfolded(blocks: Iterable[Block], details: bool) -> Iterator[Block]:
    for block in blocks:
        if not isinstance(block, Folded):
            yield block
        elif details:
            yield from block.blocks


def _spaced(blocks: Iterable[Block], width: int) -> Iterator[Toned]:
    last: Block | None = None
    for block in blocks:
        if lines := list(_lines(block, width)):
            are_remarks = isinstance(last, Notes | Verdict) and isinstance(block, Notes | Verdict)
            if last and not (are_remarks or isinstance(last, Heading)):
                yield _GAP
            yield from lines
            last = block


def _lines(block: Block, width: int) -> Iterator[Toned]:
    match block:
        case Table():
            yield from _table(block)
        case Text(words) | Heading(words):
            yield from _wrapped([said(words)], width)
        case Notes(lines, tone) if block.is_local or not block.wraps:
            yield from ((line, tone) for line in lines)
        case Notes(lines, tone):
            yield from _wrapped(lines, width, tone)
        case Quote(lines):
            yield from ((line, None) for line in lines)
        case Verdict(passed, word, grounds):
            yield f"{word.upper()}: {grounds}", outcome(passed)


def _table(table: Table) -> Iterator[Toned]:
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


def _wrapped(texts: Iterable[str], width: int, tone: Outcome | None = None) -> Iterator[Toned]:
    for text in texts:
        indent = " " * (len(text) - len(text.lstrip(" ")))
        hanging = indent if len(indent) > 6 else indent + " " * 6
        for line in textwrap.wrap(text, width, subsequent_indent=hanging, break_on_hyphens=False):
            yield line, tone
