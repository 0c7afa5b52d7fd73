"""Faults in the `grade` function itself: its signature, its returns and what it reads."""

import ast
from collections.abc import Iterator
from difflib import get_close_matches

from evalreg.foundation.definition import Contract, Json, types_of
from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.text import nearest
from evalreg.kinds.base import JUDGE_PARAMETERS
from evalreg.kinds.code import Code
from evalreg.kinds.scale import Scale
from evalreg.reply import ANSWER, SAMPLE_FIELDS
from evalreg.source.adapter import TEXT_FORMAT
from evalreg.source.class_style import Parameters, call_of, written_scores
from evalreg.source.helpers import Program
from evalreg.source.modules import Module
from evalreg.source.reads import ANSWER_PLACES, reads
from evalreg.source.return_checks import Returns

SWAPPED = "E308"
_SIGNATURE = "write `def grade(sample, item):` at the top level"
# The adapter fills these, so no schema needs to declare them.
_SUPPLIED = {"sample", *(f"sample.{field}" for field in SAMPLE_FIELDS)}.union(
    (ANSWER, "output_items", "tool_calls", "tool_definitions", "query_messages")
)
_MEANT_AS_REPLY = (*SAMPLE_FIELDS, "response", "answer", "output")


def findings(program: Program, contract: Contract | None, *, adapted: bool) -> Iterator[Diagnostic]:
    """Yield the faults of `grade`.

    `contract` is None if the schema is unusable. `adapted` is false for verbatim code.
    """
    module, grade = program.definition(program.entry, "grade") or (program.entry, None)
    swapped = list(_swapped(module, grade)) if grade else []
    yield from swapped
    if grade is None:
        classes = module.scopes.all(ast.ClassDef)
        hint = _SIGNATURE + (", or name the class under `[class]`" if classes else "")
        yield module.finding("E301", "there is no top-level `grade`", hint)
    elif isinstance(grade, ast.AsyncFunctionDef):
        message = "`grade` is async, and the service awaits nothing"
        yield module.finding("E301", message, "remove `async`", grade)
    elif isinstance(grade, ast.FunctionDef) and not grade.decorator_list:
        faults = list(_signature(module, grade))
        yield from faults
        yield from Returns(program, _scales(contract), adapted).findings(module, grade)
        if contract and not faults and not swapped:
            yield from _keys(program, module, grade, contract)


def class_findings(program: Program, table: Json, contract: Contract) -> Iterator[Diagnostic]:
    if (found := call_of(program, table)) is None:
        return
    module, call = found
    for score in written_scores(module, call, table):
        yield from Returns(program, _scales(contract), True).off_scale(module, table["name"], score)
    for name in Parameters.of(call).required:
        yield from _undeclared(module, call, name, contract)


def _scales(contract: Contract | None) -> list[Scale]:
    metrics = contract.metrics if contract else {}
    return [Scale(None, 0, 1), *(Code().scale("", metrics, metric) for metric in metrics)]


def _signature(module: Module, grade: ast.FunctionDef) -> Iterator[Diagnostic]:
    given = grade.args
    names = [each.arg for each in (*given.posonlyargs, *given.args)]
    too_many = len(names) - len(given.defaults) > 2 or None in given.kw_defaults
    if too_many or (len(names) < 2 and not given.vararg):
        message = "`grade` cannot be called with the two arguments that the service passes"
        yield module.finding("E301", message, _SIGNATURE, grade)


def _swapped(module: Module, grade: ast.AST) -> Iterator[Diagnostic]:
    """Yield a finding if the first parameter is taken for the row. `grade(_, sample)` is sound."""
    function = getattr(module.scopes.parent[grade], "value", None) or grade
    if not isinstance(function, ast.FunctionDef | ast.Lambda):
        return
    names = [each.arg for each in (*function.args.posonlyargs, *function.args.args)]
    used = module.scopes.inside(function).reads
    if names[1:] and (names[0] == "item" or (names[1] == "sample" and names[0] in used)):
        message = "the parameters are swapped: the service passes `sample` first, then `item`"
        yield module.finding(SWAPPED, message, "write `def grade(sample, item):`", grade)


def _keys(
    program: Program, module: Module, grade: ast.FunctionDef, contract: Contract
) -> Iterator[Diagnostic]:
    found = sorted(reads(program, module, grade), key=lambda read: getattr(read.node, "lineno", 0))
    keys = {read.key for read in found}
    # What the code stores under a key itself is no column.
    done = {read.key for read in found if isinstance(getattr(read.node, "ctx", None), ast.Store)}
    for read in found:
        if read.key in done:
            continue
        done.add(read.key)
        match read.key:
            case ("sample", name) | ("item", "sample", name):
                # Code that also reads a right place only tries this one as a fallback.
                tries_others = keys.intersection((*ANSWER_PLACES, ("item", name)))
                # A function's reply may have fields of its own, which `item["sample"]` holds.
                is_own = read.key[0] == "item" and (
                    "sample" in contract.columns or not get_close_matches(name, _MEANT_AS_REPLY)
                )
                if name not in SAMPLE_FIELDS and not tries_others and not is_own:
                    hint = 'read the answer from `item["response"]`, and columns from `item`'
                    yield read.module.finding("W303", f"`sample` has no `{name}`", hint, read.node)
            case ("item", "item") if "item" not in contract.columns:
                if not any(key[0] == "item" and key[1] != "item" for key in keys):
                    message = "`item` has no `item`: it is the row"
                    hint = "read columns from `item`"
                    yield read.module.finding("W303", message, hint, read.node)
            case ("item", "output_text") if "output_text" not in contract.columns:
                if keys.isdisjoint(ANSWER_PLACES):
                    message = "the answer is never in `item` as `output_text`"
                    hint = 'read `item["response"]`, or declare `output_text` in `schema.json`'
                    yield read.module.finding("W303", message, hint, read.node)
            case ("item", name):
                yield from _undeclared(read.module, read.node, name, contract)


def text_findings(program: Program, contract: Contract) -> Iterator[Diagnostic]:
    """Yield a finding if `FoundryEvals` can call this code, which reads as text what it maps.

    It is for code whose adapter, if it has one, leaves messages as they are.
    """
    module, grade = program.definition(program.entry, "grade") or (program.entry, None)
    if not isinstance(grade, ast.FunctionDef) or not _suits_foundry_evals(contract):
        return
    for read in reads(program, module, grade):
        name = ANSWER if read.key in ANSWER_PLACES else read.key[-1]
        is_mapped = read.key in (*ANSWER_PLACES, ("item", "query"))
        if is_mapped and "array" not in types_of(contract.columns.get(name)):
            message = f"`FoundryEvals` gives `{name}` as a list of messages, and this reads text"
            hint = f"set `bundle = {TEXT_FORMAT}` in `evaluator.toml`, with no `verbatim`"
            yield read.module.finding("W308", message, hint, read.node)
            return


def _suits_foundry_evals(contract: Contract) -> bool:
    """Whether the service takes what Agent Framework sends: a model, and these three inputs."""
    has_inputs = set(contract.data_schema["required"]) <= {"query", ANSWER, "tool_definitions"}
    return has_inputs and set(contract.required_parameters) <= set(JUDGE_PARAMETERS)


def _undeclared(
    module: Module, node: ast.AST, name: str, contract: Contract
) -> Iterator[Diagnostic]:
    # A schema that declares no column at all leaves the row open on purpose.
    if contract.columns and name not in contract.columns and name not in _SUPPLIED:
        match = nearest(name, contract.columns)
        hint = f"did you mean `{match}`?" if match else "declare it in `schema.json`"
        yield module.finding("W303", f"the schema does not declare the column `{name}`", hint, node)
