"""The conversation so far, in the forms in which a target is asked."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.foundation.json_values import as_text
from evalreg.reply import messages
from evalreg.reply.foundry_form import foundry_items, openai_call
from evalreg.reply.parts import Message, TextPart
from evalreg.reply.places import HISTORY
from evalreg.reply.reading import read_messages

_INSTRUCTING = ("system", "developer")
_USERS_LABEL = re.compile(r"(?im)^\W*(user|human|customer|q)\W{0,2}:")


def split(row: Json) -> tuple[list[Json], Json | None]:
    """Return, as chat messages, what came before a row's question, and the question.

    `history` may end with the question or before it. A row with none gives nothing.
    """
    query = row.get("query")
    given = row.get(HISTORY)
    if not isinstance(given, list) or not (read := read_messages(given)):
        return [], None
    if not messages.is_conversation(given) and read[0].role not in _INSTRUCTING:
        # The column is the team's own, with something else in it.
        return [], None
    if read[-1].role == "user" and _ends_question(read[-1], query):
        question = as_request(read[-1:])[0]
        # If the user spoke several times in a row, `query` joins what the history holds apart.
        is_joined = [turn.query for turn in messages.turns_of(read)][-1:] == [query]
        if isinstance(query, str) and isinstance(question["content"], str) and not is_joined:
            question["content"] = query
        return as_request(read[:-1]), question
    return as_request(read), {"role": "user", "content": query or ""}


def is_in_another_form(history: Any) -> bool:
    """Whether a row's `history` seems to hold earlier turns, though not as messages."""
    if isinstance(history, str):
        return bool(_USERS_LABEL.search(history))
    read = read_messages(history) if isinstance(history, list) else []
    return bool(read) and not (messages.is_conversation(history) or read[0].role in _INSTRUCTING)


def with_earlier(earlier: list[Json], own: list[Json]) -> list[Json]:
    """Return a target's `input` with the earlier turns before its last user message.

    Its own system message replaces the stored one, since that prompt is what is being tested.
    """
    if any(each["role"] in _INSTRUCTING for each in own):
        earlier = [each for each in earlier if each["role"] not in _INSTRUCTING]
    instructions = list(takewhile(lambda each: each["role"] in _INSTRUCTING, earlier))
    last = max((n for n, each in enumerate(own) if each["role"] == "user"), default=len(own))
    return [*instructions, *own[:last], *earlier[len(instructions) :], *own[last:]]


def as_request(read: list[Message]) -> list[Json]:
    """Return messages as OpenAI's chat API takes them, with words and results as plain text."""
    return [each for item in foundry_items(read) for each in _request_messages(item)]


def as_response_input(chat: list[Json]) -> Iterator[Json]:
    """Yield chat messages as the input items of the Responses API."""
    for each in chat:
        if each["role"] == "tool":
            result = {"call_id": each["tool_call_id"], "output": each["content"]}
            yield {"type": "function_call_output", **result}
        elif each.get("tool_calls"):
            for call in each["tool_calls"]:
                yield {"type": "function_call", "call_id": call["id"], **call["function"]}
        else:
            yield {"type": "message", **each}


def as_one_text(chat: list[Json]) -> str:
    """Return messages for a request that has a place for only one text."""
    chat = as_request(read_messages(chat))
    if [each["role"] for each in chat] == ["user"]:
        return as_text(chat[0]["content"])
    said = ((each["role"], each["content"] or each.get("tool_calls") or "") for each in chat)
    return "\n\n".join(f"{role.title()}: {as_text(content)}" for role, content in said)


def _ends_question(last: Message, query: Any) -> bool:
    """Whether the history's last message, which is the user's, is the row's own question."""
    return not isinstance(query, str) or query.strip().endswith((last.words or "").strip())


def _request_messages(item: Json) -> Iterator[Json]:
    role, content = item["role"], item.get("content")
    if role == "tool":
        result = as_text(item["content"][0]["tool_result"])
        yield {"role": role, "tool_call_id": item["tool_call_id"], "content": result}
        return
    (message,) = read_messages([{"role": role, "content": content}])[:1]
    if role != "assistant":
        is_text = all(type(part) is TextPart for part in message.parts)
        yield {"role": role, "content": (message.words or "") if is_text else content}
        return
    calls = [part for part in item["content"] if part.get("type") == "tool_call"]
    if (words := messages.said_in([message])) or not calls:
        yield {"role": role, "content": words or ""}
    if calls:
        yield {"role": role, "content": None, "tool_calls": list(map(openai_call, calls))}
