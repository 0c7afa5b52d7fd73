"""A bad row is an error while the gates allow errors. Beyond that, the file is refused."""

import json

import pytest

from support.repository import GRADE, nested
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

GOOD = '{"response": "1"}\n'
BAD_LINES = [
    '{"response": oops}',
    '{"response": null}',
    '{"response": 1}',
    "[1]",
    '{"response": "0", "response": "1"}',
    '{"response": "1", "n": 15511210043330985984000000}',
    '{"response": "1", "Response": "1"}',
]


def allowing(errors):
    return f"[criteria.number]\ngate = {{ max_errors = {json.dumps(errors)} }}\n"


def test_each_kind_of_bad_row_is_one_error_locally_and_in_a_project(repo, emulator):
    write_suite(repo, "".join(f"{line}\n{GOOD}" for line in BAD_LINES), allowing(len(BAD_LINES)))
    for command in (score, run):
        command(repo, status=0)
        assert column(repo) == [None, 1] * len(BAD_LINES)
        errors = column(repo, "error")
        assert errors[0].startswith("bad row at rows.jsonl:1: is not valid JSON")
        assert errors[2] == "bad row at rows.jsonl:3: `response` is missing or null"
    payload = repo.run("payload", "suite.toml").stdout
    assert payload.count('"response": "1"') == len(BAD_LINES)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rows.csv", 'query,response\nq,1,1\nq,1\n"q"x,1\nq,1\n'),
        ("rows.json", '[1, {"response": "1"}, {"a": 1, "a": 2}, {"response": "1"}]'),
    ],
)
def test_tables_and_documents_have_bad_rows_too(repo, name, content):
    write_suite(repo, content, allowing(2), name)
    score(repo, status=0)
    assert column(repo) == [None, 1, None, 1]


def test_a_quote_that_swallows_rows_is_never_just_one_error(repo):
    write_suite(repo, 'query,response\nq,1\nq,"0\nq,0\nq,0\n', allowing(5), "rows.csv")
    assert "rows.csv:3: E602 has a stray or unclosed quote" in refusal(repo)


def test_a_share_counts_against_the_whole_file(repo):
    padded = json.dumps({"response": "1", "pad": "x" * 4000}) + "\n"
    write_suite(repo, None, allowing("1%"))
    repo.write("rows.jsonl", padded + "oops\n{}\n" + padded * 197)
    assert score(repo, status=0)["rows"] == 200
    repo.write("rows.jsonl", padded + "oops\n{}\n" + padded * 196)
    shown = refusal(repo)
    assert "rows.jsonl:2: E601 is not valid JSON" in shown
    assert "rows.jsonl:3: E610 `response` is missing" in shown
    assert "E611 has 2 bad rows, and `max_errors` allows 1" in shown


def test_the_strictest_criterion_sets_the_allowance(repo):
    write_suite(repo, GOOD + "{}\n", allowing(5) + '[criteria.strict]\nevaluator = "number"')
    shown = refusal(repo)
    assert shown.count("E610") == 1
    assert "(1 of 2 rows: line 2)" in shown
    score(repo, "--only", "number", status=0)


def test_a_file_of_nothing_but_bad_rows_is_refused(repo):
    write_suite(repo, "query,response\n1\n2\n", allowing(5), "rows.csv")
    assert "rows.csv:2: E602" in refusal(repo)


def test_the_target_is_not_asked_a_bad_row(repo, emulator):
    write_agent(repo, emulator)
    write_suite(repo, '{"query": "1"}\n{"query": null}\noops\n', AGENT + allowing(2))
    run(repo, status=0)
    assert (calls(repo), column(repo)) == (["1"], [1, None, None])


def test_a_bad_row_keeps_its_id(repo):
    write_suite(repo, GOOD + '{"id": "x", "a": 1, "a": 2}\n', allowing(1))
    score(repo, status=0)
    assert saved(repo)[1]["id"] == "x"


def test_a_refused_value_is_shown_once_with_the_types_that_were_wanted(repo):
    schema = nested(response="string")
    either = {"anyOf": [{"type": "string"}, {"type": "integer"}]}
    schema["properties"]["item"]["properties"]["label"] = either
    repo.evaluator("number", GRADE, schema)
    write_suite(repo, [{"response": "a", "label": [{"z": "needle", "a": 1}]}])
    shown = refusal(repo)
    assert shown.count("needle") == 1
    assert 'it is not of type "string", and it is not of type "integer"' in shown


def test_a_cell_that_code_would_misread_is_refused_until_its_type_is_declared(repo):
    code = (
        'def grade(sample, item):\n    return bool(item["response"] and item.get("may_refuse"))\n'
    )
    repo.evaluator("number", code)
    for cell in ("False", "0", "[]"):
        write_suite(repo, f"response,may_refuse\nno,\nno,{cell}\n", allowing(5), "rows.csv")
        assert f"rows.csv:3: E606 `may_refuse` is `{cell}`" in refusal(repo)
    write_suite(repo, "response,may_refuse,unread\nno,gladly,False\n", dataset="rows.csv")
    score(repo, status=0)
    repo.evaluator("number", code, nested(response="string", may_refuse="boolean"))
    write_suite(repo, "response,may_refuse\nno,False\n", dataset="rows.csv")
    score(repo, status=1)


def test_a_text_that_a_metric_cannot_read_is_a_bad_row(repo, emulator):
    repo.run("pin", "builtin.rouge_score")
    rows = [{"response": text, "ground_truth": text} for text in ("Tokyo", "東京")]
    body = '[criteria.rouge]\nevaluator = "builtin.rouge_score"\nparameters = { rouge_type = "rouge1" }'
    write_suite(repo, rows, body)
    assert "rows.jsonl:2: E612 `builtin.rouge_score` cannot read the row" in refusal(repo)


@pytest.mark.parametrize("earlier_rows", [1, 3000])
def test_a_row_may_lack_an_optional_column_of_code(repo, earlier_rows):
    repo.copy("evaluators/_lib", "evaluators/disclaimer")
    plain = {"response": "Not legal advice. " * 10}
    repo.write("late.jsonl", [*[plain] * earlier_rows, plain | {"disclaimer_phrases": ["x"]}])
    repo.write("late.toml", 'dataset = "late.jsonl"\n[criteria.disclaimer]')
    found = repo.run("score", "late.toml", "--json", status=1).json["criteria"]["disclaimer"]
    assert (found["failed"], found["errored"]) == (1, 0)
    repo.write("late.jsonl", [*[plain] * earlier_rows, plain | {"disclaimer_phrases": "x"}])
    assert "E610 `disclaimer_phrases` is" in repo.run("score", "late.toml", status=2).stderr


@pytest.mark.parametrize("target", ["", 'callable = "app.py:f"', 'agent = "bot"'])
def test_a_column_with_a_gap_is_not_mapped_and_still_reaches_the_code(repo, target):
    code = 'def grade(sample, item):\n    return len(item["response"]) <= item.get("most", 3)\n'
    repo.write("short.py", code)
    repo.run("new", "short", "--like", "short.py")
    repo.write("app.py", "def f(messages):\n    return messages[-1]['content']\n")
    repo.write("evalreg.toml", '[emulator.agents]\nbot = "app.py:f"\n')
    header = "query,most" if target else "response,most"
    repo.write("rows.csv", f"{header}\nabcde,5\nabc,\nabcd,\nab,1\n")
    repo.write(
        "s.toml", f'dataset = "rows.csv"\n[criteria.short]\n{target and "[target]"}\n{target}'
    )
    for command in (["run", "--publish"], ["score"]):
        ran = repo.run(*command, "s.toml", "--env=local", "--json", status=1)
        assert [ran.json["criteria"]["short"][key] for key in ("failed", "errored")] == [2, 0]

    def mapped():
        return repo.run("payload", "s.toml", "--env=local", "--criteria").json[0]["data_mapping"]

    assert [*mapped()] == ["response"]
    repo.write("rows.csv", f"{header}\nabcde,5\n")
    assert sorted(mapped()) == ["most", "response"]
