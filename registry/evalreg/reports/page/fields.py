"""A saved row, split into its inputs and its answer, with conversations as turns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from evalreg.foundation.definition import Json
from evalreg.foundation.json_values import as_text
from evalreg.foundation.text import shorten
from evalreg.reply import ANSWER, Reply, messages
from evalreg.reply.places import CALLS, ITEMS, TEXT, is_under_sample
from evalreg.reply.stored import is_plain, readable_reply
from evalreg.reply.views import JUDGES_COPIES
from evalreg.reports.page.model import Field, PageTurn

#: Further columns are shown together, as one JSON object.
MAX_COLUMNS = 50


class SplitRow:
    """A line of `rows.jsonl`. It can hold its answer in several places, and this has it once."""

    _reply: Reply | None
    _text: str | None

    def __init__(self, columns: Json, recorded: str | None) -> None:
        """`recorded` is the answer in the row's record, if that has one."""
        if recorded == as_text(columns.get(ANSWER)):
            recorded = None
        self.columns = columns
        stored = columns.get(ANSWER)
        if recorded is None and isinstance(stored, str) and is_plain(columns.keys()):
            self._reply, self._text = None, stored
            return
        self._reply, self._text = _reply_in(columns, recorded), recorded
        # An answer such as a number or an object is no reply's text.
        is_data = not (isinstance(stored, str | None) or messages.is_conversation(stored))
        if self._reply and recorded is None and not is_data:
            self._text = self._reply.text

    @property
    def answer(self) -> Field | None:
        if self._text is not None:
            return Field(ANSWER, self._text)
        value = self.columns.get(ANSWER)
        return None if value is None else field_of(ANSWER, value)

    @property
    def reply_fields(self) -> list[Field]:
        """The steps that led to the answer, and the reply's other parts."""
        if self._reply is None:
            return []
        items = self._reply.items
        steps = Field(ITEMS, as_text(items), True, [*_turns(items)]) if self._has_steps else None
        if steps and steps.turns and steps.turns[-1] == PageTurn("assistant", self._text or ""):
            steps = replace(steps, turns=steps.turns[:-1])
        others = [
            field_of(f"sample.{name}", value)
            for name, value in self._reply.fields.items()
            if value not in ([], self.columns.get(name))
        ]
        return [steps, *others] if steps else others

    def inputs(self, first: Sequence[str] = ()) -> list[Field]:
        """Return the other columns. The question leads, and none of `first` is left out."""
        names = [name for name in self.columns if not self._is_shown_elsewhere(name)]
        lead = min(names, key=self._rank_as_lead, default=None)
        names.sort(key=lambda name: (name != lead, name not in first))
        fields = [self._input(name) for name in names[:MAX_COLUMNS]]
        if rest := {name: self.columns[name] for name in names[MAX_COLUMNS:]}:
            fields.append(field_of("other columns", rest))
        return fields

    @property
    def _has_steps(self) -> bool:
        reply = self._reply
        return reply is not None and (len(reply.items) > 1 or bool(reply.tool_calls))

    def _is_shown_elsewhere(self, name: str) -> bool:
        value = self.columns[name]
        if name in JUDGES_COPIES or (name == ANSWER and self._text is None):
            return True
        if name in (ANSWER, TEXT):
            return value == self._text or (name == ANSWER and self._holds_the_answer(value))
        if name in (ITEMS, CALLS):
            return self._has_steps or self._holds_the_answer(value)
        is_reply = is_under_sample(name) and (name != "sample" or isinstance(value, dict))
        return is_reply and self._reply is not None

    def _holds_the_answer(self, value: Any) -> bool:
        if not messages.is_conversation(value):
            return False
        return (messages.said_last(value) or "") == self._text

    def _rank_as_lead(self, name: str) -> tuple[bool, bool, bool]:
        return name != "query", name != "messages", name in ("id", "sample")

    def _input(self, name: str) -> Field:
        value = self.columns[name]
        field = field_of(name, value)
        if name == "messages" and self._holds_the_answer(value):
            return replace(field, turns=_turns_in(messages.without_last_answer(value)))
        return field


def field_of(name: str, value: Any) -> Field:
    name = shorten(name)
    if isinstance(value, str):
        return Field(name, value)
    turns = _turns_in(value) if messages.is_conversation(value) else None
    return Field(name, as_text(value), True, turns)


def _reply_in(columns: Json, recorded: str | None) -> Reply | None:
    # Beside a target's answer, `response` may be the dataset's own.
    row = columns if recorded is None else {k: v for k, v in columns.items() if k != ANSWER}
    return readable_reply(row, needs_steps=True)


def _turns_in(conversation: list[Any]) -> list[PageTurn]:
    return list(_turns(messages.foundry_messages(conversation)))


def _turns(foundry_messages: list[Json]) -> Iterator[PageTurn]:
    tools: dict[str, str] = {}
    for message in foundry_messages:
        role, content = shorten(str(message.get("role")), 20), message.get("content")
        for part in content if isinstance(content, list) else [content]:
            match part:
                case {"type": "tool_call", "tool_call_id": call, "name": name, "arguments": given}:
                    tools[str(call)] = str(name)
                    yield PageTurn("call", as_text(given), str(name))
                case {"type": "tool_result", "tool_result": result}:
                    name = tools.get(str(message.get("tool_call_id")), "")
                    yield PageTurn("result", as_text(result), name)
                case _:
                    yield PageTurn(role, messages.text_of([part]) or as_text(part))
