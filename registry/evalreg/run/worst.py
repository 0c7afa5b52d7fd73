"""The few worst rows of a run, which its reports show."""

from collections.abc import Mapping, Sequence
from operator import itemgetter

import orjson

from evalreg.definition import Json
from evalreg.results.result import Result, outcome_of
from evalreg.verdict.scores import ERROR, FAIL, Scores

WORST_ROWS = 10

_PASSED = itemgetter("passed")
#: A row's errors and its failures, over all measures and trials.
_Badness = tuple[int, int]
#: Each measure's results, with a row's trials one after another.
Columns = Mapping[str, Sequence[Result]]


class WorstRows:
    """Keeps the first rows with the most errors, and then the most failures."""

    def __init__(self, trials: int) -> None:
        self._trials = trials
        self._kept: list[tuple[_Badness, bytes]] = []

    def lines(self) -> bytes:
        """Return `worst.jsonl`, which holds the worst trial of each row."""
        return b"".join(line for _, line in self._kept)

    def has_room(self, scores: Scores) -> bool:
        """Whether any row so far could be worse than those kept. If not, none need be ranked."""
        errors = sum(ERROR in each.outcomes for each in scores.columns.values())
        failures = sum(FAIL in each.outcomes for each in scores.columns.values())
        return (errors * self._trials, failures * self._trials) > self._floor

    def offer(self, lines: Sequence[bytes], records: Sequence[Json], columns: Columns) -> None:
        floor, trials = self._floor, self._trials
        by_line = _badness(columns)
        by_row = by_line if trials == 1 else _sums(by_line, trials)
        if max(by_row) <= floor:
            return
        ranked = sorted(range(len(by_row)), key=by_row.__getitem__, reverse=True)
        for row in (each for each in ranked[:WORST_ROWS] if by_row[each] > floor):
            line = max(range(row * trials, (row + 1) * trials), key=by_line.__getitem__)
            entry = {"record": records[line], "row": orjson.Fragment(lines[line].strip())}
            self._kept.append((by_row[row], orjson.dumps(entry) + b"\n"))
        self._kept = sorted(self._kept, key=itemgetter(0), reverse=True)[:WORST_ROWS]

    @property
    def _floor(self) -> _Badness:
        return self._kept[-1][0] if len(self._kept) == WORST_ROWS else (0, 0)


def _badness(columns: Columns) -> list[_Badness]:
    verdicts = []
    for results in columns.values():
        own = list(map(_PASSED, results))
        if None in own:
            own = [outcome_of(each) == "skipped" or each["passed"] for each in results]
        verdicts.append(own)
    lines = list(zip(*verdicts, strict=True))
    known = {each: (each.count(None), each.count(False)) for each in set(lines)}
    return [known[each] for each in lines]


def _sums(by_line: list[_Badness], trials: int) -> list[_Badness]:
    rows = (by_line[first : first + trials] for first in range(0, len(by_line), trials))
    return [(sum(errors for errors, _ in row), sum(fails for _, fails in row)) for row in rows]
