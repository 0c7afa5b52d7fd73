"""The writes that this machine sent and the project's listing may not show yet.

A killed publish leaves no pin, so each write is noted before it is sent. The entries only say where
to look twice: losing them never makes a wrong pin.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from evalreg.foundation.definition import Published, digest_of


@dataclass(frozen=True)
class JournalEntry:
    """A name's newest version as this machine last saw it.

    Both fields are None while a write is unanswered.
    """

    version: str | None = None
    fingerprint: str | None = None

    @classmethod
    def of(cls, published: Published) -> "JournalEntry":
        content = [published.digest, asdict(published.definition.details)]
        return cls(published.version, digest_of(content))


class Journal:
    """The entries for one project. Each name has its own file, so that threads share nothing."""

    def __init__(self, state: Path, endpoint: str) -> None:
        self.folder = state / "journal" / _key(endpoint)

    def read(self, name: str) -> JournalEntry | None:
        try:
            return JournalEntry(**json.loads(self._path(name).read_bytes()))
        except FileNotFoundError:
            return None
        except (ValueError, TypeError):
            return JournalEntry()  # Killed while writing it.

    def write(self, name: str, entry: JournalEntry) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._path(name).write_text(json.dumps(asdict(entry)), encoding="utf-8")

    def forget(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._path(name).unlink()

    def _path(self, name: str) -> Path:
        return self.folder / _key(name)


def _key(text: str) -> str:
    """Return a file name that is safe and distinct on every file system."""
    return digest_of(text)[-24:]
