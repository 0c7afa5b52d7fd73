"""`evalreg monitor`."""

from typing import Any

import click

from evalreg.cli.options import env_option, open_workspace, verbose_option, wait_option
from evalreg.cli.report_options import Outputs, present, report_options
from evalreg.cli.suite_options import only_option, saving_options
from evalreg.run.request import DEFAULT_SINCE, DEFAULT_TIMEOUT


@click.command("monitor")
@click.argument("suite", type=click.Path())
@click.option(
    "--since",
    metavar="TIME",
    help=f"How far back to read, such as 30m, 24h or 7d. Default: {DEFAULT_SINCE}, up to"
    " the newest row if the suite allows a longer silence.",
)
@only_option
@saving_options
@wait_option("runs that are under way", DEFAULT_TIMEOUT)
@report_options
@env_option
@verbose_option
def command(suite: str, outputs: Outputs, env: str | None, **settings: Any) -> int:
    """Read what a deployed suite has graded, and apply its gates.

    It fails too if the rule graded no row, had a run fail, or is switched off.

    \b
    Examples:
      evalreg monitor suites/support_live.toml --env prod --since 24h
      evalreg monitor suites/support_live.toml --since 7d --out last-week --html report.html
    """
    with open_workspace(env) as workspace:
        summary = workspace.monitor(suite, **settings)
    return present(summary, outputs)
