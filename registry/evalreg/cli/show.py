"""`evalreg show`."""

import click

from evalreg.cli import options, output


@click.command("show")
@click.argument("reference", metavar="NAME[@VERSION]")
@click.option("--source", is_flag=True, help="Print the author's files.")
@click.option("--against", metavar="VERSION", help="Print how they differ from that version's.")
@click.option("--usage", is_flag=True, help="List who uses each version, and when they last did.")
@options.project_options
def command(
    reference: str, source: bool, against: str | None, usage: bool, env: str | None, as_json: bool
) -> int:
    """Show what an evaluator needs, its history and its users.

    With no version it shows the newest. It writes no folder and no pin.

    \b
    Examples:
      evalreg show source_recency --env prod
      evalreg show source_recency@3 --against 2 --env prod
      evalreg show source_recency --usage --env prod
    """
    from evalreg.reports.catalog_text import evaluator_text

    with options.open_workspace(env) as workspace:
        report = workspace.show(reference, source=source, against=against, usage=usage)
    if as_json:
        output.emit_json(report.to_dict())
    else:
        output.emit(evaluator_text(report))
    return 0
