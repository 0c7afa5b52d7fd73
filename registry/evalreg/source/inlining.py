"""Refusing every program that would behave differently once its files share one namespace."""

import ast
import builtins
from collections.abc import Hashable, Iterator

from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.text import suggest
from evalreg.source.adapter import PREFIX, BundleFormat, stand_in
from evalreg.source.helpers import Link, Program, uses
from evalreg.source.modules import Module
from evalreg.source.scopes import bound_name

# What code names when it treats annotations as values, which `from __future__` turns into text.
_READS_ANNOTATIONS = frozenset(
    ("ClassVar", "InitVar", "KW_ONLY", "__annotations__", "__dataclass_fields__")
)
_ANNOTATION_READERS = ("dataclasses.fields", "inspect.signature", "inspect.get_annotations")


def findings(program: Program, form: BundleFormat) -> Iterator[Diagnostic]:
    yield from _collisions(program, form)
    yield from _mixed_annotations(program)
    for module in program.modules:
        yield from _reserved_names(module)
        yield from _fixed_grades(program, module)
        yield from _file_habits(program, module)
        for alias, link in program.links_in(module):
            yield from _link_faults(program, module, alias, link)


def _collisions(program: Program, form: BundleFormat) -> Iterator[Diagnostic]:
    first: dict[str, Module] = {}
    for module in program.modules:
        for name, nodes in module.names.items():
            other = first.setdefault(name, module)
            if name in form.builtins:
                message = f"`{name}` hides the built-in that the bundle's adapter uses"
                yield module.finding("E205", message, "rename it", nodes[0])
            elif other is not module and _collide(program, name, module, other):
                place = f"`{other.file}` (line {other.names[name][0].lineno})"
                message = f"`{name}` means something else in {place}, and the bundle is one file"
                yield module.finding("E205", message, "rename one of the two", nodes[0])
        if (other := first.setdefault(stand_in(module.name), module)) is not module:
            message = f"the names `{module.file}` and `{other.file}` are too alike to inline"
            yield module.finding("E205", message, "rename one of the two")
    for module in program.modules:
        for name in module.scopes.top.reads.keys() - module.names.keys():
            if name in first and hasattr(builtins, name):
                message = f"`{name}` would hide the built-in that `{module.file}` uses"
                yield first[name].finding("E205", message, "rename it", first[name].names[name][0])


def _collide(program: Program, name: str, module: Module, other: Module) -> bool:
    is_label = name.startswith("__") and name.endswith("__")
    if is_label and not any(name in each.scopes.top.reads for each in program.modules):
        return False
    # Each file's `grade` gets a name of its own, and a broken import is reported already.
    meanings = {_meaning(program, module, name), _meaning(program, other, name)}
    return name not in ("grade", "*") and None not in meanings and len(meanings) > 1


def _meaning(program: Program, module: Module, name: str) -> Hashable:
    """Return a value that is equal for two names that are the same object."""
    meanings: set[Hashable] = set()
    for node in module.names[name]:
        if logger := _logger(module, node):
            meanings.add(logger)
        elif not isinstance(node, ast.alias):
            return module, name
        elif node not in program.links:
            meanings.add(module.imported(node))
        elif (link := program.links[node]) and link.member:
            meanings.add(_meaning(program, link.helper, link.member))
        else:
            meanings.add(link)
    return meanings.pop() if len(meanings) == 1 else (module, name)


def _logger(module: Module, target: ast.AST) -> str | None:
    """Return the call that assigns `target` a logger. In a bundle, equal calls give one logger."""
    statement = module.scopes.parent[target]
    value = statement.value if isinstance(statement, ast.Assign | ast.AnnAssign) else None
    if isinstance(value, ast.Call) and module.resolve(value.func) == "logging.getLogger":
        match value.args, value.keywords:
            case [ast.Name(id="__name__") | ast.Constant()] | [], []:
                return f"getLogger({''.join(map(ast.unparse, value.args))})"
    return None


def _reserved_names(module: Module) -> Iterator[Diagnostic]:
    if PREFIX not in module.text:
        return
    scopes = module.scopes
    named = [(node.id, node) for node in scopes.all(ast.Name)]
    defined = [(name, nodes[0]) for name, nodes in module.names.items()]
    arguments = [(node.arg, node) for node in scopes.all(ast.arg)]
    for name, node in (*defined, *named, *arguments):
        if name.startswith(PREFIX):
            hint = "rename it; if this file is a bundle already, set `verbatim = true`"
            yield module.finding("E205", f"names that start with `{PREFIX}` are ours", hint, node)
            return


def _fixed_grades(program: Program, module: Module) -> Iterator[Diagnostic]:
    """Yield each use of the top-level `grade` that the bundle could not rename."""
    scopes, hint = module.scopes, "give it another name here"
    for node in (*module.names.get("grade", ()), *scopes.top.reads.get("grade", ())):
        if any(isinstance(parent, ast.JoinedStr) for _, parent in scopes.ancestry(node)):
            message = "`grade` inside an f-string cannot be inlined"
            yield module.finding("E204", message, "compute the value before the f-string", node)
        elif not isinstance(node, ast.Name | ast.FunctionDef | ast.AsyncFunctionDef) and (
            node not in program.links
        ):
            yield module.finding("E204", "this way to bind `grade` cannot be inlined", hint, node)
    for statement in scopes.all(ast.Global):
        if "grade" in statement.names:
            yield module.finding("E204", "`global grade` cannot be inlined", hint, statement)


def _file_habits(program: Program, module: Module) -> Iterator[Diagnostic]:
    for block in module.main_blocks:
        if block.orelse:
            message = 'an `else` after `if __name__ == "__main__"` cannot be inlined'
            yield module.finding("E204", message, "move its lines to the top level", block)
    for node in module.scopes.top.reads.get("__name__", ()):
        if isinstance(module.scopes.parent[node], ast.Compare):
            message = "what `__name__` is in the service is not known"
            hint = 'write just `if __name__ == "__main__":`, at the top level'
            yield module.finding("E204", message, hint, node)
    for name in ("__doc__", "__file__"):
        for node in module.scopes.top.reads.get(name, ()):
            message = f"`{name}` has no meaning in a bundle, which is all that is uploaded"
            yield module.finding("E204", message, "keep the text or data in a variable", node)
    for statement in module.imports():
        ours = [alias in program.links for alias in statement.names]
        if any(ours) and not all(ours):
            message = "an import of both a helper and a package cannot be inlined"
            yield module.finding("E204", message, "write one import for each", statement)
        elif statement.names[0].name == "*" and not any(ours) and len(program.modules) > 1:
            message = "`import *` could hide a name of another file in the bundle"
            yield module.finding("E204", message, "name what you import", statement)


def _link_faults(
    program: Program, module: Module, alias: ast.alias, link: Link
) -> Iterator[Diagnostic]:
    if link.member:
        yield from _member_faults(program, module, alias, link.helper, link.member)
        return
    name = bound_name(alias)
    hint = f"import what you need: `from {link.helper.name} import …`"
    owner = module.scopes.owner(name, alias)
    rebound = any(program.links.get(node) != link for node in owner.bindings[name])
    if rebound or isinstance(owner.node, ast.ClassDef):
        message = f"`{name}` is both a helper and a variable, which cannot be inlined"
        yield module.finding("E204", message, hint, alias)
        return
    for use in uses(module, alias):
        parent = module.scopes.parent[use]
        if not isinstance(parent, ast.Attribute) or not isinstance(parent.ctx, ast.Load):
            message = f"a helper can be inlined only where it is read as `{name}.NAME`"
            yield module.finding("E204", message, hint, use)
        elif parent.attr not in link.helper.names:
            message = f"`{link.helper.file}` does not define `{parent.attr}`"
            yield module.finding("E202", message, suggest(parent.attr, link.helper.names), use)
        else:
            yield from _member_faults(program, module, use, link.helper, parent.attr)


def _member_faults(
    program: Program, module: Module, node: ast.AST, helper: Module, member: str
) -> Iterator[Diagnostic]:
    passed_on = program.links.get(helper.names[member][-1])
    if member in helper.scopes.rebound:
        message = f"`{member}` is reassigned through `global` in `{helper.file}`"
        yield module.finding("E204", message, "read it through a function of that helper", node)
    elif passed_on and not passed_on.member:
        message = f"`{member}` is a helper that `{helper.file}` only passes on"
        yield module.finding("E204", message, f"import from `{passed_on.helper.name}`", node)


def _mixed_annotations(program: Program) -> Iterator[Diagnostic]:
    eager = [module for module in program.modules if not postpones_annotations(module)]
    if len(eager) in (0, len(program.modules)):
        return
    if any(map(_reads_annotations, program.modules)):
        for module in eager:
            for field in module.scopes.all(ast.AnnAssign)[:1] or _annotated(module)[:1]:
                message = (
                    "another file's `from __future__ import annotations` would apply here too,"
                    " and this evaluator reads annotations"
                )
                yield module.finding("E204", message, "use it in every file, or in none", field)


def postpones_annotations(module: Module) -> bool:
    aliases = module.scopes.all(ast.alias)
    return any(module.imported(alias) == "__future__.annotations" for alias in aliases)


def _annotated(module: Module) -> list[ast.arg]:
    return [argument for argument in module.scopes.all(ast.arg) if argument.annotation]


def _reads_annotations(module: Module) -> bool:
    scopes = module.scopes
    written = {node.id for node in scopes.all(ast.Name)}
    written |= {node.attr for node in scopes.all(ast.Attribute)}
    called = (module.resolve(call.func) for call in scopes.all(ast.Call))
    return bool(written & _READS_ANNOTATIONS) or any(n in _ANNOTATION_READERS for n in called)
