"""Undoing the edits of `rewriting`, to get an author's files back out of a bundle."""

import re
from functools import lru_cache
from pathlib import Path

from evalreg.source.adapter import AUTHORS_GRADE, FUTURE, NOT_RUN, PREFIX, stand_in
from evalreg.source.bundle import sections
from evalreg.source.helpers import Program, gather
from evalreg.source.modules import ENTRY_FILE, Module, module_name, parse

_GRADE = re.compile(rf"\b{AUTHORS_GRADE}\w*")
_FUTURE = re.compile(rf'{FUTURE} = (\("[\w", ]+\n+\)|"\w+"(?:, "\w+")*)')
_VALUES = rf"{PREFIX}file_[\w.]+(?:, {PREFIX}file_[\w.]+)*"
_IMPORT = re.compile(rf"\b(\w+(?:, \w+)*) = (?:({_VALUES})|\(({_VALUES})(\n+)\))")


def program_in(code_text: str) -> Program:
    """Return the author's part of a bundle, or of any other code. Raises `InputError`."""
    files = disassemble(code_text) or {ENTRY_FILE: code_text}

    def find(file: str) -> Module | None:
        return _helper(files[file], file) if file in files else None

    return gather(parse(files.get(ENTRY_FILE, ""), ENTRY_FILE, Path(ENTRY_FILE)), find)


@lru_cache(64)
def _helper(text: str, file: str) -> Module:
    """Parse a helper once, since many evaluators carry the same files of `_lib`."""
    return parse(text, file, Path(file))


def disassemble(code_text: str) -> dict[str, str]:
    """Return each file's text by its name, and nothing for code that is no bundle.

    Someone may have edited the bundle, so only bundling these again proves that they are right.
    """
    found = list(sections(code_text))
    modules = {stand_in(module_name(each.file)): module_name(each.file) for each in found}
    files = {}
    for section in found:
        text = "".join(line.removeprefix(NOT_RUN) + "\n" for line in section.lines)
        text = _GRADE.sub("grade", text)
        text = _FUTURE.sub(lambda m: "from __future__ import " + m[1].replace('"', ""), text)
        files[section.file] = _IMPORT.sub(lambda match: _import(match, modules), text)
    return files


def _import(assignment: re.Match[str], modules: dict[str, str]) -> str:
    values = [value.partition(".") for value in (assignment[2] or assignment[3]).split(", ")]
    dotted = [modules.get(holder, holder) + dot + member for holder, dot, member in values]
    package = dotted[0].rpartition(".")[0]
    if any(each.rpartition(".")[0] != package for each in dotted):
        package = ""
    names = [each.removeprefix(f"{package}.") for each in dotted]
    pairs = zip(names, assignment[1].split(", "), strict=False)
    listed = ", ".join(name if name == bound else f"{name} as {bound}" for name, bound in pairs)
    if assignment[4]:
        return f"from {package or '.'} import ({listed}{assignment[4]})"
    return f"from {package} import {listed}" if package else f"import {listed}"
