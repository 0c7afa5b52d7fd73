"""What a run is compared with: an earlier run, or an accepted file."""

from abc import ABC, abstractmethod
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

import orjson
from xxhash import xxh3_64_hexdigest, xxh3_64_intdigest

from evalreg.datasets.row_ids import without_replies
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.json_values import whole_as_integer
from evalreg.reply.places import REPLY_COLUMNS
from evalreg.store.result import Record
from evalreg.store.run_folder import RunFolder
from evalreg.store.summary import ChosenBy, Summary
from evalreg.verdict.pairing import ABSENT, Pairing, pair
from evalreg.verdict.saved import columns_of, load_scores, questions_of
from evalreg.verdict.scores import Scores


class Baseline(ABC):
    """Rows with their scores, and a `summary` that says what measured them."""

    path: Path
    summary: Summary
    chosen_by: ChosenBy = "name"

    @abstractmethod
    def load(self) -> tuple[Scores, Iterable[str]]:
        """Return the table, and the hash of each row's question. It is read only once."""

    @abstractmethod
    def records(self, rows: Iterable[int]) -> Iterator[list[Record]]:
        """Yield the trials of each of these rows, counted from 0. `ABSENT` has none."""

    @abstractmethod
    def column_hashes(self) -> dict[str, str]:
        """Return what `hash_columns` gives for the rows."""

    @abstractmethod
    def fingerprint(self) -> str:
        """Return a hash that changes if the baseline does."""

    def pair(self, summary: Summary, run: Scores) -> Pairing:
        """Pair the rows of a saved run, whose table is `run`, with these."""
        return pair(run, questions_of(summary, self.summary), *self.load())


class RunBaseline(Baseline):
    """A saved run as a baseline."""

    def __init__(self, folder: RunFolder) -> None:
        self.path, self.summary, self._folder = folder.path, folder.summary(), folder
        if self.summary.problems and not self.summary.measures:
            message = f"{display(folder.path)} has no scores: {self.summary.problems[0]}"
            raise EvalregError(message, "choose another baseline")
        if self.summary.pending:
            shown = display(folder.path)
            hint = f"finish it with `evalreg run --attach {shown}`"
            raise EvalregError(f"the baseline {shown} has no results yet", hint)

    def load(self) -> tuple[Scores, Iterable[str]]:
        return self._loaded

    @cached_property
    def _loaded(self) -> tuple[Scores, list[str]]:
        return load_scores(self.summary), list(questions_of(self.summary))

    def records(self, rows: Iterable[int]) -> Iterator[list[Record]]:
        decode = self._folder.record_reader()
        for lines in lines_at(self._folder.results_file, rows, self.summary.trials):
            yield list(map(decode, lines))

    def column_hashes(self) -> dict[str, str]:
        return hash_columns(columns_of(self.summary))

    def fingerprint(self) -> str:
        return xxh3_64_hexdigest(self._folder.summary_file.read_bytes())


def lines_at(path: Path, rows: Iterable[int], size: int, skip: int = 0) -> Iterator[list[bytes]]:
    """Yield the `size` lines of each of these rows, which begin after the first `skip` lines."""
    with path.open("rb") as file:
        starts, at = array("q"), 0
        for line in file:
            if line.strip():
                starts.append(at)
            at += len(line)
        for row in rows:
            if row != ABSENT:
                file.seek(starts[skip + row * size])
            yield [] if row == ABSENT else list(islice(file, size))


def hash_columns(rows: Iterable[Json]) -> dict[str, str]:
    """Return a hash of each column's values, whatever their order, to tell which one changed."""
    sums: Counter[str] = Counter()
    for row in rows:
        for name in row.keys() - REPLY_COLUMNS:
            text = orjson.dumps(as_asked(name, row[name]), option=orjson.OPT_SORT_KEYS)
            sums[name] += xxh3_64_intdigest(text)
    return {name: f"{total % 2**32:08x}" for name, total in sorted(sums.items())}


def as_asked(column: str, value: object) -> object:
    """Return a column's value as it enters a hash. Baselines store those: never change it."""
    if column == "messages" and isinstance(value, list):
        return without_replies(value)
    return whole_as_integer(value)
