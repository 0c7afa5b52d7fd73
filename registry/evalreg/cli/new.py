"""`evalreg new`."""

import click

from evalreg.cli.init import show
from evalreg.cli.options import json_option, open_workspace


@click.command("new")
@click.argument("name")
@click.option(
    "--type",
    "type_name",
    type=click.Choice(["code", "prompt", "rubric", "endpoint"]),
    help="The kind of evaluator. Default: code.",
)
@click.option("--like", metavar="NAME", help="Copy a shipped evaluator, such as `source_recency`.")
@json_option
def command(name: str, type_name: str | None, like: str | None, as_json: bool) -> int:
    """Start an evaluator in evaluators/NAME/.

    \b
    Examples:
      evalreg new cites_policy
      evalreg new tone --type prompt
      evalreg new fresh_news --like source_recency
    """
    from evalreg.config import LOCAL

    with open_workspace(LOCAL) as workspace:
        show(workspace.new(name, type=type_name, like=like), as_json)
    return 0
