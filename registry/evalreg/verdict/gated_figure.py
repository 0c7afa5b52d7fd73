"""A figure that a gate limits, and that trends and rankings therefore go by."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from evalreg.foundation import statistics
from evalreg.store.figures import Figures, listed, tidy
from evalreg.store.grader import Grader, is_same_grader
from evalreg.store.summary import Summary
from evalreg.verdict.scores import Values
from evalreg.verdict.tally import Chance, Tally


@dataclass(frozen=True)
class GatedFigure:
    """A mean over the rows: of their scores or, with `chance`, of their chances to pass."""

    title: str
    chance: Chance | None = None
    #: Whether it is over all of a row's trials at once, so that their number changes its meaning.
    spans_trials: bool = False
    #: -1 if less is better.
    sign: int = 1

    @property
    def is_rate(self) -> bool:
        return self.chance is not None

    def trials_in(self, run: Summary) -> int:
        """Return how many trials it is over. Extra ones are no further chances to pass."""
        if self.chance is statistics.pass_any:
            return min(run.suite_trials or run.trials, run.trials)
        return run.trials if self.spans_trials else 1

    def named(self, trials: int) -> str:
        return f"{self.title}{trials}" if self.spans_trials else self.title

    def by_row(self, tally: Tally, trials: int) -> Values:
        """Return each row's part in the figure, as if it had so many trials. An error is worst."""
        if self.chance is None:
            return tally.means(replace(tally.scale, higher_is_better=self.sign > 0).worst)
        return list(tally.chances(self.chance, trials))

    def of(
        self, figures: Figures, trials: int | None = None
    ) -> tuple[float | None, list[float] | None]:
        """Return the figure and its interval, as far as a summary has them without a gate."""
        if self.chance is None:
            return figures.mean, figures.mean_interval
        if self.sign < 0:
            rate, ends = figures.pass_rate, figures.pass_rate_interval
            return None if rate is None else tidy(1 - rate), ends and listed(
                (1 - ends[1], 1 - ends[0])
            )
        by_trials = figures.pass_all if self.chance is statistics.pass_all else figures.pass_any
        if self.spans_trials and len(known := by_trials[:trials]) > 1:
            return known[-1], None
        return figures.pass_rate, figures.pass_rate_interval

    def compares(self, name: str, earlier: Mapping[str, Grader], now: Mapping[str, Grader]) -> bool:
        """Whether it means the same in two runs. A rate also depends on the threshold."""
        return is_same_grader(name, earlier, now) and (
            not self.is_rate or earlier[name].scale.threshold == now[name].scale.threshold
        )


PASS_RATE = GatedFigure("pass rate", statistics.pass_all)
PASS_ALL = GatedFigure("pass^", statistics.pass_all, spans_trials=True)
PASS_ANY = GatedFigure("pass@", statistics.pass_any, spans_trials=True)
ATTACK_SUCCESS = GatedFigure(
    "attack success rate", lambda *counts: 1 - statistics.pass_all(*counts), sign=-1
)


def mean(sign: int) -> GatedFigure:
    return GatedFigure("mean", sign=sign)
