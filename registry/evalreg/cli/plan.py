"""`evalreg plan`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import click

from evalreg.cli import options, output, target_output
from evalreg.cli.report_options import add_to_job_summary

if TYPE_CHECKING:
    from evalreg.release.plan import Plan

format_option = click.option(
    "--format",
    "style",
    type=click.Choice(["text", "json", "markdown"]),
    help="How to print the plan. Default: text.",
)


@click.command("plan")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--check", is_flag=True, help="Exit with 1 if anything is pending.")
@click.option("--against", metavar="REF", help="Compare with a git ref, and not with the project.")
@click.option("--suite", metavar="SUITE", help="Score old and new code; list the flipped verdicts.")
@format_option
@options.show_rows_option
@options.project_options
def command(
    names: tuple[str, ...],
    check: bool,
    against: str | None,
    suite: str | None,
    style: str | None,
    env: str | None,
    as_json: bool,
) -> int:
    """Show what `publish` would do.

    Fails on a conflict, or a breaking change that is not acknowledged. With --against it needs no
    credentials. In GitHub Actions the plan also becomes the step's summary.

    \b
    Examples:
      evalreg plan --env staging
      evalreg plan --against origin/main --suite suites/example.toml
      evalreg plan --env staging --check
    """
    with target_output.filtered(), options.open_workspace(env) as workspace:
        plan = workspace.plan(names, against=against, suite=suite)
    present(plan, "json" if as_json else style)
    return int(not plan.ok or (check and not plan.is_empty))


def present(plan: Plan, style: str | None) -> None:
    """Print a plan and its findings, and in GitHub Actions add it to the step's summary."""
    from evalreg.reports.plan_report import as_markdown, as_text

    if style == "json":
        output.emit_json(plan.to_dict())
    else:
        output.emit(as_markdown(plan) if style == "markdown" else as_text(plan))
    output.show_diagnostics(plan.findings())
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        add_to_job_summary(as_markdown(plan), path)
