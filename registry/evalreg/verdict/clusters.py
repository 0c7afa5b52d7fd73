"""Which rows are related, and samples that count each such cluster once."""

from collections import defaultdict
from collections.abc import Sequence

from evalreg.definition import Json
from evalreg.statistics import Sample
from evalreg.verdict.scores import Values

#: The columns by which rows are seen to be turns of one conversation.
CONVERSATION_COLUMNS = frozenset({"conversation_id", "turn"})
#: So many values are held as objects at once.
_AT_ONCE = 2**17


class ClusterNames:
    """Names each row's cluster: by the suite's `cluster`, by its conversation, or by its id.

    It takes the rows in dataset order, in which a conversation's turns follow each other.
    """

    def __init__(self, column: str | None) -> None:
        self._columns = [column, "conversation_id"] if column else ["conversation_id"]
        self._conversation = ""
        self._next_turn: int | None = None

    def of(self, row: Json, row_id: str) -> str:
        turn = row.get("turn")
        if turn is None or turn != self._next_turn:
            self._conversation = row_id
        self._next_turn = turn + 1 if isinstance(turn, int) else None
        for column in self._columns:
            if row.get(column) not in (None, ""):
                return f"{column}={row[column]}"
        return self._conversation


def related(clusters: Sequence[int]) -> Sequence[int] | None:
    """Return the rows' clusters, or None if each row is one of its own."""
    parts = 1 + len(clusters) // _AT_ONCE
    for part in range(parts):
        some = clusters if parts == 1 else [each for each in clusters if each % parts == part]
        if len(set(some)) < len(some):
            return clusters
    return None


def sample_of(values: Values, clusters: Sequence[int] | None) -> Sample:
    """Return the sample of the values that are there. `clusters` is what `related` gave."""
    sample = Sample()
    if clusters is None:
        for first in range(0, len(values), _AT_ONCE):
            sample.extend([each for each in values[first : first + _AT_ONCE] if each is not None])
        return sample
    totals: dict[int, float] = defaultdict(float)
    sizes: dict[int, int] = defaultdict(int)
    for cluster, value in zip(clusters, values, strict=True):
        if value is not None:
            totals[cluster] += value
            sizes[cluster] += 1
    for cluster, total in totals.items():
        sample.add_cluster(total, sizes[cluster])
    return sample
