"""How the page's rows share its room for text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from evalreg.foundation.definition import Json

MAX_CHARACTERS = 12_000_000
#: No row gets more, so that one enormous row leaves room for the others.
MAX_ROW_CHARACTERS = 1_000_000
#: The room for the rows' lines as a dataset, which repeat their texts.
MAX_LINE_CHARACTERS = 6_000_000
#: Every row gets this much, for its line in the list.
PREVIEW = 300

_UNCOUNTED = {"id", "marks", "slices", "saved"}


def share_room(sizes: Mapping[int, int], urgent: Sequence[int]) -> dict[int, int]:
    """Return the characters that each row may take, given those that it has.

    The `urgent` rows share half of the room equally, so that each keeps its structure. They then
    stay whole, in their order, as long as there is room. The others share what is left.
    """
    needs = {row: min(size, MAX_ROW_CHARACTERS) for row, size in sizes.items()}
    least = max(fair_share((needs[row] for row in urgent), MAX_CHARACTERS // 2), PREVIEW)
    rooms = {row: min(need, PREVIEW) for row, need in needs.items()}
    rooms |= {row: min(needs[row], least) for row in urgent}
    left = MAX_CHARACTERS - sum(rooms.values())
    wanted = {row: need - rooms[row] for row, need in needs.items()}
    for row in urgent:
        if wanted[row] <= left:
            left -= wanted[row]
            rooms[row] += wanted.pop(row)
    share = fair_share(wanted.values(), max(left, 0))
    return {row: room + min(wanted.get(row, 0), share) for row, room in rooms.items()}


def with_lines(sizes: Mapping[int, int], urgent: Sequence[int]) -> set[int]:
    """Return the rows whose dataset lines fit, given the lines' sizes. The `urgent` come first."""
    left, kept = MAX_LINE_CHARACTERS, set()
    for row in dict.fromkeys([*urgent, *sizes]):
        if row in sizes and sizes[row] <= left:
            left -= sizes[row]
            kept.add(row)
    return kept


def size_of(row: Json) -> int:
    return sum(map(len, _texts(row)))


def fair_share(needs: Iterable[int], room: int) -> int:
    """Return the most that any one may take, so that together they fit `room`."""
    ordered = sorted(needs)
    for done, need in enumerate(ordered):
        share = room // (len(ordered) - done)
        if need > share:
            return share
        room -= need
    return max(ordered, default=0)


def _texts(row: Json) -> Iterator[str]:
    """Yield the texts that a row takes from users and models."""
    pending: list[Any] = [value for key, value in row.items() if key not in _UNCOUNTED]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, dict):
            pending += value.values()
