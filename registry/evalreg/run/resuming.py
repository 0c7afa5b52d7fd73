"""`--resume`: an unfinished run goes on, and a finished one hands its answers to a new run."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import msgspec

from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.files import refuse
from evalreg.foundation.text import count
from evalreg.run.ongoing import Run
from evalreg.run.prepare import PreparedRun
from evalreg.run.request import RunRequest, portable
from evalreg.run.state import RunState
from evalreg.store.run_folder import RunFolder
from evalreg.targets.answer_log import AnswerLog, LogHeader, read_header, start_log

_START_AFRESH = "undo the change, or start a new run without `--resume`"
_NAMED_ROWS = 10


def saved_request(folder: RunFolder, given: RunRequest) -> RunRequest:
    """Return how a run was asked for, if the `given` command can go on with it."""
    shown, state = display(folder.path), RunState.load(folder)
    if folder.is_pending():
        hint = f"finish it with `evalreg run --attach {folder.shown}`"
        raise EvalregError(f"{shown} belongs to a run that is still going in a project", hint)
    request = state.request if state else None
    if request is None and folder.answers_file.exists():
        request = _request_in_log(folder)
    has_answers = folder.answers_file.exists()
    if request is None or (folder.is_finished() and (request.answers or not has_answers)):
        _refuse_finished(folder)
    if request.command == "monitor":
        raise EvalregError(f"{shown} paid for nothing", "run `evalreg monitor` again")
    if given.answers is not None:
        raise EvalregError("a resumed run keeps its answers", "leave out `--answers`")
    is_sound = isinstance(request.suite, str | dict) and isinstance(request.dataset, str | None)
    if not is_sound or request.target is not None:
        refuse("E013", "is damaged", "run the suite again", folder.state_file)
    return request


def go_on_from(resumed: RunFolder, run: Run) -> None:
    """Make `run` the rest of the run `resumed`, or if that is finished, its successor."""
    has_answers, origin = resumed.answers_file.exists(), run.state.origin
    if has_answers and not run.suite.target:
        message = "the suite has no target any more, so its saved answers would go unused"
        raise EvalregError(message, _START_AFRESH)
    state, today = RunState.load(resumed), origin.commit
    if has_answers and "function" not in read_header(resumed.answers_file).target:
        # A hosted target's name means a stand-in to `score`, and another agent in another project.
        command = state.request.command if state and state.request else "score"
        is_elsewhere = command == "run" and state and state.environment != origin.environment
        if command != run.request.command or is_elsewhere:
            message = f"the answers in {display(resumed.path)} would be mixed with another target's"
            raise EvalregError(message, f"use `{resumed.resume_command()}`")
    if has_answers and state:
        origin.target = state.origin.target
    if resumed.is_finished():
        run.answers_from, origin.commit = resumed, resumed.summary().commit
        run.state.resumed_from = portable(resumed.path, run.context.root)
    else:
        if run.request.out and run.folder.path.resolve() != resumed.path.resolve():
            raise EvalregError("a resumed run stays in its own folder", "leave out `--out`")
        run.folder, run.is_continued = resumed, True
        origin.time = resumed.time().isoformat(timespec="microseconds")
        run.state.resumed_from = state.resumed_from if state else None
        if run.state.resumed_from and not has_answers:
            run.answers_from = RunFolder(run.context.root / run.state.resumed_from)
        if has_answers or run.answers_from:
            origin.commit = state.origin.commit if state else None
        if state:
            run.state.id = state.id
            run.state.repeated_calls, origin.warnings = state.repeated_calls, state.origin.warnings
    remark = f"the run was resumed at commit {str(today)[:12]}, and keeps that of its first answers"
    if today != origin.commit and today:
        origin.warnings.append(remark)


def take_answers_over(
    finished: RunFolder, run: Run, prepared: PreparedRun, header: LogHeader, into: Path
) -> None:
    """Start the log `into` with the answers of a `finished` run, whose failed calls `run` asks."""
    require_same_questions(header, finished)
    with AnswerLog(finished.answers_file) as log:
        lines = prepared.source.sound_lines()
        lacking = [line.position for line in lines if line.position not in log]
        if not lacking:
            _refuse_finished(finished)
        run.state.repeated_calls = len(lacking)
        run.state.origin.warnings.append(_asked_again(finished, lacking, run.suite.trials))
        run.state.save(RunFolder(into.parent))
        start_log(into, header, (replace(each, is_reused=True) for each in log))


def require_same_questions(today: LogHeader, folder: RunFolder) -> None:
    """Refuse to mix a run's answers with those to other rows, or of another target."""
    then, shown = read_header(folder.answers_file), display(folder.path)
    for name in sorted(today.target.keys() | then.target.keys()):
        if today.target.get(name) != then.target.get(name):
            message = f"the target's `{name}` has changed since the run in {shown} was started"
            raise EvalregError(message, _START_AFRESH)
    if today.rows != then.rows:
        hint = "if the questions are the same, `--answers` in its place keeps the answers"
        message = f"the rows have changed since the run in {shown} was started"
        raise EvalregError(message, f"{_START_AFRESH}; {hint}")


def _asked_again(earlier: RunFolder, positions: list[int], trials: int) -> str:
    rows = sorted({position // trials + 1 for position in positions})
    named = ", ".join(map(str, rows[:_NAMED_ROWS])) + (", …" if rows[_NAMED_ROWS:] else "")
    return (
        f"this run resumes {display(earlier.path)}, and asked {count(len(positions), 'question')}"
        f" again that had no answer there ({'rows' if rows[1:] else 'row'} {named})"
    )


def _refuse_finished(folder: RunFolder) -> NoReturn:
    message = (
        f"the run in {display(folder.path)} is finished, and has no call that can be asked again"
    )
    hint = "run the suite without `--resume`, or grade these answers again with `--answers`"
    raise EvalregError(message, hint)


def _request_in_log(folder: RunFolder) -> RunRequest:
    """Return the request that 0.2.0 kept in the log, with its target in a table."""
    header = read_header(folder.answers_file)
    options = {"suite": header.suite, **(header.options or {})}
    try:
        named = options.pop("target", {})
        return msgspec.convert(options | named | {"callable": named.get("function")}, RunRequest)
    except (AttributeError, ValueError):
        refuse("E013", "is damaged", "run the suite again", folder.answers_file, 1)
