"""What to do about each name: a pure function of what is desired, published and pinned."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from functools import cached_property
from itertools import chain
from pathlib import Path

from evalreg.catalog.compatibility import BreakingChange, acknowledgement, excused, review
from evalreg.catalog.diff import diff
from evalreg.catalog.stamp import DIGEST, Provenance, publisher
from evalreg.catalog.usage import Use
from evalreg.evidence.stamp import Evidence
from evalreg.foundation.definition import Definition, Json, Pin, Published
from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.text import quoted
from evalreg.release.calibration_change import LabelChange
from evalreg.release.desired import DesiredVersion
from evalreg.store.summary import Comparison


class Action(StrEnum):
    CREATE = "create"
    REPIN = "re-pin"
    UPDATE_DETAILS = "update-details"
    UNCHANGED = "unchanged"
    CONFLICT = "conflict"
    ORPHANED = "orphaned"


@dataclass(frozen=True)
class Step:
    """What to do about one name. `old` is the project's newest `version`, or a git ref's."""

    name: str
    action: Action
    new: Definition | None = None
    old: Definition | None = None
    version: str | None = None
    breaking: tuple[BreakingChange, ...] = ()
    #: Why the name is not ours to publish.
    conflict: str | None = None
    folder: Path | None = None
    #: The other repository or owner whose name it is.
    team: str | None = None
    #: For an orphan, whether the lockfile is known to pin it.
    is_pinned: bool = False
    #: For a breaking change, who uses the name in the project.
    users: tuple[Use, ...] = ()
    #: The findings about its calibration. An error among them blocks the step.
    calibration_findings: tuple[Diagnostic, ...] = ()
    #: Whether the version has this content, and is to get a new calibration in place.
    restamps: bool = False
    on_labels: LabelChange | None = None
    #: Why the code to upload would fail in Foundry.
    faults: tuple[Diagnostic, ...] = ()

    @property
    def evidence(self) -> Evidence | None:
        return Evidence.on(self.new) if self.new else None

    @property
    def misses_bar(self) -> bool:
        return any(each.is_error for each in self.calibration_findings)

    @property
    def is_pending(self) -> bool:
        return self.action not in (Action.UNCHANGED, Action.ORPHANED)

    @property
    def is_unacknowledged(self) -> bool:
        return not all(change.excuse for change in self.breaking)

    @property
    def is_blocked(self) -> bool:
        is_refused = self.is_unacknowledged or self.misses_bar or bool(self.faults)
        return self.action is Action.CONFLICT or is_refused

    @cached_property
    def diff(self) -> str:
        if self.old and self.new and self.is_pending:
            return diff(self.old, self.new)
        return ""

    def findings(self) -> list[Diagnostic]:
        """Return what keeps this step from being carried out, and any warning about it."""
        return [*self._objections(), *self.faults, *self.calibration_findings]

    def _objections(self) -> list[Diagnostic]:
        if self.conflict and self.old is None:
            hint = "have its owner publish it here, or name the evaluators to promote"
            return [Diagnostic("E703", f"`{self.name}` {self.conflict}", hint)]
        if self.conflict:
            hint = "run again with `--take-over` to publish on top of it"
            if self.folder and self.team:
                hint = (
                    "rename the folder to publish your own, or remove it to use theirs by its pin;"
                    f" if they have handed it over, {hint}"
                )
            elif self.folder:
                adopt = f"`evalreg pull {self.name}` and `evalreg pin {self.name}`"
                hint = f"adopt it with {adopt}, or {hint}"
            elif not self.team:
                hint = f"adopt it with `evalreg pin {self.name}` in that environment, or {hint}"
            message = f"version {self.version} of `{self.name}` {self.conflict}"
            return [Diagnostic("E701", message, hint, self.folder)]
        hint = (
            "to accept it, put this line at the top of evaluator.toml, in place of any earlier one:"
            f" {acknowledgement(self.breaking)}"
        )
        return [
            Diagnostic(
                "E702", f"breaking change: {change.message}", hint, self.folder / change.file
            )
            for change in self.breaking
            if self.folder and not change.excuse
        ]

    def to_dict(self) -> Json:
        return {
            "name": self.name,
            "action": self.action.value,
            "version": self.version,
            "digest": self.new and self.new.digest,
            "old_digest": self.old and self.old.digest,
            "breaking": [asdict(change) for change in self.breaking],
            "users": [use.to_dict() for use in self.users],
            "calibration": self.evidence and asdict(self.evidence),
            "on_labels": self.on_labels and asdict(self.on_labels),
            "findings": [finding.to_dict() for finding in self.findings()],
        }


@dataclass(frozen=True)
class DeprecationChange:
    """A version that gets a reason, or loses it if `reason` is None."""

    name: str
    #: In a plan against git, a digest, or None for every version.
    version: str | None
    reason: str | None


@dataclass(frozen=True)
class Plan:
    """The steps by name. `against` is a git ref, or None if the project was read."""

    steps: tuple[Step, ...]
    against: str | None = None
    #: The old and the new code on a suite's rows.
    verdicts: Comparison | None = None
    deprecations: tuple[DeprecationChange, ...] = ()
    #: The findings that are about no step.
    diagnostics: tuple[Diagnostic, ...] = ()
    #: For a promotion, the environment that it is from, and the pins which that no longer has.
    source: str | None = None
    left_behind: tuple[str, ...] = ()

    def findings(self) -> list[Diagnostic]:
        return [*(each for step in self.steps for each in step.findings()), *self.diagnostics]

    @property
    def ok(self) -> bool:
        """Whether `publish` would carry out every step."""
        is_blocked = any(step.is_blocked for step in self.steps)
        return not is_blocked and not any(each.is_error for each in self.diagnostics)

    @property
    def is_empty(self) -> bool:
        return not self.deprecations and not any(step.is_pending for step in self.steps)

    @property
    def writes(self) -> bool:
        """Whether it would write to the project, and not just to the lockfile."""
        steps = (step for step in self.steps if step.action is not Action.REPIN)
        return bool(self.deprecations) or any(step.is_pending for step in steps)

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(step.action for step in self.steps)
        return {action.value: found[action] for action in Action if found[action]}

    def to_dict(self) -> Json:
        return {
            "ok": self.ok,
            "pending": not self.is_empty,
            "against": self.against,
            "counts": self.counts,
            "steps": [step.to_dict() | {"diff": step.diff} for step in self.steps],
            "deprecations": list(map(asdict, self.deprecations)),
            "diagnostics": [each.to_dict() for each in self.diagnostics],
            "source": self.source,
            "left_behind": list(self.left_behind),
            "verdicts": self.verdicts and asdict(self.verdicts),
        }


def compare(desired: DesiredVersion, old: Definition | None, earlier: Iterable[Definition]) -> Step:
    """Return the step from `old` to what is desired. `earlier` is what was published before."""
    new = desired.over(old)
    step = Step(desired.name, Action.CREATE, new, old, folder=desired.folder)
    step = replace(step, calibration_findings=desired.bar_check.findings)
    if old is None or old.digest != new.digest:
        step = replace(step, faults=desired.faults)
    if old is None:
        return step
    if old.digest == new.digest:
        same = old.details == new.details
        return replace(step, action=Action.UNCHANGED if same else Action.UPDATE_DETAILS)
    if desired.folder is None:
        return replace(step, breaking=excused(review(old, new, (), ()), "promoted"))
    return replace(step, breaking=review(old, new, desired.acknowledged, earlier))


def decide(
    desired: DesiredVersion,
    newest: Published | None,
    pin: Pin | None,
    versions: Callable[[], Iterable[Published]],
    provenance: Provenance,
    *,
    take_over: bool,
) -> Step:
    """Return the step that makes the project's newest version what is desired, and pins it.

    `versions` gives the name's history, newest first, and is read only as far as is needed.
    """
    earlier = (each.definition for each in versions())
    step = compare(desired, newest.definition if newest else None, earlier)
    if newest is None:
        return step
    step = replace(step, version=newest.version)
    is_new_stamp = desired.definition.calibration not in (None, newest.definition.calibration)
    is_ours = take_over or not provenance.other_team(newest, desired.owner)
    if is_new_stamp and is_ours and step.action is not Action.CREATE:
        step = replace(step, action=Action.UPDATE_DETAILS, restamps=True)
    if step.action is Action.UNCHANGED and pin != newest.pin():
        return replace(step, action=Action.REPIN)
    if step.action is Action.UNCHANGED or take_over:
        return step
    if team := provenance.other_team_of_name(chain([newest], versions()), desired.owner):
        is_stamped = DIGEST in newest.metadata or publisher(newest)
        how = "was published" if is_stamped else "is an edit of an evaluator published"
        why = f"{how} by {quoted([team])}"
        return replace(step, action=Action.CONFLICT, conflict=why, team=team, breaking=())
    if step.action is not Action.CREATE or provenance.made(newest, desired.owner):
        return step
    is_adopted = pin.digest == newest.digest if pin else desired.source_had(newest.digest)
    if is_adopted:
        return step
    return replace(step, action=Action.CONFLICT, conflict=_why(desired, newest), breaking=())


def _why(desired: DesiredVersion, newest: Published) -> str:
    if newest.metadata.get(DIGEST) == desired.definition.digest:
        return "has our stamp for this content, but an edit or the service has altered it"
    return "was not published from here: it is a portal edit, or another team's evaluator"
