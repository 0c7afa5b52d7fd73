"""The one reader and writer of our own JSON files, each of which starts with its version."""

import json
from codecs import BOM_UTF8
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from evalreg.foundation.definition import Json
from evalreg.foundation.files import read_json, refuse, write_atomically

T = TypeVar("T")


@dataclass(frozen=True)
class Format(Generic[T]):
    """A stored type, with the `key` that holds its `version`.

    Every earlier version is read into the same type, and unknown keys are passed over. `hint` is
    the next step for a damaged file.
    """

    type: type[T]
    key: str
    version: int
    hint: str = "run the suite again"

    def load(self, path: Path) -> T:
        """Read a file. Raises `InputError` if it is unreadable, damaged, or too new."""
        return self.read(read_json(path).data, path)

    def first_line(self, line: bytes, path: Path) -> T:
        """Read the header of a JSON Lines file."""
        try:
            data = msgspec.json.decode(line.removeprefix(BOM_UTF8))
        except (ValueError, RecursionError):
            data = None
        return self.read(data, path, 1)

    def read(self, data: object, path: Path, line: int | None = None) -> T:
        version = data.get(self.key) if isinstance(data, dict) else None
        if not isinstance(version, int):
            refuse("E013", f"is damaged: it has no `{self.key}`", self.hint, path, line)
        if version > self.version:
            refuse("E011", "a newer evalreg wrote this file", "upgrade evalreg", path, line)
        try:
            return msgspec.convert(data, self.type)
        except msgspec.ValidationError as error:
            refuse("E013", f"is damaged: {error}", self.hint, path, line)

    def to_dict(self, value: Any) -> Json:
        # On its own, msgspec leaves out the defaults of a dataclass that it has read.
        return {self.key: self.version, **msgspec.to_builtins(asdict(value))}


def write_json(path: Path, data: Json) -> None:
    write_atomically(path, json.dumps(data, indent=2) + "\n")
