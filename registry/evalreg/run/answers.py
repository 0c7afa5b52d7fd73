"""A run's answers. Its log holds each one, whether it is new or comes from an earlier run."""

import hashlib
from dataclasses import replace
from functools import partial
from pathlib import Path

import orjson

from evalreg.foundation.text import count
from evalreg.reply.places import HISTORY_UNKNOWN
from evalreg.run.calling import open_caller
from evalreg.run.earlier_answers import answers_to_todays_rows
from evalreg.run.ongoing import Run
from evalreg.run.prepare import PreparedRun
from evalreg.run.request import portable
from evalreg.run.resuming import has_answers, require_same_questions, take_answers_over
from evalreg.run.sources.target import AnsweredRows
from evalreg.targets.answer_log import AnswerLog, LogHeader, start_log


def answered(run: Run, prepared: PreparedRun, *, asks_here: bool = True) -> PreparedRun:
    """Begin the run, and return it with its target's replies in its rows.

    In `score`, a stand-in plays a hosted target. Without `asks_here`, the rows that lack a reply
    are left for the project to ask.
    """
    context, folder, target, caller = run.context, run.folder, run.suite.target, None
    assert target is not None
    asks = run.request.answers is None
    start_answers(run, prepared, folder.answers_file)
    _warn_of_missing_history(run, prepared)
    run.begin(is_paid=asks or run.request.command == "run" or bool(prepared.judges))
    if asks and asks_here:
        retries = run.request.retries
        stand_in = run.request.command == "score" or context.environment.is_local
        caller = open_caller(context, target, run.suite.folder, stand_in=stand_in, retries=retries)
        caller.on_call = partial(run.bill.note, "target")
    log = run.resources.enter_context(AnswerLog(folder.answers_file, to_add=True))
    if asks and not asks_here and not len(log):
        return prepared
    source = AnsweredRows(prepared.source, prepared.binding, caller, log, context.listener)
    source.is_asked_later = asks and not asks_here
    if not asks:
        saved = count(len(log), "saved answer")
        context.listener.note(f"Grading {saved}; the target is not called again")

    def say_how_to_go_on(failure: object, *_: object) -> None:
        command = folder.how_to_resume()
        if failure and caller and source.untold.has_refused:
            saved, option = count(len(log), "answer"), f"`--answers {folder.shown}`"
            context.listener.note(f"{saved} saved; other criteria can grade them with {option}")
        elif failure and caller and len(log) and not folder.is_pending():
            context.listener.note(f"{count(len(log), 'answer')} saved; go on with {command}")
        elif not failure and source.failed_calls and folder.is_finished():
            failed = count(source.failed_calls, "call")
            context.listener.note(f"{failed} of the target failed; ask only those with {command}")

    if run.is_kept:
        run.resources.push(say_how_to_go_on)
    if caller:
        # It is left before the log, to which the calls in flight still write.
        run.resources.enter_context(caller)
    return replace(prepared, source=source)


def start_answers(run: Run, prepared: PreparedRun, into: Path) -> Path:
    """Return the log that the run starts with: its earlier parts', or a new one at `into`."""
    header, earlier = _header(run, prepared), run.answers_from
    if run.is_continued and has_answers(run.folder):
        require_same_questions(header, run.folder)
        return run.folder.answers_file
    if earlier and run.request.answers:
        start_log(into, header, answers_to_todays_rows(earlier, prepared))
    elif earlier:
        take_answers_over(earlier, run, prepared, header, into)
    else:
        start_log(into, header)
    return into


def _header(run: Run, prepared: PreparedRun) -> LogHeader:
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
    return LogHeader(digest.hexdigest(), who | settings)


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
