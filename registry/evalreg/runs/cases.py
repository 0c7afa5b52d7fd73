"""Running each evaluator's `cases.jsonl`, with the answer in every place it has been delivered."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from evalreg.definition import Json
from evalreg.diagnostics import Diagnostic, display
from evalreg.errors import EvalregError, InputError
from evalreg.kinds import kind_of
from evalreg.kinds.criterion import Choices, build_criterion
from evalreg.kinds.mapping import ANSWER, SAMPLE_FIELDS, Available
from evalreg.runs.local import Machine
from evalreg.scoring.engine import Engine, Job, ahead, gather
from evalreg.scoring.scorer import Grader, Scorer, code_results
from evalreg.scoring.worker import RAISED
from evalreg.source.cases import Case, read_cases
from evalreg.source.folders import Source
from evalreg.suites.datasets.staging import Block
from evalreg.suites.run_folder import Result

DATASET_SHAPE = 'item["response"]'


@dataclass(frozen=True)
class CaseResult:
    """One case. `failures` says what went wrong, by the place in which the answer stood."""

    evaluator: str
    name: str
    path: Path
    line: int
    shapes: int
    failures: dict[str, str]
    printed: str | None = None

    def diagnostic(self) -> Diagnostic:
        """Return the failure, naming the answer's place only where that makes a difference."""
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
    """`skipped` gives the reason for each evaluator whose cases did not run."""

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
                "failures": each.failures,
                "printed": each.printed,
            }
            for each in self.cases
        ]
        return {"passed": self.passed, "cases": cases, "skipped": self.skipped}


def run_cases(sources: Sequence[Source], machine: Machine, *, may_skip: bool) -> CaseReport:
    """With `may_skip`, an evaluator that needs a judge is skipped where there is none."""
    report, code = CaseReport(), []
    for source in sources:
        cases = read_cases(source)
        if not cases:
            report.skipped[source.name] = "it has no cases.jsonl"
        elif kind_of(source.definition.contract.type).sees_row:
            code.append((_grader(source, cases, machine), cases))
        else:
            report.cases.extend(
                _run_judged(source, cases, machine, report.skipped if may_skip else None)
            )
    report.cases.extend(_run_code(code, machine))
    report.cases.sort(key=lambda case: (case.evaluator, case.line))
    return report


def _grader(source: Source, cases: list[Case], machine: Machine) -> Grader:
    columns = {ANSWER, *(column for case in cases for column in case.item)}
    pin = source.definition.pin(None)
    criterion, problems = build_criterion(
        source.name, pin, Choices(), Available(columns), machine.judge_name
    )
    # Code gets its item as the case has it, and no init parameter reaches it.
    blocking = [p for p in problems if p.code == "E502" or not kind_of(pin.contract.type).sees_row]
    if blocking:
        raise InputError(Diagnostic(p.code, p.message, p.hint, cases[0].path) for p in blocking)
    return Grader(criterion, source.definition, source.folder)


def _run_code(code: list[tuple[Grader, list[Case]]], machine: Machine) -> Iterator[CaseResult]:
    sources = [grader.definition.body["code_text"] for grader, _ in code]
    with Engine(sources, machine.limits) as engine:

        def start(program: int) -> tuple[Grader, list[Case], list[list[str]], list[Job]]:
            grader, cases = code[program]
            nested = grader.definition.contract.is_nested
            shapes = [_shapes(_mapped(grader, case.item), nested) for case in cases]
            samples, items = zip(
                *(call for shape in shapes for call in shape.values()), strict=True
            )
            jobs = engine.submit([program], Block.of(items).lines, Block.of(samples).lines)
            return grader, cases, list(map(list, shapes)), jobs

        for grader, cases, places, jobs in ahead(map(start, range(len(code)))):
            (outcomes,) = gather(jobs, 1)
            raised = {call for call, note in outcomes.notes.items() if note.code == RAISED}
            results = (
                (result, call in raised)
                for call, result in enumerate(code_results(grader, outcomes))
            )
            for case, own in zip(cases, places, strict=True):
                yield _judge_case(grader, case, {place: next(results) for place in own})


def _run_judged(
    source: Source, cases: list[Case], machine: Machine, skipped: dict[str, str] | None
) -> list[CaseResult]:
    rows = Block.of(_shapes(case.item, nested=False)[DATASET_SHAPE][1] for case in cases)
    with ExitStack() as stack:
        try:
            grader = _grader(source, cases, machine)
            scorer = stack.enter_context(Scorer([grader], judge=machine.judge))
        except EvalregError as error:
            is_fault = isinstance(error, InputError) and machine.judge_name
            if skipped is None or is_fault:
                raise
            skipped[source.name] = error.message if machine.judge_name else "no judge is set"
            return []
        ((_, columns),) = scorer.results([rows])
    results = zip(cases, columns[source.name], strict=True)
    return [_judge_case(grader, case, {DATASET_SHAPE: (result, True)}) for case, result in results]


def _mapped(grader: Grader, item: Json) -> Json:
    """Add the inputs that a flat schema takes under another name, such as `output_text`."""
    inputs = grader.criterion.inputs(item)
    return {name: value for name, value in inputs.items() if value is not None} | item


def _shapes(item: Json, nested: bool) -> dict[str, tuple[Json, Json]]:
    """Return `grade`'s two arguments for a dataset run, and for each form of a target run."""
    flat_keys = {f"sample.{name}": name for name in SAMPLE_FIELDS}
    reply = {} if item.get(ANSWER) is None else {"output_text": item[ANSWER]}
    reply |= {name: item[key] for key, name in flat_keys.items() if key in item}
    reply |= item["sample"] if isinstance(item.get("sample"), dict) else {}
    if not reply:
        return {DATASET_SHAPE: ({}, item)}
    row = {k: v for k, v in item.items() if k not in ("sample", ANSWER, *flat_keys)}
    plain = {ANSWER if name == "output_text" else name: value for name, value in reply.items()}
    # A flat schema's mapping puts the answer under its own name in every kind of run.
    row = row if nested else plain | row
    return {
        DATASET_SHAPE: ({}, plain | row),
        'item["sample"]["output_text"]': ({}, row | {"sample": reply}),
        'item["sample.output_text"]': ({}, row | {f"sample.{k}": v for k, v in reply.items()}),
        'sample["output_text"]': (reply, row),
    }


def _judge_case(grader: Grader, case: Case, results: dict[str, tuple[Result, bool]]) -> CaseResult:
    """With each result comes whether the service, too, would take its error for the row's alone."""
    failures = {place: why for place, each in results.items() if (why := _mismatch(case, *each))}
    printed = results[next(iter(failures), DATASET_SHAPE)][0]["reason"]
    return CaseResult(
        grader.criterion.name, case.name, case.path, case.line, len(results), failures, printed
    )


def _mismatch(case: Case, result: Result, is_row_error: bool) -> str | None:
    expect, score = case.expect, result["score"]
    if score is None and expect == "error":
        advice = "raise instead: the service would fail the whole run, or keep that as a score"
        return None if is_row_error else f"{result['error']}; {advice}"
    if score is None:
        return result["error"]
    if isinstance(expect, str):
        wanted, holds = str(expect), expect == ("pass" if result["passed"] else "fail")
    elif isinstance(expect, tuple):
        wanted, holds = f"{expect[0]:g} to {expect[1]:g}", expect[0] <= round(score, 9) <= expect[1]
    else:
        wanted, holds = f"{expect:.10g}", math.isclose(score, expect, rel_tol=0, abs_tol=1e-9)
    return None if holds else f"expected {wanted}, got {score:.10g}"
