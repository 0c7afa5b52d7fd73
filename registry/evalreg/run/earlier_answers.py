"""`--answers`: grading an earlier run's answers with today's suite, and asking no target."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import replace

import msgspec
import orjson

from evalreg.context import Context
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import count
from evalreg.reply import ANSWER, REPLY_COLUMNS, Reply
from evalreg.reply.stored import read_row
from evalreg.run.prepare import PreparedRun
from evalreg.run.request import RunRequest
from evalreg.run.resuming import has_answers
from evalreg.run.sources.target import question_of, row_hash
from evalreg.run.state import RunState, Shaping, suite_file
from evalreg.store.run_folder import RunFolder
from evalreg.store.saved_records import rows_of
from evalreg.suite.spec import SuiteSpec
from evalreg.suite.target import Target
from evalreg.targets.answer_log import AnswerLog, SavedAnswer, read_header


def using_answers(
    context: Context, suite: SuiteSpec, request: RunRequest, earlier: RunFolder
) -> tuple[SuiteSpec, RunRequest]:
    """Return the suite and request of a run that grades `earlier`'s answers.

    If a target gave them and there are questions today, today's rows get the earlier answers to the
    same questions. If not, the earlier rows are the dataset.
    """
    shown, state = display(earlier.path), RunState.load(earlier)
    names_rows = request.dataset is not None or suite.dataset == str(suite.document.path)
    # An option or a keyword may have given this suite the target that its file lacks.
    was_asked = state is not None and state.origin.suite_file == suite_file(context, suite)
    has_questions = names_rows or (suite.dataset and (suite.target or was_asked))
    if request.names_target:
        raise EvalregError("`--answers` calls no target", "leave out the one that you named")
    earlier_target = Target(callable=f"the answers of {earlier.path.name}").replacing(suite.target)
    if has_questions and _has_only_log(earlier):
        trials = read_header(earlier.answers_file).target.get("trials")
        if request.trials not in (None, trials):
            raise EvalregError(f"{shown} is unfinished, so it keeps its trials", "drop `--trials`")
        if has_answers(earlier) and isinstance(trials, int) and trials > 0:
            return replace(suite, target=earlier_target, trials=trials), request
    summary = earlier.summary()
    # A cancelled run counts its rows, and has no record of any.
    first = (
        None
        if summary.pending or suite.red_team or summary.red_team
        else next(earlier.records(), None)
    )
    if first is None:
        hint = "give a finished run over a dataset, or of `evalreg monitor`"
        raise EvalregError(f"{shown} has no answers to grade", hint)
    if has_questions and "answer" in first:
        if (request.trials or 0) > summary.trials:
            message = f"{shown} has {count(summary.trials, 'answer')} for each row"
            raise EvalregError(message, "ask for no more `--trials` than that")
        return replace(
            suite, target=earlier_target, trials=request.trials or summary.trials
        ), request
    if names_rows:
        hint = "leave out `--dataset`, or the dataset's file"
        raise EvalregError(f"`--answers` grades the rows of {shown}, which asked no target", hint)
    then = state.shaping if state else None
    columns = _new_columns(suite, then, next(earlier.rows(), {})) if then else {}
    # The rows were split into turns when they were first read.
    as_saved = replace(
        suite.on_rows(), target=None, columns=columns, turns="last", trials=request.trials or 1
    )
    return as_saved, replace(request, dataset=_rows(earlier, suite, then))


def _has_only_log(folder: RunFolder) -> bool:
    """Whether the run's answers are only in its log: it stopped, is pending or was cancelled."""
    has_results = folder.is_finished() and next(folder.records(), None)
    return folder.answers_file.exists() and not has_results


def _new_columns(suite: SuiteSpec, then: Shaping, row: Json) -> dict[str, str]:
    """Return the entries of `[columns]` that the saved rows have not been through."""
    renamed = {source: name for name, source in then.columns.items()}
    return {
        name: renamed.get(source, source)
        for name, source in suite.columns.items()
        if name not in REPLY_COLUMNS and then.columns.get(name) != source
        # Another suite's rows, such as those of `monitor`, may have the column under its own name.
        if renamed.get(source, source) in row or name in then.columns or name not in row
    }


def _rows(earlier: RunFolder, suite: SuiteSpec, then: Shaping | None) -> Iterator[Json]:
    """Yield the earlier rows less their defaults, and under their ids, so that baselines pair."""
    for record, row in rows_of(earlier.summary()):
        if record.get("trial", 1) > 1 and "answer" not in record:
            continue
        # If the run has not noted its defaults, any value may have been one.
        defaults = then.defaults if then else {n: row[n] for n in suite.defaults if n in row}
        for name in (name for name, value in defaults.items() if row.get(name) == value):
            if then and name not in then.overridden:
                del row[name]
            elif row[name] != suite.defaults.get(name):
                message = (
                    f"`{name}` in row {record['row']:,} of {display(earlier.path)} may be the"
                    " row's own, or a default that has changed since"
                )
                hint = "leave out `--answers`, and name the file that it read with `--dataset`"
                raise EvalregError(message, hint)
        answer = {} if record.get("answer") is None else {ANSWER: record["answer"]}
        yield answer | row | {"id": record["id"]}


def answers_to_todays_rows(earlier: RunFolder, prepared: PreparedRun) -> Iterator[SavedAnswer]:
    """Yield the earlier answer to each of today's questions. Refuses if one was never asked.

    A call that failed has no answer, and stays an error. So does one that an unfinished run had
    yet to make.
    """
    target, trials = prepared.suite.target, prepared.suite.trials
    assert target is not None
    with closing(sqlite3.connect("")) as table:
        table.execute("CREATE TABLE answers (question TEXT, id TEXT, row TEXT, saved BLOB)")
        table.executemany(
            "INSERT INTO answers VALUES (?, ?, ?, ?)", _asked_earlier(earlier, target, trials)
        )
        table.execute("CREATE INDEX by_question ON answers (question, id)")
        table.execute("CREATE INDEX by_id ON answers (id)")
        unasked = []
        for line in prepared.source.sound_lines():
            row = orjson.loads(line.json)
            question = question_of(target, row)
            # A row's hash changes with any column, so one with no id takes any such answer.
            for of_row in ("id = ?", "id != ?") if line.id == line.hash else ("id = ?",):
                where = f"question = ? AND {of_row} AND row IN ('', ?)"
                query = f"SELECT rowid, saved FROM answers WHERE {where} LIMIT 1"
                if found := table.execute(query, (question, line.id, row_hash(row))).fetchone():
                    table.execute("DELETE FROM answers WHERE rowid = ?", found[:1])
                    if saved := msgspec.json.decode(found[1], type=SavedAnswer | None):
                        yield replace(saved, position=line.position, id=line.id, conversation_id="")
                    break
            else:
                unasked.append((line.position // trials + 1, question, line.id))
        for number, *asked in unasked:
            if table.execute(
                "SELECT 1 FROM answers WHERE question = ? OR id = ?", asked
            ).fetchone():
                _refuse(
                    earlier, f"gave the target other messages, or another `row`, for row {number:,}"
                )
    if unasked and not _has_only_log(earlier):
        questions = count(len({number for number, *_ in unasked}), "question")
        _refuse(
            earlier,
            f"was not asked {questions} of today's dataset, such as that of row {unasked[0][0]:,}",
        )


def _refuse(earlier: RunFolder, cause: str) -> None:
    hint = "run the suite without `--answers`, or name the rows that it had with `--dataset`"
    raise EvalregError(f"{display(earlier.path)} {cause}", hint)


def _asked_earlier(
    earlier: RunFolder, target: Target, trials: int
) -> Iterator[tuple[str, str, str, bytes]]:
    """Yield what each row's first `trials` were asked, with the `SavedAnswer` or null."""
    has_log = earlier.answers_file.exists()
    with AnswerLog(earlier.answers_file) if has_log else nullcontext() as log:
        if log is not None and _has_only_log(earlier):
            yield from ((a.question, a.id, a.row, orjson.dumps(a)) for a in log)
            return
        for position, (record, row) in enumerate(rows_of(earlier.summary())):
            if record.get("trial", 1) > trials:
                continue
            if log is not None and position in log:
                # Only the log knows the question, since a reply replaces the row's `context`.
                saved = log[position]
                yield saved.question, saved.id, saved.row, orjson.dumps(saved)
                continue
            question, answer = question_of(target, row), None
            if log is None and (text := record.get("answer")) is not None:
                reply = read_row({"sample": row.get("sample")}, needs_steps=False) or Reply.of(text)
                reply = replace(reply, seconds=record.get("seconds"), tokens=record.get("tokens"))
                answer = SavedAnswer(position, reply, question=question)
            yield question, record["id"], "", orjson.dumps(answer)
