"""`evalreg promote`."""

from typing import Literal

import click

from evalreg.cli import options, output, plan
from evalreg.cli.publish import present, take_over_option


@click.command("promote")
@click.argument("names", metavar="[NAME[@VERSION]]...", nargs=-1)
@click.option("--from", "source", metavar="ENV", required=True, help="Whose pins to promote.")
@click.option(
    "--use",
    type=click.Choice(["pinned", "newest"]),
    help="Which is meant, if ENV's lockfile is behind what we last published there.",
)
@click.option("--dry-run", is_flag=True, help="Show the plan, and write nothing.")
@plan.format_option
@take_over_option
@options.project_options
def command(
    names: tuple[str, ...],
    source: str,
    use: Literal["pinned", "newest"] | None,
    dry_run: bool,
    style: str | None,
    take_over: bool,
    env: str | None,
    as_json: bool,
) -> int:
    """Publish the very content that another environment pins.

    The content comes from that environment's project, whatever the folders hold by now. With
    NAME@VERSION it is that version of ENV, which rolls one evaluator back. In CI, --dry-run sets
    the step outputs `pending`, and `writes`, which is false if only the lockfile would change.

    \b
    Examples:
      evalreg promote --from staging --env prod
      evalreg promote source_recency --from staging --env prod --use pinned
      evalreg promote source_recency@2 --from staging --env prod --dry-run
    """

    if style and not dry_run:
        raise click.UsageError("--format is for the plan, so it needs --dry-run")
    with options.open_workspace(env) as workspace:
        if dry_run:
            planned = workspace.promote(
                names, source=source, use=use, take_over=take_over, dry_run=True
            )
            plan.present(planned, "json" if as_json else style)
            output.set_step_outputs(pending=not planned.is_empty, writes=planned.writes)
            return int(not planned.ok)
        return present(
            lambda: workspace.promote(names, source=source, use=use, take_over=take_over),
            as_json=as_json,
        )
