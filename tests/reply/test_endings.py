"""Replies that are not whole, that say nothing of calls, or that cannot be read at all."""

import inspect
import json
from types import SimpleNamespace

import pytest

from evalreg import EvalregError, Workspace
from evalreg.reply.parts import UnfinishedReplyError
from evalreg.reply.passages import joined_passages
from evalreg.reply.returned import read_return
from support import forms
from support.judge import ScriptedJudge
from support.repository import flat, nested
from support.suites import column, refusal, saved, score, write_suite

TARGET = '[target]\ncallable = "app.py:respond"\n'
SAID = {"role": "assistant", "content": "Part of it"}
NO_REFUND = "all(each['name'] != 'refund' for each in item['tool_calls'])"


def grader(repo, expression, schema=None):
    repo.evaluator(
        "check", f"def grade(sample, item):\n    return float({expression})\n", schema or nested()
    )


def returning(repo, expression, rows=1):
    repo.write(
        "app.py",
        f"def respond(messages, row):\n    open('calls', 'a').write('x')\n    return {expression}\n",
    )
    write_suite(repo, [{"query": str(n)} for n in range(rows)], TARGET + "[criteria.check]")


@pytest.mark.parametrize(
    "returned",
    [
        {"object": "response", "status": "failed", "output": [], "error": {"code": "server_error"}},
        {"object": "response", "status": "incomplete", "output": [SAID]},
        {"object": "response", "output": [SAID, {"type": "mcp_approval_request", "id": "a", "name": "pay", "arguments": "{}"}]},
        {"object": "response", "output": [{"type": "oauth_consent_request", "consent_link": "x"}]},
        {"choices": [{"finish_reason": "length", "message": SAID}]},
        {"choices": [{"finish_reason": "content_filter", "message": {"content": None}}]},
        {"output_text": "I", "status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}},
        {"output_text": "", "status": "failed"},
        {"response": " ", "error": "timeout"},
        SAID | {"stop_reason": "max_tokens"},
        [SAID | {"status": "incomplete"}],
        {"candidates": [{"finishReason": "SAFETY"}], "usageMetadata": {"totalTokenCount": 3}},
        {"promptFeedback": {"blockReason": "OTHER"}},
        {"output": {"message": SAID}, "stopReason": "guardrail_intervened"},
        {"messages": [{"type": "ai", "content": "x", "response_metadata": {"finish_reason": "length"}}]},
        {"messages": [SAID], "__interrupt__": [{"value": "May I?"}]},
        {"type": "agent_response", "messages": [SAID], "finish_reason": {"value": "length"}},
        [{"role": "assistant", "contents": [{"type": "error", "message": "overloaded"}]}],
        SimpleNamespace(new_items=[], final_output=None, interruptions=["pay"]),
        SimpleNamespace(new_items=[], final_output=None, is_complete=False),
        SimpleNamespace(new_messages_json=None, usage=None, output=SimpleNamespace(approvals=[1], calls=[])),
    ],
)  # fmt: skip
def test_a_reply_that_is_not_whole_is_no_answer(returned):
    with pytest.raises(UnfinishedReplyError):
        read_return(returned)


def test_cut_off_replies_are_errors_of_their_rows_and_do_not_stop_the_run(repo):
    grader(repo, "'secret' not in item['response']")
    returning(repo, {"choices": [{"finish_reason": "length", "message": SAID}]}, rows=20)
    score(repo, status=1)
    assert set(column(repo, "error")) == {
        "the target call failed: the reply was cut off (`length`)"
    }


@pytest.mark.parametrize("turns", ["", 'turns = "each"\n'])
@pytest.mark.parametrize("form", ["chat", "opentelemetry"])
def test_a_stored_answer_that_was_cut_off_is_not_graded(repo, form, turns):
    grader(repo, "'secret' not in item['response']")
    *steps, last = forms.FORMS[form]([])
    write_suite(
        repo,
        [{"messages": [*steps, last | {"finish_reason": "length"}]}],
        turns + "[criteria.check]",
    )
    assert "E604 the reply was cut off (`length`)" in refusal(repo)


@pytest.mark.parametrize(
    ("returned", "tokens"),
    [
        (SAID | {"tool_calls": []}, None),
        ({"type": "ai", "content": "Part of it", "tool_calls": [], "usage_metadata": {"total_tokens": 7}}, 7),
        ({"message": {"content": "Part of it"}}, None),
        ({"output": [SAID], "response_id": None, "usage": {"total_tokens": 7}}, 7),
        ({"object": "response", "output": [SAID | {"content": []}, SAID], "tools": [{"type": "function", "name": "pay", "parameters": {"properties": {}}}]}, None),
        (SAID | {"usage": {"input_tokens": 1, "output_tokens": 2, "cache_read_input_tokens": 4}}, 7),
        ({"candidates": [{"content": {"role": "model", "parts": [{"text": "Part of it"}]}}], "usage_metadata": {"total_token_count": 7}}, 7),
        ({"output": {"message": SAID}, "stopReason": "end_turn", "usage": {"totalTokens": 7}}, 7),
    ],
)  # fmt: skip
def test_a_last_step_says_nothing_of_calls(returned, tokens):
    reply = read_return(returned)
    assert (reply.text, reply.tool_calls, reply.tokens) == ("Part of it", None, tokens)


def test_a_ban_is_refused_if_the_function_returns_only_its_last_message(repo):
    grader(repo, NO_REFUND)
    returning(repo, SAID)
    assert "E547 `check` reads the reply's `tool_calls`" in refusal(repo)


@pytest.mark.parametrize("rows", [3, 500])
def test_a_function_whose_first_replies_are_all_unreadable_is_stopped(repo, rows):
    grader(repo, "bool(item['response'])")
    returning(repo, "__import__('fractions').Fraction(1)", rows)
    assert "the target returns a `fractions.Fraction`" in refusal(repo)
    assert len((repo.root / "calls").read_text()) < 100


def test_unreadable_replies_among_readable_ones_are_errors_of_their_rows(repo):
    grader(repo, "bool(item['response'])")
    returning(repo, "None if int(row['query']) % 2 else 'fine'", 30)
    score(repo, status=1)
    assert column(repo) == [1, None] * 15


@pytest.mark.parametrize("schema", [nested, flat])
def test_an_optional_answer_that_the_code_never_reads_need_not_be_given(repo, schema):
    grader(repo, NO_REFUND, schema(response="string", tool_calls="array"))
    returning(repo, {"tool_calls": [{"name": "refund", "arguments": {}}]})
    score(repo, status=1)
    assert column(repo) == [0]


def test_a_key_that_the_code_builds_counts_as_read(repo):
    grader(repo, "not any(item.get('tool_' + kind) for kind in ['calls'])")
    write_suite(repo, [{"response": "a"}], "[criteria.check]")
    assert "E547" in refusal(repo)


@pytest.mark.parametrize(
    "code",
    [
        "for call in item['tool_calls']:\n        kind = call.get('type')\n        if kind == 'function':\n            return 0.0",
        "wanted = {'tool_use'}\n    if any(c['type'] in wanted for c in item['tool_calls']):\n        return 0.0",
        "match item['tool_calls']:\n        case [{'type': 'function'}]:\n            return 0.0",
        "if item['messages'] and any(c['type'] == 'function' for c in item['tool_calls']):\n        return 0.0",
        "if item['tool_definitions'] and any(c['type'] == 'function' for c in item['tool_calls']):\n        return 0.0",
    ],
)  # fmt: skip
def test_a_test_for_another_type_of_call_is_refused_however_it_is_written(repo, code):
    repo.evaluator("check", f"def grade(sample, item):\n    {code}\n    return 1.0\n")
    assert "E311" in repo.run("validate", status=1).stderr


@pytest.mark.parametrize(
    ("types", "seen"), [({"context": "string"}, "a\n\nb\n\nc"), ({"context": "array"}, ["a", "b", {"id": 3, "text": "c"}])]
)  # fmt: skip
def test_retrieved_documents_give_their_text(repo, types, seen):
    grader(repo, f"item['context'] == {seen!r}", nested(**types))
    found = [
        {"page_content": "a", "metadata": {"key": "k"}},
        {"node": {"text": "b"}, "score": 1},
        {"id": 3, "text": "c"},
    ]
    returning(repo, {"output_text": "x", "context": found})
    score(repo, status=0)


@pytest.mark.parametrize(
    ("cell", "seen"),
    [(repr(["a\u00a0b", "c"]), "a\u00a0b\n\nc"), ("[1] a", "[1] a"), ("[1]", "[1]")],
)
def test_passages_in_a_cell_read_as_in_json(repo, cell, seen):
    grader(repo, f"item['context'] == {seen!r}", nested(context="string"))
    repo.write("rows.csv", f'response,context\nx,"{cell}"\n')
    write_suite(repo, None, "[criteria.check]", "rows.csv")
    score(repo, status=0)


def test_a_missing_answer_is_refused_with_its_cause(repo):
    grader(repo, "item['response'] == 'x'", nested(response="string"))
    write_suite(repo, [{"output": None}], '[columns]\nresponse = "output"\n[criteria.check]')
    assert "`response` is null or no text in every row" in refusal(repo)
    write_suite(repo, [{"messages": json.dumps([SAID | {"content": "x"}])}], "[criteria.check]")
    score(repo, status=0)


@pytest.mark.parametrize("turns", ["", 'turns = "each"\n'])
def test_a_saved_states_structured_output_is_its_answer(repo, turns):
    grader(repo, "item['response'] == '{\"card\":4111}'")
    state = {"messages": list(forms.langchain([])), "structured_response": {"card": 4111}}
    write_suite(repo, [state], turns + "[criteria.check]")
    score(repo, status=0)


@pytest.mark.parametrize("form", ["agent_framework", "pydantic_ai", "gemini", "langchain_dicts"])
def test_a_transcripts_id_survives_a_new_answer(repo, form):
    grader(repo, NO_REFUND)
    write_suite(
        repo,
        [{"messages": list(forms.FORMS[form](calls))} for calls in ([], [("refund", {})])],
        "[criteria.check]",
    )
    score(repo, status=1)
    assert len({each["id"] for each in saved(repo)}) == 1


@pytest.mark.parametrize("calls", [[], [("search", {"q": "x"})]])
def test_a_built_in_judge_takes_every_form_and_sees_no_reasoning(
    repo, emulator, monkeypatch, calls
):
    refused = [
        {"role": "user", "content": "q"},
        {"role": "assistant", "content": [{"type": "refusal", "refusal": forms.ANSWER}]},
    ]
    turns = [list(write(calls)) for write in forms.FORMS.values()] + [refused]
    tools = [{"name": "search", "description": "Finds.", "input_schema": {"type": "object"}}]
    rows = [{"id": n, "messages": turn, "tool_definitions": tools} for n, turn in enumerate(turns)]
    write_suite(repo, rows, '[criteria.task]\nevaluator = "builtin.task_adherence"')
    with ScriptedJudge(monkeypatch, answer=1) as judge:
        repo.run("pin", "builtin.task_adherence")
        score(repo)
    assert column(repo, "error") == [None] * len(rows)
    shown = {(forms.ANSWER in each.prompt, forms.THOUGHT in each.prompt) for each in judge.calls}
    assert shown == {(True, False)}


def test_a_callable_evaluator_refuses_a_row_that_says_nothing_of_calls(repo):
    grader(repo, "not item.get('tool_calls')")
    with Workspace.open() as workspace:
        check = workspace.evaluator("check")
        with pytest.raises(EvalregError, match="`tool_calls`"):
            check(response="x")
        assert check(response="x", tool_calls=float("nan"))["check"] == 1


def test_agent_framework_gets_the_verdict_on_the_turns_that_it_chose(repo):
    grader(repo, NO_REFUND)
    turns = [*forms.agent_framework([("refund", {})]), *forms.agent_framework([])]
    conversation = [SimpleNamespace(contents=None, to_dict=each.copy) for each in turns]
    with Workspace.open() as workspace:
        check = workspace.evaluator("check")
        assert all(each.default is None for each in inspect.signature(check).parameters.values())
        last, both = (
            check(conversation=conversation, response=" ".join([forms.ANSWER] * n)) for n in (1, 2)
        )
    assert (last, both) == (
        {"score": 1, "passed": True, "reason": "pass"},
        {"score": 0, "passed": False, "reason": "fail"},
    )


DOCUMENT = {"page_content": "a", "metadata": {"title": "secret"}}


@pytest.mark.parametrize(
    "context",
    [
        [[DOCUMENT], [[DOCUMENT, 0.5]]],
        {"documents": [DOCUMENT, DOCUMENT], "query": "secret"},
        [{"lc": 1, "id": ["Document"], "kwargs": DOCUMENT}] * 2,
        {"matches": [{"id": "secret", "score": 0.8, "metadata": {"text": "a", "page": 12}}] * 2},
        [{"id": 4, "payload": DOCUMENT}, {"_id": "secret", "_source": {"content": "a"}}],
        [{"filename": "secret", "content": [{"type": "text", "text": "a"}] * 2}],
    ],
)
def test_documents_give_only_their_text_however_they_are_wrapped(context):
    assert joined_passages(context) == "a\n\na"


def test_the_tokens_of_only_some_steps_are_no_total():
    call = {"type": "ai", "content": "", "tool_calls": [{"id": "1", "name": "find", "args": {}}]}
    result = {"type": "tool", "tool_call_id": "1", "content": "found"}
    used = {"usage_metadata": {"total_tokens": 7}}
    answer = {"type": "ai", "content": "Done"} | used
    assert read_return([call | used, result, answer], []).tokens == 14
    assert read_return([call, result, answer], []).tokens is None
