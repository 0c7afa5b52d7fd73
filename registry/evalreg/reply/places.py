"""The names under which the parts of a reply stand in a row."""

#: The column that holds the answer under test in a dataset run.
ANSWER = "response"
#: The parts of a reply, as `{{sample.PART}}` names them.
TEXT, ITEMS, CALLS, TOOLS = "output_text", "output_items", "tool_calls", "tool_definitions"
CONTEXT = "context"
#: The parts that tell what was done.
STEPS = frozenset({CALLS, ITEMS})
#: The `type` of a call, as a grader gets it.
CALL_TYPE = "tool_call"
#: Where a framework names the output that its run ended with.
FINAL_OUTPUTS = ("structured_response", "final_output")
#: The mark of a reply whose framework has left calls out of it. Its value says which.
CALLS_UNSEEN = "calls_unseen"
#: Where a reader puts the messages of a sub-agent, if a tool's message holds them.
SUB_AGENT = "sub_agent_messages"
#: The messages that a framework's run was given, which may hold an earlier pass at the question.
GIVEN = "given_messages"
#: The mark of a tool's message that its framework shows to the user if nothing follows it.
IS_DIRECT = "is_direct"
#: The mark of a tool's message that only confirms a structured answer, which came as a call.
IS_RECEIPT = "is_receipt"
#: The conversation that led to `query`, and the mark of a row whose source could not give it.
HISTORY, HISTORY_UNKNOWN = "history", "history_unknown"
#: The parts that a hosted target supplies.
SAMPLE_FIELDS = (TEXT, ITEMS, CALLS, TOOLS)
TEXT_INPUTS = (ANSWER, TEXT, f"sample.{TEXT}")
#: Names under which an evaluator may declare the answer or the whole reply.
ANSWER_INPUTS = (*TEXT_INPUTS, "sample")
#: The columns that a target's reply fills, in any of the places where it has been delivered.
REPLY_COLUMNS = frozenset({*ANSWER_INPUTS, *SAMPLE_FIELDS, *(f"sample.{f}" for f in SAMPLE_FIELDS)})

_PLAIN_COLUMNS = {ANSWER: TEXT, TEXT: TEXT, ITEMS: ITEMS, CALLS: CALLS, CONTEXT: CONTEXT}


def part_in(column: str) -> str | None:
    """Return the part of a reply that a column holds: `output_text` for `response`."""
    if column.startswith("sample."):
        return column.removeprefix("sample.")
    return _PLAIN_COLUMNS.get(column)


def column_for(part: str) -> str:
    """Return the plain column of a part."""
    return ANSWER if part == TEXT else part


def is_under_sample(column: str) -> bool:
    return column == "sample" or column.startswith("sample.")
