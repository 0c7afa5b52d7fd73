"""One `grade.py` sees the reply wherever the service has put it."""

import copy
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalreg.reply.stored import read_row
from support.source import bundle, call, grader

FIELDS = ("output_text", "output_items", "tool_calls", "tool_definitions")


@pytest.fixture
def seen(repo):
    """Return the arguments that the author's `grade` receives."""
    code = bundle(repo, grader("seen = sample, item", "return seen"))
    return lambda sample, item: call(code, item, sample)


def placed(field, values):
    """Return `(sample, item)` with the four places in order. `...` leaves one out."""
    nested, dotted, argument, column = values
    item = {"sample": {} if nested is ... else {field: nested}, f"sample.{field}": dotted}
    item["response" if field == "output_text" else field] = column
    sample = {} if argument is ... else {field: argument}
    return sample, {key: value for key, value in item.items() if value is not ...}


@pytest.mark.parametrize("field", FIELDS)
def test_the_first_place_that_is_set_fills_those_that_are_not(seen, field):
    for values in itertools.product(*[(..., None, "", f"place {n}") for n in range(4)]):
        present = [value for value in values if isinstance(value, str)]
        filled = [v if isinstance(v, str) or not present else present[0] for v in values]
        assert seen(*placed(field, values)) == placed(field, filled)


def test_a_row_with_no_answer_gains_nothing(seen):
    assert seen(None, {"query": "q"}) == ({}, {"query": "q"})


def test_a_column_called_sample_is_left_alone(seen):
    assert seen({}, {"sample": "blood", "response": "r"})[1]["sample"] == "blood"


def test_the_callers_row_is_not_changed(seen):
    given = ({"tool_calls": []}, {"sample": {"id": 1}, "response": "r"})
    before = copy.deepcopy(given)
    assert seen(*given)[1]["sample"] == {"id": 1, "output_text": "r", "tool_calls": []}
    assert given == before


@pytest.mark.parametrize(
    ("returned", "score"),
    [("True", 1.0), ("False", 0.0), ("numpy.bool_(1)", 1.0), ("1", 1), ("0.25", 0.25)],
)
def test_a_bool_becomes_a_float(repo, returned, score):
    found = call(bundle(repo, grader(f"return {returned}", top="import numpy\n")), {})
    assert (found, type(found)) == (score, type(score))


@pytest.fixture
def seen_in_2(repo):
    """Return the `item` that the author's `grade` receives in format 2."""
    files = {"grade.py": grader("seen = item", "return seen"), "evaluator.toml": "bundle = 2"}
    code = bundle(repo, files)
    return lambda sample, item: call(code, item, sample)


def said(*parts):
    return {"role": "assistant", "content": list(parts)}


WORDS = st.text("ab é\n", min_size=1, max_size=4)
TEXT_PARTS = st.fixed_dictionaries(
    {"type": st.sampled_from(["text", "output_text"]), "text": WORDS}
)
CALLS = st.fixed_dictionaries(
    {
        "type": st.just("tool_call"),
        "tool_call_id": st.uuids().map(str),
        "name": st.sampled_from(["pay", "look_up"]),
        "arguments": st.sampled_from([{}, {"n": 5}, '{"n": 5}', "no JSON"]),
    }
)
OTHER_PARTS = st.sampled_from(
    [
        {"type": "reasoning", "text": "Hm."},
        {"type": "refusal", "refusal": "No."},
        {"type": "input_image", "image_url": "x"},
    ]
)
RESULT = {"type": "tool_result", "tool_result": "secret"}
MESSAGES = st.one_of(
    WORDS.map(lambda text: {"role": "assistant", "content": text}),
    st.lists(TEXT_PARTS | CALLS | OTHER_PARTS, min_size=1, max_size=4).map(
        lambda parts: said(*parts)
    ),
    st.just({"role": "tool", "tool_call_id": "1", "content": [RESULT]}),
)
PAY = {"type": "tool_call", "tool_call_id": "1", "name": "pay", "arguments": {"n": 5}}


def test_format_2_reads_foundrys_form_as_a_run_does(seen_in_2):
    @given(st.lists(MESSAGES, max_size=4), WORDS, st.integers(0, 3))
    def check(steps, last_words, place):
        # A result is refused without its call.
        called = [said(PAY)] if any(each["role"] == "tool" for each in steps) else []
        messages = [*called, *steps, said({"type": "text", "text": last_words})]
        reply = read_row({"response": messages})
        item = seen_in_2(
            *placed("output_text", [messages if n == place else ... for n in range(4)])
        )
        assert item["response"] == item["sample.output_text"] == reply.text
        assert item["output_items"] == item["sample"]["output_items"] == messages
        made = [(each["name"], each["arguments"]) for each in reply.tool_calls or []]
        assert [(each["name"], each["arguments"]) for each in item["tool_calls"]] == made
        as_text = seen_in_2({}, {"response": reply.text, "tool_calls": item["tool_calls"]})
        assert as_text["tool_calls"] == item["tool_calls"]
        again = seen_in_2({}, {"output_items": as_text["output_items"]})
        assert (again["response"], again["tool_calls"]) == (reply.text, item["tool_calls"])

    check()


@pytest.mark.parametrize(
    "message",
    [
        said(PAY),
        said({"type": "function_call", "function_call": {"name": "pay", "arguments": {"n": 5}}}),
        said({"type": "tool_use", "id": "1", "name": "pay", "input": {"n": 5}}),
        {"role": "assistant", "parts": [PAY]},
        {
            "role": "assistant",
            "tool_calls": [{"function": {"name": "pay", "arguments": '{"n":5}'}}],
        },
        {"type": "function_call", "name": "pay", "arguments": '{"n": 5}'},
    ],
)
@pytest.mark.parametrize("listed", [None, [], [PAY]])
def test_format_2_shows_a_call_once_wherever_it_stands(seen_in_2, message, listed):
    thought = {"type": "reasoning", "text": "Hm."}
    ending = said(thought, {"type": "text", "text": "Do"}, {"type": "text", "content": "ne."})
    item = seen_in_2({}, {"response": [message, ending], "tool_calls": listed})
    assert item["response"] == "Done."
    assert [(each["name"], each["arguments"]) for each in item["tool_calls"]] == [("pay", {"n": 5})]


def test_format_2_raises_on_a_part_that_could_hide_words_or_a_call(seen_in_2):
    odd, hidden = {"type": "novel", "says": "x"}, {"type": "novel", "tool": "pay"}
    with pytest.raises(ValueError, match="unknown type `novel`"):
        seen_in_2({}, {"response": [said(odd)]})
    assert seen_in_2({}, {"response": "r", "output_items": [said(odd)]})["tool_calls"] == []
    with pytest.raises(ValueError, match="unknown type `novel`"):
        seen_in_2({}, {"response": "r", "output_items": [said(hidden)]})


def test_format_2_gives_the_question_as_text(seen_in_2):
    asked = [
        {"role": "user", "content": "Hi"},
        said(),
        {"role": "user", "content": [{"text": "Q"}]},
    ]
    assert seen_in_2({}, {"query": asked}) == {"query": "Q", "query_messages": asked}


@pytest.mark.parametrize("answer", [["a"], [{"role": "admin"}], {"a": 1}, 5])
def test_format_2_leaves_an_answer_that_is_data(seen_in_2, answer):
    assert seen_in_2({}, {"response": answer})["response"] == answer
