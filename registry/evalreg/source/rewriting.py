"""The few edits that let a file stand in a bundle. Each keeps every line where it was.

Text is sliced and never regenerated from the tree, so no Python version can move a byte.
"""

import ast
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from evalreg.source.adapter import FUTURE, NOT_RUN, renamed_grade, stand_in
from evalreg.source.helpers import Link, Program
from evalreg.source.modules import Module
from evalreg.source.scopes import bound_name

_DEFINED_NAME = re.compile(rb"(?:async[\s\\]+)?def[\s\\]+([^\s\\(\[]+)")


def rewritten(program: Program, module: Module) -> str:
    """Return the file's text as the bundle holds it."""
    # Columns count the bytes of UTF-8.
    data = module.text.removesuffix("\n").encode() + b"\n"
    starts = [0, *accumulate(len(line) + 1 for line in data.split(b"\n"))]

    def span(node: Any) -> tuple[int, int]:
        first, last = starts[node.lineno - 1], starts[node.end_lineno - 1]
        return first + node.col_offset, last + node.end_col_offset

    edits = [(span(statement), text) for statement, text in _imports(program, module)]
    for node in (*module.names.get("grade", ()), *module.scopes.top.reads.get("grade", ())):
        if not isinstance(node, ast.alias):
            defined = _DEFINED_NAME.match(data, span(node)[0])
            edits.append((defined.span(1) if defined else span(node), renamed_grade(module.name)))
    for block in module.main_blocks:
        lines = starts[block.lineno - 1 : block.end_lineno]
        edits += [((start, start), NOT_RUN) for start in lines]
    pieces, done = [], 0
    for (start, end), text in sorted(edits):
        pieces += [data[done:start], text.encode()]
        done = end
    return b"".join((*pieces, data[done:])).decode()


def futures(module: Module) -> list[ast.ImportFrom]:
    statements = module.scopes.all(ast.ImportFrom)
    return [each for each in statements if each.module == "__future__" and not each.level]


def _imports(program: Program, module: Module) -> Iterator[tuple[ast.stmt, str]]:
    """Yield an assignment for each import that the sandbox could not carry out."""
    for future in futures(module):
        yield future, _assignment(future, [FUTURE], [f'"{each.name}"' for each in future.names])
    for statement in module.imports():
        links = [link for alias in statement.names if (link := program.links.get(alias))]
        if links:
            targets = [_target(module, alias) for alias in statement.names]
            yield statement, _assignment(statement, targets, list(map(_value, links)))


def _assignment(statement: ast.stmt, targets: list[str], values: list[str]) -> str:
    breaks = "\n" * ((statement.end_lineno or 0) - statement.lineno)
    value = f"({', '.join(values)}{breaks})" if breaks else ", ".join(values)
    return f"{', '.join(targets)} = {value}"


def _target(module: Module, alias: ast.alias) -> str:
    is_grade = alias in module.names.get("grade", ())
    return renamed_grade(module.name) if is_grade else bound_name(alias)


def _value(link: Link) -> str:
    return stand_in(link.helper.name) + (f".{link.member}" if link.member else "")
