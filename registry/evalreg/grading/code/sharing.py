"""Deciding whether a grader's calls may share a process, from its code alone.

The service starts a process for each call. Locally, each call gets fresh globals, so all that can
carry over is the state of an imported module. Code shares a process only if each thing that it
does with a module is known to leave no trace. A doubt costs speed, and never a score.
"""

import ast
import pkgutil
import re
import sys
import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from functools import lru_cache
from types import ModuleType

from evalreg.source.adapter import FORMATS, PREFIX, format_of
from evalreg.source.modules import PARSING
from evalreg.source.scopes import Scopes, bound_name

# The worker resets `random` and `decimal` before each call, and empties its folder.
_STANDARD = frozenset(
    """__future__ abc array ast base64 binascii bisect bz2 calendar cmath collections contextlib
    copy csv dataclasses datetime decimal difflib enum fnmatch fractions functools gzip hashlib
    heapq html io ipaddress itertools json logging lzma math numbers operator platform random re
    shlex statistics string struct textwrap time typing unicodedata zlib zoneinfo""".split()  # noqa: SIM905
)
#: Packages whose public values, such as `numpy.nan`, cannot be changed.
_WITH_CONSTANTS = frozenset(("numpy", "pydantic", "rapidfuzz"))
_PACKAGES = _WITH_CONSTANTS.union(
    ("deepdiff", "jsonschema", "nltk", "pandas", "rouge_score", "scipy", "sklearn", "yaml")
)
_REACHING_BUILTINS = frozenset(
    """__builtins__ __import__ __loader__ __spec__ breakpoint delattr eval exec exit globals help
    input locals open quit setattr vars""".split()  # noqa: SIM905
)
#: The names under which libraries change, or hand out, a setting for the whole process.
_SETTER = re.compile(
    r"(re)?set(?!default$|diff1d$|xor1d$)|(un)?register|(add|remove)[_A-Z]|disable|enable|cls_"
    r"|field_size_limit|(Basic|Default|Extended)Context|(filters|handlers|manager)$"
    r"|typecodes|sctype|chdir|redirect_"
)
_MUTATORS = frozenset(
    "add append clear discard extend insert pop popitem remove setdefault sort update".split()  # noqa: SIM905
)
_HARMLESS_DUNDERS = ("__call__", "__class__", "__doc__", "__init__", "__name__", "__post_init__")


@dataclass(frozen=True)
class Placement:
    """The kind of process that a grader runs in. Graders with equal placements use the same one."""

    #: What the process imports before its first call.
    imports: tuple[str, ...] = ()
    #: Whether each call runs in a copy of the process, which ends with the call.
    isolated: bool = False


def placement_of(code_text: str) -> Placement:
    if not (scopes := scopes_of(code_text)):
        return Placement(isolated=True)
    imports = sorted({_imported(scopes, alias) for alias in scopes.all(ast.alias)})
    if _may_leave_trace(scopes):
        return Placement(tuple(imports), isolated=True)
    # After `import a`, whether `a.b` exists depends on what else the process has imported.
    return Placement(tuple(name for name in imports if _root(name) in _PACKAGES))


def has_fixed_globals(code_text: str) -> bool:
    """Whether the top level only makes things that no call can change, so it need run only once."""
    scopes = scopes_of(code_text)
    if not scopes or scopes.rebound:
        return False
    if any(not isinstance(each.ctx, ast.Load) for each in scopes.all(ast.Attribute)):
        return False
    return _is_fixed(scopes.top.node)


def _is_fixed(node: ast.AST | None) -> bool:
    match node:
        case None | ast.Import() | ast.ImportFrom() | ast.Constant() | ast.Name():
            return True
        case ast.Expr(value) | ast.Assign(value=value) | ast.AnnAssign(value=value):
            return _is_fixed(value)
        case ast.Module(parts) | ast.Tuple(parts):
            return all(map(_is_fixed, parts))
        case ast.FunctionDef(args=arguments, decorator_list=[]):
            return all(map(_is_fixed, [*arguments.defaults, *arguments.kw_defaults]))
        case ast.Call(ast.Attribute(ast.Name("re"), "compile"), [pattern, *_]):
            return _is_fixed(pattern)
    return False


@lru_cache(4)
def scopes_of(code_text: str) -> Scopes | None:
    """Return the scopes of all but the adapter, or None if the code cannot be parsed."""
    if form := FORMATS.get(format_of(code_text) or 0):
        code_text = code_text.removesuffix(form.adapter)
    try:
        with PARSING, warnings.catch_warnings(action="ignore"):
            return Scopes(ast.parse(code_text))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _may_leave_trace(scopes: Scopes) -> bool:
    if any(map(_is_risky, scopes.all(ast.Attribute))):
        return True
    bound: dict[str, str] = {}
    for alias in scopes.all(ast.alias):
        dotted = _imported(scopes, alias)
        if alias.name == "*" or _root(dotted) not in _STANDARD | _PACKAGES:
            return True
        is_plain = isinstance(scopes.parent[alias], ast.Import) and not alias.asname
        meaning = _root(dotted) if is_plain else dotted
        if bound.setdefault(bound_name(alias), meaning) != meaning:
            return True
    for name in scopes.all(ast.Name):
        owner = scopes.owner(name.id, name)
        bindings = owner.bindings.get(name.id, ())
        if not bindings and name.id in _REACHING_BUILTINS:
            return True
        is_imported = any(isinstance(each, ast.alias) for each in bindings)
        if is_imported and not _is_harmless_use(scopes, name, bound[name.id]):
            return True
    return False


def _is_risky(attribute: ast.Attribute) -> bool:
    """Whether this could change an object that the grader did not make."""
    holder = attribute.value.id if isinstance(attribute.value, ast.Name) else ""
    if attribute.attr.startswith("__") and attribute.attr.endswith("__"):
        return attribute.attr not in _HARMLESS_DUNDERS or not isinstance(attribute.ctx, ast.Load)
    if holder == "self" or holder.startswith(PREFIX):
        return False
    return not isinstance(attribute.ctx, ast.Load) or bool(_SETTER.match(attribute.attr))


def _is_harmless_use(scopes: Scopes, name: ast.Name, imported: str) -> bool:
    """Judge the whole dotted name that starts at `name`, such as `np.linalg.norm`."""
    path = imported.split(".")
    node: ast.expr = name
    while isinstance(parent := scopes.parent[node], ast.Attribute):
        path.append(parent.attr)
        node = parent
    if any(part.startswith("_") or _SETTER.match(part) for part in path[1:]):
        return False
    if path[0] == "logging":
        return path == ["logging", "getLogger"]
    if path[0] in _STANDARD:
        return _is_unchangeable(path)
    # A package is not imported to look at it, since that is slow.
    if len(path) == 1 or (len(path) > 2 and path[-1] in _MUTATORS):
        return False
    if not sys.stdlib_module_names.isdisjoint(set(path[1:]) - _STANDARD):
        return False
    if isinstance(parent, ast.Subscript) and not isinstance(parent.ctx, ast.Load):
        return node is parent.slice
    is_called = isinstance(parent, ast.Call) and parent.func is node
    around = scopes.parent[parent] if isinstance(parent, ast.Tuple) else parent
    return path[0] in _WITH_CONSTANTS or is_called or isinstance(around, ast.ExceptHandler)


def _is_unchangeable(path: list[str]) -> bool:
    """Whether a name in the standard library leads to a function, a class or a constant."""
    for length in range(1, len(path) + 1):
        try:
            value = pkgutil.resolve_name(".".join(path[:length]))
        except (ImportError, AttributeError, ValueError):
            return False
        if isinstance(value, ModuleType):
            if length == len(path) or _root(value.__name__) not in _STANDARD:
                return False
        elif not isinstance(value, Hashable):
            return False
    return True


def _imported(scopes: Scopes, alias: ast.alias) -> str:
    """Return the dotted name that an import loads: `os.path`, `datetime.date`."""
    statement = scopes.parent[alias]
    if isinstance(statement, ast.ImportFrom):
        return f"{'.' * statement.level}{statement.module or ''}.{alias.name}"
    return alias.name


def _root(dotted: str) -> str:
    return dotted.partition(".")[0]
