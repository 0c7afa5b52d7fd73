"""Bedrock's Converse API, whose parts are named by a key. Gemini's reader takes its text."""

from evalreg.foundation.definition import Json
from evalreg.reply.calls import read_call, read_result
from evalreg.reply.parts import Media, Part, TextPart


def reply(value: Json) -> Json | None:
    match value:
        case {"output": {"message": dict(said)}}:
            return {"step": [said], "finish_reason": value.get("stopReason")}
    return None


def part(given: Json) -> list[Part] | None:
    if "type" in given:
        return None
    match given:
        case {"toolUse": call}:
            return [read_call(call)]
        case {"toolResult": dict(result)}:
            return [read_result(result)]
        case {"citationsContent": {"content": list(cited)}}:
            return [TextPart(str(each.get("text", ""))) for each in cited if isinstance(each, dict)]
        case {"guardContent": {"text": {"text": str(text)}}}:
            return [TextPart(text)]
        case {"reasoningContent": _} | {"cachePoint": _} | {"toolAddition": _} | {"toolRemoval": _}:
            return []
        case {"image": _} | {"document": _} | {"video": _} | {"audio": _} | {"searchResult": _}:
            return [Media(given)]
    return None
