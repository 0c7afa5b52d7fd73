"""The first step of `payload`, `score` and `run` alike: stage the rows and bind the suite."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from evalreg.definition import Definition, Pin
from evalreg.diagnostics import Problem
from evalreg.kinds.mapping import ANSWER_INPUTS
from evalreg.source.reads import reads_answer
from evalreg.suites.binding import Binding, bind
from evalreg.suites.columns import shape_of
from evalreg.suites.datasets.staging import Dataset
from evalreg.suites.suite import Suite
from evalreg.text import suggest

_REGISTERED = re.compile(
    r"azureai://.*/data/(?P<name>[^/]+)/versions/(?P<version>[^/]+)"
    r"|azureai:(?P<short>[^/@]+)(?:@(?P<at>[^/]+))?"
)


@dataclass(frozen=True)
class Registered:
    """A dataset that lives in the project. With no `version`, it is the newest."""

    name: str
    version: str | None
    id: str | None


def locate(suite: Suite, override: str | os.PathLike[str] | None = None) -> Path | Registered:
    """Return where the suite's rows are. `override` is relative to the current folder."""
    given = os.fspath(override or suite.dataset or "")
    if not given:
        hint = 'add `dataset = "FILE"` at the top, before any table, or pass `--dataset`'
        suite.refuse([Problem("E523", "the suite names no dataset", hint)])
    if found := _REGISTERED.fullmatch(given):
        name = found["name"] or found["short"]
        return Registered(name, found["version"] or found["at"], given if found["name"] else None)
    return Path(given) if override else suite.folder / given.replace("\\", "/")


def answer_readers(definitions: Iterable[Definition]) -> set[str]:
    """Return the evaluators whose code reads an answer that their schema does not declare."""
    silent = [each for each in definitions if not each.contract.columns.keys() & set(ANSWER_INPUTS)]
    return {each.name for each in silent if reads_answer(each.body.get("code_text") or "")}


def prepare(
    suite: Suite,
    pins: Mapping[str, Pin],
    source: Path,
    file: Path,
    *,
    judge: str | None,
    limit: int | None = None,
    code_reads_answer: Collection[str] = (),
) -> tuple[Binding, Dataset]:
    """Stage `source` in `file` and bind the suite to its columns. The rows are not yet checked."""
    dataset = Dataset(source, file)
    for _ in dataset.stage(shape_of(suite, pins), limit):
        pass
    return bind_to(dataset, suite, pins, judge, code_reads_answer), dataset


def bind_to(
    dataset: Dataset,
    suite: Suite,
    pins: Mapping[str, Pin],
    judge: str | None,
    code_reads_answer: Collection[str],
) -> Binding:
    absent = [
        Problem(
            "E544",
            f"the dataset has no column `{column}`",
            suggest(column, dataset.source_columns),
            ("columns", name),
        )
        for name, column in suite.columns.items()
        if column not in dataset.source_columns
    ]
    if absent:
        suite.refuse(absent)
    return bind(suite, pins, dataset.columns, judge, code_reads_answer)
