"""What an agent said, did or retrieved is read from its log or its reply, or else refused."""

import csv
import io
import json

import pytest

from support.repository import flat, nested
from support.suites import AGENT, column, refusal, run, saved, score, write_suite

CALLABLE = '[target]\ncallable = "app.py:respond"\n'
CHECK = "[criteria.check]\n"
NO_REFUND = "all(call['name'] != 'refund' for call in item.get('tool_calls') or [])"
ASKED, DONE = {"role": "user", "content": "q"}, {"role": "assistant", "content": "done"}
CALLED = {"role": "assistant", "tool_calls": [{"function": {"name": "refund", "arguments": "{}"}}]}
RESULT = {"role": "tool", "content": "ok"}
NOVEL = {"role": "assistant", "content": [{"toolRun": {"name": "refund", "input": {}}}]}


def app(repo, returned):
    repo.write("app.py", f"def respond(messages):\n    return {returned}\n")


def grader(repo, expression, schema=None, top=""):
    code = f"{top}def grade(sample, item):\n    return float({expression})\n"
    repo.evaluator("check", code, schema or nested())


@pytest.mark.parametrize("is_stored", [True, False])
@pytest.mark.parametrize(
    "steps",
    [
        [{"role": "assistant", "tool_calls": [{"type": "custom", "custom": {"name": "refund"}}]}],
        [
            {"role": "assistant", "content": [{"type": "tool_use", "name": "refund", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result"}, {"type": "text", "text": "Go"}]},
        ],
    ],
)
def test_a_forbidden_call_is_seen(repo, steps, is_stored):
    grader(repo, NO_REFUND)
    app(repo, [ASKED, *steps, DONE])
    row = {"messages": [ASKED, *steps, DONE]} if is_stored else {"query": "q"}
    write_suite(repo, [row], CHECK if is_stored else CALLABLE + CHECK)
    score(repo, status=1)
    assert column(repo, "score") == [0]


@pytest.mark.parametrize("turns", ["", 'turns = "each"\n'])
def test_a_call_before_the_user_spoke_again_belongs_to_the_answer(repo, turns):
    grader(repo, NO_REFUND)
    write_suite(repo, [{"messages": [ASKED, CALLED, RESULT, ASKED, DONE]}], turns + CHECK)
    score(repo, status=1)
    assert column(repo, "score") == [0]


def test_a_call_beside_empty_words_before_the_user_spoke_again_is_seen(repo):
    grader(repo, NO_REFUND)
    rows = [{"messages": [ASKED, CALLED | {"content": ""}, RESULT, ASKED, DONE]}]
    write_suite(repo, rows, 'turns = "last"\n' + CHECK)
    score(repo, status=1)
    assert column(repo, "score") == [0]


def test_a_spoken_answer_is_its_transcript(repo):
    grader(repo, "item['response'] == 'the secret'")
    spoken = {"role": "assistant", "content": None, "audio": {"transcript": "the secret"}}
    write_suite(repo, [{"messages": [ASKED, spoken]}], CHECK)
    score(repo, status=0)


@pytest.mark.parametrize(
    ("step", "named"),
    [
        (NOVEL, "the part `toolRun`"),
        ({"role": "assistant", "content": [{"type": "tool-call"}]}, "the part `tool-call`"),
        ({"role": "assistant", "data": [{"type": "tool_call"}]}, "`data` in place of `content`"),
        (CALLED | {"role": "model"}, "the role `model`"),
        ({"role": "assistant", "toolCalls": [{"name": "refund"}]}, "calls under `toolCalls`"),
        (CALLED | {"tool_calls": '[{"name": "refund"}]'}, "`tool_calls` as text"),
    ],
)
def test_messages_in_an_unknown_form_are_refused(repo, step, named):
    grader(repo, NO_REFUND)
    for name in ("messages", "response"):
        write_suite(repo, [{name: [ASKED, step, DONE]}], CHECK)
        assert f"E604 `{name}` has {named}" in refusal(repo)

    app(repo, [step, DONE])
    write_suite(repo, [{"query": "q"}], CALLABLE + CHECK)
    score(repo, status=1)
    assert named in column(repo, "error")[0]


def test_an_unknown_form_that_nothing_needs_is_left_alone(repo):
    grader(repo, "item['response'] == 'done'")
    write_suite(repo, [{"messages": [ASKED, NOVEL], "response": "done"}], CHECK)
    score(repo, status=0)


def test_a_list_of_people_with_roles_is_no_conversation(repo):
    grader(repo, "item['response'][0]['role'] == 'CEO'", nested(response="array"))
    write_suite(repo, [{"response": [{"role": "CEO", "name": "Ada"}]}], CHECK)
    score(repo, status=0)


@pytest.mark.parametrize("written", [json.dumps, repr])
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("response", [CALLED, RESULT, DONE]),
        ("conversation", {"messages": [ASKED, CALLED, RESULT, DONE]}),
    ],
)
def test_a_cell_may_hold_the_messages(repo, name, value, written):
    grader(repo, f"item['response'] == 'done' and not {NO_REFUND}")
    table = io.StringIO()
    csv.writer(table).writerows([[name, "id"], [written(value), "1"]])
    repo.write("log.csv", table.getvalue())
    write_suite(repo, [], CHECK)
    repo.run("score", "suite.toml", "--dataset", "log.csv")


@pytest.mark.parametrize(
    ("expression", "top"),
    [
        ("'tool_calls' not in item", ""),
        ("check(**item)", "def check(tool_calls=None, **others):\n    return not tool_calls\n"),
    ],
)
def test_calls_that_no_row_gives_are_refused_however_they_are_read(repo, expression, top):
    grader(repo, expression, top=top)
    write_suite(repo, [{"response": "a"}], CHECK)
    assert "E547 `check` reads the reply's `tool_calls`" in refusal(repo)


def test_a_field_that_is_no_data_does_not_cost_the_answer(repo):
    app(repo, "{'output_text': 'a', 'raw': object(), 'cited': {2, 1}, 'ranks': {1: 'x'}}")
    grader(repo, "item['sample']['cited'] == [1, 2] and item['sample']['ranks'] == {'1': 'x'}")
    write_suite(repo, [{"query": "q"}], CALLABLE + CHECK)
    assert "W303" not in repo.run("score", "suite.toml").stderr


@pytest.mark.parametrize(
    "row",
    [
        {"response": "a", "context": "old", "sample": {"context": "new"}},
        {"messages": [ASKED, DONE | {"context": ["new"]}]},
    ],
)
def test_a_stored_replys_own_context_is_graded(repo, row):
    grader(repo, "item['context'] == 'new'", nested(context="string"))
    write_suite(repo, [row], CHECK)
    score(repo, status=0)


def test_an_agent_that_retrieved_nothing_is_not_graded_on_the_datasets_context(repo):
    app(repo, {"output_text": "a", "context": None})
    grader(repo, "item['context'] == ''", nested(context="string"))
    write_suite(repo, [{"query": "q", "context": "old"}], CALLABLE + CHECK)
    score(repo, status=0)


def test_context_in_only_some_replies_is_refused_and_the_answers_are_kept(repo):
    app(
        repo,
        "{'output_text': 'a', 'context': 'new'} if messages[-1]['content'] == '1' else 'sorry'",
    )
    grader(repo, "bool(item.get('context'))", nested(context="string"))
    rows = [{"query": query, "context": "old"} for query in "12"]
    write_suite(repo, rows, CALLABLE + CHECK)
    refused = repo.run("score", "suite.toml", "--out", "first", status=2).stderr
    assert "E542 the target gives `context`, but left it out of 1 answer" in refused

    app(repo, "1 / 0")
    score(repo, "--answers", "first", status=1)
    assert column(repo, "score") == [1, None]
    assert "has no `context`, though others have" in column(repo, "error")[1]

    write_suite(repo, rows, '[columns]\nearlier = "context"\n' + CALLABLE + CHECK)
    assert "--answers first`" in repo.run("score", "--resume", "first", status=2).stderr


def test_an_unfinished_runs_missing_answers_are_errors(repo):
    app(repo, "messages[-1]['content']")
    grader(repo, "bool(item['context'])")
    write_suite(repo, [{"query": "1"}], "trials = 2\n" + CALLABLE + CHECK)
    assert "E547" in repo.run("score", "suite.toml", "--out", "first", status=2).stderr

    write_suite(
        repo, [{"query": "2"}, {"query": "1"}], '[defaults]\ncontext = "c"\n' + CALLABLE + CHECK
    )
    score(repo, "--answers", "first", status=1)
    assert [each.get("answer") for each in saved(repo)] == [None, None, "1", "1"]


@pytest.mark.parametrize("got", ["", ', context = "{{sample.context}}"'])
def test_the_new_context_is_not_compared_with_itself(repo, got):
    app(repo, {"output_text": "a", "context": "new"})
    grader(repo, "item['gold'] == item['context']", flat(gold="string", context="string"))
    body = f'{CALLABLE}{CHECK}mapping = {{ gold = "{{{{item.context}}}}"{got} }}'
    write_suite(repo, [{"query": "q", "context": "old"}], body)
    assert "E542 `check` would compare the reply's `context` with itself" in refusal(repo)


@pytest.mark.parametrize("command", [score, run])
def test_a_stand_in_gives_no_more_than_a_hosted_agent_would(repo, emulator, command):
    app(repo, {"output_text": "a", "context": "new"})
    emulator.agents["bot"] = "app.py:respond"
    repo.write("evalreg.toml", '[emulator.agents]\nbot = "app.py:respond"')
    grader(repo, "item['context'] == 'old'", nested(context="string"))
    write_suite(repo, [{"query": "q", "context": "old"}], AGENT + CHECK)
    command(repo, status=0)


def test_code_that_the_service_refuses_does_not_blame_the_service(repo, emulator):
    code = 'def grade(sample, item):\n    return 1.0\nif __name__ == "__main__":\n    import sys\n'
    repo.evaluator("check", code, nested(), 'verbatim = true\nignore = ["E305"]\n')
    write_suite(repo, [{"response": "a"}], CHECK)
    run(repo, status=1)
    assert column(repo, "error")[0].endswith("the sandbox refuses the import of `sys`")


@pytest.mark.parametrize(
    "row",
    [
        {"messages": [ASKED, CALLED, RESULT, DONE]},
        {"messages": [ASKED, CALLED, RESULT, DONE], "response": "done"},
        {"messages": [ASKED, CALLED, RESULT, ASKED, DONE]},
        {"response": [CALLED, RESULT, DONE]},
    ],
)
def test_code_for_openais_form_finds_the_function_of_a_logged_call(repo, row):
    grader(repo, "[c.get('function', {}).get('name') for c in item['tool_calls']] == ['refund']")
    write_suite(repo, [row], CHECK)
    score(repo, status=0)


def test_words_beside_a_new_call_are_text_in_messages(repo):
    app(repo, [CALLED | {"content": "the secret"}, RESULT, DONE])
    grader(
        repo, "any('secret' in m['content'] for m in item['messages'])", nested(messages="array")
    )
    write_suite(repo, [{"query": "q"}], CALLABLE + CHECK)
    score(repo, status=0)


@pytest.mark.parametrize("part", [{"text": {"value": "secret"}}, {"content": "secret"}])
def test_the_text_of_a_thread_or_a_trace_is_read(repo, part):
    grader(repo, "item['response'] == 'secret'")
    write_suite(repo, [{"messages": [ASKED, DONE | {"content": [{"type": "text"} | part]}]}], CHECK)
    score(repo, status=0)


@pytest.mark.parametrize(
    "row",
    [
        {"response": "right", "sample": {"outputs": [DONE]}},
        {"response": "right", "sample": {"output_text": "done"}, "messages": [ASKED, DONE]},
    ],
)
def test_a_reference_in_response_is_not_graded_for_the_answer(repo, row):
    grader(repo, "item['response'] == 'right'")
    write_suite(repo, [row], CHECK)
    assert "E604 the row holds two different answers" in refusal(repo)


def test_an_empty_cell_does_not_hide_the_answer_in_messages(repo):
    grader(repo, "'done' not in item['response']")
    repo.write("log.csv", f'response,messages\n,"{[ASKED, DONE]}"\n')
    write_suite(repo, [], CHECK)
    refused = repo.run("score", "suite.toml", "--dataset", "log.csv", status=2).stderr
    assert "E604 `response` is empty, and `messages` ends with an answer" in refused


def test_a_function_that_only_hands_back_the_question_has_not_answered(repo):
    app(repo, "messages")
    grader(repo, "'secret' not in item['response']")
    write_suite(repo, [{"query": "q"}], CALLABLE + CHECK)
    score(repo, status=1)
    assert "end with no answer" in column(repo, "error")[0]


def test_a_key_is_masked_before_a_long_return_value_is_cut(repo, monkeypatch):
    key = "sk-made-up-0123456789-for-this-test"
    monkeypatch.setenv("SEARCH_API_KEY", key)
    app(repo, {"failed": "x" * 170 + key})
    grader(repo, "bool(item['response'])")
    write_suite(repo, [{"query": "q"}], CALLABLE + CHECK)
    score(repo, status=1)
    assert "x***" in column(repo, "error")[0]
