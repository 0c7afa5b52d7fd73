"""Which parts of `sample` and `item` a grader reads, as far as its text shows."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from evalreg.foundation.errors import InputError
from evalreg.reply import ANSWER
from evalreg.reply.places import part_in
from evalreg.source.bundle_files import program_in
from evalreg.source.class_style import Parameters, call_of, supplied_table
from evalreg.source.helpers import Program
from evalreg.source.modules import Module

#: `("item", "query")` for `item["query"]` and for `item.get("query")`.
Key = tuple[str, ...]

ANSWER_PLACES = (
    ("item", "sample", "output_text"),
    ("item", "sample.output_text"),
    ("sample", "output_text"),
    ("item", ANSWER),
)
#: The values whose keys matter.
_HOLDERS = (("item",), ("sample",), ("item", "sample"))
_KEYED_METHODS = ("get", "pop", "setdefault")
#: What returns its argument, or a copy of it. The rest only look at theirs.
_COPYING = ("dict", "copy", "deepcopy")
_LOOKING = ("isinstance", "len", "bool", "type", "print")
_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class KeyRead:
    """One place in the code that reads `key`."""

    key: Key
    module: Module
    node: ast.AST


@dataclass(frozen=True)
class CodeReads:
    """The keys that an evaluator's code reads.

    If `item` or `sample` goes where it cannot be followed, it is `lost`, and any of the code's
    `texts` may be one of its keys.
    """

    keys: frozenset[Key]
    lost: frozenset[Key] = frozenset()
    texts: frozenset[str] = frozenset()


def code_reads(code_text: str) -> CodeReads:
    """Return what the author's part of a bundle, or any other `code_text`, reads."""
    try:
        program = program_in(code_text)
    except InputError:
        return CodeReads(frozenset())
    tracer, keys = _Tracer(program), set[Key]()
    if (table := supplied_table(code_text)) and (call := call_of(program, table)):
        takes = Parameters.of(call[1])
        keys |= {("item", name) for name in takes.required + takes.optional}
        keys |= {read.key for read in tracer.trace(*call, _kwargs(call[1]))}
    else:
        module, grade = program.definition(program.entry, "grade") or (program.entry, None)
        if isinstance(grade, ast.FunctionDef):
            keys |= _loaded(tracer.trace(module, grade, _grade_arguments(grade)))
        else:
            tracer.lost.update(_HOLDERS[:2])
    texts = _texts(program) if tracer.lost else ()
    return CodeReads(frozenset(keys), frozenset(tracer.lost), frozenset(texts))


def reads(program: Program, module: Module, grade: ast.FunctionDef) -> Iterator[KeyRead]:
    """Yield what `grade` reads, itself or through the functions that it hands its arguments to."""
    return _Tracer(program).trace(module, grade, _grade_arguments(grade))


class _Tracer:
    """Follows each value from where it is read to wherever it plainly goes next."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._pending: list[tuple[Module, Any, Key]] = []
        self._seen: set[tuple[ast.AST, Key]] = set()
        self.lost: set[Key] = set()

    def trace(
        self, module: Module, function: _Function, given: Iterable[tuple[str, str]]
    ) -> Iterator[KeyRead]:
        """Follow a function's parameters. `given` says which holds `sample`, and which `item`."""
        if function.args.vararg:
            self.lost.update(_HOLDERS[:2])
        for parameter, holds in given:
            self._variable(module, module.scopes.inside(function), parameter, (holds,))
        for home, node, key in self._pending:
            if keyed := _keyed(home, node):
                names = self._values(home, keyed[0])
                if names is None:
                    self.lost.add(key)
                for name in sorted(names or ()):
                    yield KeyRead((*key, name), home, keyed[1])
                    if not isinstance(keyed[1], ast.Compare):
                        self._follow(home, keyed[1], (*key, name))
            elif not self._pass_on(home, node, key):
                self.lost.add(key)

    def _follow(self, module: Module, node: ast.AST, key: Key) -> None:
        if key in _HOLDERS and (node, key) not in self._seen:
            self._seen.add((node, key))
            self._pending.append((module, node, key))

    def _variable(self, module: Module, scope: Any, name: str, key: Key) -> None:
        # After `item = item or {}` it is the same thing; after any other assignment, who knows.
        others = (module.scopes.parent[node] for node in scope.bindings.get(name, ())[1:])
        if not all(_keeps_or_empties(getattr(each, "value", None), name) for each in others):
            self.lost.add(key)
            return
        for node in scope.reads.get(name, ()):
            self._follow(module, node, key)

    def _pass_on(self, module: Module, node: ast.AST, key: Key) -> bool:
        """Follow a value one step. Returns False if it goes where it cannot be followed."""
        scopes = module.scopes
        match parent := scopes.parent[node]:
            case ast.If() | ast.While() | ast.Compare() | ast.UnaryOp() | ast.Expr():
                pass
            case ast.IfExp(test=test) if test is node:
                pass
            case ast.BoolOp() | ast.IfExp():
                self._follow(module, parent, key)
            case ast.Call(func=ast.Attribute(attr="get"), args=[_, default]) if default is node:
                self._follow(module, parent, key)
            case (
                ast.Assign(targets=[ast.Name() as name]) | ast.AnnAssign(target=ast.Name() as name)
            ):
                self._variable(module, scopes.owner(name.id, name), name.id, key)
            case ast.Tuple() | ast.List() if variable := _loop_variable(module, parent):
                self._variable(module, scopes.owner(variable.id, variable), variable.id, key)
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)) if name in _COPYING:
                self._follow(module, parent, key)
            case ast.Call(func=ast.Name(id=name)) if name in _LOOKING:
                pass
            case ast.Call():
                return self._hand_over(module, parent, node, key)
            case ast.keyword(arg=str()) if isinstance(call := scopes.parent[parent], ast.Call):
                return self._hand_over(module, call, node, key)
            case _:
                return False
        return True

    def _hand_over(self, module: Module, call: ast.Call, value: ast.AST, key: Key) -> bool:
        if (callee := self._callee(module, call)) is None:
            return False
        home, function = callee
        names = [name for name, given in _arguments(call, function).items() if given is value]
        for name in names:
            self._variable(home, home.scopes.inside(function), name, key)
        return bool(names)

    def _callee(self, module: Module, call: ast.Call) -> tuple[Module, ast.FunctionDef] | None:
        """Return the evaluator's own function that is called, at the top of a file or nested."""
        if isinstance(call.func, ast.Name):
            bindings = module.scopes.owner(call.func.id, call.func).bindings.get(call.func.id, ())
            if len(bindings) == 1 and isinstance(bindings[0], ast.FunctionDef):
                return module, bindings[0]
        return self._program.function(module, call.func)

    def _values(self, module: Module, node: ast.AST, depth: int = 4) -> set[str] | None:
        """Return the texts that a key can be, or that it lists. None if it is computed."""
        sources: list[tuple[Module, ast.AST]]
        match node:
            case ast.Constant(value=value):
                return {value} if isinstance(value, str) else set()
            case ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.Set(elts=parts):
                sources = [(module, part) for part in parts]
            case ast.Name(id=name) if depth:
                bindings = module.scopes.owner(name, node).bindings.get(name, ())
                sources = [each for bound in bindings for each in self._sources(module, bound)]
            case _:
                return None
        found = [
            self._values(home, source, depth - isinstance(node, ast.Name))
            for home, source in sources
        ]
        known = [each for each in found if each is not None]
        return set().union(*known) if found and len(known) == len(found) else None

    def _sources(self, module: Module, binding: ast.AST) -> Iterator[tuple[Module, ast.AST]]:
        """Yield the expressions that a binding takes its value from, or else the binding itself."""
        parent = module.scopes.parent.get(binding)
        if isinstance(parent, ast.Assign | ast.AnnAssign) and parent.value:
            yield module, parent.value
        elif isinstance(parent, ast.For | ast.comprehension):
            yield module, parent.iter
        elif isinstance(binding, ast.arg):
            function = module.scopes.parent[module.scopes.parent[binding]]
            for home in self._program.modules:
                for call in home.scopes.all(ast.Call):
                    if self._callee(home, call) == (module, function):
                        yield home, _arguments(call, function).get(binding.arg, binding)
        else:
            yield module, ast.Pass()


def _loaded(found: Iterable[KeyRead]) -> set[Key]:
    """Return the keys that the code needs from the row.

    It does not need what it stores itself, nor the other names that one look-up tries for a part.
    """
    listed = sorted(found, key=lambda read: getattr(read.node, "lineno", 0), reverse=True)
    with_part = {read.node for read in listed if part_in(read.key[-1])}
    listed = [
        read
        for read in listed
        if read.node not in with_part or part_in(read.key[-1]) or read.key[:-1] == ("item",)
    ]
    first_use = {read.key: getattr(read.node, "ctx", None) for read in listed}
    return {key for key, use in first_use.items() if not isinstance(use, ast.Store)}


def _texts(program: Program) -> Iterator[str]:
    """Yield each text, attribute and optional parameter, since any of them may name a key."""
    for module in program.modules:
        constants = (node.value for node in module.scopes.all(ast.Constant))
        yield from (value for value in constants if isinstance(value, str))
        yield from (node.attr for node in module.scopes.all(ast.Attribute))
        if any(keyword.arg is None for keyword in module.scopes.all(ast.keyword)):
            # As in `check(**item)`.
            for function in module.scopes.all(ast.FunctionDef):
                yield from Parameters.of(function).optional


def _keeps_or_empties(value: ast.AST | None, name: str) -> bool:
    """Whether an assignment to `name` leaves it what it was, or makes it an empty stand-in."""
    match value:
        case ast.BoolOp() | ast.Dict(keys=[]):
            return True
        case ast.IfExp(body=ast.Name(id=kept)):
            return kept == name
    return False


def _loop_variable(module: Module, listed: ast.AST) -> ast.Name | None:
    loop = module.scopes.parent[listed]
    is_loop = isinstance(loop, ast.For | ast.comprehension) and isinstance(loop.target, ast.Name)
    return loop.target if is_loop else None


def _arguments(call: ast.Call, function: ast.FunctionDef) -> dict[str, ast.AST]:
    by_position = zip(_positional(function), call.args, strict=False)
    return dict(by_position) | {each.arg: each.value for each in call.keywords if each.arg}


def _grade_arguments(grade: ast.FunctionDef) -> Iterator[tuple[str, str]]:
    return zip(_positional(grade), ("sample", "item"), strict=False)


def _kwargs(method: _Function) -> list[tuple[str, str]]:
    return [(method.args.kwarg.arg, "item")] if method.args.kwarg else []


def _positional(function: ast.FunctionDef) -> list[str]:
    return [each.arg for each in (*function.args.posonlyargs, *function.args.args)]


def _keyed(module: Module, node: ast.AST) -> tuple[ast.AST, ast.AST] | None:
    """Return the key and the whole expression, of `node[…]`, `node.get(…)` or `… in node`."""
    match parent := module.scopes.parent[node]:
        case ast.Subscript(value=value, slice=key) if value is node:
            return key, parent
        case ast.Compare(left=key, ops=[ast.In() | ast.NotIn()]) if key is not node:
            return key, parent
        case ast.Attribute(attr=method) if method in _KEYED_METHODS:
            match call := module.scopes.parent[parent]:
                case ast.Call(args=[key, *_]) if call.func is parent:
                    return key, call
    return None
