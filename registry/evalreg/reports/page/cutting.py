"""Cutting a row to fit its room, so that it keeps its structure and what differs in its trials.

A row is given as the JSON of a `PageRow`, and is changed in place.
"""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator
from typing import Any, NamedTuple

from evalreg.foundation.definition import Json
from evalreg.foundation.text import count, cut
from evalreg.reports.page.model import Grade
from evalreg.reports.page.text_budget import fair_share

#: A text this short is never cut, so that a filter on it stays exact. scripts/data.js has it too.
SHORT = 120
#: A conversation keeps this many turns, however little room its row has.
MIN_TURNS = 12

_OUTCOME, _REASON, _ERROR = map(Grade._fields.index, ("outcome", "reason", "error"))
_CUT_TRIAL = "Cut to keep the page small. An earlier trial with the same outcomes is shown."


class _Text(NamedTuple):
    """A text of a row, as `holder[key]`. Its counterparts in other trials have the same `role`."""

    holder: Any
    key: str | int
    role: Hashable

    @property
    def value(self) -> str:
        text: str = self.holder[self.key]
        return text


def cut_to(row: Json, room: int) -> Json:
    """Return the row cut to about `room` characters, with `cut` set."""
    for field in _fields(row):
        if field["turns"]:
            # The turns say the same.
            field |= {"text": "", "is_json": False}
    if _size(row) > room:
        for side in row["sides"]:
            _drop_repeated_trials(side["trials"])
    if _size(row, SHORT) > room:
        _drop_turns(row, room)
    texts = list(_texts(row))
    variants = _variants(texts)
    # What differs is why the row is opened, so it has the first claim on the room.
    differing = [each for each in texts if len(variants[each.role]) > 1]
    alike = [each for each in texts if len(variants[each.role]) == 1]
    left = room - sum(min(len(each.value), SHORT) for each in alike)
    for group in (differing, alike):
        length = max(fair_share((len(each.value) for each in group), left), SHORT)
        for each in (each for each in group if len(each.value) > length):
            each.holder[each.key] = _excerpt(each.value, variants[each.role], length)
            if isinstance(each.holder, dict) and "is_json" in each.holder:
                each.holder["is_json"] = False
        left = room - sum(len(each.value) for each in differing)
    return row | {"cut": True}


def _drop_repeated_trials(trials: list[Json]) -> None:
    """Leave only the outcomes and scores of each trial that went like an earlier one."""
    seen = set()
    for trial in trials:
        outcomes = tuple(result[_OUTCOME] for result in trial["results"])
        if outcomes in seen:
            trial |= {"answer": None, "fields": [], "no_answer": _CUT_TRIAL}
            for result in trial["results"]:
                result[_REASON] = None
                result[_ERROR] = result[_ERROR] and cut(result[_ERROR], SHORT)
        seen.add(outcomes)


def _drop_turns(row: Json, room: int) -> None:
    """Keep of each long conversation the turns that differ, and then those at its two ends."""
    texts = [
        each for each in _texts(row) if isinstance(each.holder, dict) and "role" in each.holder
    ]
    variants = _variants(texts)
    times = Counter(each.role for each in texts)
    most_often = max(times.values(), default=0)
    differing = {
        id(each.holder)
        for each in texts
        if len(variants[each.role]) > 1 or times[each.role] < most_often
    }
    conversations = [field for field in _fields(row) if field["turns"]]
    most = max(fair_share((len(each["turns"]) for each in conversations), room // SHORT), MIN_TURNS)
    for field in conversations:
        turns = field["turns"]
        ranks = [
            (id(turn) not in differing, min(place, len(turns) - 1 - place), place)
            for place, turn in enumerate(turns)
        ]
        kept = sorted(place for *_, place in sorted(ranks)[:most])
        field["turns"] = list(_with_gaps(turns, kept))


def _with_gaps(turns: list[Json], kept: list[int]) -> Iterator[Json]:
    for before, place in zip([-1, *kept], [*kept, len(turns)], strict=True):
        if gap := place - before - 1:
            yield {"role": "…", "text": f"{count(gap, 'turn')} cut", "name": ""}
        yield from turns[place : place + 1]


def _excerpt(text: str, variants: Collection[str], length: int) -> str:
    """Return about `length` characters: a text's start, and where it first and last differs."""
    others = [each for each in variants if each != text]
    if not others:
        return cut(text, length)
    first = min(_shared_start(text, each) for each in others)
    last = len(text) - min(_shared_start(text[::-1], each[::-1]) for each in others)
    part = length // 10
    spans = [(0, 2 * part), (first - part, first + 3 * part), (last - 3 * part, last + part)]
    if last - first <= 6 * part:
        # The ends then fall at the same words in each variant, and are not marked as differences.
        spans[1:] = [(first - part, max(first, last) + part)]
    excerpt, done = "", 0
    for start, end in spans:
        if end > done:
            excerpt += " […] " * (start > done) + text[max(start, done) : end]
            done = end
    return excerpt + " […]" * (done < len(text))


def _shared_start(one: str, other: str) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect(lengths, False, key=lambda length: one[:length] != other[:length])


def _variants(texts: list[_Text]) -> dict[Hashable, set[str]]:
    variants: dict[Hashable, set[str]] = defaultdict(set)
    for each in texts:
        variants[each.role].add(each.value)
    return variants


def _size(row: Json, longest: float = float("inf")) -> float:
    return sum(min(len(each.value), longest) for each in _texts(row))


def _trials(row: Json) -> Iterator[Json]:
    return (trial for side in row["sides"] for trial in side["trials"])


def _fields(row: Json) -> Iterator[Json]:
    yield from row["inputs"]
    for trial in _trials(row):
        yield from filter(None, [trial["answer"], *trial["fields"]])


def _texts(row: Json) -> Iterator[_Text]:
    for field in _fields(row):
        if not field["turns"]:
            yield _Text(field, "text", field["name"])
        seen: Counter[tuple[str, str]] = Counter()
        for turn in field["turns"] or ():
            seen[kind := (turn["role"], turn["name"])] += 1
            yield _Text(turn, "text", (field["name"], kind, seen[kind]))
    for result in (result for trial in _trials(row) for result in trial["results"]):
        for key in (key for key in (_REASON, _ERROR) if result[key]):
            # An error ends with its cause, so it is cut as if it had no counterpart.
            yield _Text(result, key, (result[0], key, key == _ERROR and id(result)))
