"""Anthropic's Messages API. Its text and its plain results are parts that OpenAI's reader knows."""

from evalreg.foundation.definition import Json
from evalreg.reply.calls import read_call, read_result
from evalreg.reply.parts import Media, Part

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")
_MEDIA = ("image", "document", "container_upload", "search_result")
_HARMLESS = ("thinking", "redacted_thinking", "mcp_tool_listing")


def part(given: Json) -> list[Part] | None:
    kind = given.get("type")
    if kind in _CALLS:
        return [read_call(given)]
    if isinstance(kind, str) and kind.endswith("_tool_result"):
        return [read_result(given)]
    if kind in _MEDIA:
        return [Media(given)]
    return [] if kind in _HARMLESS else None
