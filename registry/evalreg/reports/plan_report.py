"""A plan's report, as blocks. A terminal has the diffs first, and a pull request has them last."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from evalreg.catalog.compatibility import acknowledgement
from evalreg.catalog.usage import UNSEEN
from evalreg.foundation.text import columns, count
from evalreg.release.outcome_text import breaking_lines, left_behind_lines
from evalreg.release.plan import Action, Plan, Step
from evalreg.reports import markdown, tables, terminal
from evalreg.reports.blocks import Block, Heading, Notes, Quote, Table, TableLine, Text
from evalreg.reports.catalog_text import user_text

# GitHub drops a summary above 1 MiB, so the diffs get a share of that.
_DIFF_CHARACTERS = 200_000
_FLIPS = 50
_UPDATE = "update"
_WORDS = (Action.CREATE, _UPDATE, *list(Action)[1:], "deprecate", "undeprecate")


def as_text(plan: Plan) -> str:
    changed = [step for step in plan.steps if step.old and step.new and step.is_pending]
    diffs = [f"=== {step.name}\n{step.diff}" for step in changed if step.diff]
    # What is promoted was reviewed at its source, so its diffs would only bury the list.
    if plan.source is not None and len(changed) > 1:
        diffs = ["Name one evaluator for its diff, or add `--format markdown` for all."]
    effects = "\n".join(line for line, _ in terminal.write(_effects(plan, None)))
    return "\n\n".join(filter(None, [*diffs, columns(_actions(plan)), effects, _headline(plan)]))


def as_markdown(plan: Plan) -> str:
    lines = list(map(TableLine, _actions(plan)))
    actions = Table({"Action": "words", "Evaluator": "given", "": "words"}, lines)
    body = markdown.write([actions, *_effects(plan, _FLIPS), *_findings(plan), *_diffs(plan)])
    title = f"## {'' if plan.ok else '❌ '}{_headline(plan, markdown.code)}"
    return f"{title}\n\n{''.join(body)}".rstrip() + "\n"


def _effects(plan: Plan, most_flips: int | None) -> Iterator[Block]:
    """Yield what the changes do to those who use the evaluators."""
    if breaking := [line for step in plan.steps for line in _breaking_and_users(step)]:
        yield from (Heading("Breaking changes"), Quote(breaking))
    if plan.against is None and any(step.breaking for step in plan.steps):
        yield Notes([UNSEEN], wraps=False)
    if calibrations := _calibration_lines(plan):
        yield from (Heading("Calibration"), Quote(calibrations))
    yield Quote(list(left_behind_lines(plan.left_behind)))
    if plan.verdicts:
        counts = [
            f"{name}: {change.newly_failing + change.newly_passing:,} of"
            f" {count(change.paired, 'verdict')} flip ({change.newly_failing:,} now fail,"
            f" {change.newly_passing:,} now pass)"
            for name, change in plan.verdicts.changes.items()
        ]
        yield Heading("Verdicts")
        yield Quote(counts or ["The suite uses no evaluator whose content changed."])
        yield tables.flips(plan.verdicts, most_flips)


def _findings(plan: Plan) -> Iterator[Block]:
    """Yield what a terminal gets on stderr."""
    for step in plan.steps:
        if step.breaking and step.is_unacknowledged:
            words = "To accept its breaking change, put this at the top of {}'s evaluator.toml:"
            yield Text(partial(_named, words, step))
            yield Quote([acknowledgement(step.breaking)], "toml")
    on_labels = (each for step in plan.steps for each in step.calibration_findings)
    yield Quote(list(map(str, [*on_labels, *plan.diagnostics])))


def _diffs(plan: Plan) -> Iterator[Block]:
    room, left_out = _DIFF_CHARACTERS, 0
    for step in (each for each in plan.steps if each.action is not Action.UNCHANGED):
        if len(diff := step.diff) > room:
            left_out += 1
        elif diff:
            room -= len(diff)
            yield from (Heading(partial(_named, "{}", step)), Quote([diff], "diff"))
    if left_out:
        yield Text(
            f"{count(left_out, 'more diff')} did not fit here; `evalreg plan` prints them all."
        )


def _named(words: str, step: Step, quote: Callable[[str], str]) -> str:
    return words.format(quote(step.name))


def _headline(plan: Plan, quote: Callable[[str], str] = str) -> str:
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


def _actions(plan: Plan) -> list[list[str]]:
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


def _breaking_and_users(step: Step) -> list[str]:
    """Return a line for each breaking change of a step, and for each user that it affects."""
    lines = breaking_lines(step.name, step.breaking)
    for use in step.users:
        if use.version is None:
            when = "at once, since no version is named"
        else:
            when = f"on an upgrade from version {use.version}"
        lines.append(f"{step.name}: affects {user_text(use)} {when}")
    return lines


def _calibration_lines(plan: Plan) -> list[str]:
    """Return the figures of each evaluator that changes, and what the change did on its labels."""
    lines = []
    for step in plan.steps:
        if (step.is_pending or step.on_labels) and (evidence := step.evidence):
            lines.append(f"{step.name}: calibration: {evidence.describe()}")
        if step.on_labels:
            lines.append(f"{step.name}: {step.on_labels.describe()}")
    return lines
