"""A plan as Markdown, for a pull request or a job summary."""

from collections.abc import Iterator

from evalreg.catalog.compatibility import acknowledgement
from evalreg.catalog.usage import UNSEEN
from evalreg.foundation.text import count
from evalreg.release.outcome_text import left_behind_lines
from evalreg.release.plan import Action, Plan, Step
from evalreg.reports import tables
from evalreg.reports.blocks import Table, TableLine
from evalreg.reports.markdown import code, fenced, table
from evalreg.reports.plan_text import (
    action_rows,
    breaking_and_users,
    calibration_lines,
    flip_counts,
    headline,
)

# GitHub drops a summary above 1 MiB, so the diffs get a share of that.
_DIFF_CHARACTERS = 200_000
_FLIPS = 50


def plan_markdown(plan: Plan) -> str:
    return "\n\n".join(filter(None, _blocks(plan))) + "\n"


def _blocks(plan: Plan) -> Iterator[str]:
    shown = [step for step in plan.steps if step.action is not Action.UNCHANGED]
    yield f"## {'' if plan.ok else '❌ '}{headline(plan, code)}"
    lines = [TableLine(tuple(row)) for row in action_rows(plan)]
    yield table(Table({"Action": "words", "Evaluator": "given", "": "words"}, lines))
    if breaking := [step for step in shown if step.breaking]:
        yield "### Breaking changes"
        for step in breaking:
            yield fenced("\n".join(breaking_and_users(step)))
            if step.is_unacknowledged:
                yield f"To accept that, put this at the top of {code(step.name)}'s evaluator.toml:"
                yield fenced(acknowledgement(step.breaking), "toml")
        if plan.against is None:
            yield UNSEEN
    findings = [str(each) for step in plan.steps for each in step.calibration_findings]
    if calibrations := [*calibration_lines(plan), *findings]:
        yield "### Calibration"
        yield fenced("\n".join(calibrations))
    if notes := [*left_behind_lines(plan.left_behind), *map(str, plan.diagnostics)]:
        yield fenced("\n".join(notes))
    if plan.verdicts:
        yield "### Verdicts"
        yield "\n".join(f"- {line}" for line in flip_counts(plan.verdicts, code))
        yield table(tables.flips(plan.verdicts, _FLIPS))
    yield from _diffs(shown)


def _diffs(steps: list[Step]) -> Iterator[str]:
    room, left_out = _DIFF_CHARACTERS, 0
    for step in steps:
        if len(diff := step.diff) > room:
            left_out += 1
        elif diff:
            room -= len(diff)
            yield f"### {code(step.name)}"
            yield fenced(diff, "diff")
    if left_out:
        yield f"{count(left_out, 'more diff')} did not fit here; `evalreg plan` prints them all."
