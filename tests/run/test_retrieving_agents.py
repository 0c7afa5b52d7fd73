"""A dataset's `context` may be the question's, or be replaced by what the agent retrieved."""

import pytest

from support.repository import nested
from support.suites import column, refusal, score, write_suite

TARGET = '[target]\ncallable = "app.py:respond"\nconcurrency = 1\n'


def test_saved_answers_go_to_the_rows_whose_context_was_asked_about(repo):
    repo.write("app.py", "def respond(messages):\n    return messages[-1]['content']\n")
    code = "def grade(sample, item):\n    return float(item['context'] in item['response'])\n"
    repo.evaluator("check", code, nested(context="string"))
    body = TARGET + 'input = "Sum up: {{item.context}}"\n[criteria.check]'
    write_suite(repo, [{"context": text} for text in "XY"], body)
    repo.run("score", "suite.toml", "--out", "first")

    write_suite(repo, [{"context": text, "note": "new"} for text in "YX"], body)
    score(repo, "--answers", "first")
    assert column(repo) == [1, 1]

    write_suite(repo, [{"context": text} for text in "XZ"], body)
    assert "was not asked 1 question" in refusal(repo, "score", "--answers", "first")


@pytest.mark.parametrize(
    ("replies", "change"), [(["1 / 0", "'bad'"], -0.5), (["1 / 0", "1 / 0"], -0.5)]
)
def test_a_row_whose_call_failed_still_pairs_with_the_baseline(repo, replies, change):
    def answer_with(*expressions):
        repo.write(
            "app.py",
            f"left = {list(expressions)}\n"
            "def respond(messages):\n"
            "    return {'output_text': eval(left.pop(0)), 'context': 'found'}\n",
        )

    code = "def grade(sample, item):\n    return float(item['response'] == 'good')\n"
    repo.evaluator("check", code, nested(context="string"))
    gate = "[criteria.check]\ngate = { max_errors = 1, min_mean = 0 }"
    write_suite(repo, [{"query": q, "context": "old"} for q in "12"], f"trials = 2\n{TARGET}{gate}")
    answer_with(*["'good'"] * 4)
    repo.run("score", "suite.toml", "--out", "first")

    answer_with(*replies, "'good'", "'good'")
    comparison = score(repo, "--baseline", "first")["comparison"]
    assert comparison["paired"] == 2
    assert comparison["changes"]["check"]["change"] == change


@pytest.mark.parametrize(
    ("stored", "broken", "settings"),
    [
        ({"context": "old"}, {"context": None, "topic": "a"}, ""),
        ({}, {"context": None, "topic": "a"}, ""),
        ({}, {"topic": "a"}, '[defaults]\ncontext = "none"\n'),
        ({}, {"context": "found"}, ""),
    ],
)
def test_a_row_whose_reply_lost_a_part_stays_in_the_comparison(repo, stored, broken, settings):
    def answer_first_with(parts):
        good = {"context": "found", "topic": "a"}
        reply = f"{{'output_text': 'x'}} | ({parts} if row['query'] == '1' else {good})"
        repo.write("app.py", f"def respond(messages, row):\n    return {reply}\n")

    test = "item.get('context') == 'found' and item['sample'].get('topic') == item['topic']"
    code = f"def grade(sample, item):\n    return float({test})\n"
    repo.evaluator("check", code, nested(context="string", topic="string"))
    rows = [{"id": query, "query": query, "topic": "a"} | stored for query in "123"]
    write_suite(repo, rows, f"{settings}{TARGET}[criteria.check]\ngate = {{ max_regression = 0 }}")
    answer_first_with({"context": "found", "topic": "a"})
    repo.run("score", "suite.toml", "--out", "first", status=1)

    answer_first_with(broken)
    assert score(repo, "--baseline", "first", status=1)["comparison"]["paired"] == 3
    assert column(repo) == [0, 1, 1]


def test_a_column_that_the_suite_also_names_as_a_part_of_the_reply_is_no_input(repo):
    code = "def grade(sample, item):\n    return float(item['latency'] < 5)\n"
    repo.evaluator("check", code, nested(latency="number"))
    body = '[columns]\nlatency = "latency"\n"sample.latency" = "latency"\n[criteria.check]'
    write_suite(repo, [{"id": "1", "response": "x", "latency": 1}], body)
    repo.run("score", "suite.toml", "--out", "first")
    write_suite(repo, [{"id": "1", "response": "x", "latency": 2}], body)
    assert score(repo, "--baseline", "first")["comparison"]["paired"] == 1


def test_a_table_s_false_in_a_part_of_the_reply_never_reaches_code_as_text(repo):
    code = "def grade(sample, item):\n    return float(bool(item['sample']['grounded']))\n"
    repo.evaluator("check", code, nested(response="string"))
    repo.write("rows.csv", "response,sample.grounded\na,false\nb,true\n")
    repo.write("suite.toml", 'dataset = "rows.csv"\n[criteria.check]\n')
    assert "E606 `sample.grounded` is `false`" in refusal(repo, "score")

    repo.evaluator("check", code, nested(response="string", **{"sample.grounded": "boolean"}))
    score(repo, status=1)
    assert column(repo) == [0, 1]


def test_a_context_beside_a_completion_replaces_the_dataset_s(repo):
    reply = {"choices": [{"message": {"content": "Yes."}}], "context": "wrong"}
    repo.write("app.py", f"def respond(messages):\n    return {reply}\n")
    code = "def grade(sample, item):\n    return float(item['context'] == 'right')\n"
    repo.evaluator("check", code, nested(context="string"))
    write_suite(repo, [{"query": "q", "context": "right"}], f"{TARGET}[criteria.check]")
    score(repo, status=1)
    assert column(repo) == [0]
