"""One criterion's result on one row, and the blocks and records that hold such results."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NotRequired, TypedDict

from evalreg.datasets.block import Block
from evalreg.foundation.privacy import masked
from evalreg.kinds.scale import Scale

Outcome = Literal["pass", "fail", "error", "skipped"]


class Result(TypedDict):
    """One criterion on one row. An error or a skipped result has no score and no verdict."""

    score: float | None
    passed: bool | None
    reason: str | None
    error: str | None
    #: Set if the evaluator does not apply to the row. That is no error, so it is never retried.
    skipped: NotRequired[bool]
    #: What the judge's calls took. A reply from the cache has neither.
    seconds: NotRequired[float | None]
    tokens: NotRequired[int | None]


class Record(TypedDict):
    """One line of `results.jsonl`: one trial of one row. `row` and `trial` count from 1."""

    row: int
    id: str
    results: dict[str, Result]
    composites: NotRequired[dict[str, Result]]
    #: Only in a run with several trials.
    trial: NotRequired[int]
    #: What the target replied, and what that call took.
    answer: NotRequired[str | None]
    seconds: NotRequired[float | None]
    tokens: NotRequired[int | None]
    #: The row's cluster, if more than its id decides that.
    cluster: NotRequired[str]
    #: The row's value in each column of the suite's `slices`.
    slices: NotRequired[dict[str, str]]


@dataclass(frozen=True)
class GradedBlock:
    """A block with a column of results for each criterion, so that no row needs an object."""

    block: Block
    results: Mapping[str, Sequence[Result]]


def outcome_of(result: Result) -> Outcome:
    if result["passed"] is None:
        return "skipped" if result.get("skipped") else "error"
    return "pass" if result["passed"] else "fail"


def errored(message: str, reason: str | None = None) -> Result:
    reason = reason and masked(reason)
    return {"score": None, "passed": None, "reason": reason, "error": masked(message)}


def skipped(reason: str | None = None) -> Result:
    """Return the result of an evaluator that does not apply to the row."""
    return {"score": None, "passed": None, "reason": reason, "error": None, "skipped": True}


def scored(scale: Scale, score: float, reason: str | None = None) -> Result:
    """Return a score with our verdict on it, or an error if it is off the scale."""
    if not math.isfinite(score):
        return errored(f"the score is {score}", reason)
    if not scale.contains(score):
        return errored(f"the score {score:g} is outside the range {scale.describe_range()}", reason)
    reason = reason and masked(reason)
    return {"score": score, "passed": scale.passes(score), "reason": reason, "error": None}
