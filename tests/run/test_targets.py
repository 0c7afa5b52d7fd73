"""The team's own function as a target, and stand-ins for hosted ones."""

import pytest

from support.suites import (
    AGENT,
    calls,
    column,
    refusal,
    run,
    saved,
    score,
    write_agent,
    write_suite,
)

CALLABLE = '[target]\ncallable = "app.py:respond"\n'
ASK = [{"query": "1"}, {"query": "0.5"}]


@pytest.mark.parametrize(
    "app",
    [
        "def respond(m):\n    print('noise')\n    return m[-1]['content']",
        "import asyncio\nasync def respond(m):\n    await asyncio.sleep(0)\n    return m[-1]['content']",
        "def respond(m):\n    return {'role': 'assistant', 'content': m[-1]['content']}",
        "def respond(m):\n    return {'output_text': m[-1]['content'], 'tool_calls': [{}]}",
        "def respond(question: str):\n    return question.strip()",
        "from __future__ import annotations\ndef respond(row, question: str):\n    return question.strip()",
    ],
    ids=["sync", "async", "message", "sample", "text", "text and row"],
)
def test_a_function_answers_each_row(repo, app):
    repo.write("app.py", app)
    write_suite(repo, ASK, CALLABLE + "[criteria.number]")
    score(repo, status=0)
    assert column(repo) == [1, 0.5]
    assert [record["answer"] for record in saved(repo)] == ["1", "0.5"]


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("raise SystemExit('down')", "SystemExit: down"),
        ("return None", "returned None"),
        ("return {'output_text': 'a', 'tool_calls': [object()]}", "not JSON data"),
        ("__import__('time').sleep(5)", "longer than 0.2 s"),
    ],
)
def test_a_failed_call_is_an_error_and_not_an_answer(repo, statement, error):
    repo.evaluator("number", "def grade(sample, item):\n    return 1\n")
    repo.write(
        "app.py",
        f"def respond(m):\n    if m[-1]['content'] == '1':\n        {statement}\n    return 'a'",
    )
    write_suite(repo, ASK, CALLABLE + "timeout = 0.2\n[criteria.number]")
    assert score(repo, status=1).get("retries", {}) == {}
    assert column(repo) == [None, 1]
    assert error in column(repo, "error")[0]


def test_a_function_gets_the_conversation_up_to_the_last_question(repo):
    repo.write("pkg/chat.py", "def respond(m):\n    return str(len(m) / 10)")
    talk = [{"role": role, "content": "x"} for role in ("user", "assistant", "user", "assistant")]
    write_suite(
        repo, [{"messages": talk}], '[target]\ncallable = "pkg.chat:respond"\n[criteria.number]'
    )
    score(repo)
    assert column(repo) == [0.3]


def test_braces_in_a_row_reach_the_target_as_text(repo):
    write_agent(repo, None, "return '1'")
    body = (
        '[target]\ncallable = "bot.py:respond"\ninput = "{{item.a}} {{item.b}}"\n[criteria.number]'
    )
    write_suite(repo, [{"a": "{{item.b}}", "b": [1]}], body)
    score(repo, status=0)
    assert calls(repo) == ["{{item.b}} [1]"]


@pytest.mark.parametrize(
    ("app", "message"),
    [
        (None, "there is no file app.py"),
        ("import nowhere", "No module named"),
        ("respond = 1", "not a function"),
    ],
)
def test_a_function_that_cannot_be_loaded_is_named(repo, app, message):
    if app:
        repo.write("app.py", app)
    write_suite(repo, ASK, CALLABLE + "[criteria.number]")
    assert message in refusal(repo)


def test_score_needs_a_stand_in_for_a_hosted_target_and_says_that_it_used_one(repo):
    write_agent(repo, None)
    write_suite(repo, ASK, AGENT + "[criteria.number]")
    assert "[emulator.agents]" in refusal(repo)
    repo.write("evalreg.toml", '[emulator.agents]\nbot = "bot.py:respond"')
    assert "played by its stand-in" in repo.run("score", "suite.toml").stderr


def test_run_calls_a_function_here_and_sends_only_its_answers(repo, emulator):
    write_agent(repo, None, "return str(1 / float(question) / 2)")
    write_suite(
        repo, [{"query": "0"}, *ASK], '[target]\ncallable = "bot.py:respond"\n[criteria.number]'
    )
    remote = run(repo, status=1)
    assert column(repo) == [None, 0.5, 1]
    assert "ZeroDivisionError" in column(repo, "error")[0]
    assert calls(repo) == ["0", "0.5", "1"]
    assert score(repo) | {name: remote[name] for name in ("time", "usage")} == remote


def test_a_hosted_agent_on_the_invocations_protocol_gets_its_own_request(repo, emulator):
    write_agent(repo, emulator, "return __import__('json').loads(question)['ask']['text']")
    emulator.hosted["bot"] = ["responses", "invocations"]
    write_suite(repo, [{"query": "1"}], AGENT + "[criteria.number]")
    assert "is called by the invocations protocol" in refusal(repo, "run", "--publish")
    repo.write("evalreg.toml", '[emulator.agents]\nbot = "bot.py:respond"')
    body = (
        AGENT + 'input = { ask = { text = "{{item.query}}" }, stream = false }\n[criteria.number]'
    )
    write_suite(repo, [{"query": "1"}, {"query": "0.25"}], body)
    for command in (run, score):
        command(repo, status=1)
        assert column(repo) == [1, 0.25]
