"""The `grade` that a bundle supplies for a class or function written for `evaluate()`."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.text import quoted, suggest
from evalreg.source.adapter import AUTHORS_GRADE, PREFIX
from evalreg.source.helpers import Program
from evalreg.source.modules import Module, last_name

_SUPPLIED = re.compile(
    r"^# evalreg: class\n.*\n    evaluator = (?P<name>\w+)(?:\(\*\*(?P<arguments>.*)\))?\n.*\n.*\n"
    r"    (?P<last>return (?P<invert>1\.0 - )?scores(?:\[(?P<score>.*)\])?)$",
    re.MULTILINE,
)
_PRINT_REST = f"""
def {PREFIX}print_rest(scores, score):
    if isinstance(scores, dict) and score in scores:
        rest = [(key, value) for key, value in scores.items() if key != score]
        is_one_text = [isinstance(value, str) for _, value in rest] == [True]
        print(rest[0][1] if is_one_text else ", ".join(f"{{k}}: {{v}}" for k, v in rest))
"""
_Method = ast.FunctionDef | ast.AsyncFunctionDef
_Definition = ast.ClassDef | ast.FunctionDef


@dataclass(frozen=True)
class Parameters:
    """What a function or method takes by keyword, apart from `self`."""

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
        if positional and method.name in ("__init__", "__call__") and not is_static:
            del pairs[0]
        return cls(
            tuple(each.arg for each, default in pairs if default is None),
            tuple(each.arg for each, default in pairs if default is not None),
            given.kwarg is not None,
        )


def call_of(program: Program, table: Json) -> tuple[Module, _Method] | None:
    """Return the function that `[class]` names, or the `__call__` of its class."""
    module, node = program.definition(program.entry, table["name"]) or (program.entry, None)
    if isinstance(node, _Method):
        return module, node
    return _method(program, table["name"], "__call__")


def supplied_grade(table: Json, call: _Method) -> str:
    """Return the frozen text that builds the class, calls it with the row and picks the score."""
    takes = Parameters.of(call)
    arguments = dict(sorted(table.get("arguments", {}).items()))
    wanted = (
        f"not in {('self', *takes.required)!a}" if takes.takes_any else f"in {takes.optional!a}"
    )
    required = "".join(f"{name}=item[{name!a}], " for name in takes.required)
    built = f"(**{arguments!a})" if call.name == "__call__" else ""
    score = f"scores[{table['score']!a}]" if "score" in table else "scores"
    return (
        "# evalreg: class\n"
        f"def {AUTHORS_GRADE}(sample, item):\n"
        f"    evaluator = {table['name']}{built}\n"
        f"    others = {{name: item[name] for name in item if name {wanted}}}\n"
        f"    scores = evaluator({required}**others)\n"
        f"    return {'1.0 - ' if table.get('invert') else ''}{score}\n"
    )


def supplied_table(code_text: str) -> Json | None:
    """Return the `[class]` table from which a bundle's `grade` was supplied, if it was."""
    found = _SUPPLIED.search(code_text)
    if found is None:
        return None
    try:
        values = {key: ast.literal_eval(found[key] or "None") for key in ("score", "arguments")}
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return None
    table = {"name": found["name"], **values, "invert": bool(found["invert"])}
    return {key: value for key, value in table.items() if value}


def with_reason(code_text: str) -> str:
    """Return the code as it runs locally: a supplied `grade` prints the rest of the returned dict.

    The bundle cannot do so itself, since its bytes are frozen. No line moves, and no score changes.
    """
    found = _SUPPLIED.search(code_text)
    if found is None or not found["score"]:
        return code_text
    before, after = code_text[: found.start("last")], code_text[found.start("last") :]
    return f"{before}{PREFIX}print_rest(scores, {found['score']}); {after}{_PRINT_REST}"


def obstacle(program: Program, table: Json) -> Problem | None:
    """Return why no `grade` can be supplied."""
    name, entry, key = table["name"], program.entry, ("class", "name")
    if "grade" in entry.names:
        message = "`grade.py` defines `grade`, which `[class]` would replace"
        return Problem("E206", message, "keep the function or the table", ("class",))
    if name not in entry.names:
        known = [n for n, nodes in entry.names.items() if isinstance(nodes[-1], _Definition)]
        hint = suggest(name, known) if known else "define it there, or import it from a helper"
        return Problem("E206", f"`grade.py` has no class or function `{name}`", hint, key)
    call = call_of(program, table)
    if call is None:
        hint = "give it `def __call__(self, *, response, **kwargs)`, in this evaluator's own files"
        return Problem("E206", f"`{name}` has no `__call__`", hint, key)
    if isinstance(call[1], ast.AsyncFunctionDef):
        message = f"`{name}` is async, and the service awaits nothing"
        return Problem("E206", message, "remove `async`", key)
    if call[1].name != "__call__" and table.get("arguments"):
        message = f"`arguments` go to a constructor, and `{name}` is a function"
        hint = "give the parameter a default, or set it as a column under a suite's `[defaults]`"
        return Problem("E206", message, hint, ("class", "arguments"))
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
    if call := call_of(program, table):
        yield from _score_problems(table, _returned(*call))


def _score_problems(table: Json, returned: list[ast.expr]) -> Iterator[Problem]:
    name, score = table["name"], table.get("score")
    dicts = [each for each in returned if isinstance(each, ast.Dict)]
    written = [key for each in dicts for key in each.keys]
    keys = {str(key.value) for key in written if isinstance(key, ast.Constant)}
    all_known = len(dicts) == len(returned) and all(isinstance(k, ast.Constant) for k in written)
    if score is None:
        if dicts:
            message = f"`{name}` returns a dict, and `[class]` lacks `score`"
            hint = f"set `score` to the key that holds it: {quoted(sorted(keys)) or 'any key'}"
            yield Problem("E310", message, hint, ("class",))
    elif returned and all(map(_is_no_dict, returned)):
        message = f"`{name}` returns no dict to take `{score}` from"
        yield Problem("E310", message, "remove `score`", ("class", "score"))
    elif keys and all_known and score not in keys:
        message = f"`{name}` never returns the key `{score}`"
        yield Problem("E310", message, suggest(score, keys), ("class", "score"))


def written_scores(module: Module, call: _Method, table: Json) -> Iterator[ast.expr]:
    """Yield each expression that is plainly returned as the score."""
    for returned in _returned(module, call):
        if "score" not in table:
            yield returned
        elif isinstance(returned, ast.Dict):
            pairs = zip(returned.keys, returned.values, strict=True)
            yield from (
                v for k, v in pairs if isinstance(k, ast.Constant) and k.value == table["score"]
            )


def _is_no_dict(value: ast.expr) -> bool:
    if isinstance(value, ast.BinOp):
        return not isinstance(value.op, ast.BitOr)
    if isinstance(value, ast.IfExp):
        return _is_no_dict(value.body) and _is_no_dict(value.orelse)
    if isinstance(value, ast.Call):
        return last_name(value.func) in ("bool", "float", "int", "len", "round")
    return isinstance(value, ast.Constant | ast.Compare | ast.UnaryOp)


def _returned(module: Module, call: _Method) -> list[ast.expr]:
    """Return the value of each `return`. A decorator may change them, so then none is known."""
    scopes = module.scopes
    own = (each for each in scopes.all(ast.Return) if scopes.around(each).node is call)
    return [] if call.decorator_list else [each.value for each in own if each.value]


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
