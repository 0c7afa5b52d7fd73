"""What the service's sandbox refuses or lacks, as far as anyone has seen."""

import ast
import sys
from collections.abc import Container, Iterator
from pathlib import Path

from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.errors import InputError
from evalreg.foundation.text import nearest, quoted
from evalreg.source.modules import ENTRY_FILE, Module, last_name, parse
from evalreg.source.tree import LIBRARY

#: The documentation says 256 KB. This is the smaller reading, so it holds under both.
MAX_BYTES = 256_000
BREAKPOINT = "E309"

_REFUSED_CALLS = {
    "compile": "keep the pattern as text and pass it: `re.search(PATTERN, text, flags=…)`",
    "eval": "read data with `json.loads`, or compute the value directly",
    "exec": "write the code out",
    "globals": "put the values in a dict of your own",
    "__import__": "write an `import` statement",
}
_REFUSED_IMPORTS = {
    "sys": "remove it; `print(…)` needs no import, and `math.inf` can replace `sys.maxsize`",
    "socket": "remove it; the sandbox has no network",
    "urllib": "take URLs apart with `re` or `str.partition`; the sandbox has no network",
}
PACKAGES = """
    deepdiff jsonschema nltk numpy pandas pydantic rapidfuzz rouge_score scipy sklearn sympy yaml
""".split()  # noqa: SIM905
_NLTK_DATA = ("punkt", "stopwords", "wordnet", "omw-1.4", "names")
# In the sandbox's NLTK, 3.9.1, these load `punkt_tab` and never `punkt`.
_NEED_PUNKT_TAB = ("word_tokenize", "sent_tokenize", "PunktTokenizer")
_DEBUGGERS = ("breakpoint", "builtins.breakpoint", "pdb.set_trace", "ipdb.set_trace")
_ACCEPTED = """
    __future__ abc array base64 binascii bisect bz2 collections copy dataclasses datetime decimal
    enum fractions functools gzip hashlib heapq itertools json lzma math numbers operator platform
    random re statistics string struct textwrap time typing zlib
""".split()  # noqa: SIM905
# What those packages need, so it is installed, though nobody has promised it.
_DEPENDENCIES = """
    absl annotated_types attr attrs click dateutil joblib mpmath pydantic_core pytz referencing
    regex six threadpoolctl tqdm typing_extensions tzdata
""".split()  # noqa: SIM905
# The standard library of 3.12, whichever Python runs this.
_ONLY_IN_OTHER_PYTHONS = "asynchat asyncore distutils imp smtpd annotationlib compression"
_GONE_AFTER_3_12 = """
    aifc audioop cgi cgitb chunk crypt imghdr lib2to3 mailcap nis nntplib ossaudiodev pipes sndhdr
    spwd sunau telnetlib uu xdrlib
"""
_KNOWN_TO_WORK = frozenset((*PACKAGES, *_ACCEPTED))
_INSTALLED = (sys.stdlib_module_names - set(_ONLY_IN_OTHER_PYTHONS.split())).union(
    _GONE_AFTER_3_12.split(), _DEPENDENCIES
)


def refusals(code_text: str) -> list[str]:
    """Return each reason for which the service would refuse this code when a run starts."""
    if oversize := size_finding(code_text, Path(ENTRY_FILE)):
        return [oversize.message]
    try:
        module = parse(code_text, ENTRY_FILE, Path(ENTRY_FILE), keep_main=True)
    except InputError as error:
        found = list(error.diagnostics)
    else:
        found = [each for each in findings(module) if each.code in ("E304", "E305")]
        if "grade" not in module.names:
            found.append(module.finding("E301", "there is no top-level `grade`", ""))
    return [f"line {each.line}: {each.message}" for each in found]


def size_finding(code_text: str, path: Path) -> Diagnostic | None:
    size = len(code_text.encode(errors="replace"))
    if size < MAX_BYTES:
        return None
    message = f"the code to upload has {size:,} bytes, and the service takes under {MAX_BYTES:,}"
    hint = "move large tables into the dataset's columns, and import smaller helpers"
    return Diagnostic("E303", message, hint, path, 1)


def findings(module: Module, inlined: Container[ast.alias] = ()) -> Iterator[Diagnostic]:
    """Yield the calls and imports that would, or might, fail in the sandbox."""
    for call in module.scopes.all(ast.Call):
        if finding := _call_finding(module, call):
            yield finding
    for statement in module.imports():
        for alias in statement.names:
            if alias not in inlined and (finding := _import_finding(module, alias)):
                yield finding


def _call_finding(module: Module, call: ast.Call) -> Diagnostic | None:
    name, dotted = last_name(call.func), module.resolve(call.func) or ""
    if name in _REFUSED_CALLS:
        message = f"the sandbox refuses any call of `{name}`, as a function or a method"
        return module.finding("E304", message, _REFUSED_CALLS[name], call.func)
    if dotted in _DEBUGGERS:
        message = f"`{dotted}()` waits for a terminal, and a run has none"
        hint = "remove it before you publish; `evalreg test --pdb` stops at it"
        return module.finding(BREAKPOINT, message, hint, call)
    if dotted == "open":
        message = "`open` is not known to work in the sandbox, and no data file is uploaded"
        return module.finding("W302", message, "keep the data in a helper or a column", call)
    return _nltk_finding(module, call, dotted) if dotted.startswith("nltk.") else None


def _nltk_finding(module: Module, call: ast.Call, dotted: str) -> Diagnostic | None:
    name = dotted.rpartition(".")[2]
    wanted = getattr(call.args[0], "value", None) if call.args else None
    if name == "download" and isinstance(wanted, str) and wanted not in _NLTK_DATA:
        message = f"the sandbox has no network, and is not known to hold NLTK's `{wanted}`"
        return module.finding("W302", message, f"use only {quoted(_NLTK_DATA)}", call)
    splits_no_sentences = any(
        each.arg == "preserve_line" and getattr(each.value, "value", None) is True
        for each in call.keywords
    )
    if name in _NEED_PUNKT_TAB and not splits_no_sentences:
        message = f"`{name}` loads NLTK's `punkt_tab`, which the sandbox is not known to hold"
        hint = "use `word_tokenize(text, preserve_line=True)`, `wordpunct_tokenize` or `re`"
        return module.finding("W302", message, hint, call)
    return None


def _import_finding(module: Module, alias: ast.alias) -> Diagnostic | None:
    statement = module.scopes.parent[alias]
    package = module.imported(alias).partition(".")[0] or "."
    if package in _REFUSED_IMPORTS:
        message = f"the sandbox refuses the import of `{package}`"
        return module.finding("E305", message, _REFUSED_IMPORTS[package], statement)
    if package in _KNOWN_TO_WORK or module.is_for_type_checkers(statement):
        return None
    if package in _INSTALLED or module.guarded_by(statement, "ImportError", "ModuleNotFoundError"):
        message = f"`{package}` is not known to work in the sandbox"
        hint = 'try it in a project; once it works, add "W302" to `ignore`'
        return module.finding("W302", message, hint, statement)
    message = f"the sandbox has no package `{package}`"
    return module.finding("E306", message, _replacement(module, package), statement)


def _replacement(module: Module, package: str) -> str:
    if package in (LIBRARY, ".") or (module.path.parent / f"{package}.py").exists():
        if module.file == ENTRY_FILE:
            return "remove `verbatim`, so that helpers are inlined"
        return f"write `from . import {package}`"
    if match := nearest(package, PACKAGES):
        return f"did you mean `{match}`?"
    return f"use a helper in `evaluators/{LIBRARY}/`, or one of {', '.join(PACKAGES)}"
