"""A run's answers. Its log holds each one, whether it is new or comes from an earlier run."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path

import msgspec
import orjson

from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import count
from evalreg.reply import Reply
from evalreg.reply.places import HISTORY_UNKNOWN
from evalreg.run.calling import open_caller
from evalreg.run.earlier_rows import has_only_log
from evalreg.run.ongoing import Run
from evalreg.run.prepare import PreparedRun
from evalreg.run.request import portable
from evalreg.run.resuming import START_AFRESH, refuse_finished
from evalreg.run.sources.target import AnsweredRows, question_of, row_hash
from evalreg.store.run_folder import RunFolder
from evalreg.store.saved_records import rows_of
from evalreg.suite.target import Target
from evalreg.targets.answer_log import AnswerLog, Asked, SavedAnswer, read_header, start_log

_NAMED_ROWS = 10


def answered(run: Run, prepared: PreparedRun, *, asks_here: bool = True) -> PreparedRun:
    """Begin the run, and return it with its target's replies in its rows.

    In `score`, a stand-in plays a hosted target. Without `asks_here`, the rows that lack a reply
    are left for the project to ask.
    """
    context, folder, target, caller = run.context, run.folder, run.suite.target, None
    assert target is not None
    asks = run.request.answers is None
    asked = saved_answers(run, prepared, folder.answers_file)
    _warn_of_missing_history(run, prepared)
    run.begin(is_paid=asks or run.request.command == "run" or bool(prepared.judges))
    if asks and asks_here:
        retries = run.request.retries
        stand_in = run.request.command == "score" or context.environment.is_local
        caller = open_caller(context, target, run.suite.folder, stand_in=stand_in, retries=retries)
    if not folder.answers_file.exists():
        start_log(folder.answers_file, asked)
    log = run.resources.enter_context(AnswerLog(folder.answers_file, to_add=True))
    if asks and not asks_here and not len(log):
        return prepared
    source = AnsweredRows(prepared.source, prepared.binding, caller, log, context.listener)
    source.is_asked_later = asks and not asks_here
    if not asks:
        saved = count(len(log), "saved answer")
        context.listener.note(f"Grading {saved}; the target is not called again")

    def say_how_to_go_on(failure: object, *_: object) -> None:
        command = folder.resume_command()
        if failure and caller and len(log) and not folder.is_pending():
            context.listener.note(f"{count(len(log), 'answer')} saved; go on with `{command}`")
        elif not failure and source.failed_calls and folder.is_finished():
            failed = count(source.failed_calls, "call")
            context.listener.note(f"{failed} of the target failed; `{command}` asks only those")

    if run.is_kept:
        run.resources.push(say_how_to_go_on)
    if caller:
        # It is left before the log, to which the calls in flight still write.
        run.resources.enter_context(caller)
    return replace(prepared, source=source)


def saved_answers(run: Run, prepared: PreparedRun, into: Path) -> Asked:
    """Check the answers that the run starts with. Those of another run go to the log `into`."""
    asked, earlier = _asked(run, prepared), run.answers_from
    if run.is_continued and run.folder.answers_file.exists():
        _require_same(asked, run.folder)
    elif earlier and run.request.answers:
        start_log(into, asked, _answers_to_todays_rows(earlier, prepared))
    elif earlier:
        _require_same(asked, earlier)
        with AnswerLog(earlier.answers_file) as log:
            lacking = [
                line.position for line in prepared.source.sound_lines() if line.position not in log
            ]
            if not lacking:
                refuse_finished(earlier)
            run.state.repeated_calls = len(lacking)
            run.state.origin.warnings.append(_asked_again(earlier, lacking, run.suite.trials))
            run.state.save(RunFolder(into.parent))
            start_log(into, asked, (replace(each, is_reused=True) for each in log))
    return asked


def _asked(run: Run, prepared: PreparedRun) -> Asked:
    digest, suite, target = hashlib.sha256(), run.suite, run.suite.target
    assert target is not None
    for block in prepared.source.blocks():
        digest.update(b"\n".join([*block.lines, b""]))
    file, _, name = (target.callable or "").rpartition(":")
    who = target.who
    if file.endswith(".py"):
        path = portable((target.folder or suite.folder) / file, run.context.root)
        who = {"function": f"{path}:{name}"}
    settings = {"input": target.input, "sampling": dict(target.sampling), "trials": suite.trials}
    return Asked(digest.hexdigest(), who | settings)


def _require_same(today: Asked, folder: RunFolder) -> None:
    """Refuse to mix a run's answers with those to other rows, or of another target."""
    then, shown = read_header(folder.answers_file), display(folder.path)
    for name in sorted(today.target.keys() | then.target.keys()):
        if today.target.get(name) != then.target.get(name):
            message = f"the target's `{name}` has changed since the run in {shown} was started"
            raise EvalregError(message, START_AFRESH)
    if today.rows != then.rows:
        hint = "if the questions are the same, `--answers` in its place keeps the answers"
        message = f"the rows have changed since the run in {shown} was started"
        raise EvalregError(message, f"{START_AFRESH}; {hint}")


def _asked_again(earlier: RunFolder, positions: list[int], trials: int) -> str:
    rows = sorted({position // trials + 1 for position in positions})
    named = ", ".join(map(str, rows[:_NAMED_ROWS])) + (", …" if rows[_NAMED_ROWS:] else "")
    return (
        f"this run resumes {display(earlier.path)}, and asked {count(len(positions), 'question')}"
        f" again that had no answer there ({'rows' if rows[1:] else 'row'} {named})"
    )


def _warn_of_missing_history(run: Run, prepared: PreparedRun) -> None:
    if HISTORY_UNKNOWN not in (prepared.binding.columns or ()):
        return
    marked = sum(
        bool(orjson.loads(line.json).get(HISTORY_UNKNOWN)) for line in prepared.source.sound_lines()
    )
    warning = (
        f"the source of {count(marked // run.suite.trials, 'row')} gave no history, so the target"
        " is asked only the last question, and a fault that needs an earlier turn goes unseen"
    )
    if marked and warning not in run.state.origin.warnings:
        run.state.origin.warnings.append(warning)


def _answers_to_todays_rows(earlier: RunFolder, prepared: PreparedRun) -> Iterator[SavedAnswer]:
    """Yield the earlier answer to each of today's questions. Refuses if one was never asked.

    A call that failed has no answer, and stays an error. So does one that an unfinished run had
    yet to make.
    """
    target, trials = prepared.suite.target, prepared.suite.trials
    assert target is not None
    with closing(sqlite3.connect("")) as table:
        table.execute("CREATE TABLE answers (question TEXT, id TEXT, row TEXT, reply BLOB)")
        table.executemany(
            "INSERT INTO answers VALUES (?, ?, ?, ?)", _given(earlier, target, trials)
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
                query = f"SELECT rowid, row, reply FROM answers WHERE {where} LIMIT 1"
                if found := table.execute(query, (question, line.id, row_hash(row))).fetchone():
                    table.execute("DELETE FROM answers WHERE rowid = ?", found[:1])
                    if reply := msgspec.json.decode(found[2], type=Reply | None):
                        yield SavedAnswer(line.position, reply, line.id, question, found[1], True)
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
    if unasked and not has_only_log(earlier):
        questions = count(len({number for number, *_ in unasked}), "question")
        _refuse(
            earlier,
            f"was not asked {questions} of today's dataset, such as that of row {unasked[0][0]:,}",
        )


def _refuse(earlier: RunFolder, cause: str) -> None:
    hint = "run the suite without `--answers`, or name the rows that it had with `--dataset`"
    raise EvalregError(f"{display(earlier.path)} {cause}", hint)


def _given(
    earlier: RunFolder, target: Target, trials: int
) -> Iterator[tuple[str, str, str, bytes]]:
    """Yield what each row's first `trials` were asked, with the reply or null."""
    has_log = earlier.answers_file.exists()
    with AnswerLog(earlier.answers_file) if has_log else nullcontext() as log:
        if log is not None and has_only_log(earlier):
            yield from ((a.question, a.id, a.row, orjson.dumps(a.reply)) for a in log)
            return
        for position, (record, row) in enumerate(rows_of(earlier.summary())):
            if record.get("trial", 1) > trials:
                continue
            if log is not None and position in log:
                # Only the log knows the question, since a reply replaces the row's `context`.
                saved = log[position]
                yield saved.question, saved.id, saved.row, orjson.dumps(saved.reply)
                continue
            reply = None
            if log is None and (text := record.get("answer")) is not None:
                reply = Reply.from_row(
                    {"sample": row.get("sample")}, needs_steps=False
                ) or Reply.of(text)
                reply = replace(reply, seconds=record.get("seconds"), tokens=record.get("tokens"))
            yield question_of(target, row), record["id"], "", orjson.dumps(reply)
