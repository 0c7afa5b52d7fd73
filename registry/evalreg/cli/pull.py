"""`evalreg pull`."""

import click

from evalreg.cli import options, output


@click.command("pull")
@click.argument("references", metavar="[NAME[@VERSION]]...", nargs=-1)
@options.project_options
def command(references: tuple[str, ...], env: str | None, as_json: bool) -> int:
    """Write published evaluators as folders.

    With no name it adopts every custom evaluator. It never overwrites local edits or moves a
    pin. A folder that holds what another environment pins stays, so a prod that lags staging is
    just pinned. Pull an old version and publish it to roll back without git.

    \b
    Examples:
      evalreg pull --env staging
      evalreg pull source_recency@2 --env staging
    """
    from evalreg.reports.pin_text import pulled_text

    with options.open_workspace(env) as workspace:
        report = workspace.pull(references)
    if as_json:
        output.emit_json(report.to_dict())
    elif report.pulled:
        output.emit(pulled_text(report.pulled))
    else:
        output.emit("The project has no custom evaluators.")
    output.show_diagnostics(finding for each in report.pulled for finding in each.findings)
    return int(not report.ok)
