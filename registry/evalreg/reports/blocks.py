"""The blocks that a report is a list of. `terminal` and `markdown` each write any such list.

Each block says which of its text comes from users or models, so that a writer can keep it inert.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from evalreg.store.result import Outcome

#: `given` cells hold text from users or models. The other two hold only our own.
Content = Literal["given", "words", "figure"]
#: Our own words, or what makes them, given a function that sets off the users' text in them.
Words = str | Callable[[Callable[[str], str]], str]


@dataclass(frozen=True)
class TableLine:
    """One line of a table."""

    cells: Sequence[str]
    outcome: Outcome | None = None


@dataclass(frozen=True)
class Table:
    """Text in columns. `marked` is the one that shows outcomes; `note` says what is left out."""

    columns: dict[str, Content]
    lines: list[TableLine]
    marked: str | None = None
    note: str = ""
    #: Whether the columns' titles are users' text.
    given_titles: bool = False

    def without_empty_columns(self) -> "Table":
        kept = [n for n in range(len(self.columns)) if any(line.cells[n] for line in self.lines)]
        columns = dict(list(self.columns.items())[n] for n in kept)
        lines = [TableLine([line.cells[n] for n in kept], line.outcome) for line in self.lines]
        return replace(self, columns=columns, lines=lines)


@dataclass(frozen=True)
class Text:
    """A sentence."""

    words: Words


@dataclass(frozen=True)
class Heading:
    """The title of the block that follows."""

    words: Words


@dataclass(frozen=True)
class Notes:
    """Remarks that may quote anything, one to a line."""

    lines: Sequence[str]
    tone: Outcome | None = None
    #: False if they may hold something to copy, which a line break would spoil.
    wraps: bool = True
    #: Whether they are for this machine alone, as a path or the portal's link is.
    is_local: bool = False


@dataclass(frozen=True)
class Quote:
    """Users' text that keeps its lines and indents, such as a row or a diff."""

    lines: Sequence[str]
    language: str = "text"


@dataclass(frozen=True)
class Verdict:
    """What a report amounts to. A terminal shows it in its place, and Markdown as the title."""

    passed: bool | None
    word: str
    grounds: str
    #: The users' name for what was judged.
    subject: str = ""


@dataclass(frozen=True)
class Folded:
    """Blocks that a terminal prints only on request, and that Markdown folds."""

    blocks: Iterable["Block"]


Block = Table | Text | Heading | Notes | Quote | Verdict | Folded


def said(words: Words, quote: Callable[[str], str] = str) -> str:
    return words if isinstance(words, str) else words(quote)
