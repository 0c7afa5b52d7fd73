"""What a score means: its range, its direction and the point at which it passes."""

import math
from dataclasses import dataclass

from evalreg.foundation.definition import Json

#: Scores are rounded to this many places before any comparison: ten times 0.8 must reach 8.
PLACES = 9


@dataclass(frozen=True)
class Scale:
    """How to read one metric.

    With `by_verdict`, the evaluator's own `passed` decides and `threshold` is unused. A `metric`
    of None stands for all of an evaluator's metrics, each of which must then pass.
    """

    metric: str | None = None
    low: float | None = None
    high: float | None = None
    higher_is_better: bool = True
    threshold: float | None = None
    by_verdict: bool = False

    @classmethod
    def of(cls, name: str, metric: Json) -> "Scale":
        """Read a declared metric. With no threshold of its own, it passes from the middle on."""
        boolean = metric.get("type") == "boolean"
        low, high = (0, 1) if boolean else (metric.get("min_value"), metric.get("max_value"))
        higher_is_better = metric.get("desirable_direction") != "decrease"
        threshold = metric.get("threshold")
        if threshold is None and low is not None and high is not None:
            threshold = (low + high) / 2
            if boolean or (metric.get("type") == "ordinal" and high - low > 1):
                # The whole step that decides the same rows: 3 of 1 to 5, and 3 of 0 to 7 downwards.
                threshold = math.ceil(threshold) if higher_is_better else math.floor(threshold)
        return cls(name, low, high, higher_is_better, threshold)

    @property
    def sign(self) -> int:
        """What to multiply a score by, so that more is better."""
        return 1 if self.higher_is_better else -1

    @property
    def worst(self) -> float:
        """The worst score there can be. It is infinite if the scale has no such end."""
        end = self.low if self.higher_is_better else self.high
        return -self.sign * math.inf if end is None else end

    @property
    def has_range(self) -> bool:
        return self.low is not None and self.high is not None

    @property
    def span(self) -> float | None:
        return None if self.low is None or self.high is None else self.high - self.low

    def contains(self, score: float) -> bool:
        low = -math.inf if self.low is None else self.low
        high = math.inf if self.high is None else self.high
        return low <= score <= high or low <= round(score, PLACES) <= high

    def passes(self, score: float) -> bool:
        if self.threshold is None:
            raise ValueError("a scale without a threshold gives no verdict")
        threshold = self.threshold
        # Rounding is slow, and can only matter this close to the threshold.
        if abs(score - threshold) < 10 ** (1 - PLACES):
            score, threshold = round(score, PLACES), round(threshold, PLACES)
        return score >= threshold if self.higher_is_better else score <= threshold

    def unit(self, score: float, passed: bool) -> float:
        """Return the score on 0 (worst) to 1 (best). Without a range, that is its verdict."""
        if self.by_verdict or self.low is None or self.high is None or self.low == self.high:
            return float(passed)
        share = (score - self.low) / (self.high - self.low)
        return share if self.higher_is_better else 1 - share

    def describe_range(self) -> str:
        low = "any" if self.low is None else f"{self.low:g}"
        return f"{low} to {'any' if self.high is None else f'{self.high:g}'}"
