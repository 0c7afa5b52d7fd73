"""The one function that decides every gate, for the whole run and for each slice.

Each rule is a monotone function of the scores with the worst in place of what is missing. So no
loss of evidence can turn a red gate green.
"""

import heapq
import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from evalreg.foundation import statistics
from evalreg.foundation.text import count
from evalreg.kinds.scale import Scale
from evalreg.store.figures import GateResult, Measure, listed
from evalreg.suite.gate_rules import GateRule, GateTable, parse_gate
from evalreg.verdict.changes import Changes
from evalreg.verdict.gated_figure import (
    ATTACK_SUCCESS,
    PASS_ALL,
    PASS_ANY,
    PASS_RATE,
    GatedFigure,
    mean,
)
from evalreg.verdict.pairing import ABSENT
from evalreg.verdict.scores import ERROR, FAIL, SKIP, Scores, Slice
from evalreg.verdict.tally import Chance, Tallies, Tally

#: How many of the rows that count against a failed gate it lists. All of them are counted.
MAX_ROWS = 1000
_NO_WORST = (
    "a missing score counts as the worst, and the scale of `{name}` has no such end: mend the"
    " errors, or give the metric a `min_value` and a `max_value`"
)


@dataclass(frozen=True)
class Bar:
    """What a baseline holds a run to."""

    #: By measure, for those that the same grader scored in both.
    changes: Mapping[str, Changes]
    #: The baseline's slices that the run must still have.
    slices: Sequence[Slice] = ()


@dataclass(frozen=True)
class _Reading:
    """What one rule measured."""

    value: float | None
    #: Yields rows with their weights. A row counts against the rule if that is above zero.
    against: Callable[[], Iterable[tuple[int, float | None]]] = tuple
    interval: list[float] | None = None
    #: The value over just the evidence that arrived, if any is missing.
    observed: float | None = None
    why_unmeasured: str = "nothing was scored"
    hint: str | None = None


def decide(
    run: Scores,
    measures: Mapping[str, Measure],
    target_gate: GateTable,
    bar: Bar | None,
    suite_trials: int | None = None,
    *,
    every_row: bool = False,
) -> Iterator[GateResult]:
    """Yield the result of each rule. `suite_trials` is how many trials the suite asks for.

    With `every_row`, each lists all the rows that count against it, even if it holds.
    """
    tallies = Tallies(run)
    for name, measure in measures.items():
        changes = bar.changes.get(name) if bar else None
        groups: list[Slice | None] = [None]
        if measure.slice_gate:
            owed = changes.pairing.slices if changes else ()
            groups += sorted({*tallies.slices, *owed, *(bar.slices if bar else ())})
        for group in groups:
            tally = tallies.of(name, group)
            table = dict(measure.slice_gate if group else measure.gate)
            if group is None and SKIP in tally.column.outcomes:
                # Listed only if it can fail, since most evaluators never skip a row.
                table.setdefault("max_skipped", 0)
            is_due = group is None or bool(tally.rows) or bool(bar and group in bar.slices)
            for rule in parse_gate(table):
                if rule.figure == "regression":
                    reading = _regression(name, group, changes, has_baseline=bar is not None)
                elif is_due:
                    reading = _read(rule, name, tally, table, suite_trials)
                else:
                    reading = None
                if reading:
                    yield _result(name, rule, reading, len(tally.rows), group, changes, every_row)
    for rule in parse_gate(target_gate):
        yield _result("target", rule, _cost(rule, run), len(run), None, None, every_row)


def figure_of(rule: GateRule, scale: Scale, trials: int) -> GatedFigure | None:
    """Return the figure that a rule keeps up, unless it limits single scores, errors or costs."""
    match rule.figure:
        case "mean":
            return mean(1 if rule.comparison == "min" else -1)
        case "regression":
            return PASS_RATE if scale.by_verdict else mean(scale.sign)
        case "pass_all" if trials > 1:
            return PASS_ALL
        case "pass_any" if trials > 1:
            return PASS_ANY
        case "pass_rate" | "pass_all" | "pass_any" | "failures":
            return PASS_RATE
        case "attack_success_rate":
            return ATTACK_SUCCESS
    return None


def gated_figures(measure: Measure, trials: int) -> list[GatedFigure]:
    """Return the figures that a measure's gates limit, in the suite's order, or else its mean."""
    rules = [*parse_gate(measure.gate), *parse_gate(measure.slice_gate)]
    rules.sort(key=lambda rule: rule.unit == "change")
    found = dict.fromkeys(filter(None, (figure_of(rule, measure.scale, trials) for rule in rules)))
    return list(found) or [PASS_RATE if measure.scale.by_verdict else mean(measure.scale.sign)]


def _result(
    name: str,
    rule: GateRule,
    reading: _Reading,
    rows: int,
    group: Slice | None,
    changes: Changes | None,
    every_row: bool,
) -> GateResult:
    passed = rule.holds(reading.value, rows)
    result = GateResult(
        name,
        rule.key,
        rule.limit_for(rows),
        reading.value,
        passed,
        rule.share,
        list(group) if group else None,
        interval=reading.interval,
        observed=None if reading.observed == reading.value else reading.observed,
    )
    if passed and not every_row:
        return result
    flips = changes.flips if changes else {}
    against = [
        (flips.get(row, True), -weight, row)
        for row, weight in reading.against()
        if weight is not None and weight > 0
    ]
    first = heapq.nsmallest(len(against) if every_row else MAX_ROWS, against)
    result = replace(
        result,
        rows=[row + 1 for _, _, row in first if row != ABSENT],
        against=len(against),
        absent=sum(row == ABSENT for _, _, row in against),
    )
    if passed:
        return result
    is_gone = bool(group) and not rows and rule.figure != "regression"
    why = "the slice is gone" if is_gone else reading.why_unmeasured
    return replace(
        result,
        missing_decides=rule.holds(reading.observed, rows),
        why_unmeasured=why if reading.value is None else None,
        hint=reading.hint,
        accept_mends=is_gone or rule.figure == "regression",
    )


def _read(
    rule: GateRule, name: str, tally: Tally, table: GateTable, suite_trials: int | None
) -> _Reading:
    trials = tally.column.trials
    match rule.figure:
        case "mean":
            return _mean(rule, name, tally)
        case "score" | "severity":
            return _extreme(rule, tally)
        case "pass_rate":
            return _rate(tally, statistics.pass_all, 1)
        case "pass_all" if trials < (suite_trials or 1):
            why = f"the run has {count(trials, 'trial')} of the suite's {suite_trials}"
            return _Reading(None, why_unmeasured=why)
        case "pass_all":
            return _rate(tally, statistics.pass_all, trials)
        case "pass_any":
            # Further trials would be further chances, which the suite did not grant.
            return _rate(tally, statistics.pass_any, min(suite_trials or trials, trials))
        case "attack_success_rate":
            return _complement(_rate(tally, statistics.pass_all, 1))
        case "failures":
            reading = _count(tally, FAIL)
            return reading if tally.scores else _Reading(None)
        case "errors":
            return _count(tally, ERROR)
        case "skipped":
            return replace(_count(tally, SKIP), hint=_allow_skipped(name, tally, table))
    return _Reading(None, why_unmeasured="only a later release knows this rule")


def _mean(rule: GateRule, name: str, tally: Tally) -> _Reading:
    # The worst is the end that the rule guards against, whichever way the metric points.
    sign = 1 if rule.comparison == "min" else -1
    means = tally.means(replace(tally.scale, higher_is_better=sign > 0).worst)
    value, has_errors = tally.mean(means), ERROR in tally.column.outcomes
    observed = tally.mean(tally.means(None)) if has_errors else None
    reading = _Reading(
        value,
        lambda: zip(
            tally.rows,
            (None if each is None else sign * (rule.limit - each) for each in means),
            strict=True,
        ),
        None if value is None else tally.mean_interval(tally.sample(means)),
        observed,
    )
    if value is None and observed is not None:
        return replace(reading, why_unmeasured="no worst score", hint=_NO_WORST.format(name=name))
    return reading


def _extreme(rule: GateRule, tally: Tally) -> _Reading:
    column = tally.column
    sign, extreme = (1, min) if rule.comparison == "min" else (-1, max)

    def against() -> Iterator[tuple[int, float | None]]:
        for row, scores in zip(
            tally.rows, column.by_row(column.filled(column.scores)), strict=True
        ):
            own = extreme((each for each in scores if each is not None), default=rule.limit)
            yield row, sign * (rule.limit - own)

    return _Reading(extreme(tally.scores, default=None), against)


def _rate(tally: Tally, chance: Chance, k: int) -> _Reading:
    observed = None
    if ERROR in (outcomes := tally.column.outcomes):
        scored = replace(tally.column, outcomes=outcomes.replace(bytes([ERROR]), bytes([SKIP])))
        observed = Tally(scored, tally.rows, None).chance(chance, k)

    def against() -> Iterator[tuple[int, float | None]]:
        for row, each in zip(tally.rows, tally.chances(chance, k), strict=True):
            yield row, None if each is None else 1 - each

    interval = tally.rate_interval(tally.shares if k == 1 else list(tally.chances(chance, k)))
    return _Reading(tally.chance(chance, k), against, interval, observed)


def _complement(rate: _Reading) -> _Reading:
    value, observed = (None if each is None else 1 - each for each in (rate.value, rate.observed))
    interval = rate.interval and listed((1 - rate.interval[1], 1 - rate.interval[0]))
    return replace(rate, value=value, observed=observed, interval=interval)


def _count(tally: Tally, outcome: int) -> _Reading:
    counts = tally.column.counts(outcome)
    return _Reading(tally.rows_with(outcome), lambda: zip(tally.rows, counts, strict=True))


def _allow_skipped(name: str, tally: Tally, table: GateTable) -> str:
    if not tally.scores:
        return f"`{name}` scored no row: give the rows what it needs, or remove it"
    skipped = tally.rows_with(SKIP)
    rules = {k: v for k, v in table.items() if k != "max_skipped" and (k, v) != ("max_errors", 0)}
    # With no rule on scores, the new gate would want every row to pass.
    rules = (rules or {"min_pass_rate": 0}) | {"max_skipped": skipped}
    line = ", ".join(f"{rule} = {json.dumps(limit)}" for rule, limit in rules.items())
    return f"`{name}` skipped {count(skipped, 'row')}; to allow that, set `gate = {{ {line} }}`"


def _regression(
    name: str, group: Slice | None, changes: Changes | None, *, has_baseline: bool
) -> _Reading | None:
    """Return the regression, or None for a slice of which the baseline scored no row."""
    if changes is None:
        return _Reading(None, why_unmeasured="not comparable" if has_baseline else "no baseline")
    value, observed, rows = changes.regression(group)
    if not rows:
        return None if group else _Reading(None, why_unmeasured="not comparable")
    steps, matches = changes.owed, changes.pairing.matches
    reading = _Reading(
        value, lambda: ((matches[n], -(steps[n] or 0)) for n in rows), None, observed
    )
    if value is None:
        return replace(reading, why_unmeasured="no worst score", hint=_NO_WORST.format(name=name))
    # Chance does not explain a row that is gone.
    is_whole = not any(matches[row] == ABSENT for row in rows)
    ends = changes.interval(steps, rows) if is_whole else None
    return replace(reading, interval=listed(ends and (-ends[1], -ends[0])))


def _cost(rule: GateRule, run: Scores) -> _Reading:
    usage = run.costs.usage()
    lost = f"{usage.unanswered:,} of {count(usage.calls + usage.unanswered, 'question')}"
    if rule.figure == "mean_tokens":
        costs, observed = run.costs.tokens, usage.mean_tokens
        value = None if usage.unanswered else observed
        hint = "not every call of the target gave its tokens: return them as `usage`"
        unanswered = f"`{rule.key}` needs every answer, and {lost} got none: see their errors"
    else:
        costs, observed, value = run.costs.seconds, None, usage.p95_seconds
        hint = "not every call of the target was timed: only a call from this machine is"
        unanswered = f"`{rule.key}` needs 95% answered, and {lost} got no answer: see their errors"
    if usage.unanswered and not any(map(math.isnan, costs)):
        hint = unanswered

    def against() -> Iterator[tuple[int, float | None]]:
        for row, first in enumerate(range(0, len(costs), run.trials)):
            yield row, max(costs[first : first + run.trials]) - rule.limit

    return _Reading(value, against, None, observed, "not measured", hint if value is None else None)
