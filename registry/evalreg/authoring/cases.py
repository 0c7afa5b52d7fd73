"""Running each evaluator's `cases.jsonl`, with the answer in every place it has been delivered."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from evalreg.authoring.single_rows import ShownRow, SingleRows
from evalreg.context import Context
from evalreg.datasets.block import Block
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Diagnostic, Problem, display
from evalreg.foundation.errors import EvalregError, InputError
from evalreg.foundation.text import suggest
from evalreg.grading.code.engine import Engine, ahead, gather
from evalreg.grading.code.worker import RAISED
from evalreg.grading.scorer import Limits, LocalCriterion, Scorer, code_results, program_of
from evalreg.kinds import kind_of
from evalreg.reply import ANSWER, SAMPLE_FIELDS
from evalreg.source.cases import Case, read_cases
from evalreg.source.loading import Source, load
from evalreg.source.sandbox import BREAKPOINT
from evalreg.store.result import Result

DATASET_PLACE = 'item["response"]'
_NO_JUDGE = "no judge is set"
#: The `sample` and the `item` of one call of `grade`.
_Arguments = tuple[Json, Json]
#: An evaluator, with those of its cases that are to run.
_Tested = tuple[Source, list[Case]]


class _CallResult(NamedTuple):
    """One call's result. If it `raised`, the service too would fail that row and no other."""

    result: Result
    raised: bool


@dataclass(frozen=True)
class CaseResult:
    """The outcome of one case, which ran with the answer in `shapes` different places.

    `failures` says what went wrong, by place.
    """

    evaluator: str
    name: str
    path: Path
    line: int
    shapes: int
    failures: dict[str, str]
    printed: str | None = None
    #: None if the evaluator gave an error.
    score: float | None = None

    def diagnostic(self) -> Diagnostic:
        """Return the failure, naming the answer's place only if that makes a difference."""
        same = len(self.failures) == self.shapes and len(set(self.failures.values())) == 1
        lines = [f"with the answer in {place}: {why}" for place, why in self.failures.items()]
        detail = next(iter(self.failures.values())) if same else "\n" + "\n".join(lines)
        printed = f"\nit said: {self.printed}" if self.printed else ""
        message = f"`{self.evaluator}` fails the case `{self.name}`: {detail}{printed}"
        hint = "fix the evaluator, or the case's `expect`"
        if not same:
            hint = "read the answer from every place, or remove `verbatim` so that the adapter does"
        return Diagnostic("E620", message, hint, self.path, self.line)


@dataclass(frozen=True)
class CaseReport:
    """What `evalreg test` found. `skipped` says why an evaluator's cases did not run."""

    cases: list[CaseResult] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return not any(case.failures for case in self.cases)

    def to_dict(self) -> Json:
        cases = [
            {
                "evaluator": each.evaluator,
                "name": each.name,
                "file": display(each.path),
                "line": each.line,
                "passed": not each.failures,
                "score": each.score,
                "failures": each.failures,
                "printed": each.printed,
            }
            for each in self.cases
        ]
        return {"passed": self.passed, "cases": cases, "skipped": self.skipped}


def run_cases(
    context: Context,
    names: Sequence[str],
    limits: Limits | None,
    *,
    only: str | None = None,
    debug: bool = False,
    judge: bool | None = None,
) -> CaseReport:
    """Run the cases, or the one called `only`.

    An evaluator that needs a judge is skipped without one, unless it is named or `judge` is set.
    With `debug`, only code runs, and one case then runs again under the debugger.
    """
    sources = load(context.root, names, tolerated=[BREAKPOINT] if debug else []).valid()
    report, code, judged = CaseReport(), [], []
    for name, cases in _chosen_cases(sources, only).items():
        source = sources[name]
        kind = kind_of(source.definition.contract.type)
        if not cases:
            report.skipped[name] = "it has no cases.jsonl"
        elif kind.is_code:
            code.append((source, cases))
        elif debug:
            report.skipped[name] = "only code runs under the debugger"
        elif judge is False:
            report.skipped[name] = "only code runs with `--no-judge`"
        else:
            is_required = names or (judge and kind.judged)
            judged.append((source, cases, None if is_required else report.skipped))
    running = [(_without_breakpoints(each), cases) for each, cases in code] if debug else code
    # Code goes first, so that a refusal there costs no call of a judge.
    if code:
        report.cases.extend(_run_code(context, running, limits or Limits(), is_whole=only is None))
    for source, cases, skipped in judged:
        report.cases.extend(_run_judged(source, cases, context, skipped))
    report = replace(report, skipped=dict(sorted(report.skipped.items())))
    if not report.cases and (judge is None or debug):
        raise _nothing_to_run(report)
    report.cases.sort(key=lambda case: (case.evaluator, case.line))
    if debug:
        _debug_one(context, code, report)
    return report


def _chosen_cases(sources: dict[str, Source], only: str | None) -> dict[str, list[Case]]:
    found = {name: read_cases(source.folder) for name, source in sources.items()}
    if only is None:
        return found
    known = dict.fromkeys(case.name for cases in found.values() for case in cases)
    if known and only not in known:
        raise EvalregError(f"there is no case `{only}`", suggest(only, known))
    return {name: [case] for name, cases in found.items() for case in cases if case.name == only}


def _nothing_to_run(report: CaseReport) -> EvalregError:
    reasons = "".join(f"\n`{name}`: {why}" for name, why in report.skipped.items())
    hint = 'add a `cases.jsonl` with lines of `{"name": …, "item": {…}, "expect": 1.0}`'
    if _NO_JUDGE in report.skipped.values():
        hint = "set `JUDGE_MODEL_DEPLOYMENT` to run the cases that need a judge"
    return EvalregError(f"there are no cases that can run locally{reasons}", hint)


def _without_breakpoints(source: Source) -> Source:
    """Return the evaluator with `breakpoint()` switched off, since a worker has no terminal."""
    body = source.definition.body
    code_text = body["code_text"] + "\ndef breakpoint(*args, **kwargs): pass\n"
    definition = replace(source.definition, body=body | {"code_text": code_text})
    return replace(source, definition=definition)


def _debug_one(context: Context, code: list[_Tested], report: CaseReport) -> None:
    """Debug the first case that fails, or else the first case."""
    from evalreg.grading.code.debugger import debug

    chosen = next((each for each in report.cases if each.failures), report.cases[0])
    source, cases = next(each for each in code if each[0].name == chosen.evaluator)
    grader, cases = _ready(source, cases, context, is_whole=False)
    (case,) = (each for each in cases if each.line == chosen.line)
    place = next(iter(chosen.failures), DATASET_PLACE)
    outcome = chosen.failures[place].splitlines()[-1] if chosen.failures else "it passes"
    context.listener.note(f"Debugging the case `{case.name}` of `{chosen.evaluator}`: {outcome}")
    debug(source.definition.body["code_text"], source.folder, *_calls(grader, case)[place])


def _shown(source: Source, cases: list[Case], context: Context) -> list[ShownRow]:
    """Return each case as `score` would show it to the grader."""
    rows = SingleRows(source.definition, context.judge_name)
    shown = [rows.show(case.item, case.path, case.line) for case in cases]
    # A case may lack an input on purpose, to see the error. What no case gives is a fault.
    common = [p for p in shown[0].problems if all(_has(each, p) for each in shown)]
    # No init parameter reaches code, and it gets its item whatever that lacks.
    if faults := [p for p in common if p.code == "E502" or not shown[0].criterion.is_code]:
        raise InputError(Diagnostic(p.code, p.message, p.hint, cases[0].path) for p in faults)
    return shown


def _refuse_unseen_calls(cases: list[Case], shown: list[ShownRow]) -> None:
    """As in `score`, code that reads calls needs a row that tells of them."""
    problem = shown[0].unseen_calls
    wants_score = any(case.expect != "error" for case in cases)
    if problem and wants_score and all(each.unseen_calls for each in shown):
        raise InputError([Diagnostic(problem.code, problem.message, problem.hint, cases[0].path)])


def _has(shown: ShownRow, problem: Problem) -> bool:
    return any(each.message == problem.message for each in shown.problems)


def _with_inputs(case: Case, shown: ShownRow) -> Case:
    """A flat schema may take an input under another name, such as `output_text`."""
    inputs = shown.criterion.inputs(shown.row)
    return replace(case, item={k: v for k, v in inputs.items() if v is not None} | shown.row)


def _run_code(
    context: Context, code: list[_Tested], limits: Limits, *, is_whole: bool
) -> Iterator[CaseResult]:
    """Run the cases of code evaluators. While the workers run some, the next are being shown."""
    programs = [program_of(source.definition, limits) for source, _ in code]
    with Engine(programs, limits) as engine:
        ready = (_ready(source, cases, context, is_whole=is_whole) for source, cases in code)
        for wait in ahead(_start(engine, number, *each) for number, each in enumerate(ready)):
            yield from wait()


def _ready(
    source: Source, cases: list[Case], context: Context, *, is_whole: bool
) -> tuple[LocalCriterion, list[Case]]:
    """Return a code evaluator, and its cases as it gets them. `is_whole` if they are all it has."""
    shown = _shown(source, cases, context)
    if is_whole:
        _refuse_unseen_calls(cases, shown)
    grader = LocalCriterion(shown[0].criterion, source.definition, source.folder)
    return grader, list(map(_with_inputs, cases, shown))


def _start(
    engine: Engine, program: int, grader: LocalCriterion, cases: list[Case]
) -> Callable[[], list[CaseResult]]:
    """Start one code evaluator's cases, and return what waits for them."""
    calls = [_calls(grader, case) for case in cases]
    samples, items = zip(*(call for each in calls for call in each.values()), strict=True)
    jobs = engine.submit([program], Block.of(items).lines, Block.of(samples).lines)

    def wait() -> list[CaseResult]:
        (outcomes,) = gather(jobs, 1)
        raised = {call for call, each in outcomes.remarks.items() if each.code == RAISED}
        numbered = enumerate(code_results(grader, outcomes))
        results = (_CallResult(result, call in raised) for call, result in numbered)
        return [
            _case_result(grader, case, {place: next(results) for place in places})
            for case, places in zip(cases, calls, strict=True)
        ]

    return wait


def _run_judged(
    source: Source, cases: list[Case], context: Context, skipped: dict[str, str] | None
) -> list[CaseResult]:
    with ExitStack() as stack:
        try:
            shown = _shown(source, cases, context)
            # A judge's mapping follows the columns that a case has.
            mappings = [repr(each.criterion.mapping) for each in shown]
            graders = {
                mapping: LocalCriterion(each.criterion, source.definition, source.folder)
                for mapping, each in zip(mappings, shown, strict=True)
            }
            scorers = {
                mapping: stack.enter_context(Scorer([grader], judge=context.judge))
                for mapping, grader in graders.items()
            }
        except EvalregError as error:
            is_fault = isinstance(error, InputError) and context.judge_name
            if skipped is None or is_fault:
                raise
            skipped[source.name] = error.message if context.judge_name else _NO_JUDGE
            return []
        results = []
        for mapping, scorer in scorers.items():
            places = [place for place, each in enumerate(mappings) if each == mapping]
            (graded,) = scorer.grade([Block.of(shown[place].row for place in places)])
            for place, result in zip(places, graded.results[source.name], strict=True):
                call = {DATASET_PLACE: _CallResult(result, raised=True)}
                results.append(_case_result(graders[mapping], cases[place], call))
    return results


def _calls(grader: LocalCriterion, case: Case) -> dict[str, _Arguments]:
    """Return the arguments of each call that a case of code makes, by the answer's place."""
    return _by_place(case.item, grader.definition.contract.is_nested)


def _by_place(item: Json, nested: bool) -> dict[str, _Arguments]:
    """Return `grade`'s two arguments for a dataset run, and for each form of a target run."""
    flat_keys = {f"sample.{name}": name for name in SAMPLE_FIELDS}
    reply = {} if item.get(ANSWER) is None else {"output_text": item[ANSWER]}
    reply |= {name: item[key] for key, name in flat_keys.items() if key in item}
    reply |= item["sample"] if isinstance(item.get("sample"), dict) else {}
    if not reply:
        return {DATASET_PLACE: ({}, item)}
    row = {k: v for k, v in item.items() if k not in ("sample", ANSWER, *flat_keys)}
    plain = {ANSWER if name == "output_text" else name: value for name, value in reply.items()}
    # A flat schema's mapping puts the answer under its own name in every kind of run.
    row = row if nested else plain | row
    return {
        DATASET_PLACE: ({}, plain | row),
        'item["sample"]["output_text"]': ({}, row | {"sample": reply}),
        'item["sample.output_text"]': ({}, row | {f"sample.{k}": v for k, v in reply.items()}),
        'sample["output_text"]': (reply, row),
    }


def _case_result(grader: LocalCriterion, case: Case, calls: dict[str, _CallResult]) -> CaseResult:
    mismatches = {place: _mismatch(case, call) for place, call in calls.items()}
    failures = {place: why for place, why in mismatches.items() if why}
    shown = calls[next(iter(failures), DATASET_PLACE)].result
    return CaseResult(
        grader.criterion.name,
        case.name,
        case.path,
        case.line,
        len(calls),
        failures,
        shown["reason"],
        shown["score"],
    )


def _mismatch(case: Case, call: _CallResult) -> str | None:
    """Return how the result differs from what the case expects."""
    result = call.result
    expect, score = case.expect, result["score"]
    if score is None and not result["error"]:
        return "the evaluator skipped it"
    if score is None and expect == "error":
        advice = "raise instead: the service would fail the whole run, or keep that as a score"
        return None if call.raised else f"{result['error']}; {advice}"
    if score is None:
        return result["error"]
    if isinstance(expect, str):
        wanted, holds = str(expect), expect == ("pass" if result["passed"] else "fail")
    elif isinstance(expect, tuple):
        wanted, holds = f"{expect[0]:g} to {expect[1]:g}", expect[0] <= round(score, 9) <= expect[1]
    else:
        wanted, holds = f"{expect:.10g}", math.isclose(score, expect, rel_tol=0, abs_tol=1e-9)
    return None if holds else f"expected {wanted}, got {score:.10g}"
