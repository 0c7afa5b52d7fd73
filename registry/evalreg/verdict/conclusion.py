"""A run's summary with its verdict, and whether such a run may become a baseline."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from evalreg.foundation.text import count
from evalreg.store.figures import GateResult, Noise
from evalreg.store.summary import Partial, Summary
from evalreg.suite.monitor import AGENT_VERSION, UNKNOWN_VERSION
from evalreg.verdict.decide import decide
from evalreg.verdict.saved import slice_by
from evalreg.verdict.scores import Scores

if TYPE_CHECKING:
    from evalreg.verdict.baseline import Baseline


def conclude(summary: Summary, scores: Scores, baseline: Baseline | None) -> Summary:
    """Return the summary with its comparison, its gates and its verdict."""
    if summary.trials < (summary.suite_trials or 1):
        partial = replace(summary.partial or Partial(), trials=summary.suite_trials)
        summary = replace(summary, partial=partial)
    bar = comparison = None
    if baseline:
        # Imported late, since most runs have no baseline.
        from evalreg.verdict.comparison import Compared

        compared = Compared(summary, baseline, scores)
        bar, comparison = compared.bar(), compared.comparison()
    gates = list(decide(scores, summary.measures, summary.target_gate, bar, summary.suite_trials))
    problems = list(summary.problems)
    for name, measure in summary.measures.items():
        unscored = f"`{name}` scored no row"
        is_red = any(gate.name == name and not gate.passed for gate in gates)
        if measure.min is None and not is_red and unscored not in problems:
            problems.append(unscored)
    summary = replace(
        summary,
        comparison=comparison,
        gates=gates,
        noise=[Noise(gate.name, gate.rule, gate.slice) for gate in gates if gate.is_within_noise],
        problems=problems,
        passed=bool(summary.rows and gates) and not problems and all(each.passed for each in gates),
    )
    if "traffic" in summary.dataset:
        return replace(summary, newest_failures=newest_failures(summary, scores))
    return summary


def why_unfit(summary: Summary) -> tuple[str, str] | None:
    """Return why a run cannot set the bar for others, with the next step, or None if it can."""
    if summary.pending:
        return "is unfinished", "finish it with `evalreg run --attach`"
    if summary.partial and summary.partial.older_answers:
        return "has answers from before the target's code was edited", "run the suite afresh"
    if summary.partial:
        return "is partial", "run the whole suite: all of its rows, criteria and trials"
    if summary.red_team:
        return "is a red-team run", "limit its attacks with `[red_team] gate` instead"
    if summary.problems:
        return f"had a problem: {summary.problems[0]}", "run the suite again"
    for gate in summary.gates:
        if gate.rule == "max_errors" and not gate.passed:
            errors = count(int(gate.value or 0), "error")
            return f"has {errors} on `{gate.name}`, more than allowed", "run it again without them"
    return None


def newest_failures(summary: Summary, scores: Scores) -> list[GateResult]:
    """Return the gates that the whole run passes, and that the newest version's rows alone fail."""
    if not len(scores):
        return []
    if AGENT_VERSION not in scores.slices:
        slice_by(scores, summary, [AGENT_VERSION])
    # Rows are read newest first, which decides among versions that are no numbers.
    versions = list(dict.fromkeys(scores.slices[AGENT_VERSION]))
    known = [each for each in versions if each != UNKNOWN_VERSION]
    if len(versions) < 2 or not known:
        return []
    newest = max(known, key=int) if all(map(str.isdecimal, known)) else known[0]
    held = {(g.name, g.rule) for g in summary.gates if g.passed and not g.slice}
    on_slices = {
        name: replace(each, gate={}, slice_gate=each.gate)
        for name, each in summary.measures.items()
    }
    return [
        gate
        for gate in decide(scores, on_slices, {}, None, summary.suite_trials)
        if gate.slice == [AGENT_VERSION, newest]
        and (gate.name, gate.rule) in held
        and gate.value is not None
        and not gate.passed
    ]
