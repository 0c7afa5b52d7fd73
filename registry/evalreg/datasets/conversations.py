"""Turning a row's `messages` into a query and an answer, for evaluators that take one turn."""

from collections.abc import Set
from itertools import takewhile
from typing import Any

from evalreg.datasets import cells
from evalreg.datasets.batch import AmbiguousRowError, Batch
from evalreg.datasets.row_ids import as_identified
from evalreg.datasets.shape import Shape
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.json_values import as_text
from evalreg.reply import ANSWER, Reply, UnreadableReplyError, messages
from evalreg.reply.history import as_request, is_in_another_form
from evalreg.reply.last_results import answer_of, with_answer
from evalreg.reply.messages import Turn
from evalreg.reply.parts import Message, UnfinishedReplyError, UnseenCallsError, first
from evalreg.reply.places import (
    CALLS,
    CALLS_UNSEEN,
    CONTEXT,
    FINAL_OUTPUTS,
    HISTORY,
    ITEMS,
    TOOLS,
    is_under_sample,
)
from evalreg.reply.reading import read_messages
from evalreg.reply.stored import (
    TwoAnswersError,
    read_row,
    refuse_two_answers,
    sample_of,
    without_reply,
)

_OF_WHOLE_CONVERSATION = ("messages", "$schema", "query")
_HINTS = {
    TwoAnswersError: 'rename the one not to grade, as in `[columns] earlier = "response"`',
    UnfinishedReplyError: "remove the row, or allow it as an error with `max_errors`",
    UnseenCallsError: "record the agent's calls too, or leave out the criteria that read them",
    UnreadableReplyError: "take it out of the row, or give `response` and `tool_calls` instead",
}


def holds_conversations(columns: Set[str], shape: Shape) -> bool:
    """Whether rows with these columns need `split`."""
    return "messages" in columns or (
        "conversation" in columns and "conversation" not in shape.types
    )


def split(row: Json, shape: Shape) -> tuple[list[Json], list[Message]]:
    """Return the rows to grade for a row that may hold a conversation, and its messages as read."""
    if "conversation" not in shape.types:
        row = _unwrapped(row)
    if not isinstance(row.get("messages"), list) and not _parse_messages(row, shape):
        return [row], []
    each_turn = _splits_turns(row, shape)
    read = read_messages(row["messages"])
    is_source = each_turn or (shape.wants_turn and _needs_messages(row, shape))
    if each_turn or (not shape.has_target and (is_source or shape.judges_messages)):
        messages.accounted(read, "`messages`")
    if shape.wants_tool_calls and _lacks_calls(row, shape):
        messages.refuse_unseen_calls(messages.calls_unseen(read, every_turn=each_turn))
    if shape.needs_tool_calls and not shape.has_target:
        messages.refuse_unseen_calls(row.get(CALLS_UNSEEN))
    if messages.is_foreign(read):
        if not is_source:
            return ([row | _asked(row)], []) if shape.has_target else ([row], read)
        read = _rewrite_as_chat(row, read, shape)
    if not shape.has_target and (shape.judges_conversation or each_turn):
        read += _append_answer(row, read)
    if shape.turns == "play":
        made = _turns_to_play(row, read)
    elif each_turn:
        made = _each_turn(row, read, shape)
    else:
        made = [_last_turn(row, read, shape) if shape.wants_turn else row]
    if shape.has_target:
        # What the conversation answered is no column of the file's, so nothing can refer to it.
        own = _own_reply(row, each_turn)
        return [without_reply(each) | own | _asked(each) for each in made], []
    return made, read


def _splits_turns(row: Json, shape: Shape) -> bool:
    """Whether each turn becomes a row. It is the default for what `AdversarialSimulator` wrote."""
    return shape.turns in ("each", "play") or (not shape.turns and "template_parameters" in row)


def holds_replies(columns: Set[str], batch: Batch, shape: Shape) -> bool:
    """Whether these rows may store a reply as more than text."""
    if ITEMS in columns or any(map(is_under_sample, columns)):
        return True
    has_calls = CALLS in columns and shape.wants_tool_calls
    if not shape.has_target and (has_calls or "messages" in columns):
        return True
    return list in batch.value_types and list in {type(row.get(ANSWER)) for row in batch.rows}


def without_saved_reply(row: Json) -> Json:
    """Return a row to ask a target about. One that a run saved loses its reply."""
    return without_reply(row) if sample_of(row) else row


def read_reply(row: Json, conversation: list[Message], shape: Shape) -> Reply | None:
    """Check a row's stored reply, and return it if all of it had to be read for that."""
    # Code that reads only `messages` sees them as they are, in whatever form.
    reads_reply = shape.wants_turn or shape.wants_tool_calls or shape.judges_messages
    held = row if reads_reply else {name: row[name] for name in row if name != "messages"}
    reply = read_row(held, needs_steps=shape.wants_tool_calls, conversation=conversation)
    refuse_two_answers(row)
    # Unlike the other parts, the tools that were on offer count towards the row's id.
    tools = sample_of(row).get(TOOLS)
    if tools is not None and row.get(TOOLS) is None:
        row[TOOLS] = tools
    return reply if reads_reply or "messages" not in row else None


def in_cell(column: str, cell: str) -> Any:
    """Return the messages that a table's `response` or `conversation` holds, or else the cell."""
    if not cell.startswith(("[", "{")):
        return cell
    match column, value := cells.structured(cell):
        case "conversation", {"messages": list()}:
            return value
        case _ if column == ANSWER and messages.is_conversation(value):
            return value if messages.last_answer(read_messages(value)) else cell
    return cell


def with_usable_history(row: Json) -> Json:
    """Return the row, unless it has earlier turns that its target would never be given."""
    given = row.get(HISTORY)
    if is_in_another_form(cells.structured(given) if isinstance(given, str) else given):
        raise AmbiguousRowError(
            f"`{HISTORY}` is no list of messages, so it cannot be sent as the earlier turns",
            'write it as `[{"role": "user", "content": "…"}, …]`, put `{{item.history}}` in the'
            ' target\'s `input`, or give it another name, as in `[columns] notes = "history"`',
        )
    return row


def refuse_blank_beside_answer(row: Json) -> None:
    """Refuse a table's empty `response` beside an answer. It may be empty, or have been null."""
    is_blank = row.get(ANSWER) == "" and isinstance(row.get("messages"), list)
    if is_blank and messages.said_last(row["messages"]):
        raise AmbiguousRowError(
            "`response` is empty, and `messages` ends with an answer",
            "fill it in, remove the column, or save the rows as JSONL",
        )


def row_problem(error: AmbiguousRowError | UnreadableReplyError) -> Problem:
    """Return why a row cannot be shaped."""
    if isinstance(error, UnreadableReplyError):
        return Problem("E604", str(error), _HINTS[type(error)])
    return Problem("E604", *error.args)


def _parse_messages(row: Json, shape: Shape) -> bool:
    """Read `messages` that are JSON text, if they are needed. Returns whether they are a list."""
    if not (given := row.get("messages")) or not _needs_messages(row, shape):
        return False
    if isinstance(given, str) and messages.is_conversation(parsed := cells.structured(given)):
        row["messages"] = parsed
        return True
    if shape.wants_tool_calls and _lacks_calls(row, shape):
        raise UnreadableReplyError("`messages` is no list, so its tool calls cannot be read")
    return False


def _rewrite_as_chat(row: Json, read: list[Message], shape: Shape) -> list[Message]:
    """Put a framework's messages into the chat form, so that no answer counts towards an id."""
    if not shape.has_target:
        # The chat form has no place for the mark of an unfinished answer.
        turns = list(messages.turns_of(read))
        for turn in turns if shape.turns == "each" else turns[-1:]:
            Reply.of_steps(None, [turn.steps])
        # Nor has it one for the marks of a last result.
        start = len(read) - len(list(takewhile(lambda each: each.role != "user", reversed(read))))
        given = _final_output(row).get(ANSWER, row.get(ANSWER))
        read = read[:start] + with_answer(read[start:], given if isinstance(given, str) else None)
    row["messages"] = as_request(read) if shape.has_target else messages.chat_messages(read)
    return read_messages(row["messages"])


def _lacks_calls(row: Json, shape: Shape) -> bool:
    return not shape.has_target and row.get(CALLS) is None and row.get(ITEMS) is None


def _needs_messages(row: Json, shape: Shape) -> bool:
    """Whether the question, or a part of the reply that is graded, is only in `messages`."""
    if row.get("query") is None and (shape.has_target or shape.needs_query):
        return True
    lacks_answer = row.get(ANSWER) is None and not shape.has_target
    return lacks_answer or (shape.wants_tool_calls and _lacks_calls(row, shape))


def _asked(row: Json) -> Json:
    return {"messages": as_identified(row["messages"])} if "messages" in row else {}


def _own_reply(row: Json, each_turn: bool) -> Json:
    bare = without_reply(row)
    return {} if each_turn else {name: value for name, value in row.items() if name not in bare}


def _unwrapped(row: Json) -> Json:
    """Remove the wrapper `{"conversation": {"messages": …}}` of `azure-ai-evaluation`."""
    match row.get("conversation"):
        case {"messages": list()} if row.keys().isdisjoint(("messages", ANSWER)):
            return {**row["conversation"]} | {
                name: row[name] for name in row if name != "conversation"
            }
    return row


def _append_answer(row: Json, read: list[Message]) -> list[Message]:
    """If `messages` is only the history that `response` answers, add that and return it."""
    answer = row.get(ANSWER)
    if not read or messages.said_in(messages.last_answer(read)):
        return []
    if isinstance(answer, str):
        answer = [{"role": "assistant", "content": answer}]
    if not answer or not messages.is_conversation(answer):
        return []
    row["messages"] = [*row["messages"], *answer]
    return messages.accounted(read_messages(answer), f"`{ANSWER}`")


def _last_turn(row: Json, read: list[Message], shape: Shape) -> Json:
    """Return the row with its last turn as columns. Columns that it already has are kept."""
    turns = list(messages.turns_of(read)) or [Turn()]
    own = {name: row[name] for name in row if name != "messages"}
    has_own_answer = not shape.has_target and read_row(own, needs_steps=False) is not None
    answers = sum(bool(turn.steps) for turn in turns)
    if answers > 1 and shape.grades_one_answer and not (shape.turns or has_own_answer):
        raise AmbiguousRowError(
            "`messages` holds several answers, and a criterion grades only one",
            'set `turns = "each"` in the suite to grade them all, or `turns = "last"`',
        )
    columns = _columns_of(turns[-1], shape) | _final_output(row)
    if shape.wants_history:
        columns |= _history_of(turns[-1], read)
    if has_own_answer:
        columns.pop(ANSWER, None)
    return columns | {name: row[name] for name in row if row[name] is not None or name != ANSWER}


def _each_turn(row: Json, read: list[Message], shape: Shape) -> list[Json]:
    """Return a row per turn, so that a bad reply early in a conversation is graded too."""
    turns = list(messages.turns_of(read)) or [Turn()]
    own = row.get(ANSWER)
    if isinstance(own, str) and not shape.has_target and not _is_answer_of(turns[-1], own):
        raise AmbiguousRowError(
            '`response` is not the last answer in `messages`, so `turns = "each"` would drop it',
            'remove or rename `response`, or set `turns = "last"` to grade it',
        )
    made = []
    for number, turn in enumerate(turns, 1):
        if shape.has_target and turn.asked_at is None and turn is not turns[-1]:
            # A greeting answers nothing, so it is only history.
            continue
        columns = _turn_row(row, _columns_of(turn, shape), number)
        if shape.has_target:
            columns |= _history_of(turn, read)
        if turn.steps and not shape.has_target:
            reply = Reply.of_steps(None, [turn.steps])
            if messages.has_tools(turn.steps):
                columns[ITEMS] = reply.items
            if shape.wants_tool_calls:
                columns[CALLS] = reply.tool_calls
        made.append(columns)
    # What stands beside the conversation belongs to its last answer.
    last = made[-1]
    last |= _final_output(row) | {name: row[name] for name in (CALLS, ITEMS) if row.get(name)}
    if row.get(ITEMS) and shape.wants_tool_calls and not shape.has_target:
        beside = {"messages": row["messages"], ITEMS: row[ITEMS], CALLS: row.get(CALLS)}
        last[CALLS] = (read_row(beside) or Reply.of()).tool_calls
    return made


def _turns_to_play(row: Json, read: list[Message]) -> list[Json]:
    """Return a row for each user message. The answers in its `history` are yet to be given."""
    if not any(each.role == "user" for each in read):
        raise AmbiguousRowError("`messages` has no user message to play", "add one")
    script = as_request([each for each in read if not each.is_answer])
    asked = (place for place, each in enumerate(script) if each["role"] == "user")
    questions = (
        {"query": messages.text_of(script[place]["content"]) or "", HISTORY: script[: place + 1]}
        for place in asked
    )
    return [_turn_row(row, each, number) for number, each in enumerate(questions, 1)]


def _turn_row(row: Json, columns: Json, number: int) -> Json:
    shared = {name: value for name, value in row.items() if name not in _OF_WHOLE_CONVERSATION}
    own_id = {"id": f"{row['id']}#{number}"} if "id" in row else {}
    return without_reply(shared) | columns | {"turn": number} | own_id


def _history_of(turn: Turn, read: list[Message]) -> Json:
    """Return the conversation up to a turn's question as a column, if anything precedes that."""
    return {HISTORY: as_request(read[: turn.asked_at + 1])} if turn.asked_at else {}


def _final_output(row: Json) -> Json:
    """Return, as the answer, any final output that a framework's saved state names."""
    final = first(row, *FINAL_OUTPUTS)
    return {} if final is None else {ANSWER: as_text(final)}


def _is_answer_of(turn: Turn, answer: str) -> bool:
    """Whether `answer` is all that the assistant said in the turn, or how it closed."""
    return f"\n\n{(answer_of(turn) or '').strip()}".endswith(f"\n\n{answer.strip()}")


def _columns_of(turn: Turn, shape: Shape) -> Json:
    # A column counts towards the row's id, so passages become one only if something reads them.
    is_read = CONTEXT in shape.types or CONTEXT in shape.code_columns
    contexts = [each for each in turn.contexts if isinstance(each, (str, list) if is_read else str)]
    columns = {
        "query": turn.query,
        ANSWER: answer_of(turn),
        CONTEXT: contexts[-1] if contexts else None,
    }
    return {name: value for name, value in columns.items() if value is not None}
