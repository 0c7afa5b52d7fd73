"""Finding a name's versions in a project whose listings lag behind its writes."""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from evalreg.foundation.definition import Published
    from evalreg.foundry.catalog import Catalog


def number(version: str | None) -> int:
    """Return a version as the number that it sorts by, or 0 if it is none."""
    return int(version) if version and version.isdecimal() and len(version) < 19 else 0


def find_newest(catalog: Catalog, name: str, last_known: Iterable[str | None]) -> Published | None:
    """Return the newest version by direct reads, which settle sooner than a listing.

    `last_known` has the versions that the listing, the lockfile and the journal name. Any of
    them may have been deleted since, and its number used again.
    """
    known = sorted({number(version) for version in last_known} - {0}, reverse=True)
    listed = (number(each.version) for each in catalog.versions(name)) if known else ()
    for candidate in chain(known, listed, [0]):
        if later := _above(catalog, name, candidate):
            return later[-1]
        if candidate and (found := catalog.get(name, str(candidate))):
            return found
    return None


def newest_of(catalog: Catalog, name: str) -> Published | None:
    """Return the newest version of a name about which nothing is known yet."""
    first = next(catalog.versions(name), None)
    return find_newest(catalog, name, [first.version if first else None])


def find_content(catalog: Catalog, name: str, digest: str) -> Published | None:
    """Return the newest version whose digest starts with `digest`, as a direct read confirms."""
    for listed in history(catalog, name):
        if listed.digest.startswith(digest):
            found = catalog.get(name, listed.version)
            if found and found.digest == listed.digest:
                return found
    return None


def history(catalog: Catalog, name: str) -> Iterator[Published]:
    """Yield the versions, newest first, with those that the listing does not show yet."""
    listed = catalog.versions(name)
    first = next(listed, None)
    yield from reversed(_above(catalog, name, number(first.version if first else None)))
    if first:
        yield first
        yield from listed


def _above(catalog: Catalog, name: str, version: int) -> list[Published]:
    """Return the versions that follow `version` without a gap, oldest first."""
    later: list[Published] = []
    while found := catalog.get(name, str(version + len(later) + 1)):
        later.append(found)
    return later
