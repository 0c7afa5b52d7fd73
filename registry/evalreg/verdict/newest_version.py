"""How an agent's newest version fares on its own, in traffic that older versions share."""

from dataclasses import replace

from evalreg.results.figures import GateResult
from evalreg.store.summary import Summary
from evalreg.suite.monitor import AGENT_VERSION, UNKNOWN_VERSION
from evalreg.verdict.decide import decide
from evalreg.verdict.saved import slice_by
from evalreg.verdict.scores import Scores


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
