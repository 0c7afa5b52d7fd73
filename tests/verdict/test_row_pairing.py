"""A baseline is the run that was meant, and its rows are found again."""

import pytest

from support.forms import ANSWER, FORMS
from support.repository import flat, nested
from support.suites import answers, refusal, saved, score, write_suite

ONE = "def grade(sample, item):\n    return 1\n"
SYSTEM, REPLY = {"role": "system", "content": "Be brief"}, {"role": "assistant", "content": "a"}


def user(content):
    return {"role": "user", "content": content}


def paired(repo, *arguments):
    return score(repo, "--baseline", "before", *arguments)["comparison"]["paired"]


def test_only_reads_rows_as_the_whole_suite_does(repo):
    repo.evaluator("chat", ONE, nested(messages="array"))
    repo.evaluator("typed", ONE, nested(response="string", max_words="integer"))
    chat = (
        '[{""role"": ""user"", ""content"": ""a""}, {""role"": ""assistant"", ""content"": ""b""}]'
    )
    write_suite(
        repo, f'Max Words,messages\n3,"{chat}"', "[criteria.chat]\n[criteria.typed]", "r.csv"
    )
    repo.run("score", "suite.toml", "--out", "before")
    assert paired(repo, "--only", "chat") == 1
    repo.run("publish", "--env", "local")
    only = ("--only", "chat", "--baseline", "before", "--env", "local", "--json")
    assert repo.run("run", "suite.toml", *only).json["comparison"]["paired"] == 1
    repo.evaluator("typed", "broken(")
    score(repo, "--only", "chat", status=0)


def test_a_mapped_answer_is_no_part_of_the_id(repo):
    repo.evaluator("any", ONE, flat(response="string"))
    suite = '[criteria.any]\nmapping = { response = "{{item.answer}}" }'
    write_suite(repo, [{"query": "q", "answer": "old"}], suite)
    repo.run("score", "suite.toml", "--out", "before")
    write_suite(repo, [{"query": "q", "answer": "new"}], suite)
    assert paired(repo) == 1


def test_latest_is_the_suites_previous_run_and_no_bar(repo):
    write_suite(repo, answers(1))
    assert "no earlier run of the suite" in refusal(repo, "score", "--baseline", "latest")
    repo.write("other.toml", 'dataset = "rows.jsonl"\n[criteria.number]')
    for value, suite in ((1, "suite"), (0, "suite"), (0.5, "other")):
        repo.write("rows.jsonl", answers(value))
        repo.run("score", f"{suite}.toml", status=None)
    repo.write("rows.jsonl", answers(0.75))
    for command in (["score", "suite.toml"], ["report", "latest"]):
        summary = repo.run(*command, "--baseline", "latest", "--json").json
        assert summary["comparison"]["changes"]["number"]["change"] == 0.75
    write_suite(repo, answers(1), "[criteria.number]\ngate = { max_regression = 0.1 }")
    repo.run("score", "suite.toml", status=1)
    for command in (["report", "latest"], ["score", "suite.toml"]):
        assert (
            "`evalreg accept latest`" in repo.run(*command, "--baseline", "latest", status=2).stderr
        )
    repo.run("score", "suite.toml", status=1)
    repo.run("accept", "latest")


@pytest.mark.parametrize(
    ("before", "after", "pairs"),
    [
        ({"context": "right"}, {"context": "wrong"}, 1),
        ({"latency": 1, "ground_truth": "a"}, {"latency": 2, "ground_truth": "b"}, 1),
        ({"query": "q"}, {"query": "q."}, 0),
        ({"query": 5}, {"query": "5"}, 1),
        ({"query": "a\nb"}, {"Query": "a\r\nb"}, 1),
        ({"Query": "hard"}, {"Query": "easy"}, 0),
        ({"question": "hard"}, {"question": "easy"}, 0),
        ({"query": "q", "input": "a prompt"}, {"query": "q", "input": "another"}, 1),
        ({"id": 5}, {"id": 5.0}, 1),
        ({"query": "q"}, {"messages": [SYSTEM, user("q"), REPLY]}, 1),
        (
            {"messages": [user("q"), REPLY]},
            {"messages": [user([{"type": "text", "text": "q"}]), REPLY]},
            1,
        ),
        (
            {"messages": [user("a"), REPLY, user("q"), REPLY]},
            {"messages": [user("b"), REPLY, user("q"), REPLY]},
            0,
        ),
    ],
)
def test_rows_pair_by_id_and_question_and_by_nothing_else(repo, before, after, pairs):
    repo.evaluator("any", ONE, nested(context="string", latency="number", ground_truth="string"))
    write_suite(repo, [{"id": "r", "response": "a"} | before], "[criteria.any]")
    repo.run("score", "suite.toml", "--out", "before")
    repo.write("rows.jsonl", [{"id": "r", "response": "a"} | after])
    assert paired(repo) == pairs


@pytest.mark.parametrize("is_accepted", [False, True])
def test_the_question_is_whatever_the_target_is_asked(repo, is_accepted):
    repo.write("app.py", "def respond(messages):\n    return '1'\n")
    target = '[target]\ncallable = "app.py:respond"\ninput = "{{item.ticket}} {{item.context}}"'
    write_suite(
        repo, [{"id": "r", "ticket": "hard", "context": "a"}], f"{target}\n[criteria.number]"
    )
    repo.run("score", "suite.toml", "--out", "before")
    repo.run("accept", "before")
    for ticket, pairs in (("hard", 1), ("easy", 0)):
        repo.write("rows.jsonl", [{"id": "r", "ticket": ticket, "context": "b"}])
        assert (score(repo)["comparison"]["paired"] if is_accepted else paired(repo)) == pairs


def test_a_targets_conversations_keep_the_ids_that_0_2_0_gave_them(repo):
    ids = {
        "chat": "e6f4d7858aeea486",
        "responses": "f10046602bb4ab98",
        "anthropic": "e6f4d7858aeea486",
        "langchain": "700c4af9660b1b50",
        "langchain_dicts": "8173395562bdcc8a",
        "langchain_dumps": "345142cb5e50b1f1",
        "gemini": "f64662f0c458e29f",
        "bedrock": "e4f3cb2da00886d6",
    }
    calls = [("a", {"x": 1}), ("b", {})]
    rows = [{"messages": list(FORMS[f](calls)), "query": "q", "response": ANSWER} for f in ids]
    repo.write("app.py", "def respond(messages):\n    return str(len(messages))\n")
    write_suite(repo, rows, '[target]\ncallable = "app.py:respond"\n[criteria.number]')
    score(repo, status=0)
    assert [each["id"] for each in saved(repo)] == list(ids.values())
