"""A label: what one or several raters said of a row, in the words that teams use."""

import math
import re
from typing import NamedTuple

from evalreg.datasets import cells
from evalreg.kinds.scale import PLACES, Scale

#: One rater's verdict or score.
Rating = bool | float

_PASS_AND_FAIL = [
    ("pass", "fail"),
    ("passed", "failed"),
    ("y", "n"),
    ("correct", "incorrect"),
    ("right", "wrong"),
    ("accept", "reject"),
    ("accepted", "rejected"),
    ("thumbsup", "thumbsdown"),
    ("thumbup", "thumbdown"),
    ("up", "down"),
    ("👍", "👎"),
    ("✅", "❌"),
    ("✓", "✗"),
    ("✔", "✘"),
]
_WORDS = {word: word == pair[0] for pair in _PASS_AND_FAIL for word in pair}
#: What joins the words of `thumbs up`, and an emoji's skin tone and style.
_ORNAMENT = re.compile("[\\s_:\ufe0f\U0001f3fb-\U0001f3ff]|(?<=[bs])-")


class Label(NamedTuple):
    """A row's label. If its raters are tied, it has no verdict."""

    passed: bool | None
    #: The mean of the ratings, if all are numbers.
    number: float | None
    ratings: tuple[Rating, ...]

    @property
    def word(self) -> str:
        return "pass" if self.passed else "fail"


class UnreadableLabelError(Exception):
    """A value is no label. The argument says why."""


def read_ratings(value: object, scale: Scale) -> tuple[Rating, ...]:
    """Return the ratings that a value gives: one, a list's, or none if it is empty."""
    given = value if isinstance(value, list) else [value]
    return tuple(each for each in (_rating(one, scale) for one in given) if each is not None)


def label_of(ratings: tuple[Rating, ...], scale: Scale) -> Label:
    """Return the mean of scores, or else the majority of verdicts, which may be written 1 and 0."""
    are_scores = bool not in map(type, ratings)
    # Rounded, so that two means which are equal are a tie when they are ranked.
    mean = round(math.fsum(ratings) / len(ratings), PLACES) if are_scores else None
    are_votes = (scale.low, scale.high) == (0, 1) and {*ratings} <= {0, 1}
    if mean is not None and not are_votes:
        return Label(scale.passes(mean), mean, ratings)
    lead = sum(1 if verdict_of(each, scale) else -1 for each in ratings)
    return Label(lead > 0 if lead else None, mean, ratings)


def verdict_of(rating: Rating, scale: Scale) -> bool:
    return rating if isinstance(rating, bool) else scale.passes(rating)


def _rating(value: object, scale: Scale) -> Rating | None:
    if isinstance(value, str):
        if cells.is_missing(value):
            return None
        word = _ORNAMENT.sub("", value.lower())
        value = _WORDS[word] if word in _WORDS else cells.typed(value, ("number", "boolean"), ",")
    if value is None or isinstance(value, bool):
        return value
    if not isinstance(value, int | float):
        raise UnreadableLabelError("is no verdict and no number")
    if scale.by_verdict:
        return _bit(value, scale)
    if not scale.contains(value) or abs(value) > 1e100:
        raise UnreadableLabelError(f"is outside the range {scale.describe_range()}")
    return float(value)


def _bit(number: float, scale: Scale) -> bool:
    """Return the verdict that a number gives for an evaluator that only passes or fails a row."""
    if number not in (0, 1) or scale.high not in (1, None):
        raise UnreadableLabelError("is a number, and the evaluator has no threshold to judge it by")
    if not scale.higher_is_better:
        raise UnreadableLabelError("could be a verdict, or the evaluator's score, where 1 is harm")
    return number == 1
