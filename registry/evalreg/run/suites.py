"""The suite that a run is given: a file, a dict, or a dataset with `--with`."""

from __future__ import annotations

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
from evalreg.run.given_evaluators import by_name, refuse_unpublishable
from evalreg.run.request import MAX_TRIALS, GivenSuite, RunRequest
from evalreg.suite.spec import SuiteSpec
from evalreg.suite.target import Target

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
    """Return the suite with the options of one run applied."""
    selected = _with_criteria_and_columns(root, suite, request).only(request.only)
    selected.refuse_row_options(limit=request.limit, dataset=request.dataset, trials=request.trials)
    if request.where and (selected.red_team or (selected.monitor and request.dataset is None)):
        hint = "choose among its rows afterwards, with `evalreg report RUN --where`"
        raise EvalregError("`--where` needs a dataset, and Foundry supplies these rows", hint)
    if request.dataset is not None:
        selected = selected.on_rows()
    elif selected.monitor and (request.trials or request.names_target):
        message = "a suite with `[monitor]` has no rows to ask a target about, or to grade again"
        raise EvalregError(message, "give it rows with `--dataset FILE`")
    if request.since is not None:
        if selected.monitor is None:
            hint = "leave it out, or give a suite with `[monitor]` and no `--dataset`"
            raise EvalregError("`--since` is for an agent's traffic, and not for a dataset", hint)
        # Stored responses cannot be found by their time, so any suite is tried on traces.
        most = request.limit or selected.monitor.max_rows
        selected = replace(
            selected, monitor=replace(selected.monitor, source="traces", max_rows=most)
        )
    if request.trials is not None:
        if not 1 <= request.trials <= MAX_TRIALS:
            raise EvalregError(f"`trials` is {request.trials}", f"use 1 to {MAX_TRIALS:,}")
        selected = replace(selected, trials=request.trials)
    if target := Target.named(request.target or request.callable, request.agent, request.model):
        if selected.red_team and not target.agent:
            raise EvalregError("red teaming needs an agent as its target", "use `--agent`")
        selected = replace(selected, target=target.replacing(selected.target))
    return selected


def _with_criteria_and_columns(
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
    named = by_name(request.evaluators)
    added: Json = {name: {} for name in named}
    data = document.data | {"criteria": added | document.data.get("criteria", {})}
    if request.columns:
        data["columns"] = data.get("columns", {}) | request.columns
    if request.command == "run":
        refuse_unpublishable(root, request.evaluators)
        # `--attach` reads the suite again from its text.
        document = _InMemory(document.path, tomli_w.dumps(data), data)
    joined = SuiteSpec.of(replace(document, data=data))
    for name, reference in named.items():
        if (other := joined.criteria[name].evaluator) != name:
            message = f"the suite already has a criterion `{name}`, which `{other}` grades"
            raise EvalregError(message, f"rename that criterion, or `{reference}`")
    return joined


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
