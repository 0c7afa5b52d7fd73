"""How far an evaluator's verdicts agree with labels. Every interval is at 95%."""

import math
from dataclasses import dataclass

from evalreg.foundation.statistics import Z, wilson

#: The fewest labels that a figure may rest on: of each class for kappa, and of its own for a rate.
MIN_LABELS = 10


@dataclass(frozen=True)
class Confusion:
    """The labelled rows, by label and verdict. A false pass is a row that is labelled `fail`.

    A row that got no verdict, through an error or a skip, counts in every figure as a wrong one.
    """

    true_pass: int = 0
    false_fail: int = 0
    false_pass: int = 0
    true_fail: int = 0
    errors_on_pass: int = 0
    errors_on_fail: int = 0

    @property
    def by_label(self) -> dict[str, tuple[int, int, int]]:
        """For each label, how many rows passed, failed and got no verdict."""
        return {
            "pass": (self.true_pass, self.false_fail, self.errors_on_pass),
            "fail": (self.false_pass, self.true_fail, self.errors_on_fail),
        }

    @property
    def labelled_pass(self) -> int:
        return self.true_pass + self.false_fail + self.errors_on_pass

    @property
    def labelled_fail(self) -> int:
        return self.true_fail + self.false_pass + self.errors_on_fail

    @property
    def rows(self) -> int:
        return self.labelled_pass + self.labelled_fail

    @property
    def agreed(self) -> int:
        return self.true_pass + self.true_fail

    @property
    def errors(self) -> int:
        return self.errors_on_pass + self.errors_on_fail

    @property
    def needed(self) -> dict[str, int]:
        """How many more labels each class needs, if it has too few."""
        counts = {"pass": self.labelled_pass, "fail": self.labelled_fail}
        return {name: MIN_LABELS - count for name, count in counts.items() if count < MIN_LABELS}

    @property
    def has_one_verdict(self) -> bool:
        """Whether the evaluator never passed a row, or never failed one."""
        return not (self.true_pass + self.false_pass and self.true_fail + self.false_fail)


@dataclass(frozen=True)
class Agreement:
    """The figures that follow from a confusion matrix. One that has too few labels is None."""

    confusion: Confusion
    accuracy: float | None
    accuracy_interval: list[float] | None
    #: The share of rows labelled `pass` that the evaluator passes, and the same for `fail`.
    tpr: float | None
    tpr_interval: list[float] | None
    tnr: float | None
    tnr_interval: list[float] | None
    kappa: float | None
    kappa_interval: list[float] | None

    @staticmethod
    def of(counts: Confusion) -> "Agreement":
        has_both = not counts.needed
        return Agreement(
            counts,
            *_share(counts.agreed, counts.rows),
            *_share(counts.true_pass, counts.labelled_pass),
            *_share(counts.true_fail, counts.labelled_fail),
            kappa(counts) if has_both else None,
            _kappa_interval(counts) if has_both else None,
        )

    def of_always_passing(self) -> "Agreement":
        """Return what an evaluator that passes every row would score on these labels."""
        counts = self.confusion
        return self.of(Confusion(true_pass=counts.labelled_pass, false_pass=counts.labelled_fail))


def kappa(counts: Confusion) -> float:
    """Return Cohen's kappa. Both classes must have a label."""
    passes, fails = counts.labelled_pass, counts.labelled_fail
    called_pass = counts.true_pass + fails - counts.true_fail
    beyond_chance = counts.true_pass * fails - (fails - counts.true_fail) * passes
    return 2 * beyond_chance / (called_pass * fails + (counts.rows - called_pass) * passes)


def _kappa_interval(counts: Confusion) -> list[float]:
    """Return the large-sample interval of Fleiss, Cohen and Everitt."""
    rows, value = counts.rows, kappa(counts)
    labelled = (counts.labelled_pass / rows, counts.labelled_fail / rows)
    right = (counts.true_pass / rows, counts.true_fail / rows)
    wrong = (labelled[0] - right[0], labelled[1] - right[1])
    called = (right[0] + wrong[1], right[1] + wrong[0])
    chance = labelled[0] * called[0] + labelled[1] * called[1]
    if counts.agreed == rows:
        # The formula would claim certainty, so the doubt is taken from the accuracy's interval.
        return [max((wilson(rows, rows)[0] - chance) / (1 - chance), -1), 1.0]
    spread = -((value - chance * (1 - value)) ** 2)
    for own, other in ((0, 1), (1, 0)):
        spread += right[own] * (1 - (labelled[own] + called[own]) * (1 - value)) ** 2
        spread += wrong[own] * ((called[own] + labelled[other]) * (1 - value)) ** 2
    margin = Z * math.sqrt(max(round(spread, 12), 0) / rows) / (1 - chance)
    return [max(value - margin, -1), min(value + margin, 1)]


def _share(part: int, whole: int) -> tuple[float | None, list[float] | None]:
    if whole < MIN_LABELS:
        return None, None
    return part / whole, list(wilson(part, whole))


def corrected_rate(rate: float, rows: int, counts: Confusion) -> tuple[float, list[float]] | None:
    """Return a pass rate over `rows` without the evaluator's known errors, and its interval.

    This is Rogan and Gladen's estimate with the interval of Lee et al. Rows with no verdict are
    left out. Returns None if the labels are too few, or the evaluator is no better than chance.
    """
    passes = counts.true_pass + counts.false_fail
    fails = counts.true_fail + counts.false_pass
    if min(passes, fails) < MIN_LABELS:
        return None
    tpr, tnr = counts.true_pass / passes, counts.true_fail / fails
    # The interval is taken with a few passes and failures added to each of the three samples.
    padded_rows = rows + Z * Z
    padded_rate = (rate * rows + Z * Z / 2) / padded_rows
    padded_tpr = (counts.true_pass + 1) / (passes + 2)
    padded_tnr = (counts.true_fail + 1) / (fails + 2)
    gain = padded_tpr + padded_tnr - 1
    if min(gain, tpr + tnr - 1) <= 0:
        return None
    centre = (padded_rate + padded_tnr - 1) / gain
    tpr_variance = padded_tpr * (1 - padded_tpr) / (passes + 2)
    tnr_variance = padded_tnr * (1 - padded_tnr) / (fails + 2)
    variance = padded_rate * (1 - padded_rate) / padded_rows
    variance += (1 - centre) ** 2 * tnr_variance + centre**2 * tpr_variance
    centre += 2 * Z * Z * (centre * tpr_variance - (1 - centre) * tnr_variance)
    margin = Z * math.sqrt(variance) / gain
    estimate = _clipped((rate + tnr - 1) / (tpr + tnr - 1))
    return estimate, [_clipped(centre - margin), _clipped(centre + margin)]


def _clipped(share: float) -> float:
    return min(max(share, 0.0), 1.0)
