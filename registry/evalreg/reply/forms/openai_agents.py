"""The OpenAI Agents SDK: a `RunResult`. Its items are those of the Responses API."""

from typing import Any

from evalreg.foundation.definition import Json
from evalreg.reply.places import CALLS_UNSEEN

_KIND = "openai_agents.run_result"


def data(value: Any) -> Json | None:
    if hasattr(value, "to_input_item"):
        return dict(value.to_input_item())
    if not (hasattr(value, "new_items") and hasattr(value, "final_output")):
        return None
    if getattr(value, "interruptions", None):
        return {"object": _KIND, "failure": "waits for the approval of a call"}
    if not getattr(value, "is_complete", True):
        return {"object": _KIND, "failure": "is a stream that was not read to its end"}
    return {
        "object": _KIND,
        "messages": [item.to_input_item() for item in value.new_items],
        "final_output": value.final_output,
        "tokens": value.context_wrapper.usage.total_tokens,
        CALLS_UNSEEN: _unseen(value),
    }


def _unseen(result: Any) -> str | None:
    """An agent that runs as a tool takes one request, unless it makes calls of its own."""
    made = (each for each in result.new_items if getattr(each, "type", "") == "tool_call_item")
    origins = (getattr(each, "tool_origin", None) for each in made)
    agents = [each.agent_name for each in origins if each and each.type == "agent_as_tool"]
    if agents and result.context_wrapper.usage.requests > len(result.raw_responses) + len(agents):
        return "the calls of an agent that ran as a tool"
    return None


def reply(value: Json) -> Json | None:
    return {"failure": value.get("failure")} if value.get("object") == _KIND else None
