"""How one measure's scores are spread, counted as they stream by."""

import math
from dataclasses import dataclass

from evalreg.kinds.scale import PLACES
from evalreg.reports.wording import number
from evalreg.store.figures import Measure

BINS = 20
#: How many scores are kept with their bins. Most measures repeat a few scores.
_REMEMBERED = 1024


@dataclass(frozen=True)
class HistogramBar:
    """The results whose scores fall in one range. `view` selects their rows."""

    label: str
    failed: int
    passed: int
    view: dict[str, object]


@dataclass(frozen=True)
class Chart:
    """A histogram. Positions, in `ticks` and `threshold`, run from 0 at the left to 1."""

    bars: list[HistogramBar]
    ticks: list[tuple[float, str]]
    threshold: float | None = None

    @property
    def tallest(self) -> int:
        return max(1, *(bar.failed + bar.passed for bar in self.bars))


class Distribution:
    """Counts one measure's scores in bins."""

    def __init__(self, measure: Measure) -> None:
        self._measure = measure
        scale = measure.scale
        # If the metric declares no range, the scores and the threshold span the axis.
        known = (scale.low, scale.high, measure.min, measure.max, scale.threshold)
        ends = [end for end in known if end is not None] or [0]
        self._low = min(ends)
        self._span = max(ends) - self._low or 1
        self._nudge = 10**-PLACES if scale.higher_is_better else -(10**-PLACES)
        self._counts = [[0, 0] for _ in range(BINS)]
        self._extremes = [[math.inf, -math.inf] for _ in range(BINS)]
        self._bins: dict[float, int] = {}
        self._whole = self._span <= BINS / 2 and self._low % 1 == self._span % 1 == 0

    def add(self, score: float, passed: bool) -> None:
        if (index := self._bins.get(score)) is None:
            index = self._place(score)
        self._counts[index][passed] += 1

    def _place(self, score: float) -> int:
        """Return the bin of a score that may be new, and take note of that score."""
        index = self._bin(score)
        if len(self._bins) < _REMEMBERED:
            self._bins[score] = index
        extremes = self._extremes[index]
        if not extremes[0] <= score <= extremes[1]:
            extremes[:] = min(score, extremes[0]), max(score, extremes[1])
        if score % 1:
            self._whole = False
        return index

    def chart(self) -> Chart:
        if self._measure.scale.by_verdict:
            failed, passed = map(sum, zip(*self._counts, strict=True))
            bars = [
                HistogramBar("fail", failed, 0, {"show": "fail"}),
                HistogramBar("pass", 0, passed, {"show": "pass"}),
            ]
            return Chart(bars, _centred(bars))
        return self._steps() if self._whole else self._ranges()

    def _steps(self) -> Chart:
        """Return a bar for each whole score, with the threshold between two bars."""
        scale = self._measure.scale
        steps = [self._low + step for step in range(int(self._span) + 1)]
        bars = [self._bar(number(step), self._bin(step)) for step in steps]
        on_the_left = sum(scale.passes(step) != scale.higher_is_better for step in steps)
        return Chart(bars, _centred(bars), on_the_left / len(bars))

    def _ranges(self) -> Chart:
        edges = [number(self._low + self._span * index / BINS) for index in range(BINS + 1)]
        bars = [self._bar(f"{edges[index]} to {edges[index + 1]}", index) for index in range(BINS)]
        ticks = [(index / BINS, edges[index]) for index in range(0, BINS + 1, BINS // 4)]
        threshold = self._measure.scale.threshold or 0
        return Chart(bars, ticks, (threshold - self._low) / self._span)

    def _bar(self, label: str, index: int) -> HistogramBar:
        (failed, passed), (lowest, highest) = self._counts[index], self._extremes[index]
        return HistogramBar(label, failed, passed, {"from": lowest, "to": highest})

    def _bin(self, score: float) -> int:
        """Return a score's bin. On an edge it goes to the better side, as on the threshold."""
        index = int((score - self._low) / self._span * BINS + self._nudge)
        return index if 0 <= index < BINS else min(max(index, 0), BINS - 1)


def _centred(bars: list[HistogramBar]) -> list[tuple[float, str]]:
    return [((index + 0.5) / len(bars), bar.label) for index, bar in enumerate(bars)]
