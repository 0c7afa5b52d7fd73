"""Reading a list of messages. Each item and part is understood, harmless, or `Unknown`."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.reply import forms
from evalreg.reply.calls import RESULT_ID_KEYS, missing_from, read_call, unread_call
from evalreg.reply.parts import (
    Call,
    Media,
    Message,
    Part,
    TextPart,
    ToolResult,
    Unknown,
    first,
    listed,
    named,
)
from evalreg.reply.places import SUB_AGENT

_ROLES = ("user", "assistant", "system", "developer")
#: A message with no other keys needs no reader, which saves asking each of them.
_CHAT_KEYS = frozenset({"role", "content", "tool_calls", "tool_call_id", "name"})
#: Where a form that has no reader may keep a message's words.
_OTHER_CONTENT = ("parts", "contents", "items", "text", "value", "message", "data", "kwargs")


def read_messages(items: Iterable[Any]) -> list[Message]:
    """Read messages of any form. What cannot be read is among the parts, so this never raises."""
    return [message for item in items for message in _read_item(item)]


def read_parts(content: list[Any]) -> list[Part]:
    return [part for given in content for part in _read_part(given)]


def plain_role(item: Any) -> str | None:
    """Return the role that a plain chat message states, which is far quicker than reading it."""
    is_plain = isinstance(item, dict) and item.keys() <= _CHAT_KEYS
    return item["role"] if is_plain and item.get("role") in ("user", "assistant") else None


def _read_item(item: Any) -> list[Message]:
    if not isinstance(item, dict):
        return [Message(None, [Unknown("a message that is no object")], item)]
    if len(item) == 2 and type(item.get("content")) is str and item.get("role") in _ROLES:
        return [Message(item["role"], [TextPart(item["content"])], item, item)]
    chats = None if item.keys() <= _CHAT_KEYS else forms.read("message", item)
    read, every_part = [], []
    for chat in chats or [item]:
        if SUB_AGENT in chat:
            for step in _done_in(read_messages(listed(chat[SUB_AGENT]))):
                read.append(step)
                every_part += step.parts
        for role, parts in _by_speaker(chat, item):
            read.append(Message(role, parts, item, chat))
            every_part += parts
    if unread := unread_call(item, every_part):
        read[-1].parts.append(unread)
    return read


def _done_in(inner: list[Message]) -> list[Message]:
    """Return what a sub-agent did after its prompt. Its words were for the agent that asked it."""
    asked = [place for place, each in enumerate(inner) if each.role == "user"]
    return [each.without_words() for each in inner[max(asked, default=-1) + 1 :]]


def _by_speaker(chat: Json, item: Json) -> list[tuple[str | None, list[Part]]]:
    """Return a chat message's parts, with those of a tool apart from the rest."""
    role = chat.get("role")
    if role in ("tool", "function"):
        return [("tool", _results(chat, item))]
    if not role:
        return _bare_item(chat)
    if role not in _ROLES:
        return [(str(role), [Unknown(f"the role {named(role)}")])]
    if role == "assistant":
        return _with_tools_apart(_answer_parts(chat)) or [(role, [])]
    parts = _prompt_parts(chat.get("content"))
    # Several APIs bring results in the user's role, and may add a note.
    return [("tool", _as_results(parts))] if ToolResult in map(type, parts) else [(role, parts)]


def _bare_item(item: Json) -> list[tuple[str | None, list[Part]]]:
    """Read a call, a result or reasoning with no message around it, as the Responses API has."""
    parts: list[Part] | None = forms.read("part", item)
    if parts is None or not {TextPart, Media}.isdisjoint(map(type, parts)):
        is_message = "type" not in item or item.get("content")
        what = "a message with no `role`" if is_message else f"the item {named(item['type'])}"
        return [(None, [Unknown(what)])]
    return _with_tools_apart(parts) or [
        ("assistant" if item.get("type") == "reasoning" else None, [])
    ]


def _with_tools_apart(parts: list[Part]) -> list[tuple[str | None, list[Part]]]:
    if ToolResult not in map(type, parts):
        return [("assistant", parts)] if parts else []
    runs = groupby(parts, lambda part: type(part) is ToolResult)
    return [("tool" if is_result else "assistant", list(run)) for is_result, run in runs]


def _answer_parts(chat: Json) -> list[Part]:
    content = chat.get("content")
    parts: list[Part] = []
    if isinstance(content, list):
        parts = read_parts(content)
    elif isinstance(content, str):
        parts = [TextPart(content)]
    elif content is not None:
        parts = [Unknown("a `content` that is neither text nor a list")]
    if not content:
        # A refusal and the transcript of speech stand beside `content`.
        audio = chat["audio"] if isinstance(chat.get("audio"), dict) else {}
        if isinstance(words := chat.get("refusal") or audio.get("transcript"), str):
            parts = [TextPart(words)]
        for key in filter(chat.get, _OTHER_CONTENT):
            parts.append(Unknown(f"`{key}` in place of `content`"))
    beside = _calls_beside_content(chat)
    if not beside or (not parts and Unknown not in map(type, beside)):
        return [*parts, *beside]
    # One call may stand both in the content and in the list.
    in_content = [part for part in parts if type(part) is Call]
    parts += missing_from(in_content, (each for each in beside if type(each) is Call))
    return parts + [each for each in beside if type(each) is Unknown]


def _calls_beside_content(chat: Json) -> list[Call | Unknown]:
    calls: list[Call | Unknown] = []
    for key in filter(chat.get, ("tool_calls", "function_call")):
        if isinstance(chat[key], str):
            calls.append(Unknown(f"`{key}` as text"))
        else:
            calls += map(read_call, listed(chat[key]))
    return calls


def _prompt_parts(content: Any) -> list[Part]:
    """Read a prompt. Nothing in it can be the agent's doing, so only a call is unknown."""
    if not isinstance(content, list):
        return (
            [TextPart(content)] if isinstance(content, str) else list(map(Media, listed(content)))
        )
    parts: list[Part] = []
    for given in content:
        for part in _read_part(given):
            if type(part) is Call and not part.waits:
                parts.append(Unknown("a call in a prompt"))
            elif type(part) is Unknown:
                text = given.get("text") if isinstance(given, dict) else None
                parts.append(TextPart(text) if isinstance(text, str) else Media(given))
            else:
                parts.append(part)
    return parts


def _results(chat: Json, item: Json) -> list[Part]:
    content, call_id = chat.get("content"), first(chat, *RESULT_ID_KEYS)
    value = first(chat, "content", "output")
    if isinstance(content, list):
        parts = read_parts(content)
        if ToolResult in map(type, parts):
            return _as_results(parts, call_id)
        if any(type(part) is Call and part.id for part in parts):
            return [Unknown("a call in a tool's message")]
        if set(map(type, parts)) == {TextPart}:
            value = Message("tool", parts).words
    if "content" in item:
        return [ToolResult(value, call_id, item)]
    # A serialised message has its fields one level down.
    fields = (each for each in item.values() if isinstance(each, dict) and "content" in each)
    return [ToolResult(value, call_id, next(fields, item))]


def _as_results(parts: list[Part], call_id: str | None = None) -> list[Part]:
    """Return the parts of a tool's message. Any note or picture in it is more of its result."""
    results: list[Part] = []
    for part in parts:
        if isinstance(part, TextPart | Media):
            part = ToolResult(part.text if isinstance(part, TextPart) else part.given)
        if isinstance(part, ToolResult):
            call_id = part.call_id = part.call_id or call_id
        is_misplaced = isinstance(part, Call) and not part.waits
        results.append(Unknown("a call in a tool's message") if is_misplaced else part)
    return results


def _read_part(given: Any) -> list[Part]:
    if isinstance(given, str):
        return [TextPart(given)]
    if not isinstance(given, dict):
        return [Unknown("a part that is no object")]
    parts: list[Part] | None = forms.read("part", given)
    if parts is None:
        # A part with no type is named by its key.
        kind = first(given, "type", "part_kind", "content_type", "$type") or min(given, default="")
        return [Unknown(f"the part {named(kind)}")]
    return parts
