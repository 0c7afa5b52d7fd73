"""What became of each name in a publish, as text."""

from collections import Counter
from collections.abc import Iterable

from evalreg.catalog.compatibility import BreakingChange
from evalreg.foundation.diagnostics import display
from evalreg.foundation.text import columns, short_digest, shorten
from evalreg.release.plan import Action, DeprecationChange
from evalreg.release.upload import Outcome
from evalreg.release.upload_batch import PublishReport

_DONE = {
    Action.CREATE: "published",
    Action.REPIN: "re-pinned",
    Action.UPDATE_DETAILS: "details updated",
}


def outcomes_text(report: PublishReport) -> str:
    if report.skipped:
        return f"Nothing published: {report.skipped}"
    rows = [_outcome_row(outcome) for outcome in report.outcomes]
    rows += [
        ["failed" if error else "not tried", name, "", shorten(error or "", 300)]
        for name, error in report.remaining.items()
    ]
    rows += map(_deprecation_row, report.deprecations)
    left_behind = left_behind_lines(report.left_behind)
    if not rows:
        nothing = "Nothing published: there are no evaluators. `evalreg new NAME` makes one."
        return "\n".join([*left_behind, nothing])
    steps = [outcome.step for outcome in report.outcomes if outcome.pin]
    breaking = [line for step in steps for line in breaking_lines(step.name, step.breaking)]
    totals = ", ".join(f"{n:,} {word}" for word, n in Counter(row[0] for row in rows).items())
    if steps and report.lock.path:
        totals += f"; pins are in {display(report.lock.path)}"
    return "\n".join([columns(rows), *breaking, *left_behind, totals])


def _deprecation_row(change: DeprecationChange) -> list[str]:
    word = "deprecated" if change.reason else "undeprecated"
    return [word, change.name, f"version {change.version}", change.reason or ""]


def left_behind_lines(names: Iterable[str]) -> list[str]:
    return [
        f"{name}: still pinned here, but not at the source; `evalreg unpin {name}` drops the pin"
        for name in names
    ]


def _outcome_row(outcome: Outcome) -> list[str]:
    step, pin = outcome.step, outcome.pin
    if pin is None:
        return ["conflict" if step.conflict else "refused", step.name, "", ""]
    word = _DONE.get(step.action, step.action.value)
    return [word, step.name, f"version {pin.version}", short_digest(pin.digest)]


def breaking_lines(name: str, changes: Iterable[BreakingChange]) -> list[str]:
    return [
        f"{name}: breaking: {change.message}" + (f" ({change.excuse})" if change.excuse else "")
        for change in changes
    ]
