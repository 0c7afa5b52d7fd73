"""`evalreg run`."""

from typing import Any

import click
from click.core import ParameterSource

from evalreg.cli import target_output
from evalreg.cli.dry_run import count_calls, dry_run_option
from evalreg.cli.options import env_option, open_workspace, verbose_option, wait_option
from evalreg.cli.report_options import DOCUMENTS, Outputs, present, report_options
from evalreg.cli.suite_options import run_options, selection_options, with_options
from evalreg.run.request import DEFAULT_RETRIES, DEFAULT_TIMEOUT

#: The options that go with `--attach`. Any other was fixed when the run started.
_OF_ATTACHING = (
    *("attach", "cancel", "baseline", "timeout", "env", "verbose"),
    *("as_json", "shown_as", "show_rows", "details", *DOCUMENTS),
)


@click.command("run")
@click.argument("suite", metavar="[SUITE|DATASET]", type=click.Path(), required=False)
@with_options("Grade with this evaluator of yours, pinned name or built-in. Repeatable.")
@click.option("--publish", is_flag=True, help="First publish and pin what the suite needs.")
@selection_options
@run_options
@click.option(
    "--since", metavar="TIME", help="For a suite with `[monitor]`: grade the traces of, say, 24h."
)
@dry_run_option
@click.option("--no-wait", is_flag=True, help="Start the run and return; `passed` is null.")
@click.option(
    "--attach", type=click.Path(), metavar="RUN", help="Wait for a run that was started earlier."
)
@click.option("--cancel", is_flag=True, help="With --attach: cancel the run.")
@wait_option("results", DEFAULT_TIMEOUT)
@click.option(
    "--retries",
    type=click.IntRange(0, 10),
    default=DEFAULT_RETRIES,
    metavar="N",
    help=f"How often to grade an errored result again. Default: {DEFAULT_RETRIES}.",
)
@report_options
@env_option
@verbose_option
def command(
    suite: str | None,
    since: str | None,
    dry_run: bool,
    no_wait: bool,
    attach: str | None,
    cancel: bool,
    outputs: Outputs,
    env: str | None,
    **settings: Any,
) -> int:
    """Run a suite in the project, wait, and apply its gates.

    \b
    Examples:
      evalreg run suites/example.toml --env local --publish
      evalreg run suites/example.toml --env prod --junit junit.xml
      evalreg run suites/example.toml --no-wait --out nightly
      evalreg run answers.csv --with builtin.violence --publish
      evalreg run --attach nightly
    """
    _check_usage(suite or settings["resume"] or settings["evaluators"], attach, cancel)
    if dry_run and since:
        raise click.UsageError("`--dry-run` cannot count traces: bound them with `--limit`")
    if dry_run:
        return count_calls(suite, env, outputs, in_project=True, **settings)
    with target_output.filtered(), open_workspace(env) as workspace:
        if not attach:
            summary = workspace.run(suite, since=since, wait=not no_wait, **settings)
        elif cancel:
            summary = workspace.cancel(str(attach))
        else:
            summary = workspace.attach(
                str(attach), baseline=settings["baseline"], timeout=settings["timeout"]
            )
    return present(summary, outputs)


def _check_usage(suite: object, attach: str | None, cancel: bool) -> None:
    if bool(suite) == bool(attach):
        raise click.UsageError("give either a suite, `--resume RUN` or `--attach RUN`")
    if cancel and not attach:
        raise click.UsageError("`--cancel` needs `--attach RUN`")
    context = click.get_current_context()
    for option in context.command.params if attach else ():
        is_given = context.get_parameter_source(str(option.name)) is ParameterSource.COMMANDLINE
        if is_given and option.name not in _OF_ATTACHING:
            raise click.UsageError(f"`{option.opts[0]}` cannot change a run that has started")
