"""Which cluster each row is in, and samples that count each cluster once."""

from collections import defaultdict
from collections.abc import Sequence

from evalreg.foundation.definition import Json
from evalreg.foundation.statistics import Sample
from evalreg.verdict.scores import AT_ONCE, Values, given

#: The columns by which rows are seen to be turns of one conversation.
CONVERSATION_COLUMNS = frozenset({"conversation_id", "turn"})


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


def sample_of(values: Values, clusters: Sequence[int] | None) -> Sample:
    """Return the sample of the values that are there. `clusters` is what `related` gave."""
    sample = Sample()
    if clusters is None:
        for first in range(0, len(values), AT_ONCE):
            sample.extend(given(values[first : first + AT_ONCE]))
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
