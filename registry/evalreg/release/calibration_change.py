"""What a change to an evaluator did on its labels, from its old record and its new one."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from evalreg.catalog.git import Git
from evalreg.evidence.record import RECORD_FILE, CalibrationRecord
from evalreg.foundation.config import STATE_FOLDER
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.statistics import mcnemar
from evalreg.foundation.text import count
from evalreg.source.tree import EVALUATORS

#: How many commits of a record are searched for that of the published content.
_COMMITS = 50


@dataclass(frozen=True)
class LabelChange:
    """The rows that two records share, both held to the labels as they are now."""

    paired: int
    fixed: int
    broke: int
    #: McNemar's exact test, with two sides.
    p_value: float
    kappa_before: float | None
    kappa_after: float | None

    @classmethod
    def between(cls, old: CalibrationRecord, new: CalibrationRecord) -> Self:
        rightness: Counter[tuple[bool, bool]] = Counter()
        for row, now in new.verdicts.items():
            if (then := old.verdicts.get(row)) is not None:
                label, _, verdict = now.partition("/")
                rightness[then.partition("/")[2] == label, verdict == label] += 1
        fixed, broke = rightness[False, True], rightness[True, False]
        kappas = old.evidence.kappa, new.evidence.kappa
        return cls(rightness.total(), fixed, broke, mcnemar(broke, fixed), *kappas)

    def describe(self) -> str:
        chance = "p < 0.0001" if self.p_value < 0.0001 else f"p = {self.p_value:.4f}"
        flips = f"fixed {self.fixed:,}, broke {self.broke:,} of {count(self.paired, 'label')}"
        text = f"{flips} (McNemar {chance})"
        if self.kappa_before is None or self.kappa_after is None:
            return text
        return f"{text}; kappa {self.kappa_before:.2f} to {self.kappa_after:.2f}"


def earlier_record(root: Path, name: str, digest: str, commit: str) -> CalibrationRecord | None:
    """Return the last record of that content up to `commit`, or else the one that was published."""
    for record in _committed(root, name, commit):
        if record.evidence.digest == digest:
            return record
    with suppress(EvalregError):
        return CalibrationRecord.load(published_copy(root, name, digest))
    return None


def published_copy(root: Path, name: str, digest: str) -> Path:
    """Return where `publish` keeps a copy of a record, for a repository that commits none."""
    return root / STATE_FOLDER / "calibrations" / name / f"{digest.removeprefix('sha256:')}.json"


def _committed(root: Path, name: str, commit: str) -> Iterator[CalibrationRecord]:
    git, path = Git(root), f"{EVALUATORS}/{name}/{RECORD_FILE}"
    commits = git.ask("rev-list", f"--max-count={_COMMITS}", commit, "--", path) or ""
    for each in commits.split():
        with suppress(EvalregError):
            yield CalibrationRecord.parse(git.run("show", f"{each}:./{path}"), root / path)
