"""`evalreg accept`."""

import click

from evalreg.cli import output
from evalreg.cli.options import json_option, open_workspace


@click.command("accept")
@click.argument("run")
@click.option(
    "--to", type=click.Path(), metavar="FILE", help="Write this file, not the one beside the suite."
)
@click.option("--with-answers", is_flag=True, help="Also keep each answer and reason.")
@json_option
def command(run: str, to: str | None, with_answers: bool, as_json: bool) -> int:
    """Make a run's scores the baseline of its suite.

    It writes NAME.baseline.jsonl beside the suite NAME.toml. Commit that file: `score` and `run`
    then compare with it. A run whose gates failed can be accepted. One that is partial or
    unfinished, or has more errors than its suite allows, cannot.

    \b
    Examples:
      evalreg accept latest
      evalreg accept runs/main --to baselines/main.jsonl --with-answers
    """
    from evalreg.foundation.diagnostics import display
    from evalreg.reports import wording

    with open_workspace() as workspace:
        accepted = workspace.accept(run, to=to, with_answers=with_answers)
    summary, file = accepted.summary, display(accepted.file)
    if as_json:
        about = {"suite": summary.suite, "rows": summary.rows, "trials": summary.trials}
        output.emit_json({"file": file, **about})
        return 0
    output.emit(f"Accepted {summary.suite}: {wording.extent(summary)}")
    for name, measure in summary.measures.items():
        mean, pass_rate = wording.fixed(measure.mean), wording.percent(measure.pass_rate)
        output.emit(f"  {name}: mean {mean}, pass rate {pass_rate}")
    output.emit(f"Wrote {file}. Commit it, so that every run is held to it.")
    return 0
