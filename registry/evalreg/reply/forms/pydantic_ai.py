"""pydantic-ai: an `AgentRunResult`, and its requests and responses."""

import re
from collections.abc import Iterator
from typing import Any

import orjson

from evalreg.foundation.definition import Json
from evalreg.reply.calls import read_call, read_result
from evalreg.reply.parts import Call, Media, Part, TextPart
from evalreg.reply.places import CALLS_UNSEEN, GIVEN, IS_RECEIPT, SUB_AGENT

_KIND = "pydantic_ai.run_result"
#: The parts of a request that are prompts. Any other part says who speaks by what it is.
_PROMPTS = {
    "system-prompt": "system",
    "user-prompt": "user",
    "retry-prompt": "user",
    "retry-feedback": "user",
}
_COUNTED = "calls that its usage counts, such as a sub-agent's"
#: The tool for an output of one type, or for a class among several. Any other may be a function.
_OUTPUT_TOOL = re.compile(r"final_result(_[A-Z]\w*)?")
_HARMLESS = ("thinking", "compaction", "instruction-digest", "instruction-baseline")


def data(value: Any) -> Json | None:
    if not (hasattr(value, "new_messages_json") and hasattr(value, "usage")):
        return None
    output = getattr(value, "output", None)
    if hasattr(output, "approvals") and hasattr(output, "calls"):
        return {"object": _KIND, "failure": "waits for a deferred call"}
    if not getattr(value, "is_complete", True):
        return {"object": _KIND, "failure": "is a stream that was not read to its end"}
    usage = value.usage if hasattr(value.usage, "total_tokens") else value.usage()
    said = orjson.loads(value.new_messages_json())
    whole = orjson.loads(value.all_messages_json()) if hasattr(value, "all_messages_json") else said
    return {
        "object": _KIND,
        CALLS_UNSEEN: _COUNTED if _lacks_calls(said, usage) else None,
        GIVEN: whole[: len(whole) - len(said)],
        "messages": said,
        "final_output": output,
        "tokens": usage.total_tokens,
    }


def _lacks_calls(said: list[Any], usage: Any) -> bool:
    """Whether the usage, which a sub-agent may share, counts more than the messages show."""
    messages = list(_with_sub_agents(said))
    results = [e for each in messages for e in each["parts"] if e["part_kind"] == "tool-return"]
    succeeded = sum(e.get("outcome", "success") == "success" and not _is_output(e) for e in results)
    # A call that failed is not counted, but a sub-agent that made none takes only one request.
    most_requests = sum(each["kind"] == "response" for each in messages) + len(results)
    has_more_requests = bool(results) and getattr(usage, "requests", 0) > most_requests
    return has_more_requests or getattr(usage, "tool_calls", 0) > succeeded


def _with_sub_agents(said: list[Any]) -> Iterator[Json]:
    for each in said:
        yield each
        for given in each["parts"]:
            yield from _with_sub_agents(_sub_agents_messages(given))


def _is_output(given: Json) -> bool:
    return given.get("tool_kind") == "output" or given.get("tool_name") == "final_result"


def _sub_agents_messages(returned: Json) -> list[Any]:
    for held in (returned.get("metadata"), returned.get("content")):
        match held:
            case [{"kind": "request" | "response", "parts": list()}, *_]:
                return list(held)
    return []


def reply(value: Json) -> Json | None:
    return {"failure": value.get("failure")} if value.get("object") == _KIND else None


def message(item: Json) -> list[Json] | None:
    match item:
        case {"kind": "response", "parts": list(parts)}:
            state = item.get("state") or "complete"
            ending = item.get("finish_reason") if state == "complete" else "incomplete"
            about = {"usage": item.get("usage"), "finish_reason": ending}
            return [{"role": "assistant", "content": parts, **about}]
        case {"kind": "request", "parts": list(parts)}:
            return list(map(_in_request, parts)) or [{"role": "system"}]
    return None


def part(given: Json) -> list[Part] | None:
    match given:
        case {"part_kind": "text", "content": str(text)}:
            return [TextPart(text)]
        case {"part_kind": "tool-call" | "builtin-tool-call"}:
            call = read_call(given)
            if isinstance(call, Call) and _is_output(given):
                # A structured answer is given as the arguments of a call.
                return [call, TextPart(orjson.dumps(call.arguments).decode())]
            return [call]
        case {"part_kind": "tool-return" | "builtin-tool-return" | "retry-prompt"}:
            return [read_result(given)]
        case {"part_kind": "file"}:
            return [Media(given)]
        case {"part_kind": str(kind)} if kind in _HARMLESS or kind.endswith("-delta"):
            return []
    return None


def _in_request(given: Any) -> Json:
    if not isinstance(given, dict):
        return {}
    role = None if given.get("tool_name") else _PROMPTS.get(str(given.get("part_kind")))
    if role:
        return {"role": role, "content": given.get("content")}
    is_output = _OUTPUT_TOOL.fullmatch(str(given.get("tool_name")))
    if is_output and given.get("content") == "Final result processed.":
        return {"role": "tool", "content": [given], IS_RECEIPT: True}
    inner = _sub_agents_messages(given)
    # With no role, it is read as a bare item is.
    return {"role": "tool", "content": [given], SUB_AGENT: inner} if inner else given
