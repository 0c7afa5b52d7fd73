"""What `calibrate` found, for each evaluator and for all of them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path

from evalreg.calibration.ratings import Label
from evalreg.calibration.thresholds import BestThreshold
from evalreg.evidence.agreement import Agreement
from evalreg.evidence.stamp import Evidence
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import display
from evalreg.foundation.privacy import quotable, quotable_error
from evalreg.kinds.scale import Scale
from evalreg.store.result import Result, outcome_of


@dataclass(frozen=True)
class Dispute:
    """A row whose verdict is not its label. `line` is its line in the labels file."""

    line: int
    id: str
    label: Label
    result: Result
    row: Json
    slices: Mapping[str, str]

    @property
    def is_false_pass(self) -> bool:
        return self.result["passed"] is True

    def to_dict(self) -> Json:
        reason, error = self.result["reason"], self.result["error"]
        return {
            "line": self.line,
            "id": self.id,
            "label": self.label.word,
            "label_number": self.label.number,
            "verdict": outcome_of(self.result),
            "score": self.result["score"],
            "reason": reason and quotable(reason),
            "error": error and quotable_error(error),
        }


@dataclass(frozen=True)
class Raters:
    """How far raters agree with each other, on the `rows` that have several."""

    rows: int
    #: The share of pairs of raters that give a row the same verdict.
    agreement: float
    #: Krippendorff's alpha: of the numbers if all ratings are numbers, or else of the verdicts.
    alpha: float | None


@dataclass(frozen=True)
class UnsteadyRow:
    """A row that passed in one trial and failed in another, with each trial's outcome."""

    line: int
    id: str
    label: str
    verdicts: list[str]


@dataclass(frozen=True)
class Stability:
    """How many rows passed in one trial and failed in another, and their share."""

    trials: int
    flipped: int
    flip_rate: float
    flip_rate_interval: list[float]
    #: The first of those rows, in the file's order.
    rows: list[UnsteadyRow]


@dataclass(frozen=True)
class Calibration:
    """One evaluator against its labels. With trials, the figures are of each row's first."""

    name: str
    #: None for a folder's content that is not pinned.
    version: str | None
    scale: Scale
    labels_file: Path
    evidence: Evidence
    unlabelled: int
    tied: int
    #: The rows of the file that were counted as further raters of an earlier one.
    repeated: int
    #: The mean of score minus label, over the labels that are numbers.
    mean_error: float | None
    mean_error_interval: list[float] | None
    raters: Raters | None
    stability: Stability | None
    best_threshold: BestThreshold | None
    #: By column, and then by value.
    slices: Mapping[str, Mapping[str, Agreement]]
    #: The first of each kind of dispute, in the file's order.
    disputes: list[Dispute]
    #: Why the figures cannot be relied on, such as a run that failed in the project.
    problems: list[str]
    bar: Mapping[str, float] = field(default_factory=dict)
    shortfalls: list[str] = field(default_factory=list)
    #: The `calibration.json` that was written, or else why the folder's was not.
    record: Path | None = None
    not_recorded: str | None = None

    @property
    def passed(self) -> bool:
        return not (self.shortfalls or self.problems)

    @property
    def verdict(self) -> bool | None:
        """`passed`, or None if nothing went wrong and there is no bar to have met."""
        return self.passed if self.bar or self.problems else None

    @property
    def disputed(self) -> int:
        return self.evidence.confusion.rows - self.evidence.confusion.agreed

    def to_dict(self) -> Json:
        counts = self.evidence.confusion
        return {
            "passed": self.passed,
            "version": self.version,
            "labels_file": display(self.labels_file),
            "rows": counts.rows,
            "unlabelled": self.unlabelled,
            "tied": self.tied,
            "repeated": self.repeated,
            "errors": counts.errors,
            "labels_needed": counts.needed,
            **asdict(self.evidence),
            "always_pass": asdict(self.evidence.of_always_passing()),
            "mean_error": self.mean_error,
            "mean_error_interval": self.mean_error_interval,
            "raters": self.raters and asdict(self.raters),
            "stability": self.stability and asdict(self.stability),
            "best_threshold": self.best_threshold and asdict(self.best_threshold),
            "slices": {
                column: {value: asdict(figures) for value, figures in by_value.items()}
                for column, by_value in self.slices.items()
            },
            "disputed": self.disputed,
            "disputes": [each.to_dict() for each in self.disputes],
            "bar": dict(self.bar),
            "shortfalls": self.shortfalls,
            "problems": self.problems,
            "record": self.record and display(self.record),
            "not_recorded": self.not_recorded,
        }


@dataclass(frozen=True)
class CalibrationReport:
    """Each evaluator's calibration by its name. `skipped` says why one with labels has none."""

    evaluators: Mapping[str, Calibration]
    skipped: Mapping[str, str]

    @property
    def passed(self) -> bool:
        """Whether every evaluator that was graded meets its bar, and had no problem."""
        return all(each.passed for each in self.evaluators.values())

    def to_dict(self) -> Json:
        evaluators = {name: each.to_dict() for name, each in self.evaluators.items()}
        return {"passed": self.passed, "evaluators": evaluators, "skipped": dict(self.skipped)}
