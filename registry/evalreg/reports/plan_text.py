"""Plans, and what became of them, for a terminal."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from evalreg.diagnostics import display
from evalreg.release.plan import Action
from evalreg.reports import tables
from evalreg.reports.terminal import table_lines
from evalreg.text import columns, count, short_digest, shorten

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from evalreg.release.compatibility import BreakingChange
    from evalreg.release.plan import Plan, Step
    from evalreg.release.publish import PublishReport
    from evalreg.release.upload import Outcome
    from evalreg.suites.summary import Comparison

_DONE = {
    Action.CREATE: "published",
    Action.REPIN: "re-pinned",
    Action.UPDATE_DETAILS: "details updated",
}


def headline(plan: Plan, quote: Callable[[str], str] = str) -> str:
    since = f" since {quote(plan.against)}" if plan.against else ""
    counts = ", ".join(f"{number} {action}" for action, number in plan.counts.items())
    return f"{'No changes' if plan.is_empty else 'Plan'}{since}: {counts or 'no evaluators'}"


def remark(step: Step) -> str:
    """Return what the action means for this name."""
    held = f"version {step.version}" if step.version else "the published version"
    if step.action is Action.CREATE:
        label = " (BREAKING)" if step.breaking else ""
        return f"a new version after {held}{label}" if step.old else "a new evaluator"
    return {
        Action.REPIN: f"{held} has this content already",
        Action.UPDATE_DETAILS: f"patched into {held}",
        Action.CONFLICT: f"{held} is not ours",
        Action.ORPHANED: f"no folder any more; {held} and its pin stay",
    }[step.action]


def breaking_lines(name: str, changes: Iterable[BreakingChange]) -> list[str]:
    return [
        f"{name}: breaking: {change.message}" + (f" ({change.excuse})" if change.excuse else "")
        for change in changes
    ]


def flip_counts(verdicts: Comparison, quote: Callable[[str], str] = str) -> list[str]:
    return [
        f"{quote(name)}: {change.newly_failing + change.newly_passing:,} of"
        f" {count(change.paired, 'verdict')} flip ({change.newly_failing:,} now fail,"
        f" {change.newly_passing:,} now pass)"
        for name, change in verdicts.changes.items()
    ] or ["The suite uses no evaluator whose content changed."]


def plan_text(plan: Plan) -> str:
    shown = [step for step in plan.steps if step.action is not Action.UNCHANGED]
    blocks = [f"=== {step.name}\n{diff}" for step in shown if (diff := step.diff)]
    blocks.append(columns([[step.action.value, step.name, remark(step)] for step in shown]))
    blocks.append("\n".join(line for s in shown for line in breaking_lines(s.name, s.breaking)))
    if plan.verdicts:
        blocks.append("\n".join(flip_counts(plan.verdicts)))
        blocks.append("\n".join(line for line, _ in table_lines(tables.flips(plan.verdicts))))
    return "\n\n".join(block for block in [*blocks, headline(plan)] if block)


def outcomes_text(report: PublishReport) -> str:
    if report.skipped:
        return f"Nothing published: {report.skipped}"
    rows = [_outcome_row(outcome) for outcome in report.outcomes]
    rows += [
        ["failed" if error else "not tried", name, "", shorten(error or "", 300)]
        for name, error in report.remaining.items()
    ]
    if not rows:
        return "Nothing published: there are no evaluators. `evalreg new NAME` makes one."
    steps = [outcome.step for outcome in report.outcomes if outcome.pin]
    breaking = [line for step in steps for line in breaking_lines(step.name, step.breaking)]
    totals = ", ".join(f"{n:,} {word}" for word, n in Counter(row[0] for row in rows).items())
    where = f"; pins are in {display(report.lock.path)}" if steps and report.lock.path else ""
    return "\n".join([columns(rows), *breaking, totals + where])


def _outcome_row(outcome: Outcome) -> list[str]:
    step, pin = outcome.step, outcome.pin
    if pin is None:
        return ["conflict" if step.conflict else "refused", step.name, "", ""]
    word = _DONE.get(step.action, step.action.value)
    return [word, step.name, f"version {pin.version}", short_digest(pin.digest)]
