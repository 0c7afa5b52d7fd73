"""Finding, among a run's lines, the turns that `turns = "play"` made of one conversation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import orjson

from evalreg.datasets.block import Line
from evalreg.foundation.definition import Json
from evalreg.reply.places import HISTORY

_SCRIPTED = ("user", "system", "developer")


@dataclass(frozen=True)
class ScriptLine:
    """A line with its row, and with the messages that it adds if it is a turn to play."""

    line: Line
    row: Json
    messages: list[Json] | None = None


def conversations(
    lines: Iterable[Line], trials: int, *, plays: bool, replays: bool = False
) -> Iterator[list[ScriptLine]]:
    """Yield the lines that one trial of one conversation has. Any other line stands alone.

    With `replays`, a turn that a run has exported is played again from its conversation's start.
    """
    #: By trial, the conversation that a later line may go on with.
    unfinished: dict[int, list[ScriptLine]] = {}
    for line in lines:
        row = orjson.loads(line.json)
        script, trial = _script_in(row, replays) if plays else [], line.position % trials
        earlier = unfinished.pop(trial, [])
        said = [message for each in earlier for message in each.messages or ()]
        goes_on = len(script) > len(said) and script[: len(said)] == said
        if earlier and not (goes_on and _conversation_of(row) == _conversation_of(earlier[0].row)):
            yield earlier
            earlier, said = [], []
        if script:
            unfinished[trial] = [*earlier, ScriptLine(line, row, script[len(said) :])]
        else:
            yield [ScriptLine(line, row)]
    yield from unfinished.values()


def by_turn(messages: list[Json]) -> list[list[Json]]:
    """Split a script after each of its user messages."""
    ends = [place + 1 for place, each in enumerate(messages) if each["role"] == "user"]
    return [messages[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _conversation_of(row: Json) -> str:
    """Return a turn's id less its number. Two conversations may well open with the same words."""
    return str(row.get("id", "")).rpartition("#")[0]


def _script_in(row: Json, replays: bool) -> list[Json]:
    """Return a turn's `history`, if that awaits the target's answers. A saved run's has them."""
    history = row.get(HISTORY)
    if not (isinstance(history, list) and history and "turn" in row):
        return []
    roles = [each.get("role") if isinstance(each, dict) else None for each in history]
    script = [each for each, role in zip(history, roles, strict=True) if role in _SCRIPTED]
    return script if roles[-1] == "user" and (replays or len(script) == len(history)) else []
