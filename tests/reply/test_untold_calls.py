"""Text says nothing about calls, whatever the run's other replies say."""

import random
import threading

import pytest

from evalreg import EvalregError, Workspace
from support.judge import ScriptedJudge
from support.repository import nested
from support.suites import AGENT, column, refusal, run, saved, score, write_suite

TARGET = '[target]\ncallable = "app.py:respond"\n'
BAN = "[criteria.ban]\n"
SAID = {"role": "assistant", "content": "Done."}
CALLED = {"role": "assistant", "tool_calls": [{"function": {"name": "refund", "arguments": "{}"}}]}
TOLD = {"output_text": "Done.", "tool_calls": []}
#: What a function may return, with the score of a ban.
REPLIES = [
    ("Sorry.", None),
    ({"output_text": "Sorry.", "context": "found"}, None),
    (TOLD, 1),
    ([{"role": "user", "content": "Hi."}, SAID], 1),
    ([CALLED, SAID], 0),
]


@pytest.fixture(autouse=True)
def ban(repo):
    code = "return all(each['name'] != 'refund' for each in item['tool_calls'])"
    repo.evaluator("ban", f"def grade(sample, item):\n    {code}\n", nested())


def ask(repo, respond, rows, body=BAN):
    write_suite(repo, [{"query": str(number)} for number in range(rows)], body)
    with Workspace.open() as workspace:
        workspace.score("suite.toml", target=lambda m: respond(int(m[0]["content"])), out="out")


@pytest.mark.parametrize("seed", range(3))
def test_no_reply_that_is_only_text_passes_a_ban(repo, seed):
    replies, scores = zip(*random.Random(seed).sample(REPLIES * 3, 15), strict=True)
    ask(repo, replies.__getitem__, 15, BAN + "gate = { max_errors = 99 }")
    assert column(repo) == list(scores)
    assert "this reply is only text" in column(repo, "error")[scores.index(None)]

    repo.write("rows.jsonl", repo.run("report", "out", "--format", "rows").stdout)
    score(repo, status=1)
    assert column(repo) == list(scores)


def test_a_fallback_fails_the_gate_in_a_project_too(repo, emulator):
    repo.write(
        "app.py", f"def respond(m):\n    return {TOLD} if m[0]['content'] == 'a' else 'No.'\n"
    )
    write_suite(repo, [{"query": "a"}, {"query": "b"}], TARGET + BAN)
    run(repo, status=1)
    assert column(repo) == [1, None]


def test_a_stored_row_with_no_calls_beside_those_of_others_made_none(repo):
    repo.write("rows.csv", 'response,tool_calls\na,"[{""name"": ""find""}]"\nb,\n')
    write_suite(repo, None, BAN, "rows.csv")
    score(repo, status=0)
    write_suite(repo, [{"response": "a", "tool_calls": []}, {"response": "b"}], BAN)
    score(repo, status=0)


def test_a_function_that_takes_one_step_of_a_model_may_make_no_call(repo):
    ask(repo, lambda number: {"choices": [{"message": CALLED if number == 19 else SAID}]}, 20)
    assert column(repo) == [1] * 19 + [0]


def test_a_function_that_returns_what_it_added_may_make_no_call(repo):
    ask(repo, lambda number: [CALLED, SAID] if number else [SAID], 2)
    assert column(repo) == [1, 0]


@pytest.mark.parametrize(
    "last",
    [
        SAID,
        [SAID],
        {"messages": [SAID]},
        {"result": {"messages": [SAID]}, "output_text": "Done."},
        {"type": "agent_response", "messages": [SAID, SAID]},
    ],
)
def test_a_last_message_among_whole_turns_is_refused(repo, last):
    with pytest.raises(EvalregError, match="last message does not give it in 1 row"):
        ask(repo, lambda number: TOLD if number else last, 3)


def test_code_that_looks_for_calls_in_the_messages_needs_them(repo):
    code = "return not any(each.get('tool_calls') for each in item['messages'])"
    repo.evaluator("ban", f"def grade(sample, item):\n    {code}\n", nested(messages="array"))
    ask(repo, lambda number: REPLIES[number][0], 5)
    assert column(repo) == [expected for _, expected in REPLIES]


def test_a_judge_of_actions_is_not_shown_some_of_the_calls(repo, emulator, monkeypatch):
    short = TOLD | {"calls_unseen": "a sub-agent's calls"}
    criterion = '[criteria.task]\nevaluator = "builtin.task_adherence"\n'
    with ScriptedJudge(monkeypatch, answer=1):
        repo.run("pin", "builtin.task_adherence")
        ask(repo, lambda _: short, 1, criterion)
        assert "lacks a sub-agent's calls" in column(repo, "error")[0]
        words = 'mapping = { response = "{{sample.output_text}}" }'
        ask(repo, lambda _: short, 1, criterion + words)
        assert column(repo, "error") == [None]


@pytest.mark.parametrize(("returned", "most"), [("Done.", 30), (SAID, 130)])
def test_a_function_that_gives_no_calls_is_stopped_and_its_answers_are_kept(repo, returned, most):
    noted = "with open('calls', 'a') as log:\n        log.write('.')"
    repo.write("app.py", f"def respond(messages):\n    {noted}\n    return {returned!r}\n")
    write_suite(repo, [{"query": str(n)} for n in range(400)], f"{TARGET}concurrency = 2\n{BAN}")
    said = refusal(repo, "score", "--out", "first")
    assert "E547 `ban` reads the reply's `tool_calls`, which none of the target's first" in said
    paid = len((repo.root / "calls").read_text())
    assert paid < most
    assert f"{paid} answers saved; other criteria can grade them with `--answers first`" in said

    repo.evaluator("words", "def grade(sample, item):\n    return bool(item['response'])\n")
    write_suite(repo, None, f"{TARGET}[criteria.words]")
    score(repo, "--answers", "first", status=1)
    assert sum(each.get("answer") == "Done." for each in saved(repo)) == paid


def test_quick_fallbacks_do_not_stop_a_run_whose_first_row_is_slow(repo):
    last_was_asked = threading.Event()

    def respond(number):
        if number == 39:
            last_was_asked.set()
        return "Sorry." if number or not last_was_asked.wait(30) else TOLD

    ask(repo, respond, 40)
    assert column(repo) == [1] + [None] * 39


def test_an_agent_on_the_invocations_protocol_tells_of_no_call(repo):
    write_suite(repo, [{"query": "q"}], AGENT + 'input = { message = "{{item.query}}" }\n' + BAN)
    assert "E547 `ban` reads the reply's `tool_calls`" in refusal(repo)


@pytest.mark.parametrize(
    ("returned", "status"), [("Done.", 2), (TOLD | {"calls_unseen": "some calls"}, 2), (TOLD, 0)]
)
def test_simulated_conversations_pass_a_ban_only_if_the_calls_were_told(repo, returned, status):
    repo.write("app.py", f"def respond(messages):\n    return {returned!r}\n")
    repo.run("simulate", "--callable", "app.py:respond")
    write_suite(repo, None, 'turns = "each"\n' + BAN, ".evalreg/simulation.jsonl")
    assert ("the reply lacks" in repo.run("score", "suite.toml", status=status).stderr) == bool(
        status
    )
