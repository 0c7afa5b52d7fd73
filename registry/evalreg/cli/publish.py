"""`evalreg publish`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from evalreg.cli import options, output

if TYPE_CHECKING:
    from collections.abc import Callable

    from evalreg.release.upload_batch import PublishReport

take_over_option = click.option(
    "--take-over", is_flag=True, help="Publish on top of a version that someone else made."
)


@click.command("publish")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@take_over_option
@click.option("--if-tip", metavar="REF", help="Do nothing unless HEAD is the tip of REF.")
@options.project_options
def command(
    names: tuple[str, ...], take_over: bool, if_tip: str | None, env: str | None, as_json: bool
) -> int:
    """Upload the evaluators that changed, and pin them.

    Makes the newest version of each name equal to its folder. It also applies [deprecated] from
    evalreg.toml. It deletes nothing, and is safe to run again at any time.

    \b
    Examples:
      evalreg publish --env local
      evalreg publish source_recency --env staging
      evalreg publish --env staging --if-tip origin/main
    """
    with options.open_workspace(env) as workspace:

        def job() -> PublishReport:
            report = workspace.publish(names, take_over=take_over, if_tip=if_tip)
            if if_tip:
                output.set_step_outputs(tip=not report.skipped)
            return report

        return present(job, as_json=as_json)


def present(job: Callable[[], PublishReport], *, as_json: bool) -> int:
    """Run a publish or a promotion, print what became of it, and return the exit status."""
    from evalreg.release.outcome_text import outcomes_text
    from evalreg.release.upload_batch import UnfinishedError

    try:
        report, failure = job(), None
    except UnfinishedError as error:
        report, failure = error.report, error
    if as_json:
        failed = {"error": {"message": failure.message, "hint": failure.hint}} if failure else {}
        output.emit_json(report.to_dict() | failed)
    else:
        output.emit(outcomes_text(report))
    output.show_diagnostics(report.findings())
    return output.fail(failure, as_json=False) if failure else int(not report.ok)
