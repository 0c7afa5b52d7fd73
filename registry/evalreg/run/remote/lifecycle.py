"""`run`: a suite graded in the project. It can be started, attached to and cancelled."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from evalreg.catalog.verify import check_pins
from evalreg.context import Context
from evalreg.diagnostics import display
from evalreg.errors import EvalregError, ServiceError
from evalreg.results.run_folder import RunFolder
from evalreg.results.summary import Summary
from evalreg.run.baselines import choose_baseline
from evalreg.run.conclude import record, report
from evalreg.run.evaluators import published_evaluators
from evalreg.run.new_run import NewRun, answered, new_run
from evalreg.run.options import RunOptions
from evalreg.run.preflight import check_project_judge, check_protocol
from evalreg.run.prepare import PreparedRun, prepare
from evalreg.run.remote.executor import RemoteExecutor
from evalreg.run.remote.pinning import publish_and_pin
from evalreg.run.remote.polling import DeadlineError
from evalreg.run.remote.state import RunState
from evalreg.run.remote.submit import MAX_RUN_ROWS, find_run
from evalreg.run.resuming import find_resumable, is_pending
from evalreg.run.sources.base import ServiceRows
from evalreg.run.sources.saved import SavedRows, save_rows
from evalreg.suite.binding import Binding
from evalreg.suite.spec import SuiteSpec
from evalreg.text import shell_word
from evalreg.verdict.conclusion import conclude
from evalreg.verdict.scores import Scores

PathLike = str | os.PathLike[str]


def start(
    context: Context,
    given: PathLike | SuiteSpec | None,
    options: RunOptions,
    timeout: float | None,
    *,
    publish: bool,
) -> Summary:
    """Check and save a new run, send it, and unless `timeout` is None, wait for its verdict."""
    if options.resume is not None:
        folder = find_resumable(options.resume, context.runs)
        if is_pending(folder):
            return attach(context, folder.path, options.baseline, timeout)
    with new_run(context, "run", given, options) as new:
        context.require_endpoint()
        suite, options = new.suite, new.options
        baseline = choose_baseline(context, options.baseline, new.folder, suite)
        if publish:
            publish_and_pin(context, suite)
        evaluators = published_evaluators(context, suite, context.lock)
        with prepare(suite, evaluators, options, context.judge_name, context.project) as run:
            state = RunState.of(context, run, options)
            state.note_baseline(baseline)
            run = _save(context, run, state, new)
        return _carry_out(context, run, state, new.folder, timeout)


def attach(
    context: Context, name: PathLike, baseline: PathLike | None, timeout: float | None
) -> Summary:
    """Wait for a run that was started earlier, in the project where it was started."""
    context, state, folder = _find_started(context, name)
    if not folder.summary().pending:
        return report(context, folder.path, baseline)
    state.suite_spec().refuse_row_options(baseline=baseline)
    if baseline is not None:
        state.note_baseline(choose_baseline(context, baseline, folder, state.suite_spec()))
    return _carry_out(context, state.prepared(context, folder), state, folder, timeout)


def cancel(context: Context, name: PathLike) -> Summary:
    """Cancel each of a run's parts, and save a summary that cannot pass."""
    context, state, folder = _find_started(context, name)
    if not folder.summary().pending:
        message = f"{display(folder.path)} has already ended"
        raise EvalregError(message, "show it with `evalreg report`")
    project = context.project()
    for part in state.parts:
        if run_id := part.run_id or find_run(project, part):
            project.evals.cancel_run(part.eval_id, run_id)
    folder.results_file.write_bytes(b"")
    ended = replace(state.pending_summary(folder), pending=None, problems=["the run was cancelled"])
    summary = conclude(ended, Scores({}, 1), None)
    folder.save(summary)
    return summary


def _save(context: Context, run: PreparedRun, state: RunState, new: NewRun) -> PreparedRun:
    """Save the run as pending, with a function's replies in its rows, and return it as saved."""
    target = run.suite.target
    if target:
        check_project_judge(context, run.binding)
        check_protocol(context, target)
    with ExitStack() as stack:
        if target and not target.is_hosted:
            run = stack.enter_context(answered(context, run, new))
        draft = stack.enter_context(new.folder.draft())
        if not isinstance(run.source, ServiceRows):
            binding = _save_rows(run, state, draft)
            state.origin = state.origin.after_reading(run, new.answers)
            run = PreparedRun(binding, SavedRows(new.folder, binding, state.dataset))
        state.save(draft)
        draft.save(state.pending_summary(new.folder))
        new.earlier.move_aside()
    return run


def _save_rows(run: PreparedRun, state: RunState, folder: RunFolder) -> Binding:
    lines = save_rows(run.source, run.binding, folder)
    binding = run.source.final_binding(run.binding)
    assert binding.inputs is not None
    state.note_inputs(binding.inputs)
    state.rows = lines // run.suite.trials
    described = run.source.describe(state.pending_summary(folder))
    state.repeated_calls = described.retries.get("target_calls", 0)
    if lines <= MAX_RUN_ROWS:
        state.file_id = run.source.registered_as(folder.rows_file)
    return binding


def _find_started(context: Context, name: PathLike) -> tuple[Context, RunState, RunFolder]:
    """Return a saved run, with the context of the environment that it was started in."""
    folder = RunFolder.find(name, context.runs)
    state = RunState.load(folder)
    if state.environment and not context.environment.name:
        context = context.sibling(state.environment)
    lock, endpoint = state.pinned(folder), context.require_endpoint()
    if not lock.is_for(endpoint):
        message = f"the run was started in {lock.endpoint}, not in {endpoint}"
        raise EvalregError(message, "choose that project with `--env`")
    return context, state, folder


def _carry_out(
    context: Context, run: PreparedRun, state: RunState, folder: RunFolder, timeout: float | None
) -> Summary:
    """Send what is not yet sent and, unless `timeout` is None, wait for the verdict."""
    baseline = state.noted_baseline()
    with folder.claimed(), RemoteExecutor(context, run, state, folder) as executor:
        with _saying_how_to_go_on(context, state, folder):
            executor.submit()
        if timeout is None:
            return state.pending_summary(folder)
        with folder.draft() as draft:
            with _saying_how_to_go_on(context, state, folder):
                graded = executor.grade(time.monotonic() + timeout)
                figures, scores = record(run, graded, draft)
                figures = state.origin.stamp(executor.describe(figures))
            summary = conclude(_with_drift(context, run, figures, folder), scores, baseline)
            state.save(draft)
            draft.save(summary)
    return replace(summary, folder=folder.path)


@contextmanager
def _saying_how_to_go_on(context: Context, state: RunState, folder: RunFolder) -> Iterator[None]:
    command = _attach_command(folder)
    next_step = f"resume it with `{command}`, or cancel it with `{command} --cancel`"
    try:
        yield
    except KeyboardInterrupt:
        context.listener.note(f"The run goes on in the project: {next_step}")
        raise
    except DeadlineError as error:
        raise DeadlineError(error.message, f"the run goes on in the project: {next_step}") from None
    except ServiceError as error:
        if error.outcome_unknown or any(part.run_id for part in state.parts):
            context.listener.note(f"The run may go on in the project: {next_step}")
        raise


def _with_drift(context: Context, run: PreparedRun, figures: Summary, folder: RunFolder) -> Summary:
    """Return the figures with a problem if a pinned version changed while it was grading."""
    try:
        check_pins(context.project().catalog, [each.pin for each in run.binding.criteria])
    except ServiceError:
        context.listener.note(f"The run has ended; collect it with `{_attach_command(folder)}`")
        raise
    except EvalregError as error:
        drift = f"a pin changed while the run was going: {error.message}"
        return replace(figures, problems=[*figures.problems, drift])
    return figures


def _attach_command(folder: RunFolder) -> str:
    return f"evalreg run --attach {shell_word(display(folder.path))}"
