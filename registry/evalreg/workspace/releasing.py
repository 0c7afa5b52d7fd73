"""The jobs that move content from folders to projects, and from one project to the next."""

from __future__ import annotations

import os
import time
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from evalreg.config import STATE_FOLDER
from evalreg.errors import EvalregError
from evalreg.workspace.pinning import Pinning
from evalreg.workspace.scoring import Scoring

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from evalreg.release.plan import Plan
    from evalreg.release.promote import Use
    from evalreg.release.publish import PublishReport
    from evalreg.release.survey import Survey
    from evalreg.release.wanted import Wanted
    from evalreg.suites.summary import Comparison


class Releasing(Pinning, Scoring):
    def plan(
        self,
        names: Sequence[str] = (),
        *,
        against: str | None = None,
        suite: str | os.PathLike[str] | None = None,
    ) -> Plan:
        """Return what `publish` would do, or with `against`, what changed since that git ref.

        With `suite`, the old and the new code are scored here on its rows, into `verdicts`.
        """
        from evalreg.release.against import plan_against
        from evalreg.release.git import Git

        wanted = self._wanted(names)
        if against is None:
            self._require_publishable()
            with self._survey() as survey:
                plan = survey.plan(wanted, with_orphans=not names)
        else:
            plan = plan_against(Git(self.root), against, wanted, with_orphans=not names)
        return plan if suite is None else replace(plan, verdicts=self._flips(plan, suite))

    def publish(
        self, names: Sequence[str] = (), *, take_over: bool = False, if_tip: str | None = None
    ) -> PublishReport:
        """Make the newest version of each folder's name equal to the folder, and pin it.

        A conflict or an unacknowledged breaking change leaves that name out, and `ok` false.
        Raises `InvalidEvaluatorError` before any upload, and `ServiceError` after keeping the pins
        that succeeded.
        """
        from evalreg.release.git import Git
        from evalreg.release.publish import PublishReport, publish

        self._require_publishable()
        with self._turn_to_write():
            if if_tip is not None and (git := Git(self.root)).tip(if_tip) != git.commit("HEAD"):
                return PublishReport(self.lock, skipped=f"HEAD is not the tip of {if_tip}")
            wanted = self._wanted(names)
            with self._survey(take_over=take_over) as survey:
                return publish(survey, wanted, self.lockfile, self.listener)

    def promote(
        self,
        names: Sequence[str] = (),
        *,
        source: str,
        use: Use | None = None,
        take_over: bool = False,
    ) -> PublishReport:
        """Publish here the content that the environment `source` pins, and pin it.

        Where that lockfile is behind what we last published there, `use` says which is meant.
        """
        from evalreg.release.promote import Promotion
        from evalreg.release.publish import publish
        from evalreg.source.folders import folder_names

        origin = self.sibling(source)
        if origin.require_endpoint() == self.require_endpoint():
            hint = "name the environment to promote to with `--env`"
            raise EvalregError(f"`{source}` is the very project to promote to", hint)
        with self._turn_to_write():
            with origin._survey() as theirs:
                wanted = Promotion(theirs, source, folder_names(self.root)).content(names, use)
            with self._survey(take_over=take_over) as survey:
                return publish(survey, wanted, self.lockfile, self.listener)

    def _require_publishable(self) -> None:
        self.require_endpoint()
        if self.environment.promote_only:
            name = self.environment.name
            hint = f"publish to another environment, then `evalreg promote --from ENV --env {name}`"
            raise EvalregError(f"the environment `{name}` is `promote_only`", hint)

    def _wanted(self, names: Sequence[str]) -> list[Wanted]:
        from evalreg.release.wanted import Wanted
        from evalreg.source.folders import load

        return [Wanted.of(source) for source in load(self.root, names).valid().values()]

    def _flips(self, plan: Plan, suite: str | os.PathLike[str]) -> Comparison:
        from evalreg.runs.flips import flipped_verdicts

        old = {step.name: step.old for step in plan.steps if step.old}
        new = {step.name: step.new for step in plan.steps if step.new}
        loaded = self._suite(suite, ())
        with self._rows(loaded, None) as (rows, _):
            return flipped_verdicts(loaded, old, new, rows, self._machine())

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        """Let one process of this checkout write to the project at a time."""
        from filelock import FileLock, Timeout

        turn = FileLock(self.config.state_folder() / f"{self.environment.lockfile.name}.publish")
        try:
            turn.acquire(blocking=False)
        except Timeout:
            self.listener.note("waiting for another publish from this checkout to finish")
            turn.acquire()
        try:
            yield
        finally:
            turn.release()

    @contextmanager
    def _survey(self, *, take_over: bool = False) -> Iterator[Survey]:
        from evalreg.release.crew import Crew
        from evalreg.release.journal import Journal
        from evalreg.release.stamp import Provenance
        from evalreg.release.survey import Survey

        started, lock = time.monotonic(), self.lock
        journal = Journal(self.root / STATE_FOLDER, self.require_endpoint())
        us = Provenance.of(self.root, os.environ)
        with Crew() as crew:
            yield Survey(self.project(), lock, journal, us, crew, started, take_over)
