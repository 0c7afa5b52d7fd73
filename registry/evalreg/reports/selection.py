"""Which rows of a large run go into the HTML page, and how much of their text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain, zip_longest

from evalreg.reports.wording import Outcome, outcome
from evalreg.suites.run_folder import Result

MAX_ROWS = 10_000
MAX_RESULTS = 100_000
MAX_CHARACTERS = 12_000_000


def row_outcome(results: Mapping[str, Result]) -> Outcome:
    verdicts = [result["passed"] for result in results.values()]
    return outcome(None if None in verdicts else all(verdicts))


class Selection:
    """Takes rows from each measure's errors and failures in turn, and then rows that passed.

    So a criterion that failed once is shown beside one that failed a million times.
    """

    def __init__(self, measures: int, named: Iterable[int]) -> None:
        """`named` are the rows that the summary refers to: flips and red-team findings."""
        self.totals: Counter[Outcome] = Counter()
        self._room = min(MAX_ROWS, MAX_RESULTS // max(measures, 1))
        self._named = list(named)
        self._faults: dict[tuple[str, bool | None], list[int]] = defaultdict(list)
        self._passed: list[int] = []

    def offer(self, row: int, results: Mapping[str, Result]) -> None:
        overall = row_outcome(results)
        self.totals[overall] += 1
        if overall == "pass":
            self._queue(self._passed, row)
            return
        for name, result in results.items():
            if not result["passed"]:
                self._queue(self._faults[name, result["passed"]], row)

    def _queue(self, rows: list[int], row: int) -> None:
        if len(rows) < self._room:
            rows.append(row)

    def chosen(self) -> set[int]:
        in_turn = chain.from_iterable(zip_longest(self._named, *self._faults.values()))
        ranked = dict.fromkeys(filter(None, chain(in_turn, self._passed)))
        return set(list(ranked)[: self._room])


def longest_text(lengths: list[int], rows: int) -> int:
    """Return the length to cut one row's texts to, so that `rows` such rows fit the page."""
    room = MAX_CHARACTERS // rows
    for done, length in enumerate(sorted(lengths)):
        share = room // (len(lengths) - done)
        if length > share:
            return share
        room -= length
    return max(lengths, default=0)


def cut(text: str, length: int) -> str:
    """Cut from the middle, since a traceback ends with its cause."""
    half = length // 2
    mark = f" [… {len(text) - 2 * half:,} characters cut …] "
    if len(text) <= length + len(mark):
        return text
    return text[:half] + mark + text[len(text) - half :]
