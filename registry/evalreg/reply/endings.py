"""What a server says of its own reply: whether it is whole, and the tokens that it took."""

from collections.abc import Sequence

from evalreg.foundation.definition import Json
from evalreg.reply.parts import Call, Message, UnfinishedReplyError, first, named

#: The values of `finish_reason` for a chat completion that its model did not finish.
CUT_OFF = ("length", "content_filter", "error", "abort")
#: The same in every API, in lower case and with no `_`.
_UNFINISHED = frozenset(
    {"length", "maxtokens", "modelcontextwindowexceeded", "incomplete", "inprogress", "pauseturn"}
    | {"contentfilter", "contentfiltered", "guardrailintervened", "refusal", "safety", "blocklist"}
    | {"recitation", "prohibitedcontent", "spii", "error", "abort", "failed", "cancelled"}
    | {"malformedfunctioncall", "malformedmodeloutput", "malformedtooluse"}
    | {"schemaenforcementfailed"}
)
_ENDING_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
_TOTALS = ("total_tokens", "total_token_count", "totalTokens", "totalTokenCount")
_SHARES = (
    *("prompt_tokens", "completion_tokens", "input_tokens", "output_tokens"),
    *("input_token_count", "output_token_count"),
    # Anthropic counts these apart from the input.
    *("cache_read_input_tokens", "cache_creation_input_tokens"),
)


def require_finished(holder: Json) -> None:
    """Raise `UnfinishedReplyError` if a reply or a message is marked as not whole."""
    # In a team's own dict, `status` may be that of an order.
    is_servers = "role" in holder or any(map(holder.get, ("error", "incomplete_details")))
    keys = (*_ENDING_KEYS, "status") if is_servers else _ENDING_KEYS
    for ending in filter(None, map(holder.get, keys)):
        if isinstance(ending, str) and ending.replace("_", "").lower() in _UNFINISHED:
            raise UnfinishedReplyError(f"the reply was cut off (`{ending}`)")


def require_no_failure(wordless: Json) -> None:
    """Raise `UnfinishedReplyError` if a reply with no words says that something went wrong."""
    require_finished({"finish_reason": wordless.get("status")})
    if wordless.get("error"):
        raise UnfinishedReplyError("the reply has an `error`, and no answer")


def require_answer(steps: Sequence[Message]) -> None:
    """Raise `UnfinishedReplyError` if a turn waits for a person, or its last message is cut off."""
    if waiting := [p for step in steps for p in step.parts if type(p) is Call and p.waits]:
        answered = {str(each.call_id) for step in steps for each in step.results if each.call_id}
        for call in waiting:
            if call.id not in answered:
                raise UnfinishedReplyError(f"the reply waits for approval of {named(call.name)}")
    if said := [message for message in steps if message.role == "assistant"]:
        require_finished(said[-1].chat)


def tokens_in(holder: Json) -> int | None:
    """Return the tokens that a reply or a message says it used, as `tokens` or in its `usage`."""
    usage = holder.get("usage") or holder.get("usage_metadata")
    if not usage and "tokens" not in holder:
        return None
    usage = usage if isinstance(usage, dict) else {}
    shares = [usage[key] for key in _SHARES if isinstance(usage.get(key), int)]
    totals = (holder.get("tokens"), first(usage, *_TOTALS), sum(shares) if shares else None)
    return next((each for each in totals if type(each) is int and each >= 0), None)
