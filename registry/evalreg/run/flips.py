"""What a change to an evaluator does to the verdicts on a suite's rows."""

import os
from collections.abc import Mapping
from dataclasses import replace

from evalreg.context import Context
from evalreg.foundation.definition import Definition
from evalreg.foundation.scratch import scratch_folder
from evalreg.release.plan import Plan
from evalreg.run.calling import open_caller
from evalreg.run.local import grade_locally
from evalreg.run.preflight import check_local_judge
from evalreg.run.prepare import PreparedRun, prepare
from evalreg.run.recorder import record
from evalreg.run.request import RunRequest
from evalreg.run.sources.saved import SavedRows, save_rows
from evalreg.run.sources.target import AnsweredRows
from evalreg.run.suites import load_suite
from evalreg.store.run_folder import RunFolder
from evalreg.store.summary import Comparison
from evalreg.suite.binding import bind
from evalreg.suite.evaluator import Evaluator
from evalreg.suite.spec import SuiteSpec
from evalreg.targets.answer_log import AnswerLog, LogHeader, start_log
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
        prepare(suite, both, RunRequest(), context.judge_name, context.project) as run,
        scratch_folder() as scratch,
    ):
        rows, then, now = (RunFolder(scratch / name) for name in ("rows", "then", "now"))
        earlier = bind(suite, before, run.binding.inputs, context.judge_name)
        rows.path.mkdir()
        _save_answered(context, run, rows)
        for binding, folder in ((earlier, then), (run.binding, now)):
            side = PreparedRun(binding, SavedRows(rows, binding, run.source.name))
            folder.path.mkdir()
            folder.save(record(side, grade_locally(context, side), folder)[0])
        return replace(Compared(now.summary(), RunBaseline(then)).comparison(), baseline=_BASELINE)


def _save_answered(context: Context, run: PreparedRun, folder: RunFolder) -> None:
    """Save the run's rows, with the replies of its target if it has one."""
    target = run.suite.target
    if target is None:
        save_rows(run.source, run.binding, folder)
        return
    check_local_judge(context, run)
    caller = open_caller(context, target, run.suite.folder, stand_in=True)
    start_log(folder.answers_file, LogHeader())
    with AnswerLog(folder.answers_file, to_add=True) as log, caller:
        save_rows(
            AnsweredRows(run.source, run.binding, caller, log, context.listener),
            run.binding,
            folder,
        )
