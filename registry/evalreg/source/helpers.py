"""Following the imports of `grade.py` to the helpers that its bundle must carry."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.errors import InputError
from evalreg.foundation.files import refuse
from evalreg.foundation.text import suggest
from evalreg.source.modules import Module
from evalreg.source.scopes import bound_name
from evalreg.source.tree import LIBRARY

MAX_CHAIN = 50


@dataclass(frozen=True)
class Link:
    """What one name of an import stands for: a helper's `member`, or the helper itself."""

    helper: Module
    member: str | None = None


@dataclass
class Program:
    """An evaluator's files in the order in which they run, so `grade.py` is the last."""

    modules: list[Module] = field(default_factory=list)
    #: For each name in an import of a helper, what it stands for. None if that is in error.
    links: dict[ast.alias, Link | None] = field(default_factory=dict)
    findings: list[Diagnostic] = field(default_factory=list)

    @property
    def entry(self) -> Module:
        return self.modules[-1]

    def links_in(self, module: Module) -> Iterator[tuple[ast.alias, Link]]:
        for alias in module.scopes.all(ast.alias):
            if link := self.links.get(alias):
                yield alias, link

    def named(self, module: Module, node: ast.expr) -> tuple[Module, str]:
        """Return the file and top-level name that `name` or `helper.name` refers to, or no name."""
        base = node.value if isinstance(node, ast.Attribute) else node
        if not isinstance(base, ast.Name):
            return module, ""
        owner = module.scopes.owner(base.id, base)
        link = self.links.get(owner.bindings.get(base.id, [base])[-1])
        if isinstance(node, ast.Attribute):
            return (link.helper, node.attr) if link and not link.member else (module, "")
        if link and link.member:
            return link.helper, link.member
        return module, base.id if owner is module.scopes.top else ""

    def definition(self, module: Module, name: str) -> tuple[Module, ast.AST] | None:
        """Return the last statement that binds a top-level name, in whichever file that is."""
        if name not in module.names:
            return None
        node = module.names[name][-1]
        link = self.links.get(node)
        return self.definition(link.helper, link.member) if link and link.member else (module, node)

    def function(self, module: Module, node: ast.expr) -> tuple[Module, ast.FunctionDef] | None:
        """Return the evaluator's own top-level function that `node` names, and its file."""
        home, found = self.definition(*self.named(module, node)) or (module, None)
        return (home, found) if isinstance(found, ast.FunctionDef) else None


def uses(module: Module, alias: ast.alias) -> list[ast.Name]:
    """Return each read of the name that an import binds."""
    name = bound_name(alias)
    return module.scopes.owner(name, alias).reads.get(name, [])


def gather(entry: Module, find: Callable[[str], Module | None]) -> Program:
    """Return `entry` with its helpers. `find` gives the module in a file such as `_lib/x.py`."""
    gatherer = _Gatherer(entry, find)
    gatherer.add(entry)
    return gatherer.program


class _Gatherer:
    """Follows the imports from `grade.py`, and collects each helper once."""

    def __init__(self, entry: Module, find: Callable[[str], Module | None]) -> None:
        self.program = Program()
        self._find = find
        self._located: dict[str, Module | None] = {entry.name: entry}
        self._importing: list[Module] = []

    def add(self, module: Module) -> None:
        self._importing.append(module)
        for statement in module.imports():
            for alias in statement.names:
                try:
                    if link := self._link(module, statement, alias):
                        self.program.links[alias] = link
                except InputError as error:
                    self.program.links[alias] = None
                    self.program.findings += error.diagnostics
        self.program.modules.append(self._importing.pop())

    def _link(
        self, module: Module, statement: ast.Import | ast.ImportFrom, alias: ast.alias
    ) -> Link | None:
        """Return None for an import that is the sandbox's to satisfy."""
        line = statement.lineno
        if isinstance(statement, ast.Import):
            if not self._is_helper(module, alias.name):
                return None
            if "." in alias.name and not alias.asname:
                hint = "write `from {} import {}`".format(*alias.name.rsplit(".", 1))
                refuse("E204", f"`import {alias.name}` cannot be inlined", hint, module.path, line)
            return Link(self._load(alias.name, line))
        package = _absolute(module, statement)
        dotted = f"{package}.{alias.name}".lstrip(".")
        if not statement.level and not self._is_helper(module, dotted):
            return None
        if alias.name == "*":
            message = f"`from {package or '.'} import *` cannot be inlined"
            refuse("E204", message, "name what you import", module.path, line)
        if statement.level and package and not self._is_helper(module, dotted):
            # Code that was joined into one file keeps such imports, guarded by `try`.
            hint = "create it, or set `verbatim = true` if this file needs no other"
            message = f"there is no helper `{package.replace('.', '/')}.py`"
            refuse("E202", message, hint, module.path, line)
        if not package or self._is_submodule(package, alias.name, line):
            return Link(self._load(dotted, line))
        helper = self._load(package, line)
        if alias.name not in helper.names:
            message = f"`{helper.file}` does not define `{alias.name}`"
            hint = suggest(alias.name, helper.names) if helper.names else "define it there"
            refuse("E202", message, hint, module.path, line)
        return Link(helper, alias.name)

    def _is_helper(self, importer: Module, dotted: str) -> bool:
        if dotted.partition(".")[0] == LIBRARY:
            return True
        # A shared helper must mean the same to every evaluator, so it sees no one's siblings.
        is_shared = importer.name.partition(".")[0] == LIBRARY
        return not is_shared and any(map(self._locate, (*_packages(dotted), dotted)))

    def _is_submodule(self, package: str, name: str, line: int) -> bool:
        """Whether `from package import name` means a file, and not a name in `package`."""
        holder, child = self._locate(package), self._locate(f"{package}.{name}")
        if holder is None or not holder.file.endswith("/__init__.py"):
            return holder is None and (child is not None or "." not in package)
        if name not in holder.names or holder in self._importing:
            return child is not None
        self._load(package, line)
        return child is not None and self.program.links.get(holder.names[name][-1]) == Link(child)

    def _locate(self, dotted: str) -> Module | None:
        if dotted not in self._located:
            stem = dotted.replace(".", "/")
            self._located[dotted] = self._find(f"{stem}/__init__.py") or self._find(f"{stem}.py")
        return self._located[dotted]

    def _load(self, dotted: str, line: int) -> Module:
        importer, helper = self._importing[-1], self._locate(dotted)
        if helper is None:
            message = f"there is no helper `{dotted.replace('.', '/')}.py`"
            hint = f"create it, in `evaluators/{LIBRARY}/` or beside `grade.py`, or fix the name"
            refuse("E202", message, hint, importer.path, line)
        if helper in self._importing:
            cycle = [*self._importing[self._importing.index(helper) :], helper]
            message = "these imports form a cycle: " + " -> ".join(each.file for each in cycle)
            refuse("E203", message, "move what they share into another helper", importer.path, line)
        if len(self._importing) >= MAX_CHAIN:
            message = f"helpers import each other more than {MAX_CHAIN} levels deep"
            refuse("E203", message, "merge some of them", importer.path, line)
        packages = filter(None, map(self._locate, _packages(dotted)))
        for module in (*filter(_has_code, packages), helper):
            if module not in self.program.modules and module not in self._importing:
                self.add(module)
        return helper


def _absolute(module: Module, statement: ast.ImportFrom) -> str:
    if not statement.level:
        return statement.module or ""
    folders = module.file.split("/")[:-1]
    depth = len(folders) + 1 - statement.level
    if depth < int(folders[:1] == [LIBRARY]):
        message = "a relative import that leaves its folder cannot be inlined"
        hint = (
            f"put shared code in `evaluators/{LIBRARY}/` and write `from {LIBRARY}.NAME import …`"
        )
        refuse("E204", message, hint, module.path, statement.lineno)
    return ".".join(filter(None, (*folders[:depth], statement.module)))


def _packages(dotted: str) -> list[str]:
    parts = dotted.split(".")
    return [".".join(parts[:length]) for length in range(1, len(parts))]


def _has_code(module: Module) -> bool:
    """Whether a file does anything. An `__init__.py` that does not stays out of the digest."""
    return len(module.tree.body) > (ast.get_docstring(module.tree) is not None)
