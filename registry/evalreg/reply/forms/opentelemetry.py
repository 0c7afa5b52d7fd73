"""OpenTelemetry's GenAI conventions: messages whose `parts` each have a type."""

from evalreg.foundation.definition import Json
from evalreg.reply.calls import read_result
from evalreg.reply.parts import Media, Part, TextPart


def message(item: Json) -> list[Json] | None:
    match item:
        case {"role": role, "parts": [{"type": _}, *_] as parts} if not item.get("content"):
            return [{"role": role, "content": parts, "finish_reason": item.get("finish_reason")}]
    return None


def part(given: Json) -> list[Part] | None:
    match given:
        case {"type": "text", "content": str(text)} if "text" not in given:
            return [TextPart(text)]
        case {"type": "tool_call_response" | "server_tool_call_response"}:
            return [read_result(given)]
        case {"type": "blob"}:
            return [Media(given)]
    return None
