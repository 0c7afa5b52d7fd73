"""Labelled rows: a dataset whose labels are taken out before any evaluator can see them."""

import pickle
import tempfile
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import NoReturn

import orjson
from xxhash import xxh3_128_digest

from evalreg.calibration.cells import unmarked
from evalreg.calibration.ratings import Label, Rating, UnreadableLabelError, label_of, read_ratings
from evalreg.datasets import cells
from evalreg.datasets.batch import BadRow, Batch
from evalreg.datasets.block import Block
from evalreg.datasets.column_names import path_of
from evalreg.datasets.shape import Shape
from evalreg.datasets.staging import Dataset, GivenRows
from evalreg.foundation.definition import Json
from evalreg.foundation.files import refuse
from evalreg.foundation.privacy import quotable
from evalreg.foundation.text import quoted, shorten
from evalreg.kinds.scale import Scale
from evalreg.reply import REPLY_COLUMNS

LABEL = "label"
#: By the name that the evaluator reads, the name in the file. `label` may have several.
Columns = Mapping[str, str | Sequence[str]]

_TYPES = ("number", "boolean", "array")
#: What tells two rows apart, whether or not the evaluator reads it.
_QUESTION_AND_ANSWER = {"query", "question", "input", "prompt", "messages", *REPLY_COLUMNS}


def how_to_name(name: str) -> str:
    """Return the two ways to say which column of a sheet holds `name`."""
    return (
        f"name its column with `--column {name}=NAME`, or in evaluator.toml under"
        f' `[calibration]` with `columns = {{ {name} = "NAME" }}`'
    )


def _is_only_marks(cell: str) -> bool:
    return not cell.lstrip("'").strip()


@dataclass(slots=True)
class _Rated:
    """One input and answer: its first line, all its ratings, and its value in each slice."""

    line: int
    ratings: tuple[Rating, ...]
    slices: tuple[object, ...]


class LabelledRows(Dataset):
    """The rows that have a label, without it. `labels` holds theirs, in the same order.

    Rows that repeat one input and answer are raters of the first of them. They must agree on the
    columns in `slices`.
    """

    def __init__(
        self,
        source: Path | GivenRows,
        shape: Shape,
        limit: int | None,
        scale: Scale,
        columns: Columns,
        slices: Collection[str] = (),
    ) -> None:
        named = columns.get(LABEL, LABEL)
        sources = [named] if isinstance(named, str) else list(dict.fromkeys(named))
        self._renames = {name: str(each) for name, each in columns.items() if name != LABEL}
        #: Each rater's column in the file, by the name that it has while the rows are shaped.
        self._raters = {f"{LABEL} {number}": each for number, each in enumerate(sources)}
        types = {**shape.types, **dict.fromkeys(self._raters, _TYPES)}
        super().__init__(
            source, replace(shape, types=types, renames=self._renames | self._raters), limit
        )
        read = {*shape.types, *shape.code_columns}
        self._answer_key = {LABEL, *(path_of(each)[0] for each in sources)} - self._renames.keys()
        if seen := sorted(read & self._answer_key):
            message = f"the evaluator reads `{seen[0]}`, so it would see its own answer key"
            refuse("E630", message, "rename that input in its code and its schema", self.source)
        #: None if what the evaluator reads is not known.
        self._inputs = read | _QUESTION_AND_ANSWER if read else None
        self._slices = slices
        self.labels: list[Label] = []
        #: The rows that are left out: those with no label, and those whose raters are tied.
        self.unlabelled = 0
        self.tied: list[Label] = []
        #: The rows that were counted as further raters of an earlier one.
        self.repeated = 0
        self._scale = scale
        self._known: dict[str, tuple[Rating, ...]] = {}
        #: The columns that may hold text or something else, with those other types.
        self._text_or_json: dict[str, Set[str]] = {"sample": {"object"}}
        for column, declared in shape.types.items():
            if "string" in declared and (others := set(declared) - {"string", "null"}):
                self._text_or_json[self._renames.get(column, column)] = others
        #: The columns in which a cell is marked as a blank text.
        self._with_blank_text: set[str] = set()

    def blocks(self, not_inputs: Collection[str] | None = None) -> Iterator[Block]:
        for block in super().blocks(not_inputs):
            if self._with_blank_text:
                self._unmark_blank_text(block)
            yield block

    def _stage(self, batches: Iterator[Batch], limit: int | None) -> Generator[Block, None, None]:
        return super()._stage(self._labelled(batches), limit)

    def _shaped(self, read: Batch, wanted: int) -> tuple[Batch, set[str]]:
        return read, set().union(*read.rows)

    def _labelled(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Yield the shaped rows that have a verdict. The file's last row can change any label."""
        rated: dict[bytes, _Rated] = {}
        with tempfile.TemporaryFile() as spool:
            spooled = 0
            for read in batches:
                pickle.dump(self._new_rows(read, rated), spool)
                spooled += 1
            if spooled:
                self._check_columns()
            spool.seek(0)
            # Labels repeat, so each is made once. As keys, `1.0` and `True` would be one.
            made = lru_cache(maxsize=None, typed=True)(lambda *each: label_of(each, self._scale))
            labels = iter([made(*each.ratings) for each in rated.values()])
            rated.clear()
            for _ in range(spooled):
                yield self._with_verdicts(pickle.load(spool), labels)
        if not self.labels and (self.unlabelled or self.tied):
            self._refuse("no row has a `label` that gives a verdict")

    def _new_rows(self, read: Batch, rated: dict[bytes, _Rated]) -> Batch:
        """Add a batch's ratings to `rated`, and return the labelled rows that are new there."""
        if read.delimiter:
            self._read_cells(read.rows)
        batch, _ = self._shaper.apply(read)
        rows, lines = [], []
        for row, line in zip(batch.rows, batch.line_numbers, strict=True):
            if isinstance(row, BadRow):
                refuse(row.problem.code, row.problem.message, row.problem.hint, self.source, line)
            if not (ratings := self._take_ratings(row, line)):
                self.unlabelled += 1
                continue
            own = _Rated(line, ratings, tuple(map(row.get, self._slices)))
            if (first := rated.setdefault(self._identity(row), own)) is own:
                rows.append(row)
                lines.append(line)
            else:
                self._add_rater(first, own)
        return Batch(rows, lines, delimiter=read.delimiter)

    def _take_ratings(self, row: Json, line: int) -> tuple[Rating, ...]:
        ratings: tuple[Rating, ...] = ()
        for rater in self._raters:
            value = row.pop(rater, None)
            # Labels repeat, so each spelling is read once. As keys, `1` and `True` would be one.
            if (spelling := repr(value)) not in self._known:
                try:
                    self._known[spelling] = read_ratings(value, self._scale)
                except UnreadableLabelError as error:
                    self._refuse(f"the label `{quotable(shorten(str(value), 40))}` {error}", line)
            ratings += self._known[spelling]
        for column in self._answer_key:
            row.pop(column, None)
        return ratings

    def _identity(self, row: Json) -> bytes:
        names = row.keys() & self._inputs if self._inputs else row.keys() - {"id"}
        inputs = {name: row[name] for name in names if row[name] is not None}
        try:
            return xxh3_128_digest(orjson.dumps(inputs, option=orjson.OPT_SORT_KEYS))
        except orjson.JSONEncodeError:
            # Staging names this fault.
            return b""

    def _add_rater(self, first: _Rated, other: _Rated) -> None:
        for column, one, another in zip(self._slices, first.slices, other.slices, strict=True):
            if one != another:
                message = f"the row repeats that of line {first.line}, with another `{column}`"
                hint = "such rows are raters of one row: give `--by` a column that they share"
                refuse("E631", message, hint, self.source, other.line)
        first.ratings += other.ratings
        self.repeated += 1

    def _with_verdicts(self, batch: Batch, labels: Iterator[Label]) -> Batch:
        rows, lines = [], []
        for row, line, label in zip(batch.rows, batch.line_numbers, labels, strict=False):
            if label.passed is None:
                self.tied.append(label)
            else:
                self.labels.append(label)
                rows.append(row)
                lines.append(line)
        return Batch(rows, lines, delimiter=batch.delimiter)

    def _check_columns(self) -> None:
        found = self._shaper.seen
        named = [*self._renames.items(), *((LABEL, each) for each in self._raters.values())]
        for name, column in named:
            if column not in found:
                message = f"there is no column `{column}`, only {quoted(sorted(found), most=60)}"
                refuse("E631", message, how_to_name(name), self.source)

    def _read_cells(self, rows: list[Json]) -> None:
        """Undo what `to_cell` did to a table's cells."""
        names = self._shaper.names
        new_names = {source: name for name, source in (self._renames | self._raters).items()}
        for row in rows:
            for column, cell in row.items():
                if not isinstance(cell, str):
                    continue
                if cell.startswith("'"):
                    name = names.find(column) or column
                    name = new_names.get(name, name)
                    is_input = name not in self._raters and not names.is_answer(column)
                    if is_input and _is_only_marks(cell):
                        # It keeps its mark until a blank cell can no longer be taken for missing.
                        self._with_blank_text.add(name)
                    else:
                        row[column] = unmarked(cell)
                elif column in self._text_or_json and cells.apparent_type(cell):
                    row[column] = cells.typed(cell, self._text_or_json[column], ",")

    def _unmark_blank_text(self, block: Block) -> None:
        for offset, row in enumerate(block.rows):
            for column in self._with_blank_text:
                if isinstance(cell := row.get(column), str) and _is_only_marks(cell):
                    row[column] = unmarked(cell)
                    block.lines[offset] = orjson.dumps(row)

    def _refuse(self, message: str, line: int | None = None) -> NoReturn:
        scale = self._scale
        numbers = "" if scale.by_verdict else f", a number from {scale.describe_range()}"
        hint = f'write `pass` or `fail`{numbers}, or for several raters a list: `["pass", "fail"]`'
        refuse("E631", message, hint, self.source, line)
