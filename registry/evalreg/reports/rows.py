"""One row of a saved run, as a report shows it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import orjson

from evalreg.definition import Json
from evalreg.privacy import quotable_error, shows_rows
from evalreg.reports import wording
from evalreg.results.result import Record, Result, outcome_of
from evalreg.store.run_folder import RunFolder
from evalreg.store.saved_records import results_of, rows_of
from evalreg.store.summary import Summary
from evalreg.text import count, cut, shorten

_ERROR_LINES = 8
_LINE_LENGTH = 240


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else orjson.dumps(value).decode()


@dataclass(frozen=True)
class Row:
    """One line of a run: its record, and the columns that were graded."""

    record: Record
    columns: Json

    @property
    def answer(self) -> str:
        return as_text(self.record.get("answer", self.columns.get("response")))

    @property
    def lead_column(self) -> str | None:
        """The column that best says what the row is about."""
        others = (name for name in self.columns if name not in ("id", "response", "sample"))
        usual = (name for name in ("query", "messages") if name in self.columns)
        return next(usual, None) or next(others, None)

    @property
    def faults(self) -> list[tuple[str, Result]]:
        """The results that failed or have an error, errors first."""
        results = results_of(self.record).items()
        found = [each for each in results if outcome_of(each[1]) in ("error", "fail")]
        return sorted(found, key=lambda each: each[1]["passed"] is not None)


def heading(record: Record) -> str:
    trial = f", trial {record['trial']}" if "trial" in record else ""
    return f"row {record['row']} ({shorten(record['id'], 40)}){trial}"


def result_lines(name: str, result: Result, summary: Summary) -> list[str]:
    """Say why a result did not pass."""
    label = outcome_of(result)
    if label == "error":
        cause, *rest = _error_lines(quotable_error(result["error"] or ""))
    elif label == "skipped":
        cause, rest = "it does not apply to this row", []
    else:
        measure = summary.measures.get(name)
        cause, rest = wording.shortfall(result, measure.scale) if measure else "failed", []
    if result["reason"] and shows_rows():
        rest.append(shorten(result["reason"], _LINE_LENGTH))
    return [f"{label:5} {name}: {cause}", *(f"      {line}" for line in rest)]


def _error_lines(error: str) -> list[str]:
    """Return an error's first line and its last few, since a traceback ends with its cause."""
    lines = error.strip().splitlines() or ["no result"]
    if skipped := lines[1:-_ERROR_LINES]:
        lines[1:-_ERROR_LINES] = [f"… {count(len(skipped), 'more line')}"]
    return [cut(line, _LINE_LENGTH) for line in lines]


def worst_title() -> str:
    return "Worst rows" if shows_rows() else "Worst rows (`--show-rows` quotes them in CI)"


def worst_rows(summary: Summary, most: int, width: int) -> Iterator[list[str]]:
    """Yield a few lines for each of the run's worst rows."""
    told: set[str] = set()
    for row in islice(_worst(summary), most):
        lines = list(_texts(row, width)) if shows_rows() else []
        faults = [each for each in row.faults if each[0] in summary.measures] or row.faults
        for name, result in faults[:4]:
            lines += result_lines(name, _unless_told(result, told), summary)
        if rest := faults[4:]:
            lines.append(shorten(f"and {len(rest)} more: {', '.join(n for n, _ in rest)}", width))
        yield [heading(row.record), *(f"  {line}" for line in lines)]


def _worst(summary: Summary) -> Iterator[Row]:
    if summary.red_team:
        # Its failures are listed as findings, which leaves only its errors to explain.
        rows = (Row(*each) for each in (rows_of(summary) if summary.red_team.errored else ()))
        yield from (row for row in rows if any(each["error"] for _, each in row.faults))
    elif summary.folder:
        yield from (Row(each["record"], each["row"]) for each in RunFolder(summary.folder).worst())


def _texts(row: Row, width: int) -> Iterator[str]:
    if name := row.lead_column:
        yield shorten(f"{name}: {as_text(row.columns[name])}", width - 2)
    if row.answer:
        yield shorten(f"answer: {row.answer}", width - 2)


def _unless_told(result: Result, told: set[str]) -> Result:
    """Cut an error that was shown earlier down to the last line before its hint."""
    error = (result["error"] or "").strip()
    if error in told and "\n" in error and shows_rows():
        cause = error.partition("\nhint: ")[0].splitlines()[-1]
        return {**result, "error": f"{cause} (as above)"}
    told.add(error)
    return result
