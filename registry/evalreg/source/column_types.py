"""The JSON type of a column, as far as the code that reads it shows."""

import ast
from collections.abc import Iterator

from evalreg.reply import ANSWER
from evalreg.source.helpers import Program
from evalreg.source.modules import Module, last_name

#: What `int`, `float` and `str` take. A cell of a table then stays text.
SCALAR = "scalar"
#: A use as a condition, and one that calls for no type.
CONDITION, UNKNOWN = "condition", "unknown"

_BY_PYTHON_NAME = {
    "str": "string",
    "int": "number",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "set": "array",
    "tuple": "array",
    "dict": "object",
}
_TEXT_METHODS = frozenset(dir(str)) - frozenset(dir(list))
_GIVING_TEXT = frozenset({"str", "casefold", "join", "lower", "replace", "strip", "upper"})
_GIVING_NUMBERS = frozenset({"abs", "count", "float", "int", "len", "round", "sum"})
_TAKING_LISTS = frozenset({"all", "any", "enumerate", "join", "set", "sorted", "sum", "zip"})
_DEEPEST = 6


def types_of_read(program: Program, module: Module, read: ast.AST) -> set[str]:
    """Return the types that the uses of an expression such as `item["limit"]` call for."""
    default = read.args[1:2] if isinstance(read, ast.Call) else []
    return {*filter(None, (*map(_type_of, default), *_uses(program, module, read, _DEEPEST)))}


def types_of_parameter(
    program: Program, module: Module, parameter: ast.arg, depth: int = _DEEPEST
) -> set[str]:
    """Return the type that a parameter is annotated with, or else those that its uses call for."""
    annotation = parameter.annotation
    annotation = annotation.left if isinstance(annotation, ast.BinOp) else annotation
    annotation = annotation.value if isinstance(annotation, ast.Subscript) else annotation
    if stated := _BY_PYTHON_NAME.get((last_name(annotation) or "").lower()):
        return {stated}
    scopes = module.scopes
    reads = scopes.inside(scopes.parent[scopes.parent[parameter]]).reads.get(parameter.arg, ())
    return {each for read in reads for each in _uses(program, module, read, depth) if each}


def _uses(program: Program, module: Module, node: ast.AST, depth: int) -> Iterator[str | None]:
    if not depth:
        return
    match parent := module.scopes.parent[node]:
        case ast.Assign(targets=[ast.Name() as name]):
            scope = module.scopes.owner(name.id, name)
            for read in scope.reads.get(name.id, ()) if len(scope.bindings[name.id]) == 1 else ():
                yield from _uses(program, module, read, depth - 1)
        case ast.BoolOp(op=ast.Or(), values=[first, default]) if first is node:
            yield _type_of(default)
            yield from _uses(program, module, parent, depth - 1)
        case ast.BoolOp(values=[*conditions, _]) if node in conditions:
            yield CONDITION
        case ast.Call() if callee := program.function(module, parent.func):
            for parameter, given in zip(callee[1].args.args, parent.args, strict=False):
                if given is node:
                    yield from types_of_parameter(program, callee[0], parameter, depth - 1)
        case _:
            yield _called_for(module, parent, node) or UNKNOWN


def _called_for(module: Module, parent: ast.AST, node: ast.AST) -> str | None:
    """Return the type that `node` must have to stand where it does."""
    match parent:
        case ast.If(test=test) | ast.IfExp(test=test) | ast.UnaryOp(ast.Not(), test) if (
            test is node
        ):
            return CONDITION
        case ast.Attribute(attr=method) if method in _TEXT_METHODS:
            return "string"
        case ast.Attribute(attr="get" | "items" | "keys" | "values"):
            return "object"
        case ast.Subscript(slice=ast.Constant(value=str())):
            return "object"
        case ast.For(iter=source) | ast.comprehension(iter=source) if source is node:
            return "array"
        case ast.Compare(left=left, ops=[ast.In() | ast.NotIn()], comparators=[holder]):
            return "string" if left is node and _type_of(holder, module) == "string" else None
        case ast.Compare(left=left, comparators=others):
            types = (_type_of(each, module) for each in (left, *others) if each is not node)
            return next(filter(None, types), None)
        case ast.BinOp(op=ast.Div() | ast.FloorDiv() | ast.Pow()):
            return "number"
        case ast.BinOp(left=left, right=right):
            return _type_of(right if left is node else left, module)
        case ast.FormattedValue() | ast.Call(func=ast.Name(id="int" | "float" | "str")):
            return SCALAR
        case ast.Call(func=function) if last_name(function) in _TAKING_LISTS:
            return "array"
        case ast.Call(func=function):
            is_re = (module.resolve(function) or "").startswith("re.")
            is_text = is_re or last_name(function) in ("loads", "startswith", "endswith")
            return "string" if is_text else None
    return None


def _type_of(node: ast.AST, module: Module | None = None) -> str | None:
    """Return the type of a value, where that is plain. With `module`, a name is looked up once."""
    match node:
        case ast.Constant(value=value):
            return _BY_PYTHON_NAME.get(type(value).__name__)
        case ast.List() | ast.Tuple():
            return "array"
        case ast.Call(func=function) if last_name(function) in _GIVING_NUMBERS:
            return "number"
        case ast.Call(func=function) if last_name(function) in _GIVING_TEXT:
            return "string"
        case ast.Subscript(slice=ast.Constant(value=key)) | ast.Call(args=[ast.Constant(key), *_]):
            return "string" if key == ANSWER else None
        case ast.Name(id=name) if module:
            for binding in module.scopes.owner(name, node).bindings.get(name, ())[:1]:
                if isinstance(assignment := module.scopes.parent.get(binding), ast.Assign):
                    return _type_of(assignment.value)
            return "string" if name == ANSWER else None
    return None
