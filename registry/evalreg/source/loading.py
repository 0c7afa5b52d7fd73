"""Loading a repository's evaluators. Their code is parsed, and never run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evalreg.foundation.definition import Definition, Json
from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.errors import EvalregError, InvalidEvaluatorError
from evalreg.foundation.text import suggest
from evalreg.source import names as naming
from evalreg.source.folder import Folder
from evalreg.source.tree import EVALUATORS, Tree


@dataclass(frozen=True)
class Source:
    """An evaluator in the working tree. `settings` is its `evaluator.toml`, checked."""

    name: str
    folder: Path
    definition: Definition
    settings: Json
    warnings: tuple[Diagnostic, ...] = ()


@dataclass(frozen=True)
class ValidationReport:
    """The valid evaluators among `names`, and every finding about any of them."""

    names: tuple[str, ...]
    sources: dict[str, Source]
    diagnostics: list[Diagnostic]

    @property
    def passed(self) -> bool:
        return not any(each.is_error for each in self.diagnostics)

    def valid(self) -> dict[str, Source]:
        """Return the sources. Raises `InvalidEvaluatorError`, with every finding, on any error."""
        if not self.passed:
            raise InvalidEvaluatorError(self.diagnostics)
        return self.sources

    def to_dict(self) -> Json:
        evaluators: Json = {name: {"valid": name in self.sources} for name in self.names}
        for name, source in self.sources.items():
            definition = source.definition
            evaluators[name] |= {"type": definition.contract.type, "digest": definition.digest}
        diagnostics = [each.to_dict() for each in self.diagnostics]
        return {"passed": self.passed, "evaluators": evaluators, "diagnostics": diagnostics}


def folder_names(root: Path) -> list[str]:
    """Return the names of the evaluators under `root`, sorted."""
    return _names(Tree(root))


def validate(root: Path, names: Sequence[str] = ()) -> ValidationReport:
    """Load as `load` does, but refuse a repository that has no `evaluators/` folder."""
    if not (root / EVALUATORS).is_dir():
        hint = "run this inside the repository, or start one with `evalreg init`"
        raise EvalregError(f"there is no `{EVALUATORS}/` folder in {root}", hint)
    return load(root, names)


def load(root: Path, names: Sequence[str] = (), tolerated: Sequence[str] = ()) -> ValidationReport:
    """Load the named evaluators, or all, leaving out the findings whose code is `tolerated`.

    Raises `EvalregError` for a name that has no folder.
    """
    return load_from(Tree(root), names, tolerated)


def load_from(tree: Tree, names: Sequence[str], tolerated: Sequence[str] = ()) -> ValidationReport:
    known = _names(tree)
    for name in sorted(set(names).difference(known)):
        hint = suggest(name, known) if known else f"create it with `evalreg new {name}`"
        raise EvalregError(f"there is no evaluator `{name}` in `{EVALUATORS}/`", hint)
    chosen, clashes = sorted(set(names)) or known, naming.case_clashes(known)
    sources: dict[str, Source] = {}
    diagnostics: list[Diagnostic] = []
    for name in chosen:
        folder = Folder(tree, name)
        faults = filter(None, (naming.fault(name), clashes.get(name)))
        found = folder.findings(Diagnostic(f.code, f.message, f.hint, folder.path) for f in faults)
        found = sorted((each for each in found if each.code not in tolerated), key=reading_order)
        diagnostics += found
        if folder.definition and not any(each.is_error for each in found):
            sources[name] = Source(name, folder.path, folder.definition, folder.settings, (*found,))
    # A fault in a shared helper is found once for each of its users.
    return ValidationReport(tuple(chosen), sources, list(dict.fromkeys(diagnostics)))


def _names(tree: Tree) -> list[str]:
    return sorted(
        name
        for name, entry in tree.entries(tree.path).items()
        if not naming.is_skipped(name) and entry.is_dir() and _has_files(tree, name)
    )


def _has_files(tree: Tree, name: str) -> bool:
    """Whether the folder holds more than `__pycache__` and the like, which git leaves behind."""
    return not all(map(naming.is_skipped, tree.entries(tree.path / name)))


def reading_order(finding: Diagnostic) -> tuple[str, int, str, str]:
    return str(finding.path), finding.line or 0, finding.code, finding.message
