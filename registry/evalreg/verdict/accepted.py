"""`NAME.baseline.jsonl`: the scores that a team has accepted, in a file made to be committed.

The first line says what measured the rows. Each further line is one row, sorted by id.
"""

import sqlite3
from codecs import BOM_UTF8
from collections.abc import Generator, Iterable, Iterator, Sized
from contextlib import closing
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Literal

import msgspec
import orjson
from xxhash import xxh3_64, xxh3_64_hexdigest

from evalreg.foundation.definition import Json
from evalreg.foundation.files import refuse, unreadable, write_atomically
from evalreg.foundation.text import count
from evalreg.store.figures import Measure
from evalreg.store.grader import Grader
from evalreg.store.result import Record, Result, errored, outcome_of, skipped
from evalreg.store.saved_records import answer_of, results_of, whole_rows
from evalreg.store.summary import DatasetInfo, Summary
from evalreg.store.versioned import Format
from evalreg.verdict.baseline import Baseline, as_asked, hash_columns, lines_at
from evalreg.verdict.pairing import Pairing, pair, question_of
from evalreg.verdict.saved import ROWS_AT_A_TIME, columns_of, line_off_scale, refuse_off_scale
from evalreg.verdict.scores import Scores

BASELINE_VERSION = 2
_HINT = "restore it from version control, or write it again with `evalreg accept RUN`"


class _Header(msgspec.Struct, omit_defaults=True):
    """The first line. It has no time, so that equal scores give an equal file."""

    baseline_version: int
    suite: str
    rows: int
    trials: int
    dataset: DatasetInfo
    measures: dict[str, Grader]
    columns: dict[str, str]
    slices: list[str] = []
    question_columns: list[str] = []
    #: In format 1, the columns whose hash stands for a row's question.
    inputs: list[str] = []


class _Row(msgspec.Struct, omit_defaults=True, kw_only=True):
    """Each further line. Its lists have an entry for each trial."""

    id: str
    question: str = ""
    #: In format 1, in place of `question`.
    inputs: str = ""
    slices: dict[str, str] = {}
    scores: dict[str, list[float | Literal["error", "skipped"]]]
    passed: dict[str, list[bool | None]]
    answers: list[str | None] = []
    reasons: dict[str, list[str | None]] = {}


_HEADER = Format(_Header, "baseline_version", BASELINE_VERSION, _HINT)


class AcceptedBaseline(Baseline):
    """A baseline file. Raises `InputError` if it is damaged, or from a later release."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with closing(self._lines()) as lines:
            first = next(lines)
        self._refuse_conflict(first, 1)
        self._header = header = _HEADER.first_line(first, path)
        measures = {name: Measure(**vars(each)) for name, each in header.measures.items()}
        self.summary = Summary(
            header.suite,
            None,
            header.rows,
            {name: each for name, each in measures.items() if not each.weights},
            {name: each for name, each in measures.items() if each.weights},
            dataset=header.dataset,
            trials=header.trials,
            question_columns=header.question_columns,
        )

    def load(self) -> tuple[Scores, Iterable[str]]:
        return self._loaded

    @cached_property
    def _loaded(self) -> tuple[Scores, list[str]]:
        header, rows, questions = self._header, self._rows(), list[str]()
        scores = Scores({name: each.scale for name, each in header.measures.items()}, header.trials)
        while some := list(islice(rows, ROWS_AT_A_TIME)):
            ids = [row.id for row in some]
            scores.add(
                ids,
                {n: [each for row in some for each in _results(row, n)] for n in scores.columns},
                ids,
                {name: [row.slices[name] for row in some] for name in header.slices},
            )
            questions += (row.question or row.inputs for row in some)
        if len(scores) != header.rows:
            message = f"has {count(len(scores), 'row')}, but {header.rows:,} were accepted"
            refuse("E013", message, _HINT, self.path)
        if found := line_off_scale(scores):
            refuse_off_scale(found[0], (found[1] - 1) // header.trials + 2, self.path)
        return scores, questions

    def pair(self, summary: Summary, run: Scores) -> Pairing:
        if self._header.baseline_version > 1:
            return super().pair(summary, run)
        # Format 1 has one hash of the question and all other inputs. If its rows as a whole
        # still have their questions and settings, their ids are enough.
        scores, hashes = self.load()
        inputs, known = self._header.inputs, set(scores.ids)
        rows = zip(run.ids, columns_of(summary), strict=True)
        now = hash_columns(row for row_id, row in rows if row_id in known)
        settings = (name for each in summary.criteria.values() for name in each.parameters or ())
        # An id that the dataset does not give is itself a hash of the question.
        questions = ("messages", "query", *summary.question_columns) if "id" in now else ()
        fixed = {*questions, *settings}.intersection(inputs)
        if all(now.get(name) == self._header.columns.get(name) for name in fixed):
            return pair(run, run.ids, scores, scores.ids)
        return pair(
            run, (_format_1_hash(row, inputs) for _, row in whole_rows(summary)), scores, hashes
        )

    def records(self, rows: Iterable[int]) -> Iterator[list[Record]]:
        for lines in lines_at(self.path, rows, 1, skip=1):
            yield [each for line in lines for each in self._records(self._decode(line, 0))]

    def column_hashes(self) -> dict[str, str]:
        return self._header.columns

    def fingerprint(self) -> str:
        digest = xxh3_64()
        for line in self._lines():
            digest.update(line.strip())
        return digest.hexdigest()

    def _rows(self) -> Iterator[_Row]:
        header = self._header
        names, slices = header.measures.keys(), set(header.slices)
        for number, line in enumerate(self._lines(), 1):
            if number == 1 or not line.strip():
                continue
            row = self._decode(line, number)
            lists = chain[Sized](row.scores.values(), row.passed.values(), row.reasons.values())
            if not (
                row.scores.keys() >= names <= row.passed.keys()
                and row.slices.keys() >= slices
                and all(len(each) == header.trials for each in lists)
                and len(row.answers) in (0, header.trials)
            ):
                refuse("E013", "lacks some of this row's scores", _HINT, self.path, number)
            yield row

    def _records(self, row: _Row) -> Iterator[Record]:
        results = {name: _results(row, name) for name in self._header.measures}
        for trial in range(self._header.trials):
            own = {name: each[trial] for name, each in results.items()}
            answer = row.answers[trial] if row.answers else None
            yield {"row": 0, "id": row.id, "results": own, "answer": answer}

    def _lines(self) -> Generator[bytes, None, None]:
        try:
            with self.path.open("rb") as file:
                yield file.readline().removeprefix(BOM_UTF8)
                yield from file
        except OSError as error:
            unreadable(self.path, error)

    def _decode(self, line: bytes, number: int) -> _Row:
        try:
            return msgspec.json.decode(line, type=_Row)
        except ValueError:
            self._refuse_conflict(line, number)
            refuse("E013", "is damaged", _HINT, self.path, number)

    def _refuse_conflict(self, line: bytes, number: int) -> None:
        if line.startswith(b"<<<<<<<"):
            hint = "take either side whole, then run the suite and `evalreg accept` it"
            refuse("E013", "has merge-conflict markers", hint, self.path, number)


def _results(row: _Row, name: str) -> list[Result]:
    results: list[Result] = []
    for trial, score in enumerate(row.scores[name]):
        reason = row.reasons[name][trial] if name in row.reasons else None
        if score == "skipped":
            results.append(skipped(reason))
        elif isinstance(score, str):
            results.append(errored("it had an error when it was accepted", reason))
        else:
            passed = bool(row.passed[name][trial])
            results.append({"score": score, "passed": passed, "reason": reason, "error": None})
    return results


def _format_1_hash(row: Json, columns: Iterable[str]) -> str:
    sample = row["sample"] if isinstance(row.get("sample"), dict) else {}
    inputs = {}
    for name in columns:
        value = row.get(name)
        is_replaced = name in ("context", "tool_definitions") and (
            not value or name in sample or f"sample.{name}" in row
        )
        if value is not None and not is_replaced:
            inputs[name] = as_asked(name, value)
    return xxh3_64_hexdigest(orjson.dumps(inputs, option=orjson.OPT_SORT_KEYS))


def write_baseline(summary: Summary, path: Path, *, with_answers: bool) -> None:
    """Write a saved run's scores to `path`, which is replaced in one step."""
    header = _Header(
        BASELINE_VERSION,
        summary.suite,
        summary.rows,
        summary.trials,
        summary.dataset,
        {name: each.grader for name, each in sorted(summary.measures.items())},
        hash_columns(columns_of(summary)),
        sorted({name for each in summary.measures.values() for name in each.slices}),
        summary.question_columns,
    )
    rows = (
        _row(records, columns, question_of(columns, summary.question_columns), with_answers)
        for records, columns in whole_rows(summary)
    )
    lines = chain([msgspec.json.encode(header)], _sorted(rows))
    write_atomically(path, (f"{line.decode()}\n" for line in lines))


def _row(records: list[Record], columns: Json, question: str, with_answers: bool) -> _Row:
    trials = [results_of(record) for record in records]
    results = {name: [trial[name] for trial in trials] for name in sorted(trials[0])}
    row = _Row(
        id=records[0]["id"],
        question=question,
        slices=records[0].get("slices", {}),
        scores={name: list(map(_score, own)) for name, own in results.items()},
        passed={name: [each["passed"] for each in own] for name, own in results.items()},
    )
    if with_answers:
        row.answers = [answer_of(record, columns) for record in records]
        reasons = {name: [each["reason"] for each in own] for name, own in results.items()}
        row.reasons = {name: own for name, own in reasons.items() if any(own)}
    return row


def _score(result: Result) -> float | Literal["error", "skipped"]:
    if result["score"] is not None:
        return result["score"]
    return "skipped" if outcome_of(result) == "skipped" else "error"


def _sorted(rows: Iterator[_Row]) -> Iterator[bytes]:
    """Yield the rows' lines by id. Rows with the same id and question keep their order."""
    # With no name, SQLite spills to a temporary file of its own.
    with closing(sqlite3.connect("")) as database:
        database.execute("CREATE TABLE rows (id TEXT, question TEXT, line BLOB)")
        values = ((row.id, row.question, msgspec.json.encode(row)) for row in rows)
        database.executemany("INSERT INTO rows VALUES (?, ?, ?)", values)
        for (line,) in database.execute("SELECT line FROM rows ORDER BY id, question, rowid"):
            yield line
