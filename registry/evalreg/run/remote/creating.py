"""Creating an eval or a run at most once. The service has no idempotency key for either."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import TYPE_CHECKING

from evalreg.calls import backoff
from evalreg.catalog.stamp import KEY, REPOSITORY
from evalreg.foundation.definition import Json, digest_of
from evalreg.foundation.errors import ServiceError
from evalreg.foundation.listener import Listener
from evalreg.grading.entries import as_object, as_objects
from evalreg.suite.binding import Binding

if TYPE_CHECKING:
    from evalreg.foundry.project import Project

_SEARCHED = 2000
_SENDS = 3
#: With the usual backoff these span about two minutes, the longest lag that users report.
_WAITS_FOR_LISTING = 9


def keyed_eval(binding: Binding, payload: Json, purpose: Mapping[str, str] | None = None) -> Json:
    """Return an eval's payload with the key of its criteria, their content and its schema.

    `purpose` is metadata that sets it apart from other evals with all of those.
    """
    digests = [criterion.pin.digest for criterion in binding.criteria]
    parts = [payload["data_source_config"], payload["testing_criteria"], digests]
    key = digest_of([*parts, dict(purpose)] if purpose else parts)
    return payload | {"metadata": {**(purpose or {}), KEY: key}}


def is_same_eval(evaluation: Json, keyed: Json) -> bool:
    """Whether an eval is the `keyed` one. Anyone can edit its key, so its criteria count too."""
    has_key = metadata_of(evaluation).get(KEY) == keyed["metadata"][KEY]
    return has_key and versions_of(evaluation) == versions_of(keyed)


def find_or_create_eval(
    project: Project, keyed: Json, stamp: Mapping[str, str], listener: Listener
) -> str:
    """Return the id of the eval, which is reused if it exists so that its history stays together.

    Each repository has its own evals, so that its use shows. Those of 0.1.0 name none.
    """
    body = keyed | {"metadata": {**stamp, **keyed["metadata"]}}

    def find() -> str | None:
        for each in islice(project.evals.list_evals(), _SEARCHED):
            is_ours = metadata_of(each).get(REPOSITORY) in (None, stamp.get(REPOSITORY))
            if is_ours and is_same_eval(each, keyed):
                return str(each["id"])
        return None

    return find() or create_once(project, lambda: _create_eval(project, body, listener), find)


def find_keyed(listed: Iterable[Json], key: str) -> str | None:
    """Return the id of the recent entry that has this key."""
    recent = islice(listed, _SEARCHED)
    return next((each["id"] for each in recent if metadata_of(each).get(KEY) == key), None)


def create_once(
    project: Project, create: Callable[[], Json], find: Callable[[], str | None]
) -> str:
    """Return the id of what `create` makes.

    After a write whose outcome is unknown, wait and look for it before sending again.
    """
    for _ in range(_SENDS - 1):
        try:
            return str(create()["id"])
        except ServiceError as error:
            if not error.outcome_unknown:
                raise
            if found := _look_for(project, find, error):
                return found
    return str(create()["id"])


def metadata_of(entry: Json) -> Json:
    return as_object(entry.get("metadata"))


def versions_of(evaluation: Json) -> dict[str, tuple[str, str]]:
    """Return the evaluator and version of each criterion. An empty version means the newest."""
    return {
        str(each.get("name")): (
            str(each.get("evaluator_name") or each.get("type")),
            str(each.get("evaluator_version") or ""),
        )
        for each in as_objects(evaluation.get("testing_criteria"))
    }


def _create_eval(project: Project, body: Json, listener: Listener) -> Json:
    """Create an eval. Its pins were just verified, so a 404 means that the listing lags."""
    timing = project.timing

    def pause_after(error: ServiceError, failures: int) -> float | None:
        if error.status != 404 or failures > _WAITS_FOR_LISTING:
            return None
        listener.progress("Waiting for the catalog to list the new versions", failures - 1, None)
        return backoff.delay(timing.backoff, failures, timing.listing_lag / 3)

    return backoff.repeat(lambda: project.evals.create_eval(body), pause_after)


def _look_for(
    project: Project, find: Callable[[], str | None], unknown: ServiceError
) -> str | None:
    for _ in range(3):
        backoff.sleep(project.timing.listing_lag)
        try:
            if found := find():
                return found
        except ServiceError as error:
            # It may exist, and the user must hear that before starting another.
            raise unknown from error
    return None
