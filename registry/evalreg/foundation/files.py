"""Reading and writing small files, with errors that name the place."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from evalreg.foundation.diagnostics import Diagnostic, Problem
from evalreg.foundation.errors import InputError

MAX_FILE_BYTES = 64 * 2**20
MAX_DEPTH = 100


def refuse(code: str, message: str, hint: str, path: Path, line: int | None = None) -> NoReturn:
    """Raise an `InputError` with one finding."""
    raise InputError([Diagnostic(code, message, hint, path, line)]) from None


def unreadable(path: Path, error: OSError) -> NoReturn:
    refuse("E001", f"cannot be read: {error.strerror}", "check the path and its permissions", path)


def not_utf8(path: Path, line: int | None = None) -> NoReturn:
    hint = 'save the file as UTF-8 (in Excel, "CSV UTF-8"; in PowerShell, `-Encoding utf8`)'
    refuse("E002", "is not UTF-8 text", hint, path, line)


def read_text(path: Path) -> str:
    """Return the file's text with `\\n` line ends and no BOM."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            message = f"is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB"
            refuse("E003", message, "check that this is the right file", path)
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        unreadable(path, error)
    except UnicodeDecodeError as error:
        not_utf8(path, error.object.count(b"\n", 0, error.start) + 1)


def write_atomically(path: Path, text: str | Iterable[str], *, is_cache: bool = False) -> None:
    """Replace the file in one step, so that a killed process leaves the old or the new.

    A cache is not worth waiting for the disk, so a power cut may damage it.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        with draft.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines([text] if isinstance(text, str) else text)
            file.flush()
            if not is_cache:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def shipped(folder: str) -> Path:
    """Return a top-level folder of the repository that the wheel carries: `schemas`, …"""
    package = Path(__file__).parents[1]
    in_wheel = package / "_shipped" / folder
    return in_wheel if in_wheel.is_dir() else package.parents[1] / folder


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for node in level
            if isinstance(node, dict | list)
            for child in (node.values() if isinstance(node, dict) else node)
        ]
        if not level:
            return False
    return True


def too_deep(path: Path, line: int | None = None) -> NoReturn:
    refuse("E003", f"is nested deeper than {MAX_DEPTH} levels", "flatten the data", path, line)


@dataclass(frozen=True)
class Document:
    """A parsed JSON or TOML file that can say on which line a key stands."""

    path: Path
    text: str
    data: Any

    def line_of(self, key: Sequence[str | int]) -> int:
        """Return the line of the deepest part of `key` that is written in the file."""
        offset = 0
        for part in key:
            spelled = rf"""(?:^|[.\[{{,])\s*["']?{re.escape(str(part))}(?=["']?\s*[=:.\]])"""
            found = re.compile(spelled, re.MULTILINE).search(self.text, offset)
            if found and isinstance(part, str):
                offset = found.end()
        return self.text.count("\n", 0, offset) + 1

    def place(self, problem: Problem) -> Diagnostic:
        line = self.line_of(problem.key)
        return Diagnostic(problem.code, problem.message, problem.hint, self.path, line)


def read_toml(path: Path) -> Document:
    text = read_text(path)
    try:
        data = tomllib.loads(text)
    except RecursionError:
        too_deep(path)
    except ValueError as error:
        place = re.search(r"at line (\d+)", str(error))
        hint = "fix the syntax; text needs straight quotes, and a Windows path needs '…' or `/`"
        refuse("E004", f"is not valid TOML: {error}", hint, path, int(place[1]) if place else None)
    if is_too_deep(data):
        too_deep(path)
    return Document(path, text, data)


def read_json(path: Path) -> Document:
    return parse_json(read_text(path), path)


def parse_json(text: str, path: Path) -> Document:
    """Parse strictly: a repeated key or a NaN would otherwise change the meaning in silence."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        members = dict(pairs)
        if len(members) < len(pairs):
            keys = [key for key, _ in pairs]
            repeated = next(key for key in keys if keys.count(key) > 1)
            line = Document(path, text, None).line_of([repeated, repeated])
            refuse("E004", f"has the key `{repeated}` twice", "keep one of them", path, line)
        return members

    def finite(number: str) -> float:
        if abs(value := float(number)) < float("inf"):
            return value
        raise ValueError(f"{number} is not a JSON number")

    hint = "fix the syntax; JSON has no comments, trailing commas or single quotes"
    try:
        data = json.loads(text, object_pairs_hook=unique, parse_constant=finite, parse_float=finite)
    except RecursionError:
        too_deep(path)
    except json.JSONDecodeError as error:
        refuse("E004", f"is not valid JSON: {error.msg}", hint, path, error.lineno)
    except ValueError as error:
        refuse("E004", f"is not valid JSON: {error}", hint, path)
    if text.count("[") + text.count("{") > MAX_DEPTH and is_too_deep(data):
        too_deep(path)
    return Document(path, text, data)
