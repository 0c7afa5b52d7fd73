"""A row's id, by which runs are paired. Baselines store these: never change them."""

from collections.abc import Collection
from typing import Any

import orjson
from xxhash import xxh3_64_hexdigest

from evalreg.datasets.block import Block

_RESULTS = ("tool_result", "_call_output")


def identify(block: Block, not_inputs: Collection[str]) -> None:
    """Give each row its hash, and its id: its `id` column, or else that hash.

    An id must survive a new answer, so the columns `not_inputs` and a conversation's replies are
    left out of the hash.
    """
    rows = list(map(dict.copy, block.rows))
    columns = set().union(*rows)
    for column in columns.intersection(not_inputs):
        for row in rows:
            row.pop(column, None)
    if "messages" in columns:
        for row in rows:
            if isinstance(row.get("messages"), list):
                row["messages"] = without_replies(row["messages"])
    block.ids = block.hashes = [
        xxh3_64_hexdigest(orjson.dumps(row or index, option=orjson.OPT_SORT_KEYS))
        for index, row in zip(block.positions, rows, strict=True)
    ]
    if "id" in columns:
        given = (row.get("id") for row in rows)
        block.ids = [
            hashed if own in (None, "") else str(own)
            for own, hashed in zip(given, block.hashes, strict=True)
        ]


def without_replies(messages: list[Any]) -> list[Any]:
    """Return what was asked in a conversation."""
    return [each for each in messages if not _is_reply(each)]


def _is_reply(message: Any) -> bool:
    return isinstance(message, dict) and message.get("role") in ("assistant", "tool")


def as_identified(messages: list[Any]) -> list[Any]:
    """Return a target's conversation less the part of its last answer that no id has held.

    What newer readers know to be an answer too stays until the target is asked.
    """
    roles = list(map(_first_known_role, messages))
    asked = max((place for place, role in enumerate(roles) if role == "user"), default=-1)
    pairs = enumerate(zip(messages, roles, strict=True))
    return [each for place, (each, role) in pairs if place <= asked or role != "answer"]


def _first_known_role(message: Any) -> str | None:
    if not isinstance(message, dict):
        return None
    kind, content = str(message.get("type")), message.get("content")
    role = message.get("role") or {"ai": "assistant", "human": "user", "tool": "tool"}.get(kind)
    if not role:
        is_step = kind == "reasoning" or kind.endswith(("_call", "tool_use", *_RESULTS))
        return "answer" if is_step else None
    parts = (p for p in content if isinstance(p, dict)) if isinstance(content, list) else ()
    has_results = role == "user" and any(str(p.get("type")).endswith(_RESULTS) for p in parts)
    return "answer" if has_results or role in ("assistant", "tool", "function") else str(role)
