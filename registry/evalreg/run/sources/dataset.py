"""A dataset as a source: rows that hold their answers, or the questions for a target."""

import filecmp
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from evalreg.datasets.block import Block, with_trials
from evalreg.datasets.readers import STANDARD_INPUT
from evalreg.datasets.staging import Dataset, GivenRows
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.errors import EvalregError
from evalreg.run.inputs import with_views
from evalreg.run.request import RunRequest
from evalreg.run.sources.base import RowSource
from evalreg.suite.binding import Binding
from evalreg.suite.columns import not_inputs
from evalreg.suite.row_checks import checked_blocks
from evalreg.suite.spec import SuiteSpec

_REGISTERED = re.compile(
    r"azureai://.*/data/(?P<name>[^/]+)/versions/(?P<version>[^/]+)"
    r"|azureai:(?P<short>[^/@]+)(?:@(?P<at>[^/]+))?"
)


class DatasetRows(RowSource):
    """The rows of a file, each checked against the criteria before it is handed on."""

    def __init__(self, dataset: Dataset, binding: Binding, registered_id: str | None) -> None:
        self.name = dataset.source.name
        self._dataset, self._binding, self._registered_id = dataset, binding, registered_id
        self._is_clean = False

    def check(self) -> None:
        """Check every row now. Raises `InputError` if more are bad than the gates allow."""
        blocks = checked_blocks(self._binding, self._dataset, self._filled())
        self._is_clean = sum(len(block.faults) for block in blocks) == 0

    def blocks(self) -> Iterator[Block]:
        blocks = self._filled(not_inputs(self._binding.suite))
        if not self._is_clean:
            blocks = checked_blocks(self._binding, self._dataset, blocks)
        for block in blocks:
            yield from with_trials(block, self._binding.suite.trials)

    def _filled(self, left_out: Collection[str] | None = None) -> Iterator[Block]:
        """Yield the rows with the views of their replies, and with ids if `left_out` is given."""
        for block in self._dataset.blocks(left_out):
            yield with_views(block, self._binding)

    def expected_lines(self) -> int:
        return max(self._dataset.count, self._dataset.estimate) * self._binding.suite.trials

    def registered_as(self, saved: Path) -> str | None:
        """Return the id of the project's dataset that equals the file `saved`, if one does."""
        # The service would grade the bad rows too.
        if not (self._registered_id and self._is_clean):
            return None
        is_same = filecmp.cmp(self._dataset.source, saved, shallow=False)
        return self._registered_id if is_same else None


class RegisteredRows(RowSource):
    """A dataset that lives in the project. With no `version`, it is the newest.

    `id` is its full id, if the suite gives that and takes its rows as they are.
    """

    def __init__(self, name: str, version: str | None, id: str | None) -> None:
        self.name, self.version, self.id = name, version, id

    def blocks(self) -> Iterator[Block]:
        raise EvalregError(f"the dataset `{self.name}` must be fetched from the project first")


def locate(suite: SuiteSpec, request: RunRequest) -> Path | GivenRows | RegisteredRows:
    """Return where the run's rows are. A request's path is relative to the current folder."""
    override, is_cut = request.dataset, request.limit or request.where
    if not isinstance(override, str | os.PathLike | None):
        return GivenRows(override)
    if override == "-":
        return STANDARD_INPUT
    given = os.fspath(override or suite.dataset or "")
    if not given:
        hint = 'add `dataset = "FILE"` at the top, before any table, or pass `--dataset`'
        suite.refuse([Problem("E523", "the suite names no dataset", hint)])
    if found := _REGISTERED.fullmatch(given):
        as_they_are = found["name"] and not (suite.columns or suite.defaults or is_cut)
        name, version = found["name"] or found["short"], found["version"] or found["at"]
        return RegisteredRows(name, version, given if as_they_are else None)
    return Path(given) if override else suite.folder / given.replace("\\", "/")
