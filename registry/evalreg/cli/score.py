"""`evalreg score`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from evalreg.cli import output, target_output
from evalreg.cli.dry_run import count_calls, dry_run_option
from evalreg.cli.options import env_option, open_workspace, verbose_option
from evalreg.cli.report_options import Outputs, present, report_options
from evalreg.cli.suite_options import limit_options, run_options, selection_options, with_options
from evalreg.foundation.text import count, quoted

if TYPE_CHECKING:
    from evalreg.run.controls import Control


@click.command("score")
@click.argument("suite", metavar="[SUITE|DATASET]", type=click.Path(), required=False)
@with_options(
    "Grade with this Python file, folder, pinned name, shipped evaluator (such as"
    " `must_include`) or built-in (`builtin.f1_score`). Repeatable."
)
@selection_options
@run_options
@dry_run_option
@click.option(
    "--controls",
    is_flag=True,
    help="Call no target: see whether the gates stop a refusal, an echo and swapped answers.",
)
@limit_options
@report_options
@env_option
@verbose_option
def command(
    suite: str | None,
    dry_run: bool,
    controls: bool,
    outputs: Outputs,
    env: str | None,
    **settings: Any,
) -> int:
    """Grade a dataset or a suite on this machine.

    A dataset needs only --with. A suite uses the working tree's evaluators; a pinned name with no
    folder is fetched once and kept by its digest.

    \b
    Examples:
      evalreg score answers.csv --with exact.py --with builtin.f1_score
      evalreg score questions.csv --callable app.py:respond --with must_include
      evalreg score suites/example.toml
      evalreg score suites/example.toml --dataset answers.csv --html report.html
      evalreg score suites/example.toml --answers latest
      evalreg score suites/example.toml --controls
      evalreg score --resume nightly
    """

    if controls and dry_run:
        raise click.UsageError("`--dry-run` cannot count the calls of `--controls`")
    if controls:
        return _check_controls(suite, env, outputs, **settings)
    if dry_run:
        return count_calls(suite, env, outputs, **settings)
    with target_output.filtered(), open_workspace(env) as workspace:
        summary = workspace.score(suite, **settings)
    status = present(summary, outputs)
    if settings["evaluators"] and not (suite or "").endswith(".toml"):
        from evalreg.run.given_evaluators import next_step

        output.say(f"next: {next_step(workspace.root, settings['evaluators'])}")
    return status


def _check_controls(suite: str | None, env: str | None, outputs: Outputs, **settings: Any) -> int:
    """Print what stopped each stand-in. Returns 1 if one passed every gate."""
    if outputs.files or outputs.format not in ("text", "json"):
        raise click.UsageError("`--controls` saves no run, so it prints only text or `--json`")
    if suite is None and not settings["evaluators"]:
        raise click.UsageError("`--controls` needs a suite, or a dataset and `--with`")
    with open_workspace(env) as workspace:
        found = workspace.controls(suite or {}, **settings)
    if outputs.format == "json":
        output.emit_json(found.to_dict())
        return int(not found.passed)
    for each in found.controls:
        output.emit(f"{each.name:8} {_fate(each)}", "red" if each.got_through else None)
    if found.passed:
        output.emit(f"PASSED: {found.suite} stops each stand-in that was graded", "green")
    elif not any(each.got_through for each in found.controls):
        output.emit(f"FAILED: errors hide whether {found.suite} stops the stand-ins", "red")
        output.say("hint: `evalreg score` shows such errors; `--only` leaves a criterion out")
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
    if control.undecided_by:
        return f"not decided: it failed only for the errors of {quoted(control.undecided_by)}"
    if not control.stopped_by:
        return f"stopped: {control.problems[0]}"
    gate, *others = control.stopped_by
    said = f"stopped by {wording.subject(gate)}: {wording.rule(gate)}"
    said += f", measured {wording.measured(gate)}"
    said += f", and by {count(len(others), 'more gate')}" if others else ""
    return said + (f"; with {count(control.errors, 'error')}" if control.errors else "")
