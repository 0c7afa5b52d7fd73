"""`catalog`: the evaluators that a project has."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from evalreg.calls.pool import Pool
from evalreg.catalog.judges import Judges
from evalreg.catalog.stamp import DEPRECATED_BY, REPOSITORY, publisher
from evalreg.context import Context
from evalreg.foundation.definition import BUILTIN_PREFIX, Pin, Published

if TYPE_CHECKING:
    from evalreg.foundry.catalog import Catalog


@dataclass(frozen=True)
class CatalogEntry:
    """One name, as its newest version describes it."""

    name: str
    version: str
    kind: str
    owner: str | None
    repository: str | None
    description: str
    deprecation: str | None
    #: Every notice on the newest version by its label, the deprecation included.
    notices: Mapping[str, str]
    #: The version that our lockfile pins.
    pinned: str | None
    pinned_deprecation: str | None = None


def search(context: Context, text: str, *, builtin: bool) -> tuple[CatalogEntry, ...]:
    """Return the entries that have every word of `text`, in any case, by name."""
    context.require_endpoint()
    pins, catalog = context.lock.pins, context.project().catalog
    listed = catalog.newest_of_all() if builtin else catalog.newest()
    words = text.casefold().split()
    judges = Judges(context)
    found = [judges.as_shown(each) for each in listed.values() if _has_all(each, words)]
    entries = {each.name: _entry(each, pins.get(each.name)) for each in found}
    # The listing has no older versions, so a pin on one is read if its name has deprecations.
    behind = [
        pins[each.name]
        for each in found
        if DEPRECATED_BY in each.metadata and entries[each.name].pinned not in (None, each.version)
    ]
    with Pool() as pool:
        for pin, reason in pool.each(lambda pin: (pin, _deprecation(catalog, pin)), behind):
            entries[pin.name] = replace(entries[pin.name], pinned_deprecation=reason)
    order = sorted(entries, key=lambda name: (name.startswith(BUILTIN_PREFIX), name.casefold()))
    return tuple(entries[name] for name in order)


def _has_all(version: Published, words: list[str]) -> bool:
    details = version.definition.details
    searched = [
        version.name,
        version.definition.contract.type,
        publisher(version) or "",
        version.metadata.get(REPOSITORY, ""),
        details.display_name,
        details.description,
        *map(str, details.categories),
        *(f"{label} {text}" for label, text in version.notices.items()),
    ]
    text = " ".join(searched).casefold()
    return all(word in text for word in words)


def _entry(newest: Published, pin: Pin | None) -> CatalogEntry:
    pinned = pin.version if pin else None
    return CatalogEntry(
        newest.name,
        newest.version,
        newest.definition.contract.type,
        publisher(newest),
        newest.metadata.get(REPOSITORY),
        newest.definition.details.description,
        newest.deprecation,
        newest.notices,
        pinned,
        newest.deprecation if pinned == newest.version else None,
    )


def _deprecation(catalog: Catalog, pin: Pin) -> str | None:
    found = catalog.get(pin.name, pin.version or "")
    return found.deprecation if found and found.digest == pin.digest else None
