"""`--where COLUMN=VALUE`: which rows have these values."""

from collections.abc import Collection, Iterable

import orjson

from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import suggest

#: What stands for a missing value, in a slice's name and in `--where`.
NO_VALUE = "(none)"


class Where:
    """Keeps the rows that have, in each named column, one of the values given for it."""

    def __init__(self, conditions: Iterable[str]) -> None:
        self.values: dict[str, set[str]] = {}
        for condition in conditions:
            column, has_value, value = condition.partition("=")
            if not (column and has_value):
                hint = "a run's outcomes are chosen by `evalreg report RUN --where`"
                raise EvalregError(f"`--where {condition}` is not `COLUMN=VALUE`", hint)
            self.values.setdefault(column, set()).add(value if column == "id" else folded(value))

    def keeps(self, row: Json, row_id: str) -> bool:
        # A turn also goes by the id of its conversation.
        ids = [row_id, row_id.removesuffix(f"#{row.get('turn')}")]
        return all(
            not wanted.isdisjoint(ids if column == "id" else _spellings(row.get(column)))
            for column, wanted in self.values.items()
        )

    def check(self, columns: Collection[str]) -> None:
        """Refuse a column that no row has, which is a slip and not an empty choice."""
        for column in self.values:
            if column != "id" and column not in columns:
                message = f"`--where` names the column `{column}`, which no row has"
                raise EvalregError(message, suggest(column, {"id", *columns}))


def folded(value: str) -> str:
    """Return what values that differ only in case or spaces have in common."""
    return " ".join(value.casefold().split())


def _spellings(value: object) -> list[str]:
    if value is None or (isinstance(value, str) and not value.strip()):
        return ["", NO_VALUE]
    if isinstance(value, str):
        return [folded(value)]
    if type(value) is float and value.is_integer():
        # pandas writes 5 as 5.0 once its column has a gap.
        return [str(value), str(int(value))]
    return [folded(orjson.dumps(value).decode())]
