"""The details that a folder states, laid over those that the project has."""

from collections.abc import Iterable
from dataclasses import fields, replace

from evalreg.foundation.definition import Details
from evalreg.source.loading import Source

DETAILS = tuple(each.name for each in fields(Details))


def stated_in(source: Source) -> tuple[str, ...]:
    return tuple(name for name in DETAILS if name in source.settings)


def overlaid(existing: Details, new: Details, stated: Iterable[str]) -> Details:
    """Return `existing` with the `stated` details of `new`."""
    changes = {name: getattr(new, name) for name in stated}
    if set(changes.get("categories", ())) == set(existing.categories):
        changes.pop("categories", None)  # Their order is no change.
    return replace(existing, **changes)
