"""The judge's valid replies, on disk, so that an unchanged row costs nothing twice."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evalreg.foundation.definition import Json
from evalreg.foundation.files import write_atomically
from evalreg.foundation.privacy import masked
from evalreg.grading.judge.models import UNKNOWN

CACHE_VERSION = 2


@dataclass(frozen=True)
class CachedReply:
    """A reply's text, and the models whose calls made it."""

    text: str
    models: tuple[str, ...]
    #: Whether it is from before models were recorded, and so misses on any server that names one.
    is_old: bool = False


@dataclass(frozen=True)
class ReplyCache:
    """A folder of replies. Each file is written in one step, so its writers need no lock."""

    folder: Path
    #: Makes what must exist before the first reply is kept, so that only reading writes nothing.
    prepare: Callable[[], object] = lambda: None

    @staticmethod
    def key(server: str, request: Json, trial: int = 0) -> str:
        """Return the reply's name. `trial` counts from 0, and the first has no mark of its own."""
        question = [server, request, trial] if trial else [server, request]
        # Keys stay in their order, since a reply schema's order changes what the model writes.
        return hashlib.sha256(json.dumps(question).encode()).hexdigest()

    def get(self, key: str) -> CachedReply | None:
        with suppress(OSError, ValueError):
            match json.loads(self._file(key).read_bytes()):
                case str(text):
                    # The first version held the text alone.
                    return CachedReply(text, (UNKNOWN,), is_old=True)
                case {"cache_version": version, "text": str(text), "models": list(models)}:
                    return (
                        CachedReply(text, tuple(map(str, models)))
                        if version == CACHE_VERSION
                        else None
                    )
        return None

    def put(self, key: str, reply: CachedReply) -> None:
        entry = {"cache_version": CACHE_VERSION, "models": reply.models, "text": masked(reply.text)}
        # A full disk, or a Windows reader of the same file, must not cost a verdict already paid.
        with suppress(OSError):
            self.prepare()
            write_atomically(self._file(key), json.dumps(entry), is_cache=True)

    def _file(self, key: str) -> Path:
        return self.folder / key[:2] / f"{key[2:]}.json"
