"""The evidence that travels with an evaluator's content: its figures on labels, and its judge."""

import json
from dataclasses import astuple, dataclass, field
from typing import Literal, Self

from evalreg.evidence.agreement import Agreement, Confusion
from evalreg.foundation.definition import Definition, Json
from evalreg.foundation.text import count
from evalreg.kinds.judge_identity import JudgeIdentity

#: A version's metadata key for its stamp, and the label of the notice that people read.
STAMP_KEY = "evalreg_calibration"
NOTICE = "Calibration"
STAMP_VERSION = 1
_LONGEST_STAMP = 512

GradedIn = Literal["locally", "in the emulator", "in a project"]


@dataclass(frozen=True)
class Evidence(Agreement):
    """One calibration's figures, with the content, the judge and the threshold that they are of."""

    digest: str
    judge: str | None
    graded: GradedIn
    metric: str | None
    threshold: float | None
    kendall_tau: float | None
    #: The models behind `judge`. A record of 0.2.0 has none.
    judge_models: list[str] = field(default_factory=list)

    @property
    def judge_identity(self) -> JudgeIdentity | None:
        return JudgeIdentity(self.judge, self.judge_models) if self.judge else None

    @classmethod
    def on(cls, definition: Definition) -> Self | None:
        """Return the evidence that is stamped on this content, if there is any.

        An edit in the portal carries a stamp along to other content, of which it says nothing.
        """
        if not definition.calibration:
            return None
        import msgspec

        try:
            stamp: Json = msgspec.json.decode(definition.calibration, type=dict)
            if stamp["version"] != STAMP_VERSION or stamp["digest"] != definition.digest:
                return None
            counts = msgspec.convert(stamp["counts"], list[int])
            return msgspec.convert(stamp | vars(Agreement.of(Confusion(*counts))), cls)
        except (ArithmeticError, KeyError, TypeError, ValueError, msgspec.MsgspecError):
            # Anyone who can publish can write any text there.
            return None

    def stamp(self) -> str:
        """Return the evidence in few enough characters for one value of metadata."""
        stamp = {
            "version": STAMP_VERSION,
            "digest": self.digest,
            "judge": self.judge,
            "graded": self.graded,
            "metric": self.metric,
            "threshold": None if self.threshold is None else float(self.threshold),
            "kendall_tau": self.kendall_tau,
            "counts": astuple(self.confusion),
        }
        for most in range(len(self.judge_models), 0, -1):
            with_models = _compact(stamp | {"judge_models": self.judge_models[:most]})
            if len(with_models) <= _LONGEST_STAMP:
                return with_models
        return _compact(stamp)

    def describe(self) -> str:
        """Return the figures and the judge on one line."""
        figures = ["too few labels of one class for kappa"]
        if self.kappa is not None and self.kappa_interval:
            low, high = self.kappa_interval
            figures = [f"kappa {self.kappa:.2f} ({low:.2f} to {high:.2f})"]
        shares = {"accuracy": self.accuracy, "tpr": self.tpr, "tnr": self.tnr}
        figures += [f"{name} {share:.1%}" for name, share in shares.items() if share is not None]
        if self.kendall_tau is not None:
            figures.append(f"kendall_tau {self.kendall_tau:.2f}")
        how = [count(self.confusion.rows, "label")]
        if self.threshold is not None:
            how.append(f"threshold {self.threshold:g}")
        if self.judge:
            how.append(f"judge {self.judge_identity}")
        return " ".join(f"{', '.join(figures)}; {', '.join(how)}, graded {self.graded}".split())


def _compact(stamp: Json) -> str:
    return json.dumps(stamp, separators=(",", ":"))


@dataclass(frozen=True)
class Calibrated:
    """A criterion's evidence in one run. No gate reads it.

    `differences` says how the run departs from what was calibrated. If it does, the
    calibration is stale: no report shows its figures, and there is no corrected pass rate.
    """

    evidence: Evidence
    differences: list[str]
    corrected_pass_rate: float | None = None
    corrected_pass_rate_interval: list[float] | None = None
