"""Reading a saved run's results, held to what its summary says of them."""

from collections.abc import Collection, Iterator
from itertools import islice

import orjson

from evalreg.foundation.definition import Json
from evalreg.foundation.files import refuse
from evalreg.foundation.text import count, quoted
from evalreg.reply import ANSWER
from evalreg.store.result import Record, Result
from evalreg.store.run_folder import RunFolder
from evalreg.store.summary import Summary

_HINT = "copy the whole run folder, or run the suite again"


def results_of(record: Record) -> dict[str, Result]:
    """Return a row's results for criteria and composites alike."""
    composites = record.get("composites")
    return record["results"] | composites if composites else record["results"]


def records_of(summary: Summary) -> Iterator[Record]:
    """Yield a run's records. Raises `InputError` if some are lost, as in a cut-off download."""
    if summary.folder is None or summary.pending or not summary.rows:
        return
    folder, names, seen = RunFolder(summary.folder), summary.measures.keys(), 0
    for seen, record in enumerate(folder.records(), 1):
        if not names <= results_of(record).keys():
            message = f"has no result for {quoted(sorted(names - results_of(record).keys()))}"
            refuse("E013", message, _HINT, folder.results_file, seen)
        yield record
    if names and seen != (lines := summary.rows * summary.trials):
        noun = "row" if summary.trials == 1 else "trial"
        message = f"has {count(seen, noun)}, but the run had {lines:,}"
        refuse("E013", message, _HINT, folder.results_file)


def rows_of(summary: Summary) -> Iterator[tuple[Record, Json]]:
    """Yield each of a run's records with the row that it grades."""
    if summary.folder is None:
        return
    folder = RunFolder(summary.folder)
    rows = folder.rows()
    for record in records_of(summary):
        if (row := next(rows, None)) is None:
            refuse("E013", f"ends before row {record['row']:,}", _HINT, folder.rows_file)
        yield record, row


def rows_at(summary: Summary, lines: Collection[int]) -> Iterator[tuple[Record, Json]]:
    """Yield what `rows_of` does for just these lines, counted from 1. No other is parsed."""
    if summary.folder is None:
        return
    folder = RunFolder(summary.folder)
    records, rows = folder.records(lines), folder.rows(lines)
    for line in sorted(lines):
        record, row = next(records, None), next(rows, None)
        if record is None or row is None:
            file = folder.results_file if record is None else folder.rows_file
            refuse("E013", f"ends before line {line:,}", _HINT, file)
        yield record, row


def whole_rows(summary: Summary) -> Iterator[tuple[list[Record], Json]]:
    """Yield each of a saved run's rows: the records of its trials, and its columns.

    The columns are an answered trial's, since only a reply shows which of them are its own.
    """
    lines = rows_of(summary)
    for record, columns in lines:
        if summary.trials == 1:
            yield [record], columns
            continue
        trials = [(record, columns), *islice(lines, summary.trials - 1)]
        answered = (row for each, row in trials if each.get("answer") is not None)
        yield [each for each, _ in trials], next(answered, columns)


def answer_of(record: Record, columns: Json) -> str | None:
    """Return the answer that was graded: the target's, or the one that the row holds."""
    answer = record.get("answer", columns.get(ANSWER))
    return answer if answer is None or isinstance(answer, str) else orjson.dumps(answer).decode()
