"""`evalreg report`."""

from __future__ import annotations

from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import click

from evalreg.cli import output
from evalreg.cli.options import open_workspace
from evalreg.cli.report_options import (
    Outputs,
    present,
    present_side_by_side,
    print_toned,
    report_options,
    terminal_width,
)
from evalreg.foundation.privacy import shows_rows

if TYPE_CHECKING:
    from collections.abc import Mapping

    from evalreg.reports.summary import Summary

_LINES_AT_A_TIME = 500


@click.command("report")
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@click.option(
    "--baseline", metavar="RUN", help="Compare with this run or file, and apply the gates again."
)
@click.option(
    "--by", metavar="COLUMN", multiple=True, help="Give the figures for each value of this column."
)
@click.option(
    "--where",
    metavar="WHICH",
    multiple=True,
    help="Show these rows whole: failed, errored, broke, fixed, flaky or COLUMN=VALUE. Repeatable.",
)
@click.option(
    "--labels",
    type=click.Path(dir_okay=False),
    metavar="FILE.csv",
    help="In place of a report, write a sample of the rows to label for `calibrate`.",
)
@click.option(
    "--sample",
    type=click.IntRange(1),
    metavar="N",
    help="How many rows `--labels` writes. Default: 100.",
)
@partial(report_options, formats=["rows"])
def command(
    runs: tuple[str, ...],
    baseline: str | None,
    by: tuple[str, ...],
    where: tuple[str, ...],
    labels: str | None,
    sample: int | None,
    outputs: Outputs,
) -> int:
    """Show a saved run, or several side by side.

    RUN is a folder that `score` or `run` wrote, its name under .evalreg/runs/, or `latest`.
    Nothing is graded, and the saved run stays as it is. The exit status follows the verdict,
    and is 2 if the run is unfinished. `--format rows` prints rows as a dataset, and exits with 0.

    \b
    Examples:
      evalreg report latest --html report.html
      evalreg report latest --by category
      evalreg report latest --where broke
      evalreg report latest --where failed --format rows >> regressions.jsonl
      evalreg report runs/candidate --baseline runs/main --format markdown
      evalreg report runs/small-model runs/large-model
      evalreg report latest --labels labels.csv
    """
    if labels is not None:
        others = runs[1:] or baseline or by or where or outputs.files
        if others or outputs.format not in ("text", "json"):
            raise click.UsageError("`--labels` takes one run, and writes no report")
        return _write_labels(runs[0], labels, sample, as_json=outputs.format == "json")
    if sample is not None:
        raise click.UsageError("`--sample` needs `--labels FILE.csv`")
    lists_rows = bool(where) or outputs.format == "rows"
    if lists_rows and (runs[1:] or by or outputs.files or outputs.format in ("html", "junit")):
        message = "`--where` and `--format rows` list one run's rows, and write no other report"
        raise click.UsageError(message)
    with open_workspace() as workspace:
        summary, *rest = (workspace.report(run, baseline=baseline, by=by) for run in runs)
    if rest:
        details = outputs.details or bool(by)
        return present_side_by_side([summary, *rest], outputs._replace(details=details))
    if lists_rows:
        return _list_rows(summary, where, outputs.format)
    status = present(summary, outputs, by)
    if summary.pending:
        # Not raised, since `--json` has printed its one document already.
        output.say("error: the run is unfinished, so it has no verdict", "red")
        return 2
    return status


def _list_rows(summary: Summary, where: tuple[str, ...], shown_as: str) -> int:
    from evalreg.foundation.text import count
    from evalreg.reports import markdown, run_report, terminal
    from evalreg.reports.where import dataset_line, select, suite_defaults

    rows = select(summary, where)
    if shown_as == "rows":
        defaults = suite_defaults(summary)
        lines, written = (dataset_line(row, defaults) for row in rows), 0
        while some := list(islice(lines, _LINES_AT_A_TIME)):
            output.emit("\n".join(some))
            written += len(some)
        output.say(f"{written:,} of {count(summary.rows, 'row')}")
        return 0
    if shown_as == "json":
        output.emit_json({"records": list(map(_quotable, summary.records(where)))})
    elif shown_as == "markdown":
        output.emit("".join(markdown.write(run_report.row_blocks(summary, rows))).rstrip())
    else:
        print_toned(terminal.write(run_report.row_blocks(summary, rows), terminal_width()))
    return 0 if summary.passed else 1


def _quotable(record: Mapping[str, object]) -> Mapping[str, object]:
    """Return a record, or where rows are not shown, just its place and its scores."""
    if shows_rows():
        return record
    return {
        key: value
        for key, value in record.items()
        if key in ("row", "id", "trial")
        or (key.endswith((".outcome", ".score", ".passed")) and not key.startswith("inputs."))
    }


def _write_labels(run: str, file: str, sample: int | None, *, as_json: bool) -> int:
    from evalreg.evidence.agreement import MIN_LABELS
    from evalreg.foundation.text import count

    with open_workspace() as workspace:
        sheet = workspace.label_sheet(run, file, **({"rows": sample} if sample else {}))
    if as_json:
        output.emit_json({"file": file, "passed": sheet.passed, "failed": sheet.failed})
    else:
        rows = count(sheet.passed + sheet.failed, "row")
        output.emit(f"wrote {file}: {rows}, of which {sheet.failed:,} had failed")
        if min(sheet.passed, sheet.failed) < MIN_LABELS:
            needed = f"{MIN_LABELS} labels of each class are needed"
            output.say(f"note: {needed}, which may take a larger `--sample` or more rows")
        output.say("hint: fill in `label` with `pass` or `fail`, then run `evalreg calibrate`")
    return 0
