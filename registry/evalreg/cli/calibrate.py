"""`evalreg calibrate`."""

import re
from typing import Any

import click

from evalreg.cli import output, report_files
from evalreg.cli.options import (
    env_option,
    file_option,
    json_option,
    names_argument,
    open_workspace,
    show_rows_option,
)
from evalreg.cli.report_options import DOCUMENTS, print_toned, terminal_width
from evalreg.cli.suite_options import limit_options


def _columns(_context: object, _option: object, given: tuple[str, ...]) -> dict[str, Any]:
    columns: dict[str, list[str]] = {}
    for each in given:
        name, _, column = (part.strip() for part in each.partition("="))
        if not (name and column):
            raise click.BadParameter(f"`{each}` is not NAME=COLUMN, such as `label=verdict`")
        # A heading can be a sentence, whose commas have a space after them.
        listed = re.split(r",(?=\S)", column) if name == "label" else [column]
        columns.setdefault(name, []).extend(listed)
    return {name: found[0] if len(found) == 1 else found for name, found in columns.items()}


@click.command("calibrate")
@names_argument
@click.option(
    "--labels",
    type=click.Path(),
    metavar="FILE",
    help="Use these labels, as for a pinned or built-in evaluator. Nothing is recorded.",
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="NAME=COLUMN",
    callback=_columns,
    help="Read `label`, or an input, from this column. Repeat `label` for each rater.",
)
@click.option("--remote", is_flag=True, help="Grade with the pinned version, in the project.")
@click.option(
    "--trials",
    type=click.IntRange(1),
    metavar="N",
    help="Grade each row this often, to see how often its verdict changes.",
)
@click.option("--by", multiple=True, metavar="COLUMN", help="Give each slice too. Repeatable.")
@click.option(
    "--limit",
    type=click.IntRange(1),
    metavar="N",
    help="Use just the first N labelled rows. Nothing is recorded.",
)
@click.option("--threshold", type=float, metavar="X", help="Try this one. Nothing is recorded.")
@file_option("html", DOCUMENTS["html"])
@limit_options
@env_option
@json_option
@show_rows_option
def command(
    names: tuple[str, ...], html: str | None, env: str | None, as_json: bool, **given: Any
) -> int:
    """Measure how far evaluators agree with their labels.

    It grades each folder's labels.jsonl, or labels.csv, and writes calibration.json beside it.
    The exit status is 1 if an evaluator is below the bar that its [calibration] table sets.

    \b
    Examples:
      evalreg calibrate brand_voice --html calibration.html
      evalreg calibrate tone --labels export.csv --column label=verdict --column response=output
      evalreg calibrate builtin.groundedness --labels ours.csv --remote
    """
    from evalreg.reports import calibration_text, terminal

    if html is not None:
        report_files.check({"html": html}, filter(None, [given["labels"]]))
        report_files.withdraw([html])
    with open_workspace(env) as workspace:
        report = workspace.calibrate(names, **given)
    if as_json:
        output.emit_json(report.to_dict())
    else:
        width = terminal_width()
        print_toned(terminal.write(calibration_text.blocks(report, width), width))
    if html is not None:
        from evalreg.reports import calibration_page

        report_files.write(html, calibration_page.render(report))
        output.say(f"wrote {html}")
    return 0 if report.passed else 1
