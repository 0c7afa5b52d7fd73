"""What the row browser of a page is given."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import orjson
from markupsafe import Markup

from evalreg.kinds.scale import Scale
from evalreg.reports.page.model import PageRow
from evalreg.reports.page.room import cut_to, share_room, size_of
from evalreg.reports.page.shell import as_script_data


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
    #: A title for each failed gate, and the rows that count against it, by the gate's number.
    gates: Mapping[int, tuple[str, Sequence[int]]] = field(default_factory=dict)

    def data(self) -> Iterator[Markup]:
        """Yield the lines of the JSON that scripts/data.js reads."""
        ranges = {(each.low, each.high, direction_of(each)) for each in self.scales.values()}
        about = {
            "criteria": [
                {"name": name, "direction": direction_of(scale)}
                for name, scale in self.scales.items()
            ],
            "has_one_scale": len(ranges) == 1,
            "causes": {str(number): message for number, message in self.causes.items()},
            "gates": {str(number): gate for number, gate in self.gates.items()},
            "folder": self.folder,
            "files": self.files,
        }
        yield Markup(str(as_script_data(about)).removesuffix("}") + ',"rows":[')
        for index, row in enumerate(self._fitted_rows()):
            yield Markup("," * bool(index) + str(row))
        yield Markup("]}")

    def _fitted_rows(self) -> Iterator[Markup]:
        # A row's room depends on all the others, which together may not fit in memory.
        with tempfile.TemporaryFile() as spool:
            sizes = {}
            for row in self.rows:
                line = orjson.dumps(row, default=list, option=orjson.OPT_APPEND_NEWLINE)
                sizes[row.number] = size_of(orjson.loads(line))
                spool.write(line)
            rooms = share_room(sizes, self.urgent)
            spool.seek(0)
            for (number, size), line in zip(sizes.items(), spool, strict=True):
                if size <= rooms[number]:
                    yield as_script_data(orjson.Fragment(line.rstrip()))
                else:
                    yield as_script_data(cut_to(orjson.loads(line), rooms[number]))


def direction_of(scale: Scale) -> int:
    """Return 1 if a higher score is better, -1 if a lower one is, and 0 if only verdicts count."""
    return 0 if scale.by_verdict else 1 if scale.higher_is_better else -1
