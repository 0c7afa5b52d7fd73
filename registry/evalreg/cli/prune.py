"""`evalreg prune`."""

import click

from evalreg.cli import options, output


@click.command("prune")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option(
    "--older-than",
    metavar="DAYS",
    type=click.FloatRange(min=0),
    default=90,
    help="Keep what was the newest, or was used, in this many days. Default: 90.",
)
@click.option("--yes", is_flag=True, help="Delete them, after saving a copy of each.")
@options.project_options
def command(
    names: tuple[str, ...], older_than: float, yes: bool, env: str | None, as_json: bool
) -> int:
    """List old versions that can go, and with --yes delete them.

    It keeps each name's newest version, what is not ours, what your lockfiles pin, what a rule
    names, and what was lately used or the newest.

    \b
    Examples:
      evalreg prune --env prod
      evalreg prune old_tone --older-than 30 --yes --env prod
    """
    from evalreg.reports.catalog_text import prune_text

    with options.open_workspace(env) as workspace:
        report = workspace.prune(names, older_than=older_than, yes=yes)
    if as_json:
        output.emit_json(report.to_dict())
    else:
        output.emit(prune_text(report))
    if not report.ok:
        output.say("error: some versions were not deleted\nhint: run this again", "red")
    return 0 if report.ok else 2
