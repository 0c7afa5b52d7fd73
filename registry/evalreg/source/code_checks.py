"""Faults that any Python file of an evaluator can have, which would give a wrong score."""

import ast
import builtins
import sys
from collections.abc import Iterator

from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.text import nearest
from evalreg.source.inlining import postpones_annotations
from evalreg.source.modules import Module, caught, last_name
from evalreg.source.scopes import Scope, position

_ALWAYS_THERE = frozenset(dir(builtins)).union(
    ("__annotations__", "__builtins__", "__class__", "__file__", "__module__", "__qualname__")
) - {"_", "PythonFinalizationError", "WindowsError"}

_CLOCKS = frozenset(
    [f"time.{name}{unit}" for name in ("time", "monotonic", "perf_counter") for unit in ("", "_ns")]
    + [f"datetime.datetime.{name}" for name in ("now", "utcnow", "today")]
    + ["datetime.date.today", "pandas.Timestamp.now", "pandas.Timestamp.today"]
)
_GENERATORS = ("random.", "numpy.random.")
_SEEDERS = ("seed", "Random", "default_rng", "RandomState")
_UNSEEDABLE = ("secrets.", "uuid.uuid1", "uuid.uuid4", "os.urandom", "random.SystemRandom")


def findings(module: Module) -> Iterator[Diagnostic]:
    yield from _undefined_names(module)
    yield from _early_reads(module)
    yield from _swallowed_errors(module)
    yield from _unsteady_calls(module)


def _undefined_names(module: Module) -> Iterator[Diagnostic]:
    scopes = module.scopes
    unknown = scopes.top.reads.keys() - module.names.keys() - _ALWAYS_THERE
    for name in unknown:
        nodes = [node for node in scopes.top.reads[name] if _is_evaluated(module, node)]
        if not nodes or _is_type_parameter(module, name):
            continue
        node = min(nodes, key=position)
        if "*" in module.names:
            message = f"`{name}` is undefined unless `import *` supplies it"
            yield module.finding("W306", message, "import it by name", node)
        else:
            yield module.finding("E302", f"`{name}` is not defined", _source(module, node), node)


def _early_reads(module: Module) -> Iterator[Diagnostic]:
    scopes = module.scopes
    set_elsewhere = scopes.rebound.union(*(each.names for each in scopes.all(ast.Nonlocal)))
    for scope in (scopes.top, *map(scopes.inside, scopes.all(ast.FunctionDef))):
        names = scope.bindings.keys() - set_elsewhere
        if scope is scopes.top:
            names = set() if "*" in names else names - _ALWAYS_THERE
        for name in names:
            node = _read_before_set(module, scope, name)
            if node and _is_evaluated(module, node):
                hint = "give it a value first; to assign to a top-level name, declare it `global`"
                yield module.finding("E302", f"`{name}` has no value yet", hint, node)


def _read_before_set(module: Module, scope: Scope, name: str) -> ast.Name | None:
    scopes, first = module.scopes, scope.bindings[name][0]
    statement = scopes.parent[first]
    if isinstance(statement, ast.AugAssign) and isinstance(first, ast.Name):
        return first
    # In a loop, and around `:=`, a line above can run later.
    for node in () if isinstance(statement, ast.NamedExpr) else scope.reads.get(name, ()):
        if node.lineno < first.lineno and scopes.around(node) is scope:
            outer = (parent for _, parent in scopes.ancestry(node))
            if not any(isinstance(each, ast.For | ast.While) for each in outer):
                return node
    return None


def _source(module: Module, node: ast.Name) -> str:
    if node.id in sys.stdlib_module_names:
        return f"add `import {node.id}`"
    match = nearest(node.id, {*module.names, *module.scopes.around(node).bindings})
    return f"did you mean `{match}`?" if match else "define it, or import it"


def _is_evaluated(module: Module, node: ast.Name) -> bool:
    for child, parent in module.scopes.ancestry(node):
        if child in (getattr(parent, "annotation", None), getattr(parent, "returns", None)):
            in_function = isinstance(module.scopes.around(parent).node, ast.FunctionDef)
            is_local = in_function and isinstance(parent, ast.AnnAssign)
            return not (is_local or postpones_annotations(module))
    return not module.guarded_by(node, "NameError") and not module.is_for_type_checkers(node)


def _is_type_parameter(module: Module, name: str) -> bool:
    parents = set(module.scopes.parent.values())
    return any(each.name == name for node in parents for each in getattr(node, "type_params", ()))


def _swallowed_errors(module: Module) -> Iterator[Diagnostic]:
    for handler in module.scopes.all(ast.ExceptHandler):
        is_catch_all = not {"Exception", "BaseException"}.isdisjoint(caught(handler))
        if is_catch_all and _gives_score(module, handler):
            message = "a catch-all `except` returns a score, so a bug would pass for a verdict"
            hint = "catch only what a bad answer raises, such as `ValueError`"
            yield module.finding("W304", message, hint, handler)


def _gives_score(module: Module, handler: ast.ExceptHandler) -> bool:
    """Whether the handler returns a score, or leads straight on to a `return` of a fixed one."""
    scopes, attempt = module.scopes, module.scopes.parent[handler]
    in_grade = getattr(scopes.around(handler).node, "name", "") in ("grade", "__call__")
    block = getattr(scopes.parent[attempt], "body", [])
    following = block[block.index(attempt) + 1 :][:1] if attempt in block else []
    fixed = set()
    for statement in (*handler.body, *following):
        match statement:
            case ast.Raise() | ast.Continue() | ast.Break():
                return False
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if _is_number(value):
                fixed.add(name)
            case ast.Return(value=value) if statement in handler.body:
                return in_grade or _is_number(value)
            case ast.Return(value=value):
                return in_grade and (_is_number(value) or last_name(value) in fixed)
    return False


def _is_number(node: ast.AST | None) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in (int, float)


def _unsteady_calls(module: Module) -> Iterator[Diagnostic]:
    calls = [(module.resolve(call.func) or "", call) for call in module.scopes.all(ast.Call)]
    seeds = [
        (name, call)
        for name, call in calls
        if name.startswith(_GENERATORS) and name.endswith(_SEEDERS) and (call.args or call.keywords)
    ]
    seeded = tuple(name.removesuffix("seed") for name, _ in seeds)
    for name, call in calls:
        if name in _CLOCKS:
            message = f"`{name}` reads the clock, so the same row can score differently later"
            yield module.finding("W305", message, "take the date from a column", call)
        elif name.startswith(_UNSEEDABLE) or (
            name.startswith(_GENERATORS) and not name.startswith(seeded)
        ):
            message = f"`{name}` is random, so the same row can score differently each run"
            yield module.finding("W305", message, "use a seed: `random.Random(0)`", call)
