"""Gemini, as its SDK dumps it and as its REST API spells it: `parts` that have no type."""

from evalreg.foundation.definition import Json
from evalreg.reply.calls import call_of, read_call
from evalreg.reply.parts import Call, Media, Part, TextPart, ToolResult, Unknown, first

_MEDIA = ("inline_data", "inlineData", "file_data", "fileData")
_SEARCH = "GOOGLE_SEARCH_WEB"
_RESPONSES = ("function_response", "functionResponse", "tool_response", "toolResponse")


def reply(value: Json) -> Json | None:
    usage = first(value, "usage_metadata", "usageMetadata")
    match value:
        case {"candidates": [dict(candidate), *_]} if "content" in candidate or usage:
            ending = first(candidate, "finish_reason", "finishReason") or "STOP"
            # The SDK makes a function's calls itself, and keeps them here.
            earlier = value.get("automatic_function_calling_history") or []
            said = candidate.get("content") or {}
            failure = None if ending == "STOP" else f"ended with `{ending}`"
            return {
                "step": [*earlier, *_searches(candidate), said],
                "usage": usage,
                "failure": failure,
            }
    feedback = first(value, "prompt_feedback", "promptFeedback")
    if isinstance(feedback, dict) and (why := first(feedback, "block_reason", "blockReason")):
        return {"step": [], "failure": f"was blocked (`{why}`)"}
    return None


def _searches(candidate: Json) -> list[Json]:
    """Return the server's search as a message. Unless it is asked to, it lists no call for it."""
    grounding = first(candidate, "grounding_metadata", "groundingMetadata")
    if not isinstance(grounding, dict):
        return []
    queries = first(grounding, "web_search_queries", "webSearchQueries")
    if not queries or _SEARCH in str(candidate.get("content")):
        return []
    call = {"tool_type": _SEARCH, "args": {"queries": queries}}
    return [{"role": "model", "parts": [{"tool_call": call}]}]


def message(item: Json) -> list[Json] | None:
    match item:
        case {"parts": [{"type": _}, *_]}:
            return None
        case {"role": role, "parts": list(parts)} if not item.get("content"):
            return [{"role": "assistant" if role == "model" else role, "content": parts}]
    return None


def part(given: Json) -> list[Part] | None:
    if "type" in given or "content_type" in given:
        return None
    parts: list[Part] = []
    if isinstance(text := given.get("text"), str) and not given.get("thought"):
        parts.append(TextPart(text))
    if call := first(given, "function_call", "functionCall"):
        parts.append(read_call(call))
    if isinstance(code := first(given, "executable_code", "executableCode"), dict):
        parts.append(Call("code_execution", code))
    if isinstance(call := first(given, "tool_call", "toolCall"), dict):
        parts.append(_servers_call(call))
    if isinstance(result := first(given, *_RESPONSES), dict):
        parts.append(ToolResult(result.get("response"), result.get("id"), result))
    if result := first(given, "code_execution_result", "codeExecutionResult"):
        parts.append(ToolResult(result, given=result))
    if first(given, *_MEDIA):
        parts.append(Media(given))
    is_thought = first(given, "thought_signature", "thoughtSignature") or given.get("thought")
    return parts if parts or is_thought else None


def _servers_call(call: Json) -> Call | Unknown:
    """Read a call of one of the server's own tools, which is known by its type."""
    if not isinstance(kind := first(call, "tool_type", "toolType"), str):
        return read_call(call)
    name = first(call, "tool_name", "toolName") or kind.lower()
    return call_of(str(name), call.get("args") or {}, call.get("id"), call)
