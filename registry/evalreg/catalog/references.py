"""`NAME`, `NAME@VERSION` and `NAME@sha256:…`, and the published versions that they mean."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from evalreg.calls.pool import Pool
from evalreg.catalog.versions import find_content, newest_of
from evalreg.foundation.definition import BUILTIN_PREFIX
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import nearest, quoted, shorten

if TYPE_CHECKING:
    from collections.abc import Iterable

    from evalreg.foundation.definition import Pin, Published
    from evalreg.foundry.catalog import Catalog

_REFERENCE = re.compile(
    r"(?P<name>(?!\.+(?:@|$))[A-Za-z0-9_.~-]{1,256})"
    r"(?:@(?:latest|(?P<version>[0-9]{1,18})|(?P<digest>sha256:[0-9a-f]{8,64})))?"
)


@dataclass(frozen=True)
class Reference:
    """A name with a version, the start of a digest, or neither, which means the newest."""

    name: str
    version: str | None = None
    digest: str | None = None

    def __str__(self) -> str:
        which = self.version or self.digest
        return f"{self.name}@{which}" if which else self.name

    def matches(self, pin: Pin) -> bool:
        return self.version in (None, pin.version) and pin.digest.startswith(self.digest or "")


def parse_one(text: str) -> Reference:
    """Return the reference in `text`. Raises `EvalregError` if it has none of the three forms."""
    if not (found := _REFERENCE.fullmatch(text)):
        hint = "write NAME, NAME@3, or NAME@sha256: and at least 8 digits of the digest"
        raise EvalregError(f"`{shorten(text)}` does not name an evaluator", hint)
    return Reference(**found.groupdict())


def parse(texts: Iterable[str]) -> list[Reference]:
    """Return one reference for each name. Raises `EvalregError` for any other form."""
    references: dict[str, Reference] = {}
    for text in texts:
        reference = parse_one(text)
        if (first := references.setdefault(reference.name, reference)) != reference:
            raise EvalregError(f"`{first}` and `{reference}` are both given", "keep one of them")
    return list(references.values())


def resolve(catalog: Catalog, references: Iterable[Reference]) -> list[Published]:
    """Return the versions, by name. Raises `EvalregError` if the project lacks one."""
    with Pool() as pool:
        found = pool.each(lambda reference: resolve_one(catalog, reference), references)
        return sorted(found, key=lambda version: version.name)


def resolve_one(catalog: Catalog, reference: Reference) -> Published:
    name = reference.name
    if reference.digest:
        found = find_content(catalog, name, reference.digest)
    elif reference.version:
        found = catalog.get(name, reference.version)
    elif name.startswith(BUILTIN_PREFIX):
        found = catalog.newest(builtin=True).get(name)
    else:
        found = newest_of(catalog, name)
    if found:
        return found
    message = f"the project has no `{reference}`"
    if versions := [each.version for each in islice(catalog.versions(name), 10)]:
        raise EvalregError(message, f"its newest versions are {quoted(versions)}")
    similar = similar_names(name, [*catalog.newest(), *catalog.newest(builtin=True)])
    hint = "check the name and `--env`; its owner may not have published it to this project yet"
    raise EvalregError(message, did_you_mean(similar) if similar else hint)


def similar_names(name: str, known: Iterable[str]) -> list[str]:
    """Return the names that `name` may stand for. `builtin.` is no likeness, since many have it."""
    bare = {each: each.removeprefix(BUILTIN_PREFIX).casefold() for each in sorted(known)}
    wanted = name.removeprefix(BUILTIN_PREFIX).casefold()
    same = [each for each in bare if bare[each] == wanted]
    longer = [each for each in bare if len(wanted) > 2 and wanted in bare[each]]
    closest = nearest(wanted, bare.values())
    return same or longer or [each for each in bare if bare[each] == closest]


def did_you_mean(names: list[str]) -> str:
    return f"did you mean {'one of ' if names[1:] else ''}{quoted(names)}?"
