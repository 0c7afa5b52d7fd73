"""Running a suite in the project."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from evalreg.errors import EvalregError, InvalidEvaluatorError
from evalreg.runs import DEFAULT_RETRIES, DEFAULT_TIMEOUT
from evalreg.workspace.releasing import Releasing
from evalreg.workspace.reporting import Reporting
from evalreg.workspace.scoring import PathLike, Scoring

if TYPE_CHECKING:
    from evalreg.definition import Definition
    from evalreg.runs.ticket import Ticket
    from evalreg.suites.run_folder import RunFolder
    from evalreg.suites.suite import Suite
    from evalreg.suites.summary import Summary


class Running(Releasing, Reporting, Scoring):
    def run(
        self,
        suite: PathLike,
        *,
        publish: bool = False,
        only: Sequence[str] = (),
        limit: int | None = None,
        dataset: PathLike | None = None,
        out: PathLike | None = None,
        baseline: PathLike | None = None,
        wait: bool = True,
        timeout: float = DEFAULT_TIMEOUT,
        retries: int = DEFAULT_RETRIES,
    ) -> Summary:
        """Run a suite in the project with its pinned versions, and save a run folder.

        With `publish`, first publish and pin what it needs. Without `wait`, `passed` is None.
        """
        from evalreg.runs.lifecycle import new_ticket, stage_run
        from evalreg.suites.binding import pins_of

        self.require_endpoint()
        loaded = self._suite(suite, only)
        loaded.refuse_row_options(limit=limit, dataset=dataset, baseline=baseline)
        folder, earlier = self._folders(loaded, out, baseline)
        if publish:
            self._publish_for(loaded)
        lock = replace(pinned := self.lock, pins=pins_of(loaded, pinned))
        definitions = self._fetch(list(lock.pins.values()))
        ticket = new_ticket(loaded, lock, self.environment.name, self._judge_name, retries, earlier)
        with (
            nullcontext() if loaded.red_team else self._rows(loaded, dataset) as rows,
            folder.draft() as draft,
        ):
            stage_run(loaded, pinned.pins, definitions, rows, ticket, draft, self._machine(), limit)
            ticket.save(draft)
            draft.save(ticket.pending_summary(folder))
        return self._carry_out(ticket, folder, definitions, timeout if wait else None)

    def attach(
        self, run: PathLike, *, baseline: PathLike | None = None, timeout: float = DEFAULT_TIMEOUT
    ) -> Summary:
        """Wait for a run that was started earlier, in the project where it was started."""
        folder, ticket, workspace = self._started(run)
        if not folder.summary().pending:
            return self.report(folder.path, baseline=baseline)
        ticket.binding(folder).suite.refuse_row_options(baseline=baseline)
        if earlier := self._baseline(baseline, folder, ticket.suite):
            ticket.baseline = str(earlier.path.resolve())
        definitions = workspace._fetch(list(ticket.pinned(folder).pins.values()))
        return workspace._carry_out(ticket, folder, definitions, timeout)

    def cancel(self, run: PathLike) -> Summary:
        """Cancel a run that is still going. Its summary then fails."""
        from evalreg.runs.lifecycle import cancel

        folder, ticket, workspace = self._started(run)
        return self._conclude(cancel(workspace.project(), ticket, folder), folder, None)

    def _publish_for(self, suite: Suite) -> None:
        from evalreg.reports.plan_text import outcomes_text

        if own := self._own(suite):
            report = self.publish(own)
            self.listener.note(outcomes_text(report))
            if not report.ok:
                raise InvalidEvaluatorError(
                    f for each in report.outcomes for f in each.step.findings()
                )
        pins = self.lock.pins
        if unpinned := [name for name in suite.evaluators if name not in pins]:
            self.pin(unpinned)
            pins = self.lock.pins
            self.listener.note(
                "\n".join(f"pinned {name} at version {pins[name].version}" for name in unpinned)
            )

    def _started(self, run: PathLike) -> tuple[RunFolder, Ticket, Running]:
        from evalreg.runs.ticket import Ticket
        from evalreg.suites.run_folder import RunFolder

        folder = RunFolder.find(run, self._runs)
        ticket = Ticket.load(folder)
        elsewhere = ticket.environment and not self.environment.name
        workspace = self.sibling(str(ticket.environment)) if elsewhere else self
        lock, endpoint = ticket.pinned(folder), workspace.require_endpoint()
        if not lock.is_for(endpoint):
            message = f"the run was started in {lock.endpoint}, not in {endpoint}"
            raise EvalregError(message, "choose that project with `--env`")
        return folder, ticket, workspace

    def _carry_out(
        self,
        ticket: Ticket,
        folder: RunFolder,
        definitions: dict[str, Definition],
        timeout: float | None,
    ) -> Summary:
        from evalreg.runs.lifecycle import carry_out

        baseline = self._baseline(ticket.baseline, folder, ticket.suite)
        with folder.claimed():
            figures = carry_out(
                self.project(), ticket, folder, definitions, self._machine(), timeout
            )
            return figures if figures.pending else self._conclude(figures, folder, baseline)
