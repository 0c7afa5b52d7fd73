"""Putting a reply into a row, in each place and form in which the run's evaluators take it."""

from collections.abc import Collection, Mapping, Set
from dataclasses import dataclass, field
from itertools import chain, repeat
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.reply import messages
from evalreg.reply.foundry_form import chat_items, foundry_tools
from evalreg.reply.model import Reply
from evalreg.reply.passages import joined_passages, without_metadata
from evalreg.reply.places import ANSWER, CALLS, CONTEXT, TEXT, TOOLS, part_in
from evalreg.reply.stored import is_plain, without_reply

#: The inputs that built-in evaluators take only in Foundry's form.
FOUNDRY_FORMS = ("messages", CALLS, TOOLS, "query", ANSWER)
#: Starts the name of a second column, for a judge, if code reads the first as it was given.
FOUNDRY_PREFIX = "foundry_"
JUDGES_COPIES = frozenset(FOUNDRY_PREFIX + name for name in FOUNDRY_FORMS)


@dataclass(frozen=True)
class Views:
    """What the evaluators of one run take of a reply. A row gets these and no more."""

    #: Such as `tool_calls`, `sample.output_text` or `messages`.
    columns: Set[str] = frozenset()
    #: The parts that stand in the object `sample`.
    under_sample: Set[str] = frozenset()
    #: The JSON types that every reader of `response` and of `context` accepts.
    types: Mapping[str, Collection[str]] = field(default_factory=dict)
    #: For each column that a judge takes in Foundry's form, the column that gets that form.
    converted: Mapping[str, str] = field(default_factory=dict)
    #: The stored columns that a mapping takes as a reference. A new reply leaves them alone.
    references: Set[str] = frozenset()

    def would_change(self, rows: list[Json]) -> bool:
        """Whether `with_stored_reply` has anything to do. Plain text mostly needs nothing."""
        if self.under_sample or self.columns - {ANSWER, CONTEXT}:
            return True
        if not is_plain(set().union(*rows)) or "string" not in self.types.get(ANSWER, ["string"]):
            return True
        columns = {ANSWER, *self.columns, *self.converted}
        values = (map(dict.get, rows, repeat(column)) for column in columns)
        return not {list, dict}.isdisjoint(map(type, chain.from_iterable(values)))

    def with_stored_reply(self, row: Json, reply: Reply | None) -> Json:
        """Return the row with the views of the `reply` that it holds."""
        if reply is None:
            return row
        filled = dict(row)
        wants_answer = ANSWER in self.columns or ("messages" not in row and TEXT in reply.parts)
        if wants_answer and isinstance(row.get(ANSWER), str | list | None):
            filled[ANSWER] = self._answer(reply, row.get(ANSWER))
        if reply.context is not None:
            filled[CONTEXT] = reply.context
        return self._complete(filled, reply, self.under_sample)

    def with_new_reply(self, row: Json, asked: list[Json], reply: Reply) -> Json:
        """Return the row with a target's reply, in place of any that it held."""
        filled = without_reply(row) | {ANSWER: self._answer(reply, None)}
        if reply.context is not None:
            filled[CONTEXT] = reply.context
        elif CONTEXT in reply.fields and filled.get(CONTEXT):
            # It says that it retrieved nothing, so the stored passages are not what it used.
            filled[CONTEXT] = type(filled[CONTEXT])()
        if "messages" in self.columns or isinstance(row.get("messages"), list):
            history = filled["messages"] if isinstance(filled.get("messages"), list) else asked
            filled["messages"] = [*history, *chat_items(_own_items(reply))]
        filled = self._complete(filled, reply, self.under_sample | reply.parts | {TEXT})
        return filled | {name: row[name] for name in self.references if name in row}

    def _answer(self, reply: Reply, stored: Any) -> Any:
        types = self.types.get(ANSWER, ())
        if isinstance(stored, list) and ("array" in types or not messages.is_conversation(stored)):
            return stored
        return reply.items if "array" in types and "string" not in types else reply.text

    def _complete(self, row: Json, reply: Reply, under_sample: Set[str]) -> Json:
        if isinstance(row.get(CONTEXT), list | dict):
            takes_text = [*self.types.get(CONTEXT, ())] == ["string"]
            row[CONTEXT] = (joined_passages if takes_text else without_metadata)(row[CONTEXT])
        parts = reply.sample() | {CONTEXT: row.get(CONTEXT)}
        parts[TOOLS] = parts[TOOLS] or row.get(TOOLS) or []
        for column in self.columns - {ANSWER, CONTEXT}:
            value = parts.get(part_in(column) or column)
            is_own_text = column in (TEXT, CALLS) and isinstance(row.get(column), str | dict)
            if column != "messages" and value is not None and not is_own_text:
                row[column] = value
        for column, into in self.converted.items():
            if (value := row.get(column, parts.get(column))) is not None:
                row[into] = _foundry_form(column, value, reply)
                if into == column and column in parts:
                    parts[column] = row[into]
        if under_sample and isinstance(row.get("sample", {}), dict | None):
            given = {
                name: parts[name] for name in sorted(under_sample) if parts.get(name) is not None
            }
            row["sample"] = (row.get("sample") or {}) | given
        return row


def _own_items(reply: Reply) -> list[Json]:
    """Return what the agent said and did. A hosted agent's items start with its instructions."""
    return [each for each in reply.items if each.get("role") in ("assistant", "tool")]


def _foundry_form(column: str, value: Any, reply: Reply) -> Any:
    if column == TOOLS:
        return foundry_tools(value)
    if not isinstance(value, list):
        return value
    if column == CALLS:
        contents = (each["content"] for each in reply.items if each["role"] == "assistant")
        return [part for each in contents for part in each if part.get("type") == "tool_call"]
    if column == "messages" and reply.tool_calls:
        history = messages.foundry_messages(messages.without_last_answer(value))
        return history + _own_items(reply)
    is_as_given = not messages.is_conversation(value) or messages.is_plain_chat(value)
    return value if is_as_given else messages.foundry_messages(value)
