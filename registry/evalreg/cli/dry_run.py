"""`--dry-run`, for `score` and `run`."""

from typing import Any

import click

from evalreg.cli import output
from evalreg.cli.options import open_workspace
from evalreg.cli.report_options import Outputs
from evalreg.foundation.text import count

dry_run_option = click.option(
    "--dry-run",
    is_flag=True,
    help="Count the calls to the target and the judge; make none, and write nothing.",
)
_NO_EFFECT = ("label", "limits", "timeout", "retries")


def count_calls(suite: str | None, env: str | None, outputs: Outputs, **settings: Any) -> int:
    """Print how many calls the command would make."""
    choices = {name: value for name, value in settings.items() if name not in _NO_EFFECT}
    with open_workspace(env) as workspace:
        dry_run = workspace.dry_run(suite, **choices)
    if outputs.format == "json":
        output.emit_json(dry_run)
        return 0
    trials = f", {dry_run.trials:,} trials each" if dry_run.trials > 1 else ""
    output.emit(f"{dry_run.suite}: {count(dry_run.rows, 'row')}{trials}")
    for name, calls in (("target", dry_run.target), ("judge", dry_run.judge)):
        to_make = count(calls.calls, f"{name} call")
        output.emit(f"{to_make} to make, {calls.cached:,} cached")
    output.emit("This was a dry run: nothing was called or written")
    return 0
