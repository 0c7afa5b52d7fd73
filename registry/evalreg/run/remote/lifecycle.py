"""`run`: a suite graded in the project. It can be started, attached to and cancelled."""

import json
import time
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from evalreg.catalog import pinning
from evalreg.catalog.judges import Judges
from evalreg.catalog.verify import check_pins
from evalreg.context import Context
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError, InvalidEvaluatorError, ServiceError
from evalreg.foundation.files import Document
from evalreg.kinds.lock import Lock
from evalreg.kinds.mapping import RunInputs
from evalreg.release import publishing
from evalreg.release.outcome_text import outcomes_text
from evalreg.release.plan import Action
from evalreg.run.answers import answered
from evalreg.run.baselines import choose_baseline
from evalreg.run.drive import drive, start
from evalreg.run.evaluators import fetched_evaluators, published_evaluators
from evalreg.run.ongoing import Run
from evalreg.run.preflight import check_project_judge, check_protocol
from evalreg.run.prepare import PreparedRun, prepare, supplied_run
from evalreg.run.remote.executor import CANCELLING_SECONDS, RemoteExecutor
from evalreg.run.remote.polling import DeadlineError
from evalreg.run.remote.submit import MAX_RUN_ROWS, find_run
from evalreg.run.request import PathLike, RunRequest
from evalreg.run.saved_runs import report
from evalreg.run.sources.base import ServiceRows
from evalreg.run.sources.dataset import DatasetRows
from evalreg.run.sources.saved import SavedRows, save_rows
from evalreg.run.sources.target import AnsweredRows
from evalreg.run.state import RunState
from evalreg.run.suites import requested_suite
from evalreg.source.loading import folder_names
from evalreg.store.run_folder import RunFolder
from evalreg.store.runs import SavedRuns
from evalreg.store.summary import Summary
from evalreg.suite.binding import bind
from evalreg.suite.monitor import duration
from evalreg.suite.spec import SuiteSpec
from evalreg.verdict.comparison import open_baseline
from evalreg.verdict.conclusion import conclude
from evalreg.verdict.scores import Scores


def run_in_project(
    context: Context, request: RunRequest, timeout: float | None, *, publish: bool
) -> Summary:
    """Check and save a new run, send it, and unless `timeout` is None, wait for its verdict."""
    if request.resume and (folder := SavedRuns(context.config).find(request.resume)).is_pending():
        return attach(context, folder.path, request.baseline, timeout)
    with start(context, request) as run:
        context.require_endpoint()
        if publish:
            _publish_and_pin(context, run.suite)
        evaluators = published_evaluators(context, run.suite, context.lock)
        prepared = run.resources.enter_context(
            prepare(run.suite, evaluators, run.request, context.judge_name, context.project)
        )
        if target := run.suite.target:
            check_project_judge(context, prepared)
            check_protocol(context, target)
            if not isinstance(prepared.source, ServiceRows):
                asks_here = not prepared.binding.is_asked_by_service
                prepared = answered(run, prepared, asks_here=asks_here)
        run.begin()
        return _follow(run, _save_as_pending(run, prepared), timeout)


def attach(
    context: Context, name: PathLike, baseline: PathLike | None, timeout: float | None
) -> Summary:
    """Wait for a run that was started earlier, in the project where it was started."""
    folder = SavedRuns(context.config).find(name)
    with _reopened(context, folder) as run:
        if run is None:
            return report(context, folder.path, baseline)
        state = run.state
        run.suite.refuse_row_options(baseline=baseline)
        if baseline is not None:
            run.baseline = choose_baseline(context, baseline, folder, run.suite)
            _note_baseline(run)
        elif state.baseline is not None:
            run.baseline = open_baseline(Path(state.baseline))
            run.baseline.chosen_by = state.baseline_chosen_by
        return _follow(run, _as_prepared(run), timeout)


def cancel(context: Context, name: PathLike) -> Summary:
    """Cancel each of a run's parts, and save a summary that cannot pass."""
    folder = SavedRuns(context.config).find(name)
    with _reopened(context, folder, wait=None) as run:
        if run is None:
            message = f"{display(folder.path)} has already ended"
            raise EvalregError(message, "show it with `evalreg report`")
        project = run.context.project()
        for part in run.state.parts:
            if run_id := part.run_id or find_run(project, part):
                project.evals.cancel_run(part.eval_id, run_id)
    # A process that is following the run holds the claim, and now ends the run itself.
    with _reopened(run.context, folder, wait=CANCELLING_SECONDS) as run:
        if run is None:
            return folder.summary()
        state, target = run.state, run.suite.target
        if target and target.is_hosted and folder.answers_file.exists():
            _keep_answers(run)
        ended = replace(state.pending_summary(folder), pending=None)
        summary = conclude(replace(ended, problems=["the run was cancelled"]), Scores({}, 1), None)
        with folder.draft() as draft:
            draft.results_file.touch()
            draft.save(summary)
        return summary


def _publish_and_pin(context: Context, suite: SuiteSpec) -> None:
    """Do what `--publish` asks: publish the suite's own evaluators, and pin the others."""
    if own := sorted(set(folder_names(context.root)).intersection(suite.evaluators)):
        report = publishing.publish(context, own)
        changed = tuple(
            each for each in report.outcomes if each.step.action is not Action.UNCHANGED
        )
        if changed or report.deprecations or not report.ok:
            context.listener.note(outcomes_text(replace(report, outcomes=changed)))
        if not report.ok:
            raise InvalidEvaluatorError(report.findings())
    pinned = context.lock.pins
    if unpinned := [name for name in suite.evaluators if name not in pinned]:
        pinning.pin(context, unpinned)
        pinned = context.lock.pins
        notes = (f"pinned {name} at version {pinned[name].version}" for name in unpinned)
        context.listener.note("\n".join(notes))


def _keep_answers(run: Run) -> None:
    """Put what a hosted target had answered in the log, for `--answers` and `--resume`."""
    try:
        with RemoteExecutor(run, _as_prepared(run)) as executor:
            executor.read_answers()
    except EvalregError as error:
        run.context.listener.note(f"The answers so far could not be saved: {error.message}")


def _save_as_pending(run: Run, prepared: PreparedRun) -> PreparedRun:
    """Save all that another process needs to finish the run, and return it as saved."""
    state, suite, source, binding = run.state, run.suite, prepared.source, prepared.binding
    pins = {name: binding.evaluators[name].pin for name in suite.evaluators}
    state.lock, state.judge = replace(run.context.lock, pins=pins).to_dict(), binding.judge
    state.suite_file, state.suite_text = suite.document.path.name, suite.document.text
    state.only, state.target = list(suite.criteria), suite.target.who if suite.target else {}
    state.retries, state.since, state.dataset = run.request.retries, run.request.since, source.name
    if state.since:
        state.until = run.context.project().catalog.now().astimezone(UTC).isoformat("T", "seconds")
    _note_baseline(run)
    if not run.context.environment.is_local:
        # The models are noted now, since the run may be collected much later.
        judges = Judges(run.context)
        state.judge_models = {name: list(judges.now(name).models) for name in prepared.judges}
    with run.folder.draft() as draft:
        if not isinstance(source, ServiceRows):
            lines = save_rows(source, binding, draft)
            run.note_rows(prepared)
            if isinstance(source, AnsweredRows):
                binding = source.final_binding()
            inputs = binding.inputs
            assert inputs is not None
            state.columns, state.only_words = sorted(inputs.columns or ()), inputs.items_are_text
            state.reply_parts = None if inputs.parts is None else sorted(inputs.parts)
            state.rows = lines // suite.trials
            if isinstance(source, DatasetRows) and lines <= MAX_RUN_ROWS:
                state.file_id = source.registered_as(draft.rows_file)
            prepared = PreparedRun(binding, SavedRows(run.folder, binding, state.dataset))
        state.save(draft)
        draft.save(state.pending_summary(run.folder))
    return prepared


def _note_baseline(run: Run) -> None:
    if run.baseline:
        run.state.baseline = str(run.baseline.path.resolve())
        run.state.baseline_chosen_by = run.baseline.chosen_by


@contextmanager
def _reopened(
    context: Context, folder: RunFolder, *, wait: float | None = 0
) -> Iterator[Run | None]:
    """Yield a pending run in the environment where it was started, or None if it has ended.

    It is claimed within `wait` seconds, unless that is None.
    """
    with folder.claimed(wait=wait) if wait is not None and folder.is_pending() else nullcontext():
        is_pending, state = bool(folder.summary().pending), RunState.load(folder)
        if state is None or state.lock is None:
            message = f"{display(folder.path)} was scored here, and has no run in a project"
            raise EvalregError(message, "show it with `evalreg report`")
        if state.environment and not context.environment.name:
            context = context.sibling(state.environment)
        lock, endpoint = _pinned(state, folder), context.require_endpoint()
        if not lock.is_for(endpoint):
            message = f"the run was started in {lock.endpoint}, not in {endpoint}"
            raise EvalregError(message, "choose that project with `--env`")
        request = state.request or RunRequest("run")
        yield (
            Run(context, request, _suite_of(state, context.root), folder, state)
            if is_pending
            else None
        )


def _pinned(state: RunState, folder: RunFolder) -> Lock:
    return Lock.parse(json.dumps(state.lock), folder.state_file)


def _suite_of(state: RunState, root: Path) -> SuiteSpec:
    text, who = state.suite_text, state.target or {}
    path = root / (state.origin.suite_file or state.suite_file)
    whole = SuiteSpec.of(Document(path, text, tomllib.loads(text)), is_sent=True)
    named = {"callable": who.get("function"), "agent": who.get("agent"), "model": who.get("model")}
    request = RunRequest.of(
        "run", None, only=state.only, limit=state.origin.limit, since=state.since, **named
    )
    suite = requested_suite(root, whole if state.since else whole.on_rows(), request)
    return replace(suite, trials=state.trials, target=None if state.target == {} else suite.target)


def _as_prepared(run: Run) -> PreparedRun:
    """Return the run as it was prepared, once its pins are seen to hold."""
    state, suite = run.state, run.suite
    evaluators = fetched_evaluators(run.context, suite, _pinned(state, run.folder))
    if suite.red_team or suite.monitor:
        return supplied_run(suite, evaluators, state.judge, state.since)
    parts = None if state.reply_parts is None else set(state.reply_parts)
    inputs = RunInputs(set(state.columns or ()), bool(suite.target), parts, state.only_words)
    binding = bind(suite, evaluators, inputs, state.judge)
    return PreparedRun(binding, SavedRows(run.folder, binding, state.dataset))


def _follow(run: Run, prepared: PreparedRun, timeout: float | None) -> Summary:
    """Send what is not yet sent and, unless `timeout` is None, wait for the verdict."""
    executor = RemoteExecutor(run, prepared)
    with executor, _saying_how_to_go_on(run):
        executor.submit()
        if timeout is None:
            return run.state.pending_summary(run.folder)

        def with_findings(figures: Summary) -> Summary:
            figures = _with_window(executor.with_findings(figures), run.state)
            return figures.with_remarks([*_late_faults(run.suite), *_drift(run.context, prepared)])

        return drive(run, prepared, executor.grade(time.monotonic() + timeout), with_findings)


def _late_faults(suite: SuiteSpec) -> list[str]:
    return [
        f"its suite is now refused ({each.code}): {each.message}; {each.hint}"
        for each in suite.late_faults or ()
    ]


def _with_window(figures: Summary, state: RunState) -> Summary:
    if not (state.since and state.until):
        return figures
    since = (datetime.fromisoformat(state.until) - duration(state.since)).isoformat()
    return replace(figures, dataset={**figures.dataset, "since": since, "until": state.until})


@contextmanager
def _saying_how_to_go_on(run: Run) -> Iterator[None]:
    command = f"evalreg run --attach {run.folder.shown}"
    next_step = f"resume it with `{command}`, or cancel it with `{command} --cancel`"
    try:
        yield
    except KeyboardInterrupt:
        run.context.listener.note(f"The run goes on in the project: {next_step}")
        raise
    except DeadlineError as error:
        raise DeadlineError(error.message, f"the run goes on in the project: {next_step}") from None
    except ServiceError as error:
        if error.outcome_unknown or any(part.run_id for part in run.state.parts):
            run.context.listener.note(f"The run may go on in the project: {next_step}")
        raise


def _drift(context: Context, prepared: PreparedRun) -> list[str]:
    """Return a problem if a pin has changed while the run was going."""
    try:
        check_pins(context.project().catalog, [each.pin for each in prepared.binding.criteria])
    except ServiceError:
        raise
    except EvalregError as error:
        return [f"a pin changed while the run was going: {error.message}"]
    return []
