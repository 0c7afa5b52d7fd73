"""`evalreg list`."""

import click

from evalreg.cli import options, output
from evalreg.cli.verify import present


@click.command("list")
@click.option(
    "--outdated", is_flag=True, help="Ask the project which pins are outdated or deprecated."
)
@options.project_options
def command(outdated: bool, env: str | None, as_json: bool) -> int:
    """List the pins and their state.

    A state is `current` or `edited` for a pin with a folder, `pinned` for one without, and
    `unpublished` or `invalid` for a folder. Only --outdated needs the project.

    \b
    Examples:
      evalreg list
      evalreg list --outdated --env prod
    """
    from evalreg.reports.pin_text import inventory_text

    with options.open_workspace(env) as workspace:
        if outdated:
            return present(workspace.outdated(), as_json=as_json)
        entries = workspace.list()
    if as_json:
        output.emit_json({"pins": entries})
    else:
        output.emit(inventory_text(entries))
    return 0
