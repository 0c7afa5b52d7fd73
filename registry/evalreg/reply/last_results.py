"""The answer of a turn that ends with a tool's result, and not with words."""

from dataclasses import replace
from itertools import takewhile

import orjson

from evalreg.foundation.json_values import as_text
from evalreg.reply.messages import Turn, said_in
from evalreg.reply.parts import Call, Message, TextPart
from evalreg.reply.places import IS_DIRECT, IS_RECEIPT


def with_answer(steps: list[Message], text: str | None) -> list[Message]:
    """Return the steps with their answer as words. `text` is the answer, if the reply names it.

    A call that only carried a structured answer ran no tool. Any other last result is an answer
    only if its framework shows it to the user: an agent that ran out of steps has not said it.
    """
    last = list(takewhile(lambda each: each.role == "tool", reversed(steps)))[::-1]
    if not last:
        return steps
    for receipt in (each for each in last if each.chat.get(IS_RECEIPT)):
        ids = [each.call_id for each in receipt.results if each.call_id]
        calls = [call for each in steps for call in each.calls if call.id in ids]
        if calls and (text is None or _carries(calls[-1], text)):
            return _without_call(steps, calls[-1], receipt, text)
    if text is not None:
        return steps
    direct = (result for each in last if each.chat.get(IS_DIRECT) for result in each.results)
    shown = [as_text(result.value) for result in direct if result.value]
    return [*steps, *(Message("assistant", [TextPart(each)]) for each in shown)]


def answer_of(turn: Turn) -> str | None:
    """Return all that the user gets in a stored turn."""
    steps = with_answer(turn.steps, None)
    return turn.answer if steps is turn.steps else said_in(steps)


def _carries(call: Call, answer: str) -> bool:
    """Whether the answer has the call's fields. Their values may have been converted since."""
    fields = (call.arguments or {}).keys()
    try:
        given = orjson.loads(answer)
    except orjson.JSONDecodeError:
        given = None
    # An output that is no object is wrapped in one.
    return fields <= given.keys() if isinstance(given, dict) else fields == {"response"}


def _without_call(
    steps: list[Message], call: Call, receipt: Message, text: str | None
) -> list[Message]:
    others = (each for each in steps if each is not receipt)
    kept = [replace(m, parts=[p for p in m.parts if p is not call]) for m in others]
    words = orjson.dumps(call.arguments).decode()
    if text is None and words not in (said_in(kept) or ""):
        kept.append(Message("assistant", [TextPart(words)]))
    return kept
