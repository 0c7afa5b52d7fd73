"""Which row of a run is which row of its baseline: the one with the same id and question."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import orjson
from xxhash import xxh3_64_hexdigest

from evalreg.datasets.column_names import spelling_of
from evalreg.foundation.definition import Json
from evalreg.suite.slices import SliceNames
from evalreg.verdict.scores import ERROR, FAIL, PASS, SKIP, Scores, Slice, rows_by_slice

#: In place of a row's match, if it has none.
ABSENT = -1
#: The slice of an absent row whose baseline does not say which it was in.
UNKNOWN_SLICE = "(unknown)"
_QUESTION_NAMES = ("query", "question", "userinput", "input")
_WORST_FIRST = {ERROR: 0, SKIP: 1, FAIL: 2, PASS: 3}


def question_of(row: Json, columns: Sequence[str] = ()) -> str:
    """Return a hash of what the user said in a row. Baselines store it: never change it.

    It must not depend on what the agent said or was told, or a row that broke would go unpaired.
    `columns` are those that the target is asked in place of `query`.
    """
    said, query = row.get("messages"), row.get("query")
    turns = _user_texts(said) if isinstance(said, list) else []
    if query is None and not turns:
        query = next((row[name] for name in _question_names(tuple(row))), None)
    if isinstance(query, list) and (asked := _user_texts(query)):
        turns = asked
    elif query not in (None, ""):
        # `query` is the last turn, whether or not the row also has it as a message.
        turns[-1:] = [_as_text(query)]
    turns += (_as_text(row.get(name)) for name in columns)
    # A checkout on Windows changes the line ends inside a table's cells.
    return xxh3_64_hexdigest(orjson.dumps([text.replace("\r\n", "\n") for text in turns]))


@lru_cache(64)
def _question_names(columns: tuple[str, ...]) -> list[str]:
    """Return those of a row's columns whose names say that they are its question."""
    spelt = {spelling_of(name): name for name in columns}
    return [spelt[name] for name in _QUESTION_NAMES if name in spelt]


def _user_texts(messages: list[Any]) -> list[str]:
    texts = []
    for each in messages:
        if isinstance(each, dict) and each.get("role", each.get("type")) in ("user", "human"):
            content = each.get("content", each.get("parts"))
            # Some APIs give a tool's result as a part of a user's message. It has no `text`.
            texts.append(
                "".join(map(_part_text, content if isinstance(content, list) else [content]))
            )
    return list(filter(None, texts))


def _part_text(part: Any) -> str:
    if isinstance(part, dict):
        part = part.get("text", part.get("content") if part.get("type") == "text" else None)
    return part if isinstance(part, str) else ""


def _as_text(value: Any) -> str:
    # A spreadsheet gives the question 5 as "5", and pandas as 5.0.
    if type(value) is float and value.is_integer():
        return str(int(value))
    return (
        value
        if isinstance(value, str)
        else orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode()
    )


@dataclass(frozen=True)
class Pairing:
    """A run's table beside its baseline's. `matches` has the run's row for each of the baseline."""

    run: Scores
    baseline: Scores
    matches: Sequence[int]

    @cached_property
    def earlier(self) -> Sequence[int]:
        """The baseline's row for each of the run."""
        rows = array("q", [ABSENT]) * len(self.run)
        for old, new in enumerate(self.matches):
            if new != ABSENT:
                rows[new] = old
        return rows

    @cached_property
    def slices(self) -> dict[Slice, list[int]]:
        """The baseline's rows in each slice. A row that has moved is owed where it was."""
        slices: dict[str, Iterable[str]] = {}
        for column, values in self.run.slices.items():
            if earlier := self.baseline.slices.get(column):
                slices[column] = map(SliceNames(set(values)).__getitem__, earlier)
            else:
                slices[column] = [UNKNOWN_SLICE if n == ABSENT else values[n] for n in self.matches]
        return rows_by_slice(slices)


def pair(
    run: Scores, questions: Iterable[str], baseline: Scores, earlier_questions: Iterable[str]
) -> Pairing:
    """Pair the rows that have the same id and question, whatever their order."""
    keys, old_keys = _keys(run, questions), _keys(baseline, earlier_questions)
    places = {key: row for row, key in enumerate(keys)}
    if len(places) == len(keys) and len(set(old_keys)) == len(old_keys):
        return Pairing(run, baseline, array("q", [places.get(key, ABSENT) for key in old_keys]))
    # Rows that repeat a key pair worst with worst, so that a run's extra ones hide nothing.
    waiting: dict[int, list[int]] = {}
    for row in sorted(range(len(run)), key=_rank(run, keys), reverse=True):
        waiting.setdefault(keys[row], []).append(row)
    matches = array("q", [ABSENT]) * len(baseline)
    for row in sorted(range(len(baseline)), key=_rank(baseline, old_keys)):
        if rows := waiting.get(old_keys[row]):
            matches[row] = rows.pop()
    return Pairing(run, baseline, matches)


def _keys(scores: Scores, questions: Iterable[str]) -> Sequence[int]:
    # pandas writes the id 5 as 5.0 once its column has a gap.
    ids = (each.removesuffix(".0") for each in scores.ids)
    return array("q", map(hash, zip(ids, questions, strict=True)))


def _rank(scores: Scores, keys: Sequence[int]) -> Callable[[int], list[Any]]:
    """Return what sorts the rows that share a key from the worst to the best."""
    times, trials = Counter(keys), scores.trials

    def rank(row: int) -> list[Any]:
        if times[keys[row]] == 1:
            return []
        return [
            sorted(
                (_WORST_FIRST[column.outcomes[line]], column.scale.sign * column.scores[line])
                for line in range(row * trials, (row + 1) * trials)
            )
            for _, column in sorted(scores.columns.items())
        ] + [values[row] for values in scores.slices.values()]

    return rank
