"""`evalreg score`."""

from typing import Any

import click

from evalreg.cli import output, target_output
from evalreg.cli.controls import check_controls, controls_option
from evalreg.cli.dry_run import count_calls, dry_run_option
from evalreg.cli.options import env_option, open_workspace, verbose_option
from evalreg.cli.report_options import Outputs, present, report_options
from evalreg.cli.suite_options import limit_options, run_options, selection_options


def _renames(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    renames: dict[str, str] = {}
    for each in given:
        name, _, column = each.partition("=")
        if not (name and column) or renames.setdefault(name, column) != column:
            raise click.BadParameter("write each NAME=COLUMN once, as in `response=answer`")
    return renames


@click.command("score")
@click.argument("suite", metavar="[SUITE|DATASET]", type=click.Path(), required=False)
@click.option(
    "--with",
    "evaluators",
    multiple=True,
    metavar="EVALUATOR",
    help="Grade with this Python file, folder, pinned name, shipped evaluator (such as"
    " `must_include`) or built-in (`builtin.f1_score`). Repeatable.",
)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="NAME=COLUMN",
    callback=_renames,
    help="Read the dataset's COLUMN as NAME, as in `response=answer`. Repeatable.",
)
@selection_options
@run_options
@dry_run_option
@controls_option
@limit_options
@report_options
@env_option
@verbose_option
def command(
    suite: str | None,
    dry_run: bool,
    controls: bool,
    outputs: Outputs,
    env: str | None,
    **settings: Any,
) -> int:
    """Grade a dataset or a suite on this machine.

    A dataset needs only --with. A suite uses the working tree's evaluators; a pinned name with no
    folder is fetched once and kept by its digest.

    \b
    Examples:
      evalreg score answers.csv --with exact.py --with builtin.f1_score
      evalreg score questions.csv --callable app.py:respond --with must_include
      evalreg score suites/example.toml
      evalreg score suites/example.toml --dataset answers.csv --html report.html
      evalreg score suites/example.toml --answers latest
      evalreg score suites/example.toml --controls
      evalreg score --resume nightly
    """
    from dataclasses import fields

    from evalreg.grading.code.process import Limits

    if suite == "-" and settings["evaluators"]:
        suite, settings["dataset"] = None, suite
    limits = Limits(**{each.name: settings.pop(each.name) for each in fields(Limits)})
    if controls and dry_run:
        raise click.UsageError("`--dry-run` cannot count the calls of `--controls`")
    if controls:
        return check_controls(suite, env, outputs, limits=limits, **settings)
    if dry_run:
        return count_calls(suite, env, outputs, **settings)
    with target_output.filtered(), open_workspace(env) as workspace:
        summary = workspace.score(suite, limits=limits, **settings)
    status = present(summary, outputs)
    if settings["evaluators"] and not (suite or "").endswith(".toml"):
        from evalreg.run.given_evaluators import next_step

        output.say(f"next: {next_step(workspace.root, settings['evaluators'])}")
    return status
