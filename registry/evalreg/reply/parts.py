"""The one form into which every message is read, whatever form it came in."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.foundation.privacy import quotable
from evalreg.foundation.text import shorten


class UnreadableReplyError(ValueError):
    """A value is no reply, or holds something that cannot be accounted for."""


class UnfinishedReplyError(UnreadableReplyError):
    """A reply failed, was filtered or cut off, or waits for a person."""


class UnseenCallsError(UnreadableReplyError):
    """A stored reply shows that it lacks calls."""


@dataclass(slots=True)
class TextPart:
    """Words. `given` is their part, if that is in Foundry's form already."""

    text: str
    given: Json | None = None


@dataclass(slots=True)
class Call:
    """A call of a tool. `arguments` is None if only its name is known."""

    name: str
    arguments: Json | None
    id: str | None = None
    given: Any = None
    #: Whether it only asks for a person's approval.
    waits: bool = False


@dataclass(slots=True)
class ToolResult:
    """What a tool returned."""

    value: Any
    call_id: str | None = None
    given: Any = None


@dataclass(slots=True)
class Media:
    """A picture, a sound or a file, which is passed on as it is."""

    given: Any


@dataclass(slots=True)
class Unknown:
    """Something that could hide words or a call, such as "the part `widget`"."""

    what: str


Part = TextPart | Call | ToolResult | Media | Unknown


@dataclass(slots=True)
class Message:
    """What one speaker added. `role` is None for an item that says nothing, such as a listing."""

    role: str | None
    parts: list[Part]
    #: The item that it was read from, which may have given other messages too.
    item: Any = None
    #: The item in OpenAI's chat form, which is `item` itself if it came so.
    chat: Json = field(default_factory=dict)

    @property
    def is_answer(self) -> bool:
        return self.role in ("assistant", "tool")

    @property
    def calls(self) -> list[Call]:
        return [part for part in self.parts if type(part) is Call]

    @property
    def results(self) -> list[ToolResult]:
        return [part for part in self.parts if type(part) is ToolResult]

    def without_words(self) -> "Message":
        parts = [part for part in self.parts if type(part) is not TextPart]
        return Message(self.role, parts, self.item, self.chat)

    @property
    def words(self) -> str | None:
        """What it says, or None if it has no words."""
        if TextPart not in map(type, self.parts):
            return None
        if type(opening := self.parts[0]) is TextPart and isinstance(self.chat.get("content"), str):
            return opening.text
        if self.role != "assistant":
            # A question's parts are paragraphs, and rows' ids hold them joined so.
            return "\n".join(part.text for part in self.parts if type(part) is TextPart) or None
        # A model's sentence is cut into parts wherever a citation starts or ends.
        runs = (
            "".join(part.text for part in run if type(part) is TextPart)
            for _, run in groupby(self.parts, type)
        )
        return "\n\n".join(filter(None, runs)) or None


def named(name: object) -> str:
    """Return a key, a type or a role for a message to quote. It counts as the row's text."""
    return f"`{quotable(shorten(str(name), 30))}`"


def first(holder: Json, *keys: str) -> Any:
    """Return the value of the first of these keys that is not null."""
    for key in keys:
        if (value := holder.get(key)) is not None:
            return value
    return None


def listed(value: Any) -> list[Any]:
    """Return a list as it is, any other value in one, and an empty list for nothing."""
    if isinstance(value, list):
        return value
    return [value] if value else []
