"""Giving a value one form, whichever form its file had to give it."""

from collections.abc import Collection
from types import NoneType

import orjson

from evalreg.datasets.block import Block
from evalreg.datasets.cells import passages_in, structured
from evalreg.datasets.shape import Shape
from evalreg.foundation.definition import Json
from evalreg.foundation.json_values import whole_as_integer
from evalreg.reply.messages import is_conversation
from evalreg.reply.passages import joined_passages
from evalreg.reply.places import CONTEXT, HISTORY


class RowFinisher:
    """The last step in shaping. It comes after rows have their ids, which are of the rows as saved.

    - An empty cell, `NaN` and null are one missing value. It is null, or absent if the column's
      type has no null. Only an empty answer stays an empty text.
    - `180.0` in an integer column is `180`. pandas writes that if the column has a gap.
    - A list of passages in a table's `context`, or of messages in its `history`, reads as in JSON.
    """

    def __init__(self, shape: Shape, answers: Collection[str]) -> None:
        self._answers, self._has_target = answers, shape.has_target
        types = {column: types for column, types in shape.types.items() if types}
        self._never_null = {column for column in types if "null" not in types[column]}
        self._integers = {c for c in types if "integer" in types[c] and "number" not in types[c]}
        self._takes_context_as_text = [*types.get(CONTEXT, ())] == ["string"]
        self._read = {*shape.types, *shape.code_columns}.difference(answers)

    def finish(self, block: Block, value_types: set[type], cells: Collection[str]) -> None:
        """Change the block's rows in place. `cells` are the columns of a table, if it is one."""
        read_cells = self._read.intersection(cells)
        never_null = self._never_null if cells or NoneType in value_types else set()
        integers = self._integers if float in value_types else set()
        has_history = self._has_target and HISTORY in cells
        if not (cells or never_null or integers):
            return
        for offset, row in enumerate(block.rows):
            changed = bool(cells) and self._blanks_to_null(row, read_cells)
            if CONTEXT in read_cells and (passages := passages_in(row[CONTEXT])) is not None:
                row[CONTEXT] = (
                    joined_passages(passages) if self._takes_context_as_text else passages
                )
                changed = True
            cell = row.get(HISTORY) if has_history else None
            if isinstance(cell, str) and is_conversation(turns := structured(cell)):
                row[HISTORY], changed = turns, True
            for column in never_null:
                if row.get(column, True) is None:
                    del row[column]
                    changed = True
            for column in integers:
                if (number := whole_as_integer(row.get(column))) is not row.get(column):
                    row[column], changed = number, True
            if changed:
                block.lines[offset] = orjson.dumps(row)
                block.replies.pop(offset, None)

    def _blanks_to_null(self, row: Json, read: set[str]) -> bool:
        blank = [column for column in read if _is_blank(row.get(column, ""))]
        if "" in row.values():
            blank += [key for key, cell in row.items() if cell == "" and key not in self._answers]
        row.update(dict.fromkeys(blank))
        return bool(blank)


def _is_blank(cell: object) -> bool:
    return isinstance(cell, str) and not cell.strip()
