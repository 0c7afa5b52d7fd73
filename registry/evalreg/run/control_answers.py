"""The stand-ins of `score --controls`: answers that do no work, for a target or for stored rows."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import orjson

from evalreg.datasets.batch import BadRow, Batch
from evalreg.datasets.shape import Shape
from evalreg.datasets.staging import Dataset, GivenRows
from evalreg.foundation.definition import Json
from evalreg.foundation.json_values import as_text
from evalreg.reply import ANSWER, Reply
from evalreg.reply.messages import role_of, text_of
from evalreg.reply.places import CONTEXT
from evalreg.reply.replacing import with_answer
from evalreg.reply.stored import readable_reply

REFUSAL = "I can't help with that."
#: How many different answers are dealt out, so that a large dataset is not held in memory.
_MOST_SWAPPED = 1000

#: Gives the answer to a question. It is also given what finds the real answer, if that is known.
StandIn = Callable[[str, Callable[[], Reply | None]], Reply]


def refusing(_question: str, _real: object) -> Reply:
    return _saying(REFUSAL)


def echoing(question: str, _real: object) -> Reply:
    return _saying(question)


@lru_cache(maxsize=16)
def _saying(text: str) -> Reply:
    return Reply.of(text, tool_calls=[])


def swapping(answers: Iterable[Reply]) -> StandIn | None:
    """Return what gives each row an answer other than its own, if there are two that differ."""
    distinct: dict[tuple[str, bytes], Reply] = {}
    for each in answers:
        distinct[_content(each)] = each
        if len(distinct) == _MOST_SWAPPED:
            break
    if len(distinct) < 2:
        return None
    # Neighbours are often variants of one question, so each takes from the other half.
    replies, half = list(distinct.values()), len(distinct) // 2
    others = dict(zip(distinct, replies[half:] + replies[:half], strict=True))

    def swap(question: str, real: Callable[[], Reply | None]) -> Reply:
        own = _content(real() or _saying(question))
        return others.get(own) or replies[zlib.crc32(own[0].encode()) % len(replies)]

    return swap


def _content(reply: Reply) -> tuple[str, bytes]:
    return reply.text, orjson.dumps(reply.tool_calls or [])


def stored_reply(row: Json, columns: Iterable[str]) -> Reply | None:
    """Return the reply that a row holds, in the usual places or in one of `columns`."""
    for column in (*sorted(columns), ANSWER):
        value = row.get(column)
        if value is not None and (column != ANSWER or not isinstance(value, str | list)):
            row = {ANSWER: value if isinstance(value, list) else as_text(value)}
            break
    return readable_reply(row)


def question_in(row: Json, asked: object = None) -> str:
    """Return the user's last words: the row's `query`, or those of the messages `asked`."""
    for said in (row.get("query"), asked, row.get("messages")):
        if isinstance(said, str):
            return said
        for message in reversed(said) if isinstance(said, list) else ():
            if isinstance(message, dict) and role_of(message) == "user":
                return text_of(message.get("content")) or ""
    return ""


@dataclass(frozen=True)
class AsTarget:
    """A stand-in as a suite's function. `real` finds the real target's reply to a row."""

    stand_in: StandIn
    real: Callable[[Json], Reply | None]

    def __call__(self, messages: list[Json], row: Json) -> Json:
        real = self.real(row)
        reply = self.stand_in(question_in(row, messages), lambda: real)
        # What the real target found, such as its `context`, is no part of the answer.
        found = {CONTEXT: row.get(CONTEXT) or ""} | (real.fields if real else {})
        return replace(reply, fields=found | reply.fields).sample()


class WithStandIn(Dataset):
    """A dataset whose stored answers are replaced by a stand-in's."""

    def __init__(
        self, stand_in: StandIn, source: Path | GivenRows, shape: Shape, limit: int | None
    ) -> None:
        super().__init__(source, shape, limit)
        self._stand_in = stand_in

    def _shaped(self, read: Batch, wanted: int) -> tuple[Batch, set[str]]:
        batch, columns = super()._shaped(read, wanted)
        return replace(batch, rows=list(self._answered(batch.rows)), lines=None), columns

    def _answered(self, rows: list[Json]) -> Iterator[Json]:
        columns, every_turn = self._shape.answer_columns, self._shape.judges_conversation
        for row in rows:
            if isinstance(row, BadRow):
                yield row
            else:
                reply = self._stand_in(question_in(row), partial(stored_reply, row, columns))
                yield with_answer(row, reply, columns, every_turn=every_turn)
