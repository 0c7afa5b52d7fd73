"""`--resume`: an unfinished run goes on, and a finished one hands its answers to a new run."""

from __future__ import annotations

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


def has_answers(folder: RunFolder) -> bool:
    """Whether the target gave the run any answer. If not, there is nothing to mix others with."""
    if not folder.answers_file.exists():
        return False
    with AnswerLog(folder.answers_file) as log:
        return len(log) > 0


def saved_request(folder: RunFolder, given: RunRequest) -> RunRequest:
    """Return how a run was asked for, if the `given` command can go on with it."""
    shown, state = display(folder.path), RunState.load(folder)
    if folder.is_pending():
        hint = f"finish it with `evalreg run --attach {folder.shown}`"
        raise EvalregError(f"{shown} belongs to a run that is still going in a project", hint)
    request = state.request if state else None
    if request is None and folder.answers_file.exists():
        request = _request_in_log(folder)
    has_log = folder.answers_file.exists()
    if request is None or (folder.is_finished() and (request.answers or not has_log)):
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
    state, origin = RunState.load(resumed), run.state.origin
    if resumed.is_finished():
        run.answers_from = resumed
        run.state.resumed_from = portable(resumed.path, run.context.root)
    else:
        if run.request.out and run.folder.path.resolve() != resumed.path.resolve():
            raise EvalregError("a resumed run stays in its own folder", "leave out `--out`")
        run.folder, run.is_continued = resumed, True
        origin.time = resumed.time().isoformat(timespec="microseconds")
        if state:
            run.state.id, run.state.resumed_from = state.id, state.resumed_from
            run.state.repeated_calls, origin.warnings = state.repeated_calls, state.origin.warnings
        if run.state.resumed_from and not resumed.answers_file.exists():
            run.answers_from = RunFolder(run.context.root / run.state.resumed_from)
    if not run.request.answers and has_answers(source := run.answers_from or resumed):
        _keep_origin(source, run)


def _keep_origin(earlier: RunFolder, run: Run) -> None:
    """Give the run the target and the commit that the answers in `earlier` came from."""
    state, origin = RunState.load(earlier), run.state.origin
    if not run.suite.target:
        message = "the suite has no target any more, so its saved answers would go unused"
        raise EvalregError(message, _START_AFRESH)
    if "function" not in read_header(earlier.answers_file).target:
        # A hosted target's name means a stand-in to `score`, and another agent in another project.
        command = state.request.command if state and state.request else "score"
        is_elsewhere = command == "run" and state and state.environment != origin.environment
        if command != run.request.command or is_elsewhere:
            message = f"the answers in {display(earlier.path)} would be mixed with another target's"
            raise EvalregError(message, f"use {earlier.how_to_resume()}")
    today, origin.commit = origin.commit, None
    if state:
        origin.target, origin.commit = state.origin.target, state.origin.commit
    elif earlier.is_finished():
        origin.commit = earlier.summary().commit
    remark = f"the run was resumed at commit {str(today)[:12]}, and keeps that of its first answers"
    if today != origin.commit and today:
        origin.warnings.append(remark)


def take_answers_over(
    finished: RunFolder, run: Run, prepared: PreparedRun, header: LogHeader, into: Path
) -> None:
    """Start the log `into` with the answers of a `finished` run, whose failed calls `run` asks."""
    if has_answers(finished):
        require_same_questions(header, finished)
    with AnswerLog(finished.answers_file) as log:
        lines = prepared.source.sound_lines()
        lacking = [line.position for line in lines if line.position not in log]
        if not lacking:
            _refuse_finished(finished)
        run.state.repeated_calls = len(lacking)
        run.state.origin.warnings.append(_asked_again(finished, lacking, run.suite.trials))
        run.state.save(RunFolder(into.parent))
        start_log(into, header, log)


def require_same_questions(today: LogHeader, folder: RunFolder) -> None:
    """Refuse to mix a run's answers with those to other rows, or of another target."""
    then, shown = read_header(folder.answers_file), display(folder.path)
    for name in sorted(today.target.keys() | then.target.keys()):
        if today.target.get(name) != then.target.get(name):
            message = f"the target's `{name}` has changed since the run in {shown} was started"
            raise EvalregError(message, _START_AFRESH)
    if today.rows != then.rows:
        hint = f"if the questions are the same, {_regrading(folder)}"
        message = f"the rows have changed since the run in {shown} was started"
        # Only a log of 0.2.0 names its suite.
        if then.suite is not None:
            message += ", or are conversations: 0.2.0 asked each turn without the earlier ones"
        raise EvalregError(message, f"{_START_AFRESH}; {hint}")


def _regrading(folder: RunFolder) -> str:
    state = RunState.load(folder)
    suite = "" if state and state.request else " SUITE"
    return f"`evalreg score{suite} --answers {folder.shown}` grades its answers"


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
    hint = "run the suite without `--resume`"
    raise EvalregError(message, f"{hint}; {_regrading(folder)}" if has_answers(folder) else hint)


def _request_in_log(folder: RunFolder) -> RunRequest:
    """Return the request that 0.2.0 kept in the log, with its target in a table."""
    header = read_header(folder.answers_file)
    options = {"suite": header.suite, **(header.options or {})}
    try:
        named = options.pop("target", {})
        return msgspec.convert(options | named | {"callable": named.get("function")}, RunRequest)
    except (AttributeError, ValueError):
        refuse("E013", "is damaged", "run the suite again", folder.answers_file, 1)
