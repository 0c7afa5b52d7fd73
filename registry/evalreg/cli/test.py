"""`evalreg test`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from evalreg.cli import output
from evalreg.cli.options import env_option, json_option, names_argument, open_workspace
from evalreg.cli.suite_options import limit_options

if TYPE_CHECKING:
    from evalreg.authoring.cases import CaseReport


@click.command("test")
@names_argument
@click.option("--case", metavar="NAME", help="Run only the case of this name.")
@click.option("--pdb", is_flag=True, help="Debug the first failing case, or else the first case.")
@click.option("-v", "--verbose", is_flag=True, help="List each case with its score and reason.")
@click.option(
    "--judge/--no-judge",
    default=None,
    help="Fail if cases need a judge and none is set; or leave those cases out.",
)
@limit_options
@env_option
@json_option
def command(verbose: bool, env: str | None, as_json: bool, **given: Any) -> int:
    """Run each evaluator's cases.jsonl.

    Code runs each case four times, with the answer in each place where the service has put it.
    Evaluators that need a judge are skipped if none is set, unless they are named. Having no
    case to run is an error, except with --judge or --no-judge, which are for pipelines.

    \b
    Examples:
      evalreg test
      evalreg test word_count -v
      evalreg test word_count --pdb
    """

    if given["pdb"] and as_json:
        raise click.UsageError("`--pdb` and `--json` both write to standard output: give one")
    with open_workspace(env) as workspace:
        report = workspace.test(**given)
    output.show_diagnostics(each.diagnostic() for each in report.cases if each.failures)
    if as_json:
        output.emit_json(report.to_dict())
    else:
        if verbose:
            _show_cases(report)
        _show_counts(report)
    return 0 if report.passed else 1


def _show_cases(report: CaseReport) -> None:
    from evalreg.foundation.text import shorten

    output.emit_table(
        [
            [
                "FAILED" if case.failures else "passed",
                case.evaluator,
                case.name,
                "error" if case.score is None else f"{case.score:.10g}",
                shorten(" ".join((case.printed or "").split()), 200),
            ]
            for case in report.cases
        ]
    )
    output.emit("")


def _show_counts(report: CaseReport) -> None:
    from collections import Counter

    passes = Counter(case.evaluator for case in report.cases if not case.failures)
    failures = Counter(case.evaluator for case in report.cases if case.failures)
    rows = [[name, f"skipped: {why}"] for name, why in report.skipped.items()]
    for name in passes | failures:
        failed = f", {failures[name]} failed" if failures[name] else ""
        rows.append([name, f"{passes[name]} passed{failed}"])
    output.emit_table(sorted(rows))
    colour = "red" if failures else "green"
    output.emit(f"{passes.total()} passed, {failures.total()} failed", colour)
