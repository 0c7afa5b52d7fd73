"""`evalreg unpin`."""

import click

from evalreg.cli import options
from evalreg.cli.pin import present


@click.command("unpin")
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@options.env_option
@options.json_option
def command(names: tuple[str, ...], env: str | None, as_json: bool) -> int:
    """Remove pins from the lockfile.

    The project is not touched.

    \b
    Examples:
      evalreg unpin source_recency --env prod
    """
    with options.open_workspace(env) as workspace:
        return present(workspace.unpin(names), as_json=as_json)
