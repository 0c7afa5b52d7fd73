"""`--dry-run`: how many paid calls a run would make. It makes none, and writes nothing."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

from evalreg.context import Context
from evalreg.datasets.block import Block
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.listener import Listener
from evalreg.foundation.scratch import scratch_folder
from evalreg.grading.graders import RowGrader, row_grader
from evalreg.run.answers import start_answers
from evalreg.run.baselines import choose_baseline
from evalreg.run.drive import plan_run
from evalreg.run.evaluators import offline_evaluators, working_evaluators
from evalreg.run.local import judge_trials
from evalreg.run.prepare import PreparedRun, prepare
from evalreg.run.request import RunRequest
from evalreg.run.sources.base import ServiceRows
from evalreg.run.sources.target import AnsweredRows
from evalreg.store.run_folder import RunFolder
from evalreg.targets.answer_log import AnswerLog


@dataclass
class Calls:
    """The calls that a run would make to one server, and those that saved replies spare it."""

    calls: int = 0
    cached: int = 0


@dataclass(frozen=True)
class DryRun:
    """What a run would ask of its target and its judge, if no call had to be repeated."""

    suite: str
    rows: int
    trials: int
    target: Calls
    judge: Calls


def dry_run(context: Context, request: RunRequest, *, publish: bool) -> DryRun:
    """Check the suite, its baseline and its rows as the run would, and count its calls."""
    planned, in_project = plan_run(context, request), request.command == "run"
    with ExitStack() as stack:
        suite, request = planned.suite, planned.request
        choose_baseline(context, request.baseline, planned.folder, suite)
        if in_project and not publish:
            evaluators = offline_evaluators(context.root, suite, context.lock)
        else:
            evaluators = working_evaluators(context, suite, request.evaluators, offline=True)
        run = stack.enter_context(
            prepare(suite, evaluators, request, context.judge_name, context.project)
        )
        if isinstance(run.source, ServiceRows):
            message = "the service makes this run's rows, so its calls cannot be counted"
            raise EvalregError(message, "leave out `--dry-run`")
        judge = _JudgeCalls(context, run, not in_project or context.environment.is_local)
        target, source = Calls(), run.source
        if suite.target:
            scratch = RunFolder(stack.enter_context(scratch_folder()))
            log = stack.enter_context(AnswerLog(start_answers(planned, run, scratch.answers_file)))
            to_ask = () if request.answers else source.sound_lines()
            target = Calls(sum(line.position not in log for line in to_ask), len(log))
            judge.add_unknown(target.calls)
            # With no caller, this yields the saved answers, and a fault for each other line.
            source = AnsweredRows(source, run.binding, None, log, Listener())
            if suite.turns == "play" and not request.answers:
                target.calls += source.lead_in_calls()
        lines = 0
        for block in source.blocks():
            lines += len(block.lines)
            judge.add(block)
    return DryRun(suite.name, lines // suite.trials, suite.trials, target, judge.total)


class _JudgeCalls:
    """Counts the judge's calls, by looking up each question in its cache."""

    def __init__(self, context: Context, run: PreparedRun, uses_cache: bool) -> None:
        self.total = Calls()
        self._context, self._trials = context, judge_trials(run.suite)
        self._asked: set[str] = set()
        judged = [each for each in run.binding.criteria if each.judge]
        self._criteria = len(judged)
        self._graders: list[RowGrader] = []
        for criterion in judged if uses_cache else ():
            if definition := run.binding.evaluators[criterion.pin.name].definition:
                self._graders.append(row_grader(criterion, definition, context.judge))

    def add_unknown(self, answers: int) -> None:
        """Count one call for each criterion, on answers that the target has yet to give."""
        self.total.calls += answers * self._criteria

    def add(self, block: Block) -> None:
        # What a project asks, or a pin whose content has not been fetched, cannot be looked up.
        unknown = self._criteria - len(self._graders)
        self.total.calls += unknown * (len(block.lines) - len(block.faults))
        for key in self._keys(block):
            # Equal rows share one call.
            if key in self._asked or self._context.judge().is_cached(key):
                self.total.cached += 1
            else:
                self.total.calls += 1
                self._asked.add(key)

    def _keys(self, block: Block) -> Iterator[str]:
        for grader in self._graders:
            for row, trial in block.sound_rows(self._trials):
                for question in grader.questions(row):
                    yield self._context.judge().key(question, trial)
