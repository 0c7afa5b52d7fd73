"""Microsoft Agent Framework: an `AgentResponse`, and messages that have `contents`."""

from dataclasses import replace
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.reply.calls import awaiting_approval, read_result
from evalreg.reply.parts import Media, Part, ToolResult

_MEDIA = ("data", "uri", "hosted_file", "hosted_vector_store")


def data(value: Any) -> Json | None:
    if not (hasattr(value, "usage_details") and hasattr(value, "to_dict")):
        return None
    # `to_dict` leaves the structured output out.
    structured = {} if getattr(value, "value", None) is None else {"final_output": value.value}
    return {**value.to_dict(), **structured}


def reply(value: Json) -> Json | None:
    if value.get("type") not in ("agent_response", "agent_run_response", "chat_response"):
        return None
    return {
        "usage": value.get("usage_details"),
        "finish_reason": _label(value.get("finish_reason")),
        "failure": "is still running" if value.get("continuation_token") else None,
    }


def message(item: Json) -> list[Json] | None:
    if not isinstance(contents := item.get("contents"), list) or item.get("content"):
        return None
    errors = [each for each in contents if isinstance(each, dict) and each.get("type") == "error"]
    ending = {"finish_reason": "error"} if errors else {}
    return [{"role": _label(item.get("role")), "content": contents, **ending}]


def part(given: Json) -> list[Part] | None:
    match given:
        case {"type": "function_result"}:
            result = read_result(given)
            return [replace(result, value=given.get("exception") or result.value)]
        case {"type": "function_approval_request", "function_call": asked}:
            return [awaiting_approval(asked)]
        case {"type": "function_approval_response", "function_call": dict(asked)}:
            verdict = ToolResult({"approved": given.get("approved")}, asked.get("call_id"))
            return [awaiting_approval(asked), verdict]
        case {"type": "text_reasoning" | "usage" | "error"}:
            return []
    return [Media(given)] if given.get("type") in _MEDIA else None


def _label(given: Any) -> Any:
    """Early releases wrap a role or a reason in an object."""
    return given.get("value") if isinstance(given, dict) else given
