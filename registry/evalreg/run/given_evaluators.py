"""What `--with` names: a Python file, a folder, a pin, a shipped evaluator or a built-in."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from evalreg.context import Context
from evalreg.foundation.definition import BUILTIN_PREFIX, Definition
from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.errors import EvalregError, InvalidEvaluatorError
from evalreg.foundation.files import shipped
from evalreg.foundation.scratch import scratch_folder
from evalreg.foundation.text import quoted, shell_word
from evalreg.kinds import define
from evalreg.kinds.mapping import how_to_name
from evalreg.reply import REPLY_COLUMNS
from evalreg.source.bundle import sections
from evalreg.source.loading import Source, folder_names, load_from
from evalreg.source.single_file import default_name, is_python_file, lone_file
from evalreg.source.tree import EVALUATORS, Tree
from evalreg.suite.binding import Binding
from evalreg.suite.evaluator import Evaluator


@dataclass
class Given:
    """The evaluators that neither the repository's folders nor its lockfile hold, by name."""

    evaluators: dict[str, Evaluator] = field(default_factory=dict)
    #: For those that have files.
    sources: dict[str, Source] = field(default_factory=dict)


def by_name(references: Sequence[str]) -> dict[str, str]:
    """Return each reference by the name of its criterion. Raises `EvalregError` for a clash."""
    found: dict[str, str] = {}
    for reference in references:
        if is_python_file(reference):
            name = re.sub(r"[^A-Za-z0-9_-]+", "_", default_name(reference)).strip("_") or "grade"
        else:
            name = os.path.basename(os.path.abspath(reference))
        if versioned := re.fullmatch(r"([\w.-]+)@\d+", reference):
            hint = f"run `evalreg pin {reference}`, and use `--with {versioned[1]}`"
            raise EvalregError("`--with` takes its version from the lockfile", hint)
        if found.setdefault(name, reference) != reference:
            message = f"`{found[name]}` and `{reference}` would both be called `{name}`"
            raise EvalregError(message, "rename one of them")
    return found


def find_given(context: Context, references: Sequence[str]) -> Given:
    """Load each reference. A name means the repository's folder or pin, if it has one."""
    given = Given()
    own = {*folder_names(context.root), *context.lock.pins} if references else set()
    for name, reference in by_name(references).items():
        if reference in own:
            continue
        if reference.startswith(BUILTIN_PREFIX) and (built_in := _built_ins().get(name)):
            given.evaluators[name] = Evaluator(built_in.pin(None), built_in)
            continue
        if is_python_file(reference):
            source, origins = _from_file(name, reference)
        else:
            source, origins = _from_folder(_folder_of(reference, own))
        given.sources[name] = source
        given.evaluators[name] = Evaluator(source.definition.pin(None), source.definition, origins)
    return given


def refuse_unpublishable(root: Path, references: Sequence[str]) -> None:
    """Refuse code that is in none of the repository's folders, since a project grades by pins."""
    folders, ships = folder_names(root), folder_names(shipped(EVALUATORS).parent)
    for name, reference in by_name(references).items():
        is_path = is_python_file(reference) or os.path.dirname(reference) or Path(name).is_dir()
        is_own = reference == name or Path(reference).resolve() == root / EVALUATORS / name
        if (is_path or name in ships) and not (is_own and name in folders):
            like = f"run `evalreg new {name} --like {shell_word(reference)}`"
            first = f"copy it to {EVALUATORS}/{name}" if Path(reference).is_dir() else like
            hint = f"{first}, then " * (name not in folders) + f"use `--with {name} --publish`"
            message = f"a project grades only with what is published, and `{reference}` is not"
            raise EvalregError(message, f"{hint}; or grade on this machine with `evalreg score`")


def notes_on_columns(binding: Binding, references: Sequence[str]) -> Iterator[str]:
    """Yield a note for each column that a Python file can do without, and the dataset lacks."""
    for name, reference in by_name(references).items():
        if is_python_file(reference) and name in binding.evaluators and binding.columns:
            declared = binding.evaluators[name].pin.contract.columns
            for column in declared.keys() - binding.columns - REPLY_COLUMNS:
                advice = how_to_name(column, binding.columns)
                yield f"`{name}` reads `{column}`, which no row has. If it should, {advice}"


def next_step(root: Path, references: Sequence[str]) -> str:
    """Return what leads on from a first result with these evaluators."""
    folders, ships = folder_names(root), folder_names(shipped(EVALUATORS).parent)
    named = sorted(by_name(references).items(), key=lambda each: not is_python_file(each[1]))
    for name, reference in named:
        if name not in folders and (is_python_file(reference) or reference in ships):
            command = f"evalreg new {name} --like {shell_word(reference)}"
            return f"`{command}` makes it a folder, which you can test and publish"
    if not (root / "suites").is_dir() and not folders:
        return "`evalreg init` starts a repository, with a suite to copy for your own gates"
    table = f'[criteria."{named[0][0]}"]'
    return f'to keep this run, write a suite: a TOML file with `dataset = "FILE"` and `{table}`'


def _folder_of(reference: str, own: set[str]) -> Path:
    home = shipped(EVALUATORS)
    ships = folder_names(home.parent)
    if Path(reference).is_dir() and (reference not in ships or any(Path(reference).glob("*.py"))):
        return Path(os.path.abspath(reference))
    if reference in ships:
        return home / reference
    from evalreg.catalog.references import did_you_mean, similar_names

    if reference.endswith(".prompty"):
        hint = f"make it a folder first: `evalreg new NAME --like {shell_word(reference)}`"
    elif similar := similar_names(reference, [*own, *ships, *_built_ins()]):
        hint = did_you_mean(similar)
    else:
        hint = f"these are shipped: {quoted(ships, len(ships))}"
    message = f"`{reference}` is no Python file, folder, pinned name, shipped evaluator or built-in"
    raise EvalregError(message, hint)


def _from_folder(folder: Path) -> tuple[Source, dict[str, Path]]:
    tree = Tree(folder.parent, "")
    source = load_from(tree, [folder.name]).valid()[folder.name]
    files = (each.file for each in sections(source.definition.body.get("code_text") or ""))
    return source, {file: tree.find(folder, file) or folder.parent / file for file in files}


def _from_file(name: str, reference: str) -> tuple[Source, dict[str, Path]]:
    """Load the folder that `new --like` would write. Its findings cite the user's own files."""
    lone = lone_file(reference)
    with scratch_folder() as root:
        tree = Tree(root)
        for file, text in lone.files.items():
            (tree.path / name / file).parent.mkdir(parents=True, exist_ok=True)
            (tree.path / name / file).write_bytes(text.encode())
        report = load_from(tree, [name])
    origins = {tree.path / name / file: path for file, path in lone.origins.items()}

    def placed(finding: Diagnostic) -> Diagnostic:
        if finding.path in origins:
            return replace(finding, path=origins[finding.path])
        command = f"evalreg new {name} --like {shell_word(reference)}"
        hint = f"run `{command}`, and in that folder: {finding.hint}"
        return replace(finding, hint=hint, path=lone.path, line=None)

    findings = tuple(map(placed, report.diagnostics))
    if not report.passed:
        raise InvalidEvaluatorError(findings)
    return replace(report.sources[name], warnings=findings), lone.origins


def _built_ins() -> dict[str, Definition]:
    """Return the built-ins as the emulator lists them, which takes no project."""
    from evalreg.emulator.builtins import newest
    from evalreg.foundry.wire import decode

    entries = {name: decode(entry) for name, entry in newest()}
    return {
        name: define(name, entry["definition"], entry.get("supported_evaluation_levels"))
        for name, entry in entries.items()
    }
