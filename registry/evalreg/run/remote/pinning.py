"""`run --publish`: publishing a suite's own evaluators, and pinning the others."""

from dataclasses import replace

from evalreg.catalog import pinning
from evalreg.context import Context
from evalreg.foundation.errors import InvalidEvaluatorError
from evalreg.release import publishing
from evalreg.release.outcome_text import outcomes_text
from evalreg.release.plan import Action
from evalreg.source.folders import folder_names
from evalreg.suite.spec import SuiteSpec


def publish_and_pin(context: Context, suite: SuiteSpec) -> None:
    if own := sorted(set(folder_names(context.root)).intersection(suite.evaluators)):
        report = publishing.publish(context, own)
        changed = tuple(
            each for each in report.outcomes if each.step.action is not Action.UNCHANGED
        )
        if changed or report.deprecations or not report.ok:
            context.listener.note(outcomes_text(replace(report, outcomes=changed)))
        if not report.ok:
            raise InvalidEvaluatorError(report.findings())
    pinned = context.lock.pins
    if unpinned := [name for name in suite.evaluators if name not in pinned]:
        pinning.pin(context, unpinned)
        pinned = context.lock.pins
        notes = (f"pinned {name} at version {pinned[name].version}" for name in unpinned)
        context.listener.note("\n".join(notes))
