"""One reply, built from the parts that are known of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from evalreg.foundation.definition import Json
from evalreg.reply import messages
from evalreg.reply.calls import missing_from, read_call, unread_call, with_result
from evalreg.reply.endings import require_answer
from evalreg.reply.foundry_form import foundry_call, foundry_items
from evalreg.reply.last_results import with_answer
from evalreg.reply.parts import (
    Call,
    Message,
    TextPart,
    ToolResult,
    UnreadableReplyError,
    listed,
)
from evalreg.reply.places import (
    CALLS,
    CALLS_UNSEEN,
    CONTEXT,
    FINAL_OUTPUTS,
    ITEMS,
    TEXT,
    TOOLS,
)
from evalreg.reply.reading import read_messages

#: The fields that hold what a target was given or found, and not what it did.
_NOT_DONE = frozenset({CONTEXT, TOOLS, "tools", "input", "instructions", *FINAL_OUTPUTS})


@dataclass(frozen=True)
class Reply:
    """What a target said and did for one row. Every view that an evaluator gets derives from it."""

    text: str
    #: Its messages, tool calls and tool results, in order and in Foundry's form.
    items: list[Json]
    #: None if only its words are known, which is not the same as having called no tool.
    tool_calls: list[Any] | None = None
    #: Its other parts: `context`, `tool_definitions`, and whatever else a function returned.
    fields: Json = field(default_factory=dict)
    seconds: float | None = None
    tokens: int | None = None
    #: Whether it may be only the end of a turn: a model's response, or messages with no question.
    is_step: bool = False

    @classmethod
    def of(
        cls,
        text: str | None = None,
        items: list[Any] | None = None,
        tool_calls: list[Any] | None = None,
        fields: Json | None = None,
    ) -> Self:
        """Build a reply from messages and calls of any form. Raises `UnreadableReplyError`."""
        steps = None if items is None else messages.accounted(read_messages(items), "the reply")
        return cls.of_steps(text, [] if steps is None else [steps], tool_calls, fields)

    @classmethod
    def of_steps(
        cls,
        text: str | None,
        accounts: Sequence[list[Message]],
        tool_calls: list[Any] | None = None,
        fields: Json | None = None,
    ) -> Self:
        """Build a reply from each account of its steps. The first has the words; all add calls."""
        for account in accounts:
            require_answer(account)
        whole = [with_answer(_with_approvals_merged(each), text) for each in accounts]
        steps, *others = whole or [[]]
        in_list = read_calls(tool_calls) if tool_calls else []
        for other in filter(None, (*others, in_list)):
            steps = _unseen(other, _calls_in(steps)) + steps
        _refuse_lone_results(steps)
        said = messages.said_in(steps)
        if text is not None and (said is None or text not in said) and (text or not steps):
            steps.append(Message("assistant", [TextPart(text)]))
        items = foundry_items(steps)
        given = _calls_in(in_list)
        calls = [
            *map(_as_listed, given, range(1, len(given) + 1)),
            *map(_as_made, missing_from(given, _calls_in(steps))),
        ]
        knows_calls = bool(accounts) or tool_calls is not None
        words = (said or "") if text is None else text
        return cls(words, items, calls if knows_calls else None, fields or {})

    @property
    def parts(self) -> set[str]:
        """The names of the parts that this reply gives, as `{{sample.PART}}` has them."""
        steps = () if self.tool_calls is None else (ITEMS, CALLS)
        words = (TEXT,) if self.text or not self.tool_calls else ()
        return {*words, *steps, *(name for name, value in self.fields.items() if value is not None)}

    @property
    def context(self) -> Any:
        """What it retrieved, if it says."""
        return self.fields.get(CONTEXT)

    @property
    def call_names(self) -> list[str]:
        """The name of each call. A listed one may be no more than that."""
        return [each["name"] if isinstance(each, dict) else each for each in self.tool_calls or ()]

    def has_calls_beyond(self, listed_calls: Any) -> bool:
        """Whether it has a call that a list of calls lacks."""
        own, others = (map(read_call, listed(each)) for each in (self.tool_calls, listed_calls))
        known = [each for each in others if type(each) is Call]
        return bool(missing_from(known, (each for each in own if type(each) is Call)))

    def as_hosted(self) -> Self:
        """Return what the service would pass on of this reply, if an agent of its own gave it."""
        kept = {name: self.fields[name] for name in (TOOLS, CALLS_UNSEEN) if name in self.fields}
        return replace(self, tool_calls=self.tool_calls or [], fields=kept)

    def sample(self) -> Json:
        """Return the reply as a hosted target's `sample`, which has every part even if empty."""
        steps = {ITEMS: self.items, CALLS: self.tool_calls or [], "tool_definitions": []}
        return {TEXT: self.text} | steps | self.fields


def refuse_unread_calls(fields: Json, reply: Reply) -> None:
    """Raise `UnreadableReplyError` if a field holds the shape of a call that the reply lacks."""
    for key, value in fields.items():
        # Few fields hold any call, so the reply's own are read only for one that does.
        if value and key not in _NOT_DONE and unread_call(value, (), key):
            known = [part for each in read_messages(reply.items) for part in each.parts]
            if unread := unread_call(value, known, key):
                raise UnreadableReplyError(f"the reply has {unread.what}, which cannot be read")


def read_calls(given: list[Any]) -> list[Message]:
    """Return a list of calls as messages, each followed by any result that it carries."""
    read = []
    for each in given:
        call, *result = with_result(each)
        unread = unread_call(each, [call, *result], CALLS)
        read.append(Message("assistant", [call, unread] if unread else [call]))
        read += (Message("tool", [part]) for part in result)
    return messages.accounted(read, f"`{CALLS}`")


def _calls_in(steps: list[Message]) -> list[Call]:
    own = (each.parts for each in steps if each.role == "assistant")
    return [part for parts in own for part in parts if type(part) is Call]


def _refuse_lone_results(steps: list[Message]) -> None:
    """Raise `UnreadableReplyError` if more calls have results than the steps show.

    A log that keeps only messages with content has lost each call, and kept its result. They are
    counted, since two accounts of one call need not give it the same id.
    """
    results = (part for each in steps for part in each.parts if type(part) is ToolResult)
    answered = {each.call_id for each in results if each.call_id}
    if answered and len(answered) > len(_calls_in(steps)):
        raise UnreadableReplyError("the reply has a tool's result without its call")


def _unseen(account: list[Message], known: list[Call]) -> list[Message]:
    """Return the calls of another account that are not `known`, each with its result."""
    if not (missing := set(map(id, missing_from(known, _calls_in(account))))):
        return []
    unseen, is_new = [], False
    for message in account:
        if message.role == "assistant":
            calls = [call for call in message.calls if id(call) in missing]
            is_new = bool(calls)
            unseen += [Message("assistant", [*calls])] if calls else []
        elif message.role == "tool" and is_new:
            unseen.append(message)
    return unseen


def _with_approvals_merged(steps: list[Message]) -> list[Message]:
    """Return the steps with each approved call once. It is listed as asked for, and as made."""
    calls = _calls_in(steps)
    if not any(call.waits for call in calls):
        return steps
    made = {call.id for call in calls if not call.waits}
    repeats = {id(call) for call in calls if call.waits and call.id in made}
    return [replace(m, parts=[p for p in m.parts if id(p) not in repeats]) for m in steps]


def _as_listed(call: Call, number: int) -> Any:
    """Return a listed call with its `name`, and its `arguments` as an object, beside its keys.

    One that is a name, or has both already, stays as it is: a grader may compare it whole.
    """
    given = call.given
    if not isinstance(given, dict):
        return given
    if "name" in given and (call.arguments is None or isinstance(given.get("arguments"), dict)):
        return given
    return given | foundry_call(replace(call, id=call.id or f"call_{number}"))


def _as_made(call: Call) -> Json:
    """Return a message's call in Foundry's form. One in OpenAI's keeps its `function`."""
    is_openai = isinstance(call.given, dict) and isinstance(call.given.get("function"), dict)
    return {**(call.given if is_openai else {}), **foundry_call(call)}
