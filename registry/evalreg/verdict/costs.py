"""What a run's calls took, in seconds and in tokens."""

import math
from array import array
from collections.abc import Sequence

from evalreg.store.figures import Usage


class Costs:
    """The seconds and the tokens of each call of one kind.

    A figure that a call did not give is NaN. A question with no answer has infinity for both,
    since nothing bounds what its answer would have taken.
    """

    def __init__(self) -> None:
        self.seconds, self.tokens = array("d"), array("d")

    def add(self, seconds: float | None, tokens: int | None) -> None:
        self.seconds.append(math.nan if seconds is None else round(seconds, 3))
        self.tokens.append(math.nan if tokens is None else tokens)

    def add_unanswered(self) -> None:
        self.seconds.append(math.inf)
        self.tokens.append(math.inf)

    def usage(self) -> Usage:
        unanswered = self.seconds.count(math.inf)
        calls = len(self.seconds) - unanswered
        seconds, tokens = (list(filter(math.isfinite, own)) for own in (self.seconds, self.tokens))
        return Usage(
            calls,
            round(math.fsum(seconds), 3) if seconds else None,
            int(sum(tokens)) if tokens else None,
            _p95(seconds, unanswered) if 0 < len(seconds) == calls else None,
            sum(tokens) / calls if 0 < len(tokens) == calls else None,
            unanswered,
        )


def _p95(seconds: Sequence[float], unanswered: int) -> float | None:
    """Return the shortest time within which 95% of the questions were answered, if any."""
    rank = math.ceil((len(seconds) + unanswered) * 95 / 100)
    return sorted(seconds)[rank - 1] if rank <= len(seconds) else None
