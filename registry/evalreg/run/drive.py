"""The course of every run: it is recorded when it starts, and ends once.

with start(context, request) as run:
    ...  # Read and check the rows, and call `run.begin` before anything is paid for.
    return drive(run, prepared, graded, with_findings)
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from evalreg.catalog.judges import Judges
from evalreg.context import Context
from evalreg.datasets.readers import wait_for_input
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.kinds.judge_identity import JudgeIdentity
from evalreg.run.baselines import choose_baseline
from evalreg.run.ongoing import Run
from evalreg.run.prepare import PreparedRun
from evalreg.run.recorder import record
from evalreg.run.request import RunRequest
from evalreg.run.state import RunState
from evalreg.run.suites import requested_suite
from evalreg.store.replacing import EarlierRun, check_replaceable
from evalreg.store.result import GradedBlock
from evalreg.store.run_folder import RunFolder
from evalreg.store.runs import SavedRuns
from evalreg.store.summary import Summary
from evalreg.suite.binding import Binding
from evalreg.verdict.conclusion import conclude
from evalreg.verdict.correction import with_calibrations


def plan_run(context: Context, request: RunRequest) -> Run:
    """Return the run that a request stands for. Nothing is written."""
    runs, resumed = SavedRuns(context.config), None
    if request.resume is not None:
        from evalreg.run.resuming import saved_request

        resumed = runs.find(request.resume)
        request = request.continuing(saved_request(resumed, request), context.root)
    elif request.answers is not None and request.suite is None and not request.evaluators:
        state = RunState.load(earlier := runs.find(request.answers, for_answers=True))
        if state and state.request and earlier.answers_file.exists():
            request = request.regrading(state.request, context.root)
    suite, answers_from = requested_suite(context.root, request.suite, request), None
    suite.refuse_row_options(baseline=request.baseline, answers=request.answers)
    if request.answers is not None:
        answers_from = runs.find(request.answers, for_answers=True)
        request = replace(request, answers=str(answers_from.path))
    asked = request
    if answers_from:
        from evalreg.run.earlier_answers import using_answers

        suite, request = using_answers(context, suite, request, answers_from)
    folder = RunFolder(Path(request.out).absolute()) if request.out else runs.new_folder(suite.name)
    run = Run(context, request, suite, folder, RunState.of(context, suite, asked), answers_from)
    if resumed:
        from evalreg.run.resuming import go_on_from

        go_on_from(resumed, run)
    if not run.is_continued:
        check_replaceable(run.folder)
    return run


@contextmanager
def start(context: Context, request: RunRequest) -> Iterator[Run]:
    """Yield the run, claimed and recorded. One that is refused before it begins is removed."""
    if isinstance(request.dataset, str) and request.dataset == "-":
        wait_for_input()
    runs = SavedRuns(context.config)
    named = {name: getattr(request, name) for name in ("baseline", "answers", "dataset", "resume")}
    with ExitStack() as stack:
        earlier = EarlierRun(context.config, context.listener, request.out, named)
        stack.enter_context(earlier)
        if request.resume is not None:
            resumed = runs.find(request.resume)
            request = replace(request, resume=str(resumed.path))
            if not resumed.is_finished():
                stack.enter_context(resumed.claimed())
        run, written = plan_run(context, request), []
        if not run.is_continued:
            if not request.out:
                # Made now, with its .gitignore, since rows and answers will land in it.
                context.config.state_folder()
            stack.enter_context(run.folder.claimed())
            _make_way(run, earlier)
            run.state.save(run.folder)
            written = [*run.folder.files, *([runs.note(run.folder)] if request.out else [])]
        try:
            run.baseline = choose_baseline(context, run.request.baseline, run.folder, run.suite)
            if run.baseline:
                earlier.keep_if(run.baseline.path)
            with run.resources:
                yield run
        except EvalregError:
            for file in () if run.has_begun else written:
                with suppress(OSError):
                    file.unlink()
            raise


def drive(
    run: Run,
    prepared: PreparedRun,
    graded: Iterable[GradedBlock],
    with_findings: Callable[[Summary], Summary],
) -> Summary:
    """Record an executor's results, and end the run. `with_findings` adds what only it knows."""
    with run.folder.draft() as draft:
        figures, scores = record(prepared.binding, prepared.source.name, graded, draft)
        run.note_rows(prepared)
        figures = _with_judges(with_findings(figures), run, prepared.binding)
        figures = run.bill.stamp(figures).with_retries(target_calls=run.state.repeated_calls)
        summary = conclude(run.state.origin.stamp(figures), scores, run.baseline)
        run.state.save(draft)
        draft.save(summary)
    return replace(summary, folder=run.folder.path)


def _with_judges(figures: Summary, run: Run, binding: Binding) -> Summary:
    """Return the figures with each judge's models, and each criterion's calibration."""
    context, state = run.context, run.state
    in_project = state.request is None or state.request.command != "score"
    judges, criteria = Judges(context, in_project=in_project), dict(figures.criteria)
    problems = list(figures.problems)
    earlier = run.baseline.summary.criteria if run.baseline else {}
    for name, measure in figures.criteria.items():
        if measure.judge is None:
            continue
        models = state.judge_models.get(measure.judge)
        judge = JudgeIdentity(measure.judge, models or ())
        if models is None:
            # A run of a few rows can miss the baseline's main model by chance, so it is looked for.
            main = earlier[name].judge_models[:1] if name in earlier else []
            judge = judges.that_graded(judge.name, main)
        elif models and (change := judges.now(judge.name, models[:1]).change_from(judge)):
            problems.append(f"since the run was sent, {change}, so either may have judged it")
        criteria[name] = replace(measure, judge_models=[*judge.models], idle_models=[*judge.idle])
    figures = replace(figures, criteria=criteria, problems=list(dict.fromkeys(problems)))
    return with_calibrations(figures, binding, by_service=in_project and not context.is_emulated)


def _make_way(run: Run, earlier: EarlierRun) -> None:
    """Move the run that `--out` holds aside. If its rows are the dataset, they are read there."""
    request, suite = run.request, run.suite
    answers = run.answers_from and run.answers_from.path
    for name, given in {"baseline": request.baseline, "answers": answers}.items():
        if earlier.holds(given):
            message = f"the run would replace its own {name}, in {display(run.folder.path)}"
            raise EvalregError(message, "choose another `--out`")
    rows = request.dataset if request.dataset is not None else suite.folder / (suite.dataset or "-")
    holds_rows = earlier.holds(rows)
    if (moved := earlier.move_aside()) and holds_rows:
        run.request = replace(request, dataset=str(moved.path / Path(rows).name))
        run.state.request = replace(run.state.request or request, dataset=run.request.dataset)
        earlier.keep_if(moved.path)
