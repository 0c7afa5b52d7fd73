"""How an evaluator that is not code grades a row, and what its calls to the judge cost."""

from collections.abc import Callable
from dataclasses import dataclass, field

from evalreg.foundation.definition import Json
from evalreg.foundation.listener import Meter, unmetered


@dataclass
class JudgeCalls:
    """The calls to the judge for one trial of one row, and what they have cost so far.

    `index` is the trial, from 0. A figure stays None if no call was made, or the server gave none.
    """

    index: int = 0
    on_call: Meter = unmetered
    seconds: float | None = None
    tokens: int | None = None
    #: The model of each reply so far.
    models: list[str] = field(default_factory=list)

    def spend(self, seconds: float, tokens: int | None) -> None:
        self.on_call(0, seconds, tokens)
        self.seconds = (self.seconds or 0) + seconds
        if tokens is not None:
            self.tokens = (self.tokens or 0) + tokens


@dataclass(frozen=True)
class Method:
    """How one criterion grades a row. Both functions raise `NoVerdictError` for a bad row.

    `grade` returns the row's entries. `questions` returns what it would ask the judge, in the
    form by which the cache knows it, and asks nothing.
    """

    grade: Callable[[Json, JudgeCalls], list[Json]]
    questions: Callable[[Json], list[Json]] = lambda _: []
