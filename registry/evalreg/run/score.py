"""`score`: a suite graded locally, from its rows to its verdict."""

import os
from contextlib import ExitStack, closing
from dataclasses import replace

from evalreg.context import Context
from evalreg.errors import EvalregError
from evalreg.grading.scorer import Limits
from evalreg.kinds import kind_of
from evalreg.results.summary import Summary
from evalreg.run.baselines import choose_baseline
from evalreg.run.conclude import record
from evalreg.run.evaluators import working_evaluators
from evalreg.run.local import grade_locally
from evalreg.run.new_run import answered, new_run
from evalreg.run.options import RunOptions
from evalreg.run.origin import origin_of
from evalreg.run.preflight import check_local_judge
from evalreg.run.prepare import prepare
from evalreg.suite.spec import SuiteSpec
from evalreg.verdict.conclusion import conclude


def score(
    context: Context,
    given: str | os.PathLike[str] | SuiteSpec | None,
    options: RunOptions,
    limits: Limits | None,
) -> Summary:
    with new_run(context, "score", given, options) as new, ExitStack() as stack:
        suite, options = new.suite, new.options
        if suite.red_team:
            from evalreg.run.sources.red_team import RedTeam

            raise EvalregError(*RedTeam.needs_project)
        evaluators = working_evaluators(context, suite)
        baseline = choose_baseline(context, options.baseline, new.folder, suite)
        origin = origin_of(context, suite, options)
        kinds = (kind_of(evaluators[name].pin.contract.type) for name in suite.evaluators)
        is_free = all(kind.is_code for kind in kinds) and not suite.target
        judge, project = context.judge_name, context.project
        run = stack.enter_context(
            prepare(suite, evaluators, options, judge, project, is_free=is_free)
        )
        if suite.target:
            if new.answers is None:
                check_local_judge(context, run.binding)
            run = stack.enter_context(answered(context, run, new))
        with new.folder.draft() as draft:
            problems: dict[str, str] = {}
            with closing(grade_locally(context, run, limits, problems)) as graded:
                figures, scores = record(run, graded, draft)
            figures = replace(figures, problems=[*figures.problems, *problems.values()])
            origin = origin.after_reading(run, new.answers)
            summary = conclude(origin.stamp(figures), scores, baseline)
            draft.save(summary)
            new.earlier.make_way()
    return replace(summary, folder=new.folder.path)
