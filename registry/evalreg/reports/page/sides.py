"""One run's side of a row: each trial's answer and results."""

from array import array
from collections.abc import Collection, Mapping
from itertools import accumulate

import orjson

from evalreg.foundation.definition import Json
from evalreg.foundation.files import refuse
from evalreg.foundation.text import count
from evalreg.kinds.scale import Scale
from evalreg.reply import ANSWER
from evalreg.reports import wording
from evalreg.reports.page.causes import exception_line
from evalreg.reports.page.fields import SplitRow
from evalreg.reports.page.model import Field, Grade, PageTrial, Side
from evalreg.reports.saved_row import SavedRow, SavedTrial
from evalreg.reports.where import dataset_line, suite_defaults
from evalreg.store.result import Record, Result, outcome_of
from evalreg.store.run_folder import RunFolder
from evalreg.store.saved_records import results_of
from evalreg.store.summary import Summary

_NOT_ACCEPTED = "Not kept. Accept a baseline with --with-answers to see it here."


class SideReader:
    """Makes the sides of one run or accepted baseline. Only a run has rows to look up.

    The results of the measures in `order` come first, so that two sides line up.
    """

    def __init__(
        self, label: str, summary: Summary, *, is_run: bool = True, order: Collection[str] = ()
    ) -> None:
        self._label, self._trials, self._order = label, summary.trials, order
        self._scales: Mapping[str, Scale] = {n: m.scale for n, m in summary.measures.items()}
        self._file = RunFolder(summary.folder).rows_file if is_run and summary.folder else None
        self._defaults = suite_defaults(summary)
        self._offsets = array("Q")
        self._last: tuple[Record, SplitRow] | None = None
        if self._file:
            with self._file.open("rb") as lines:
                self._offsets.extend(accumulate(map(len, lines), initial=0))

    def line_of(self, record: Record) -> int:
        """Return a record's line in the run folder's files, counted from 1."""
        return (record["row"] - 1) * self._trials + record.get("trial", 1)

    def split(self, record: Record) -> SplitRow:
        # A row's first trial is asked for twice, and reading a reply is slow.
        if self._last is None or self._last[0] is not record:
            self._last = record, SplitRow(self._columns(record), record.get("answer"))
        return self._last[1]

    def side(self, trials: list[Record]) -> Side:
        return Side(self._label, list(map(self._trial, trials)))

    def dataset_line(self, trials: list[Record]) -> str:
        row = SavedRow([SavedTrial(each, self._columns(each)) for each in trials])
        return dataset_line(row, self._defaults)

    def _columns(self, record: Record) -> Json:
        assert self._file
        if self.line_of(record) >= len(self._offsets):
            hint = "copy the whole run folder, or run the suite again"
            refuse("E013", f"ends before row {record['row']:,}", hint, self._file)
        with self._file.open("rb") as lines:
            lines.seek(self._offsets[self.line_of(record) - 1])
            columns: Json = orjson.loads(lines.readline())
        return columns

    def _trial(self, record: Record) -> PageTrial:
        results = results_of(record)
        results = {name: results[name] for name in self._order if name in results} | results
        grades = [self._grade(name, result) for name, result in results.items()]
        if self._file is None:
            answer = record.get("answer")
            kept = None if answer is None else Field(ANSWER, answer)
            return PageTrial(kept, grades, no_answer=_NOT_ACCEPTED)
        row = self.split(record)
        return PageTrial(row.answer, grades, row.reply_fields, _usage(record))

    def _grade(self, name: str, result: Result) -> Grade:
        scale, score, error = self._scales.get(name), result["score"], result["error"]
        figure = wording.number(score, scale.threshold if scale else 0)
        cause = exception_line(error) if error else None
        return Grade(
            name, outcome_of(result), score, figure, result["reason"], error, cause, _usage(result)
        )


def _usage(call: Record | Result) -> str:
    seconds, tokens = round(call.get("seconds") or 0, 3), call.get("tokens")
    parts = [] if not seconds else [f"{wording.number(seconds, None)} s"]
    return " · ".join(parts if tokens is None else [*parts, count(tokens, "token")])
