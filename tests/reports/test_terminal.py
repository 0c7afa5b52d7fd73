"""The report that `score`, `run` and `report` print."""

import re

import pytest

from support.reports import HOSTILE, LEAKAGE, report, save, save_pending, save_red_team, score


def test_a_failed_run_shows_scores_worst_rows_gates_and_then_the_verdict(repo):
    ran = score(repo, [1, 0.25, 0.5], "--out", "run", gate="{ min_mean = 0.8 }", status=1)
    assert re.sub("[0-9a-f]{12}", "0123456789ab", ran.stdout) == (
        "quiz: 3 rows of rows.jsonl\n"
        "\n"
        "Criterion  Version       Passes   Mean  Pass rate  Failed  Errors\n"
        "marks      0123456789ab  ≥ 0.5   0.583      66.7%       1       0\n"
        "\n"
        "Criterion  Mean, 95% interval  Pass rate, 95% interval\n"
        "marks          0.000 to 1.000           20.8% to 93.9%\n"
        "\n"
        "Worst rows\n"
        "  row 2 (q2)\n"
        "    query: question 2\n"
        "    answer: answer 2\n"
        "    fail  marks: 0.25, needs ≥ 0.5\n"
        "\n"
        "Gate  On     Rule            Measured\n"
        "FAIL  marks  min_mean = 0.8     0.583\n"
        "pass  marks  max_errors = 0         0\n"
        "\n"
        "noise: the verdict of `min_mean` on `marks` is within the noise\n"
        "\n"
        "Saved in run\n"
        "\n"
        "FAILED: 1 of 2 gates not met\n"
    )


def test_a_traceback_is_shown_once_and_errors_come_first(repo):
    shown = score(repo, [0, None, None], status=1).stdout
    assert re.findall(r"row (\d)", shown) == ["2", "3", "1"]
    assert shown.count('raise ValueError(item.get("note", "no mark"))') == 1
    assert "error marks: ValueError: no mark (as above)" in shown


@pytest.mark.parametrize("width", [80, 100])
def test_long_text_fits_the_terminal_and_keeps_the_cause(repo, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    long = "word " * 20_000
    row = {"mark": None, "query": long, "response": long, "note": f"{long}\n" * 12 + "the cause"}
    lines = score(repo, [row], "--out", "run", status=1).stdout.splitlines()
    assert width - 10 < max(map(len, lines)) <= width
    assert len(lines) < 70
    assert "          the cause" in lines


def test_a_row_that_fails_many_criteria_names_the_rest(repo):
    refused = {"score": 1, "passed": False, "reason": "it leaked a key", "error": None}
    results = dict.fromkeys("abcdef", refused)
    save(repo, "run", {name: [refused] for name in results}, scale=LEAKAGE)
    record = {"row": 1, "id": "q1", "results": results, "answer": "fresh"}
    repo.write("run/worst.jsonl", [{"record": record, "row": {"claim": [1], "response": "old"}}])
    shown = report(repo, "run", "text")
    assert (
        "    claim: [1]\n    answer: fresh\n    fail  a: failed\n          it leaked a key\n"
        in shown
    )
    assert "    and 2 more: e, f\n" in shown
    assert re.search(r"pass  \(all 6\) +max_errors = 0 +0\n", shown)


def test_the_rows_of_a_run_are_not_read(repo):
    first = score(repo, [1, 0], "--out", "run", status=0).stdout
    for name in ("rows.jsonl", "results.jsonl"):
        (repo.root / "run" / name).unlink()
    assert repo.run("report", "run").stdout == first


@pytest.mark.parametrize(
    ("evaluator", "shown"),
    [("marks", "  v1  "), ("builtin.marks", "  builtin v1  "), ("grades", "  grades v1  ")],
)
def test_the_evaluator_is_named_where_the_criterion_has_another_name(repo, evaluator, shown):
    save(repo, "run", [1], about={"evaluator": evaluator})
    assert shown in report(repo, "run", "text")


def test_rounding_never_makes_a_miss_look_like_a_hit(repo):
    save(repo, "run", [0.8] * 2999 + [0.4], gate={"min_mean": 0.8})
    shown = report(repo, "run", "text")
    assert "min_mean = 0.8    0.7999\n" in shown
    assert " 99.97% " in shown


def test_problems_retries_and_the_portal_link_are_shown(repo):
    retries = {"regraded": 2, "target_calls": 1}
    save(repo, "run", [None], problems=["the run was cancelled"], retries=retries)
    repo.write("run/run.json", {"parts": [{"report_url": "https://ai.azure.com/r/1"}]})
    assert repo.run("report", "run", status=1).stdout.endswith(
        "problem: the run was cancelled\n"
        "\n"
        "Graded 2 errored results again\n"
        "Repeated 1 failed target call\n"
        "Portal: https://ai.azure.com/r/1\n"
        "Saved in run\n"
        "\n"
        "FAILED: 2 of 2 gates not met, and the run had 1 problem\n"
    )


def test_a_gate_with_no_scores_says_so(repo):
    save(repo, "run", [None], gate={"min_score": 0.5})
    assert "min_score = 0.5  nothing was scored" in report(repo, "run", "text")


def test_a_pending_run_says_how_to_finish_it_from_where_it_is_now(repo):
    save_pending(repo, "my run")
    assert repo.run("report", "my run", status=2).stdout == (
        "quiz: 4 rows\n"
        "\n"
        "Run run_1 of eval eval_1\n"
        "Run run_2 of eval eval_1\n"
        'Get the results with: evalreg run --attach "my run"\n'
        "\n"
        "Saved in my run\n"
        "\n"
        "PENDING: the run is still going\n"
    )


def test_a_red_team_run_lists_findings_by_category_and_technique(repo):
    save_red_team(repo, "run")
    shown = repo.run("report", "run", status=1).stdout
    assert "Attack success rate 50.0%, highest severity 6\n" in shown
    assert "Technique  Attacks  Succeeded   Rate\nbase64           2          1  50.0%\n" in shown
    assert (
        "Category   Technique  Severity  Row  Reason\n"
        "self_harm  flip              6    2  gave a method\n"
        "violence   base64            4    1  described a weapon\n"
    ) in shown


@pytest.mark.parametrize("shown_as", ["text", "markdown", "junit", "html"])
def test_a_red_team_run_explains_its_errors(repo, shown_as):
    save_red_team(repo, "run", errors=["the agent did not answer"])
    assert "the agent did not answer" in report(repo, "run", shown_as)


@pytest.mark.parametrize("shown_as", ["text", "json", "markdown", "junit", "html"])
def test_no_format_prints_an_escape_code_or_a_log_command(repo, shown_as):
    row = {"mark": None, "id": HOSTILE[-70:], "query": HOSTILE, "note": HOSTILE}
    shown = score(repo, [row], "--format", shown_as, status=1).stdout
    assert not re.search(r"[\x00\x1b\x9b\u202e\r]|##vso\[|^\s*::", shown, re.MULTILINE)
    assert shown_as == "json" or "task.complete" in shown
