"""Microsoft Agent Framework: the result of an agent or a workflow, and messages with `contents`."""

from dataclasses import replace
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.reply.calls import awaiting_approval, read_result
from evalreg.reply.endings import CUT_OFF
from evalreg.reply.parts import Media, Part, ToolResult
from evalreg.reply.places import CALLS_UNSEEN

_MEDIA = ("data", "uri", "hosted_file", "hosted_vector_store")
_OF_WORKFLOW = "the calls that a workflow keeps back as an agent (`workflow.run` gives them)"


def data(value: Any) -> Json | None:
    if hasattr(value, "get_outputs") and hasattr(value, "get_request_info_events"):
        return _workflow(value)
    if not _is_response(value):
        return None
    # `to_dict` leaves the structured output out.
    structured = {} if getattr(value, "value", None) is None else {"final_output": value.value}
    # A stream has a list here too, but only a workflow gives no reason for its end.
    is_workflow = isinstance(getattr(value, "raw_representation", None), list)
    unseen = {CALLS_UNSEEN: _OF_WORKFLOW} if is_workflow and not value.finish_reason else {}
    return {**value.to_dict(), **structured, **unseen}


def _is_response(value: Any) -> bool:
    return hasattr(value, "usage_details") and hasattr(value, "to_dict")


def _workflow(events: Any) -> Json:
    """Return what each agent of a workflow did, with the workflow's outputs as the answer."""
    if events.get_request_info_events():
        return {"type": "agent_response", "failure": "waits for a person (`request_info`)"}
    # An agent's step sends its response on, whether or not that is an output too.
    sent = (e for event in events if event.type == "executor_completed" for e in event.data or ())
    steps = [each.agent_response for each in sent if hasattr(each, "agent_response")]
    outputs = list(map(_output, events.get_outputs()))
    tokens = [(each.usage_details or {}).get("total_token_count") for each in steps]
    is_text = all(isinstance(each, str) for each in outputs)
    return {
        "type": "agent_response",
        "messages": [said for each in steps for said in each.messages],
        "final_output": ("\n\n".join(outputs) if is_text else outputs[-1]) if outputs else None,
        # These are searched for the calls of any agent that an executor ran on its own.
        "yielded": events.get_outputs(),
        "finish_reason": next((e.finish_reason for e in steps if e.finish_reason in CUT_OFF), None),
        "tokens": sum(tokens) if tokens and None not in tokens else None,
        CALLS_UNSEEN: None if steps else "the calls of executors that are no agents",
    }


def _output(value: Any) -> Any:
    """A workflow may give a response, a message, or a whole conversation."""
    last = value[-1] if isinstance(value, list) and value else value
    return last.text if _is_response(last) or hasattr(last, "contents") else value


def reply(value: Json) -> Json | None:
    if value.get("type") not in ("agent_response", "agent_run_response", "chat_response"):
        return None
    return {
        "usage": value.get("usage_details"),
        "finish_reason": _label(value.get("finish_reason")),
        "failure": "is still running" if value.get("continuation_token") else value.get("failure"),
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
