"""Reading saved runs again: all of a suite's, or one with another baseline or other slices."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evalreg.context import Context
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.files import refuse
from evalreg.foundation.text import suggest
from evalreg.run.baselines import find_baseline
from evalreg.run.request import PathLike
from evalreg.store.runs import SavedRuns
from evalreg.store.summary import Summary
from evalreg.suite.spec import SuiteSpec
from evalreg.verdict.conclusion import conclude
from evalreg.verdict.saved import load_scores, slice_by
from evalreg.verdict.scores import Scores
from evalreg.verdict.tally import with_figures


def saved_runs(context: Context, suite: PathLike | None) -> list[Summary]:
    """Return the runs of a suite, which is named by its file or its name, or else all runs."""
    is_file = suite is not None and Path(suite).suffix == ".toml"
    name = SuiteSpec.load(suite).name if suite and is_file else suite and str(suite)
    runs = []
    for folder in reversed(SavedRuns(context.config).newest_first()):
        try:
            runs.append(folder.summary())
        except EvalregError as error:
            context.listener.note(f"left out {display(folder.path)}: {error.message}")
    suites = {run.suite for run in runs}
    if name and suites and name not in suites and not is_file:
        raise EvalregError(f"no saved run is of a suite named `{name}`", suggest(name, suites))
    return [run for run in runs if name in (None, run.suite)]


def report(
    context: Context, run: PathLike, baseline: PathLike | None, by: Sequence[str] = ()
) -> Summary:
    """Return a saved run's summary: concluded again with a `baseline`, and sliced `by` columns."""
    folder = SavedRuns(context.config).find(run)
    summary = folder.summary()
    if summary.pending:
        return summary
    if summary.passed and (summary.problems or not all(gate.passed for gate in summary.gates)):
        message = "says that the run passed, though it has a failed gate or a problem"
        refuse("E013", message, "run the suite again", folder.summary_file)
    if baseline is None and not by:
        return summary
    scores = load_scores(summary)
    if baseline is not None:
        earlier = find_baseline(context, baseline, folder, summary)
        summary = conclude(_with_figures(summary, scores), scores, earlier)
    if by:
        slice_by(scores, summary, by)
        summary = _with_figures(summary, scores)
    return summary


def _with_figures(summary: Summary, scores: Scores) -> Summary:
    criteria, composites = (
        with_figures(each, scores) for each in (summary.criteria, summary.composites)
    )
    return replace(summary, criteria=criteria, composites=composites)
