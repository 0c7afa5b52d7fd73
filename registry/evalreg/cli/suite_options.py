"""The options that `payload`, `score`, `run`, `monitor` and `test` share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from evalreg.cli.options import together

only_option = click.option(
    "--only", multiple=True, metavar="CRITERION", help="Use just this criterion. Repeatable."
)
selection_options = together(
    only_option,
    click.option("--limit", type=click.IntRange(1), metavar="N", help="Use just the first N rows."),
    click.option(
        "--dataset",
        type=click.Path(),
        metavar="FILE",
        help="Use this dataset instead of the suite's. `-` is standard input.",
    ),
)
#: Where a run goes, and what it is compared with.
saving_options = together(
    click.option("--label", metavar="TEXT", help="A name for the run, shown in its history."),
    click.option(
        "--out",
        type=click.Path(file_okay=False),
        metavar="DIR",
        help="Save the run in this folder. Default: under .evalreg/runs/.",
    ),
    click.option(
        "--baseline",
        type=click.Path(),
        metavar="RUN",
        help="Compare with this run or accepted file. `latest` is the suite's previous run.",
    ),
)
#: With `selection_options`, these are the keywords that `Workspace.score` and `run` share.
run_options = together(
    click.option(
        "--where",
        multiple=True,
        metavar="COLUMN=VALUE",
        help="Use just the rows with this value, or this `id`. Repeatable.",
    ),
    click.option(
        "--trials",
        type=click.IntRange(1),
        metavar="N",
        help="Ask the target, or else the judge, this often for each row. Default: the suite's.",
    ),
    click.option(
        "--callable", metavar="FILE.py:FUNCTION", help="Ask this function, not the suite's target."
    ),
    click.option("--agent", metavar="NAME[@VERSION]", help="Ask this agent instead."),
    click.option("--model", metavar="NAME", help="Ask this model deployment instead."),
    click.option(
        "--resume",
        type=click.Path(),
        metavar="RUN",
        help="Go on with a run that stopped, and ask only for the answers that it lacks.",
    ),
    click.option(
        "--answers",
        type=click.Path(),
        metavar="RUN",
        help="Grade this earlier run's answers, and call no target.",
    ),
    saving_options,
)
_limit_flags = together(
    click.option(
        "--workers",
        type=click.IntRange(1, 512),
        metavar="N",
        help="Processes that run code. Default: one per core.",
    ),
    click.option(
        "--timeout",
        type=click.FloatRange(0.01),
        default=50,
        metavar="SECONDS",
        help="The longest that one call of `grade` may take. Default: 50.",
    ),
    click.option(
        "--memory",
        "memory_mib",
        type=click.IntRange(32),
        default=2048,
        metavar="MIB",
        help="The most memory for one process. Default: 2048.",
    ),
    click.option(
        "--isolate", is_flag=True, help="Start a new process for every call, as the service does."
    ),
)


def _renames(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    renames: dict[str, str] = {}
    for each in given:
        name, _, column = each.partition("=")
        if not (name and column) or renames.setdefault(name, column) != column:
            raise click.BadParameter("write each NAME=COLUMN once, as in `response=answer`")
    return renames


def with_options(what: str) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """Add `--with`, whose help is `what`, and `--column`. With them, a dataset is a suite."""
    flags = together(
        click.option("--with", "evaluators", multiple=True, metavar="EVALUATOR", help=what),
        click.option(
            "--column",
            "columns",
            multiple=True,
            metavar="NAME=COLUMN",
            callback=_renames,
            help="Read the dataset's COLUMN as NAME, as in `response=answer`. Repeatable.",
        ),
    )

    def adding(command: Callable[..., int]) -> Callable[..., int]:
        @wraps(command)
        def piping(**given: Any) -> int:
            if given["suite"] == "-" and given["evaluators"]:
                given |= {"suite": None, "dataset": "-"}
            return command(**given)

        return flags(piping)

    return adding


def limit_options(command: Callable[..., int]) -> Callable[..., int]:
    """Add the options that limit a grader's code. The command gets them as one `limits`."""

    @wraps(command)
    def gathering(
        *, workers: int | None, timeout: float, memory_mib: int, isolate: bool, **given: Any
    ) -> int:
        from evalreg.grading.code.process import Limits

        return command(**given, limits=Limits(timeout, memory_mib, workers, isolate))

    return _limit_flags(gathering)
