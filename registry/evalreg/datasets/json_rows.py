"""Reading JSON Lines, and telling it from one JSON document."""

import codecs
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import orjson

from evalreg.datasets.batch import (
    BATCH_BYTES,
    MAX_ROW_BYTES,
    NOT_A_ROW,
    TOO_DEEP,
    TOO_LARGE,
    BadRow,
    Batch,
    batches,
)
from evalreg.datasets.column_names import ColumnNames
from evalreg.datasets.exact_json import ExactDecoder, is_exact
from evalreg.datasets.json_document import JsonDocument, invalid_json
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.files import refuse

#: A longer line is not searched for its end, so the whole file is refused.
_MAX_LINE_BYTES = 8 * MAX_ROW_BYTES
_NOT_UTF8 = Problem("E002", "the row is not UTF-8 text", "save the file as UTF-8")


def read_json_rows(path: Path, file: BinaryIO, head: bytes, names: ColumnNames) -> Iterator[Batch]:
    """Yield the rows of `file`, which starts with `head`."""
    if _is_json_lines(path, head, names):
        yield from _read_lines(path, file)
    else:
        with io.TextIOWrapper(file, encoding="utf-8-sig") as text:
            yield from batches(JsonDocument(path, text, names).rows())


def _is_json_lines(path: Path, head: bytes, names: ColumnNames) -> bool:
    """Tell JSON Lines from one JSON document by content, since either gets either suffix."""
    first, _, rest = head.removeprefix(codecs.BOM_UTF8).strip().partition(b"\n")
    row = _read_line(first, ExactDecoder())
    if not rest:
        # A lone object with `data` wraps the rows, unless it is plainly a row itself.
        return ".json" not in path.suffixes and "data" in row and any(map(names.knows, row))
    if not isinstance(row, BadRow):
        return True
    opens_document = first.startswith(b"[") or first.rstrip().endswith((b"[", b"{", b":"))
    second = rest.lstrip(b"\r\n").partition(b"\n")[0]
    return not opens_document and not isinstance(_read_line(second, ExactDecoder()), BadRow)


def _read_lines(path: Path, file: BinaryIO) -> Iterator[Batch]:
    first = 1
    while chunk := file.read(BATCH_BYTES) + file.readline(_MAX_LINE_BYTES):
        lines = (chunk.removeprefix(codecs.BOM_UTF8) if first == 1 else chunk).split(b"\n")
        if not lines[-1]:
            lines.pop()
        line_numbers = range(first, first + len(lines))
        first = line_numbers.stop
        if len(lines[-1]) >= _MAX_LINE_BYTES - 1:
            refuse(TOO_LARGE.code, TOO_LARGE.message, TOO_LARGE.hint, path, line_numbers[-1])
        yield _all_at_once(chunk, lines, line_numbers) or _line_by_line(lines, line_numbers)


def _all_at_once(chunk: bytes, lines: list[bytes], line_numbers: range) -> Batch | None:
    """Return the lines as rows if every one is clean. This is the fast path."""
    try:
        batch = Batch(list(map(orjson.loads, lines)), line_numbers, lines)
    except orjson.JSONDecodeError:
        return None
    return batch if set(map(type, batch.rows)) == {dict} and is_exact(chunk, batch) else None


def _line_by_line(lines: list[bytes], line_numbers: range) -> Batch:
    decoder = ExactDecoder()
    kept = {number: line for number, line in zip(line_numbers, lines, strict=True) if line.strip()}
    return Batch([_read_line(line, decoder) for line in kept.values()], list(kept))


def _read_line(line: bytes, decoder: ExactDecoder) -> Json:
    try:
        row = decoder.decode(line.removeprefix(codecs.BOM_UTF8).decode())
    except UnicodeDecodeError:
        return BadRow(_NOT_UTF8)
    except RecursionError:
        return BadRow(TOO_DEEP)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and error.doc.startswith("{", error.pos):
            cause = "`>>` does that to a file with no final line break"
            message = f"has a second row at column {error.colno}: {cause}"
            return BadRow(Problem("E601", message, "put a line break before that row"))
        return BadRow(invalid_json(f"{error.msg.removesuffix(' at')} at column {error.colno}"))
    except ValueError:
        return BadRow(invalid_json("a number is too long"))
    finally:
        problem = decoder.take_problem()
    if not isinstance(row, dict):
        return BadRow(NOT_A_ROW)
    return BadRow(problem, row) if problem else row
