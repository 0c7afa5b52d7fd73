"""Grading errored rows here with the pinned code, for the traceback that the service withholds."""

from collections.abc import Iterable
from itertools import islice

from evalreg.definition import Json
from evalreg.runs.ledger import Ledger
from evalreg.runs.local import Machine
from evalreg.scoring.scorer import Grader, Scorer
from evalreg.suites.datasets.staging import Block
from evalreg.suites.results import errored

#: Per criterion. More rows would repeat the same traceback, and each may take a whole timeout.
MAX_ROWS = 20


def diagnose(
    grader: Grader, rows: Iterable[tuple[int, Json]], ledger: Ledger, machine: Machine
) -> None:
    """Add the local outcome to each row's error. A local score never replaces the error."""
    chosen = dict(islice(rows, MAX_ROWS))
    if not chosen:
        return
    name = grader.criterion.name
    with Scorer([grader], judge=machine.judge, limits=machine.limits) as scorer:
        ((_, columns),) = scorer.results([Block.of(chosen.values())])
    for index, local in zip(chosen, columns[name], strict=True):
        entry = ledger.get(index)
        outcome = f"Graded here with the pinned code:\n{local['error']}"
        if local["score"] is not None:
            outcome = (
                f"Graded here, the pinned code scores {local['score']:g}, so suspect the service."
            )
        entry.results[name] = errored(f"{entry.results[name]['error']}\n{outcome}", local["reason"])
        ledger.put(index, entry)
