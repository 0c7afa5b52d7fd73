"""Waiting for a run to end."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from evalreg.calls.backoff import sleep
from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.listener import Listener
from evalreg.grading.entries import error_in, total_of
from evalreg.run.state import SubmittedRun

if TYPE_CHECKING:
    from evalreg.foundry.project import Project

_GOING = ("queued", "in_progress")
_ENDED = ("completed", "failed", "canceled", "cancelled")
#: A status that no spec lists may be a passing one, so it gets a few more looks.
_LOOKS_AT_UNKNOWN = 3


class DeadlineError(EvalregError):
    """The run has not ended in the time allowed. It goes on in the project."""


def wait_for(
    project: Project, part: SubmittedRun, rows: int | None, deadline: float, listener: Listener
) -> Json:
    """Return the run once it has ended. `deadline` is on the monotonic clock."""
    unknown, pause = 0, 0.01
    while True:
        run = project.evals.get_run(part.eval_id, str(part.run_id))
        status = str(run.get("status")).lower()
        unknown = 0 if status in _GOING else unknown + 1
        if status in _ENDED or unknown > _LOOKS_AT_UNKNOWN:
            part.report_url = str(run.get("report_url") or "") or None
            return run
        if (left := deadline - time.monotonic()) <= 0:
            raise DeadlineError(f"timed out while run {part.run_id} is `{status}`")
        listener.progress(f"Run is {status}", total_of(run), rows)
        interval = project.timing.poll_interval
        sleep(min(max(interval, pause), left))
        pause = min(pause * 1.2, max(3 * interval, 0.25))


def has_ended(run: Json) -> bool:
    return str(run.get("status")).lower() in _ENDED


def run_fault(run: Json) -> str | None:
    """Return why an ended run cannot pass, whatever its rows say."""
    status, error = str(run.get("status")), error_in(run)
    if status.lower() == "completed":
        return None
    what = (
        f"ended as `{status}`" if status.lower() in _ENDED else f"has the unknown status `{status}`"
    )
    return f"the run {what}" + (f": {error}" if error else "")
