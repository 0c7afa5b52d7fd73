"""One Python file of an evaluator: parsed, and never run."""

import ast
import sys
import threading
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeGuard

from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.files import refuse
from evalreg.source.scopes import Scopes, position

ENTRY_FILE = "grade.py"
SANDBOX_PYTHON = (3, 12)
#: Four times what the service takes. Longer files are not even parsed.
MAX_CHARACTERS = 2**20

_MAIN_TESTS = ("__name__ == '__main__'", "'__main__' == __name__")
#: Held while parsing. In Python 3.11, two threads in `ast.parse` can give a `SystemError`.
PARSING = threading.Lock()


@dataclass(frozen=True, eq=False)
class Module:
    """One parsed Python file of an evaluator.

    `file` is what the bundle calls it: `grade.py`, `helper.py` or `_lib/dates.py`.
    `main_blocks` holds each `if __name__ == "__main__":` that was taken out of `tree`.
    """

    file: str
    path: Path
    text: str
    tree: ast.Module
    scopes: Scopes
    main_blocks: tuple[ast.If, ...]

    @property
    def name(self) -> str:
        return module_name(self.file)

    @property
    def names(self) -> dict[str, list[Any]]:
        """The nodes that bind each top-level name, in the file's order."""
        return self.scopes.top.bindings

    def imports(self) -> list[ast.Import | ast.ImportFrom]:
        found: list[ast.Import | ast.ImportFrom] = [*self.scopes.all(ast.Import)]
        return sorted([*found, *self.scopes.all(ast.ImportFrom)], key=position)

    def imported(self, alias: ast.alias) -> str:
        """Return the dotted name of what an import binds: `datetime.date`, `os` for `os.path`."""
        statement = self.scopes.parent[alias]
        if isinstance(statement, ast.ImportFrom):
            return f"{'.' * statement.level}{statement.module or ''}.{alias.name}"
        return alias.name if alias.asname else alias.name.partition(".")[0]

    def resolve(self, node: ast.expr) -> str | None:
        """Return the dotted name of something imported or built in, whatever alias it has."""
        attributes: list[str] = []
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            return None
        bindings = self.scopes.owner(node.id, node).bindings.get(node.id)
        if bindings and not isinstance(bindings[0], ast.alias):
            return None
        return ".".join((self.imported(bindings[0]) if bindings else node.id, *attributes))

    def guarded_by(self, node: ast.AST, *exceptions: str) -> bool:
        """Whether `node` stands in a `try` that names one of `exceptions`."""
        return any(
            isinstance(parent, ast.Try)
            and child in parent.body
            and any(name in exceptions for each in parent.handlers for name in caught(each))
            for child, parent in self.scopes.ancestry(node)
        )

    def is_for_type_checkers(self, node: ast.AST) -> bool:
        return any(
            isinstance(parent, ast.If)
            and child in parent.body
            and last_name(parent.test) == "TYPE_CHECKING"
            for child, parent in self.scopes.ancestry(node)
        )

    def finding(self, code: str, message: str, hint: str, node: Any = None) -> Diagnostic:
        return Diagnostic(code, message, hint, self.path, node.lineno if node else 1)


def module_name(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def last_name(node: ast.AST | None) -> str | None:
    """Return `c` for `c` and for `a.b.c`."""
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else None


def caught(handler: ast.ExceptHandler) -> Iterator[str | None]:
    if handler.type is None:
        yield "BaseException"
    else:
        yield from map(last_name, getattr(handler.type, "elts", [handler.type]))


def parse(text: str, file: str, path: Path, *, keep_main: bool = False) -> Module:
    """Parse a file as the sandbox's Python would. Raises `InputError` if that would fail."""
    tree = _tree(text, path)
    blocks = () if keep_main else tuple(filter(_is_main_block, tree.body))
    tree.body = [statement for statement in tree.body if statement not in blocks]
    return Module(file, path, text, tree, Scopes(tree), blocks)


def _tree(text: str, path: Path) -> ast.Module:
    if len(text) > MAX_CHARACTERS:
        hint = "the service takes under 256 KB of code; move data into the dataset's columns"
        refuse("E003", "is larger than the limit of 1 MiB for a Python file", hint, path)
    try:
        with PARSING, warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, feature_version=min(SANDBOX_PYTHON, sys.version_info[:2]))
            # Only the compiler sees faults such as `return` outside a function. Nothing runs.
            compile(text, path.name, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        reason, line = getattr(error, "msg", error), getattr(error, "lineno", None)
        if sys.version_info >= SANDBOX_PYTHON:
            message, hint = f"Python 3.12 rejects this: {reason}", "fix the syntax"
        else:
            message = f"Python 3.11, which runs evalreg here, rejects this: {reason}"
            hint = "fix the syntax; if it is new in Python 3.12, run evalreg on 3.12 or newer"
        refuse("E201", message, hint, path, line or 1)
    except (RecursionError, MemoryError):
        refuse("E201", "is nested too deeply for Python", "split the long expression", path, 1)
    return tree


def _is_main_block(statement: ast.stmt) -> TypeGuard[ast.If]:
    return (
        isinstance(statement, ast.If)
        and isinstance(test := statement.test, ast.Compare)
        and all(isinstance(n, ast.Name | ast.Constant) for n in (test.left, *test.comparators))
        and ast.unparse(test) in _MAIN_TESTS
    )
