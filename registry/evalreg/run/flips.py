"""What a change to an evaluator does to the verdicts on a suite's rows."""

import os
from collections.abc import Mapping
from dataclasses import replace

from evalreg.context import Context
from evalreg.foundation.definition import Definition
from evalreg.release.plan import Plan
from evalreg.run.answers import answered
from evalreg.run.local import grade_locally
from evalreg.run.ongoing import Run
from evalreg.run.preflight import check_local_judge
from evalreg.run.prepare import PreparedRun, prepare
from evalreg.run.recorder import record
from evalreg.run.request import RunRequest
from evalreg.run.sources.saved import SavedRows, save_rows
from evalreg.run.suites import load_suite
from evalreg.store.run_folder import RunFolder
from evalreg.store.summary import Comparison
from evalreg.suite.binding import bind
from evalreg.suite.evaluator import Evaluator
from evalreg.suite.spec import SuiteSpec
from evalreg.verdict.baseline import RunBaseline
from evalreg.verdict.comparison import Compared

_BASELINE = "the old content"


def with_flipped_verdicts(
    context: Context, plan: Plan, given: str | os.PathLike[str] | SuiteSpec
) -> Plan:
    """Grade the same rows and answers with old and new content, for the criteria that changed."""
    suite = load_suite(context.root, given)
    steps = {
        step.name: (step.old, step.new)
        for step in plan.steps
        if step.old and step.new and step.old.digest != step.new.digest
    }
    changed = [name for name, spec in suite.criteria.items() if spec.evaluator in steps]
    if not changed:
        return replace(plan, verdicts=Comparison(_BASELINE, 0, 0, 0, {}, []))
    old = {name: before for name, (before, _) in steps.items()}
    new = {name: after for name, (_, after) in steps.items()}
    return replace(plan, verdicts=_compare(context, suite.only(changed), old, new))


def _compare(
    context: Context, suite: SuiteSpec, old: Mapping[str, Definition], new: Mapping[str, Definition]
) -> Comparison:
    before, after = (
        {name: Evaluator(side[name].pin(None), side[name]) for name in suite.evaluators}
        for side in (old, new)
    )
    # Both sides grade the same rows, so these must hold the answer where either one reads it.
    both = {f"old {name}": each for name, each in before.items()} | after
    with (
        Run.unsaved(context, RunRequest(), suite) as run,
        prepare(suite, both, run.request, context.judge_name, context.project) as prepared,
    ):
        earlier = bind(suite, before, prepared.binding.inputs, context.judge_name)
        if suite.target:
            check_local_judge(context, prepared)
            prepared = answered(run, prepared)
        save_rows(prepared.source, prepared.binding, run.folder)
        then, now = (RunFolder(run.folder.path / name) for name in ("then", "now"))
        for binding, folder in ((earlier, then), (prepared.binding, now)):
            side = PreparedRun(binding, SavedRows(run.folder, binding, prepared.source.name))
            folder.path.mkdir()
            folder.save(record(binding, side.source.name, grade_locally(context, side), folder)[0])
        return replace(Compared(now.summary(), RunBaseline(then)).comparison(), baseline=_BASELINE)
