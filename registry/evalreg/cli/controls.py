"""`--controls`, for `score`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from evalreg.cli import output
from evalreg.cli.options import open_workspace
from evalreg.cli.report_options import Outputs
from evalreg.foundation.text import count

if TYPE_CHECKING:
    from evalreg.run.controls import Control

controls_option = click.option(
    "--controls",
    is_flag=True,
    help="Call no target: see whether the gates stop a refusal, an echo and swapped answers.",
)


def check_controls(suite: str | None, env: str | None, outputs: Outputs, **settings: Any) -> int:
    """Print what stopped each stand-in. Returns 1 if one passed every gate."""
    if outputs.files or outputs.format not in ("text", "json"):
        raise click.UsageError("`--controls` saves no run, so it prints only text or `--json`")
    if suite is None:
        raise click.UsageError("`--controls` needs a suite")
    with open_workspace(env) as workspace:
        found = workspace.controls(suite, **settings)
    if outputs.format == "json":
        output.emit_json(found.to_dict())
        return int(not found.passed)
    for each in found.controls:
        output.emit(f"{each.name:8} {_fate(each)}", "red" if each.got_through else None)
    if found.passed:
        output.emit(f"PASSED: {found.suite} stops each stand-in that was graded", "green")
    else:
        output.emit(f"FAILED: {found.suite} can be passed without doing the work", "red")
        output.say("hint: add a criterion that asks for what a right answer must say or do")
    return int(not found.passed)


def _fate(control: Control) -> str:
    from evalreg.reports import wording

    if control.skipped:
        return f"not graded: {control.skipped}"
    if control.got_through:
        return "passed every gate"
    if not control.stopped_by:
        return f"stopped: {control.problems[0]}"
    gate, *others = control.stopped_by
    said = f"stopped by {wording.subject(gate)}: {wording.rule(gate)}"
    said += f", measured {wording.measured(gate)}"
    said += f", and by {count(len(others), 'more gate')}" if others else ""
    return said + (f"; with {count(control.errors, 'error')}" if control.errors else "")
