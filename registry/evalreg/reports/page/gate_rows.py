"""The rows that count against each gate of a saved run."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from evalreg.store.figures import GateResult
from evalreg.store.summary import Summary
from evalreg.verdict.comparison import Compared
from evalreg.verdict.decide import decide
from evalreg.verdict.scores import Scores


def with_rows(
    summary: Summary, scores: Callable[[], Scores], compared: Compared | None
) -> Sequence[GateResult]:
    """Return a run's gates, each with all of its rows.

    A summary lists only the first, and none if the gate held or is from before 0.3.0.
    """
    lacking = [_lacks_rows(gate, summary) for gate in summary.gates]
    if not any(lacking) or not summary.rows or summary.folder is None:
        return summary.gates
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
