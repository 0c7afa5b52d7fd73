"""How every report words a number, a result and the verdict."""

import re
from collections.abc import Callable, Sequence

from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import display
from evalreg.foundation.text import count, shell_word, shorten
from evalreg.kinds.scale import PLACES, Scale
from evalreg.store.figures import Figures, GateResult
from evalreg.store.result import Outcome, Result
from evalreg.store.summary import Comparison, Moved, Summary
from evalreg.suite.monitor import GRADED_AT

NO_VALUE = "-"
WEIGHTED = (
    "a row counts by the share of its trials that it gained or lost, so gained minus lost is the"
    " change in rows that pass"
)


def outcome(passed: bool | None) -> Outcome:
    """Return a verdict's word. For a result, which may be skipped, use `outcome_of`."""
    return "error" if passed is None else "pass" if passed else "fail"


def fixed(value: float | None, apart_from: float | None = 0, places: int = 3) -> str:
    """Return `value` rounded, but never so far that it would read as `apart_from`."""
    if value is None:
        return NO_VALUE
    if apart_from is not None:
        apart = (n for n in range(places, PLACES + 1) if round(value, n) != round(apart_from, n))
        places = next(apart, places)
    return f"{round(value, places) + 0.0:,.{places}f}"


def number(value: float | None, apart_from: float | None = 0, places: int = 3) -> str:
    """Return what `fixed` does, without the zeros that only align a column."""
    return fixed(value, apart_from, places).rstrip("0").rstrip(".")


def signed(value: float | None) -> str:
    return ("+" if value and value > 0 else "") + fixed(value)


def percent(share: float | None) -> str:
    """Return a share such that only all reads as 100%, and only none as 0%."""
    return NO_VALUE if share is None else fixed(100 * share, 100 * round(share), places=1) + "%"


def interval(ends: Sequence[float] | None, shown: Callable[[float], str] = fixed) -> str:
    """Return `0.412 to 0.688`."""
    return " to ".join(map(shown, ends or ())) or NO_VALUE


def result(passed: bool | None, score: float | None) -> str:
    return outcome(passed) + ("" if score is None else f" {number(score)}")


def moved(way: Moved) -> str:
    """Return `9`, or if some rows flipped in only a part of their trials, `9.3 in 20 rows`."""
    is_whole = way.weight == way.rows
    return number(way.weight, places=1) + ("" if is_whole else f" in {count(way.rows, 'row')}")


def passes_at(scale: Scale) -> str:
    if scale.by_verdict:
        return "verdict"
    return f"{'≥' if scale.higher_is_better else '≤'} {number(scale.threshold, places=PLACES)}"


def shortfall(failed: Result, scale: Scale) -> str:
    """Return `0.1, needs ≥ 0.2` for a result that failed."""
    score = number(failed["score"], scale.threshold)
    if scale.by_verdict:
        is_graded = scale.metric and scale.span not in (None, 1)
        return f"failed, with {scale.metric} {score}" if is_graded else "failed"
    return f"{score}, needs {passes_at(scale)}"


def rule(gate: GateResult) -> str:
    """Return the rule as a suite spells it."""
    limit = f'"{gate.share}"' if gate.share else number(gate.limit, places=PLACES)
    return f"{gate.rule} = {limit}"


def subject(gate: GateResult) -> str:
    """Return what a gate is on: `tone`, or `tone in category=billing`."""
    return f"{gate.name} in {slice_name(gate.slice)}" if gate.slice else gate.name


def slice_name(column_and_value: Sequence[str]) -> str:
    return "=".join(shorten(each, 40) for each in column_and_value)


def measured(gate: GateResult) -> str:
    if gate.value is None:
        return gate.why_unmeasured or "not measured"
    value = (number if gate.unit == "rows" else fixed)(gate.value, gate.limit)
    return f"{value} ({number(gate.limit)} allowed)" if gate.share else value


def mean(figures: Figures) -> str:
    """Return `0.850`, and if errors have lowered it, `0.850 (observed 1.000)`."""
    is_other = figures.observed_mean not in (None, figures.mean)
    return fixed(figures.mean) + (f" (observed {fixed(figures.observed_mean)})" if is_other else "")


def verdict(summary: Summary) -> str:
    return {True: "Passed", False: "Failed", None: "Pending"}[summary.passed]


def grounds(summary: Summary) -> str:
    """Return, in a few words, why the verdict is what it is."""
    reasons = _reasons(summary) + (", in a partial run" if summary.partial else "")
    compared = summary.comparison
    if compared is None or "traffic" in summary.dataset:
        return reasons
    if compared.only_here:
        new = f"{count(compared.only_here, 'row')} not in the baseline"
        reasons += f"; {new}, {compared.only_here_failed:,} failing"
    elif any(gate.absent for gate in summary.gates):
        absent = f"the baseline has {compared.only_in_baseline:,} more"
        return f"{reasons}; {_rows_here(summary)}, and {absent}"
    if compared.only_in_baseline and not (summary.partial and summary.partial.leaves_out_rows):
        reasons += f"; {count(compared.only_in_baseline, 'row')} of the baseline absent"
    return reasons


def _rows_here(summary: Summary) -> str:
    """Return how a run's own rows fared, which a gate that also owes others does not show."""
    measures, rows = summary.measures.values(), count(summary.rows, "row")
    passed = min(each.passed for each in measures)
    is_exact = len(measures) == 1 or passed in (0, summary.rows)
    return f"{'' if is_exact else 'at most '}{passed:,} of its {rows} passed"


def _reasons(summary: Summary) -> str:
    if summary.passed is None:
        return "the run is still going"
    gates, failed = len(summary.gates), sum(not gate.passed for gate in summary.gates)
    if summary.passed:
        return f"{gates} of {count(gates, 'gate')} met"
    reasons = [f"{failed} of {count(gates, 'gate')} not met"] if failed else []
    if summary.problems:
        reasons.append(f"the run had {count(len(summary.problems), 'problem')}")
    return ", and ".join(reasons) or "nothing was measured"


def extent(summary: Summary, quote: Callable[[str], str] = str) -> str:
    """Return `4 rows of claims.jsonl`."""
    name = summary.dataset.get("name")
    rows = count(summary.rows, "row") + (f" of {quote(name)}" if name else "")
    trials = f"{summary.trials:,} trials each" if summary.trials > 1 else ""
    return ", ".join(filter(None, [rows, trials, window(summary)]))


def time_of(row: Json) -> str:
    """Return when a row of live traffic was graded, or nothing for any other."""
    time = row.get(GRADED_AT)
    return shorten(time[:16].replace("T", " ")) + " UTC" if isinstance(time, str) else ""


def window(summary: Summary) -> str:
    """Return `2027-01-03 18:00 to 2027-01-04 18:00 UTC`, for a run over traffic."""
    ends = summary.dataset.get("since"), summary.dataset.get("until")
    known = [re.sub(r"[^\d:-]", " ", end[:16]) for end in ends if end]
    return f"{' to '.join(known)} UTC" if known else ""


def origin(summary: Summary) -> dict[str, str]:
    """Return what is known of how a run was started, by the name that a report gives it."""
    known = {
        "label": summary.label,
        "time": summary.time and summary.time[:19].replace("T", " ") + " UTC",
        "commit": summary.commit and summary.commit[:12],
        "environment": summary.environment,
        "target": summary.target,
    }
    return {name: value for name, value in known.items() if value}


def spending(summary: Summary) -> list[str]:
    """Return `Target: 40 calls, 61.2 s (95% within 2.9 s), 52,000 tokens`, and the judge's."""
    lines = []
    for who, usage in summary.usage.items():
        parts = [count(usage.calls, "call")]
        if round(usage.seconds or 0, 1):
            tail = "" if usage.p95_seconds is None else f" (95% within {usage.p95_seconds:g} s)"
            parts.append(f"{number(usage.seconds, places=1)} s{tail}")
        if usage.tokens is not None:
            some = " from those that gave them" if usage.mean_tokens is None else ""
            parts.append(count(usage.tokens, "token") + some)
        lines.append(f"{who.capitalize()}: {', '.join(parts)}")
    return lines


def retries(summary: Summary) -> list[str]:
    regraded, calls = summary.retries.get("regraded"), summary.retries.get("target_calls")
    notes = [f"Graded {count(regraded, 'errored result')} again"] if regraded else []
    return notes + ([f"Repeated {count(calls, 'failed target call')}"] if calls else [])


def pairing(comparison: Comparison) -> str:
    """Return `98 rows paired, 2 only in this run`."""
    unpaired = {"this run": comparison.only_here, "the baseline": comparison.only_in_baseline}
    rest = (f"{rows:,} only in {where}" for where, rows in unpaired.items() if rows)
    return ", ".join([f"{count(comparison.paired, 'row')} paired", *rest])


def pending(summary: Summary) -> list[str]:
    """Return the lines that name an unfinished run and say how to finish it."""
    if not summary.pending:
        return []
    folder = display(summary.folder) if summary.folder else summary.pending["folder"]
    return [
        *(f"Run {run} of eval {summary.pending['eval_id']}" for run in summary.pending["run_ids"]),
        f"Get the results with: evalreg run --attach {shell_word(folder)}",
    ]
