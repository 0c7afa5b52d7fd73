"""Pinned content, fetched once and kept by its digest."""

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from evalreg.definition import Definition, Pin
from evalreg.errors import InputError
from evalreg.files import read_json, write_atomically
from evalreg.kinds import define


def pinned_content(
    pins: Iterable[Pin], folder: Path, fetch: Callable[[list[Pin]], Mapping[str, Definition]]
) -> dict[str, Definition]:
    """Return each pin's definition, calling `fetch` only for those that are not kept yet."""
    found, missing = {}, []
    for pin in pins:
        if kept := _kept(pin, folder):
            found[pin.name] = kept
        else:
            missing.append(pin)
    for name, definition in (fetch(missing) if missing else {}).items():
        write_atomically(_file(folder, definition.digest), json.dumps(definition.body))
        found[name] = definition
    return found


def _file(folder: Path, digest: str) -> Path:
    return folder / f"{digest.removeprefix('sha256:')}.json"


def _kept(pin: Pin, folder: Path) -> Definition | None:
    """The digest is computed again, so an edited or damaged file is just fetched anew."""
    try:
        definition = define(
            pin.name, read_json(_file(folder, pin.digest)).data, pin.contract.levels
        )
    except (InputError, AttributeError, TypeError):
        return None
    return definition if definition.digest == pin.digest else None
