"""The OpenAI Agents SDK: a `RunResult`. Its items are those of the Responses API."""

from typing import Any

from evalreg.foundation.definition import Json
from evalreg.reply.parts import named
from evalreg.reply.places import CALLS_UNSEEN, GIVEN

_KIND = "openai_agents.run_result"


def data(value: Any) -> Json | None:
    if hasattr(value, "to_input_item"):
        return {**value.to_input_item(), **({CALLS_UNSEEN: why} if (why := _unseen(value)) else {})}
    if not _is_result(value):
        return None
    if getattr(value, "interruptions", None):
        return {"object": _KIND, "failure": "waits for the approval of a call"}
    if not getattr(value, "is_complete", True):
        return {"object": _KIND, "failure": "is a stream that was not read to its end"}
    return {
        "object": _KIND,
        GIVEN: given if isinstance(given := getattr(value, "input", None), list) else [],
        "messages": [*_filtered_out(value), *value.new_items],
        "final_output": value.final_output,
        "tokens": value.context_wrapper.usage.total_tokens,
    }


def _is_result(value: Any) -> bool:
    return hasattr(value, "new_items") and hasattr(value, "final_output")


def _filtered_out(result: Any) -> list[Any]:
    """Return the model's calls that a handoff's `input_filter` took out of the run's items."""
    kept = {_id_of(each.to_input_item()) for each in result.new_items}
    made = (item for each in getattr(result, "raw_responses", ()) for item in each.to_input_items())
    return [e for e in made if str(e.get("type")).endswith("_call") and _id_of(e) not in kept]


def _id_of(item: Json) -> Any:
    return item.get("call_id") or item.get("id")


def _unseen(item: Any) -> str | None:
    """The SDK keeps no item of an agent that ran as a tool. Only one with no tools made no call."""
    if _is_result(getattr(item, "output", None)):
        return "the calls of an agent whose result a tool returned"
    origin = getattr(item, "tool_origin", None)
    if not (origin and origin.type == "agent_as_tool"):
        return None
    known = (getattr(tool, "_agent_instance", None) for tool in getattr(item.agent, "tools", ()))
    agents = [each for each in known if each and each.name == origin.agent_name]
    if agents and not any(e.tools or e.handoffs or e.mcp_servers or e.prompt for e in agents):
        return None
    return f"the calls of the agent {named(origin.agent_name)}, which ran as a tool"


def reply(value: Json) -> Json | None:
    return {"failure": value.get("failure")} if value.get("object") == _KIND else None
