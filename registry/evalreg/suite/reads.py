"""What a code evaluator reads of a row and of a reply. Only its code tells, so no lockfile can."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum

from evalreg.foundation.definition import Definition
from evalreg.reply.places import (
    ANSWER,
    CALL_TYPE,
    CALLS,
    CONTEXT,
    SAMPLE_FIELDS,
    STEPS,
    TEXT,
    part_in,
)
from evalreg.source.adapter import HEADER
from evalreg.source.bundle_files import program_in
from evalreg.source.reads import CodeReads, Key, code_reads

#: What graders for several frameworks try in `sample`, beside a place that does hold the text.
_OTHER_NAMES_OF_TEXT = frozenset(
    {ANSWER, "output", "outputs", "text", "content", "answer", "completion", "choices"}
)


class Place(Enum):
    """Where code looks for a part of the reply, such as its tool calls."""

    COLUMN = 'item["tool_calls"]'
    NESTED = 'item["sample"]["tool_calls"]'
    FLAT = 'item["sample.tool_calls"]'
    ARGUMENT = 'sample["tool_calls"]'


@dataclass(frozen=True)
class Reads:
    """The `columns` that code names, and the `parts` of a reply, each with its places.

    Our adapter copies each of `SAMPLE_FIELDS` to every place. Other code gets no such help.
    """

    columns: frozenset[str]
    parts: Mapping[str, frozenset[Place]]
    has_adapter: bool
    #: Whether every use of the row could be followed, so that it reads nothing else.
    is_whole: bool = False
    #: Whether it reads `messages` for the calls in them.
    has_calls_in_messages: bool = False


def reads_of(definition: Definition) -> Reads:
    code, declared = definition.body["code_text"], definition.contract.columns
    found, has_adapter = code_reads(code), code.startswith(HEADER)
    keys = found.keys | set(_guessed_keys(found))
    columns = frozenset(key[1] for key in keys if len(key) == 2 and key[0] == "item")
    parts: dict[str, set[Place]] = defaultdict(set)
    for key in keys:
        match key:
            case ("sample", part):
                parts[part].add(Place.ARGUMENT)
            case ("item", "sample", part):
                parts[part].add(Place.NESTED)
            case ("item", column) if held := part_in(column):
                parts[held].add(Place.FLAT if column.startswith("sample.") else Place.COLUMN)
    if TEXT in parts:
        for name in _OTHER_NAMES_OF_TEXT:
            parts.pop(name, None)
    for name in (parts.keys() & columns & declared.keys()) - {*SAMPLE_FIELDS, CONTEXT}:
        # It falls back to a column of its own.
        del parts[name]
    places = {part: frozenset(each) for part, each in parts.items()}
    is_whole = bool(keys) and not found.lost
    return Reads(
        columns, places, has_adapter, is_whole, "messages" in columns and _names_calls(code)
    )


def _names_calls(code: str) -> bool:
    """Code that searches a message's words and its calls alike has a meaning without the calls."""
    constants = (e for module in program_in(code).modules for e in module.scopes.all(ast.Constant))
    words = {each.value for each in constants}
    return CALL_TYPE in words or (CALLS in words and "content" not in words)


def _guessed_keys(found: CodeReads) -> Iterator[Key]:
    """Yield each part of the reply that the code mentions, if a value could not be followed."""
    # The code may build a key from a piece of it, as in `item["tool_" + kind]`.
    ends = [text for text in found.texts if len(text) > 3 and "_" in (text[0], text[-1])]
    built = {p for p in STEPS for end in ends if p.startswith(end) or p.endswith(end)}
    texts = found.texts | built
    parts = texts & {*SAMPLE_FIELDS, CONTEXT}
    for holder in found.lost:
        if holder != ("item",):
            yield from ((*holder, part) for part in parts)
            continue
        columns = (text for text in texts if part_in(text) or text == "messages")
        yield from (
            ("item", column) for column in columns if column.replace(".", "").isidentifier()
        )
        if "sample" in found.texts:
            yield from (("item", "sample", part) for part in parts)
