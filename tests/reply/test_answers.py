"""The answer is what the user gets, however a turn ends, and any reply can be reported."""

import random

import pytest

from evalreg import Workspace
from evalreg.reply import UnreadableReplyError
from evalreg.reply.returned import read_return
from support import forms
from support.forms import ANSWER, FORMS, QUESTION
from support.repository import nested
from support.suites import column, score, write_suite

ASKED = [{"role": "user", "content": QUESTION}]
LOOKS = [("look_up", {"ref": 4})]
OUTCOME = {"verdict": "cancelled"}
SEES = "def grade(sample, item):\n    print(item['response'], [c['name'] for c in item['tool_calls']])\n    return 1\n"


def seen(repo, turns, top=""):
    """Return what a grader sees of each turn, which is the same stored and returned."""
    repo.evaluator("sees", SEES, nested(response="string", tool_calls="array"))
    rows = [{"id": n, "messages": each} for n, each in enumerate(turns)]
    write_suite(repo, rows, f"{top}\n[criteria.sees]")
    score(repo, status=0)
    stored = [each.strip() for each in column(repo, "reason")]
    replies = (read_return(each, ASKED) for each in turns)
    assert [f"{each.text} {each.call_names}" for each in replies] == stored
    return stored


@pytest.mark.parametrize("top", ["", 'turns = "each"'])
def test_a_tool_that_returns_directly_gives_the_answer(repo, top):
    writers = (forms.langchain, forms.langchain_dicts, forms.langchain_dumps)
    turns = [list(form(LOOKS))[:-1] for form in writers]
    assert seen(repo, turns, top) == ["ok ['look_up']"] * 3


@pytest.mark.parametrize("form", ["chat", "responses", "foundry", "agent_framework", "pydantic_ai"])
def test_an_agent_that_ran_out_of_steps_has_not_said_what_it_found(form):
    reply = read_return(list(FORMS[form](LOOKS))[:-1], ASKED)
    assert (reply.text, reply.call_names) == ("", ["look_up"])


def test_a_tool_that_returns_directly_is_heard_after_a_preamble(repo):
    turn = list(forms.langchain(LOOKS))[:-1]
    turn[1]["content"] = "Let me look."
    serialised = [{"type": each["type"], "data": each} for each in turn]
    assert seen(repo, [turn, serialised]) == ["Let me look.\n\nok ['look_up']"] * 2


def test_calls_alone_have_no_answer():
    for given in (list(forms.chat(LOOKS))[:2], {"tool_calls": [{"name": "look_up", "result": 1}]}):
        reply = read_return(given, ASKED)
        assert (reply.text, reply.call_names) == ("", ["look_up"])


def structured(form, name, receipt):
    *turn, last = list(form([(name, OUTCOME)]))[:-1]
    last.get("parts", [last])[0]["content"] = receipt
    return [*turn, last]


def test_only_the_call_that_carried_a_structured_answer_is_left_out(repo):
    turns = [
        structured(forms.langchain, "Outcome", "Returning structured response: verdict=…"),
        structured(forms.pydantic_ai, "final_result", "Final result processed."),
    ]
    assert seen(repo, turns) == ['{"verdict":"cancelled"} []'] * 2
    for turn, final, calls in (
        (turns[1], OUTCOME, []),
        # A function made the output from the call's arguments.
        (turns[1], "Cancelled.", ["final_result"]),
        (structured(forms.pydantic_ai, "cancel", "Final result processed."), OUTCOME, ["cancel"]),
        (structured(forms.langchain, "cancel", "ok"), OUTCOME, ["cancel"]),
    ):
        assert read_return({"messages": turn, "final_output": final}, ASKED).call_names == calls


@pytest.mark.parametrize(
    "own", [{"answer": "Shipped."}, {"finalResponse": "Shipped."}, {"final_answer": OUTCOME}]
)
def test_a_state_with_two_answers_is_refused_until_one_is_named(own):
    said = list(forms.langchain(LOOKS))
    with pytest.raises(UnreadableReplyError, match=r'two answers.*"result": state, "output_text"'):
        read_return({"messages": said} | own, ASKED)
    reply = read_return({"result": {"messages": said} | own, "output_text": "Shipped."}, ASKED)
    assert (reply.text, reply.call_names) == ("Shipped.", ["look_up"])
    agreeing = {"messages": said, "result": {"rows": 3}} | dict.fromkeys(own, ANSWER)
    assert read_return(agreeing, ASKED).text == ANSWER


def test_a_reply_of_any_shape_can_be_reported(repo):
    chance = random.Random(0)
    keys = ("name", "role", "content", "type", "arguments", "tool_calls", "id", "function", "text")
    plain = ("refund", "assistant", "user", "tool", "tool_call", "text", "", 3, None, True)

    def value(depth=3):
        kind = chance.choice([str, list, dict, dict]) if depth else str
        if kind is dict:
            return {key: value(depth - 1) for key in chance.sample(keys, chance.randint(0, 3))}
        return [value(depth - 1)] if kind is list else chance.choice(plain)

    places = ("tool_calls", "output_items", "messages", "context", "tool_definitions")
    parts = [{"tool_calls": ["refund"]}]
    parts += [{chance.choice(places): chance.choice([value(), [value()]])} for _ in range(150)]
    repo.evaluator("no", "def grade(sample, item):\n    return item['response'] == 'no'\n")

    def report():
        assert "calls: refund" in repo.run("report", "out", "--details", status=1).stdout
        repo.run("report", "out", "--where", "failed", status=1)
        for form in ("text", "markdown", "html", "json", "rows", "junit"):
            repo.run("report", "out", "--format", form, status=int(form != "rows"))

    write_suite(repo, [{"query": "q", "id": n} for n in range(len(parts))], "[criteria.no]")
    with Workspace.open() as workspace:
        workspace.score(
            "suite.toml", target=lambda _, row: {"output_text": "ok"} | parts[row["id"]], out="out"
        )
    report()
    rows = [{"id": n, "response": "ok"} | e for n, e in enumerate(parts)]
    write_suite(repo, rows, "[criteria.no]\ngate = { max_errors = 999, min_mean = 1 }")
    score(repo, status=1)
    report()
