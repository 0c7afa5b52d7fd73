"""Bringing rows to one shape: flat, renamed, typed, with defaults and the answer in `response`."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any

import orjson

from evalreg.datasets import cells, conversations, exported
from evalreg.datasets.batch import MAX_ROW_BYTES, AmbiguousRowError, BadRow, Batch
from evalreg.datasets.column_names import ColumnNames, path_of
from evalreg.datasets.shape import Shape
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.files import refuse
from evalreg.foundation.privacy import quotable
from evalreg.foundation.text import shorten
from evalreg.reply import ANSWER, REPLY_COLUMNS, SAMPLE_FIELDS, UnreadableReplyError
from evalreg.reply.parts import Message
from evalreg.reply.places import HISTORY
from evalreg.reply.stored import bear_on_reply

#: The most that the rows made from one conversation may hold together.
MAX_TURNS_BYTES = 32 * 2**20
_TOO_MANY_TURNS = Problem(
    "E603",
    f"as a row for each turn, the row is larger than the limit of {MAX_TURNS_BYTES // 2**20} MiB",
    'each turn repeats the other columns: remove the large ones, or set `turns = "last"`',
)
_LIST_COLUMNS = {
    name: ["array"] for name in ("messages", *(f"sample.{f}" for f in SAMPLE_FIELDS[1:]))
}
_ABSENT = object()


class Shaper:
    """Applies a `Shape`. A batch that already has it passes untouched, which is the fast path."""

    def __init__(self, shape: Shape, path: Path) -> None:
        self._shape, self._path = shape, path
        self.names = ColumnNames(shape)
        self._paths = {source: path_of(source) for source in shape.renames.values()}
        # A column that an evaluator reads under its own name is copied, and any other is moved.
        still_read = {*shape.required, *shape.code_columns} - REPLY_COLUMNS
        self._moved = {*shape.renames, *self._paths.keys() - still_read}
        #: The file's own column names, once their spelling is put right, and the paths found.
        self.seen: set[str] = set()
        #: The columns that hold a reply which no name tells of, such as one that a path took.
        self.reply_holders: set[str] = set()

    def apply(self, batch: Batch) -> tuple[Batch, set[str]]:
        """Return the shaped batch and its columns."""
        columns = _columns(batch)
        if columns.isdisjoint(exported.MARKS):
            return self._shaped(batch, columns)
        exported.check_marks(batch, self._path)
        shaped = Batch([], line_numbers := list[int]())
        pairs = zip(batch.rows, batch.line_numbers, strict=True)
        for is_exported, group in groupby(pairs, lambda pair: exported.is_exported(pair[0])):
            rows, lines = zip(*group, strict=True)
            part = Batch(list(rows), lines, delimiter=batch.delimiter)
            part = self._reshaped(part) if is_exported else self._shaped(part, _columns(part))[0]
            shaped.rows += part.rows
            line_numbers += part.line_numbers
        return shaped, _columns(shaped)

    def _reshaped(self, batch: Batch) -> Batch:
        """Return rows from a saved run, with just the steps that they have not been through."""
        rows, renames = [exported.unmarked(r, self._shape) for r in batch.rows], self._shape.renames
        for offset, row in enumerate(rows):
            if type(row) is not BadRow and (new := exported.new_renames(row, self._shape)):
                renamed = self._rename(row, is_table=False)
                moved = self._moved.intersection(new.values())
                rows[offset] = {k: v for k, v in row.items() if k not in moved}
                rows[offset] |= {name: renamed[name] for name in new if name in renamed}
        batch = Batch(rows, batch.line_numbers)
        self.seen |= _columns(batch).union(renames.values())
        return self._of_turns.apply(batch)[0]

    @cached_property
    def _of_turns(self) -> "Shaper":
        return Shaper(replace(self._shape, renames={}, turns="last"), self._path)

    def _shaped(self, batch: Batch, columns: set[str]) -> tuple[Batch, set[str]]:
        shape, delimiter = self._shape, batch.delimiter

        def step(change: Callable[[Json], Json]) -> None:
            nonlocal batch, columns
            batch = Batch([_changed(row, change) for row in batch.rows], batch.line_numbers)
            columns = _columns(batch)

        if "item" in columns:
            step(self._unwrap)
        if respelled := self._respellings(columns):
            step(lambda row: _respell(row, respelled))
        self.seen |= columns
        if shape.renames:
            step(lambda row: self._rename(row, is_table=bool(delimiter)))
        if delimiter:
            self._refuse_undeclared_types(batch, columns)
            step(self._typing(columns, delimiter))
        if HISTORY in columns and shape.only_passes_on_history:
            step(conversations.with_usable_history)
        read: list[list[Message]] = [[]] * len(batch.rows)
        if conversations.holds_conversations(columns, shape):
            had_history = HISTORY in columns
            batch, read = self._split(batch)
            columns = _columns(batch)
            # It holds stored answers, except under `play`.
            if HISTORY in columns and not had_history and shape.turns != "play":
                self.reply_holders.add(HISTORY)
        if conversations.holds_replies(columns, batch, shape):
            if shape.has_target:
                step(conversations.without_saved_reply)
            else:
                batch = self._with_replies(batch, read)
                columns = _columns(batch)
        if shape.defaults:
            replies = batch.replies
            step(self._fill)
            batch.replies = {} if bear_on_reply(shape.defaults.keys()) else replies
        return batch, columns

    def _unwrap(self, row: Json) -> Json:
        """Remove the service's wrapper `{"item": …}`, unless something reads a column `item`."""
        if "item" in self.names.declared or not isinstance(row.get("item"), dict):
            return row
        item: Json = row.pop("item")
        if clash := [key for key in row if key in item and item[key] != row[key]]:
            raise AmbiguousRowError(
                f"`{clash[0]}` stands both inside and beside `item`", "keep one"
            )
        return item | row

    def _respellings(self, columns: set[str]) -> dict[str, str]:
        unknown = columns - self.names.declared
        return {each: name for each in unknown if (name := self.names.find(each))}

    def _rename(self, row: Json, *, is_table: bool) -> Json:
        renames, renamed = self._shape.renames, {}
        for name, source in renames.items():
            if source in row:
                renamed[name] = row[source]
                if source not in self._moved and name in self.names.answers:
                    self.reply_holders.add(source)
            elif (value := _at_path(row, self._paths[source], is_table)) is not _ABSENT:
                renamed[name] = value
                self.seen.add(source)
                if name in REPLY_COLUMNS or name in self.names.answers:
                    self.reply_holders.add(self._paths[source][0])
        return renamed | {k: v for k, v in row.items() if k not in self._moved}

    def _refuse_undeclared_types(self, batch: Batch, columns: set[str]) -> None:
        """Refuse a cell such as `False` that code would get as text, which is true in Python."""
        shape = self._shape
        read = columns.intersection(shape.code_columns) - self.names.answers - _LIST_COLUMNS.keys()
        for column in sorted(name for name in read if not shape.types.get(name)):
            for row, line in zip(batch.rows, batch.line_numbers, strict=True):
                cell = row.get(column)
                if isinstance(cell, str) and (kind := cells.apparent_type(cell)):
                    message = (
                        f"`{column}` is `{quotable(shorten(cell, 30))}`, which could be text or a"
                        f" JSON {kind}: an evaluator reads it, and no schema declares its type"
                    )
                    hint = (
                        f'add `"{column}": {{"type": "{kind}"}}` (or `"string"`) to the'
                        " evaluator's `schema.json`."
                        " A lone file gets its schema from `evalreg new NAME --like FILE`"
                    )
                    refuse("E606", message, hint, self._path, line)

    def _typing(self, columns: set[str], delimiter: str) -> Callable[[Json], Json]:
        declared: Mapping[str, Collection[str]] = {**_LIST_COLUMNS, **self._shape.types}
        not_text = {
            column: types
            for column, types in declared.items()
            if column in columns and types and "string" not in types
        }
        # Other empty cells stay until the row has its id: see `RowFinisher`.
        never_blank = {*self._shape.defaults, *self._shape.never_blank} & columns - not_text.keys()
        # Beside an answer, or if something reads it, `conversation` is a column like any other.
        is_wrapper = "conversation" not in declared and columns.isdisjoint((ANSWER, "messages"))
        holder = "conversation" if is_wrapper else ANSWER

        def give_types(row: Json) -> Json:
            if isinstance(cell := row.get(holder), str):
                row[holder] = conversations.in_cell(holder, cell)
            for column in never_blank:
                if isinstance(cell := row.get(column), str) and not cell.strip():
                    del row[column]
            for column, types in not_text.items():
                if not isinstance(cell := row.get(column), str):
                    continue
                if cells.is_missing(cell):
                    del row[column]
                else:
                    row[column] = cells.typed(cell, types, delimiter)
            if "messages" in columns and self._shape.grades_one_answer:
                conversations.refuse_blank_beside_answer(row)
            return row

        return give_types

    def _split(self, batch: Batch) -> tuple[Batch, list[list[Message]]]:
        """Return the rows that conversations give, and the messages that each was made from."""
        rows: list[Json] = []
        line_numbers: list[int] = []
        read: list[list[Message]] = []
        for row, line in zip(batch.rows, batch.line_numbers, strict=True):
            made, said = ([row], []) if isinstance(row, BadRow) else self._turns(row)
            rows += made
            line_numbers += [line] * len(made)
            read += [said] * len(made)
        return Batch(rows, line_numbers), read

    def _turns(self, row: Json) -> tuple[list[Json], list[Message]]:
        try:
            turns, read = conversations.split(row, self._shape)
        except (AmbiguousRowError, UnreadableReplyError) as error:
            return [BadRow(conversations.row_problem(error), row)], []
        return ([BadRow(_TOO_MANY_TURNS, row)], []) if _are_too_large(turns) else (turns, read)

    def _with_replies(self, batch: Batch, read: list[list[Message]]) -> Batch:
        """Read each row's reply. A row with one that cannot be read becomes a `BadRow`."""
        checked = Batch(list(batch.rows), batch.line_numbers)
        for offset, (row, said) in enumerate(zip(batch.rows, read, strict=True)):
            try:
                if reply := conversations.read_reply(row, said, self._shape):
                    checked.replies[offset] = reply
            except UnreadableReplyError as error:
                checked.rows[offset] = BadRow(conversations.row_problem(error), row)
        return checked

    def _fill(self, row: Json) -> Json:
        for column, default in self._shape.defaults.items():
            if row.get(column) is None:
                row[column] = default
        return row


def _columns(batch: Batch) -> set[str]:
    return set().union(*batch.rows)


def _changed(row: Json, change: Callable[[Json], Json]) -> Json:
    try:
        return row if type(row) is BadRow else change(row)
    except AmbiguousRowError as error:
        return BadRow(conversations.row_problem(error), row)


def _at_path(row: Json, path: list[str], is_table: bool) -> Any:
    """Return the value at a path into the row. In a table, the path's first cell holds JSON."""
    value = row.get(path[0], _ABSENT)
    if is_table and isinstance(value, str):
        value = cells.structured(value)
    for step in path[1:]:
        try:
            value = value[int(step)] if isinstance(value, list) else value[step]
        except (LookupError, TypeError, ValueError):
            return _ABSENT
    return value


def _are_too_large(turns: list[Json]) -> bool:
    if len(turns) <= MAX_TURNS_BYTES // MAX_ROW_BYTES:
        return False
    try:
        sizes = accumulate(map(len, map(orjson.dumps, turns)))
        return any(size > MAX_TURNS_BYTES for size in sizes)
    except orjson.JSONEncodeError:
        # Staging names this fault.
        return False


def _respell(row: Json, names: Mapping[str, str]) -> Json:
    respelled = {names.get(key, key): value for key, value in row.items()}
    if len(respelled) < len(row):
        [(name, _)] = Counter(names.get(key, key) for key in row).most_common(1)
        first, second, *_ = (key for key in row if names.get(key, key) == name)
        hint = f'choose one under `[columns]`, as in `{name} = "{first}"`, or rename the other'
        raise AmbiguousRowError(f"both `{first}` and `{second}` could be the column `{name}`", hint)
    return respelled
