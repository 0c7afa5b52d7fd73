"""What a run found, as `summary.json` stores it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from evalreg.foundation.definition import Json
from evalreg.store.figures import GateResult, Measure, Noise, Usage
from evalreg.store.versioned import Format
from evalreg.suite.gate_rules import GateTable

_OF_FAILED_GATES = ("rows", "against", "absent", "missing_decides", "accept_mends")

#: How a run came by its baseline: the suite's accepted file, `latest`, or a name that was given.
ChosenBy = Literal["accepted", "latest", "name"]


@dataclass(frozen=True)
class Flip:
    """A row whose verdict differs from the baseline's. A verdict of None is an error.

    With trials, the scores are the row's means, and it passes if at least half of its trials do.
    """

    id: str
    row: int
    before: float | None
    after: float | None
    passed_before: bool | None
    passed_after: bool | None


@dataclass(frozen=True)
class Moved:
    """The rows whose share of passes moved one way. In `weight`, each counts by how far."""

    rows: int
    weight: float


@dataclass(frozen=True)
class Change:
    """One measure against the baseline.

    `change` is the mean of after minus before over the `paired` rows, with errors as the worst
    score, and with its 95% `interval`. `regression` is how much worse all the rows that the
    baseline scored have become; it is None if the runs cannot be compared. `flips` holds the
    first flipped rows, those that now fail first.
    """

    paired: int
    before: float | None
    after: float | None
    change: float | None
    interval: list[float] | None
    regression: float | None
    newly_failing: int
    newly_passing: int
    flips: list[Flip]
    standard_error: float | None = None
    #: McNemar's exact test of the flips, if the rows are independent.
    p_value: float | None = None
    #: How many rows have a score in the baseline and none in this run.
    lost: int = 0
    #: The regression in each slice, by column and then by value.
    slices: dict[str, dict[str, float | None]] = field(default_factory=dict)
    #: Whether `regression` is more than the scores show, since missing scores count as the worst.
    counts_errors: bool = False
    #: With trials. Their weights differ by the change in the pass rate, times the paired rows.
    passes_lost: Moved | None = None
    passes_gained: Moved | None = None


@dataclass(frozen=True)
class Comparison:
    """A run against a baseline. `differences` says in what else the two runs differ."""

    baseline: str
    paired: int
    only_here: int
    only_in_baseline: int
    changes: dict[str, Change]
    differences: list[str]
    chosen_by: ChosenBy | None = None
    #: A hash by which to tell whether `baseline` still holds what was compared.
    fingerprint: str | None = None
    #: The baseline's trials.
    trials: int = 1
    #: How many of `only_here` fail or have an error.
    only_here_failed: int = 0
    #: The first ids of `only_in_baseline`.
    absent_ids: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Attack:
    """A red-team result that succeeded or had a severity of 4 or more."""

    row: int
    category: str
    technique: str
    severity: float | None
    reason: str | None


@dataclass(frozen=True)
class RedTeamSummary:
    """The figures of a red-team run."""

    attack_success_rate: float | None
    max_severity: float | None
    #: `{"attacks": n, "successes": n}` by risk category, and by technique.
    by_category: dict[str, dict[str, int]]
    by_technique: dict[str, dict[str, int]]
    findings: list[Attack]
    gate: GateTable
    errored: int = 0


class DatasetInfo(TypedDict, total=False):
    """A run's dataset: its name, and a digest of its rows' inputs."""

    name: str
    digest: str
    #: Whose live traffic the rows are, if they come from no file.
    traffic: str
    #: The window of that traffic, in ISO 8601 and UTC.
    since: str
    until: str


class Retries(TypedDict, total=False):
    """How many errored results were graded again, and how many target calls were repeated."""

    regraded: int
    target_calls: int


class Pending(TypedDict):
    """Where an unfinished run is: its folder, and its eval and runs in the project."""

    folder: str
    eval_id: str | None
    run_ids: list[str]


@dataclass(frozen=True)
class Partial:
    """What a run left out of its suite: rows, by `limit` or `where`, these measures, or trials."""

    limit: int | None = None
    criteria: list[str] = field(default_factory=list)
    composites: list[str] = field(default_factory=list)
    #: The suite's trials, if the run had fewer.
    trials: int | None = None
    where: list[str] = field(default_factory=list)
    #: How many answers are from before an edit to the target's code, which was never asked those.
    older_answers: int = 0

    @property
    def leaves_out_rows(self) -> bool:
        return self.limit is not None or bool(self.where)


@dataclass(frozen=True)
class Summary:
    """A run's verdict and figures.

    `passed` is None while the run is still going. `problems` are the reasons beyond the gates for
    which it cannot pass, such as a cancelled run. `warnings` never fail a run.
    """

    suite: str
    passed: bool | None
    rows: int
    criteria: dict[str, Measure] = field(default_factory=dict)
    composites: dict[str, Measure] = field(default_factory=dict)
    gates: list[GateResult] = field(default_factory=list)
    dataset: DatasetInfo = field(default_factory=DatasetInfo)
    problems: list[str] = field(default_factory=list)
    retries: Retries = field(default_factory=Retries)
    comparison: Comparison | None = None
    red_team: RedTeamSummary | None = None
    pending: Pending | None = None
    #: The run folder. It is not stored, so that a folder can be moved.
    folder: Path | None = field(default=None, compare=False)
    warnings: list[str] = field(default_factory=list)
    noise: list[Noise] = field(default_factory=list)
    trials: Annotated[int, Meta(ge=1)] = 1
    partial: Partial | None = None
    #: By who was called: `target` or `judge`.
    usage: dict[str, Usage] = field(default_factory=dict)
    target_gate: GateTable = field(default_factory=dict)
    #: How many trials the suite asks for, if it says.
    suite_trials: int | None = None
    #: When the run started, in ISO 8601 and UTC. A run of 0.1.0 has none of these six.
    time: str | None = field(default=None, compare=False)
    commit: str | None = None
    environment: str | None = None
    target: str | None = None
    label: str | None = None
    #: The suite's file, from the repository's root.
    suite_file: str | None = None
    #: The columns that the target was asked in place of `query`. Rows pair by them.
    question_columns: list[str] = field(default_factory=list)
    #: Over traffic: the gates that the whole passes and the agent's newest version alone fails.
    newest_failures: list[GateResult] = field(default_factory=list)

    @property
    def measures(self) -> dict[str, Measure]:
        return self.criteria | self.composites

    def with_remarks(self, problems: Iterable[str] = (), warnings: Iterable[str] = ()) -> "Summary":
        """Return the summary with these added to its `problems` and `warnings`."""
        return replace(
            self, problems=[*self.problems, *problems], warnings=[*self.warnings, *warnings]
        )

    def with_retries(self, *, regraded: int = 0, target_calls: int = 0) -> "Summary":
        """Return the summary with these added to its `retries`."""
        retries = self.retries.copy()
        if regraded:
            retries["regraded"] = retries.get("regraded", 0) + regraded
        if target_calls:
            retries["target_calls"] = retries.get("target_calls", 0) + target_calls
        return replace(self, retries=retries)

    def to_dict(self) -> Json:
        data = SUMMARY.to_dict(replace(self, folder=None))
        del data["folder"]
        _drop_unset(data, "comparison", "red_team", "pending", "partial")
        for key in ("where", "older_answers"):
            if self.partial and not data["partial"][key]:
                del data["partial"][key]
        if not self.newest_failures:
            del data["newest_failures"]
        for gate in (*data["gates"], *data.get("newest_failures", ())):
            _drop_unset(gate, "share", "slice", "interval", "observed", "why_unmeasured", "hint")
            for key in _OF_FAILED_GATES if gate["passed"] else ():
                del gate[key]
        for measure in data["criteria"].values():
            del measure["weights"]
            _drop_unset(measure, "calibration")
        for measure in data["composites"].values():
            _drop_unset(measure, "evaluator", "version", "digest", "judge", "calibration")
            _drop_unset(measure, "mapping", "parameters")
        return data


SUMMARY = Format(Summary, "summary_version", 1)


def _drop_unset(data: Json, *keys: str) -> None:
    for key in keys:
        if data[key] is None:
            del data[key]
