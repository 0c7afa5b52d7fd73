"""What a listed eval or run says about who uses which evaluator. It does not load the SDK."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from evalreg.foundation.definition import Json
from evalreg.foundation.errors import ServiceError

_GOING = ("queued", "in_progress")


@dataclass(frozen=True)
class Entry:
    """An eval or a run, whichever tool made it."""

    id: str
    name: str
    created_at: datetime | None
    metadata: dict[str, str]
    is_running: bool

    @classmethod
    def from_json(cls, body: Json) -> Self:
        metadata = body.get("metadata")
        return cls(
            str(body.get("id") or ""),
            str(body.get("name") or ""),
            _moment(body),
            {k: str(v) for k, v in metadata.items()} if isinstance(metadata, dict) else {},
            body.get("status") in _GOING,
        )


def evaluators_of(evaluation: Json) -> set[tuple[str, str | None]]:
    """Return each name and version that an eval grades with. None stands for the newest."""
    named = set()
    criteria = evaluation.get("testing_criteria")
    if not isinstance(criteria, list) or not all(isinstance(each, dict) for each in criteria):
        message = f"the criteria of the eval {evaluation.get('id')} cannot be read"
        raise ServiceError(message, "try again, or delete that eval in the portal")
    for criterion in criteria:
        if name := criterion.get("evaluator_name"):
            version = str(criterion.get("evaluator_version") or "latest")
            named.add((str(name), None if version == "latest" else version))
    return named


def _moment(body: Json) -> datetime | None:
    try:
        return datetime.fromtimestamp(body["created_at"], UTC)
    except (KeyError, TypeError, ValueError, OverflowError, OSError):
        return None
