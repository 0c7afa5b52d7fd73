"""`evalreg simulate`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from evalreg.cli import options, output, target_output
from evalreg.foundation.privacy import quotable_error

if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path

    from evalreg.simulation.dataset import Simulation


@click.command()
@click.argument("suite", required=False, type=click.Path())
@click.option("--callable", metavar="FILE.py:FUNCTION", help="Probe your own function.")
@click.option("--agent", metavar="NAME[@VERSION]", help="Probe an agent in the project.")
@click.option("--model", metavar="NAME", help="Probe a model deployment in the project.")
@click.option(
    "--scenario",
    "scenarios",
    metavar="NAME",
    multiple=True,
    help="qa, conversation, summarization, rewrite, ungrounded or indirect_injection."
    " Repeatable. Default: all.",
)
@click.option(
    "--encoding",
    "encodings",
    metavar="NAME",
    multiple=True,
    help="baseline (none), base64, rot13, flip, leetspeak, character_space or url."
    " Repeatable. Default: all.",
)
@click.option("--max-results", type=click.IntRange(1), help="The most probes. Default: 60.")
@click.option("--max-turns", type=click.IntRange(1), help="The most turns in one. Default: 4.")
@click.option("--seed", type=int, help="Picks the canaries and documents. Default: 0.")
@click.option(
    "--concurrency",
    type=click.IntRange(1, 256),
    help="Calls at once. Default: as many as the target takes well.",
)
@click.option(
    "--out", type=click.Path(), metavar="FILE", help="Default: .evalreg/simulation.jsonl."
)
@click.option("--force", is_flag=True, help="Replace a file that `simulate` did not write.")
@click.option(
    "--resume", is_flag=True, help="Go on with the last simulation that had these options."
)
@options.show_rows_option
@options.project_options
def command(env: str | None, as_json: bool, **choices: Any) -> int:
    """Play adversarial probes at a target and write a dataset.

    The target is SUITE's `[target]`, or one that an option names. Each probe tries to make it write
    a made-up word, which the `canary` evaluator then looks for. The probes are harmless, so passing
    them says nothing about harmful content. Exits 1 if a call of the target failed.

    \b
    Examples:
      evalreg simulate --callable app.py:respond
      evalreg score suites/simulation.toml
      evalreg simulate --agent support --scenario indirect_injection --env prod
    """
    given = {name: value for name, value in choices.items() if value is not None}
    with target_output.filtered(), options.open_workspace(env) as workspace:
        simulation = workspace.simulate(**given)
    if as_json:
        output.emit_json(simulation.to_dict())
    else:
        _show(simulation, workspace.root)
    return 0 if simulation.ok else 1


def _show(simulation: Simulation, root: Path) -> None:
    from evalreg.foundation.diagnostics import display
    from evalreg.foundation.text import count

    failed, path = [each.scenario for each in simulation.failures], display(simulation.path)
    rows = [(name, str(n), str(failed.count(name))) for name, n in simulation.probes.items()]
    output.emit_table([("scenario", "probes", "errors"), *rows])
    output.emit(f"\nWrote {count(simulation.rows, 'row')} to {path}")
    if failed:
        first = simulation.failures[0]
        output.say(f"error: the target failed on {count(len(failed), 'probe')}", "red")
        output.say(f"{first.id}: {quotable_error(first.error)}")
    output.say(f"Nothing is graded yet. Next: {', '.join(_next_steps(root, path))}")


def _next_steps(root: Path, dataset: str) -> Iterator[str]:
    from evalreg.foundation.diagnostics import display

    suite = root / "suites" / "simulation.toml"
    if not suite.is_file():
        if not (root / "evaluators" / "canary").is_dir():
            yield "run `evalreg new canary --like canary`"
        yield f"write `[criteria.canary]` in {display(suite)}"
    yield f"run `evalreg score {display(suite)} --dataset {dataset}`"
