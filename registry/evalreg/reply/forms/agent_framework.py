"""Microsoft Agent Framework: the result of an agent or a workflow, and messages with `contents`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.reply.calls import awaiting_approval, read_result
from evalreg.reply.endings import CUT_OFF
from evalreg.reply.parts import Media, Part, ToolResult, listed, named
from evalreg.reply.places import CALLS_UNSEEN

_MEDIA = ("data", "uri", "hosted_file", "hosted_vector_store")
_OF_WORKFLOW = "the calls that a workflow keeps back as an agent (`workflow.run` gives them)"
_OF_EXECUTORS = "the calls of executors that are no agents"


def data(value: Any) -> Json | None:
    if hasattr(value, "get_outputs") and hasattr(value, "get_request_info_events"):
        return _workflow(value)
    if not _is_response(value):
        return None
    # `to_dict` leaves the structured output out.
    structured = {} if getattr(value, "value", None) is None else {"final_output": value.value}
    unseen = {CALLS_UNSEEN: _OF_WORKFLOW} if _is_of_workflow(value) else {}
    return {**value.to_dict(), **structured, **unseen}


def _unseen(response: Any) -> str | None:
    return _OF_WORKFLOW if _is_of_workflow(response) else _agent_tool(response.to_dict())


def _is_response(value: Any) -> bool:
    return hasattr(value, "usage_details") and hasattr(value, "to_dict")


def _is_of_workflow(response: Any) -> bool:
    """An agent's stream has a list here too, but passes on its ending and its model's name."""
    if not isinstance(raw := getattr(response, "raw_representation", None), list):
        return False
    names_model = any(getattr(each, "model", None) for each in raw)
    return not response.finish_reason or (names_model and not response.model)


def _agent_tool(response: Json) -> str | None:
    """Return which calls a response lacks, if it called an agent as a tool."""
    match response:
        case {"additional_properties": {"agent_framework.evaluation": dict(tools)}}:
            agents = {name for name, tool in tools.items() if _takes_a_task(name, tool)}
        case _:
            return None
    said = (listed(e.get("contents")) for e in listed(response.get("messages")) if type(e) is dict)
    names = (str(each.get("name")) for contents in said for each in contents if type(each) is dict)
    ran = [name for name in names if name in agents]
    return f"the calls of the agent {named(ran[0])}, which ran as a tool" if ran else None


def _takes_a_task(name: str, tool: Any) -> bool:
    """Only its schema tells a tool that `as_tool` made: one described text, and no title."""
    match tool:
        case {"input_schema": {"properties": dict(inputs)} as schema} if "title" not in schema:
            match list(inputs.items()):
                case [(key, {"type": "string", "description": about})]:
                    return bool(key == "task" or about == f"Task for {name}")
    return False


def _workflow(events: Any) -> Json:
    """Return what each agent of a workflow did, with the workflow's outputs as the answer."""
    # A handoff ends each turn by asking for the user's next message.
    if any(not hasattr(each.data, "terminate") for each in events.get_request_info_events()):
        return {"type": "agent_response", "failure": "waits for a person (`request_info`)"}
    # An agent's step sends its response on, whether or not that is an output too.
    turns = [event.data or [] for event in events if event.type == "executor_completed"]
    sent = [each for turn in turns for each in turn]
    agents = [each for turn in turns for each in _agents_responses(turn)]
    # Any other agent's response is from an inner workflow or from code, which may have had more.
    others = {_identity(e): e for e in sent if _is_response(e) and _is_of_model(e)}
    for each in agents:
        others.pop(_identity(each), None)
    steps = [*agents, *others.values()]
    streamed = _call_ids(filter(_is_update, sent)) - _call_ids(
        m for e in agents for m in e.messages
    )
    unseen = next(filter(None, map(_unseen, steps)), None)
    outputs = list(_outputs(events.get_outputs()))
    tokens = [(each.usage_details or {}).get("total_token_count") for each in steps]
    is_text = all(isinstance(each, str) for each in outputs)
    return {
        "type": "agent_response",
        "messages": [said for each in steps for said in each.messages],
        "final_output": ("\n\n".join(filter(None, outputs)) if is_text else outputs[-1])
        if outputs
        else None,
        # These are searched for the calls of any agent that an executor ran on its own.
        "yielded": [each for each in events.get_outputs() if not _is_update(each)],
        "finish_reason": next((e.finish_reason for e in steps if e.finish_reason in CUT_OFF), None),
        "tokens": sum(tokens) if tokens and None not in tokens else None,
        CALLS_UNSEEN: _OF_EXECUTORS if others or streamed or not agents else unseen,
    }


def _agents_responses(sent: list[Any]) -> list[Any]:
    """An agent in a handoff yields its response, and sends the others a copy to take note of."""
    if responses := [each.agent_response for each in sent if hasattr(each, "agent_response")]:
        return responses
    is_handoff = any(getattr(each, "should_respond", None) is False for each in sent)
    return [each for each in sent if is_handoff and _is_response(each) and _is_of_model(each)]


def _identity(response: Any) -> str:
    """Events hold copies of a response, which has no id if its agent keeps its own history."""
    return str(response.response_id or response.to_dict())


def _call_ids(said: Iterable[Any]) -> set[str]:
    contents = (content for each in said for content in getattr(each, "contents", ()))
    return {each.call_id for each in contents if each.type == "function_call" and each.call_id}


def _is_of_model(response: Any) -> bool:
    """An executor that gathers or rewords the agents' answers makes a response of its own."""
    is_marked = bool(response.response_id or response.finish_reason)
    return is_marked or any(said.role == "tool" for said in response.messages)


def _outputs(given: list[Any]) -> Iterator[Any]:
    """A workflow may give a response, a message, a whole conversation, or a stream's pieces."""
    for is_update, run in groupby(given, _is_update):
        if is_update:
            said: dict[str, str] = defaultdict(str)
            for each in run:
                said[each.author_name] += each.text
            yield from said.values()
            continue
        for value in run:
            last = value[-1] if isinstance(value, list) and value else value
            yield last.text if _is_response(last) or hasattr(last, "contents") else value


def _is_update(value: Any) -> bool:
    return hasattr(value, "contents") and hasattr(value, "response_id")


def reply(value: Json) -> Json | None:
    if value.get("type") not in ("agent_response", "agent_run_response", "chat_response"):
        return None
    return {
        "usage": value.get("usage_details"),
        "finish_reason": _label(value.get("finish_reason")),
        "failure": "is still running" if value.get("continuation_token") else value.get("failure"),
        CALLS_UNSEEN: _agent_tool(value),
        # A response that code put together, as a workflow's output, has nothing from a model.
        "is_step": value.keys().isdisjoint(("response_id", "finish_reason", "usage_details")),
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
