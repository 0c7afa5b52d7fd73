"""A criterion's figures over a run or a slice, its gates' verdicts, and what the calls took."""

from dataclasses import dataclass, field

from evalreg.evidence.stamp import Calibrated
from evalreg.foundation.statistics import Interval
from evalreg.kinds.scale import PLACES
from evalreg.store.grader import Grader
from evalreg.suite.gate_rules import GateRule, GateTable, Unit


@dataclass(frozen=True)
class Figures:
    """One criterion or composite over some rows: a whole run, or one slice of it.

    In `mean` an error is the worst score, and in `pass_rate` it does not pass. Both leave skipped
    rows out. `min` and `max` are over the scores given. With trials, a row counts as `failed`,
    `errored` or `skipped` if any of its trials was, and enters a mean by its own mean.
    """

    mean: float | None = None
    pass_rate: float | None = None
    passed: int = 0
    failed: int = 0
    errored: int = 0
    min: float | None = None
    max: float | None = None
    #: The mean with errors left out. A run from before 0.3.0 has that as its `mean`.
    observed_mean: float | None = field(default=None, kw_only=True)
    skipped: int = field(default=0, kw_only=True)
    rows: int | None = field(default=None, kw_only=True)
    #: The 95% intervals, and the standard error of the mean. A run of 0.1.0 has none.
    mean_interval: list[float] | None = field(default=None, kw_only=True)
    pass_rate_interval: list[float] | None = field(default=None, kw_only=True)
    standard_error: float | None = field(default=None, kw_only=True)
    #: pass^k and pass@k, for k from 1 to the number of trials.
    pass_all: list[float] = field(default_factory=list, kw_only=True)
    pass_any: list[float] = field(default_factory=list, kw_only=True)
    #: How many rows passed in one trial and failed in another.
    flaky: int = field(default=0, kw_only=True)


@dataclass(frozen=True)
class FlakyRow:
    """A row that passed some of its trials and failed others."""

    row: int
    id: str
    passed: int
    failed: int


@dataclass(frozen=True)
class Measure(Figures, Grader):
    """One criterion or composite over a whole run, with its grader and its gates."""

    gate: GateTable = field(default_factory=dict)
    slice_gate: GateTable = field(default_factory=dict)
    #: By column, and then by value.
    slices: dict[str, dict[str, Figures]] = field(default_factory=dict)
    #: The first of the `flaky` rows.
    flaky_rows: list[FlakyRow] = field(default_factory=list)
    calibration: Calibrated | None = None


@dataclass(frozen=True)
class Noise:
    """A gate whose limit lies within its interval, so that chance could turn its verdict."""

    name: str
    rule: str
    slice: list[str] | None


@dataclass(frozen=True)
class GateResult:
    """One rule of one gate. `value` is None if it could not be measured, which fails."""

    name: str
    rule: str
    limit: float
    value: float | None
    passed: bool
    #: The limit as the suite gives it, if that is a share such as "2%". `limit` is then in rows.
    share: str | None = None
    #: For a rule of a `slice_gate`: the column and the value.
    slice: list[str] | None = None
    #: The 95% interval of `value`. For a regression, a gain is below zero.
    interval: list[float] | None = None
    #: The value over just the scores that arrived, if that is another.
    observed: float | None = None
    #: The rest is only for a gate that failed. These are the first of the `against` rows that
    #: count against it, from 1: those that broke, and then the worst.
    rows: list[int] = field(default_factory=list)
    against: int = 0
    #: How many of `against` only the baseline has.
    absent: int = 0
    #: Whether it would hold on `observed`, so that errors or missing rows decided it.
    missing_decides: bool = False
    why_unmeasured: str | None = None
    #: What to do about it, if better answers would not mend it.
    hint: str | None = None
    #: Whether it holds the run to its baseline, so that a new baseline would mend it.
    accept_mends: bool = False

    @property
    def unit(self) -> Unit:
        return GateRule.parse(self.rule, self.limit).unit

    @property
    def is_floor(self) -> bool:
        """Whether `limit` is the least value that holds, and not the most."""
        return GateRule.parse(self.rule, self.limit).comparison == "min"

    @property
    def is_within_noise(self) -> bool:
        return self.interval is not None and self.interval[0] < self.limit < self.interval[1]


@dataclass(frozen=True)
class Usage:
    """What the target's calls took, or the judge's.

    `calls` has those that failed too. `seconds` and `tokens` are sums over the calls that gave
    them. The figures that gates use are None unless every answer did.
    For `p95_seconds`, the `unanswered` questions are the slowest.
    """

    calls: int
    seconds: float | None = None
    tokens: int | None = None
    p95_seconds: float | None = None
    mean_tokens: float | None = None
    unanswered: int = 0


def tidy(value: float) -> float:
    """Return a figure without the noise of its last digits."""
    # Adding zero turns -0.0 into 0.0.
    return round(value, PLACES) + 0.0


def listed(interval: Interval | None) -> list[float] | None:
    return None if interval is None else [tidy(end) for end in interval]
