"""From a folder's Python files to the `code_text` that is uploaded."""

import ast
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from evalreg.foundation.definition import Contract, Json
from evalreg.foundation.diagnostics import Diagnostic, Problem
from evalreg.source import call_checks, class_style, code_checks, grade_checks, inlining, sandbox
from evalreg.source.adapter import FORMATS, TEXT_FORMAT
from evalreg.source.bundle import assemble
from evalreg.source.helpers import Program, gather
from evalreg.source.modules import ENTRY_FILE, parse
from evalreg.source.tree import Tree


class CodeFiles:
    """A code evaluator's files. Raises `InputError` if `grade.py` cannot be parsed.

    `text` is what is uploaded. It is None if `obstacles` stand in the way of a bundle.
    """

    def __init__(self, tree: Tree, path: Path, text: str, settings: Json) -> None:
        self._verbatim = settings.get("verbatim", False)
        self._format = FORMATS[settings.get("bundle", 1)]
        self._class = settings.get("class")
        entry = parse(text, ENTRY_FILE, path, keep_main=self._verbatim)
        self.has_class = bool(entry.scopes.all(ast.ClassDef))
        self.obstacles: list[Diagnostic | Problem] = []
        self.text: str | None = text
        if self._verbatim:
            self._program = Program([entry])
        else:
            self._program = gather(entry, partial(tree.module, path.parent))
            self.text = self._bundle()

    def findings(self, contract: Contract | None) -> Iterator[Diagnostic | Problem]:
        """Yield what would fail, or mislead, in a run."""
        program = self._program
        for module in program.modules:
            yield from sandbox.findings(module, program.links)
            yield from code_checks.findings(module)
        yield from call_checks.findings(program)
        if oversize := sandbox.size_finding(self.text or "", program.entry.path):
            yield oversize
        if not self._class:
            yield from grade_checks.findings(program, contract, adapted=not self._verbatim)
            if contract and (self._verbatim or self._format.number < TEXT_FORMAT):
                yield from grade_checks.text_findings(program, contract)
            return
        yield from class_style.problems(program, self._class)
        if contract:
            yield from grade_checks.class_findings(program, self._class, contract)

    def _bundle(self) -> str | None:
        program, supplied = self._program, ""
        self.obstacles += [*program.findings, *inlining.findings(program, self._format)]
        if self._class and not program.findings:
            if obstacle := class_style.obstacle(program, self._class):
                self.obstacles.append(obstacle)
            elif call := class_style.call_of(program, self._class):
                supplied = class_style.supplied_grade(self._class, call[1])
        return None if self.obstacles else assemble(program, self._format, supplied)
