"""A conversation's turns, and questions about messages of any form."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.reply.foundry_form import chat_items, foundry_items
from evalreg.reply.parts import (
    Call,
    Message,
    TextPart,
    ToolResult,
    Unknown,
    UnreadableReplyError,
    UnseenCallsError,
)
from evalreg.reply.places import CALLS_UNSEEN
from evalreg.reply.reading import plain_role, read_messages, read_parts

_SPEAKERS = ("user", "assistant", "tool")


@dataclass
class Turn:
    """What the user said, and all that the assistant did about it."""

    #: Where its last question stands among the conversation's messages, if it has one.
    asked_at: int | None = None
    query: str | None = None
    answer: str | None = None
    steps: list[Message] = field(default_factory=list)
    #: The `context` of each of its messages that has one.
    contexts: list[Any] = field(default_factory=list)


def turns_of(messages: Iterable[Message]) -> Iterator[Turn]:
    """Yield the turns. One goes on if the user speaks again before the assistant has."""
    turn = Turn()
    for place, message in enumerate(messages):
        if message.role == "user":
            if turn.answer is not None:
                yield turn
                turn = Turn()
            turn.asked_at, turn.query = place, _joined(turn.query, message.words)
        elif message.role == "assistant":
            turn.answer = _joined(turn.answer, message.words)
        if message.is_answer:
            turn.steps.append(message)
        if message.role in ("user", "assistant") and message.chat.get("context"):
            turn.contexts.append(message.chat["context"])
    if turn.query is not None or turn.steps or turn.contexts:
        yield turn


def accounted(messages: list[Message], holder: str) -> list[Message]:
    """Return the messages. Raises `UnreadableReplyError` if anything in them is unknown."""
    for message in messages:
        for part in message.parts:
            if type(part) is Unknown:
                raise UnreadableReplyError(f"{holder} has {part.what}, which cannot be read")
    return messages


def last_answer(messages: Sequence[Message]) -> list[Message]:
    """Return what the assistant and its tools added after the user's last message."""
    asked = [place for place, each in enumerate(messages) if each.role == "user"]
    return [each for each in messages[max(asked, default=0) :] if each.is_answer]


def said_in(messages: Iterable[Message]) -> str | None:
    """Return all that the assistant says, or None if it is silent."""
    texts = (each.words for each in messages if each.role == "assistant")
    said = [text for text in texts if text is not None]
    return "\n\n".join(filter(None, said)) if said else None


def said_last(items: list[Any]) -> str | None:
    """Return what the assistant says after the user's last message, in messages of any form."""
    return said_in(last_answer(read_messages(items)))


def without_words(messages: Iterable[Message]) -> list[Message]:
    """Return only the calls and results."""
    return [each.without_words() for each in messages]


def calls_unseen(messages: Sequence[Message], *, every_turn: bool = False) -> str | None:
    """Return which calls the last turn lacks, if any of its messages shows that it does."""
    for each in reversed(messages):
        if unseen := each.chat.get(CALLS_UNSEEN):
            return str(unseen)
        if each.role == "user" and not every_turn:
            break
    return None


def refuse_unseen_calls(unseen: str | None) -> None:
    if unseen:
        raise UnseenCallsError(f"the reply lacks {unseen}")


def has_tools(messages: Iterable[Message]) -> bool:
    return any(type(part) in (Call, ToolResult) for each in messages for part in each.parts)


def is_conversation(value: Any) -> bool:
    """Whether a value is a list with messages in it. A list of people with their roles is not."""
    if not isinstance(value, list):
        return False
    return any((plain_role(item) or role_of(item)) in _SPEAKERS for item in value)


def is_foreign(messages: Iterable[Message]) -> bool:
    """Whether any message is in a form that keeps its words elsewhere than in `content`."""
    return any(
        each.chat and each.chat is not each.item and "content" not in each.item for each in messages
    )


def is_plain_chat(items: list[Any]) -> bool:
    """Whether messages hold only words, in a form that Foundry takes as it is."""
    return all(
        each.chat is each.item
        and each.role in ("user", "assistant", "system", "developer")
        and (each.role != "assistant" or _is_only_text(each))
        for each in read_messages(items)
    )


def role_of(item: Any) -> str | None:
    """Return who speaks last in an item. A bare call is the assistant's, and a result a tool's."""
    return read_messages([item])[-1].role


def text_of(content: Any) -> str | None:
    """Return the words of a message's content, which is text or a list of parts."""
    if isinstance(content, list):
        return Message("user", read_parts(content)).words or None
    return content if isinstance(content, str) else None


def uses_tools(items: Any) -> bool:
    """Whether messages of any form hold a tool's call or result."""
    return isinstance(items, list) and has_tools(read_messages(items))


def foundry_messages(items: Iterable[Any]) -> list[Json]:
    """Return messages of any form in Foundry's. The user's and the system's are kept."""
    return foundry_items(read_messages(items))


def chat_messages(messages: Iterable[Message]) -> list[Json]:
    """Return messages with their words as text, and each call in Foundry's form and OpenAI's."""
    return list(chat_items(foundry_items(messages)))


def without_last_answer(items: list[Any]) -> list[Any]:
    answer = {id(each.item) for each in last_answer(read_messages(items))}
    return [item for item in items if id(item) not in answer]


def _is_only_text(message: Message) -> bool:
    content = message.item.get("content")
    if isinstance(content, list):
        given = [part.given if type(part) is TextPart else None for part in message.parts]
        return len(content) == 1 and given == content
    return message.parts == [TextPart(content)] and message.item.keys().isdisjoint(
        ("reasoning", "reasoning_content")
    )


def _joined(earlier: str | None, words: str | None) -> str | None:
    if words is None:
        return earlier
    return f"{earlier}\n\n{words}" if earlier else words
