"""Choosing a run's baseline, and accepting a run as the baseline of those to come.

Readers of baselines are imported late, since most runs have none.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError, InputError
from evalreg.foundation.text import count
from evalreg.run.request import PathLike
from evalreg.run.state import RunState, suite_file
from evalreg.store.run_folder import RunFolder
from evalreg.store.runs import LATEST, SavedRuns
from evalreg.suite.gate_rules import parse_gate
from evalreg.verdict.conclusion import why_unfit

if TYPE_CHECKING:
    from evalreg.context import Context
    from evalreg.store.summary import Summary
    from evalreg.suite.spec import SuiteSpec
    from evalreg.verdict.baseline import Baseline

_LATEST_IS_NO_BAR = (
    "`--baseline latest` cannot be the bar of a regression gate, since it follows each drop down",
    "run the suite without `--baseline`, and make that run the bar with `evalreg accept latest`",
)


@dataclass(frozen=True)
class Accepted:
    """What `accept` did: the `file` that it wrote, and the `summary` of the run in it."""

    file: Path
    summary: Summary


def accepted_file(suite: Path) -> Path:
    """Return `NAME.baseline.jsonl` for the suite `NAME.toml`."""
    return suite.with_suffix(".baseline.jsonl")


def choose_baseline(
    context: Context, name: PathLike | None, folder: RunFolder, suite: SuiteSpec
) -> Baseline | None:
    """Return the baseline of the run that goes to `folder`: the named one, or the accepted one.

    It is read through, so call this before anything is spent.
    """
    if _is_latest(name):
        if suite.regression_keys:
            raise EvalregError(*_LATEST_IS_NO_BAR)
        baseline = _previous_run(context, folder, suite.name, suite_file(context, suite))
    elif name is not None:
        baseline = _named(context, name)
    elif (file := accepted_file(suite.document.path)).exists() and not suite.red_team:
        baseline = _named(context, file)
        baseline.chosen_by = "accepted"
    else:
        return None
    if baseline.path.resolve() == folder.path.resolve():
        raise EvalregError("the run would replace its own baseline", "choose another `--out`")
    baseline.load()
    return baseline


def find_baseline(context: Context, name: PathLike, folder: RunFolder, run: Summary) -> Baseline:
    """Return what `name` stands for, as the baseline of the saved `run` in `folder`."""
    if not _is_latest(name):
        return _named(context, name)
    tables = (table for each in run.measures.values() for table in (each.gate, each.slice_gate))
    if any(rule.unit == "change" for table in tables for rule in parse_gate(table)):
        raise EvalregError(*_LATEST_IS_NO_BAR)
    return _previous_run(context, folder, run.suite, run.suite_file, folder.time())


def _is_latest(name: PathLike | None) -> bool:
    return str(name) == LATEST and not RunFolder(Path(LATEST)).has_run()


def _previous_run(
    context: Context, run: RunFolder, suite: str, file: str | None, before: datetime | None = None
) -> Baseline:
    """Return the suite's newest finished run other than `run`, of those that started `before`."""
    from evalreg.verdict.baseline import RunBaseline

    for folder in SavedRuns(context.config).newest_first(with_replaced=True):
        if folder.path.resolve() == run.path.resolve() or (before and folder.time() > before):
            continue
        with suppress(EvalregError):
            found = RunBaseline(folder)
            if found.summary.suite == suite and len({file, found.summary.suite_file} - {None}) <= 1:
                found.chosen_by = "latest"
                return found
    hint = "run it once with no `--baseline`, or give a run's folder"
    raise EvalregError(f"`latest` finds no earlier run of the suite `{suite}`", hint)


def _named(context: Context, name: PathLike) -> Baseline:
    from evalreg.verdict.comparison import open_baseline

    path = Path(name).absolute()
    if path.suffix == ".jsonl" or (path.is_file() and path.name != "summary.json"):
        return open_baseline(path)
    return open_baseline(SavedRuns(context.config).find(name).path)


def accept(context: Context, run: PathLike, to: PathLike | None, *, with_answers: bool) -> Accepted:
    """Write a run's scores as a baseline file, by default beside its suite."""
    from evalreg.verdict.accepted import write_baseline

    folder = SavedRuns(context.config).find(run)
    summary, shown = folder.summary(), display(folder.path)
    if unfit := why_unfit(summary):
        raise EvalregError(f"{shown} cannot be accepted: it {unfit[0]}", unfit[1])
    if to is not None:
        file = Path(to)
    elif summary.suite_file and (context.root / summary.suite_file).is_file():
        file = accepted_file(context.root / summary.suite_file)
        _refuse_to_shrink(file, folder, summary)
    else:
        lost = f"its suite {summary.suite_file} is not here" if summary.suite_file else None
        message = f"{shown} has no place for a baseline: {lost or 'it names no suite file'}"
        raise EvalregError(message, "give one, as in `--to suites/NAME.baseline.jsonl`")
    _refuse_to_replace(file)
    write_baseline(_with_known_models(summary, file), file, with_answers=with_answers)
    return Accepted(file, summary)


def _with_known_models(summary: Summary, file: Path) -> Summary:
    """Return the summary with the other models that the old baseline met under a judge's name.

    A run meets only some of a balancer's models. So each has to be accepted just once.
    """
    from evalreg.verdict.accepted import AcceptedBaseline

    criteria = dict(summary.criteria)
    with suppress(InputError):
        for name, old in AcceptedBaseline(file).summary.criteria.items():
            new = criteria.get(name)
            if new and new.judge == old.judge and {*new.judge_models} & {*old.judge_models}:
                unmet = [each for each in old.judge_models if each not in new.judge_models]
                criteria[name] = replace(
                    new,
                    judge_models=[*new.judge_models, *unmet],
                    idle_models=[*new.idle_models, *unmet],
                )
    return replace(summary, criteria=criteria)


def _refuse_to_shrink(file: Path, folder: RunFolder, summary: Summary) -> None:
    """Refuse a second try of a few rows, after which `max_regression` would hold only those."""
    from evalreg.verdict.accepted import AcceptedBaseline

    request = state.request if (state := RunState.load(folder)) else None
    if not request or (request.dataset is None and "dataset" not in request.unsaved):
        return
    # A baseline that is absent, or in a merge conflict, has no rows to lose.
    with suppress(InputError):
        if (held := AcceptedBaseline(file).summary.rows) > summary.rows:
            message = (
                f"{display(folder.path)} has {count(summary.rows, 'row')} from `--dataset`, and"
                f" would replace a baseline of {held:,}"
            )
            hint = f"run the suite on its own dataset, or else add `--to {display(file)}`"
            raise EvalregError(message, hint)


def _refuse_to_replace(file: Path) -> None:
    """Refuse a file that is no baseline, such as a dataset. One with the usual name always is."""
    from evalreg.verdict.accepted import AcceptedBaseline

    if not file.exists() or (file.name.endswith(".baseline.jsonl") and file.is_file()):
        return
    try:
        AcceptedBaseline(file)
    except InputError:
        message = f"{display(file)} is not a baseline, and would be overwritten"
        raise EvalregError(message, "choose another `--to`") from None
