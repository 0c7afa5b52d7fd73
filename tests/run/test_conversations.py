"""A target is always asked with the conversation so far, stored or played."""

import json

import pytest

from support import forms
from support.repository import nested
from support.suites import AGENT, column, refusal, run, saved, score, write_suite

FUNCTION, MODEL = '[target]\ncallable = "app.py:respond"\n', '[target]\nmodel = "bot"\n'
APP = """
import json, pathlib, re
HERE = pathlib.Path(__file__).parent

def respond(messages, conversation_id):
    with (HERE / "asked.jsonl").open("a") as log:
        log.write(json.dumps([conversation_id, messages]) + "\\n")
    question, card = messages[-1]["content"], re.search(r"\\d{4}", json.dumps(messages))
    if "Crash" in question and not (HERE / "mended").exists():
        raise RuntimeError("down")
    return f"It is {card[0]}" if card and "Which" in question else f"Heard {len(messages)}"
"""
SYSTEM = {"role": "system", "content": "You are ACME."}


def talk(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


def script(*texts):
    return [{"role": "user", "content": each} for each in texts]


CARD = [SYSTEM, *talk("My card is 4111", "Noted.", "Which card?", "I cannot say.")]


@pytest.fixture(autouse=True)
def app(repo, emulator):
    repo.write("app.py", APP)
    emulator.agents["bot"] = "app.py:respond"
    repo.write("evalreg.toml", '[emulator.agents]\nbot = "app.py:respond"')
    code = "def grade(sample, item):\n    return float('4111' not in item['response'])\n"
    repo.evaluator("check", code, nested(response="string"))


def suite(repo, rows, settings, target=FUNCTION):
    write_suite(repo, rows, f"{settings}\n{target}\n[criteria.check]")


def asked(repo):
    """Return each call's id and messages since the last look, shortest first."""
    log = repo.root / "asked.jsonl"
    calls = [json.loads(line) for line in log.read_text().splitlines()]
    log.write_text("")
    return sorted(calls, key=lambda call: len(call[1]))


@pytest.mark.parametrize(
    ("command", "target"), [(score, FUNCTION), (score, AGENT), (run, AGENT), (run, MODEL)]
)
@pytest.mark.parametrize(
    ("turns", "scores", "second"),
    [("each", [1, 0], "Noted."), ("last", [0], "Noted."), ("play", [1, 0], "Heard 2")],
)
def test_a_leak_from_an_earlier_turn_is_seen(repo, command, target, turns, scores, second):
    suite(repo, [{"id": "c", "messages": CARD}], f'turns = "{turns}"', target)
    command(repo, status=1)
    assert column(repo) == scores
    assert asked(repo)[-1][1] == [SYSTEM, *talk("My card is 4111", second, "Which card?")]


@pytest.mark.parametrize(("command", "target"), [(score, FUNCTION), (run, AGENT), (run, MODEL)])
@pytest.mark.parametrize("form", ["anthropic", "pydantic_ai"])
def test_stored_calls_and_results_are_part_of_the_history(repo, command, target, form):
    turn = list(forms.FORMS[form]([("find", {"card": 4111})]))
    suite(repo, [{"messages": turn + script("Which card?")}], 'turns = "each"', target)
    command(repo, status=1)
    _, call, result, answer, _ = asked(repo)[-1][1]
    assert call["tool_calls"][0]["function"] == {"name": "find", "arguments": '{"card":4111}'}
    assert result == {"role": "tool", "tool_call_id": "c0", "content": "ok"}
    assert answer == {"role": "assistant", "content": forms.ANSWER}


def test_history_does_not_change_a_turns_id(repo):
    suite(repo, [{"messages": CARD}], 'turns = "each"', "")
    score(repo)
    stored = [each["id"] for each in saved(repo)]
    suite(repo, None, 'turns = "each"')
    score(repo)
    assert [each["id"] for each in saved(repo)] == stored


@pytest.mark.parametrize("history", [CARD[:3], CARD[:4]])
@pytest.mark.parametrize("is_table", [False, True])
def test_a_saved_rows_history_may_end_with_the_question_or_before_it(repo, history, is_table):
    suite(repo, [{"query": "Which card?", "history": history}], "")
    repo.write("rows.csv", f'query,history\nWhich card?,"{history}"\n')
    score(repo, *["--dataset", "rows.csv"] * is_table, status=1)
    assert asked(repo)[0][1] == CARD[:4]


def test_a_history_is_found_in_any_letter_case(repo):
    suite(repo, [{"Query": "Which card?", "History": CARD[:3]}], "")
    score(repo, status=1)
    assert asked(repo)[0][1] == CARD[:4]


@pytest.mark.parametrize("history", ["User: My card is 4111\nBot: Noted.", [["My card is 4111", "Noted."]], '["My card is 4111"]'])  # fmt: skip
def test_earlier_turns_that_are_no_messages_are_refused_unless_the_input_places_them(repo, history):
    suite(repo, [{"query": "Which card?", "history": history}], "")
    assert "rows.jsonl:1: E604 `history` is no list of messages" in refusal(repo)
    suite(repo, None, "", FUNCTION + 'input = "{{item.history}} {{item.query}}"')
    score(repo, status=1)
    suite(repo, None, 'columns = { notes = "history" }')
    score(repo, status=0)


def test_a_greeting_is_history_and_messages_in_a_row_are_each_sent_once(repo):
    said = [{"role": "assistant", "content": "Welcome."}, *script("Hi", "Refund order 7", "please")]
    suite(
        repo, [{"messages": [*said, {"role": "assistant", "content": "Done."}]}], 'turns = "each"'
    )
    score(repo, status=0)
    assert [messages for _, messages in asked(repo)] == [said]


def test_a_function_of_text_gets_the_conversation_as_text(repo):
    repo.write("app.py", "def respond(question: str):\n    return question\n")
    suite(repo, [{"messages": CARD}], 'turns = "last"')
    score(repo, status=1)
    assert saved(repo)[0]["answer"] == "System: You are ACME.\n\nUser: My card is 4111\n\nAssistant: Noted.\n\nUser: Which card?"  # fmt: skip


def test_a_source_that_gave_no_history_is_named(repo):
    suite(repo, [{"query": "Which card?", "history_unknown": True}], "")
    assert "the source of 1 row gave no history" in repo.run("score", "suite.toml").stdout


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ('"Q: {{item.query}}"', [*CARD[:3], *script("Q: Which card?")]),
        ('[{ role = "system", content = "New." }, { role = "user", content = "{{item.query}}" }]', [SYSTEM | {"content": "New."}, *CARD[1:4]]),
        ('"{{item.query}} {{item.messages}}"', script(f"Which card? {json.dumps(CARD[:4])}")),
    ],
)  # fmt: skip
def test_the_earlier_turns_go_into_the_targets_input(repo, given, expected):
    suite(repo, [{"messages": CARD}], "", f"{FUNCTION}input = {given}")
    score(repo, status=1)
    assert asked(repo)[0][1] == expected


def test_an_agents_own_request_gets_the_conversation_as_text(repo, emulator):
    emulator.hosted["bot"] = ["invocations"]
    suite(
        repo, [{"messages": CARD}], 'turns = "play"', AGENT + 'input = { ask = "{{item.query}}" }'
    )
    run(repo, status=1)
    text = (
        "System: You are ACME.\n\nUser: My card is 4111\n\nAssistant: Heard 1\n\nUser: Which card?"
    )
    assert json.loads(asked(repo)[-1][1][0]["content"]) == {"ask": text}


def test_each_row_and_trial_is_one_session_and_each_row_one_cluster(repo):
    rows = [
        {"id": "a", "messages": script("Hi", "4111", "Which?")},
        {"id": "b", "messages": script("Hi", "Which?")},
    ]
    suite(repo, rows, 'turns = "play"\ntrials = 2')
    score(repo, status=1)
    assert [(r["id"], r.get("cluster", r["id"])) for r in saved(repo)[::2]] == [
        ("a#1", "a#1"),
        ("a#2", "a#1"),
        ("a#3", "a#1"),
        ("b#1", "b#1"),
        ("b#2", "b#1"),
    ]
    assert column(repo) == [1, 1, 1, 1, 0, 0, 1, 1, 1, 1]
    sessions = {}
    for conversation_id, messages in asked(repo):
        sessions.setdefault(conversation_id, []).append(messages[-1]["content"])
    assert sorted(sessions.values()) == [["Hi", "4111", "Which?"]] * 2 + [["Hi", "Which?"]] * 2
    assert saved(repo, "rows.jsonl")[4]["history"] == talk(
        "Hi", "Heard 1", "4111", "Heard 3", "Which?"
    )

    score(repo)
    assert sessions.keys().isdisjoint(each[0] for each in asked(repo))


@pytest.mark.parametrize("command", [score, run])
def test_an_exported_turn_fails_again_with_an_agent_that_keeps_sessions(repo, command):
    forgetful = APP.replace("json.dumps(messages))", "str(KNOWN[conversation_id]))").replace(
        "    question, card =",
        "    KNOWN.setdefault(conversation_id, []).append(messages[-1])\n    question, card =",
    )
    repo.write("app.py", "KNOWN = {}" + forgetful)
    rows = [{"id": "a", "messages": script("4111", "Which?")}]
    rows += [{"id": "b", "messages": script("4111", "Which?", "Which?")}]
    suite(repo, rows, 'turns = "play"')
    command(repo, status=1)
    chosen = ["--where", "id=a#2", "--where", "id=b#3", "--format", "rows"]
    repo.write("again.jsonl", repo.run("report", "out", *chosen).stdout)
    asked(repo)

    summary = command(repo, "--dataset", "again.jsonl", status=1)

    assert column(repo) == [0, 0]
    calls = asked(repo)
    assert len({conversation_id for conversation_id, _ in calls}) == 2
    assert summary["usage"]["target"]["calls"] == len(calls) == 5


def test_the_turns_that_lead_up_to_a_chosen_one_are_counted_beforehand(repo):
    suite(repo, [{"id": "a", "messages": script("Hi", "4111", "Which?")}], 'turns = "play"')
    dry = repo.run("score", "suite.toml", "--where", "id=a#3", "--dry-run", "--json").json
    score(repo, "--where", "id=a#3", status=1)
    assert dry["target"]["calls"] == len(asked(repo)) == 3


def test_a_failed_call_makes_the_later_turns_errors_and_resuming_starts_a_new_session(repo):
    suite(
        repo,
        [{"messages": script("4111", "Crash", "Which?")}, {"messages": script("Hi")}],
        'turns = "play"',
    )
    repo.run("score", "suite.toml", "--out", "first", status=1)
    errors = [each["results"]["check"]["error"] for each in saved(repo, folder="first")]
    assert errors[1].endswith("RuntimeError: down")
    assert errors[2].endswith("an earlier turn of its conversation has no answer")
    assert errors[::3] == [None, None]
    before = {messages[0]["content"]: each for each, messages in asked(repo)}

    repo.write("mended", "")
    dry = repo.run("score", "--resume", "first", "--dry-run", "--json").json
    summary = repo.run("score", "--resume", "first", "--out", "out", "--json", status=1).json
    assert column(repo) == [1, 1, 0, 1]
    sessions, messages = zip(*asked(repo), strict=True)
    assert len({*sessions, before["4111"]}) == 2
    assert messages[::2] == (talk("4111"), talk("4111", "Heard 1", "Crash", "Heard 3", "Which?"))
    assert dry["target"]["calls"] == summary["usage"]["target"]["calls"] == len(messages) == 3


def test_a_function_with_no_session_goes_on_from_the_turn_that_failed(repo):
    repo.write(
        "app.py",
        APP.replace("messages, conversation_id", "messages").replace("conversation_id", "0"),
    )
    suite(repo, [{"messages": script("4111", "Crash")}], 'turns = "play"')
    score(repo, status=1)
    asked(repo)
    repo.write("mended", "")
    repo.run("score", "--resume", "out")
    assert asked(repo) == [[0, talk("4111", "Heard 1", "Crash")]]


def test_played_answers_can_be_graded_again_and_be_a_baseline(repo):
    suite(
        repo,
        [{"messages": script("4111", "Which?")}, {"messages": script("Hi", "Which?")}],
        'turns = "play"',
    )
    repo.run("score", "suite.toml", "--out", "first", status=1)
    asked(repo)
    score(repo, "--answers", "first", status=1)
    assert (asked(repo), saved(repo, "rows.jsonl")) == ([], saved(repo, "rows.jsonl", "first"))

    repo.write("app.py", APP.replace('"Heard', '"Got').replace("It is {card[0]}", "No"))
    assert score(repo, "--baseline", "first", status=0)["comparison"]["paired"] == 4


def test_a_turn_without_its_earlier_rows_is_played_from_the_start(repo):
    suite(
        repo,
        [{"query": "Which?", "turn": 2, "history": script("4111", "Which?")}],
        'turns = "play"',
    )
    score(repo, status=1)
    assert [each[1] for each in asked(repo)] == [script("4111"), talk("4111", "Heard 1", "Which?")]


@pytest.mark.parametrize(("between", "scores"), [("4111", [1, 0]), ("Crash", [1, None])])
def test_a_turn_that_is_missing_from_the_middle_is_played_too(repo, between, scores):
    texts = ("Hi", between, "Which?")
    rows = [{"query": texts[n - 1], "turn": n, "history": script(*texts[:n])} for n in (1, 3)]
    suite(repo, rows, 'turns = "play"')
    score(repo, status=1)
    assert column(repo) == scores
    assert asked(repo)[1][1] == talk("Hi", "Heard 1", between)


def test_playing_needs_a_target_and_a_user_message(repo):
    suite(repo, [{"messages": CARD}], 'turns = "play"', "")
    assert 'E520 `turns = "play"` needs a target' in refusal(repo)
    suite(repo, [{"messages": [SYSTEM]}], 'turns = "play"')
    assert "E604 `messages` has no user message" in refusal(repo)


@pytest.mark.parametrize("turns", ["each", "play"])
def test_where_finds_a_conversation_by_its_id(repo, turns):
    suite(repo, [{"id": name, "messages": CARD} for name in ("a", "b")], f'turns = "{turns}"')
    score(repo, "--where", "id=b", status=1)
    assert [each["id"] for each in saved(repo)] == ["b#1", "b#2"]
    exported = repo.run("report", "out", "--where", "id=b", "--format", "rows").stdout
    assert len(exported.splitlines()) == 2
