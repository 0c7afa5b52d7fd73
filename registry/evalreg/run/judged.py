"""Recording who judged a run, and with that, which calibrations speak for it."""

from dataclasses import replace

from evalreg.catalog.judges import Judges
from evalreg.context import Context
from evalreg.kinds.judge_identity import JudgeIdentity
from evalreg.run.prepare import PreparedRun
from evalreg.run.state import RunState
from evalreg.store.summary import Summary
from evalreg.suite.binding import Binding
from evalreg.verdict.correction import with_calibrations


def note_judges(context: Context, state: RunState, prepared: PreparedRun) -> None:
    """Note the project's models as a run is sent, since it may be collected much later."""
    if not context.environment.is_local:
        judges = Judges(context)
        state.judge_models = {name: list(judges.now(name).models) for name in prepared.judges}


def with_judges(context: Context, state: RunState, binding: Binding, figures: Summary) -> Summary:
    """Return the figures with each judge's models, and each criterion's calibration."""
    in_project = state.request is None or state.request.command != "score"
    judges, criteria = Judges(context, in_project=in_project), dict(figures.criteria)
    problems = list(figures.problems)
    for name, measure in figures.criteria.items():
        if measure.judge is None:
            continue
        models = state.judge_models.get(measure.judge)
        if models is None:
            models = list(judges.that_graded(measure.judge).models)
        elif models and (change := _change(judges, JudgeIdentity(measure.judge, models))):
            problems.append(f"since the run was sent, {change}, so either may have judged it")
        criteria[name] = replace(measure, judge_models=models)
    figures = replace(figures, criteria=criteria, problems=list(dict.fromkeys(problems)))
    return with_calibrations(figures, binding, by_service=in_project and not context.is_emulated)


def _change(judges: Judges, earlier: JudgeIdentity) -> str | None:
    return judges.now(earlier.name, earlier.models).change_from(earlier)
