"""`score --controls`: whether a suite's gates stop answers that do no work."""

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path

from evalreg.context import Context
from evalreg.datasets.staging import Dataset
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError, InputError
from evalreg.grading.scorer import Limits
from evalreg.reply import Reply
from evalreg.run import control_answers
from evalreg.run.baselines import choose_baseline
from evalreg.run.control_answers import AsTarget, StandIn, WithStandIn
from evalreg.run.evaluators import working_evaluators
from evalreg.run.ongoing import Run
from evalreg.run.prepare import prepare
from evalreg.run.request import RunRequest
from evalreg.run.score import grade
from evalreg.run.sources.target import question_of
from evalreg.run.state import suite_file
from evalreg.run.suites import requested_suite
from evalreg.store.figures import GateResult
from evalreg.store.runs import SavedRuns
from evalreg.store.saved_records import rows_of
from evalreg.store.summary import Summary
from evalreg.suite.columns import shape_of
from evalreg.suite.evaluator import Evaluators
from evalreg.suite.spec import SuiteSpec
from evalreg.suite.target import Target

_SCORE_FIRST = "score the suite once, or name a run of it with `--answers`"
#: The real rows were accepted, so these findings are about what a stand-in put in them.
_BAD_ROWS = ("E610", "E612")


@dataclass(frozen=True)
class Control:
    """How one stand-in fared: `refusal`, `echo` or `swap`."""

    name: str
    #: The gates that it failed, and whatever else would have made its run red.
    stopped_by: list[GateResult] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    #: How many of its results are errors, which fail gates whatever the answers are worth.
    errors: int = 0
    #: Why it was not graded, if it was not.
    skipped: str | None = None
    #: The judges and built-ins whose errors alone failed it, which shows nothing of the gates.
    undecided_by: list[str] = field(default_factory=list)

    @property
    def got_through(self) -> bool:
        return not (self.stopped_by or self.problems or self.skipped or self.undecided_by)


@dataclass(frozen=True)
class Controls:
    """A suite against each stand-in."""

    suite: str
    controls: list[Control]

    @property
    def passed(self) -> bool:
        """Whether the suite stopped every stand-in."""
        return not any(each.got_through or each.undecided_by for each in self.controls)

    def to_dict(self) -> Json:
        controls = [asdict(each) | {"got_through": each.got_through} for each in self.controls]
        return {"suite": self.suite, "passed": self.passed, "controls": controls}


def controls(context: Context, request: RunRequest, limits: Limits | None) -> Controls:
    """Grade each stand-in in a folder that is then removed. The suite's target is never called."""
    _check(request)
    if isinstance(request.dataset, Iterator):
        request = replace(request, dataset=list(request.dataset))
    suite = requested_suite(context.root, request.suite, request)
    if suite.red_team or suite.monitor:
        hint = "give rows with `--dataset FILE`" if suite.monitor else "choose another suite"
        raise EvalregError("the suite has no rows for a stand-in to answer", hint)
    # What a stand-in costs says nothing of the suite.
    grading = _Grading(context, request, replace(suite, target_gate=()), limits)
    found = [
        grading.of("refusal", control_answers.refusing),
        grading.of("echo", control_answers.echoing),
    ]
    if swapping := grading.swapping:
        found.append(grading.of("swap", swapping))
    else:
        next_step = f": {_SCORE_FIRST}" if suite.target else ""
        found.append(Control("swap", skipped=f"there are no two different answers{next_step}"))
    return Controls(suite.name, found)


def _check(request: RunRequest) -> None:
    if request.resume or request.out or request.label:
        raise EvalregError(
            "`--controls` saves no run", "leave out `--resume`, `--out` and `--label`"
        )
    if isinstance(request.dataset, str) and request.dataset == "-":
        raise EvalregError("`--controls` reads the rows several times", "give them as a file")


class _Grading:
    """Grades stand-ins on one suite."""

    def __init__(
        self, context: Context, request: RunRequest, suite: SuiteSpec, limits: Limits | None
    ) -> None:
        self._context, self._suite, self._limits = context, suite, limits
        self._request = replace(request, answers=None)
        self._evaluators = working_evaluators(context, suite, request.evaluators)
        #: A target's real answers, by their question.
        self._answers: dict[str, Reply] = {}
        if request.answers and not suite.target:
            raise EvalregError("the suite's rows hold its answers", "leave out `--answers`")
        with closing(_stored_answers(context, self._request, suite, self._evaluators)) as stored:
            if target := suite.target:
                self._answers = {_answer_key(target, row): reply for row, reply in stored}
                self._answers |= _earlier_answers(context, request, suite, target)
                self.swapping = control_answers.swapping(self._answers.values())
            elif first := next(stored, None):
                self.swapping = control_answers.swapping(
                    reply for _, reply in chain([first], stored)
                )
            else:
                hint = 'name their column in the suite: `[columns] response = "…"`'
                raise EvalregError("the rows hold no answer for a stand-in to replace", hint)

    def of(self, name: str, stand_in: StandIn) -> Control:
        context, request, suite = self._context, self._request, self._played_by(name, stand_in)
        rows = Dataset if suite.target else partial(WithStandIn, stand_in)
        try:
            with Run.unsaved(context, request, suite) as run:
                run.baseline = choose_baseline(context, request.baseline, run.folder, suite)
                summary = grade(run, self._evaluators, self._limits, rows)
        except InputError as error:
            first = error.diagnostics[0]
            if first.code == "E547":
                message = f"a stand-in cannot answer: {first.message}"
                raise EvalregError(message, _SCORE_FIRST) from None
            if first.code not in _BAD_ROWS:
                raise
            return Control(name, problems=[f"its answers are refused: {first.message}"])
        failed = [each for each in summary.gates if _stops(each, summary)]
        errors = sum(each.errored for each in summary.criteria.values())
        ungraded = {
            criterion
            for criterion, measure in summary.criteria.items()
            if measure.errored and not self._evaluators[str(measure.evaluator)].reads
        }
        by_scores = [each for each in failed if not _is_for_errors(each, summary, ungraded)]
        undecided_by = sorted(ungraded) if failed and not by_scores else []
        return Control(name, by_scores, summary.problems, errors, undecided_by=undecided_by)

    def _played_by(self, name: str, stand_in: StandIn) -> SuiteSpec:
        """Return the suite with the stand-in in place of its target, if it has one."""
        if (real := self._suite.target) is None:
            return self._suite
        function = AsTarget(stand_in, lambda row: self._answers.get(_answer_key(real, row)))
        target = Target(callable=f"the {name} control", function=function)
        return replace(self._suite, target=target.replacing(real))


def _stops(gate: GateResult, summary: Summary) -> bool:
    """Whether the answers failed a gate. One that cannot be measured would fail any answers."""
    measure = summary.measures[gate.name]
    is_unmeasurable = gate.value is None and measure.min is not None and not measure.errored
    return not gate.passed and not is_unmeasurable


def _is_for_errors(gate: GateResult, summary: Summary, ungraded: set[str]) -> bool:
    """Whether a gate may have failed only because the `ungraded` criteria gave no score."""
    measure = summary.measures[gate.name]
    is_affected = not ungraded.isdisjoint([gate.name, *(measure.weights or ())])
    return is_affected and (gate.rule == "max_errors" or not measure.failed)


def _stored_answers(
    context: Context, request: RunRequest, suite: SuiteSpec, evaluators: Evaluators
) -> Generator[tuple[Json, Reply], None, None]:
    """Check the suite on its own rows, and yield each that holds an answer, with that answer."""
    columns = shape_of(suite, evaluators).answer_columns
    with prepare(suite, evaluators, request, context.judge_name, context.project) as prepared:
        for row in (row for block in prepared.source.blocks() for row in block.rows):
            if reply := control_answers.stored_reply(row, columns):
                yield row, reply


def _earlier_answers(
    context: Context, request: RunRequest, suite: SuiteSpec, target: Target
) -> dict[str, Reply]:
    """Return the answers of the run that `--answers` names, or else of the suite's largest."""
    runs = SavedRuns(context.config)
    if request.answers:
        folder = runs.find(request.answers)
        if not (answers := _answers_of(folder.summary(), target)):
            raise EvalregError(f"{display(folder.path)} has no answers", "name a finished run")
        return answers
    own: dict[Path, Summary] = {}
    for folder in runs.newest_first():
        with suppress(EvalregError):
            if (summary := folder.summary()).suite_file == suite_file(context, suite):
                own[folder.path] = summary
    # The newest run may be a second try of a few rows, whose answers would leave little to swap.
    for path in sorted(own, key=lambda path: -own[path].rows):
        with suppress(EvalregError):
            if answers := _answers_of(own[path], target):
                context.listener.note(f"Taking the real answers from {display(path)}")
                return answers
    return {}


def _answers_of(summary: Summary, target: Target) -> dict[str, Reply]:
    rows = () if summary.pending else rows_of(summary)
    # A failed call leaves only its error in the row.
    answered = (row for record, row in rows if record.get("answer", "") is not None)
    replies = (
        (_answer_key(target, row), control_answers.stored_reply(row, ())) for row in answered
    )
    return {question: reply for question, reply in replies if reply}


def _answer_key(target: Target, row: Json) -> str:
    """Return the key of a row's real answer. It leaves out history, which the answers shape."""
    question = control_answers.question_in(row)
    if not question:
        return question_of(target, row)
    return f"{row.get('id')}\n{row.get('turn')}\n{question}"
