"""What a repository's evaluators, suites and targets need beside evalreg, as pip reads it."""

import ast
import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path

from evalreg.datasets.readers import format_suffix
from evalreg.foundation.definition import BUILTIN_PREFIX, Json
from evalreg.foundation.files import read_toml
from evalreg.grading.builtins.grader import LOCAL_BUILTINS
from evalreg.source.loading import folder_names, load
from evalreg.source.tree import EVALUATORS
from evalreg.suite.listing import load_valid_suites
from evalreg.suite.spec import SuiteSpec

_IN_EXTRA = re.compile(r"""(?P<requirement>.+?) *; extra == ['"](?P<extra>\w+)['"]""")


@dataclass(frozen=True)
class Requirements:
    """The `extras` of evalreg that are needed, their `packages`, and the `targets`' own lines."""

    extras: tuple[str, ...]
    packages: tuple[str, ...]
    targets: tuple[str, ...]

    def to_dict(self) -> Json:
        return asdict(self)


def requirements(root: Path) -> Requirements:
    """Read the repository, and run none of its code.

    An invalid evaluator or suite asks for nothing, so that it fails only the jobs that use it.
    """
    suites = load_valid_suites(root)
    needed = {
        "builtins": any(_is_local_builtin(name) for each in suites for name in each.evaluators),
        "parquet": _reads_parquet(root, suites),
        "sandbox": bool(set(_graders_imports(root)) - sys.stdlib_module_names),
    }
    extras = tuple(name for name, is_needed in needed.items() if is_needed)
    declared = filter(None, map(_IN_EXTRA.fullmatch, metadata.requires("evalreg") or ()))
    packages = tuple(each["requirement"] for each in declared if each["extra"] in extras)
    targets = (line for suite in suites for line in _of_target(root, suite))
    return Requirements(extras, packages, tuple(dict.fromkeys(targets)))


def _is_local_builtin(name: str) -> bool:
    return name.startswith(BUILTIN_PREFIX) and name.removeprefix(BUILTIN_PREFIX) in LOCAL_BUILTINS


def _reads_parquet(root: Path, suites: list[SuiteSpec]) -> bool:
    labels = [path.name for path in root.glob(f"{EVALUATORS}/*/labels.*")]
    datasets = [suite.dataset for suite in suites if suite.dataset]
    return any(format_suffix(name) == ".parquet" for name in labels + datasets)


def _graders_imports(root: Path) -> Iterator[str]:
    """Yield the packages that the code evaluators import. Their helpers are inlined by now."""
    sources = load(root).sources.values() if folder_names(root) else ()
    for source in sources:
        for node in ast.walk(ast.parse(source.definition.body.get("code_text", ""))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module:
                yield node.module.partition(".")[0]


def _of_target(root: Path, suite: SuiteSpec) -> list[str]:
    """Return the nearest requirements at or above a callable's file, within its repository."""
    if not (suite.target and suite.target.callable):
        return []
    file = suite.target.callable.rpartition(":")[0]
    start = (suite.folder / file).resolve().parent if file.endswith(".py") else suite.folder
    places = [start, *start.parents]
    tops = [place for place in places if (place / ".git").exists()] or [root]
    for place in places:
        if place != start and not place.is_relative_to(tops[0]):
            break
        if lines := _declared_in(place):
            return [each for each in lines if not _is_evalreg(each)]
    return []


def _declared_in(folder: Path) -> list[str]:
    file, listed = folder / "pyproject.toml", folder / "requirements.txt"
    project = read_toml(file).data if file.is_file() else {}
    lines = [f"-r {shlex.quote(listed.as_posix())}"] if listed.is_file() else []
    if "build-system" in project and (folder / "src").is_dir():
        # A package under `src/` can be imported only once it is installed.
        return [*lines, f"-e {shlex.quote(folder.as_posix())}"]
    return lines or [str(each) for each in project.get("project", {}).get("dependencies", ())]


def _is_evalreg(requirement: str) -> bool:
    """Whether pip would install another evalreg over this one, or look for it on PyPI."""
    return re.match(r"(?i)\s*evalreg(?![\w.-])", requirement) is not None
