"""Putting another answer into a stored row, in each place where the row holds its own."""

from collections.abc import Collection
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.reply import messages
from evalreg.reply.foundry_form import chat_items
from evalreg.reply.model import Reply
from evalreg.reply.places import CALLS, ITEMS, TEXT, part_in


def with_answer(row: Json, reply: Reply, columns: Collection[str], *, every_turn: bool) -> Json:
    """Return the row with the reply's words and calls. What it was given or found stays.

    `columns` hold the answer under other names. With `every_turn`, a conversation's earlier
    answers are replaced too.
    """
    changed = {
        name: _in_place_of(value, TEXT if name in columns else _part_in(name), reply)
        for name, value in row.items()
    }
    if isinstance(sample := row.get("sample"), dict):
        changed["sample"] = {name: _in_place_of(each, name, reply) for name, each in sample.items()}
    if isinstance(said := row.get("messages"), list) and (
        every_turn or messages.without_last_answer(said) != said
    ):
        changed["messages"] = _conversation(said, [*chat_items(reply.items)], every_turn)
    return changed


def _part_in(column: str) -> str | None:
    return TEXT if column == "sample" else part_in(column)


def _in_place_of(value: Any, part: str | None, reply: Reply) -> Any:
    if part == CALLS:
        return reply.tool_calls or []
    if part == ITEMS or (part is not None and messages.is_conversation(value)):
        return reply.items
    return reply.text if part == TEXT else value


def _conversation(said: list[Any], answer: list[Json], every_turn: bool) -> list[Any]:
    if not every_turn:
        return [*messages.without_last_answer(said), *answer]
    replaced: list[Any] = []
    for message in said:
        if (role := messages.role_of(message)) not in ("assistant", "tool"):
            replaced += [message, *(answer if role == "user" else ())]
    return replaced
