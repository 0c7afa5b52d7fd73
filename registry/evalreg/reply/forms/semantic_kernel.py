"""Semantic Kernel's chat history, as Python and .NET serialise it: messages that have `items`."""

from dataclasses import replace
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.reply.calls import call_of, read_result
from evalreg.reply.parts import Media, Part, TextPart, ToolResult, Unknown, first

_MEDIA = ("image", "audio", "binary", "filereference")


def message(item: Json) -> list[Json] | None:
    items, role = first(item, "items", "Items"), first(item, "role", "Role")
    if not isinstance(items, list) or role is None or item.get("content"):
        return None
    about = first(item, "metadata", "Metadata")
    about = about if isinstance(about, dict) else {}
    chat = {
        "role": str(first(role, "Label", "label") if isinstance(role, dict) else role).lower(),
        "content": items,
        "usage": about.get("usage"),
        "finish_reason": item.get("finish_reason") or about.get("FinishReason"),
    }
    return [chat]


def part(given: Json) -> list[Part] | None:
    if "type" in given or not isinstance(kind := first(given, "content_type", "$type"), str):
        return None
    # `function_name` in Python is `FunctionName` in .NET.
    fields = {_plain(key): value for key, value in given.items()}
    match _plain(kind).removesuffix("content"):
        case "text" if isinstance(fields.get("text"), str):
            return [TextPart(fields["text"])]
        case "functioncall":
            # The plugin's name is left out, so that a ban on a function holds in every plugin.
            if not (name := first(fields, "functionname", "name")):
                return [Unknown("a call with no name")]
            return [call_of(str(name), fields.get("arguments"), fields.get("id"), given)]
        case "functionresult":
            return [_result(given, fields)]
        case "reasoning" | "annotation":
            return []
        case other if other in _MEDIA:
            return [Media(given)]
    return None


def _result(given: Json, fields: Json) -> ToolResult:
    return replace(read_result(fields), call_id=first(fields, "id", "callid"), given=given)


def _plain(name: Any) -> str:
    return str(name).replace("_", "").lower()
