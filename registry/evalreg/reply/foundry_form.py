"""Writing messages and calls as Foundry takes them, and as code for OpenAI's chat form reads them.

In Foundry's form, a call is a part of an assistant's message, and its result a part of a tool's:

    {"role": "assistant", "content": [{"type": "tool_call", "tool_call_id", "name", "arguments"}]}
    {"role": "tool", "tool_call_id", "content": [{"type": "tool_result", "tool_result"}]}
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import orjson

from evalreg.foundation.definition import Json
from evalreg.reply.parts import Call, Media, Message, Part, TextPart, listed

#: The keys of a message that its parts now hold, and those that hold its reasoning.
_MOVED = frozenset(
    {"tool_calls", "function_call", "refusal", "reasoning", "reasoning_content", "thinking"}
    | {"reasoning_details", "thinking_blocks"}
)


def foundry_items(messages: Iterable[Message]) -> list[Json]:
    """Return messages in Foundry's form, less reasoning. A call with no id is given one."""
    items: list[Json] = []
    unanswered: list[str] = []
    calls, call_id = 0, "call_0"
    for message in messages:
        if message.role == "tool":
            for result in message.results:
                call_id = str(result.call_id or next(iter(unanswered), call_id))
                unanswered = [each for each in unanswered if each != call_id]
                part = {"type": "tool_result", "tool_result": _or_empty(result.value)}
                items.append({"role": "tool", "tool_call_id": call_id, "content": [part]})
        elif message.role == "assistant":
            for call in message.calls:
                calls += 1
                call.id = call.id or f"call_{calls}"
                unanswered.append(call.id)
            if parts := _answer_parts(message):
                items.append(_own_keys(message) | {"role": "assistant", "content": parts})
        elif message.role:
            items.append(_prompt(message))
    return items


def foundry_call(call: Call) -> Json:
    arguments = call.arguments or {}
    return {"type": "tool_call", "tool_call_id": call.id, "name": call.name, "arguments": arguments}


def foundry_tools(definitions: Any) -> Any:
    """Return tool definitions flat and with `parameters`, as Foundry takes them."""
    return list(map(_foundry_tool, definitions)) if isinstance(definitions, list) else definitions


def chat_items(items: Iterable[Json]) -> Iterator[Json]:
    """Yield Foundry's messages so that code for the chat form can read them too."""
    for item in items:
        if item["role"] != "assistant" or not isinstance(item["content"], list):
            yield item
            continue
        calls = [part for part in item["content"] if part.get("type") == "tool_call"]
        words = "\n\n".join(filter(None, map(_text_in, item["content"])))
        if words or not calls:
            context = {"context": item["context"]} if "context" in item else {}
            yield {"role": "assistant", "content": words, **context}
        if calls:
            yield item | {"content": calls, "tool_calls": [c | openai_call(c) for c in calls]}


def openai_call(call: Json) -> Json:
    function = {"name": call["name"], "arguments": orjson.dumps(call["arguments"]).decode()}
    return {"id": call["tool_call_id"], "type": "function", "function": function}


def _answer_parts(message: Message) -> list[Any]:
    parts = message.parts if len(message.parts) == 1 else _with_texts_joined(message.parts)
    return [written for part in parts if (written := _part(part, "output_text")) is not None]


def _with_texts_joined(parts: list[Part]) -> list[Part]:
    joined: list[Part] = []
    for _, group in groupby(parts, type):
        run = list(group)
        texts = [part for part in run if type(part) is TextPart]
        joined += [_as_one(texts)] if texts else run
    return [part for part in joined if len(joined) == 1 or part != TextPart("")]


def _as_one(texts: list[TextPart]) -> TextPart:
    """Join neighbouring parts, between which a built-in would put a line break."""
    if len(texts) == 1:
        return texts[0]
    text = "".join(each.text for each in texts)
    cited: dict[str, list[Any]] = defaultdict(list)
    for given in (each.given or {} for each in texts):
        for key in ("annotations", "citations"):
            cited[key] += listed(given.get(key))
    sources = {key: each for key, each in cited.items() if each}
    return TextPart(text, {"type": "output_text", "text": text, **sources})


def _prompt(message: Message) -> Json:
    content = message.item.get("content")
    lacks_types = isinstance(content, list) and not all(
        isinstance(part, dict) and "type" in part for part in content
    )
    if "content" in message.item and not lacks_types:
        return {**message.item, "role": message.role}
    if set(map(type, message.parts)) <= {TextPart}:
        return {"role": message.role, "content": message.words or ""}
    parts = (_part(part, "text") for part in message.parts)
    return {"role": message.role, "content": [part for part in parts if part is not None]}


def _part(part: Part, text_type: str) -> Any:
    if isinstance(part, TextPart):
        return part.given or {"type": text_type, "text": part.text}
    if isinstance(part, Call):
        return foundry_call(part)
    return part.given if isinstance(part, Media) else None


def _own_keys(message: Message) -> Json:
    """Return what a chat message has beside its parts, such as its `context`."""
    chat = message.chat if "role" in message.chat else {}
    if chat is not message.item:
        return {"context": chat["context"]} if chat.get("context") else {}
    return {key: value for key, value in chat.items() if key not in _MOVED and value is not None}


def _text_in(part: Json) -> str | None:
    return part.get("text") if part.get("type") in ("text", "output_text") else None


def _or_empty(value: Any) -> Any:
    return "" if value is None else value


def _foundry_tool(tool: Any) -> Any:
    match tool:
        case {"function": dict(inner)}:
            return tool | inner
        case {"input_schema": schema} if "parameters" not in tool:
            return {k: v for k, v in tool.items() if k != "input_schema"} | {"parameters": schema}
    return tool
