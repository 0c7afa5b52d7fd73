"""A row as the row browser shows it. scripts/data.js reads these as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True)
class PageTurn:
    """A message, or with the role `call` or `result`, a use of the tool `name`."""

    role: str
    text: str
    name: str = ""


@dataclass(frozen=True)
class Field:
    """One value of a row. If that is no text, `text` is its JSON."""

    name: str
    text: str
    is_json: bool = False
    #: The same value as a conversation, if it is one.
    turns: Sequence[PageTurn] | None = None


class Grade(NamedTuple):
    """One criterion's result on one trial. `figure` is the score in words."""

    name: str
    outcome: str
    score: float | None
    figure: str
    reason: str | None = None
    error: str | None = None
    #: The exception's line, if the error is a traceback.
    cause: str | None = None
    #: What a judge's calls took.
    usage: str = ""


class Mark(NamedTuple):
    """One criterion's verdict on a whole row. The filters and the orders go by it."""

    name: str
    #: Those that its trials have. The first is the worst, and stands for the row.
    outcomes: Sequence[str]
    score: float | None
    figure: str
    #: How much worse it is than in the baseline, and that change in words.
    loss: float | None = None
    change: str = ""
    #: Any of `broke`, `fixed`, `lost`, `gained` and `flaky`. Each has a filter.
    flags: Sequence[str] = ()


@dataclass(frozen=True)
class PageTrial:
    """One answer with its results. `no_answer` is shown if there is no answer."""

    answer: Field | None
    results: Sequence[Grade]
    #: The reply's other parts, such as its tool calls.
    fields: Sequence[Field] = ()
    usage: str = ""
    no_answer: str = "(none)"


@dataclass(frozen=True)
class Side:
    """A row's trials in one run. An open row has a column for each side."""

    label: str
    trials: Sequence[PageTrial]
    #: Only among runs side by side, where the reader chooses which of them a view is about.
    marks: Sequence[Mark] = ()


@dataclass(frozen=True)
class PageRow:
    """A row. Its last side is the run that the page is about, and `marks` are of that run."""

    number: int
    id: str
    #: Its first line in the run folder's files.
    line: int
    #: Its columns, with the one that best says what it is about first.
    inputs: Sequence[Field]
    marks: Sequence[Mark]
    sides: Sequence[Side]
    #: The numbers of the causes of its errors.
    causes: Sequence[int] = ()
    #: Its slice in each column that the run is sliced by. A filter on that column goes by it.
    slices: Mapping[str, str] = field(default_factory=dict)
    seconds: float | None = None
    tokens: float | None = None
    #: When live traffic had it.
    time: str = ""
    #: Its line of `report --format rows`. A row that is cut loses it.
    saved: str | None = None
