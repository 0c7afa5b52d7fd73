"""The `grade` that a bundle supplies for a class written for `azure.ai.evaluation.evaluate()`."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from evalreg.definition import Json
from evalreg.diagnostics import Problem
from evalreg.source.adapter import AUTHORS_GRADE
from evalreg.source.helpers import Program
from evalreg.source.modules import Module, last_name
from evalreg.text import suggest

_SUPPLIED = re.compile(
    r"^# evalreg: class\n.*\n    evaluator = (\w+)\(\*\*(.*)\)\n.*\n.*\n    return scores\[(.*)\]$",
    re.MULTILINE,
)
_Method = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Parameters:
    """What a method takes by keyword, `self` apart."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    takes_any: bool

    @classmethod
    def of(cls, method: _Method) -> "Parameters":
        given = method.args
        positional = [*given.posonlyargs, *given.args]
        defaults = [None] * (len(positional) - len(given.defaults)) + [*given.defaults]
        pairs = list(zip(positional + given.kwonlyargs, defaults + given.kw_defaults, strict=True))
        is_static = "staticmethod" in map(last_name, method.decorator_list)
        pairs = pairs[1:] if positional and not is_static else pairs
        return cls(
            tuple(each.arg for each, default in pairs if default is None),
            tuple(each.arg for each, default in pairs if default is not None),
            given.kwarg is not None,
        )


def call_of(program: Program, table: Json) -> tuple[Module, _Method] | None:
    """Return the `__call__` of the class that `[class]` names."""
    return _method(program, table["name"], "__call__")


def supplied_grade(table: Json, call: _Method) -> str:
    """Return the frozen text that builds the class, calls it with the row and picks the score."""
    takes = Parameters.of(call)
    arguments = dict(sorted(table.get("arguments", {}).items()))
    wanted = (
        f"not in {('self', *takes.required)!a}" if takes.takes_any else f"in {takes.optional!a}"
    )
    required = "".join(f"{name}=item[{name!a}], " for name in takes.required)
    return (
        "# evalreg: class\n"
        f"def {AUTHORS_GRADE}(sample, item):\n"
        f"    evaluator = {table['name']}(**{arguments!a})\n"
        f"    others = {{name: item[name] for name in item if name {wanted}}}\n"
        f"    scores = evaluator({required}**others)\n"
        f"    return scores[{table['score']!a}]\n"
    )


def supplied_table(code_text: str) -> Json | None:
    """Return the `[class]` table from which a bundle's `grade` was supplied, if it was."""
    if found := _SUPPLIED.search(code_text):
        try:
            arguments, score = ast.literal_eval(found[2]), ast.literal_eval(found[3])
        except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            return None
        return {"name": found[1], "score": score} | ({"arguments": arguments} if arguments else {})
    return None


def obstacle(program: Program, table: Json) -> Problem | None:
    """Return why no `grade` can be supplied."""
    name, entry, key = table["name"], program.entry, ("class", "name")
    if "grade" in entry.names:
        message = "`grade.py` defines `grade`, which `[class]` would replace"
        return Problem("E206", message, "keep the function or the table", ("class",))
    if name not in entry.names:
        classes = [each.name for each in entry.scopes.all(ast.ClassDef)]
        hint = suggest(name, classes) if classes else "define it there, or import it from a helper"
        return Problem("E206", f"`grade.py` has no class `{name}`", hint, key)
    call = call_of(program, table)
    if call is None:
        hint = "give it `def __call__(self, *, response, **kwargs)`, in this evaluator's own files"
        return Problem("E206", f"`{name}` has no `__call__`", hint, key)
    if isinstance(call[1], ast.AsyncFunctionDef):
        message = f"`{name}.__call__` is async, and the service awaits nothing"
        return Problem("E206", message, "remove `async`", key)
    return None


def problems(program: Program, table: Json) -> Iterator[Problem]:
    """Yield each way in which the table and its class disagree."""
    name, given = table["name"], table.get("arguments", {})
    constructor = _method(program, name, "__init__")
    if constructor and not any(each.decorator_list for _, each in _lineage(program, name)):
        takes = Parameters.of(constructor[1])
        for missing in (each for each in takes.required if each not in given):
            message = f"`{name}` needs the argument `{missing}`"
            yield Problem("E310", message, "add it to `arguments`", ("class", "arguments"))
        known = takes.required + takes.optional
        for unknown in () if takes.takes_any else given.keys() - known:
            message, key = f"`{name}` takes no `{unknown}`", ("class", "arguments", unknown)
            yield Problem("E310", message, suggest(unknown, known), key)
    call = call_of(program, table)
    keys = _returned_keys(*call) if call else None
    if keys and table["score"] not in keys:
        message = f"`{name}` never returns the key `{table['score']}`"
        yield Problem("E310", message, suggest(table["score"], keys), ("class", "score"))


def _returned_keys(module: Module, call: _Method) -> set[str] | None:
    """Return the keys of the returned dicts, where they are all written out."""
    keys: set[str] = set()
    for statement in module.scopes.all(ast.Return):
        if module.scopes.around(statement).node is call:
            written = statement.value.keys if isinstance(statement.value, ast.Dict) else [None]
            if call.decorator_list or not all(isinstance(key, ast.Constant) for key in written):
                return None
            keys.update(str(key.value) for key in written if isinstance(key, ast.Constant))
    return keys


def _method(program: Program, class_name: str, name: str) -> tuple[Module, _Method] | None:
    for module, each in _lineage(program, class_name):
        for node in module.scopes.inside(each).bindings.get(name, ())[-1:]:
            return (module, node) if isinstance(node, _Method) else None
    return None


def _lineage(program: Program, class_name: str) -> list[tuple[Module, ast.ClassDef]]:
    """Return the class and those of its bases that the evaluator defines, nearest first."""
    order: list[tuple[Module, ast.ClassDef]] = []

    def visit(module: Module, name: str, below: tuple[ast.AST, ...]) -> None:
        home, node = program.definition(module, name) or (module, None)
        if isinstance(node, ast.ClassDef) and node not in below and (home, node) not in order:
            for base in reversed(node.bases):
                visit(*program.named(home, base), (*below, node))
            order.insert(0, (home, node))

    visit(program.entry, class_name, ())
    return order
