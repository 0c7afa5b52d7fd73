"""The last steps of every run: record the results, and read a saved run again."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from evalreg.files import refuse
from evalreg.results.correction import with_calibrations
from evalreg.results.run_folder import RunFolder
from evalreg.run.baselines import PathLike, find_baseline
from evalreg.run.recorder import Recorder
from evalreg.verdict.conclusion import conclude
from evalreg.verdict.saved import load_scores, slice_by
from evalreg.verdict.tally import with_figures

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from evalreg.context import Context
    from evalreg.results.result import GradedBlock
    from evalreg.results.summary import Summary
    from evalreg.run.prepare import PreparedRun
    from evalreg.verdict.scores import Scores


def record(
    run: PreparedRun, graded: Iterable[GradedBlock], folder: RunFolder
) -> tuple[Summary, Scores]:
    """Write an executor's rows and results to `folder`. Returns the figures, and their table."""
    with Recorder(run.binding, folder) as recorder:
        for block in graded:
            recorder.add(block)
        figures = recorder.summary(run.source.name)
    return with_calibrations(run.source.describe(figures), run.binding), recorder.scores


def report(
    context: Context, run: PathLike, baseline: PathLike | None, by: Sequence[str] = ()
) -> Summary:
    """Return a saved run's summary: concluded again with a `baseline`, and sliced `by` columns."""
    folder = RunFolder.find(run, context.runs)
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
