"""The report that `score`, `run` and `report` print."""

import re

import pytest

from support.reports import HOSTILE, LEAKAGE, report, save, save_pending, save_red_team, score

LOOSE = "{ min_mean = 0.1, max_regression = 0 }"


def test_a_green_run_is_a_line_for_each_criterion_and_the_verdict(repo):
    score(repo, [1, 0.5, 0] * 10, "--out", "old")
    ran = score(repo, [1, 1, 0] * 10, "--out", "run", "--baseline", "old", gate=LOOSE, status=0)
    assert ran.stdout == (
        "quiz: 30 rows of rows.jsonl, against old\n"
        "Criterion  Figure  Value    95% interval  Change\n"
        "marks      mean    0.667  0.488 to 0.808  +0.167\n"
        "note: the baseline used another dataset: 30 rows of `rows.jsonl`\n"
        "Saved in run\n"
        "PASSED: 3 of 3 gates met\n"
    )
    details = report(repo, "run", "text", "--details")
    assert "max_errors = 0" in details
    assert "First rows that did not pass\n  row 3 (q3)" in details


def test_a_red_run_leads_with_its_gate_and_the_rows_that_broke_and_ends_with_a_step(repo):
    score(repo, [0, 0, 1, 1], "--out", "old")
    gate = "{ min_mean = 0.95 }"
    ran = score(repo, [0, 1, 0.25, 1], "--out", "run", "--baseline", "old", gate=gate, status=1)
    assert ran.stdout == (
        "quiz: 4 rows of rows.jsonl, against old\n"
        "\n"
        "Gate  On     Rule             Measured\n"
        "FAIL  marks  min_mean = 0.95     0.562\n"
        "\n"
        "Rows behind it\n"
        "  row 3 (q3): broke\n"
        "    query: question 3\n"
        "    answer: answer 3\n"
        "    fail  marks: 0.25, needs ≥ 0.5 (was 1)\n"
        "  row 1 (q1)\n"
        "    query: question 1\n"
        "    answer: answer 1\n"
        "    fail  marks: 0, needs ≥ 0.5\n"
        "\n"
        "note: the baseline used another dataset: 4 rows of `rows.jsonl`\n"
        "noise: the verdict of `min_mean` on `marks` is within the noise\n"
        "Saved in run\n"
        "FAILED: 1 of 2 gates not met\n"
        "hint: see the rows with `evalreg report run --where broke --baseline old`\n"
    )


def test_a_red_run_fits_a_screen_however_many_rows_and_slices_fail(repo):
    rows = [{"mark": 0, "topic": f"topic {n % 40}"} for n in range(400)]
    gate = "{ min_mean = 0.9 }\nslice_gate = { min_mean = 0.9 }"
    shown = score(repo, rows, gate=gate, settings='slices = ["topic"]', status=1).stdout
    assert 25 <= len(shown.splitlines()) <= 30
    assert "and 31 more failed gates, which `--details` lists" in shown
    assert re.search(r"Rows behind them: \d of 400\n", shown)
    assert "topic=topic 9 " in report(repo, "latest", "text", "--details")


@pytest.mark.parametrize("width", [80, 120])
def test_a_red_run_fits_a_screen_whatever_fails_and_the_details_have_the_rest(
    repo, monkeypatch, width
):
    monkeypatch.setenv("COLUMNS", str(width))
    names = [f"criterion_{n}" for n in range(6)]
    wrong = {"score": 0, "passed": False, "reason": "why " * 200, "error": None}
    save(repo, "old", {name: [1] * 24 for name in names})
    gate = {"min_mean": 0.9, "min_pass_rate": 0.9, "max_regression": 0.1}
    remarks = {"problems": [f"part {n} failed" for n in range(20)], "warnings": ["so " * 50] * 9}
    save(repo, "run", {name: [wrong] + [None] * 23 for name in names}, gate=gate, **remarks)
    shown = report(repo, "run", "text", "--baseline", "old")
    assert len(shown.splitlines()) <= 30
    assert "row 1 (q1): broke" in shown
    for noun in ("problems", "failed gates", "notes"):
        assert re.search(rf"and \d+ more {noun}, which `--details` lists", shown)
    details = report(repo, "run", "text", "--baseline", "old", "--details")
    assert (details.count("problem: "), details.count("warning: ")) == (20, 9)
    assert len(set(re.findall(r"FAIL +(\w+) +(\w+)", details))) == 24


def test_each_criterion_and_the_worst_slice_get_a_line_among_many_failed_gates(repo):
    rows = [{"mark": 0 if n == 30 else 0.4, "topic": n} for n in range(40)]
    gate = "{ min_mean = 0.9 }\nslice_gate = { min_mean = 0.9 }\n"
    gate += '[criteria.last]\nevaluator = "marks"\nslice_gate = { min_mean = 0.1 }'
    shown = score(repo, rows, gate=gate, settings='slices = ["topic"]', status=1).stdout
    assert re.findall(r"FAIL  (.+?)  ", shown)[:2] == ["marks", "marks in topic=30"]
    assert "FAIL  last in topic=30" in shown


def test_a_run_with_too_many_errors_is_not_told_to_accept_itself(repo):
    shown = score(repo, [1, None], gate="{ max_regression = 0 }", status=1).stdout
    assert shown.endswith("--where errored`\n")
    assert "evalreg accept" not in report(repo, "latest", "html")


def test_a_few_errors_do_not_keep_the_failed_rows_out_of_the_next_step(repo):
    assert score(repo, [0, 0, None]).stdout.endswith("--where failed --where errored`\n")


def test_a_green_verdict_says_if_rows_of_the_baseline_are_absent(repo):
    gate = "{ max_regression = 0.3 }"
    score(repo, [1] * 9, "--out", "old", gate=gate)
    shown = score(repo, [1] * 7, "--baseline", "old", gate=gate, status=0).stdout
    assert shown.endswith("PASSED: 2 of 2 gates met; 2 rows of the baseline absent\n")


def test_a_mean_that_errors_lowered_has_the_observed_one_beside_it(repo):
    gate = "{{ min_mean = {}, max_errors = 1 }}".format
    assert "0.750 (observed 1.000)" in score(repo, [1, 1, 1, None], gate=gate(0.5), status=0).stdout
    red = score(repo, [1, 1, 1, None], gate=gate(0.9), status=1).stdout
    assert "0.750 (observed 1.000)" in red
    assert "missing: errors decided `min_mean`" in red
    assert red.endswith("--where errored`\n")


def test_a_new_baseline_is_the_advice_only_if_it_would_mend_the_run(repo):
    score(repo, [1, 1], "--out", "old")
    for gate, advice in [("", "evalreg accept"), (", min_mean = 0.9", "--where broke")]:
        ran = score(repo, [1, 0], "--baseline", "old", gate=f"{{ max_regression = 0{gate} }}")
        assert advice in ran.stdout.splitlines()[-1]


def test_the_advice_to_accept_says_where_the_other_rows_are(repo):
    gate = "{ max_regression = 0 }"
    score(repo, [1] * 9, "--out", "old", gate=gate)
    assert "of 9; `report --where broke` has more" in (
        score(repo, [0] * 9, "--baseline", "old", gate=gate).stdout
    )
    assert "hint: most of the baseline's rows are absent: run the whole dataset or" in (
        score(repo, [1, 1], "--baseline", "old", gate=gate).stdout
    )


def test_with_little_room_an_error_is_just_its_cause(repo):
    rows = [{"mark": None, "topic": n, "note": "more\n" * 9 + "no mark"} for n in range(9)]
    gate = "{ min_mean = 0.9, min_pass_rate = 1 }\nslice_gate = { min_mean = 0.9 }"
    shown = score(repo, rows, gate=gate, settings='slices = ["topic"]', status=1).stdout
    assert "row 1 (q1): topic=0\n" in shown
    assert "error marks: no mark\n" in shown
    assert len(shown.splitlines()) <= 30


def test_a_gate_on_costs_leads_to_the_costly_row(repo):
    reply = "{'response': 'a', 'usage': {'total_tokens': int(messages[0]['content'])}}"
    repo.write("agent.py", f"def ask(messages):\n    return {reply}")
    target = '[target]\ncallable = "agent.py:ask"\ngate = { max_mean_tokens = 100 }'
    shown = score(repo, [{"mark": 1, "query": n} for n in ("5", "900")], settings=target).stdout
    assert re.search(r"it\n  row 2 \(q2\)\n.*\n.*\n    took .*900 tokens\n\n", shown)


def test_a_traceback_is_shown_once(repo):
    shown = score(repo, [0, None, None], status=1).stdout
    assert re.findall(r"row (\d)", shown) == ["1", "2", "3"]
    assert shown.count('raise ValueError(item.get("note", "no mark"))') == 1
    assert "error marks: ValueError: no mark (as above)" in shown


@pytest.mark.parametrize("width", [80, 100])
def test_long_text_fits_the_terminal_and_keeps_the_cause(repo, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    long = "word " * 20_000
    row = {"mark": None, "query": long, "response": long, "note": f"{long}\n" * 12 + "the cause"}
    lines = score(repo, [row], "--out", "run", status=1).stdout.splitlines()
    assert width - 10 < max(map(len, lines)) <= width
    assert len(lines) <= 30
    assert any(line.endswith(" the cause") for line in lines)


def test_a_row_that_fails_many_criteria_names_the_rest(repo):
    refused = {"score": 1, "passed": False, "reason": "it leaked a key", "error": None}
    rows = [{"claim": [1], "response": "it", "tool_calls": [{"name": "mail", "arguments": {}}]}]
    save(repo, "run", {name: [refused] for name in "abcde"}, scale=LEAKAGE, rows=rows)
    shown = report(repo, "run", "text")
    assert "    claim: [1]\n    answer: it\n    calls: mail\n    fail  a: failed\n" in shown
    assert "          it leaked a key\n    and 2 more: d, e\n" in shown


@pytest.mark.parametrize("name", ["rows.jsonl", "results.jsonl"])
def test_a_summary_shows_without_its_rows(repo, name):
    green = score(repo, [1, 0], "--out", "green", status=0).stdout
    score(repo, [0, 0], "--out", "red", status=1)
    (repo.root / "green" / name).unlink()
    (repo.root / "red" / name).write_text("")
    assert repo.run("report", "green").stdout == green
    assert f"no rows can be shown: red/{name} ends" in repo.run("report", "red", status=1).stdout


@pytest.mark.parametrize(
    ("evaluator", "shown"),
    [("marks", "  v1  "), ("builtin.marks", "  builtin v1  "), ("grades", "  grades v1  ")],
)
def test_the_evaluator_is_named_where_the_criterion_has_another_name(repo, evaluator, shown):
    save(repo, "run", [1], about={"evaluator": evaluator})
    assert shown in report(repo, "run", "text", "--details")


def test_rounding_never_makes_a_miss_look_like_a_hit(repo):
    save(repo, "run", [0.8] * 2999 + [0.4], gate={"min_mean": 0.8})
    shown = report(repo, "run", "text", "--details")
    assert "min_mean = 0.8    0.7999\n" in shown
    assert " 99.97% " in shown


def test_problems_retries_and_the_portal_link_are_shown(repo):
    retries = {"regraded": 2, "target_calls": 1}
    save(repo, "run", [None], problems=["the run was cancelled"], retries=retries)
    repo.write("run/run.json", {"parts": [{"report_url": "https://ai.azure.com/r/1"}]})
    shown = repo.run("report", "run", status=1).stdout
    assert shown.splitlines()[2] == "problem: the run was cancelled"
    assert (
        "Graded 2 errored results again. Repeated 1 failed target call\n"
        "Portal: https://ai.azure.com/r/1\n"
        "Saved in run\n"
        "FAILED: 2 of 2 gates not met, and the run had 1 problem\n"
    ) in shown


def test_a_gate_with_no_scores_says_so(repo):
    save(repo, "run", [None], gate={"min_score": 0.5})
    assert "min_score = 0.5  nothing was scored" in report(repo, "run", "text")


def test_a_pending_run_says_how_to_finish_it_from_where_it_is_now(repo):
    save_pending(repo, "my run")
    assert repo.run("report", "my run", status=2).stdout == (
        "quiz: 4 rows\n"
        "Run run_1 of eval eval_1\n"
        "Run run_2 of eval eval_1\n"
        'Get the results with: evalreg run --attach "my run"\n'
        "Saved in my run\n"
        "PENDING: the run is still going\n"
    )


def test_a_red_team_run_has_its_attacks_as_rows_and_its_categories_as_slices(repo):
    save_red_team(repo, "run")
    shown = repo.run("report", "run", "--details", status=1).stdout
    assert "FAIL  red_team  max_attack_success_rate = 0.1     0.500\n" in shown
    assert "row 2 (2): category=self_harm, technique=flip\n" in shown
    assert "fail  red_team: failed, with severity 6\n          gave a method\n" in shown
    assert re.search(r"red_team +technique=base64 +2 +2.000 +50.0%", shown)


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
