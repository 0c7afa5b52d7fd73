"""Grading one evaluator's labels through the pipeline of a run, locally or in the project."""

import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from evalreg.calibration.findings import Calibration
from evalreg.calibration.labels import Columns, LabelledRows, how_to_name
from evalreg.calibration.tally import LabelTally
from evalreg.catalog.judges import Judges
from evalreg.context import Context
from evalreg.datasets.shape import Shape
from evalreg.datasets.staging import GivenRows
from evalreg.evidence.stamp import GradedIn
from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.errors import InputError
from evalreg.foundation.text import quoted
from evalreg.grading.scorer import Limits
from evalreg.kinds import kind_of
from evalreg.kinds.criterion import build_criterion
from evalreg.kinds.scale import Scale
from evalreg.reply import ANSWER
from evalreg.run.evaluators import published_evaluators, working_evaluators
from evalreg.run.local import grade_locally
from evalreg.run.prepare import PreparedRun, prepare
from evalreg.run.request import DEFAULT_TIMEOUT, Rows, RunRequest
from evalreg.run.suites import requested_suite
from evalreg.store.result import GradedBlock
from evalreg.suite.evaluator import Evaluators
from evalreg.suite.spec import SuiteSpec

#: For each finding whose usual remedy is a suite's setting, the one that labels have.
_HINTS = {"E502": "give another `--threshold`, or none"}
#: The findings that a column is missing, each with what to call that column.
_MISSING = {"E516": ANSWER, "E517": "INPUT", "E547": "INPUT"}


@dataclass(frozen=True)
class CalibrationOptions:
    """What a user may choose about a calibration."""

    labels: Rows | None = None
    remote: bool = False
    trials: int | None = None
    by: tuple[str, ...] = ()
    limit: int | None = None
    threshold: float | None = None
    limits: Limits | None = None
    columns: Columns = field(default_factory=dict)


def grade_labels(
    context: Context, name: str, labels: Rows, options: CalibrationOptions
) -> tuple[Calibration, dict[str, str]]:
    """Return the evaluator's figures on these labels, and each row's verdict by its hash."""
    opened: list[LabelledRows] = []
    try:
        return _grade(context, name, labels, options, opened)
    except InputError as error:
        columns = quoted(sorted(opened[0].columns), most=60) if opened else ""
        hints = _HINTS | {
            code: f"{how_to_name(column)}. The labels have {columns}"
            for code, column in _MISSING.items()
        }
        if hints.keys().isdisjoint(each.code for each in error.diagnostics):
            raise
        findings = (replace(e, hint=hints.get(e.code, e.hint)) for e in error.diagnostics)
        raise InputError(findings) from None


def _grade(
    context: Context,
    name: str,
    labels: Rows,
    options: CalibrationOptions,
    opened: list[LabelledRows],
) -> tuple[Calibration, dict[str, str]]:
    """Grade the labels. `opened` is given their rows once those are read."""
    selection = RunRequest(limit=options.limit, dataset=labels, trials=options.trials)
    path = Path(labels) if isinstance(labels, str | Path) else Path("<labels>")
    alone = SuiteSpec.of_evaluator(name, path, options.threshold, options.by)
    suite = requested_suite(context.root, replace(alone, name=f"calibration of {name}"), selection)
    if options.remote:
        context.require_endpoint()
        evaluators = published_evaluators(context, suite, context.lock)
    else:
        evaluators = working_evaluators(context, suite)
    scale = _scale_of(context, suite, evaluators)

    def open_labels(source: Path | GivenRows, shape: Shape, limit: int | None) -> LabelledRows:
        opened.append(LabelledRows(source, shape, limit, scale, options.columns, options.by))
        return opened[0]

    makes_no_calls = kind_of(evaluators[name].pin.contract.type).is_code and not options.remote
    judge, project = context.judge_name, context.project
    with prepare(
        suite,
        evaluators,
        selection,
        judge,
        project,
        makes_no_calls=makes_no_calls,
        open_dataset=open_labels,
    ) as run:
        tally, problems = LabelTally(run.binding, opened[0]), dict[str, str]()
        if options.remote:
            blocks = _grade_remotely(context, run, problems)
        else:
            blocks = grade_locally(context, run, options.limits, problems)
        with closing(blocks):
            for block in blocks:
                tally.add(block)
    place: GradedIn = "locally"
    if options.remote:
        place = "in the emulator" if context.is_emulated else "in a project"
    judged_by, judges = run.binding.criteria[0].judge, Judges(context, in_project=options.remote)
    models = judges.that_graded(judged_by).models if judged_by else ()
    return tally.calibration(place, models, list(problems.values())), tally.verdicts()


def _scale_of(context: Context, suite: SuiteSpec, evaluators: Evaluators) -> Scale:
    """Return the scale by which labels are read, before any row is."""
    ((name, spec),) = suite.criteria.items()
    pin = evaluators[spec.evaluator].pin
    criterion, problems = build_criterion(name, pin, spec.options, None, context.judge_name)
    if problems:
        raise InputError(Diagnostic(each.code, each.message, each.hint) for each in problems)
    return criterion.scale


def _grade_remotely(
    context: Context, run: PreparedRun, problems: dict[str, str]
) -> Generator[GradedBlock, None, None]:
    """Yield the rows with the results of the pinned version. No run folder is kept."""
    from evalreg.catalog.verify import check_pins
    from evalreg.run.ongoing import Run
    from evalreg.run.remote.executor import RemoteExecutor

    with (
        Run.unsaved(context, RunRequest("run"), run.suite) as unsaved,
        RemoteExecutor(unsaved, run) as executor,
    ):
        executor.submit()
        yield from executor.grade(time.monotonic() + DEFAULT_TIMEOUT)
    problems.update((each, each) for each in executor.problems)
    check_pins(context.project().catalog, [each.pin for each in run.binding.criteria])
