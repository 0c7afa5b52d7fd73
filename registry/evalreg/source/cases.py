"""`cases.jsonl`: rows for one evaluator, each with the outcome that its author expects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import Any, Literal, cast

from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.errors import InputError
from evalreg.foundation.files import parse_json, read_text
from evalreg.foundation.text import suggest

CASES_FILE = "cases.jsonl"
_KEYS = ("name", "item", "expect")
_FORM = 'write `{"name": "…", "item": {…}, "expect": 1.0}`'
_EXPECT = 'expect a score, `{"min": 0.5, "max": 1}`, "pass", "fail" or "error"'

Expectation = float | tuple[float, float] | Literal["pass", "fail", "error"]


@dataclass(frozen=True)
class Case:
    """One line of `cases.jsonl`.

    A tuple in `expect` is a range that includes its ends. An end that is left out is infinite.
    """

    name: str
    item: Json
    expect: Expectation
    path: Path
    line: int


def read_cases(folder: Path) -> list[Case]:
    """Return the evaluator's cases, if it has any. Raises `InputError` with every faulty line."""
    path = folder / CASES_FILE
    return read_file(path) if path.exists() else []


def read_file(path: Path) -> list[Case]:
    cases: dict[str, Case] = {}
    findings: list[Diagnostic] = []
    for line, text in enumerate(read_text(path).split("\n"), 1):
        if not text.strip():
            continue
        try:
            data = parse_json(text, path).data
        except InputError as error:
            findings += [replace(each, line=line) for each in error.diagnostics]
            continue
        if faults := list(_faults(data, cases)):
            findings += [Diagnostic("E130", message, hint, path, line) for message, hint in faults]
        else:
            name = data.get("name", f"line {line}")
            cases[name] = Case(name, data["item"], _expectation(data["expect"]), path, line)
    if findings:
        raise InputError(findings)
    return list(cases.values())


def _faults(data: Any, earlier: dict[str, Case]) -> Iterator[tuple[str, str]]:
    if not isinstance(data, dict):
        yield "a case must be a JSON object", _FORM
        return
    if unknown := [key for key in data if key not in _KEYS]:
        yield f"unknown key `{unknown[0]}`", suggest(unknown[0], _KEYS)
        return
    if not isinstance(name := data.get("name", ""), str):
        yield "`name` must be text", _FORM
    elif name in earlier:
        yield f"line {earlier[name].line} has the name `{name}` too", "rename one of them"
    if not isinstance(data.get("item"), dict):
        yield "`item` must be an object of columns", _FORM
    if not _is_expectation(data.get("expect")):
        yield "`expect` is missing, or is no outcome that a case can have", _EXPECT


def _is_expectation(value: Any) -> bool:
    if not isinstance(value, dict):
        return _is_number(value) or isinstance(value, bool) or value in ("pass", "fail", "error")
    return (
        bool(value)
        and value.keys() <= {"min", "max"}
        and all(map(_is_number, value.values()))
        and value.get("min", -inf) <= value.get("max", inf)
    )


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 1e300


def _expectation(value: Any) -> Expectation:
    if isinstance(value, dict):
        return float(value.get("min", -inf)), float(value.get("max", inf))
    return cast(Expectation, value) if isinstance(value, str) else float(value)
