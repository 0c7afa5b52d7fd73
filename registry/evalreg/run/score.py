"""`score`: a suite graded locally, from its rows to its verdict."""

from contextlib import closing
from functools import partial

from evalreg.context import Context
from evalreg.datasets.staging import Dataset
from evalreg.foundation.errors import EvalregError
from evalreg.grading.scorer import Limits
from evalreg.kinds import kind_of
from evalreg.run.drive import drive, start
from evalreg.run.evaluators import working_evaluators
from evalreg.run.given_evaluators import notes_on_columns
from evalreg.run.local import grade_locally
from evalreg.run.ongoing import Run
from evalreg.run.preflight import check_local_judge
from evalreg.run.prepare import OpenDataset, prepare
from evalreg.run.request import RunRequest
from evalreg.store.summary import Summary
from evalreg.suite.evaluator import Evaluators


def score(context: Context, request: RunRequest, limits: Limits | None) -> Summary:
    with start(context, request) as run:
        if run.suite.red_team:
            from evalreg.run.sources.red_team import RedTeam

            raise EvalregError(*RedTeam.needs_project)
        return grade(run, working_evaluators(context, run.suite, run.request.evaluators), limits)


def grade(
    run: Run, evaluators: Evaluators, limits: Limits | None, open_dataset: OpenDataset = Dataset
) -> Summary:
    """Read the run's rows, ask its target, and grade the answers on this machine."""
    context, suite, request = run.context, run.suite, run.request
    kinds = (kind_of(evaluators[name].pin.contract.type) for name in suite.evaluators)
    makes_no_calls = all(kind.is_code for kind in kinds) and not suite.target
    judge, project = context.judge_name, context.project
    prepared = run.resources.enter_context(
        prepare(
            suite,
            evaluators,
            request,
            judge,
            project,
            makes_no_calls=makes_no_calls,
            open_dataset=open_dataset,
        )
    )
    for note in notes_on_columns(prepared.binding, request.evaluators):
        context.listener.note(note)
    if suite.target:
        from evalreg.run.answers import answered

        if request.answers is None:
            check_local_judge(context, prepared)
        prepared = answered(run, prepared)
    elif prepared.judges:
        run.begin()
    problems: dict[str, str] = {}
    graded = grade_locally(context, prepared, limits, problems, partial(run.bill.note, "judge"))
    with closing(graded):
        return drive(run, prepared, graded, lambda figures: figures.with_remarks(problems.values()))
