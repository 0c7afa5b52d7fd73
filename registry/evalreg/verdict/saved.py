"""A saved run's rows, as the table of scores holds them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NoReturn

from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.files import refuse
from evalreg.foundation.text import suggest
from evalreg.store.result import Record
from evalreg.store.run_folder import RunFolder
from evalreg.store.saved_records import records_of, results_of
from evalreg.store.summary import Summary
from evalreg.suite.slices import Slicer
from evalreg.verdict.pairing import question_of
from evalreg.verdict.scores import Scores

ROWS_AT_A_TIME = 512


def load_scores(summary: Summary) -> Scores:
    """Return the table of a saved run. Raises `InputError` if its results are damaged."""
    trials, records = summary.trials, records_of(summary)
    scores = Scores({name: each.scale for name, each in summary.measures.items()}, trials)
    while some := list(islice(records, ROWS_AT_A_TIME * trials)):
        firsts, lines = some[::trials], list(map(results_of, some))
        scores.add(
            [each["id"] for each in firsts],
            {name: [line[name] for line in lines] for name in scores.columns},
            [each.get("cluster", each["id"]) for each in firsts],
            {name: [each["slices"][name] for each in firsts] for name in some[0].get("slices", ())},
        )
        if summary.target or summary.target_gate:
            _add_costs(scores, some)
    if summary.folder and (line := line_off_scale(scores)):
        refuse_off_scale(*line, RunFolder(summary.folder).results_file)
    return scores


def _add_costs(scores: Scores, records: Iterable[Record]) -> None:
    for record in records:
        if record.get("answer") is None:
            scores.costs.add_unanswered()
        else:
            scores.costs.add(record.get("seconds"), record.get("tokens"))


def line_off_scale(scores: Scores) -> tuple[str, int] | None:
    """Return a measure and the first of its trials, from 1, with a score outside its scale."""
    for name, column in scores.columns.items():
        given, contains = column.filled(column.scores), column.scale.contains
        if column.scale.by_verdict or all(
            contains(each) for each in set(given) if each is not None
        ):
            continue
        lines = (n for n, each in enumerate(given, 1) if each is not None and not contains(each))
        return name, next(lines)
    return None


def refuse_off_scale(name: str, line: int, file: Path) -> NoReturn:
    hint = "restore the file, or run the suite again and `evalreg accept` it"
    refuse("E013", f"has a score of `{name}` that is outside its scale", hint, file, line)


def columns_of(summary: Summary) -> Iterator[Json]:
    """Yield the columns of each of a saved run's rows, as its first trial has them."""
    assert summary.folder is not None
    folder, trials = RunFolder(summary.folder), summary.trials
    rows = islice(folder.rows(), 0, None, trials)
    for number in range(1, summary.rows + 1):
        if (row := next(rows, None)) is None:
            hint = "copy the whole run folder, or run the suite again"
            refuse("E013", f"ends before row {number:,}", hint, folder.rows_file)
        yield row


def questions_of(summary: Summary, as_in: Summary | None = None) -> Iterator[str]:
    """Yield the hash of each row's question, taken from the same columns `as_in` another run."""
    columns = (as_in or summary).question_columns
    return (question_of(row, columns) for row in columns_of(summary))


def slice_by(scores: Scores, summary: Summary, columns: Sequence[str]) -> None:
    """Add to a saved run's table the slices of columns that its suite did not name."""
    slicer = Slicer(each for each in columns if each not in scores.slices)
    rows, known = columns_of(summary), set[str]()
    while some := list(islice(rows, ROWS_AT_A_TIME)):
        known = known.union(*some)
        scores.add_slices(slicer.of(some))
    for column in columns:
        if column not in known:
            raise EvalregError(f"the run's rows have no column `{column}`", suggest(column, known))
