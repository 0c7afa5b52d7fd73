"""Changing a lockfile's pins by hand, and saying what moved."""

from __future__ import annotations

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from evalreg.catalog.judges import Judges
from evalreg.catalog.references import parse, resolve
from evalreg.catalog.upgrades import Upgrade
from evalreg.catalog.verify import verify_lockfile
from evalreg.context import Context
from evalreg.foundation.errors import EvalregError, InputError
from evalreg.foundation.text import suggest
from evalreg.kinds.lock import Lock

if TYPE_CHECKING:
    from collections.abc import Sequence

    from evalreg.catalog.references import Reference
    from evalreg.foundation.definition import Json, Pin, Published
    from evalreg.kinds.lock import Lockfile


@dataclass(frozen=True)
class PinChange:
    """What became of one pin. `before` is None for a new one, and `after` for one dropped."""

    name: str
    before: Pin | None
    after: Pin | None
    #: The version that is pinned now, if the project was read.
    published: Published | None = None

    @property
    def upgrade(self) -> Upgrade:
        if not (self.before and self.after):
            return Upgrade()
        content = self.published.definition if self.published else None
        return Upgrade.between(self.before, self.after, content)

    def to_dict(self) -> Json:
        return {
            "name": self.name,
            "version": self.after and self.after.version,
            "digest": self.after and self.after.digest,
            "old_version": self.before and self.before.version,
            **asdict(self.upgrade),
            "deprecation": self.published and self.published.deprecation,
        }


@dataclass(frozen=True)
class PinReport:
    """The pins that were set or dropped, and the lockfile as it is now."""

    changes: tuple[PinChange, ...]
    lock: Lock

    def to_dict(self) -> Json:
        return {"pins": [change.to_dict() for change in self.changes]}


def add(lockfile: Lockfile, pins: Sequence[Pin], endpoint: str | None) -> PinReport:
    """Write `pins`, whose version numbers belong to the project at `endpoint`."""
    require_lockable(pins)
    changes: list[PinChange] = []

    def change(lock: Lock) -> Lock:
        if lock.endpoint and not lock.is_for(endpoint):
            message = f"those pins were made for {endpoint}, not for {lock.endpoint}"
            hint = (
                "version numbers belong to one project: take the lockfile of yours, or find the"
                " same content there with `evalreg pin NAME@sha256:…`"
            )
            raise EvalregError(message, hint)
        changes.extend(PinChange(pin.name, lock.pins.get(pin.name), pin) for pin in pins)
        return replace(lock, endpoint=lock.endpoint or endpoint).with_pins(pins)

    lock = lockfile.update(change)
    return PinReport(tuple(changes), lock)


def require_lockable(pins: Sequence[Pin]) -> None:
    """Refuse a pin that would spoil the lockfile. The service stores any JSON as a schema."""
    for pin in pins:
        try:
            Lock.parse(Lock("", {pin.name: pin}).dumps(), Path())
        except InputError as error:
            message = f"`{pin.name}@{pin.version}` is malformed: {error.diagnostics[0].message}"
            raise EvalregError(message, "pin another version, and tell its owner") from None


def drop(lockfile: Lockfile, names: Sequence[str]) -> PinReport:
    """Remove the pins of `names`. Raises `EvalregError`, and removes none, if one is absent."""
    before = lockfile.read()
    if unknown := [name for name in names if name not in before.pins]:
        hint = suggest(unknown[0], before.pins) if before.pins else "check `--env`"
        raise EvalregError(f"`{unknown[0]}` is not pinned", hint)
    changes = tuple(PinChange(name, before.pins[name], None) for name in dict.fromkeys(names))
    return PinReport(changes, lockfile.update(lambda lock: lock.without(names)))


def select(source: Lock, references: Sequence[Reference]) -> list[Pin]:
    """Return the pins of another lockfile that `references` name, or with none, all of them."""
    for reference in references:
        if not reference.matches(pin := source.pin(reference.name)):
            message = f"that lockfile pins `{pin.name}@{pin.version}`, not `{reference}`"
            raise EvalregError(message, "give the name alone, or leave out `--from`")
    return [source.pins[name] for name in sorted([r.name for r in references] or source.pins)]


def pin(
    context: Context,
    references: Sequence[str],
    source: str | os.PathLike[str] | None = None,
    *,
    upgrade: bool = False,
) -> PinReport:
    """Pin what `references` name in the project, or with `source`, in that lockfile."""
    if upgrade and (references or source is not None):
        hint = "leave it out: `evalreg pin NAME` moves one pin to its newest version"
        raise EvalregError("`--upgrade` moves every pin, so it takes no name or `--from`", hint)
    if upgrade and not (references := _upgrades(context)):
        return PinReport((), context.lock)
    parsed = parse(references)
    if source is not None:
        theirs = Lock.load(source)
        return add(context.lockfile, select(theirs, parsed), theirs.endpoint)
    if not parsed:
        raise EvalregError("there is nothing to pin", "give a name, or `--from LOCKFILE`")
    endpoint = context.require_endpoint()
    versions = {each.name: each for each in resolve(context.project().catalog, parsed)}
    report = add(context.lockfile, [version.pin() for version in versions.values()], endpoint)
    shown = Judges(context).as_shown
    changes = (replace(each, published=shown(versions[each.name])) for each in report.changes)
    return replace(report, changes=tuple(changes))


def _upgrades(context: Context) -> list[str]:
    """Return `NAME@VERSION` for each pin that has a newer version."""
    checks = verify_lockfile(context).checks
    return [f"{check.pin.name}@{check.newest}" for check in checks if check.newest]
