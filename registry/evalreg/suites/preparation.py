"""The first step of `payload`, `score` and `run` alike: stage, bind and check."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evalreg.definition import Pin
from evalreg.diagnostics import Problem
from evalreg.suites.answer_places import PlacesByName
from evalreg.suites.binding import Binding, bind
from evalreg.suites.columns import shape_of
from evalreg.suites.datasets.staging import Dataset
from evalreg.suites.row_checks import check_rows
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


def prepare(
    suite: Suite,
    pins: Mapping[str, Pin],
    source: Path,
    file: Path,
    *,
    judge: str | None,
    limit: int | None = None,
    places: PlacesByName | None = None,
) -> tuple[Binding, Dataset]:
    """Stage `source` in `file`, bind the suite to its columns, and check every row.

    `pins` also holds, where they are known, those of the criteria that `--only` left out.
    """
    dataset = Dataset(source, file)
    for _ in dataset.stage(shape_of(suite, pins, places or {}), limit):
        pass
    binding = bind_to(dataset, suite, pins, judge, places)
    check_rows(binding, dataset)
    return binding, dataset


def bind_to(
    dataset: Dataset,
    suite: Suite,
    pins: Mapping[str, Pin],
    judge: str | None,
    places: PlacesByName | None,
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
    return bind(suite, pins, dataset.columns, judge, places)
