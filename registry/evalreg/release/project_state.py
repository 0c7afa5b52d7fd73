"""Reading a project far enough to plan: one listing, and direct reads if it may be behind."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from evalreg.calls.backoff import sleep
from evalreg.calls.pool import Pool
from evalreg.catalog.versions import find_content, find_newest, history
from evalreg.foundation.diagnostics import Diagnostic
from evalreg.release.journal import JournalEntry
from evalreg.release.plan import Action, Plan, Step, decide

if TYPE_CHECKING:
    from collections.abc import Sequence

    from evalreg.catalog.stamp import Provenance
    from evalreg.foundation.definition import Published
    from evalreg.foundry.project import Project
    from evalreg.kinds.lock import Lock
    from evalreg.release.desired import DesiredVersion
    from evalreg.release.journal import Journal


@dataclass(frozen=True)
class ProjectState:
    """A project as one command sees it, with the pins and the journal that say where to look."""

    project: Project
    lock: Lock
    journal: Journal
    provenance: Provenance
    #: When the command began, by `time.monotonic`. Earlier commands had ended by then.
    started: float
    take_over: bool = False

    @cached_property
    def listed(self) -> dict[str, Published]:
        return self.project.catalog.newest()

    def unchanged_step(self, desired: DesiredVersion) -> Step | None:
        """Return the step if the listing, the pin, the journal and the folder all agree."""
        listed = self.listed.get(desired.name)
        if listed is None or listed.digest != desired.definition.digest or desired.borrowed:
            return None
        step = self.step(desired, listed)
        agreed = self.journal.read(desired.name) in (None, JournalEntry.of(listed))
        return step if agreed and step.action is Action.UNCHANGED and not step.is_blocked else None

    def newest(self, name: str, *, before_writing: bool = False) -> Published | None:
        """Return the newest version of `name`, whatever the listing says."""
        entry, timing = self.journal.read(name), self.project.timing
        if entry == JournalEntry():
            self._wait_since_start(timing.listing_lag)
        elif before_writing:
            # A publish that was killed on another machine left no entry in our journal.
            self._wait_since_start(timing.read_lag)
        known = (self.listed.get(name), self.lock.pins.get(name), entry)
        return find_newest(self.project.catalog, name, [each.version for each in known if each])

    def step(self, desired: DesiredVersion, newest: Published | None) -> Step:
        pin = self.lock.pins.get(desired.name)
        versions = partial(history, self.project.catalog, desired.name)
        step = decide(desired, newest, pin, versions, self.provenance, take_over=self.take_over)
        connection = step.action is Action.CREATE and desired.definition.body.get("connection_name")
        if connection and not self.project.has_connection(connection):
            message = f"the project lacks the connection `{connection}` of `{desired.name}`"
            hint = "create it in this project, with your endpoint as its target, or fix the name"
            return replace(step, faults=(*step.faults, Diagnostic("E431", message, hint)))
        return step

    def borrow(self, desired: DesiredVersion, version: str) -> tuple[Step, Published | None]:
        """Return the step that pins content which is not ours to upload, and its version."""
        name, new, catalog = desired.name, desired.definition, self.project.catalog
        # The same number first: a built-in's digest covers its contract, and not its prompt.
        found = catalog.get(name, version)
        if found is None or found.digest != new.digest:
            found = find_content(catalog, name, new.digest)
        if found is None:
            reason = "is not ours to publish, and this project lacks the pinned content"
            return Step(name, Action.CONFLICT, new, conflict=reason), None
        action = Action.UNCHANGED if self.lock.pins.get(name) == found.pin() else Action.REPIN
        return Step(name, action, new, found.definition, found.version), found

    def plan(self, desired: Sequence[DesiredVersion], *, with_orphans: bool) -> Plan:
        steps = {step.name: step for step in map(self.unchanged_step, desired) if step}
        unsettled = [each for each in desired if each.name not in steps]
        with Pool() as pool:
            steps |= {step.name: step for step in pool.each(self._planned, unsettled)}
        for name, listed in self.listed.items():
            if with_orphans and name not in steps and self.provenance.made(listed):
                orphan = Step(name, Action.ORPHANED, None, listed.definition, listed.version)
                steps[name] = replace(orphan, is_pinned=name in self.lock.pins)
        return Plan(tuple(steps[name] for name in sorted(steps)))

    def _planned(self, desired: DesiredVersion) -> Step:
        if desired.borrowed:
            return self.borrow(desired, desired.borrowed)[0]
        return self.step(desired, self.newest(desired.name))

    def _wait_since_start(self, seconds: float) -> None:
        sleep(self.started + seconds - time.monotonic())
