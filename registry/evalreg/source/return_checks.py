"""What `grade` returns. In the service, one row's `None`, dict or NaN fails the whole run."""

import ast
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from evalreg.foundation.diagnostics import Diagnostic
from evalreg.kinds.scale import Scale
from evalreg.source.helpers import Program
from evalreg.source.modules import Module

_HINT = "return a number from 0 to 1, or raise; `print` what explains it"
_NOT_SCORES: dict[object, str] = {
    **dict.fromkeys((ast.Dict, ast.DictComp), "a dict"),
    **dict.fromkeys((ast.List, ast.ListComp), "a list"),
    **dict.fromkeys((ast.Set, ast.SetComp), "a set"),
    **dict.fromkeys((ast.JoinedStr, str, bytes), "a string"),
    ast.Tuple: "a tuple",
    type(None): "`None`",
}
_MAKERS = {"dict": "a dict", "str": "a string", "json.dumps": "a string"}
_NOT_FINITE = ("math.nan", "math.inf", "numpy.nan", "numpy.inf")


@dataclass
class Returns:
    """The check of what `grade` returns.

    A literal that is no score is an error. A fault that takes inference to see is a warning.

    `scales` holds the ranges that a score may lie in; `adapted` is false for verbatim code.
    """

    program: Program
    scales: list[Scale]
    adapted: bool
    #: `grade`, then each function whose result becomes the score. It grows as it is read.
    _functions: list[tuple[Module, ast.FunctionDef]] = field(default_factory=list)

    def findings(self, module: Module, grade: ast.FunctionDef) -> Iterator[Diagnostic]:
        if yields := _own(module, grade, ast.Yield, ast.YieldFrom):
            message = "`grade` is a generator, so it gives no score"
            yield module.finding("E307", message, _HINT, yields[0])
        elif not _own(module, grade, ast.Return, ast.Raise):
            yield module.finding("E307", "`grade` never returns a score", _HINT, grade)
        else:
            self._functions.append((module, grade))
            for home, function in self._functions:
                yield from self._results(home, function, "E307" if function is grade else "W307")

    def _results(
        self, module: Module, function: ast.FunctionDef, code: str
    ) -> Iterator[Diagnostic]:
        """Check a function whose result is the score. `code` is for its literals."""
        name = f"`{function.name}`"
        if _can_end(function.body):
            message = f"{name} can end with no `return`, and a score of `None` fails the whole run"
            hint = "end every path with a `return` or a `raise`"
            yield module.finding("W307", message, hint, function.body[-1])
        for node in _own(module, function, ast.Return):
            for value in _branches(node.value):
                if _type(value) is bool and not self.adapted:
                    message = f"{name} returns a bool, which fails the run without the adapter"
                    yield module.finding(code, message, "return `float(…)`", node)
                elif what := _NOT_SCORES.get(_type(value)) or _inferred(module, value):
                    message = f"{name} returns {what}, which as a score fails the whole run"
                    is_literal = _type(value) in _NOT_SCORES
                    yield module.finding(code if is_literal else "W307", message, _HINT, node)
                elif self._is_off_scale(number := _number(value)):
                    message = f"{name} returns {number}, which is outside the metric's range"
                    yield module.finding("W307", message, _HINT, node)
                elif isinstance(value, ast.Call):
                    found = self.program.function(module, value.func)
                    if found and found not in self._functions and not found[1].decorator_list:
                        self._functions.append(found)

    def off_scale(self, module: Module, name: str, value: ast.expr) -> Iterator[Diagnostic]:
        """Yield a finding for each number that a class gives as its score, outside the range."""
        for number in filter(self._is_off_scale, map(_number, _branches(value))):
            message = f"`{name}` returns {number}, which is outside the metric's range"
            yield module.finding("W307", message, _HINT, value)

    def _is_off_scale(self, number: float | None) -> bool:
        return number is not None and not any(scale.contains(number) for scale in self.scales)


def _own(module: Module, function: ast.AST, *kinds: type[ast.AST]) -> list[Any]:
    scopes = module.scopes
    return [n for kind in kinds for n in scopes.all(kind) if scopes.around(n).node is function]


def _branches(value: ast.expr | None) -> Iterator[ast.expr | None]:
    values = [value]
    for each in values:
        if isinstance(each, ast.IfExp):
            values += [each.body, each.orelse]
        else:
            yield each


def _type(value: ast.AST | None) -> type:
    return type(value.value if isinstance(value, ast.Constant) else value)


def _number(value: ast.expr | None) -> float | None:
    match value:
        case ast.Constant(value=int(number) | float(number)):
            return number
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number) | float(number))):
            return -number
    return None


def _inferred(module: Module, value: ast.expr | None) -> str | None:
    """Return what a call or a variable plainly holds, if that is no score."""
    match value:
        case ast.Call(func=ast.Name(id="float"), args=[ast.Constant(value=str(text))]):
            with suppress(ValueError):
                return None if math.isfinite(float(text)) else f"`{text}`"
        case ast.Call():
            return _MAKERS.get(module.resolve(value.func) or "")
        case ast.Name() | ast.Attribute() if (name := module.resolve(value)) in _NOT_FINITE:
            return f"`{name}`"
        case ast.Name(id=name) if not module.scopes.all(ast.Nonlocal):
            bound = module.scopes.owner(name, value).bindings.get(name, ())
            statements = [module.scopes.parent[each] for each in bound]
            if statements and all(isinstance(each, ast.Assign) for each in statements):
                kinds = [_NOT_SCORES.get(_type(each.value)) for each in statements]
                return kinds[-1] if all(kinds) else None
    return None


def _can_end(body: list[ast.stmt]) -> bool:
    """Whether control can run past the last of these statements."""
    # A loop and not recursion, since each `elif` nests one level deeper.
    bodies = [body]
    for each in bodies:
        if not each:
            return True
        if not any(isinstance(statement, ast.Return | ast.Raise) for statement in each):
            bodies += _endings(each[-1])
    return False


def _endings(statement: ast.stmt) -> list[list[ast.stmt]]:
    """Return the blocks in which a statement can end. An empty one leads straight on."""
    match statement:
        case ast.While(test=ast.Constant()) | ast.Assert(test=ast.Constant()):
            return []
        case ast.Try(finalbody=[*_, ast.Return()]):
            return []
        case ast.Try(body=body, orelse=otherwise, handlers=handlers):
            return [otherwise or body, *(handler.body for handler in handlers)]
        case ast.If(body=body, orelse=otherwise):
            return [body, otherwise]
        case ast.For(orelse=body) | ast.While(orelse=body) | ast.With(body=body):
            return [body]
        case ast.Match(cases=[*_, ast.match_case(pattern=ast.MatchAs(pattern=None), guard=None)]):
            return [case.body for case in statement.cases]
    return [[]]
