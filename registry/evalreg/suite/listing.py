"""The suites of a repository, and what each one grades."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from evalreg.foundation.config import STATE_FOLDER
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import InputError
from evalreg.foundation.files import Document, read_text, read_toml, unreadable
from evalreg.suite.spec import SuiteSpec

SUITES = "suites"
_SUITE_KEYS = ("dataset", "target", "red_team", "composites")
_FIRST_WORD = re.compile(r"^[^\w#\n]*(\w+)", re.MULTILINE)
#: `template` is a suite with no rows in the repository: `--dataset` or `simulate` gives them.
SuiteKind = Literal["dataset", "monitor", "red-team", "template"]


@dataclass(frozen=True)
class SuiteEntry:
    """One suite's file, its name and its kind."""

    path: Path
    name: str
    kind: SuiteKind

    def to_dict(self) -> Json:
        return {"file": display(self.path), "name": self.name, "kind": self.kind}


def load_suites(root: Path) -> list[SuiteSpec]:
    """Return the suites in `suites/`. Raises `InputError` for one that is broken."""
    documents = map(read_toml, _toml_files(root))
    return [SuiteSpec.of(each) for each in documents if _is_suite(each, root)]


def load_valid_suites(root: Path) -> list[SuiteSpec]:
    """Return the suites in `suites/`, without those that are broken."""
    suites = []
    for path in _toml_files(root):
        with suppress(InputError):
            if _is_suite(document := read_toml(path), root):
                suites.append(SuiteSpec.of(document))
    return suites


def load_monitoring_suites(root: Path, others: Iterable[Path]) -> list[SuiteSpec]:
    """Return the suites with `[monitor]` in `suites/` and among `others`.

    Raises `InputError` for one that is broken, or whose `[monitor]` is misspelt.
    """
    files = sorted({*map(Path.resolve, _toml_files(root)), *others})
    # A search first, so that a broken suite of another kind stops nothing.
    likely = (path for path in files if _has_key(_FIRST_WORD.findall(read_text(path)), "monitor"))
    return [
        SuiteSpec.of(each) for each in map(read_toml, likely) if _is_monitoring_suite(each, root)
    ]


def _toml_files(root: Path) -> list[Path]:
    """Return the files that may be suites. One that is passed over would be a gate not run."""
    files, seen = list[Path](), set[str]()
    for folder, inner, names in os.walk(root / SUITES, onerror=_refuse_folder, followlinks=True):
        is_new = os.path.realpath(folder) not in seen
        seen.add(os.path.realpath(folder))
        inner[:] = sorted(name for name in inner if is_new and not name.startswith("."))
        files += (Path(folder, name) for name in names if is_new and _may_be_suite(name))
    return sorted(files)


def _may_be_suite(name: str) -> bool:
    return name.lower().endswith(".toml") and not name.startswith(".") and name != "pyproject.toml"


def _refuse_folder(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        unreadable(Path(error.filename), error)


def _is_suite(document: Document, root: Path) -> bool:
    """Whether a file has criteria, or stands in `suites/` itself and seems to have lost them."""
    data = document.data
    watches = any(isinstance(each, dict) and "agent" in each for each in data.values())
    is_remnant = watches or data.keys() <= {"name"} or not data.keys().isdisjoint(_SUITE_KEYS)
    return _has_key(data, "criteria") or (is_remnant and document.path.parent == root / SUITES)


def _is_monitoring_suite(document: Document, root: Path) -> bool:
    """Whether a file monitors an agent. Other settings may have a `monitor` table too."""
    tables = [value for key, value in document.data.items() if _has_key([key], "monitor")]
    names_agent = any(isinstance(each, dict) and "agent" in each for each in tables)
    has_criteria = bool(tables) and _has_key(document.data, "criteria")
    return has_criteria or (names_agent and _is_suite(document, root))


def _has_key(keys: Iterable[str], wanted: str) -> bool:
    """Whether `wanted` is among the keys, also if it is misspelt."""
    return bool(get_close_matches(wanted, {key.lower() for key in keys}, cutoff=0.8))


def list_suites(root: Path) -> tuple[SuiteEntry, ...]:
    suites = load_suites(root)
    return tuple(SuiteEntry(each.document.path, each.name, _kind(each)) for each in suites)


def _kind(suite: SuiteSpec) -> SuiteKind:
    if suite.monitor:
        return "monitor"
    if suite.red_team:
        return "red-team"
    if not suite.dataset or STATE_FOLDER in Path(suite.dataset).parts:
        return "template"
    return "dataset"
