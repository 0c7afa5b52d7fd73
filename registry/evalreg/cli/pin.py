"""`evalreg pin`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from evalreg.cli import options, output

if TYPE_CHECKING:
    from evalreg.catalog.pinning import PinReport


@click.command("pin")
@click.argument("references", metavar="NAME[@VERSION]...", nargs=-1)
@click.option(
    "--from",
    "source",
    metavar="LOCKFILE",
    help="Copy pins from this file, offline: all by default.",
)
@click.option("--upgrade", is_flag=True, help="Move each outdated pin to the newest version.")
@options.project_options
def command(
    references: tuple[str, ...], source: str | None, upgrade: bool, env: str | None, as_json: bool
) -> int:
    """Pin what is already published, built-ins included.

    With no version it pins the newest. NAME@sha256:… finds that content in this project.

    \b
    Examples:
      evalreg pin source_recency builtin.groundedness
      evalreg pin source_recency@3 --env prod
      evalreg pin --upgrade --env prod
      evalreg pin --from ../platform/evaluators.prod.lock.json --env prod
    """
    with options.open_workspace(env) as workspace:
        return present(workspace.pin(references, source=source, upgrade=upgrade), as_json=as_json)


def present(report: PinReport, *, as_json: bool) -> int:
    from evalreg.reports.pin_text import changes_text

    if as_json:
        output.emit_json(report.to_dict())
    else:
        output.emit(changes_text(report.changes) if report.changes else "No pin moved")
    return 0
