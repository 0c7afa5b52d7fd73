"""Means, shares and changes, and how sure each is. Every interval is at 95%."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

Interval = tuple[float, float]

#: The 97.5% point of the normal distribution.
Z = 1.959963984540054
#: That of Student's t, for the degrees of freedom at which the series in `student_t` is poor.
_FEW = (12.706205, 4.302653, 3.182446, 2.776445, 2.570582, 2.446912, 2.364624, 2.306004, 2.262157)

#: Scatter that is added for the rare bad row that a small sample is likely to have missed.
_UNSEEN = 0.1


@dataclass(slots=True)
class Sample:
    """The running sums of values that come in clusters. A value on its own is a cluster of one.

    Values in one cluster are related, so they say less than as many independent ones would.
    """

    size: int = 0
    clusters: int = 0
    #: The sums are of distances from this, so that large values lose no precision.
    _origin: float = 0.0
    _total: float = 0.0
    #: Over the clusters: total times total, total times size, and size times size.
    _squares: float = 0.0
    _products: float = 0.0
    _sizes: float = 0.0

    def extend(self, values: Sequence[float]) -> None:
        """Add values that are independent of all others."""
        if not values:
            return
        origin = self._origin if self.size else _origin_for(values[0])
        distances = [value - origin for value in values] if origin else values
        total = sum(distances)
        self._origin = origin
        self.size += len(values)
        self.clusters += len(values)
        self._total += total
        self._squares += math.hypot(*distances) ** 2
        self._products += total
        self._sizes += len(values)

    def add_cluster(self, total: float, size: int) -> None:
        """Add a whole cluster of `size` values that sum to `total`."""
        if not self.size:
            self._origin = _origin_for(total / size)
        distance = total - size * self._origin
        self.size += size
        self.clusters += 1
        self._total += distance
        self._squares += distance * distance
        self._products += distance * size
        self._sizes += size * size

    @property
    def mean(self) -> float:
        return self._origin + self._total / self.size

    @property
    def scatter(self) -> float:
        """The sum of squares of each cluster's summed distances from the mean."""
        shift = self._total / self.size
        scatter = self._squares - 2 * shift * self._products + shift * shift * self._sizes
        # What is left of equal values is rounding.
        return scatter if scatter > max(1e-12 * self._squares, 1e-20) else 0.0

    @property
    def standard_error(self) -> float | None:
        """The cluster-robust standard error of the mean. One cluster has none."""
        if self.clusters < 2:
            return None
        return math.sqrt(self.scatter * self.clusters / (self.clusters - 1)) / self.size


def _origin_for(first: float) -> float:
    """Return what to measure from. Zero saves a pass over the values, and does for small ones."""
    return first if abs(first) > 10 else 0


def wilson(successes: float, size: float, critical: float = Z) -> Interval:
    """Return Wilson's interval for a share of independent tries. `size` must be above 0."""
    square = critical * critical
    centre = successes + square / 2
    margin = critical * math.sqrt(max(successes * (size - successes), 0) / size + square / 4)
    return max((centre - margin) / (size + square), 0), min((centre + margin) / (size + square), 1)


def t_interval(sample: Sample) -> Interval | None:
    """Return Student's interval for the mean, by clusters. One cluster has none."""
    if (error := sample.standard_error) is None:
        return None
    margin = student_t(sample.clusters - 1) * error
    return sample.mean - margin, sample.mean + margin


def share_interval(sample: Sample, low: float = 0, high: float = 1) -> Interval:
    """Return Wilson's interval for the mean of values that lie from `low` to `high`.

    It is taken at the number of independent passes and failures that would vary as little as the
    sample does. If the sample does not vary at all, each cluster counts as one.
    """
    span = high - low
    share = min(max((sample.mean - low) / span, 0), 1)
    size, critical = float(sample.clusters), Z
    if sample.scatter and 0 < share < 1:
        widest = size * share * (1 - share)
        found = sample.scatter * (sample.clusters / sample.size / span) ** 2
        size *= (widest + _UNSEEN) / (found + _UNSEEN)
        if not math.isclose(size, sample.clusters):
            size *= (sample.clusters - 1) / sample.clusters
            critical = student_t(sample.clusters - 1)
    start, end = wilson(share * size, size, critical)
    return low + start * span, low + end * span


def paired_interval(changes: Sample, step: float) -> Interval | None:
    """Return Bonett and Price's interval for the mean change of pass-or-fail scores.

    It adds one cluster that rose by `step` and one that fell by it, so it has a width even if
    nothing changed. One cluster has no interval.
    """
    if changes.clusters < 2:
        return None
    padded, size = replace(changes), round(changes.size / changes.clusters)
    padded.add_cluster(step * size, size)
    padded.add_cluster(-step * size, size)
    critical = Z if changes.size == changes.clusters else student_t(changes.clusters - 1)
    margin = critical * math.sqrt(padded.scatter) / padded.size
    return min(padded.mean - margin, changes.mean), max(padded.mean + margin, changes.mean)


def mcnemar(broke: int, fixed: int) -> float:
    """Return the exact two-sided chance of flips this lopsided, if neither way is likelier."""
    flips = broke + fixed
    scale = math.lgamma(flips + 1) - flips * math.log(2)
    tail = math.fsum(
        math.exp(scale - math.lgamma(k + 1) - math.lgamma(flips - k + 1))
        for k in range(min(broke, fixed) + 1)
    )
    return min(2 * tail, 1.0)


def pass_all(passes: int, trials: int, k: int) -> float:
    """Return pass^k: the chance that k of a row's trials, drawn at random, all pass."""
    return math.comb(passes, k) / math.comb(trials, k)


def pass_any(passes: int, trials: int, k: int) -> float:
    """Return pass@k: the chance that any of k of a row's trials, drawn at random, passes."""
    return 1 - pass_all(trials - passes, trials, k)


def student_t(freedom: int) -> float:
    """Return the 97.5% point of Student's t."""
    if freedom <= len(_FEW):
        return _FEW[freedom - 1]
    # The Cornish-Fisher expansion around the normal distribution is right to four places.
    terms = (
        Z,
        (Z**3 + Z) / 4,
        (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96,
        (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384,
        (79 * Z**9 + 776 * Z**7 + 1482 * Z**5 - 1920 * Z**3 - 945 * Z) / 92160,
    )
    return math.fsum(term / freedom**power for power, term in enumerate(terms))
