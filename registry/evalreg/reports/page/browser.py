"""What the row browser of a page is given."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import orjson
from markupsafe import Markup

from evalreg.kinds.scale import Scale
from evalreg.reports.page.cutting import cut_to
from evalreg.reports.page.model import PageRow
from evalreg.reports.page.shell import as_script_data
from evalreg.reports.page.text_budget import share_room, size_of, with_lines
from evalreg.reports.trends import name_of
from evalreg.store.summary import Summary


@dataclass(frozen=True)
class SavedRun:
    """A run with its `name` on the page, and the `path` by which a command finds it."""

    name: str
    path: str
    trials: int
    #: Only one that was named. The run knows its flips, even after another is accepted.
    baseline: str | None

    @classmethod
    def of(cls, run: Summary, name: str) -> Self:
        compared = run.comparison
        baseline = compared.baseline if compared and compared.chosen_by == "name" else None
        return cls(name, name_of(run), run.trials, baseline)


@dataclass(frozen=True)
class GateRows:
    """The page's `rows` that count against a gate, of the `total` that the run has."""

    title: str
    rows: Sequence[int]
    total: int
    #: Whether only rows that did not pass can count against it.
    is_unmet: bool


@dataclass(frozen=True)
class Browser:
    """Rows to filter, open and export. A page that is given one as `browser` ends with them."""

    scales: Mapping[str, Scale]
    #: They are read once, while the page is written. `Selection` keeps their number in bounds.
    rows: Iterable[PageRow]
    #: The numbers of the rows that keep their whole text longest, the most urgent first.
    urgent: Sequence[int]
    #: The folder that has every row whole.
    folder: str
    #: The message of each cause of errors, by its number.
    causes: Mapping[int, str] = field(default_factory=dict)
    #: What to say above the rows if they are not all of the run's.
    note: str = ""
    #: What in `folder` a row's `line` is a line of.
    files: str = "rows.jsonl and results.jsonl"
    #: By the gate's number.
    gates: Mapping[int, GateRows] = field(default_factory=dict)
    #: The run that the rows are of. Only then can the page save them as a dataset.
    run: SavedRun | None = None
    #: If some rows are left out: each criterion with an outcome or a flag that one of them has.
    lacks: Sequence[object] | None = None
    #: Runs side by side, with the places of the two that are compared at first.
    runs: Sequence[SavedRun] = ()
    pair: Sequence[int] = ()
    #: By criterion, the places of those of `runs` whose scores compare.
    alike: Mapping[str, Sequence[int]] = field(default_factory=dict)

    def data(self) -> Iterator[Markup]:
        """Yield the lines of the JSON that scripts/data.js reads."""
        ranges = {(each.low, each.high, direction_of(each)) for each in self.scales.values()}
        about = {
            "criteria": [
                {"name": name, "direction": direction_of(scale), "alike": self.alike.get(name, ())}
                for name, scale in self.scales.items()
            ],
            "has_one_scale": len(ranges) == 1,
            "causes": {str(number): message for number, message in self.causes.items()},
            "gates": {str(number): gate for number, gate in self.gates.items()},
            "folder": self.folder,
            "files": self.files,
            "run": self.run,
            "lacks": self.lacks,
            "runs": self.runs,
            "pair": self.pair,
        }
        yield Markup(str(as_script_data(about)).removesuffix("}") + ',"rows":[')
        for index, row in enumerate(self._fitted_rows()):
            yield Markup("," * bool(index) + str(row))
        yield Markup("]}")

    def _fitted_rows(self) -> Iterator[Markup]:
        # A row's room depends on all the others, which together may not fit in memory.
        with tempfile.TemporaryFile() as spool:
            sizes, line_sizes = {}, {}
            for row in self.rows:
                line = orjson.dumps(row, default=list, option=orjson.OPT_APPEND_NEWLINE)
                sizes[row.number] = size_of(orjson.loads(line))
                line_sizes[row.number] = len(row.saved or "")
                spool.write(line)
            rooms = share_room(sizes, self.urgent)
            whole = {row: size for row, size in line_sizes.items() if sizes[row] <= rooms[row]}
            saved = with_lines(whole, self.urgent)
            spool.seek(0)
            for number, line in zip(sizes, spool, strict=True):
                if number in saved:
                    yield as_script_data(orjson.Fragment(line.rstrip()))
                else:
                    shown = orjson.loads(line) | {"saved": None}
                    yield as_script_data(shown if number in whole else cut_to(shown, rooms[number]))


def direction_of(scale: Scale) -> int:
    """Return 1 if a higher score is better, -1 if a lower one is, and 0 if only verdicts count."""
    return 0 if scale.by_verdict else 1 if scale.higher_is_better else -1
