"""What a name should hold, whether a folder or another environment says so."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from evalreg.catalog.details import DETAILS, overlaid, stated_in
from evalreg.catalog.stamp import OWNER
from evalreg.evidence.bar import BarCheck, JudgeChange, check_bar

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from pathlib import Path

    from evalreg.foundation.definition import Definition
    from evalreg.foundation.diagnostics import Diagnostic
    from evalreg.source.loading import Source


@dataclass(frozen=True)
class DesiredVersion:
    """The content and details that a name's newest version should have."""

    definition: Definition
    #: None for promoted content, whose breaking changes were accepted at its source.
    folder: Path | None = None
    acknowledged: tuple[str, ...] = ()
    #: What to stamp beside the digest, the commit and the CI run.
    stamp: Mapping[str, str] = field(default_factory=dict)
    #: The details that the author set. The rest stay as the project has them.
    stated_details: tuple[str, ...] = DETAILS
    #: A built-in or another team's evaluator: its content is found and pinned, never uploaded.
    #: This is the version that has it at the source.
    borrowed: str | None = None
    bar_check: BarCheck = field(default_factory=BarCheck)
    #: Why promoted code would fail in Foundry. It is pinned where it is, but never uploaded.
    faults: tuple[Diagnostic, ...] = ()
    #: For a name that a promotion adopts, whether its source has had the content with a digest.
    source_had: Callable[[str], bool] = field(default=lambda _digest: False, compare=False)

    @classmethod
    def of(cls, source: Source, judge_change: JudgeChange | None) -> DesiredVersion:
        given = source.settings.get("acknowledge", ())
        owner = source.settings.get("owner")
        bar_check = check_bar(source, judge_change)
        stamp = bar_check.record.evidence.stamp() if bar_check.record else None
        return cls(
            replace(source.definition, calibration=stamp),
            source.folder,
            (given,) if isinstance(given, str) else tuple(given),
            {OWNER: owner} if owner else {},
            stated_in(source),
            bar_check=bar_check,
        )

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def owner(self) -> str | None:
        return self.stamp.get(OWNER)

    def over(self, existing: Definition | None) -> Definition:
        """Return the definition with the details of `existing` that the author did not set."""
        if existing is None:
            return self.definition
        details = overlaid(existing.details, self.definition.details, self.stated_details)
        return replace(self.definition, details=details)
