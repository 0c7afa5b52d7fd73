"""The findings about a published evaluator that has no folder."""

from collections.abc import Iterator

from evalreg.foundation.definition import Definition
from evalreg.foundation.diagnostics import Diagnostic, Problem
from evalreg.foundation.errors import InputError
from evalreg.kinds import kind_of
from evalreg.source import call_checks, code_checks, grade_checks
from evalreg.source.adapter import format_of
from evalreg.source.bundle_files import program_in
from evalreg.source.class_style import supplied_table


def findings(definition: Definition) -> Iterator[Diagnostic | Problem]:
    """Yield what could give a wrong score. Whether the sandbox runs the code, a run will show."""
    kind = kind_of(definition.contract.type)
    yield from kind.problems(definition.body, definition.contract)
    if not kind.is_code:
        return
    code_text = definition.body.get("code_text") or ""
    try:
        program = program_in(code_text)
    except InputError as error:
        yield from error.diagnostics
        return
    for module in program.modules:
        yield from code_checks.findings(module)
    yield from call_checks.findings(program)
    if not supplied_table(code_text):
        adapted = format_of(code_text) is not None
        yield from grade_checks.findings(program, definition.contract, adapted=adapted)
