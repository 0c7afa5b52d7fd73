"""Code that looks for tool calls under a type that they do not have, and so finds none."""

import ast
from collections.abc import Iterable, Iterator, Set

from evalreg.foundation.diagnostics import Diagnostic
from evalreg.reply.places import CALLS, ITEMS, TOOLS, part_in
from evalreg.source.helpers import Program
from evalreg.source.modules import Module
from evalreg.source.reads import reads

WRONG_CALL_TYPE = "E311"
_OUR_TYPE = "tool_call"
_OTHER_TYPES = frozenset({"function", "function_call", "tool_use"})


def findings(program: Program) -> Iterator[Diagnostic]:
    """Yield each use of another API's type, if the code reads the reply's calls and their type.

    A type may reach its test by any path, so each one counts unless it plainly is something else.
    """
    nodes = [
        n for m in program.modules for n in (*m.scopes.all(ast.arg), *m.scopes.all(ast.Constant))
    ]
    words = set(_words_in(nodes))
    if "type" not in words or {CALLS, ITEMS}.isdisjoint(map(part_in, words)):
        return
    values = [(module, each) for module in program.modules for each in _values(module)]
    # Stored messages keep the form that they came in.
    reads_only_messages = "messages" in words and not _takes_calls(program)
    if reads_only_messages or any(each.value == _OUR_TYPE for _, each in values):
        return
    reported = set()
    for module, each in values:
        place = (id(module), each.lineno)
        if each.value in _OTHER_TYPES and place not in reported and not _is_of_tools(module, each):
            reported.add(place)
            message = f"a tool call's type is `{_OUR_TYPE}`, so `{each.value!s}` matches none"
            hint = f'accept both: `in ("{_OUR_TYPE}", "{each.value!s}")`'
            yield module.finding(WRONG_CALL_TYPE, message, hint, each)


def _takes_calls(program: Program) -> bool:
    """Whether the code takes the calls from its row, and not only from within its messages."""
    module, grade = program.definition(program.entry, "grade") or (program.entry, None)
    parameters = (each.arg for home in program.modules for each in home.scopes.all(ast.arg))
    if not isinstance(grade, ast.FunctionDef):
        return not {CALLS, ITEMS}.isdisjoint(parameters)
    return any(part_in(read.key[-1]) in (CALLS, ITEMS) for read in reads(program, module, grade))


def _values(module: Module) -> Iterator[ast.Constant]:
    """Yield each text that is not plainly a key, as `function` is in `call["function"]`."""
    for each in module.scopes.all(ast.Constant):
        match module.scopes.parent[each]:
            case (
                ast.Subscript(slice=key) | ast.Call(func=ast.Attribute(attr="get"), args=[key, *_])
            ):
                is_key = key is each
            case ast.Dict(keys=keys) | ast.MatchMapping(keys=keys):
                is_key = each in keys
            case ast.Compare(
                left=key, ops=[ast.In() | ast.NotIn()], comparators=[ast.Name() as of]
            ):
                is_key = key is each and of.id not in _holds(module, {"type"})
            case _:
                is_key = False
        if isinstance(each.value, str) and not is_key:
            yield each


def _is_of_tools(module: Module, node: ast.AST) -> bool:
    """Whether the nearest loop is over tools' definitions, which do have the type `function`."""
    while node in module.scopes.parent:
        node = module.scopes.parent[node]
        loop = getattr(node, "generators", [node])[-1]
        if isinstance(loop, ast.For | ast.comprehension):
            named = {TOOLS, f"sample.{TOOLS}"}
            names = {each.id for each in ast.walk(loop.iter) if isinstance(each, ast.Name)}
            return not (named | _holds(module, named)).isdisjoint(
                {*_words_in(ast.walk(loop.iter)), *names}
            )
    return False


def _holds(module: Module, keys: Set[str]) -> set[str]:
    """Return the variables that are assigned something read under one of these keys."""
    assigned = (
        a
        for a in module.scopes.all(ast.Assign)
        if not keys.isdisjoint(_words_in(ast.walk(a.value)))
    )
    return {name.id for each in assigned for name in each.targets if isinstance(name, ast.Name)}


def _words_in(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """Yield every text in the code, and every parameter, by which a class takes its columns."""
    for node in nodes:
        if isinstance(node, ast.arg):
            yield node.arg
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
