"""The pins beside the folders, from files alone."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from evalreg.source.loading import folder_names, load

if TYPE_CHECKING:
    from pathlib import Path

    from evalreg.foundation.definition import Definition, Pin
    from evalreg.kinds.lock import Lock

FolderState = Literal["current", "edited", "invalid", "unpublished", "pinned"]


@dataclass(frozen=True)
class InventoryEntry:
    """One name. `state` is how its folder stands to its pin; `pinned` means that it has none."""

    name: str
    state: FolderState
    type: str | None = None
    version: str | None = None
    digest: str | None = None


def inventory(root: Path, lock: Lock) -> tuple[InventoryEntry, ...]:
    folders = set(folder_names(root))
    valid = {n: source.definition for n, source in load(root).sources.items()} if folders else {}
    return tuple(
        _entry(name, lock.pins.get(name), valid.get(name), has_folder=name in folders)
        for name in sorted({*folders, *lock.pins})
    )


def _entry(
    name: str, pin: Pin | None, local: Definition | None, *, has_folder: bool
) -> InventoryEntry:
    state: FolderState = "invalid" if has_folder else "pinned"
    if pin is None:
        return (
            InventoryEntry(name, "unpublished", local.contract.type)
            if local
            else InventoryEntry(name, state)
        )
    if local:
        state = "current" if local.digest == pin.digest else "edited"
    return InventoryEntry(name, state, pin.contract.type, pin.version, pin.digest)
