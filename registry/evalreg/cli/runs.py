"""`evalreg runs`."""

import click

from evalreg.cli import output, report_files
from evalreg.cli.options import file_option, json_option, open_workspace
from evalreg.cli.report_options import print_toned


@click.command("runs")
@click.argument("suite", required=False)
@click.option(
    "--last",
    type=click.IntRange(1),
    default=20,
    show_default=True,
    metavar="N",
    help="How many of each suite's newest runs to show.",
)
@json_option
@file_option("html", "a page with a chart for each criterion")
def command(suite: str | None, last: int, as_json: bool, html: str | None) -> None:
    """List saved runs, with a trend for each criterion.

    SUITE is a suite's file or its name. The runs are those under .evalreg/runs/, and those in
    the folders that `--out` has named, oldest first.

    \b
    Examples:
      evalreg runs
      evalreg runs suites/example.toml --html trend.html
    """
    from evalreg.reports import history

    if html is not None:
        report_files.check({"html": html}, [suite] if suite else [])
    with open_workspace() as workspace:
        suites = history.histories(workspace.runs(suite), last)
    if html:
        from evalreg.reports.page.shell import render

        report_files.write(html, render("history", suites=suites))
    if as_json:
        output.emit_json(history.as_json(suites))
    else:
        print_toned(history.as_text(suites))
    if not suites:
        output.say("no saved runs: `score`, `run` and `monitor` each save one")
    if html:
        output.say(f"wrote {html}")
