"""`calibration.json`: an evaluator's figures and verdicts on its labels, with no row's text."""

import hashlib
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Self

import orjson

from evalreg.evidence.stamp import Evidence
from evalreg.foundation.definition import Json, digest_of
from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.errors import InputError
from evalreg.foundation.files import read_text, refuse, unreadable, write_atomically
from evalreg.foundation.text import quoted
from evalreg.source.loading import Source

TABLE = "calibration"
RECORD_FILE = "calibration.json"
RECORD_VERSION = 1
_LABELS_FILES = {
    f"labels.{suffix}{packed}"
    for suffix in ("jsonl", "ndjson", "json", "csv", "tsv", "xlsx", "xlsm", "parquet")
    for packed in ("", ".gz", ".gzip")
}


@dataclass(frozen=True)
class CalibrationRecord:
    """What `calibrate` found for one content on one labels file."""

    evidence: Evidence
    labels_hash: str
    #: Each row's label and verdict, such as `pass/fail`, by a hash of the row.
    verdicts: dict[str, str]

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.parse(read_text(path), path)

    @classmethod
    def parse(cls, text: str, path: Path) -> Self:
        """Read a record in any layout. Raises `InputError` unless `calibrate` wrote it so."""
        import msgspec

        hint = f"run `evalreg calibrate {path.parent.name}`, and commit the file"
        try:
            data = orjson.loads(text.removeprefix("\ufeff"))
            if data["calibration_version"] > RECORD_VERSION:
                refuse("E011", "a newer evalreg wrote this record", "upgrade evalreg", path)
            # Git can merge one branch's digest with another's figures, and see no conflict.
            if data["checksum"] == _checksum(data):
                return cls(msgspec.convert(data, Evidence), data["labels_hash"], data["verdicts"])
        except (KeyError, TypeError, ValueError):
            pass
        message = "is not as `calibrate` wrote it: it was edited or merged"
        raise InputError([Diagnostic("E711", message, hint, path)])

    def save(self, path: Path) -> None:
        data = {
            "calibration_version": RECORD_VERSION,
            "checksum": None,
            "labels_hash": self.labels_hash,
            **asdict(self.evidence),
            "verdicts": self.verdicts,
        }
        data["checksum"] = _checksum(data)
        layout = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
        write_atomically(path, orjson.dumps(data, option=layout).decode())

    def staleness(self, source: Source) -> str | None:
        """Return why the record is not of the folder as it is now, if it is not."""
        if self.evidence.digest != source.definition.digest:
            return "its content or its threshold has changed"
        if (labels := labels_file(source.folder)) is None:
            return "its labels are gone"
        if hash_labels(source) != self.labels_hash:
            also = ", or `columns` has" if columns_of(source) else ""
            return f"`{labels.name}` has changed{also}"
        if any("-" in row for row in self.verdicts):
            # Release 0.2.0 put a number after the hash of each repeat.
            return "it counts repeated rows as labels of their own"
        return None


def current_stamp(source: Source) -> str | None:
    """Return the stamp of the folder's record, if it has one that is sound and not stale."""
    try:
        record = CalibrationRecord.load(source.folder / RECORD_FILE)
        return None if record.staleness(source) else record.evidence.stamp()
    except InputError:
        return None


def labels_file(folder: Path) -> Path | None:
    """Return the labels in an evaluator's folder. Raises `InputError` if there are two files."""
    found = sorted(each for each in folder.iterdir() if each.name.lower() in _LABELS_FILES)
    if len(found) > 1:
        message = f"has more than one labels file: {quoted(each.name for each in found)}"
        refuse("E630", message, "join them, or move all but one away", folder)
    return found[0] if found else None


def columns_of(source: Source) -> dict[str, str | list[str]]:
    """Return `[calibration] columns`: by the name that is read, its name in the labels file."""
    return dict(source.settings.get(TABLE, {}).get("columns", {}))


def hash_labels(source: Source) -> str:
    """Return a hash of the labels and of how they are read, whichever line ends git gives them."""
    path, columns = labels_file(source.folder), columns_of(source)
    assert path is not None
    digest = hashlib.sha256(digest_of(columns).encode() if columns else b"")
    try:
        with path.open("rb") as file:
            for chunk in iter(partial(file.read, 2**20), b""):
                digest.update(chunk.replace(b"\r", b""))
    except OSError as error:
        unreadable(path, error)
    return f"sha256:{digest.hexdigest()}"


def _checksum(data: Json) -> str:
    # A formatter, such as pre-commit's, may sort the keys.
    in_order = orjson.dumps(data["verdicts"], option=orjson.OPT_SORT_KEYS)
    verdicts = hashlib.sha256(in_order).hexdigest()
    return digest_of(data | {"checksum": None, "verdicts": verdicts})
