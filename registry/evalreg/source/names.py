"""Which names an evaluator can have."""

import re
from collections.abc import Iterable

from evalreg.foundation.definition import BUILTIN_PREFIX
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.text import shorten

_ALLOWED = re.compile(r"[A-Za-z0-9_.~-]{1,255}")
_WINDOWS_CANNOT_HOLD = re.compile(r"(aux|con|nul|prn|com\d|lpt\d)(\..*)?|.*\.", re.IGNORECASE)


def is_skipped(name: str) -> bool:
    """Whether a folder of this name is no evaluator, as `_lib` and `.ruff_cache` are not."""
    return name.startswith(("_", "."))


def fault(name: str) -> Problem | None:
    """Return why no evaluator can be called `name`."""
    hint = "use letters, digits, `_` and `-`, and start with a letter or digit"
    if not _ALLOWED.fullmatch(name) or is_skipped(name):
        return Problem("E101", f"`{shorten(name)}` is not a valid name for an evaluator", hint)
    if name.lower().startswith(BUILTIN_PREFIX):
        message = f"names that start with `{BUILTIN_PREFIX}` are Foundry's"
        return Problem("E101", message, "choose another; to use a built-in, `evalreg pin` it")
    if _WINDOWS_CANNOT_HOLD.fullmatch(name):
        return Problem("E101", f"Windows cannot hold a folder called `{name}`", "choose another")
    return None


def case_clashes(names: Iterable[str]) -> dict[str, Problem]:
    """Return a problem for each name that differs from another only by case."""
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(name.casefold(), []).append(name)
    hint = "rename one: Windows and macOS take them for one folder, and the service may too"
    return {
        name: Problem("E102", f"`{name}` differs from `{group[index - 1]}` only by case", hint)
        for group in groups.values()
        if len(group) > 1
        for index, name in enumerate(group)
    }
