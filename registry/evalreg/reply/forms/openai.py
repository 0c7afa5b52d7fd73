"""OpenAI's chat and Responses APIs, whose parts Foundry's form shares."""

from evalreg.foundation.definition import Json
from evalreg.reply.calls import awaiting_approval, read_result, with_result
from evalreg.reply.parts import Call, Media, Part, TextPart, first, listed

_MEDIA = ("image_url", "input_image", "image_file", "input_audio", "input_file", "file")
_HARMLESS = (
    "reasoning",
    "reasoning_text",
    "summary_text",
    "reasoning_deadline",
    "compaction",
    "mcp_list_tools",
    "current_time_reminder",
    "configuration_update",
)
_OTHER_RESULTS = ("tool_result", "program_output", "tool_search_output", "mcp_approval_response")


def reply(value: Json) -> Json | None:
    match value:
        case {"choices": [{"message": dict(said)} as choice, *_]}:
            said.setdefault("role", "assistant")
            return {"step": [said], "finish_reason": choice.get("finish_reason")}
        case {"object": "response"} | {"response_id": _, "output": list()}:
            # The second is one of the Agents SDK's `raw_responses`.
            status = value.get("status") or "completed"
            cause = first(value, "error", "incomplete_details")
            failure = None if status == "completed" else f"is `{status}`: {cause}"
            step = listed(value.get("output"))
            for item in step:
                if isinstance(item, dict) and item.get("type") == "message":
                    item.setdefault("role", "assistant")
            return {"step": step, "failure": failure}
    return None


def part(given: Json) -> list[Part] | None:
    if not isinstance(kind := given.get("type"), str):
        return None
    if kind.endswith("_call") or kind == "program":
        return with_result(given)
    if kind.endswith("_call_output") or kind in _OTHER_RESULTS:
        return [read_result(given)]
    match given:
        case {"type": "text" | "output_text" | "input_text", "text": str(text)}:
            return [TextPart(text, None if kind == "input_text" else given)]
        case {"type": "text", "text": {"value": str(text)}}:
            return [TextPart(text)]
        case {"type": "refusal", "refusal": str(text)} | {"type": "refusal", "text": str(text)}:
            return [TextPart(text)]
        case {"type": "mcp_approval_request"}:
            return [awaiting_approval(given)]
        case {"type": "oauth_consent_request"}:
            return [Call("oauth_consent_request", {}, given=given, waits=True)]
    if kind in _MEDIA:
        return [Media(given)]
    return [] if kind in _HARMLESS else None
