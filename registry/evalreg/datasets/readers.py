"""Opening a dataset, and choosing its reader."""

import codecs
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, NoReturn, cast

from evalreg.datasets.batch import MAX_DATASET_BYTES, MAX_ROW_BYTES, Batch
from evalreg.datasets.column_names import ColumnNames
from evalreg.datasets.csv_rows import read_csv_rows
from evalreg.datasets.json_rows import read_json_rows
from evalreg.datasets.python_rows import read_parquet_rows
from evalreg.foundation.files import not_utf8, refuse, unreadable

#: The path that stands for standard input.
STANDARD_INPUT = Path("<stdin>")
_UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".zip", ".bz2", ".xz", ".zst")
_GZIP_START = b"\x1f\x8b"


def wait_for_input() -> None:
    """Wait until standard input has a byte or has ended.

    What writes to it may be reading `latest`, which a run would become as soon as it starts.
    """
    if sys.stdin and isinstance(sys.stdin.buffer, io.BufferedReader):
        sys.stdin.buffer.peek(1)


def read_batches(path: Path, names: ColumnNames) -> Iterator[Batch]:
    """Yield the rows of a file or a pipe. Raises `InputError` if it cannot be read."""
    suffix = path.suffix.lower()
    if suffix in _UNREAD_SUFFIXES:
        hint = 'export it as .xlsx, "CSV UTF-8" or JSON Lines, packed with gzip if at all'
        refuse("E601", f"{suffix} files cannot be read", hint, path)
    try:
        with ExitStack() as stack:
            if path == STANDARD_INPUT:
                file = sys.stdin.buffer
            else:
                file = stack.enter_context(path.open("rb"))
                if os.fstat(file.fileno()).st_size > MAX_DATASET_BYTES:
                    _too_large(path)
            yield from _read(path, file, names)
    except (EOFError, zlib.error) as error:
        refuse("E601", f"is a damaged gzip file: {error}", "copy or pack it again", path)
    except OSError as error:
        error.strerror = error.strerror or str(error)
        unreadable(path, error)
    except UnicodeDecodeError:
        not_utf8(path)


def format_suffix(name: str) -> str:
    """Return the suffix that gives a file's form: `.parquet` for pandas' `rows.parquet.gzip`."""
    return Path(name.lower().removesuffix(".gz").removesuffix(".gzip")).suffix


def _read(path: Path, file: BinaryIO, names: ColumnNames) -> Iterator[Batch]:
    suffix = format_suffix(path.name)
    if suffix == ".parquet":
        return read_parquet_rows(path, file)
    if suffix in (".xlsx", ".xlsm"):
        from evalreg.datasets.workbook_rows import read_workbook_rows

        return read_workbook_rows(path, file, names)
    head, file = _look_ahead(path, file)
    if head.startswith(_GZIP_START):
        import gzip

        head, file = _look_ahead(path, cast(BinaryIO, gzip.GzipFile(fileobj=file)))
    # A pipe has no suffix to go by.
    is_json = head.removeprefix(codecs.BOM_UTF8).lstrip().startswith((b"{", b"["))
    if suffix in (".csv", ".tsv") or not (suffix or is_json):
        return read_csv_rows(path, file, names)
    return read_json_rows(path, file, head, names)


def _look_ahead(path: Path, file: BinaryIO) -> tuple[bytes, BinaryIO]:
    """Return the start of `file`, and a file that still has it. A pipe cannot be rewound."""
    head = file.read(MAX_ROW_BYTES + 1)
    return head, io.BufferedReader(_Rejoined(path, head, file))


class _Rejoined(io.RawIOBase):
    """The bytes `head` and then those of `rest`, up to the limit on a dataset's size."""

    def __init__(self, path: Path, head: bytes, rest: BinaryIO) -> None:
        self._path = path
        self._head = io.BytesIO(head)
        self._rest = cast(io.BufferedIOBase, rest)
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        size = self._head.readinto(buffer) or self._rest.readinto(buffer)
        self._size += size
        if self._size > MAX_DATASET_BYTES:
            _too_large(self._path)
        return size


def _too_large(path: Path) -> NoReturn:
    message = f"is larger than the limit of {MAX_DATASET_BYTES // 2**30} GiB"
    refuse("E603", message, "split it into several datasets", path)
