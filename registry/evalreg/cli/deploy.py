"""`evalreg deploy`."""

from typing import Any

import click

from evalreg.cli import options, output
from evalreg.run.request import PROVISIONING_TIMEOUT


@click.command("deploy")
@click.argument("suites", metavar="[SUITE]...", nargs=-1, type=click.Path())
@click.option("--check", is_flag=True, help="Only show the plan. Exit with 1 if there is one.")
@click.option("--offline", is_flag=True, help="Only check the suites, with no project or login.")
@click.option("--remove", is_flag=True, help="Remove the rules of these suites, by file or name.")
@click.option("--take-over", is_flag=True, help="Also write a suite's rule that is not ours.")
@options.wait_option("each rule to be provisioned", PROVISIONING_TIMEOUT)
@options.project_options
def command(suites: tuple[str, ...], env: str | None, as_json: bool, **settings: Any) -> int:
    """Have the project grade live traffic with the pinned versions.

    Each suite with `[monitor]` becomes an evaluation rule. The default is every such suite in
    suites/. With nothing changed, nothing is written.

    \b
    Examples:
      evalreg deploy --env prod
      evalreg deploy --env prod --check
      evalreg deploy --env prod --remove suites/support_live.toml
    """
    from evalreg.reports.pin_text import deployment_text

    with options.open_workspace(env) as workspace:
        deployment = workspace.deploy(suites, **settings)
    if as_json:
        output.emit_json(deployment.to_dict())
    else:
        output.emit(deployment_text(deployment))
    return int(not deployment.ok)
