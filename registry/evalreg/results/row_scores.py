"""One row of a run with all its trials, as a comparison or a baseline file needs it."""

from collections.abc import Iterator
from itertools import islice

import orjson

from evalreg.definition import Json
from evalreg.reply import ANSWER
from evalreg.results.result import Record
from evalreg.results.saved_records import rows_of
from evalreg.results.summary import Summary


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
