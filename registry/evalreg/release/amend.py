"""Changing what a published version says about itself, in place. No pin moves."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from evalreg.calls import backoff
from evalreg.foundation.errors import ServiceError

if TYPE_CHECKING:
    from collections.abc import Mapping

    from evalreg.foundation.definition import Published
    from evalreg.foundry.project import Project

    #: New values by key. None removes a key, and a key that is not named stays.
    Edits = Mapping[str, str | None]

_ATTEMPTS = 4


def amend(
    project: Project, version: Published, notices: Edits, metadata: Edits | None = None
) -> Published:
    """Edit a version's notices and metadata, and return it. If it has them, nothing is written.

    A notice has a label such as `Deprecated`. The portal shows it above the description, as do
    `catalog`, `show` and `pin`. Metadata is for programs. Raises `ServiceError` if the number no
    longer holds that content, or the service does not keep a notice.
    """
    lines = {label: text and one_line(text) for label, text in notices.items()}
    what = f"version {version.version} of `{version.name}`"

    def attempt() -> Published:
        # A listing can be stale, and an update replaces the description and metadata whole.
        before = project.catalog.get(version.name, version.version)
        if before is None or before.digest != version.digest:
            raise ServiceError(f"{what} changed while it was being updated", "run this again")
        after = replace(
            before,
            notices=_edited(before.notices, lines),
            metadata=_edited(before.metadata, metadata or {}),
        )
        if after == before:
            return before
        echoed = project.catalog.update_notes(before, after)
        if echoed.notices != after.notices:
            message = f"the service did not keep the new description of {what}"
            raise ServiceError(message, "shorten the text, and run this again")
        return echoed

    def pause_after(error: ServiceError, failures: int) -> float | None:
        if error.outcome_unknown and failures < _ATTEMPTS:
            return backoff.delay(project.timing.backoff, failures)
        return None

    return backoff.repeat(attempt, pause_after)


def one_line(text: str) -> str:
    """Return `text` as a notice holds it."""
    return " ".join(text.split())


def _edited(old: Mapping[str, str], edits: Edits) -> dict[str, str]:
    return {key: value for key, value in {**old, **edits}.items() if value is not None}
