"""The threshold that would agree best with the labels, judged on rows that did not choose it."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import astuple, dataclass

from evalreg.evidence.agreement import MIN_LABELS, Agreement, Confusion, kappa
from evalreg.kinds.scale import PLACES, Scale

FOLDS = 5
#: With more distinct scores than this, evenly spaced ones are tried.
_CANDIDATES = 500

_Scores = Sequence[float]


@dataclass(frozen=True)
class BestThreshold:
    """The threshold with the highest kappa on all rows, and what choosing one that way is worth.

    For `held_out`, each fifth of the rows is judged by the threshold that the others chose.
    """

    threshold: float
    held_out: Agreement


def best_threshold(
    on_pass: _Scores, on_fail: _Scores, scale: Scale, now: Confusion
) -> BestThreshold | None:
    """Search the scores of the rows labelled `pass` and `fail`. The labels keep their verdicts."""
    if scale.by_verdict or scale.threshold is None or min(len(on_pass), len(on_fail)) < MIN_LABELS:
        return None
    # With this sign, a higher score is always the better one.
    sign = 1 if scale.higher_is_better else -1
    passes, fails = ([sign * score for score in scores] for scores in (on_pass, on_fail))
    current = sign * scale.threshold
    distinct = sorted({*passes, *fails})[1:]
    spaced = distinct[:: len(distinct) // _CANDIDATES + 1]
    # Of thresholds that agree equally well, the nearest to the present one is taken.
    candidates = sorted({current, *spaced}, key=lambda each: (abs(each - current), each))
    held_out = [(0, 0, 0, 0, now.errors_on_pass, now.errors_on_fail)]
    for fold in range(FOLDS):
        chosen = _best(candidates, _without(passes, fold), _without(fails, fold))
        own = _at(chosen, sorted(passes[fold::FOLDS]), sorted(fails[fold::FOLDS]))
        held_out.append(astuple(own))
    counts = Confusion(*map(sum, zip(*held_out, strict=True)))
    best = _best(candidates, sorted(passes), sorted(fails))
    return BestThreshold(sign * best + 0.0, Agreement.of(counts))


def _without(scores: list[float], fold: int) -> list[float]:
    rest = scores.copy()
    del rest[fold::FOLDS]
    return sorted(rest)


def _best(candidates: _Scores, passes: _Scores, fails: _Scores) -> float:
    return max(candidates, key=lambda each: kappa(_at(each, passes, fails)))


def _at(threshold: float, passes: _Scores, fails: _Scores) -> Confusion:
    """Return the matrix at a threshold, from the sorted scores of each class."""
    cut = threshold - 10**-PLACES / 2
    false_fail, true_fail = bisect_left(passes, cut), bisect_left(fails, cut)
    return Confusion(len(passes) - false_fail, false_fail, len(fails) - true_fail, true_fail)
