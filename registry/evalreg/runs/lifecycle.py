"""A run in a project from start to verdict: check and note it, carry it out, or cancel it."""

from __future__ import annotations

import filecmp
import time
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from evalreg.definition import Definition, Pin
from evalreg.diagnostics import display
from evalreg.errors import EvalregError, ServiceError
from evalreg.lock import Lock
from evalreg.release.verify import check_pins
from evalreg.runs.local import Machine, call_target
from evalreg.runs.polling import DeadlineError
from evalreg.runs.red_team import RedTeamRun
from evalreg.runs.remote import RemoteRun
from evalreg.runs.shipping import MAX_RUN_ROWS
from evalreg.runs.submission import find_run
from evalreg.runs.ticket import Ticket
from evalreg.suites.answer_places import answer_places
from evalreg.suites.binding import bind
from evalreg.suites.preparation import prepare
from evalreg.suites.run_folder import RunFolder
from evalreg.suites.suite import Suite
from evalreg.suites.summary import Summary

if TYPE_CHECKING:
    from evalreg.foundry.project import Project


def new_ticket(
    suite: Suite,
    lock: Lock,
    environment: str | None,
    judge: str | None,
    retries: int,
    baseline: RunFolder | None,
) -> Ticket:
    """`lock` holds just the suite's pins."""
    return Ticket(
        uuid.uuid4().hex,
        environment,
        suite.name,
        suite.document.path.name,
        suite.document.text,
        list(suite.criteria),
        lock.to_dict(),
        judge,
        retries,
        str(baseline.path.resolve()) if baseline else None,
    )


def stage_run(
    suite: Suite,
    pins: Mapping[str, Pin],
    definitions: Mapping[str, Definition],
    rows: tuple[Path, str | None] | None,
    ticket: Ticket,
    folder: RunFolder,
    machine: Machine,
    limit: int | None,
) -> None:
    """Check everything, put the rows in `folder`, and note them on the ticket.

    `rows` is the dataset's file with its registered id, and None for red teaming.
    """
    if rows is None:
        bind(suite, pins, None, ticket.judge)
        return
    source, file_id = rows
    binding, dataset = prepare(
        suite,
        pins,
        source,
        folder.rows_file,
        judge=ticket.judge,
        limit=limit,
        places=answer_places(definitions.values()),
    )
    if suite.target and not suite.target.is_hosted:
        ticket.repeated_calls = call_target(binding, dataset, machine, ticket.retries)
    ticket.dataset, ticket.rows, ticket.columns = (
        source.name,
        dataset.count,
        sorted(dataset.columns),
    )
    if (
        file_id
        and dataset.count <= MAX_RUN_ROWS
        and filecmp.cmp(source, dataset.file, shallow=False)
    ):
        ticket.file_id = file_id


def carry_out(
    project: Project,
    ticket: Ticket,
    folder: RunFolder,
    definitions: Mapping[str, Definition],
    machine: Machine,
    timeout: float | None,
) -> Summary:
    """Send what is not yet sent and, unless `timeout` is None, wait for the figures."""
    binding = ticket.binding(folder)
    kind = RedTeamRun if binding.suite.red_team else RemoteRun
    run = kind(project, ticket, binding, folder, machine)
    attach = f"evalreg run --attach {display(folder.path)}"
    way_on = f"resume it with `{attach}`, or cancel it with `{attach} --cancel`"
    try:
        run.submit()
        if timeout is None:
            return ticket.pending_summary(folder)
        summary = run.finish(definitions, time.monotonic() + timeout)
    except KeyboardInterrupt:
        machine.listener.note(f"The run goes on in the project: {way_on}")
        raise
    except DeadlineError as error:
        raise DeadlineError(error.message, f"the run goes on in the project: {way_on}") from None
    except ServiceError as error:
        if error.outcome_unknown or any(part.run_id for part in ticket.parts):
            machine.listener.note(f"The run may go on in the project: {way_on}")
        raise
    ticket.save(folder)
    try:
        check_pins(project.catalog, [criterion.pin for criterion in binding.criteria])
    except ServiceError:
        machine.listener.note(f"The run has ended; collect it with `{attach}`")
        raise
    except EvalregError as error:
        drift = f"a pin changed while the run was going: {error.message}"
        return replace(summary, problems=[*summary.problems, drift])
    return summary


def cancel(project: Project, ticket: Ticket, folder: RunFolder) -> Summary:
    """Cancel each of the ticket's runs, and return a summary that cannot pass."""
    if not folder.summary().pending:
        raise EvalregError(
            f"{display(folder.path)} has already ended", "show it with `evalreg report`"
        )
    for part in ticket.parts:
        if run_id := part.run_id or find_run(project, part):
            project.evals.cancel_run(part.eval_id, run_id)
    folder.results_file.write_bytes(b"")
    return replace(ticket.pending_summary(folder), pending=None, problems=["the run was cancelled"])
