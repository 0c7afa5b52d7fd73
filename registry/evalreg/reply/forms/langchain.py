"""LangChain's messages, plain or serialised, and the state that a LangGraph agent returns."""

from typing import Any

from evalreg.foundation.definition import Json
from evalreg.reply.parts import Media, Part, first, listed
from evalreg.reply.places import CALLS_UNSEEN, IS_DIRECT, IS_RECEIPT, SUB_AGENT

_ROLES = {"ai": "assistant", "human": "user", "tool": "tool", "system": "system"}


def data(value: Any) -> Any:
    """With `version="v2"`, a graph returns its state inside an object."""
    if not (hasattr(value, "interrupts") and hasattr(value, "value")):
        return None
    return {"__interrupt__": True} if value.interrupts else value.value


def reply(value: Json) -> Json | None:
    if not value.get("__interrupt__"):
        return None
    return {"failure": "waits for a person (`__interrupt__`)"}


def message(item: Json) -> list[Json] | None:
    match item:
        case {"lc": _, "id": [*_, str(kind)], "kwargs": dict(fields)}:
            pass
        case {"type": str(kind), "data": dict(fields)} if "content" not in item:
            pass
        case {"type": str(kind)} if "role" not in item:
            fields = item
        case _:
            return None
    if not (role := _ROLES.get(kind.removesuffix("Chunk").removesuffix("Message").lower())):
        return None
    if role == "tool":
        # A graph ends with a tool's message if the tool has `return_direct`.
        is_receipt = str(fields.get("content")).startswith("Returning structured response: ")
        fields = fields | {IS_DIRECT: True, IS_RECEIPT: is_receipt}
    if role != "assistant":
        return [fields | {"role": role} | _of_other_steps(fields)]
    raw, about = (_object(fields, key) for key in ("additional_kwargs", "response_metadata"))
    # The model's own calls stand in `additional_kwargs`, and in older versions only there.
    calls = [*listed(fields.get("tool_calls")), *listed(fields.get("invalid_tool_calls"))]
    endings = ("normalized_finish_reason", "finish_reason", "stop_reason", "stopReason", "status")
    chat = {
        "role": role,
        "content": fields.get("content"),
        "tool_calls": calls or raw.get("tool_calls") or raw.get("function_call"),
        "refusal": raw.get("refusal"),
        "context": fields.get("context"),
        "usage": fields.get("usage_metadata"),
        "finish_reason": first(about, *endings, "done_reason"),
    }
    return [chat]


def _of_other_steps(fields: Json) -> Json:
    """Return what a tool's message or a prompt tells of steps that are not among the messages."""
    match fields:
        case {"artifact": [dict(), *_] as held} | {"artifact": {"messages": list(held)}} if any(
            said.get("tool_calls") for e in held if isinstance(e, dict) for said in message(e) or ()
        ):
            return {SUB_AGENT: held}
        case {"additional_kwargs": {"lc_source": "summarization"}}:
            return {CALLS_UNSEEN: "the calls of the steps that a summary replaced"}
        case {"content": str(text)} if "AIMessage(" in text and "tool_calls=[{" in text:
            # `as_tool` turns a graph's state into text.
            return {CALLS_UNSEEN: "the calls of an agent whose state a tool returned as text"}
    return {}


def part(given: Json) -> list[Part] | None:
    if given.get("type") in ("audio", "video", "text-plain"):
        return [Media(given)]
    return [] if given.get("type") == "reasoning_content" else None


def _object(fields: Json, key: str) -> Json:
    return value if isinstance(value := fields.get(key), dict) else {}
