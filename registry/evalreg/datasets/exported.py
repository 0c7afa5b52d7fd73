"""Rows that come from a saved run, as `report --format rows` writes them.

Such a row has been through its suite's `[columns]` and `turns` already. Its mark says so, which
lets it stand in one file with rows that have not.
"""

from pathlib import Path

from evalreg.datasets.batch import BadRow, Batch
from evalreg.datasets.shape import Shape
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.files import refuse
from evalreg.reply.places import CONTEXT, HISTORY, REPLY_COLUMNS
from evalreg.reply.stored import without_reply

_MARK = "evalreg"
_ROW_VERSION = 1
#: A page of 0.2.0 says in these, in JSONL and in CSV, that it cut a row's text to fit.
MARKS = frozenset({_MARK, f"{_MARK}.cut"})
#: The columns that a run can add to a row.
_DERIVED = REPLY_COLUMNS | {"id", "query", "messages", "turn", CONTEXT, HISTORY}

_UNREAD = Problem(
    "E607",
    "the run that this row is from could not read it, and kept only its id",
    "mend the row in that run's dataset, and remove it here",
)


def exported(columns: Json, row_id: str) -> Json:
    """Return a saved run's row as a line of a dataset."""
    row = {"id": row_id} | columns | {_MARK: {"row_version": _ROW_VERSION}}
    return row | {"id": row_id} if row["id"] in (None, "") else row


def is_exported(row: Json) -> bool:
    return "row_version" in _mark_of(row)


def unmarked(row: Json, shape: Shape) -> Json:
    """Return an exported row as its suite takes it."""
    if row.keys() <= {"id", _MARK}:
        return BadRow(_UNREAD, row)
    own = {name: value for name, value in row.items() if name != _MARK}
    if not shape.has_target:
        return own
    return without_reply(own) | {name: own[name] for name in shape.references if name in own}


def new_renames(row: Json, shape: Shape) -> dict[str, str]:
    """Return the entries of `[columns]` that an exported row has not been through.

    A rename takes its source away. So one that is still there shows the entry to be new, unless
    the run made that column again.
    """
    return {
        name: source
        for name, source in shape.renames.items()
        if source not in shape.renames
        and (name not in row or (source in row and source not in _DERIVED))
    }


def check_marks(batch: Batch, path: Path) -> None:
    """Refuse a row that is not whole, or that is in a form that this release does not know."""
    for row, line in zip(batch.rows, batch.line_numbers, strict=True):
        mark = _mark_of(row)
        if mark.get("cut") or str(row.get(f"{_MARK}.cut")).lower() == "true":
            message = "the row was cut to fit a report's page, so its scores would be wrong"
            hint = "get the whole rows with `evalreg report RUN --format rows`"
            refuse("E607", message, hint, path, line)
        if mark.get("row_version", _ROW_VERSION) != _ROW_VERSION:
            refuse("E607", "a later release wrote this row", "upgrade evalreg", path, line)


def _mark_of(row: Json) -> Json:
    mark = row.get(_MARK)
    return mark if isinstance(mark, dict) else {}
