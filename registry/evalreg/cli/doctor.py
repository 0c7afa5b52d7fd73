"""`evalreg doctor`."""

import click

from evalreg.cli import options, output

_COLOURS = {"failed": "red", "note": "yellow"}


@click.command("doctor")
@options.project_options
def command(env: str | None, as_json: bool) -> int:
    """Diagnose the set-up: endpoint, login, judge and lockfile.

    It only reads, and prints no token or key. Exits with 1 if a check fails.

    \b
    Examples:
      evalreg doctor
      evalreg doctor --env prod --verbose
    """
    with options.open_workspace(env) as workspace:
        checkup = workspace.doctor()
    if as_json:
        output.emit_json(checkup.to_dict())
    else:
        for finding in checkup.findings:
            line = f"{finding.status:9}{finding.check:14}{finding.detail}"
            output.emit(line, _COLOURS.get(finding.status))
            if finding.hint:
                output.emit(f"{'':23}hint: {finding.hint}")
    return int(not checkup.ok)
