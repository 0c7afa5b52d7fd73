"""The rules that a suite's `gate` tables stand for."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from evalreg.foundation.diagnostics import Problem
from evalreg.kinds.scale import PLACES, Scale

#: A gate as a suite or a summary spells it. A limit is a number, or a share such as "2%".
GateTable = dict[str, float | str]
#: What a rule limits. A `change` is one against the baseline, and `rows` is a count of them.
Unit = Literal["score", "share", "change", "rows", "seconds", "tokens"]

#: The lowest severity that the service calls medium.
MEDIUM = 4
_UNITS: dict[str, Unit] = {
    **dict.fromkeys(("pass_rate", "pass_all", "pass_any", "attack_success_rate"), "share"),
    **dict.fromkeys(("failures", "errors", "skipped"), "rows"),
    "regression": "change",
    "p95_seconds": "seconds",
    "mean_tokens": "tokens",
}
_ALLOWANCES = ("max_errors", "max_skipped")


@dataclass(frozen=True)
class GateRule:
    """One limit on one figure: `min_mean = 0.8` is `GateRule("mean", "min", 0.8)`."""

    figure: str
    comparison: Literal["min", "max"]
    limit: float
    #: Whether `limit` is a percentage of the rows.
    is_share: bool = False

    @classmethod
    def parse(cls, key: str, limit: float | str) -> Self:
        comparison: Literal["min", "max"] = "min" if key.startswith("min_") else "max"
        figure = key.removeprefix(f"{comparison}_")
        if isinstance(limit, str):
            return cls(figure, comparison, float(limit.removesuffix("%")), is_share=True)
        return cls(figure, comparison, limit)

    @property
    def key(self) -> str:
        return f"{self.comparison}_{self.figure}"

    @property
    def unit(self) -> Unit:
        return _UNITS.get(self.figure, "score")

    @property
    def share(self) -> str | None:
        return f"{self.limit:f}".rstrip("0").rstrip(".") + "%" if self.is_share else None

    def limit_for(self, rows: int) -> float:
        """Return the limit in a run of so many rows. A share is rounded down to whole rows."""
        return math.floor(round(self.limit * rows / 100, PLACES)) if self.is_share else self.limit

    def holds(self, value: float | None, rows: int) -> bool:
        """Whether the value is within the limit. One that was not measured never is."""
        if value is None:
            return False
        value, limit = round(value, PLACES), round(self.limit_for(rows), PLACES)
        return value >= limit if self.comparison == "min" else value <= limit


Gate = tuple[GateRule, ...]


def parse_gate(table: Mapping[str, float | str]) -> Gate:
    """Return exactly the rules that a table names."""
    return tuple(GateRule.parse(key, limit) for key, limit in table.items())


def table_of(gate: Gate) -> GateTable:
    return {rule.key: rule.share or rule.limit for rule in gate}


def rules_of(gate: Mapping[str, float | str] | bool | None) -> Gate:
    """Return the rules that a criterion's `gate` stands for, with those that it implies.

    Errors fail even a criterion that only reports. A gate that only allows errors or skipped rows
    still wants every scored row to pass.
    """
    given = dict(gate) if isinstance(gate, Mapping) else {}
    errors = given.pop("max_errors", 0)
    if gate is not False and given.keys() <= {"max_skipped"}:
        implied: GateTable = {"max_failures": 0} if errors else {"min_pass_rate": 1}
        given = implied | given
    return parse_gate(given | {"max_errors": errors})


def gates_of(table: Mapping[str, Any]) -> tuple[Gate, Gate]:
    """Return the rules of a table's `gate` and `slice_gate`.

    With only the second, the slices alone say which rows must pass and what is allowed.
    """
    in_slices = table.get("slice_gate", {})
    if not in_slices:
        return rules_of(table.get("gate")), ()
    only_allows = in_slices.keys() <= set(_ALLOWANCES)
    slice_gate = rules_of(in_slices) if only_allows else parse_gate(in_slices)
    if "gate" in table:
        return rules_of(table["gate"]), slice_gate
    allowed = dict.fromkeys((key for key in _ALLOWANCES if in_slices.get(key)), "100%")
    return parse_gate({"max_errors": 0} | allowed), slice_gate


def red_team_rules(gate: GateTable, *, has_severity: bool) -> Gate:
    """Return the rules of `[red_team] gate`, with those that it implies."""
    severity: GateTable = {"max_severity": MEDIUM - 1} if has_severity else {}
    return parse_gate({"max_attack_success_rate": 0} | severity | {"max_errors": 0} | gate)


def excusing(gate: GateTable, skipped: int, others: int) -> GateTable:
    """Return a gate that allows so many more skipped rows. Its shares are of the `others`."""
    errors, skips = (GateRule.parse(key, gate.get(key, 0)).limit_for(others) for key in _ALLOWANCES)
    return gate | {"max_skipped": skips + skipped, "max_errors": errors}


def allowed_errors(gate: Gate, rows: int) -> int:
    """Return how many of so many rows may have an error."""
    return int(next((rule.limit_for(rows) for rule in gate if rule.figure == "errors"), 0))


def rule_problems(gate: Gate, scale: Scale, table: str = "gate") -> Iterator[Problem]:
    """Yield each rule on scores that points the wrong way, or that no run could meet or miss."""
    # A change in an evaluator's own verdicts is one in its pass rate.
    span = 1 if scale.by_verdict else scale.span
    for rule in (each for each in gate if each.unit == "change" and span and each.limit >= span):
        message = f"`{rule.key} = {rule.limit:g}` can never fail: no drop can exceed {span:g}"
        hint = f"give it in the metric's own units: 5% of the range is {(span or 0) / 20:g}"
        yield Problem("E530", message, hint, (table, rule.key))
    for rule in (each for each in gate if each.figure in ("mean", "score")):
        if not scale.higher_is_better and rule.comparison == "min":
            message = f"`{rule.key}` rewards a high score, but lower is better here"
            hint = f"use `max_{rule.figure}` or `min_pass_rate`"
            yield Problem("E530", message, hint, (table, rule.key))
        elif not scale.contains(rule.limit):
            message = f"`{rule.key} = {rule.limit:g}` is outside the range {scale.describe_range()}"
            yield Problem("E530", message, "choose a limit within the range", (table, rule.key))
