"""The one file that the service runs: helpers, then `grade.py`, then the adapter.

Its bytes are in the digest, so each format is frozen. A marker before each file gives its name
and length, from which `origin` maps a line back with nothing but the text.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from evalreg.source.adapter import BundleFormat, format_of, renamed_grade, stand_in
from evalreg.source.helpers import Program, uses
from evalreg.source.modules import ENTRY_FILE, Module
from evalreg.source.rewriting import futures, rewritten

_MARKER = re.compile(r"# evalreg: file ((?:\w+/)*\w+\.py), lines 1-([0-9]{1,9})")


@dataclass(frozen=True)
class Section:
    """One of the author's files in a bundle. `start` is the number of its first line there."""

    file: str
    start: int
    lines: list[str]


def assemble(program: Program, form: BundleFormat, supplied_grade: str = "") -> str:
    """Return the bundle of a program that `inlining` has no findings about."""
    features = {alias.name for m in program.modules for each in futures(m) for alias in each.names}
    imports = "".join(f"from __future__ import {name}\n" for name in sorted(features))
    parts = [form.header + imports]
    exported = _exported(program)
    for module in program.modules:
        text = rewritten(program, module)
        length = text.count("\n")
        parts.append(f"# evalreg: file {module.file}, lines 1-{length}\n{text}")
        if module in exported:
            parts.append(_exports(module, exported[module]))
    return "\n".join(filter(None, (*parts, supplied_grade, form.adapter)))


def sections(code_text: str) -> Iterator[Section]:
    """Yield the author's files in a bundle, and nothing for any other code."""
    lines = code_text.split("\n") if format_of(code_text) else []
    index = 0
    while index < len(lines):
        marker = _MARKER.fullmatch(lines[index])
        index += 1
        if marker:
            yield Section(marker[1], index + 1, lines[index : index + int(marker[2])])
            index += int(marker[2])


@lru_cache(64)
def origin(code_text: str, line: int) -> tuple[str, int] | None:
    """Return the author's file and line for a line of uploaded code; None for a line of ours."""
    if not format_of(code_text):
        return ENTRY_FILE, line
    for section in sections(code_text):
        if 0 <= line - section.start < len(section.lines):
            return section.file, line - section.start + 1
    return None


def _exported(program: Program) -> dict[Module, set[str]]:
    """Return the names that other files take from each helper."""
    exported: dict[Module, set[str]] = {}
    for module in program.modules:
        for alias, link in program.links_in(module):
            names = exported.setdefault(link.helper, set())
            if link.member:
                names.add(link.member)
            else:
                names.update(module.scopes.parent[use].attr for use in uses(module, alias))
    return exported


def _exports(helper: Module, names: set[str]) -> str:
    # A function is the cheapest object with attributes that needs no import.
    holder, renamed = stand_in(helper.name), {"grade": renamed_grade(helper.name)}
    lines = [f"{holder}.{name} = {renamed.get(name, name)}\n" for name in sorted(names)]
    return f"# evalreg: what other files import from it\n{holder} = lambda: None\n{''.join(lines)}"
