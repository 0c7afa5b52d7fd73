"""Sparing a grader the part of the adapter that it cannot notice.

The adapter copies a reply to four places. For a cheap grader, that takes as long as the grading.
"""

import ast
from textwrap import indent

from evalreg.grading.code.sharing import scopes_of
from evalreg.reply import ANSWER, SAMPLE_FIELDS
from evalreg.source.adapter import AUTHORS_GRADE, FORMATS, TEXT_FORMAT, BundleFormat, format_of
from evalreg.source.scopes import Scopes

#: The keys that some adapter sets, besides the answer and those that start with `sample`.
_SET_KEYS = (*SAMPLE_FIELDS, "query_messages")
_HAS_NO_ANSWER = f'item.get("{ANSWER}") is None'
_HAS_NO_TEXT = f'not isinstance(item.get("{ANSWER}"), str) or isinstance(item.get("query"), list)'
#: An author's names may hide `float` and `type`.
_RETURN_FLOAT = "    if score.__class__ is (0.0).__class__:\n        return score\n"


def with_shortcut(code_text: str) -> str:
    """Return the bundle as it runs locally. No line of the author's moves, and no score changes.

    If the grader only looks up columns by name, a row that has its answer is not copied around.
    Code that needs isolation may reach the row in other ways, so it must keep the whole adapter.
    """
    form = FORMATS.get(format_of(code_text) or 0)
    scopes = scopes_of(code_text) if form and code_text.endswith(form.adapter) else None
    if form and scopes and _reads_only_columns(scopes):
        return code_text.removesuffix(form.adapter) + _short_adapter(form)
    return code_text


def _short_adapter(form: BundleFormat) -> str:
    helpers, signature, body = form.adapter.partition("def grade(sample, item):\n")
    copying, call, rest = body.partition("    score = ")
    is_needed = _HAS_NO_ANSWER if form.number < TEXT_FORMAT else _HAS_NO_TEXT
    rest = rest.replace("\n", f"\n{_RETURN_FLOAT}", 1)
    return f"{helpers}{signature}    if {is_needed}:\n{indent(copying, '    ')}{call}{rest}"


def _reads_only_columns(scopes: Scopes) -> bool:
    match scopes.top.bindings.get(AUTHORS_GRADE):
        case [
            ast.FunctionDef(
                args=ast.arguments(posonlyargs=[], args=[sample, item]), decorator_list=[]
            ) as grade
        ]:
            reads = scopes.inside(grade).reads
            uses = reads.get(item.arg, ())
            return sample.arg not in reads and all(_is_column(scopes, each) for each in uses)
    return False


def _is_column(scopes: Scopes, item: ast.Name) -> bool:
    """Whether this use of `item` looks up the answer, or a key that the adapter never sets."""
    parent = scopes.parent[item]
    match parent, scopes.parent.get(parent):
        case ast.Subscript(slice=ast.Constant(key)), _:
            pass
        case ast.Attribute(attr="get"), ast.Call(called, [ast.Constant(key), *_]) if (
            called is parent
        ):
            pass
        case _:
            return False
    return key not in _SET_KEYS and str(key).partition(".")[0] != "sample"
