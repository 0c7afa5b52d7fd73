"""Carrying out one name's step on a service that has no idempotency key and can overwrite."""

import time
from dataclasses import dataclass, replace

from evalreg.calls.pool import Pool
from evalreg.catalog.stamp import DEPRECATED_BY
from evalreg.catalog.versions import number
from evalreg.evidence.stamp import NOTICE, STAMP_KEY
from evalreg.foundation.definition import Definition, Pin, Published
from evalreg.foundation.errors import ServiceError
from evalreg.foundation.listener import Listener
from evalreg.release.amend import amend
from evalreg.release.desired import DesiredVersion
from evalreg.release.journal import JournalEntry
from evalreg.release.plan import Action, Step
from evalreg.release.project_state import ProjectState

#: How often to send, and how often to give way to another publisher, before giving up.
ATTEMPTS = 4


@dataclass(frozen=True)
class Outcome:
    """A step that was carried out and gave a `pin`, or was blocked and gave none."""

    step: Step
    pin: Pin | None


@dataclass(frozen=True)
class Upload:
    """The writes that bring one name to its desired version."""

    state: ProjectState
    desired: DesiredVersion
    pool: Pool
    listener: Listener

    def run(self) -> Outcome:
        """Look, decide and act. After a write whose outcome is unknown, start over by looking."""
        if self.desired.borrowed:
            step, found = self.state.borrow(self.desired, self.desired.borrowed)
            return Outcome(step, found.pin() if found else None)
        state, sent, attempt = self.state, None, 0
        while True:
            newest, step = self._look()
            # Figures that have fallen below the bar replace the better ones too.
            if newest and step.restamps and (evidence := step.evidence):
                notice, stamp = {NOTICE: evidence.describe()}, {STAMP_KEY: evidence.stamp()}
                newest = amend(state.project, newest, notice, stamp)
            if step.is_blocked:
                self._remember(newest)
                return Outcome(step, None)
            try:
                published = self._apply(step, newest)
            except ServiceError as error:
                attempt += 1
                if not error.outcome_unknown or attempt > ATTEMPTS:
                    raise
                timing, sent = state.project.timing, sent or step
                # A write that lands late would be overwritten by ours, or follow it as a duplicate.
                settled = max(timing.listing_lag, timing.overwrite_window)
                self.pool.pause(settled + timing.backoff * 2 ** (attempt - 1))
            else:
                self._remember(published)
                return Outcome(sent or step, published.pin())

    def _look(self) -> tuple[Published | None, Step]:
        """Return the newest version and the step from it, at a time when it is safe to take."""
        state, name = self.state, self.desired.name
        newest = self._first_look()
        for _ in range(ATTEMPTS):
            step = state.step(self.desired, newest)
            if newest is None or step.action is not Action.CREATE or step.is_blocked:
                return newest, step
            if (wait := self._window_left(newest)) <= 0:
                return newest, step
            if wait >= 1:
                reason = f"a new version could still overwrite version {newest.version}"
                self.listener.note(f"{name}: waiting {wait:.0f} s, since {reason}")
            self.pool.pause(wait)
            aged, newest = newest, state.newest(name)
            if newest == aged:
                return newest, step
        message = f"someone else keeps publishing `{name}`"
        raise ServiceError(message, "let one job at a time publish to this project")

    def _first_look(self) -> Published | None:
        """Return the newest version, without waiting if the folder is as it was pinned."""
        state, name, digest = self.state, self.desired.name, self.desired.definition.digest
        if (pin := state.lock.pins.get(name)) and pin.digest == digest:
            newest = state.newest(name)
            if newest and newest.digest == digest:
                return newest
        return state.newest(name, before_writing=True)

    def _window_left(self, newest: Published) -> float:
        """Return how long a new version could still overwrite `newest`, by the server's clock."""
        project = self.state.project
        window = project.timing.overwrite_window
        if newest.created_at is None:
            return window
        return min(window, window - (project.catalog.now() - newest.created_at).total_seconds())

    def _apply(self, step: Step, newest: Published | None) -> Published:
        definition = self.desired.over(newest.definition if newest else None)
        if newest is None or step.action is Action.CREATE:
            return self._create(definition, newest)
        if definition.details != newest.definition.details:
            catalog = self.state.project.catalog
            catalog.update_details(newest.name, newest.version, definition.details, newest.notices)
            patched = replace(newest.definition, details=definition.details)
            return replace(newest, definition=patched)
        return newest

    def _create(self, definition: Definition, previous: Published | None) -> Published:
        state, name = self.state, definition.name
        self.pool.pause()
        state.journal.write(name, JournalEntry())
        stamp = state.provenance.stamp(definition.digest, self.desired.stamp)
        if previous and DEPRECATED_BY in previous.metadata:
            stamp[DEPRECATED_BY] = state.provenance.mark
        try:
            created = state.project.catalog.create(definition, stamp)
        except ServiceError as error:
            if not error.outcome_unknown:
                self._remember(previous)
            raise
        state.journal.write(name, JournalEntry.of(created))
        if previous and number(created.version) <= number(previous.version):
            message = (
                f"`{name}` came back as version {created.version}, though version"
                f" {previous.version} existed: the service may have overwritten one"
            )
            raise ServiceError(message, "run `evalreg verify` wherever this evaluator is pinned")
        if created.digest != definition.digest:
            message = f"the service stored `{name}` version {created.version} with other content"
            hint = "`evalreg plan` shows what it altered; write the folder that way"
            raise ServiceError(message, hint)
        return self._read_back(created)

    def _read_back(self, created: Published) -> Published:
        """Return the version as a direct read gives it. Until it settles, that can be stale."""
        project = self.state.project
        timing = project.timing
        deadline = time.monotonic() + 2 * max(timing.overwrite_window, timing.listing_lag)
        delay = max(timing.read_lag, timing.backoff) / 8
        while True:
            last = time.monotonic() >= deadline
            found = project.catalog.get(created.name, created.version)
            if found and found.digest == created.digest:
                return found
            if last:
                state = "holds other content" if found else "cannot be read back"
                message = f"`{created.name}` version {created.version} {state}, so it is not pinned"
                raise ServiceError(message, "check that no other job publishes to this project")
            self.pool.pause(min(delay, deadline - time.monotonic()))
            delay *= 2

    def _remember(self, newest: Published | None) -> None:
        """Keep an entry for as long as the listing does not show `newest`."""
        journal, name = self.state.journal, self.desired.name
        listed = self.state.listed.get(name)
        if newest is None or (listed and JournalEntry.of(listed) == JournalEntry.of(newest)):
            journal.forget(name)
        else:
            journal.write(name, JournalEntry.of(newest))
