"""From figures to a verdict."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from evalreg.diagnostics import Problem
from evalreg.kinds.scale import PLACES, Scale
from evalreg.suites.summary import GateResult, Summary


def rules_of(gate: Mapping[str, float] | bool | None) -> dict[str, float]:
    """Return the rules that a suite's `gate` value stands for.

    Errors fail even a measure that only reports. A gate that sets nothing but `max_errors` still
    wants every scored row to pass.
    """
    given = dict(gate) if isinstance(gate, Mapping) else {}
    errors = given.pop("max_errors", 0)
    if gate is not False and not given:
        given = {"max_failures": 0} if errors else {"min_pass_rate": 1}
    return {**given, "max_errors": errors}


def rule_problems(rules: Mapping[str, float], scale: Scale) -> Iterator[Problem]:
    """Yield each score rule that points the wrong way, or that no run could meet."""
    for rule in ("min_mean", "max_mean", "min_score", "max_score"):
        if rule not in rules:
            continue
        if not scale.higher_is_better and rule.startswith("min_"):
            message = f"`{rule}` rewards a high score, but lower is better here"
            hint = f"use `{rule.replace('min_', 'max_')}` or `min_pass_rate`"
            yield Problem("E530", message, hint, ("gate", rule))
        elif not scale.contains(rules[rule]):
            message = f"`{rule} = {rules[rule]:g}` is outside the range {scale.describe_range()}"
            yield Problem("E530", message, "choose a limit within the range", ("gate", rule))


def decide(summary: Summary) -> Summary:
    """Return the summary with its gates applied and its verdict set."""
    gates = [
        GateResult(name, rule, limit, values[rule], _holds(rule, limit, values[rule]))
        for name, rules, values in _gated(summary)
        for rule, limit in rules.items()
    ]
    passed = bool(summary.rows and gates) and not summary.problems and all(g.passed for g in gates)
    return replace(summary, gates=gates, passed=passed)


def _gated(summary: Summary) -> Iterator[tuple[str, dict[str, float], dict[str, float | None]]]:
    changes = summary.comparison.changes if summary.comparison else {}
    for name, measure in summary.measures.items():
        yield (
            name,
            measure.gate,
            {
                "min_mean": measure.mean,
                "max_mean": measure.mean,
                "min_pass_rate": measure.pass_rate,
                "min_score": measure.min,
                "max_score": measure.max,
                "max_regression": changes[name].regression if name in changes else None,
                "max_failures": measure.failed if measure.passed + measure.failed else None,
                "max_errors": measure.errored,
            },
        )
    if red_team := summary.red_team:
        yield (
            "red_team",
            red_team.gate,
            {
                "max_attack_success_rate": red_team.attack_success_rate,
                "max_severity": red_team.max_severity,
                "max_errors": red_team.errored,
            },
        )


def _holds(rule: str, limit: float, value: float | None) -> bool:
    if value is None:
        return False
    value, limit = round(value, PLACES), round(limit, PLACES)
    return value >= limit if rule.startswith("min_") else value <= limit
