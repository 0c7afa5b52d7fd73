"""The OpenAI Agents SDK: a `RunResult`. Its items are those of the Responses API."""

from typing import Any

from evalreg.foundation.definition import Json

_KIND = "openai_agents.run_result"


def data(value: Any) -> Json | None:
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
    }


def reply(value: Json) -> Json | None:
    return {"failure": value.get("failure")} if value.get("object") == _KIND else None
