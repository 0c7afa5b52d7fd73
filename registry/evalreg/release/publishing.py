"""`plan`, `publish` and `promote`: content from folders to a project, and on to the next."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from evalreg.catalog.git import Git
from evalreg.catalog.judges import Judges
from evalreg.catalog.references import parse
from evalreg.catalog.stamp import Provenance
from evalreg.catalog.usage import read_usage
from evalreg.catalog.versions import find_content
from evalreg.context import Context
from evalreg.evidence.bar import BarCheck, promotion_refusal
from evalreg.foundation.config import STATE_FOLDER
from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.errors import EvalregError, ServiceError
from evalreg.release.calibration_change import LabelChange, earlier_record, published_copy
from evalreg.release.deprecation import Deprecations, DeprecationTable
from evalreg.release.desired import DesiredVersion
from evalreg.release.git_plan import plan_against
from evalreg.release.journal import Journal
from evalreg.release.plan import Plan, Step
from evalreg.release.project_state import ProjectState
from evalreg.release.promote import Promotion, Which
from evalreg.release.upload_batch import PublishReport, deprecate, upload_and_pin
from evalreg.source.loading import folder_names, load
from evalreg.source.tree import EVALUATORS


def plan(context: Context, names: Sequence[str], against: str | None) -> Plan:
    desired, _ = _from_folders(context, names, is_offline=against is not None)
    if against is not None:
        planned = plan_against(context.config, against, desired, names)
        return _with_label_changes(context, planned, desired)
    _require_publishable(context)
    state = _project_state(context)
    planned = _completed(context, state, state.plan(desired, with_orphans=not names), names)
    return _with_label_changes(context, planned, desired)


def publish(
    context: Context, names: Sequence[str], *, take_over: bool = False, if_tip: str | None = None
) -> PublishReport:
    _require_publishable(context)
    with write_lock(context):
        git = Git(context.root)
        if if_tip is not None and git.tip(if_tip) != git.commit("HEAD"):
            return PublishReport(context.lock, skipped=f"HEAD is not the tip of {if_tip}")
        desired, warnings = _from_folders(context, names)
        state = _project_state(context, take_over=take_over)
        report = upload_and_pin(state, desired, context.lockfile, context.listener)
        _keep_records(context, desired, report)
        return _deprecate(context, state, names, replace(report, diagnostics=warnings))


def plan_promotion(
    context: Context, references: Sequence[str], source: str, use: Which | None, *, take_over: bool
) -> Plan:
    """Return what `promote` would do. Nothing is written."""
    desired, names, left_behind = _from_source(context, references, source, use, take_over)
    state = _project_state(context, take_over=take_over)
    steps = state.plan(desired, with_orphans=False)
    return replace(_completed(context, state, steps, names), source=source, left_behind=left_behind)


def promote(
    context: Context, references: Sequence[str], source: str, use: Which | None, *, take_over: bool
) -> PublishReport:
    with write_lock(context):
        desired, names, left_behind = _from_source(context, references, source, use, take_over)
        state = _project_state(context, take_over=take_over)
        report = upload_and_pin(state, desired, context.lockfile, context.listener)
        return _deprecate(context, state, names, replace(report, left_behind=left_behind))


@contextmanager
def write_lock(context: Context) -> Iterator[None]:
    """Let one process of this checkout write to the project at a time."""
    from filelock import FileLock, Timeout

    lock = FileLock(context.config.state_folder() / f"{context.environment.lockfile.name}.publish")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        context.listener.note("waiting for another publish from this checkout to finish")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _require_publishable(context: Context) -> None:
    context.require_endpoint()
    if context.environment.promote_only:
        name = context.environment.name
        hint = f"publish to another environment, then `evalreg promote --from ENV --env {name}`"
        raise EvalregError(f"the environment `{name}` is `promote_only`", hint)


def _from_folders(
    context: Context, names: Sequence[str], *, is_offline: bool = False
) -> tuple[list[DesiredVersion], tuple[Diagnostic, ...]]:
    """Return what the named folders hold, and their warnings. A deprecated name needs no folder."""
    folderless = DeprecationTable.of(context.config).names - set(folder_names(context.root))
    with_folders = [name for name in names if name not in folderless]
    if names and not with_folders:
        return [], ()
    loaded = load(context.root, with_folders)
    judge_change = None if is_offline else Judges(context).change_since
    desired = [DesiredVersion.of(each, judge_change) for each in loaded.valid().values()]
    return desired, tuple(loaded.diagnostics)


def _from_source(
    context: Context, given: Sequence[str], source: str, use: Which | None, take_over: bool
) -> tuple[list[DesiredVersion], list[str], tuple[str, ...]]:
    """Return what to promote, the names that were asked for, and the pins that `source` lacks."""
    origin, references = context.sibling(source), parse(given)
    if origin.require_endpoint() == context.require_endpoint():
        hint = "name the environment to promote to with `--env`"
        raise EvalregError(f"`{source}` is the very project to promote to", hint)
    names = [reference.name for reference in references]
    deprecated = DeprecationTable.of(context.config).names
    folders = folder_names(context.root)
    promotion = Promotion(_project_state(origin), source, folders, deprecated, take_over)
    judges = Judges(context)
    desired = [_held_to_bar(context, each, judges) for each in promotion.content(references, use)]
    left_behind = () if names else context.lock.pins.keys() - {each.name for each in desired}
    return desired, names, tuple(sorted(left_behind))


def _held_to_bar(context: Context, promoted: DesiredVersion, judges: Judges) -> DesiredVersion:
    """Refuse content that is below its folder's bar, unless the project has had it before."""
    definition = promoted.definition
    folder = context.root / EVALUATORS / promoted.name
    refusal = promotion_refusal(folder, definition, judges.change_since)
    if refusal is None or find_content(context.project().catalog, promoted.name, definition.digest):
        return promoted
    return replace(promoted, bar_check=BarCheck(None, (refusal,)))


def _with_label_changes(context: Context, plan: Plan, desired: Sequence[DesiredVersion]) -> Plan:
    """Return the plan with what each change fixed and broke on its evaluator's labels."""
    records = {each.name: each.bar_check.record for each in desired if each.bar_check.record}
    if not records:
        return plan
    commit = Git(context.root).fork_point(plan.against) if plan.against else "HEAD"

    def compared(step: Step) -> Step:
        new = records.get(step.name)
        if not (new and step.old and (step.is_pending or plan.against)):
            return step
        old = earlier_record(context.root, step.name, step.old.digest, commit)
        return replace(
            step, on_labels=LabelChange.between(old, new) if old and old != new else None
        )

    return replace(plan, steps=tuple(map(compared, plan.steps)))


def _keep_records(
    context: Context, desired: Sequence[DesiredVersion], report: PublishReport
) -> None:
    """Keep the record of what was published, for a later plan to compare with."""
    pinned = {outcome.step.name for outcome in report.outcomes if outcome.pin}
    for each in desired:
        if each.bar_check.record and each.name in pinned:
            each.bar_check.record.save(
                published_copy(context.root, each.name, each.definition.digest)
            )


def _deprecate(
    context: Context, state: ProjectState, names: Sequence[str], report: PublishReport
) -> PublishReport:
    table = DeprecationTable.of(context.config)
    return deprecate(Deprecations(state, table, report.lock.pins), names, report)


def _completed(context: Context, state: ProjectState, plan: Plan, names: Sequence[str]) -> Plan:
    """Return the plan with its deprecations, and with the users of each breaking change."""
    deprecations = Deprecations(state, DeprecationTable.of(context.config), state.lock.pins)
    reviews = deprecations.review(names, [step.new for step in plan.steps if step.new])
    findings = [finding for review in reviews for finding in review.findings]
    try:
        uses = read_usage(state.project, {step.name for step in plan.steps if step.breaking})
    except ServiceError as error:
        uses = []
        message = f"the users of the breaking changes are not known: {error.message}"
        findings.append(Diagnostic("W702", message, "try `evalreg show NAME --usage`"))
    steps = (
        replace(step, users=tuple(use for use in uses if use.evaluator == step.name))
        for step in plan.steps
    )
    changes = tuple(change for review in reviews for change in review.changes)
    return replace(plan, steps=tuple(steps), deprecations=changes, diagnostics=tuple(findings))


def _project_state(context: Context, *, take_over: bool = False) -> ProjectState:
    started, lock = time.monotonic(), context.lock
    journal = Journal(context.root / STATE_FOLDER, context.require_endpoint())
    provenance = Provenance.of(context.root, os.environ)
    return ProjectState(context.project(), lock, journal, provenance, started, take_over)
