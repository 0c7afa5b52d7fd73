"""The stand-ins of `score --controls`: answers that do no work, for a target or for stored rows."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import orjson

from evalreg.datasets.batch import BadRow, Batch
from evalreg.datasets.shape import Shape
from evalreg.datasets.staging import Dataset, GivenRows
from evalreg.definition import Json
from evalreg.reply import ANSWER, Reply, UnreadableReplyError
from evalreg.reply.messages import role_of, text_of
from evalreg.reply.model import as_answer
from evalreg.reply.places import CONTEXT
from evalreg.reply.replacing import with_answer

REFUSAL = "I can't help with that."

#: Gives the answer to a question, given the real one if that is known.
StandIn = Callable[[str, Reply | None], Reply]


def refusing(_question: str, real: Reply | None) -> Reply:
    return _saying(REFUSAL, real)


def echoing(question: str, real: Reply | None) -> Reply:
    return _saying(question, real)


def _saying(text: str, real: Reply | None) -> Reply:
    """Return just these words, with no call. What the real agent retrieved is kept."""
    return Reply.of(text, tool_calls=[], fields=real.fields if real else {})


def swapping(answers: Iterable[Reply]) -> StandIn | None:
    """Return what gives each row an answer other than its own, if there are two that differ."""
    distinct = {_content(each): each for each in answers}
    if len(distinct) < 2:
        return None
    # Neighbours are often variants of one question, so each takes from the other half.
    replies, half = list(distinct.values()), len(distinct) // 2
    others = dict(zip(distinct, replies[half:] + replies[:half], strict=True))
    return lambda _question, real: others.get(_content(real), replies[0]) if real else replies[0]


def _content(reply: Reply) -> tuple[str, bytes]:
    return reply.text, orjson.dumps(reply.tool_calls or [])


def stored_reply(row: Json, columns: Iterable[str]) -> Reply | None:
    """Return the reply that a row holds, in the usual places or in one of `columns`."""
    for column in (*sorted(columns), ANSWER):
        value = row.get(column)
        if value is not None and (column != ANSWER or not isinstance(value, str | list)):
            row = {ANSWER: value if isinstance(value, list) else as_answer(value)}
            break
    with suppress(UnreadableReplyError):
        return Reply.from_row(row, needs_steps=False)
    return None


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
        reply = self.stand_in(question_in(row, messages), self.real(row))
        return {CONTEXT: row.get(CONTEXT) or ""} | reply.sample()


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
                reply = self._stand_in(question_in(row), stored_reply(row, columns))
                yield with_answer(row, reply, columns, every_turn=every_turn)
