"""A composite's result on each row, from the results of its parts."""

import math
from collections.abc import Mapping, Sequence

from evalreg.kinds.scale import Scale
from evalreg.store.result import Result, errored, outcome_of, scored, skipped
from evalreg.suite.spec import Composite


def combine(
    composite: Composite, scales: Mapping[str, Scale], columns: Mapping[str, Sequence[Result]]
) -> list[Result]:
    # Equal scores share one `Result` object, so most rows repeat an earlier combination.
    known: dict[tuple[int, ...], Result] = {}
    combined = []
    for parts in zip(*(columns[name] for name in composite.weights), strict=True):
        key = tuple(map(id, parts))
        if key not in known:
            known[key] = _weigh(composite, scales, dict(zip(composite.weights, parts, strict=True)))
        combined.append(known[key])
    return combined


def _weigh(composite: Composite, scales: Mapping[str, Scale], parts: dict[str, Result]) -> Result:
    """Return the weighted mean. A mean of only some parts would be another measure."""
    shares, missing = [], None
    for name, result in parts.items():
        if (score := result["score"]) is not None:
            unit = scales[name].unit(score, bool(result["passed"]))
            shares.append(composite.weights[name] * unit)
        elif outcome_of(result) == "error":
            return errored(f"its part `{name}` has an error")
        else:
            missing = missing or name
    if missing:
        return skipped(f"its part `{missing}` was skipped")
    return scored(composite.scale, min(round(math.fsum(shares), 12), 1.0))
