"""The executor that grades on this machine."""

import threading
from collections.abc import Generator

from evalreg.context import Context
from evalreg.foundation.listener import Meter, unmetered
from evalreg.grading.scorer import Limits, LocalCriterion, Scorer
from evalreg.kinds.criterion import Criterion
from evalreg.run.prepare import PreparedRun
from evalreg.source.tree import EVALUATORS
from evalreg.store.result import GradedBlock
from evalreg.suite.binding import Binding
from evalreg.suite.spec import SuiteSpec


def grade_locally(
    context: Context,
    run: PreparedRun,
    limits: Limits | None = None,
    problems: dict[str, str] | None = None,
    on_call: Meter = unmetered,
) -> Generator[GradedBlock, None, None]:
    """Yield the run's rows with their results, in dataset order.

    `problems` is given, by criterion, each fault that would fail the whole run in a project.
    """
    done, counting = 0, threading.Lock()

    def advance(lines: int) -> None:
        nonlocal done
        with counting:
            done += lines
            context.listener.progress("Grading", done, run.source.expected_lines())

    graders = [grader_of(context, run.binding, each) for each in run.binding.criteria]
    with Scorer(
        graders,
        judge=context.judge,
        limits=limits,
        on_rows=advance,
        on_call=on_call,
        trials=judge_trials(run.suite),
    ) as scorer:
        if problems is not None:
            scorer.problems = problems
        graded = scorer.grade(run.source.blocks())
        if run.source.in_order:
            yield from graded
        else:
            from evalreg.run.result_store import in_dataset_order

            yield from in_dataset_order(graded, run.binding)


def judge_trials(suite: SuiteSpec) -> int:
    """Return how often the judge is asked about one answer. A target's trials vary the answer."""
    return 1 if suite.target else suite.trials


def grader_of(context: Context, binding: Binding, criterion: Criterion) -> LocalCriterion:
    name = criterion.pin.name
    definition = binding.evaluators[name].definition
    assert definition is not None
    return LocalCriterion(
        criterion, definition, context.root / EVALUATORS / name, binding.evaluators[name].origins
    )
