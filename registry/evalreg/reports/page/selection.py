"""Which rows of a large run go into the page."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable
from itertools import chain, islice, zip_longest

MAX_ROWS = 10_000
MAX_RESULTS = 100_000


class Selection:
    """Keeps the worst rows for each reason to look at one, and takes from the reasons in turn.

    So a criterion that failed once is shown beside one that failed a million times.
    """

    def __init__(self, results_in_a_row: int) -> None:
        self._room = min(MAX_ROWS, max(MAX_RESULTS // max(results_in_a_row, 1), 1))
        self._urgent: dict[Hashable, list[tuple[float, int]]] = defaultdict(list)
        self._others: dict[Hashable, list[tuple[float, int]]] = defaultdict(list)
        self._offered: Counter[Hashable] = Counter()

    def offer(self, row: int, reason: Hashable, badness: float = 0, *, urgent: bool = True) -> None:
        """Offer a row. One that is not `urgent` gets a place only after all that are."""
        worst = (self._urgent if urgent else self._others)[reason]
        self._offered[reason] += urgent
        if len(worst) < self._room:
            heapq.heappush(worst, (badness, -row))
        elif badness >= worst[0][0]:
            heapq.heappushpop(worst, (badness, -row))

    def chosen(self) -> tuple[list[int], list[int]]:
        """Return the urgent rows, the most urgent first, and the other rows that have a place."""
        urgent = dict.fromkeys(_in_turn(self._urgent.values()))
        rows = list(islice(urgent | dict.fromkeys(_in_turn(self._others.values())), self._room))
        return rows[: len(urgent)], rows[len(urgent) :]

    def lacking(self, chosen: Collection[int]) -> list[Hashable]:
        """Return the urgent reasons of which some row is not among `chosen`."""
        return [
            reason
            for reason, worst in self._urgent.items()
            if sum(-row in chosen for _, row in worst) < self._offered[reason]
        ]


def _in_turn(heaps: Iterable[list[tuple[float, int]]]) -> Iterable[int]:
    ranked = (sorted(heap, reverse=True) for heap in heaps)
    return (-entry[1] for entry in chain.from_iterable(zip_longest(*ranked)) if entry)
