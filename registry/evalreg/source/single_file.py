"""The folder that a lone Python file stands for, with a schema inferred from what it reads."""

import ast
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError, InvalidEvaluatorError
from evalreg.foundation.files import read_text
from evalreg.foundation.text import quoted
from evalreg.reply.places import ANSWER, CALLS
from evalreg.source.adapter import FORMATS
from evalreg.source.bundle import assemble
from evalreg.source.class_settings import class_settings
from evalreg.source.class_style import Parameters, call_of
from evalreg.source.column_types import (
    CONDITION,
    SCALAR,
    UNKNOWN,
    types_of_parameter,
    types_of_read,
)
from evalreg.source.folder import SCHEMA_FILE, SETTINGS_FILE
from evalreg.source.helpers import Program, gather
from evalreg.source.modules import ENTRY_FILE, Module, last_name, parse
from evalreg.source.reads import code_reads, reads

_BUNDLE = 2
#: The columns that mean the same to every evaluator.
_KNOWN_TYPES = {
    ANSWER: "string",
    "query": "string",
    "tool_calls": "array",
    "output_items": "array",
    "tool_definitions": "array",
}
_ROW_NAMES = ("item", "row")
_Function = ast.FunctionDef | ast.AsyncFunctionDef
Types = dict[str, set[str]]


@dataclass(frozen=True)
class LoneFile:
    """The files of the folder, and where each of the user's own came from."""

    path: Path
    files: dict[str, str]
    origins: dict[str, Path]


def is_python_file(given: str) -> bool:
    """Whether `given` is `FILE.py`, or `FILE.py:NAME` for one function or class in it."""
    return _split(given)[0].suffix == ".py"


def default_name(given: str) -> str:
    """Return the evaluator's name: the function or class that is named, or else the file's."""
    path, member = _split(given)
    return member if member not in (None, "grade") and member else path.stem


def lone_file(given: str) -> LoneFile:
    """Return the folder for `FILE.py` or `FILE.py:NAME`. The code is parsed, and never run."""
    path, member = _split(given)
    text = read_text(path)
    entry = parse(text, ENTRY_FILE, path)
    member = member or _evaluator_in(entry)
    grade = entry.names.get("grade", [None])[-1]
    if member == "grade" and not (isinstance(grade, _Function) and _needs_wrapper(entry, grade)):
        program = _gathered(entry, path.parent)
        return _folder(program, *_row_columns(program), {})
    if grade is None:
        program = _gathered(entry, path.parent)
    else:
        # A bundle supplies `grade` itself, so the file becomes a helper.
        helper = parse(text, "evaluator.py", path)
        takes_row = member == "grade" and isinstance(grade, _Function) and _takes_row(entry, grade)
        member, wrapper = _wrapper(member, takes_row=takes_row)
        program = _gathered(parse(wrapper, ENTRY_FILE, path), path.parent, helper)
        if takes_row:
            return _folder(program, *_row_columns(program), {})
    if (call := call_of(program, {"name": member})) is None:
        message = f"{display(path)} has no function `{member}`, and no such class with `__call__`"
        raise EvalregError(message, "check the name")
    settings = class_settings(program, member, *call)
    return _folder(program, *_parameter_columns(program, *call), settings)


def _split(given: str) -> tuple[Path, str | None]:
    file, _, member = given.rpartition(":")
    return (Path(file), member) if file.endswith(".py") else (Path(given), None)


def _evaluator_in(module: Module) -> str:
    """Return `grade`, or else the file's one evaluator class, or else its one function."""
    if "grade" in module.names:
        return "grade"
    body = [each for each in module.tree.body if not getattr(each, "name", "_").startswith("_")]
    classes = [each for each in body if isinstance(each, ast.ClassDef)]
    bases = {last_name(base) for each in classes for base in each.bases}
    found = [
        each.name
        for each in classes
        if each.name not in bases and call_of(Program([module]), {"name": each.name})
    ]
    functions = [each.name for each in body if isinstance(each, _Function)]
    found = found or [name for name in functions if name not in module.scopes.top.reads]
    if len(found) == 1:
        return found[0]
    file = display(module.path)
    if found:
        hint = f"name one, as in `{file}:{found[0]}`"
        raise EvalregError(f"{file} has no `grade`, and several candidates: {quoted(found)}", hint)
    hint = 'write `def grade(sample, item):`, and return a score for `item["response"]`'
    raise EvalregError(f"{file} has no `grade`, and no evaluator class", hint)


def _needs_wrapper(module: Module, grade: _Function) -> bool:
    """Whether `grade` takes columns by name, or just the row, and not `(sample, item)`."""
    names = [each.arg for each in (*grade.args.posonlyargs, *grade.args.args)]
    if grade.args.vararg or grade.decorator_list:
        return False
    if len(names) < 2 or ANSWER in names:
        return True
    is_named_so = {"sample", *_ROW_NAMES}.intersection(names) or names[0].startswith("_")
    return not is_named_so and not _is_keyed(module, grade, names[1])


def _takes_row(module: Module, grade: _Function) -> bool:
    names = Parameters.of(grade).required
    if len(names) != 1 or names[0] == ANSWER:
        return False
    return names[0] in _ROW_NAMES or _is_keyed(module, grade, names[0])


def _is_keyed(module: Module, function: _Function, parameter: str) -> bool:
    for read in module.scopes.inside(function).reads.get(parameter, ()):
        match module.scopes.parent[read]:
            case ast.Subscript(slice=ast.Constant(value=str())) | ast.Attribute(attr="get"):
                return True
    return False


def _wrapper(member: str, *, takes_row: bool) -> tuple[str, str]:
    """Return the name under which `grade.py` imports `member`, and the text of that file."""
    if member != "grade":
        return member, f"from evaluator import {member}\n"
    grade = "\n\ndef grade(sample, item):\n    return evaluate(item)\n" if takes_row else ""
    return "evaluate", f"from evaluator import grade as evaluate\n{grade}"


def _gathered(entry: Module, folder: Path, *known: Module) -> Program:
    def find(file: str) -> Module | None:
        path = folder / file
        given = next((each for each in known if each.file == file), None)
        return given or (parse(read_text(path), file, path) if path.is_file() else None)

    program = gather(entry, find)
    if program.findings:
        raise InvalidEvaluatorError(program.findings)
    return program


def _row_columns(program: Program) -> tuple[Types, set[str]]:
    """Return the columns that `grade` reads, and those that it cannot do without."""
    module, grade = program.definition(program.entry, "grade") or (program.entry, None)
    types: Types = defaultdict(set)
    indexed, tested = set[str](), set[str]()
    needed = code_reads(assemble(program, FORMATS[_BUNDLE]))
    for read in reads(program, module, grade) if isinstance(grade, ast.FunctionDef) else ():
        name = read.key[-1]
        if read.key not in needed.keys or name == "sample":
            continue
        if read.key != ("item", name) or name.startswith("sample."):
            # A part of the reply, read from another of its places.
            part = name.removeprefix("sample.").replace("output_text", ANSWER)
            types.update({part: set()} if part in _KNOWN_TYPES else {})
        elif isinstance(read.node, ast.Compare):
            tested.add(name)
            types[name] |= set()
        else:
            indexed |= {name} if _is_needed(read.module, read.node) else set()
            types[name] |= types_of_read(program, read.module, read.node)
    return types, indexed - tested


def _is_needed(module: Module, read: ast.AST) -> bool:
    """Whether a read needs its column. With an empty default, every row might pass."""
    default = read.args[1:2] if isinstance(read, ast.Call) else []
    if isinstance(parent := module.scopes.parent[read], ast.BoolOp):
        default += parent.values[-1:]
    is_empty = any(ast.unparse(each) in ("''", "[]", "()", "{}") for each in default)
    return is_empty or isinstance(read, ast.Subscript)


def _parameter_columns(program: Program, module: Module, call: _Function) -> tuple[Types, set[str]]:
    takes, given = Parameters.of(call), call.args
    types = {
        each.arg: types_of_parameter(program, module, each)
        for each in (*given.args, *given.kwonlyargs)
        if each.arg in takes.required + takes.optional
    }
    return types, set(takes.required)


def _folder(program: Program, types: Types, required: set[str], settings: Json) -> LoneFile:
    columns = {name: _column(name, found) for name, found in (types or {ANSWER: set()}).items()}
    schema: Json = {"type": "object", "properties": columns}
    # The adapter finds these in the reply, which a service's row may hold under another name.
    if needed := [name for name in columns if name in required and name not in (ANSWER, CALLS)]:
        schema["required"] = needed
    # A flat schema's columns are mapped, and a mapping cannot spell such a name.
    if not all(name.isascii() and name.isidentifier() for name in columns):
        schema = _nested(schema)
    own = ast.get_docstring(program.entry.tree)
    described = {"description": " ".join(own.partition("\n\n")[0].split())} if own else {}
    files = {each.file: each.text for each in program.modules} | {
        SCHEMA_FILE: json.dumps(schema, indent=2, ensure_ascii=False) + "\n",
        SETTINGS_FILE: tomli_w.dumps(described | {"bundle": _BUNDLE} | settings),
    }
    return LoneFile(program.entry.path, files, {each.file: each.path for each in program.modules})


def _nested(schema: Json) -> Json:
    return {"type": "object", "properties": {"item": schema}, "required": ["item"]}


def _column(name: str, found: set[str]) -> Json:
    """Return a column's schema. With no type, a cell that may not be text is refused (E606)."""
    certain = {_KNOWN_TYPES[name]} if name in _KNOWN_TYPES else found - {SCALAR, CONDITION, UNKNOWN}
    if certain == {"array", "object"}:
        return {"type": "object"}
    if len(certain) == 1:
        return {"type": min(certain)}
    if found == {CONDITION}:
        return {"type": "boolean"}
    return {"type": ["string", "number"]} if found - {CONDITION} == {SCALAR} else {}
