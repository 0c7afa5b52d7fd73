"""Reading the reply that a row holds, in any of the places where a row may keep one."""

from collections.abc import Set
from contextlib import suppress
from typing import Any

import orjson

from evalreg.foundation.definition import Json
from evalreg.reply import messages
from evalreg.reply.endings import require_finished
from evalreg.reply.model import Reply, read_calls, refuse_unread_calls
from evalreg.reply.parts import Message, UnfinishedReplyError, UnreadableReplyError, listed
from evalreg.reply.places import (
    ANSWER,
    CALLS,
    CALLS_UNSEEN,
    CONTEXT,
    ITEMS,
    REPLY_COLUMNS,
    SAMPLE_FIELDS,
    TEXT,
    TOOLS,
    is_under_sample,
)
from evalreg.reply.reading import read_messages

_STEP_PARTS = (ITEMS, "outputs", "output")
_NOT_PLAIN = (REPLY_COLUMNS - {ANSWER}) | {"messages"}


class TwoAnswersError(UnreadableReplyError):
    def __init__(self) -> None:
        super().__init__("the row holds two different answers, in `response` and under `sample`")


def read_row(
    row: Json, *, needs_steps: bool = True, conversation: list[Message] | None = None
) -> Reply | None:
    """Read the reply that a row holds, if it holds one. Raises `UnreadableReplyError`.

    Unless a grader `needs_steps`, unreadable ones do no harm beside an answer that is text.
    `conversation` is the row's `messages`, if they have been read already.
    """
    sample = {name: value for name, value in sample_of(row).items() if value is not None}
    text = _text_of(row, sample)
    require_finished(sample)
    try:
        return _with_steps(text, row, sample, conversation)
    except UnreadableReplyError as error:
        if needs_steps or text is None or isinstance(error, UnfinishedReplyError):
            raise
        return Reply.of(text, fields=_other_fields(sample))


def readable_reply(row: Json, *, needs_steps: bool = False) -> Reply | None:
    """Return the reply that a row holds, or None if it has none that can be read."""
    try:
        return read_row(row, needs_steps=needs_steps)
    except UnreadableReplyError:
        return None


def read_sample(row: Json, *, needs_steps: bool = True) -> Reply | None:
    """Read only the reply under `sample`. A `response` beside it may be the dataset's own."""
    under_sample = {name: value for name, value in row.items() if is_under_sample(name)}
    return read_row(under_sample, needs_steps=needs_steps) if under_sample else None


def refuse_two_answers(row: Json) -> None:
    """Raise `TwoAnswersError` if the messages under `sample` do not say what `response` does.

    In an export, `response` may be the reference.
    """
    if isinstance(answer := row.get(ANSWER), str):
        reply = read_sample(row, needs_steps=False)
        if reply and reply.text and answer.strip() not in reply.text:
            raise TwoAnswersError


def sample_of(row: Json) -> Json:
    """Return what a row has under `sample`, as an object or in columns such as `sample.PART`."""
    flat = _flat_sample(row)
    return flat | row["sample"] if isinstance(row.get("sample"), dict) else flat


def holds_steps(row: Json) -> bool:
    """Whether a row stores more of its reply than words."""
    if row.get(ITEMS) or sample_of(row).get(ITEMS):
        return True
    said = row.get("messages")
    return messages.is_conversation(said) and not messages.is_plain_chat(row["messages"])


def bear_on_reply(columns: Set[str]) -> bool:
    """Whether `read_row` looks at any of these columns."""
    return not (is_plain(columns) and columns.isdisjoint((ANSWER, "query")))


def is_plain(columns: Set[str]) -> bool:
    """Whether rows with these columns can hold a reply only in `response`."""
    return columns.isdisjoint(_NOT_PLAIN) and not any(map(is_under_sample, columns))


def without_reply(row: Json) -> Json:
    """Return the row less any reply that it holds."""
    bare = {
        name: value
        for name, value in row.items()
        if name == TOOLS or not (name in REPLY_COLUMNS or is_under_sample(name))
    }
    if isinstance(bare.get("messages"), list):
        bare["messages"] = messages.without_last_answer(bare["messages"])
    return bare


def in_plain_columns(row: Json, answer: str | None) -> Json:
    """Return a saved row as a dataset would hold it. `answer` is its target's, if it had one."""
    sample = sample_of(row)
    plain = {name: value for name, value in row.items() if not is_under_sample(name)}
    plain |= {name: sample[name] for name in (ITEMS, CALLS, TOOLS) if name in sample}
    if own := {k: v for k, v in sample.items() if k not in (*SAMPLE_FIELDS, CONTEXT)}:
        # One object keeps their types, which no schema declares, even in a table's cell.
        plain["sample"] = own
    text = sample.get(TEXT) if answer is None else answer
    return plain if text is None else plain | {ANSWER: text}


def _flat_sample(row: Json) -> Json:
    return {k.removeprefix("sample."): v for k, v in row.items() if k.startswith("sample.")}


def _text_of(row: Json, sample: Json) -> str | None:
    texts = (sample.get(TEXT), row.get(f"sample.{TEXT}"), row.get(ANSWER))
    said = {each for each in texts if isinstance(each, str)}
    if len(said) > 1:
        raise TwoAnswersError
    if said:
        return said.pop()
    return text if isinstance(text := row.get(TEXT), str) else None


def _other_fields(sample: Json) -> Json:
    return {name: value for name, value in sample.items() if name not in (TEXT, ITEMS, CALLS)}


def _with_steps(
    text: str | None, row: Json, sample: Json, conversation: list[Message] | None
) -> Reply | None:
    messages.refuse_unseen_calls(sample.get(CALLS_UNSEEN))
    fields = _other_fields(sample)
    accounts, not_messages = _lists_of_steps(row, sample)
    unread = {k: v for k, v in fields.items() if k not in _STEP_PARTS} | not_messages
    if isinstance(row.get("messages"), list):
        whole = messages.accounted(conversation or read_messages(row["messages"]), "`messages`")
        if steps := _steps_of_last_turn(whole, text):
            accounts.append(steps)
    if (text is not None or accounts) and (steps := _steps_in_query(_unquoted(row.get("query")))):
        accounts = [*(accounts or [[]]), steps]
    if isinstance(sample.get(CALLS), str):
        unread[CALLS] = sample[CALLS]
    calls = [each for each in (sample.get(CALLS), row.get(CALLS)) if type(each) in (list, dict)]
    if text is None and not accounts and not calls:
        return None
    if len(calls) == 2 and calls[0] != calls[1]:
        accounts = [*(accounts or [[]]), read_calls(listed(calls[1]))]
    reply = Reply.of_steps(text, accounts, listed(calls[0]) if calls else None, fields)
    refuse_unread_calls(unread, reply)
    if isinstance(row.get("sample"), dict):
        # The object's parts hide the columns of the same names, which may hold other calls.
        hidden = {k: v for k, v in _flat_sample(row).items() if v != sample.get(k)}
        refuse_unread_calls(hidden, reply)
    return reply


def _lists_of_steps(row: Json, sample: Json) -> tuple[list[list[Message]], Json]:
    """Read each place that may list the reply's messages. Also return those that hold none."""
    places = {f"sample.{key}": sample[key] for key in _STEP_PARTS if key in sample}
    places |= {name: _unquoted(row[name]) for name in (ITEMS, ANSWER) if row.get(name)}
    accounts, not_messages, last_read = [], {}, None
    for name, value in places.items():
        if value == last_read:
            # A saved row has a copy of its reply in each place that a grader reads.
            continue
        is_named = name.endswith(ITEMS) and value and isinstance(value, list)
        if is_named or messages.is_conversation(value):
            accounts.append(messages.accounted(read_messages(value), f"`{name}`"))
            messages.refuse_unseen_calls(messages.calls_unseen(accounts[-1]))
            last_read = value
        elif name != ANSWER or not isinstance(value, str):
            not_messages[name] = value
    return accounts, not_messages


def _unquoted(value: Any) -> Any:
    """Return the messages of a JSON text if they hold calls, as a span's attribute may."""
    if type(value) is str and value.startswith("[") and '"role"' in value:
        with suppress(orjson.JSONDecodeError):
            if messages.uses_tools(parsed := orjson.loads(value)):
                return parsed
    return value


def _steps_of_last_turn(conversation: list[Message], text: str | None) -> list[Message]:
    """Return what was done for the last question. The answer may be a column's `text`."""
    turns = list(messages.turns_of(conversation))
    steps = turns.pop().steps if turns else []
    while steps and turns and not turns[-1].answer:
        # The user spoke again when the assistant had only made calls.
        steps = turns.pop().steps + steps
    if text is not None and text not in (messages.said_in(steps) or ""):
        return messages.without_words(steps)
    return steps


def _steps_in_query(query: Any) -> list[Message]:
    """Return the calls after the question, if `query` is all that a model's last step was given."""
    if not messages.is_conversation(query):
        return []
    steps = _steps_of_last_turn(messages.accounted(read_messages(query), "`query`"), None)
    return messages.without_words(steps) if messages.has_tools(steps) else []
