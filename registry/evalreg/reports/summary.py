"""A run's summary as the Python API returns it, ready for a test or a notebook."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import orjson

from evalreg.foundation.definition import Json
from evalreg.foundation.text import count, inert
from evalreg.reply.stored import without_reply
from evalreg.reports.saved_row import SavedRow, SavedTrial, saved_rows
from evalreg.reports.where import dataset_row, select, suite_defaults
from evalreg.store import summary
from evalreg.store.result import outcome_of
from evalreg.store.saved_records import results_of


class Summary(summary.Summary):
    """A run's verdict and figures, as `summary.json` has them, with ways to its rows."""

    @classmethod
    def of(cls, figures: summary.Summary) -> Self:
        return cls(**vars(figures))

    def __repr__(self) -> str:
        from evalreg.reports import wording

        rows, grounds = count(self.rows, "row"), wording.grounds(self)
        return f"<Summary of {self.suite!r}, {rows}: {wording.verdict(self)}, {grounds}>"

    def _repr_html_(self) -> str:
        """Return what a notebook shows: the verdict, each measure, and the gates that failed."""
        from html import escape

        from evalreg.reports import tables

        def row(tag: str, cells: Iterable[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

        parts = [f"<p>{escape(line)}</p>" for line in (repr(self)[1:-1], *self.problems)]
        for whole in (tables.headline(self), tables.failed_gates(self)):
            if (table := whole.without_empty_columns()).lines:
                body = "".join(row("td", line.cells) for line in table.lines)
                parts.append(f"<table>{row('th', table.columns)}{body}</table>{escape(table.note)}")
        return "\n".join(parts)

    def check(self) -> None:
        """Unless the run passed, raise `AssertionError` with its failed gates and their rows."""
        # pytest then shows the test's own line, and not this one.
        __tracebackhide__ = True
        if self.passed:
            return
        from evalreg.reports import run_report, terminal, wording

        verdict = f"{self.suite} {wording.verdict(self).lower()}: {wording.grounds(self)}"
        report = [line for line, _ in terminal.write(run_report.blocks(self))]
        raise AssertionError(inert("\n".join([verdict, "", *report])))

    def records(
        self, where: str | Sequence[str] = ()
    ) -> Iterator[dict[str, str | float | bool | None]]:
        """Yield a flat dict for each trial of each row, as `pandas.DataFrame` takes them.

        `where` selects rows as `report --where` does. They are read from the run folder. Raises
        `InputError` if that is damaged.
        """
        for row in self._selected(where):
            yield from map(_flat, row.trials)

    def dataset_rows(self, where: str | Sequence[str] = ()) -> list[Json]:
        """Return the rows that `where` selects as a dataset: `report --format rows`."""
        defaults = suite_defaults(self)
        return [dataset_row(row, defaults) for row in self._selected(where)]

    def _selected(self, where: str | Sequence[str]) -> Iterator[SavedRow]:
        conditions = [where] if isinstance(where, str) else where
        return select(self, conditions) if conditions else saved_rows(self)


def _flat(trial: SavedTrial) -> dict[str, str | float | bool | None]:
    record, reply = trial.record, trial.reply
    flat: Json = {"row": record["row"], "id": record["id"], "trial": record.get("trial", 1)}
    flat |= {f"inputs.{name}": value for name, value in without_reply(trial.columns).items()}
    flat |= {"answer": trial.answer, "tool_calls": reply.tool_calls if reply else None}
    flat |= {"seconds": record.get("seconds"), "tokens": record.get("tokens")}
    for name, result in results_of(record).items():
        flat[f"{name}.outcome"] = outcome_of(result)
        flat |= {f"{name}.{key}": result.get(key) for key in ("score", "passed", "reason", "error")}
    return {name: _cell(value) for name, value in flat.items()}


def _cell(value: Any) -> Any:
    return orjson.dumps(value).decode() if isinstance(value, dict | list) else value
