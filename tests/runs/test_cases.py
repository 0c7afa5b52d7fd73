"""`evalreg test`."""

import pytest

from support.judge import ScriptedJudge
from support.suites import NUMBER


def cases(repo, name, *expectations):
    rows = [
        {"name": f"case {number}", "item": {"response": answer}, "expect": expect}
        for number, (answer, expect) in enumerate(expectations)
    ]
    repo.write(f"evaluators/{name}/cases.jsonl", rows)


def test_the_shipped_evaluators_pass_their_cases(repo):
    repo.copy("evaluators")
    report = repo.run("test", "--json").json
    assert {case["evaluator"] for case in report["cases"]} >= {
        "source_recency",
        "word_count",
        "disclaimer",
    }
    assert report["skipped"] == {"brand_voice": "no judge is set"}


def test_each_form_of_expectation_can_pass_and_fail(repo):
    repo.evaluator("number", NUMBER)
    forms = [0.75, {"min": 0.7, "max": 0.8}, "pass"]
    cases(repo, "number", *(("0.75", each) for each in forms), ("0", "fail"), ("x", "error"))
    assert repo.run("test").stdout == "number  5 passed\n5 passed, 0 failed\n"
    cases(
        repo, "number", *(("0.25", each) for each in forms), ("1", "fail"), ("1", "error"), ("x", 0)
    )
    ran = repo.run("test", status=1)
    assert "0 passed, 6 failed" in ran.stdout
    assert (
        "cases.jsonl:1: E620 `number` fails the case `case 0`: expected 0.75, got 0.25"
        in ran.stderr
    )
    assert 'evaluators/number/grade.py", line 2' in ran.stderr


@pytest.mark.parametrize("verbatim", [False, True])
def test_a_grader_that_reads_one_place_needs_the_adapter(repo, verbatim):
    code = "def grade(sample, item):\n    return float(sample.get('output_text', 0))\n"
    repo.evaluator("number", code, settings=f"verbatim = {str(verbatim).lower()}")
    cases(repo, "number", ("1", 1))
    (case,) = repo.run("test", "--json", status=int(verbatim)).json["cases"]
    places = ['item["response"]', 'item["sample"]["output_text"]', 'item["sample.output_text"]']
    assert list(case["failures"]) == (places if verbatim else [])


def test_having_nothing_to_run_is_not_a_pass(repo):
    repo.evaluator("number", NUMBER)
    assert "no cases" in repo.run("test", status=2).stderr


def test_a_judged_evaluator_runs_with_a_judge_and_must_when_named(repo, monkeypatch):
    repo.copy("evaluators/brand_voice")
    item = {"query": "q", "response": "a"}
    repo.write(
        "evaluators/brand_voice/cases.jsonl", [{"name": "kind", "item": item, "expect": "pass"}]
    )
    assert "JUDGE_MODEL_DEPLOYMENT" in repo.run("test", "brand_voice", status=2).stderr
    with ScriptedJudge(monkeypatch, answer=1):
        assert "expected pass, got 1\nit said: Scripted." in repo.run("test", status=1).stderr
