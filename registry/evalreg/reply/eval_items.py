"""What Agent Framework hands to an evaluator, as a row."""

from evalreg.foundation.definition import Json
from evalreg.reply import messages
from evalreg.reply.parts import Message
from evalreg.reply.places import ANSWER, CONTEXT, ITEMS, TOOLS
from evalreg.reply.reading import read_messages
from evalreg.reply.returned import as_data

#: The fields of its `EvalItem` that a function may ask for, by naming them as parameters.
ITEM_FIELDS = (
    "query",
    ANSWER,
    "conversation",
    CONTEXT,
    "tools",
    "expected_output",
    "expected_tool_calls",
)


def is_eval_item(fields: Json) -> bool:
    given = fields.get("conversation")
    return isinstance(given, list) and any(hasattr(each, "contents") for each in given)


def row_of_eval_item(fields: Json) -> Json:
    """Return the row. Its answer is what the framework chose to grade: one turn or several."""
    conversation = as_data(fields["conversation"])
    read = read_messages(conversation)
    steps: list[Message] = []
    for turn in reversed(list(messages.turns_of(read))):
        steps[:0] = turn.steps
        if _letters(messages.said_in(steps)) == _letters(fields.get(ANSWER)):
            break
    tools = (tool for tool in fields.get("tools") or () if hasattr(tool, "to_json_schema_spec"))
    row = {
        "query": fields.get("query"),
        ANSWER: messages.said_in(steps) or "",
        ITEMS: list({id(each.item): each.item for each in steps}.values()),
        "messages": messages.chat_messages(read),
        CONTEXT: fields.get(CONTEXT),
        TOOLS: [tool.to_json_schema_spec() for tool in tools] or None,
        "ground_truth": fields.get("expected_output") or None,
        "expected_tool_calls": as_data(fields.get("expected_tool_calls")) or None,
    }
    return {name: value for name, value in row.items() if value is not None}


def _letters(text: str | None) -> str:
    """Return a text with no spaces, since the framework joins messages with one."""
    return "".join((text or "").split())
