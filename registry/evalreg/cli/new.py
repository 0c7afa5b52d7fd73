"""`evalreg new`."""

import click

from evalreg.cli import output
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
@click.option(
    "--like",
    metavar="FILE|NAME",
    help="Start from your .py or .prompty file, or from a shipped evaluator such as `json_valid`.",
)
@json_option
def command(name: str, type_name: str | None, like: str | None, as_json: bool) -> int:
    """Start an evaluator in evaluators/NAME/.

    \b
    Examples:
      evalreg new cites_policy
      evalreg new exact --like exact.py
      evalreg new tone --type prompt
      evalreg new fresh_news --like source_recency
    """
    from evalreg.foundation.config import LOCAL

    with open_workspace(LOCAL) as workspace:
        done = workspace.new(name, type=type_name, like=like)
    show(done, as_json)
    output.show_diagnostics(done.findings)
    for step in done.next_steps:
        output.say(f"next: {step}")
    return int(any(finding.is_error for finding in done.findings))
