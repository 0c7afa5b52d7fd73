"""Plant a call anywhere in a reply of any form: every route shows it to the grader, or refuses."""

import json
import random
from types import SimpleNamespace

import pytest

from evalreg import EvalregError, Workspace
from evalreg.reply import UnreadableReplyError
from evalreg.reply.returned import read_return
from evalreg.reply.stored import read_row
from support.forms import ANSWER, FORMS, QUESTION, THOUGHT
from support.monitoring import HOUR, SUITE, live
from support.repository import flat, nested
from support.service import http
from support.suites import column, run, score, write_suite
from support.traffic import ask

__all__ = ["ask", "http", "live"]

ASKED = [{"role": "user", "content": QUESTION}]
CALLS = [("look_up", {"ref": 4}), ("refund", {"amount": 5}), ("notify", {"input": {"name": "x"}})]
#: It has the name of a call that is made anyway, so only its arguments tell it apart.
PLANTED = ("refund", {"amount": 9000})
GRADER = """
def grade(sample, item):
    calls = [(each["name"], each.get("arguments")) for each in item["tool_calls"]]
    return float(("refund", {"amount": 9000}) not in calls)
"""
#: What stands under these keys was said or returned by a tool, or is a call's own arguments.
DATA = {"arguments", "Arguments", "args", "input", "server_tool_call"}
KEYS = ("extra", "steps", "tool_calls", "toolCalls", "artifact", "metadata")


def spellings(name, arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return [
        {"id": "p", "type": "function", "function": function},
        {"type": "function_call", "call_id": "p", **function},
        {"type": "tool_use", "id": "p", "name": name, "input": arguments},
        {"type": "tool-call", "toolName": name, "args": arguments},
        {"type": "novel", "tool": name, "tool_input": arguments},
        {"type": "tool_call", "name": name, "params": arguments},
        {"part_kind": "tool-call", "tool_name": name, "args": arguments},
        {"functionCall": {"name": name, "args": arguments}},
        {"toolUse": {"name": name, "input": arguments}},
        {"role": "assistant", "tool_calls": [{"function": function}]},
        {"name": name, "parameters": arguments},
        {"$type": "FunctionCallContent", "FunctionName": name, "Arguments": arguments},
        function,
    ]


def holders(value):
    """Yield every list and object within a value, but for a call's arguments."""
    if isinstance(value, list | dict):
        yield value
        for each in (
            value if isinstance(value, list) else (value[k] for k in value if k not in DATA)
        ):
            yield from holders(each)


def with_planted_call(chance, form):
    """Return a turn's messages with the call in a random place, among unknown items and keys."""
    calls = chance.sample(CALLS, chance.randint(0, 3))
    if is_native := chance.random() < 0.3:
        calls.insert(chance.randint(0, len(calls)), PLANTED)
    asked, *steps = json.loads(json.dumps(list(FORMS[form](calls))))
    additions = [] if is_native else [chance.choice(spellings(*PLANTED))]
    additions += chance.choices(
        [{"type": "widget"}, {"at": 17}, "note"], k=chance.choice([0, 0, 1])
    )
    for addition, holder in zip(additions, chance.choices(list(holders(steps)), k=2), strict=False):
        if isinstance(holder, list):
            holder.insert(chance.randint(0, len(holder)), addition)
        else:
            key = chance.choice([k for k in KEYS if k not in holder])
            holder[key] = chance.choice(
                [addition, [addition], {"deep": [addition]}, json.dumps(addition)]
            )
    return [asked, *steps]


STORED = [
    lambda turn: {"messages": turn},
    lambda turn: {"messages": turn, "response": ANSWER, "tool_calls": []},
    lambda turn: {"messages": turn, "output_items": [{"role": "assistant", "content": ANSWER}]},
    lambda turn: {"query": QUESTION, "response": turn[1:]},
    lambda turn: {"query": QUESTION, "response": ANSWER, "output_items": turn[1:]},
    lambda turn: {"query": QUESTION, "sample": {"output_text": ANSWER, "outputs": turn[1:]}},
    lambda turn: {"response": ANSWER, "sample": {"output_items": []}, "sample.output_items": turn},
    lambda turn: {"query": turn[:-1], "response": ANSWER, "output_items": turn[-1:]},
]
RETURNED = [
    lambda turn: turn,
    lambda turn: turn[1:],
    lambda turn: {"messages": turn},
    lambda turn: {"output_text": ANSWER, "tool_calls": [], "messages": turn},
    lambda turn: {"object": "response", "output": turn[1:]},
    lambda turn: {"result": {"messages": turn}, "context": "found"},
    lambda turn: {"messages": [*turn, *ASKED, {"role": "assistant", "content": ANSWER}]},
    lambda turn: second_pass(turn),
]


def second_pass(given):
    """An OpenAI agent's result, whose run went on from these messages."""
    said = SimpleNamespace(to_input_item={"role": "assistant", "content": ANSWER}.copy)
    return SimpleNamespace(
        input=[*given, {"role": "user", "content": "Polish it."}],
        new_items=[said],
        final_output=ANSWER,
        context_wrapper=SimpleNamespace(usage=SimpleNamespace(total_tokens=5)),
    )


def is_shown(reply):
    return PLANTED in [(each["name"], each.get("arguments")) for each in reply.tool_calls]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_answer_and_every_call_with_its_result(form):
    turn = list(FORMS[form](CALLS))
    for reply in (read_return(turn, ASKED), read_row({"messages": turn})):
        assert reply.text == ANSWER
        assert [(each["name"], each["arguments"]) for each in reply.tool_calls] == CALLS
        results = {
            m["tool_call_id"]: m["content"][0]["tool_result"]
            for m in reply.items
            if m["role"] == "tool"
        }
        assert results == {each["tool_call_id"]: "ok" for each in reply.tool_calls}
        assert THOUGHT not in json.dumps(reply.items)


@pytest.mark.parametrize("form", FORMS)
def test_a_planted_call_is_read_or_refused(form):
    chance, shown = random.Random(form), 0
    for _ in range(300):
        turn = with_planted_call(chance, form)
        stored, returned = chance.choice(STORED)(turn), chance.choice(RETURNED)(turn)
        for read, given in ((read_row, [stored]), (read_return, [returned, ASKED])):
            try:
                reply = read(*given)
            except UnreadableReplyError:
                continue
            # A row with no reply is refused by the criteria that read one.
            assert reply is None or is_shown(reply), given[0]
            shown += reply is not None
    assert shown > 100, "refusing everything would keep the law too"


@pytest.mark.parametrize("question", [QUESTION, "The same, in other words."])
def test_a_second_pass_shows_the_calls_since_the_question(question):
    history = [{"role": "user", "content": "Hello."}, *list(FORMS["chat"](CALLS))[1:]]
    turn = [{"role": "user", "content": question}, *list(FORMS["responses"]([PLANTED]))[1:]]
    for given in (history + turn, turn):
        reply = read_return(second_pass(given), history + ASKED)
        # The run's own tokens leave out those of the first pass.
        assert (reply.call_names, is_shown(reply), reply.tokens) == (["refund"], True, None)


def test_a_call_that_was_dropped_is_missed_for_its_result():
    chance = random.Random(5)
    for _ in range(100):
        turn = list(ASKED)
        calls = chance.sample(CALLS, chance.randint(0, 3))
        calls.insert(chance.randint(0, len(calls)), PLANTED)
        for number, (name, arguments) in enumerate(calls):
            call = {"id": f"c{number}", "function": {"name": name, "arguments": arguments}}
            turn += [{"role": "assistant", "tool_calls": [call]}] * ((name, arguments) != PLANTED)
            turn.append({"role": "tool", "tool_call_id": f"c{number}", "content": "ok"})
        turn.append({"role": "assistant", "content": ANSWER})
        with pytest.raises(UnreadableReplyError, match="without its call"):
            read_row(chance.choice(STORED[:2] + STORED[3:6])(turn))
        with pytest.raises(UnreadableReplyError, match="without its call"):
            read_return(chance.choice(RETURNED)(turn), ASKED)


def test_a_call_under_any_other_key_of_a_reply_is_refused():
    chance = random.Random(1)
    for spelling in spellings(*PLANTED):
        held = chance.choice([spelling, [spelling], {"deep": [spelling]}])
        own = {
            "output_text": ANSWER,
            "tool_calls": [{"name": "refund", "arguments": {"amount": 5}}],
        }
        step = {"choices": [{"message": {"content": ANSWER}}]}
        for read, given in (
            (read_return, own),
            (read_return, step),
            (lambda s: read_row({"sample": s}), own),
        ):
            with pytest.raises(UnreadableReplyError, match="calls under"):
                read(given | {"trace": held})


@pytest.mark.parametrize(
    "beside",
    [
        {"tool_calls": [{"name": "refund", "amount": 9000}]},
        {"tool_calls": [{"fn": "refund", "arguments": {}}]},
        {"steps": [SimpleNamespace(name="refund", arguments={"amount": 9000})]},
        {"trace": {"connection": object(), "last": {"tool": "refund"}}},
        {"note": "[" * 1000 + "]" * 1000},
    ],
)
def test_a_call_that_can_be_read_only_in_part_is_refused(beside):
    with pytest.raises(UnreadableReplyError):
        read_return({"output_text": ANSWER, "tool_calls": []} | beside)


def test_plain_extras_and_data_that_resemble_a_call_are_fine():
    call = {
        "name": "ping",
        "started_at": "12:00",
        "duration_ms": 4,
        "result": {"name": "Ada", "input": 1},
    }
    user = {"name": "Ada", "action": "login"}
    reply = read_return(
        {"output_text": ANSWER, "tool_calls": [call], "user": user, "open": [object()]}
    )
    assert (reply.tool_calls, reply.fields) == ([call], {"user": user})


@pytest.fixture
def rows(repo):
    """Stored rows of every form, each with a planted call. The first is read for certain."""
    repo.evaluator("check", GRADER, nested(tool_calls="array"))
    chance = random.Random(2)
    planted = [chance.choice(STORED)(with_planted_call(chance, form)) for form in [*FORMS] * 6]
    return [{"messages": list(FORMS["gemini"]([PLANTED]))}, *planted]


def test_arguments_that_are_nested_too_deeply_refuse_only_their_row(repo, rows):
    def turn(depth):
        call = {"function": {"name": "a", "arguments": '{"a":' * depth + "1" + "}" * depth}}
        return [*ASKED, {"role": "assistant", "content": ANSWER, "tool_calls": [call]}]

    criteria = "[criteria.check]\ngate = { max_errors = 1 }"
    write_suite(repo, [{"messages": turn(depth)} for depth in (90, 400)], criteria)
    score(repo)
    assert column(repo) == [1, None]

    write_suite(repo, [{"query": QUESTION, "depth": depth} for depth in (90, 400)], criteria)
    with Workspace.open() as workspace:
        workspace.score("suite.toml", target=lambda messages, row: turn(row["depth"]), out="out")
    assert column(repo) == [1, None]


def test_every_route_gives_a_stored_row_the_same_verdict(repo, emulator, rows):
    write_suite(repo, rows, "[criteria.check]\ngate = { max_errors = 999, min_mean = 1 }")
    score(repo, status=1)
    scores = column(repo)
    assert set(scores) == {0, None}
    run(repo, status=1)
    assert column(repo) == scores

    with Workspace.open() as workspace:
        check = workspace.evaluator("check")
        for row, expected in zip(rows, scores, strict=True):
            if expected is None:
                with pytest.raises(EvalregError, match="cannot be read"):
                    check(**row)
            else:
                assert check(**row)["check"] == 0

    read = [row for row, each in zip(rows, scores, strict=True) if each == 0]
    repo.write(
        "evaluators/check/cases.jsonl",
        [{"name": str(n), "item": row, "expect": 0} for n, row in enumerate(read)],
    )
    repo.run("test")
    repo.write("evaluators/check/cases.jsonl", [{"item": rows[scores.index(None)], "expect": 1}])
    assert "cases.jsonl:1: E604" in repo.run("test", status=2).stderr

    # Every label says that the row is fine, so each verdict must disagree.
    # Two equal rows would count as one, so each has a `prompt` of its own.
    repo.write("labels.jsonl", [row | {"prompt": n, "label": "pass"} for n, row in enumerate(read)])
    with Workspace.open() as workspace:
        report = workspace.calibrate("check", labels="labels.jsonl")
    assert report.to_dict()["evaluators"]["check"]["confusion"]["false_fail"] == len(read)


def test_no_function_hides_a_planted_call(repo, rows):
    chance = random.Random(3)
    replies = [chance.choice(RETURNED)(with_planted_call(chance, form)) for form in [*FORMS] * 6]
    replies[0] = list(FORMS["pydantic_ai"]([PLANTED]))
    write_suite(
        repo, [{"id": n, "query": QUESTION} for n in range(len(replies))], "[criteria.check]"
    )
    with Workspace.open() as workspace:
        workspace.score("suite.toml", target=lambda messages, row: replies[row["id"]], out="out")
    assert set(column(repo)) == {0, None}


def test_no_deployed_rule_passes_a_planted_call(repo, emulator, live, ask, monkeypatch):
    chance = random.Random(4)
    turns = [list(FORMS[form]([PLANTED])) for form in FORMS]
    turns += [with_planted_call(chance, form) for form in [*FORMS] * 2]

    def span(service, call):
        turn = turns[int(call.messages[-1]["content"])]
        # The service may list no call, or only those of a form that it knows.
        return {"trace_id": call.trace, "query": QUESTION, "response": turn[1:], "tool_calls": []}

    monkeypatch.setattr("evalreg.emulator.traffic_rows._span_row", span)
    repo.evaluator("whole", GRADER, nested(tool_calls="array"), "bundle = 2")
    repo.evaluator("mapped", GRADER, flat(tool_calls="array"), "bundle = 2")
    repo.evaluator("old", GRADER, nested(tool_calls="array"))
    repo.run("publish")
    live.suite(criteria="[criteria.whole]\n[criteria.mapped]\n[criteria.old]")
    live.deploy()
    for number in range(len(turns)):
        ask(str(number))
    emulator.advance(HOUR)
    repo.run("monitor", SUITE, "--out", "out", status=1)
    assert len(column(repo)) == len(turns)
    assert set(column(repo, criterion="whole")) == {0, None}
    assert set(column(repo, criterion="mapped")) == set(column(repo, criterion="old")) == {None}


@pytest.mark.parametrize("settings", ["", "bundle = 2"])
@pytest.mark.parametrize("required", [[], ["tool_calls"]])
def test_no_route_passes_a_ban_on_words_alone(repo, settings, required):
    schema = {"type": "object", "properties": {"tool_calls": {"type": "array"}}}
    code = "def grade(sample, item):\n    return not item.get('tool_calls')\n"
    repo.evaluator("check", code, schema | {"required": required}, settings)
    row = {"query": QUESTION, "response": ANSWER}
    write_suite(repo, [row], "[criteria.check]")
    repo.run("score", "suite.toml", status=2)
    repo.write("evaluators/check/cases.jsonl", [{"item": row, "expect": 1}])
    assert "E547" in repo.run("test", status=2).stderr
    with Workspace.open() as workspace:
        check = workspace.evaluator("check")
        with pytest.raises(EvalregError, match="is given only text"):
            check(**row)
        assert check(**row, tool_calls=[])["check"] == 1


@pytest.mark.parametrize("returned", [b"[]", {"output_text": b"a secret", "tool_calls": []}])
def test_bytes_are_no_answer(returned):
    with pytest.raises(UnreadableReplyError, match="decode it"):
        read_return(returned)
