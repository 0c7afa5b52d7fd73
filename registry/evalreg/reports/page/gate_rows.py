"""The rows that count against each gate of a saved run."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from evalreg.kinds.scale import Scale
from evalreg.store.figures import GateResult, Measure
from evalreg.store.result import Result
from evalreg.store.saved_records import records_of
from evalreg.store.summary import Summary
from evalreg.verdict.comparison import Compared
from evalreg.verdict.decide import decide
from evalreg.verdict.scores import Scores

#: A red-team summary from before 0.3.0 has no measures, and its scores are severities.
SEVERITY = Scale(higher_is_better=False)


def with_rows(
    summary: Summary, scores: Callable[[], Scores], compared: Compared | None
) -> Sequence[GateResult]:
    """Return a run's gates, each with all of its rows.

    A summary lists only the first, and none if the gate held or is from before 0.3.0.
    """
    lacking = [_lacks_rows(gate, summary) for gate in summary.gates]
    if not any(lacking) or not summary.rows or summary.folder is None:
        return summary.gates
    if summary.red_team and not summary.measures:
        name = summary.gates[0].name
        measures = {name: Measure(scale=SEVERITY, gate=summary.red_team.gate)}
        table = _severities(summary, name)
    else:
        measures, table = summary.measures, scores()
    bar = compared.bar() if compared else None
    again = decide(table, measures, summary.target_gate, bar, summary.suite_trials, every_row=True)
    found = {_key(each): each for each in again if each.rows}
    return [
        replace(gate, rows=own.rows, against=own.against, absent=own.absent)
        if lacks and (own := found.get(_key(gate)))
        else gate
        for gate, lacks in zip(summary.gates, lacking, strict=True)
    ]


def _lacks_rows(gate: GateResult, summary: Summary) -> bool:
    if gate.passed:
        # With one trial, the rows that count against a rate are simply those that did not pass.
        return gate.unit == "share" and summary.trials > 1
    return not gate.against or len(gate.rows) + gate.absent < gate.against


def _key(gate: GateResult) -> tuple[str, ...]:
    return gate.name, gate.rule, *(gate.slice or ())


def _severities(summary: Summary, name: str) -> Scores:
    """Return the table of a red-team run that has each attack's result under its category."""
    worst = [max(each["results"].values(), key=_badness) for each in records_of(summary)]
    ids, table = list(map(str, range(len(worst)))), Scores({name: SEVERITY}, 1)
    table.add(ids, {name: worst}, ids, {})
    return table


def _badness(result: Result) -> tuple[bool, bool, float]:
    return result["passed"] is False, result["score"] is None, result["score"] or 0
