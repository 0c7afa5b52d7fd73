"""The suite that a run is given: a file, a dict, or a dataset with `--with`."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import tomli_w

from evalreg.datasets.readers import format_suffix
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Diagnostic, Problem, display
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.files import Document, read_toml
from evalreg.foundation.text import shell_word
from evalreg.run.given_evaluators import by_name
from evalreg.run.request import GivenSuite, RunRequest
from evalreg.suite.spec import SuiteSpec

_DATASET_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx", ".xlsm", ".parquet")


class _InMemory(Document):
    """A suite that has no file, and so no lines."""

    def place(self, problem: Problem) -> Diagnostic:
        return replace(super().place(problem), line=None)


def load_suite(root: Path, suite: GivenSuite | SuiteSpec) -> SuiteSpec:
    """Return the suite. A relative path is from the current folder, or else from `root`."""
    return suite if isinstance(suite, SuiteSpec) else SuiteSpec.of(_document(root, suite))


def requested_suite(
    root: Path, suite: GivenSuite | SuiteSpec | None, request: RunRequest
) -> SuiteSpec:
    """Return the suite, with a criterion for each `--with`, and the renames of `--column`."""
    if suite is None and not request.evaluators:
        raise EvalregError("there is no suite to run", "name one, or a run with `--resume`")
    if suite is not None and not (request.evaluators or request.columns):
        return load_suite(root, suite)
    is_path = isinstance(suite, str | os.PathLike)
    if request.evaluators and is_path and format_suffix(str(suite)) != ".toml":
        path = Path(str(suite)).absolute()
        document: Document = _InMemory(path, "", {"name": path.stem, "dataset": str(path)})
    else:
        document = suite.document if isinstance(suite, SuiteSpec) else _document(root, suite or {})
    added: Json = {name: {} for name in by_name(request.evaluators)}
    data = document.data | {"criteria": added | document.data.get("criteria", {})}
    if request.columns:
        data["columns"] = data.get("columns", {}) | request.columns
    return SuiteSpec.of(replace(document, data=data))


def _document(root: Path, suite: GivenSuite) -> Document:
    if isinstance(suite, Mapping):
        return _from_dict(suite)
    path = root / suite if not Path(suite).exists() and (root / suite).exists() else Path(suite)
    if format_suffix(path.name) in _DATASET_SUFFIXES:
        command = f"evalreg score {shell_word(display(path))} --with grade.py"
        hint = f"say what grades it, as in `{command}`; `evalreg score --help` has the choices"
        raise EvalregError(f"{display(path)} is a dataset, and not a suite", hint)
    return read_toml(path.absolute())


def _from_dict(suite: Mapping[str, object]) -> Document:
    """Return a dict as the file that it stands for, in the current folder."""
    data: Json = {"name": "suite", **suite}
    if isinstance(data.get("dataset"), os.PathLike):
        data["dataset"] = os.fspath(data["dataset"])
    try:
        text = tomli_w.dumps(data)
    except (TypeError, RecursionError) as error:
        hint = "leave out what is None, and pass rows as `dataset=` and a function as `target=`"
        raise EvalregError(f"the suite holds what no suite file could: {error}", hint) from None
    return _InMemory(Path.cwd() / "<suite>", text, tomllib.loads(text))
