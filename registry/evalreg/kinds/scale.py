"""What a score means: its range, its direction and the point at which it passes."""

from dataclasses import dataclass

from evalreg.definition import Json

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
            if boolean or metric.get("type") == "ordinal":
                # The whole step that decides the same rows: 3 of 1 to 5, and 3 of 0 to 7 downwards.
                threshold = int(-(-threshold // 1) if higher_is_better else threshold // 1)
                threshold = 0.5 if not boolean and (low, high) == (0, 1) else threshold
        return cls(name, low, high, higher_is_better, threshold)

    def contains(self, score: float) -> bool:
        rounded = round(score, PLACES)
        return (self.low is None or rounded >= self.low) and (
            self.high is None or rounded <= self.high
        )

    def passes(self, score: float) -> bool:
        if self.threshold is None:
            raise ValueError("a scale without a threshold gives no verdict")
        score, threshold = round(score, PLACES), round(self.threshold, PLACES)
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
