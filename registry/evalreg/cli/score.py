"""`evalreg score`."""

from typing import Any

import click

from evalreg.cli import target_output
from evalreg.cli.controls import check_controls, controls_option
from evalreg.cli.dry_run import count_calls, dry_run_option
from evalreg.cli.options import env_option, open_workspace, verbose_option
from evalreg.cli.report_options import Outputs, present, report_options
from evalreg.cli.suite_options import limit_options, run_options, selection_options


@click.command("score")
@click.argument("suite", type=click.Path(), required=False)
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
    """Grade a suite locally, with the working tree's evaluators.

    A pinned name with no folder is fetched once and kept by its digest.

    \b
    Examples:
      evalreg score suites/example.toml
      evalreg score suites/example.toml --dataset answers.csv --html report.html
      evalreg score suites/example.toml --answers latest
      evalreg score suites/example.toml --controls
      evalreg score --resume nightly
    """
    from dataclasses import fields

    from evalreg.grading.code.process import Limits

    limits = Limits(**{each.name: settings.pop(each.name) for each in fields(Limits)})
    if controls and dry_run:
        raise click.UsageError("`--dry-run` cannot count the calls of `--controls`")
    if controls:
        return check_controls(suite, env, outputs, limits=limits, **settings)
    if dry_run:
        return count_calls(suite, env, outputs, **settings)
    with target_output.filtered(), open_workspace(env) as workspace:
        summary = workspace.score(suite, limits=limits, **settings)
    return present(summary, outputs)
