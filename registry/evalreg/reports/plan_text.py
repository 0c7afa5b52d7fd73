"""Plans, and what became of them, for a terminal."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from evalreg.catalog.usage import UNSEEN
from evalreg.foundation.text import columns, count
from evalreg.release.outcome_text import breaking_lines, left_behind_lines
from evalreg.release.plan import Action
from evalreg.reports import tables, terminal
from evalreg.reports.catalog_text import user_text

if TYPE_CHECKING:
    from collections.abc import Callable

    from evalreg.release.plan import Plan, Step
    from evalreg.store.summary import Comparison

_UPDATE = "update"
_WORDS = (Action.CREATE, _UPDATE, *list(Action)[1:], "deprecate", "undeprecate")


def headline(plan: Plan, quote: Callable[[str], str] = str) -> str:
    title = "No changes" if plan.is_empty else "Plan"
    if plan.against:
        title += f" since {quote(plan.against)}"
    if plan.source:
        title += f" to promote from {quote(plan.source)}"
    words = Counter([*map(_word, plan.steps), *(row[0] for row in _deprecation_rows(plan))])
    counts = ", ".join(f"{words[word]} {word}" for word in _WORDS if words[word])
    refused = sum(step.misses_bar for step in plan.steps)
    bar = f"; {refused} refused by the bar for release" if refused else ""
    return f"{title}: {counts or 'no evaluators'}{bar}"


def action_rows(plan: Plan) -> list[list[str]]:
    """Return the action, the name and a remark for all that is not unchanged."""
    shown = (step for step in plan.steps if step.action is not Action.UNCHANGED)
    return [*([_word(step), step.name, _remark(step)] for step in shown), *_deprecation_rows(plan)]


def _word(step: Step) -> str:
    return _UPDATE if step.action is Action.CREATE and step.old else step.action.value


def _remark(step: Step) -> str:
    held = f"version {step.version}" if step.version else "the published version"
    if step.action is Action.CREATE:
        if step.faults:
            return "refused, since its code cannot run in Foundry"
        label = " (BREAKING)" if step.breaking else ""
        return f"a new version after {held}{label}" if step.old else "a new evaluator"
    what = "a new calibration, " if step.restamps else ""
    stays = "and its pin stay" if step.is_pinned else "stays"
    return {
        Action.REPIN: f"{held} has this content already",
        Action.UPDATE_DETAILS: f"{what}patched into {held}",
        Action.CONFLICT: f"{held} is not ours" if step.old else "not ours, and not in this project",
        Action.ORPHANED: f"no folder any more; {held} {stays}",
    }[step.action]


def _deprecation_rows(plan: Plan) -> list[list[str]]:
    rows = []
    for change in plan.deprecations:
        which = f"version {change.version}" if change.version else "every version"
        if change.reason:
            rows.append(["deprecate", change.name, f"{which}: {change.reason}"])
        else:
            rows.append(["undeprecate", change.name, which])
    return rows


def breaking_and_users(step: Step) -> list[str]:
    """Return a line for each breaking change of a step, and for each user that it affects."""
    lines = breaking_lines(step.name, step.breaking)
    for use in step.users:
        if use.version is None:
            when = "at once, since no version is named"
        else:
            when = f"on an upgrade from version {use.version}"
        lines.append(f"{step.name}: affects {user_text(use)} {when}")
    return lines


def calibration_lines(plan: Plan) -> list[str]:
    """Return the figures of each evaluator that changes, and what the change did on its labels."""
    lines = []
    for step in plan.steps:
        if (step.is_pending or step.on_labels) and (evidence := step.evidence):
            lines.append(f"{step.name}: calibration: {evidence.describe()}")
        if step.on_labels:
            lines.append(f"{step.name}: {step.on_labels.describe()}")
    return lines


def flip_counts(verdicts: Comparison, quote: Callable[[str], str] = str) -> list[str]:
    return [
        f"{quote(name)}: {change.newly_failing + change.newly_passing:,} of"
        f" {count(change.paired, 'verdict')} flip ({change.newly_failing:,} now fail,"
        f" {change.newly_passing:,} now pass)"
        for name, change in verdicts.changes.items()
    ] or ["The suite uses no evaluator whose content changed."]


def plan_text(plan: Plan) -> str:
    changed = [step for step in plan.steps if step.old and step.new and step.is_pending]
    # What is promoted was reviewed at its source, so its diffs would only bury the list.
    is_brief = plan.source is not None and len(changed) > 1
    blocks = [f"=== {step.name}\n{step.diff}" for step in changed if not is_brief and step.diff]
    blocks.append(columns(action_rows(plan)))
    if is_brief:
        blocks.append("Name one evaluator for its diff, or add `--format markdown` for all.")
    blocks.append("\n".join(line for step in plan.steps for line in breaking_and_users(step)))
    if plan.against is None and any(step.breaking for step in plan.steps):
        blocks.append(UNSEEN)
    blocks.append("\n".join(calibration_lines(plan)))
    blocks.append("\n".join(left_behind_lines(plan.left_behind)))
    if plan.verdicts:
        blocks.append("\n".join(flip_counts(plan.verdicts)))
        flips = terminal.write([tables.flips(plan.verdicts)])
        blocks.append("\n".join(line for line, _ in flips))
    return "\n\n".join(block for block in [*blocks, headline(plan)] if block)
