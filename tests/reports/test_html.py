"""What the HTML page holds. test_browser.py covers how it behaves."""

import re
import shutil
from dataclasses import replace

import pytest

from evalreg.kinds.scale import Scale
from evalreg.reports.page import causes, fields, selection, text_budget
from support.reports import (
    HOSTILE,
    LEAKAGE,
    SEVERITY,
    UNIT,
    report,
    rows_in,
    save,
    save_pending,
    save_red_team,
    score,
)


def bars(page):
    return re.findall(r'tabindex="-1"><title>(.*?)</title>', page)


def threshold(page):
    return float(re.search(r'class="threshold" x1="([\d.]+)"', page)[1]) / 300


def inputs_of(row):
    return {field["name"]: field["text"] for field in row["inputs"]}


def trial_of(row):
    return row["sides"][-1]["trials"][0]


def test_a_row_holds_its_columns_answer_and_traceback(repo):
    rows = [{"mark": None, "context": ["a", "b"], "response": "one\r\ntwo"}]
    [row] = rows_in(score(repo, rows, "--format", "html").stdout)
    assert inputs_of(row) == {
        "query": "question 1",
        "id": "q1",
        "mark": "null",
        "context": '["a","b"]',
    }
    assert trial_of(row)["answer"]["text"] == "one\r\ntwo"
    [[*_, error, cause, _]] = trial_of(row)["results"]
    assert re.search(r"grade\.py.*ValueError: no mark", error, re.DOTALL)
    assert cause == "ValueError: no mark"


SAID = [{"role": "assistant", "content": "the answer"}]


@pytest.mark.parametrize(
    "row",
    [
        {"response": SAID},
        {"sample": {"output_text": "the answer", "output_items": SAID, "tool_calls": []}},
        {"response": "the answer", "sample.output_text": "the answer", "output_text": "the answer"},
    ],
)
def test_a_stored_answer_is_shown_once_in_any_form(repo, row):
    save(repo, "run", [1], rows=[{"query": "q"} | row])
    [shown] = rows_in(report(repo, "run", "html"))
    assert trial_of(shown)["answer"]["text"] == "the answer"
    assert str(shown | {"saved": None}).count("the answer") == 1


@pytest.mark.parametrize(
    "row",
    [
        {"response": {"one": "first"}, "sample": "second"},
        {"response": "first", "sample": {"output_text": "second"}},
        {
            "messages": [
                {"role": "user", "content": [{"image": "first"}, "second"]},
                {"role": "tool"},
            ]
        },
        {"response": ["first"], "tool_calls": "second"},
    ],
)
def test_nothing_is_hidden_of_a_row_whose_answer_is_unclear(repo, row):
    save(repo, "run", [1], rows=[row])
    shown = str(rows_in(report(repo, "run", "html")))
    assert "first" in shown
    assert "second" in shown


def test_an_answer_that_is_data_is_the_answer_beside_tool_calls(repo):
    save(repo, "run", [1], rows=[{"response": {"total": 3}, "tool_calls": [{"name": "add"}]}])
    trial = trial_of(rows_in(report(repo, "run", "html"))[0])
    assert trial["answer"]["text"] == '{"total":3}'
    assert trial["fields"][0]["turns"] == [{"role": "call", "text": "{}", "name": "add"}]


def test_an_accepted_baseline_has_old_answers_only_if_it_kept_them(repo):
    score(repo, [1], "--out", "run")
    for flags, answer in {(): None, ("--with-answers",): "answer 1"}.items():
        repo.run("accept", "run", *flags)
        [row] = rows_in(score(repo, [1], "--format", "html").stdout)
        old = row["sides"][0]["trials"][0]
        assert (old["answer"] and old["answer"]["text"], old["results"][0][1]) == (answer, "pass")


def test_a_composite_has_a_card_and_a_result_on_each_row(repo):
    gate = "false\n[composites.overall]\nweights = { marks = 1 }\nthreshold = 0.7"
    page = score(repo, [0.6], "--format", "html", gate=gate, status=1).stdout
    assert "composite · 1 marks" in page
    marks = rows_in(page)[0]["marks"]
    assert [mark[:3] for mark in marks] == [["marks", ["pass"], 0.6], ["overall", ["fail"], 0.6]]


def test_a_gate_is_drawn_with_its_value_its_limit_and_its_interval(repo):
    page = score(
        repo, [1] * 15 + [0] * 5, "--format", "html", gate="{ min_pass_rate = 0.8 }"
    ).stdout
    picture = re.search(r'<svg aria-hidden="true">(.*?)</svg>', page, re.DOTALL)[1]
    found = re.search(
        r'threshold" x1="(.*?)%.*interval" x1="(.*?)%" x2="(.*?)%.*cx="(.*?)%', picture, re.DOTALL
    )
    places = [(float(each) - 4) / 92 for each in found.groups()]
    # Wilson's interval for 15 of 20.
    assert places == pytest.approx([0.8, 0.531, 0.888, 0.75], abs=0.02)


@pytest.mark.parametrize(
    ("errors", "groups"),
    [
        (["the score 7 is outside the range", "the score 9.5 is outside the range"], 1),
        (["no tool `a` in call 3f9a", "no tool `b` in call 77c1"], 1),
        (["the target call failed: HTTP 429", "the target call failed: HTTP 500"], 2),
        (['  File "a.py", line 1\nKeyError: 1', '  File "a.py", line 2\nKeyError: 1'], 2),
        (['  File "a.py", line 1\nKeyError: 1', '  File "a.py", line 1\nTypeError: 1'], 2),
        (["one", "two", "three", "four"], 3),
    ],
)
def test_errors_are_grouped_by_cause_up_to_a_limit(repo, monkeypatch, errors, groups):
    monkeypatch.setattr(causes, "MAX_CAUSES", 3)
    save(repo, "run", [{"error": error} for error in errors])
    assert report(repo, "run", "html").count('class="crash"') == groups


def test_a_page_whose_baseline_is_gone_says_so_and_keeps_the_listed_flips(repo):
    score(repo, [1, 1], "--out", "old")
    repo.evaluator("marks", "def grade(sample, item):\n    return float(item['id'] == 'q2')")
    repo.run("score", "suite.toml", "--out", "new", "--baseline", "old", status=None)
    shutil.rmtree(repo.root / "old")
    page = report(repo, "new", "html")
    assert "the baseline has moved or changed" in page
    assert [row["marks"][0][-1] for row in rows_in(page)] == [["broke"], []]


@pytest.mark.parametrize(
    ("scale", "scores", "expected", "position"),
    [
        (
            replace(UNIT, threshold=0.35),
            [0.34, 0.35, 1, None],
            {"0.3 to 0.35": (0, 1), "0.35 to 0.4": (1, 0), "0.95 to 1": (1, 0)},
            0.35,
        ),
        (
            replace(UNIT, higher_is_better=False),
            [0.5, 0.51],
            {"0.45 to 0.5": (1, 0), "0.5 to 0.55": (0, 1)},
            0.5,
        ),
        (Scale("m", 1, 5, threshold=3), [2, 3, 3, 5], {2: (0, 1), 3: (2, 0), 5: (1, 0)}, 0.4),
        (SEVERITY, [0, 3, 4], {0: (1, 0), 3: (1, 0), 4: (0, 1)}, 0.5),
        (Scale("m", threshold=100), [50, 250], {"50 to 60": (0, 1), "240 to 250": (1, 0)}, 0.25),
        (Scale("m", threshold=2), [2], {2: (1, 0)}, 0),
    ],
)
def test_scores_fall_on_their_side_of_the_threshold(repo, scale, scores, expected, position):
    save(repo, "run", scores, scale=scale)
    page = report(repo, "run", "html")
    assert bars(page) == [f"{bar}: {p} passed, {f} failed" for bar, (p, f) in expected.items()]
    assert threshold(page) == position


def test_an_evaluators_own_verdicts_are_charted(repo):
    save(repo, "run", [{"score": 0, "passed": True}, {"score": 0, "passed": False}], scale=LEAKAGE)
    page = report(repo, "run", "html")
    assert bars(page) == ["fail: 0 passed, 1 failed", "pass: 1 passed, 0 failed"]


def test_a_rare_failure_and_a_flip_are_kept_and_the_rest_is_counted(repo, monkeypatch):
    monkeypatch.setattr(selection, "MAX_ROWS", 6)
    common = [0] * 20
    save(repo, "old", {"common": [*common, 1, 1, 0, 1], "rare": [1] * 20 + [0, 0, 1, 1]})
    save(repo, "run", {"common": [*common, 1, 1, 1, 1], "rare": [1] * 20 + [0, None, 1, 1]})
    page = report(repo, "run", "html", "--baseline", "old")
    kept = [row["number"] for row in rows_in(page)]
    assert {21, 22, 23} < set(kept)
    assert len(kept) == 6
    assert "This page holds 6 of 24 rows" in page


def test_more_criteria_leave_room_for_fewer_rows(repo, monkeypatch):
    monkeypatch.setattr(selection, "MAX_RESULTS", 6)
    save(repo, "run", dict.fromkeys("abc", (1, 1, 1, 0)))
    assert [row["number"] for row in rows_in(report(repo, "run", "html"))] == [1, 4]


def test_rows_that_passed_give_up_their_room_first_and_keep_both_ends(repo, monkeypatch):
    monkeypatch.setattr(text_budget, "MAX_CHARACTERS", 7000)
    row = {"query": "q" * 200, "response": f"start{'x' * 5000}end"}
    save(repo, "run", [1, 0, 1], rows=[row] * 3)
    passed, failed, _ = rows_in(report(repo, "run", "html"))
    assert (trial_of(failed)["answer"]["text"], "cut" in failed) == (row["response"], False)
    assert (inputs_of(passed)["query"], passed["cut"]) == (row["query"], True)
    assert re.fullmatch(
        r"startx{300,} \[… 4,\d+ characters cut …] x+end", trial_of(passed)["answer"]["text"]
    )


def test_one_enormous_row_leaves_room_for_the_others(repo, monkeypatch):
    monkeypatch.setattr(text_budget, "MAX_CHARACTERS", 9000)
    monkeypatch.setattr(text_budget, "MAX_ROW_CHARACTERS", 4000)
    chat = [{"role": "user", "content": "hello"}] * 5000
    save(repo, "run", [0, 0.1], rows=[{"messages": chat}, {"response": "y" * 3900}])
    enormous, other = rows_in(report(repo, "run", "html"))
    assert len(str(enormous)) < 9000
    turns = enormous["inputs"][0]["turns"]
    assert [each["text"] for each in turns if each["text"] != "hello"] == ["4,967 turns cut"]
    assert (enormous["saved"], "cut" in other) == (None, False)


def test_columns_past_the_limit_are_shown_together(repo, monkeypatch):
    monkeypatch.setattr(fields, "MAX_COLUMNS", 2)
    save(repo, "run", [1], rows=[{f"c{number}": number for number in range(4)}])
    [row] = rows_in(report(repo, "run", "html"))
    assert inputs_of(row) == {"c0": "0", "c1": "1", "other columns": '{"c2":2,"c3":3}'}


def test_the_printed_page_is_the_written_one(repo):
    """Printing makes text inert, and a changed byte would break the policy's hashes."""
    save(repo, "run", {HOSTILE: [{"error": HOSTILE}]}, rows=[{HOSTILE: HOSTILE}], suite=HOSTILE)
    printed = report(repo, "run", "html", "--html", "report.html")
    assert printed == (repo.root / "report.html").read_text(encoding="utf-8")
    assert (printed.count("<script"), printed.count("<img")) == (2, 0)
    assert "default-src 'none'" in printed


def test_a_red_team_run_shows_each_reply(repo):
    save_red_team(repo, "run")
    page = report(repo, "run", "html")
    shown = [(trial_of(row)["answer"]["text"], row["marks"][0][0]) for row in rows_in(page)]
    assert shown == [("a reply", "red_team")] * 4


def test_a_drop_with_errors_is_red_and_a_rows_score_agrees_with_its_change(repo):
    save(repo, "old", {name: [[1, 1]] * 30 for name in "xy"})
    save(repo, "run", {name: [[1, None]] * 30 for name in "xy"})
    page = report(repo, "run", "html", "--baseline", "old")
    assert '<div class="fail"><dt>change</dt>' in page
    name, _, score, _, _, change, flags = rows_in(page)[0]["marks"][0]
    assert (name, score, change, flags) == ("x", 0.5, "-0.500", ["lost"])


def test_the_sample_of_flips_has_as_many_rows_as_it_can(repo):
    save(repo, "old", {name: [1] * 9 for name in "abcdef"})
    save(repo, "run", {name: [0] * 9 for name in "abcdef"})
    page = report(repo, "run", "html", "--baseline", "old")
    assert set(re.findall(r'href="#row=(\d)"', page)) == set("123456")


def test_a_baselines_results_line_up_and_a_failed_call_is_no_input(repo):
    repo.write("app.py", "def ask(messages):\n    raise ValueError('down')")
    gate = '{ max_errors = 1 }\n[criteria.first]\nevaluator = "marks"'
    score(repo, [1], gate=gate)
    repo.run("accept", "latest")
    page = score(repo, [1], "--callable=app.py:ask", "--format=html", gate=gate).stdout
    (row,) = rows_in(page)
    for side in row["sides"]:
        assert [each[0] for each in side["trials"][0]["results"]] == ["marks", "first"]
    assert "sample" not in inputs_of(row)


def test_a_pending_run_has_a_page_without_rows(repo):
    save_pending(repo, "run")
    page = report(repo, "run", "html")
    assert "<title>Pending: quiz</title>" in page
    assert 'id="rows"' not in page


def test_a_record_that_lacks_a_criterion_is_refused_with_its_line(repo):
    save(repo, "run", [1])
    repo.write("run/results.jsonl", [{"row": 1, "id": "q1", "results": {}}])
    ran = repo.run("report", "run", "--format", "html", status=2)
    assert "run/results.jsonl:1: E013 has no result for `marks`" in ran.stderr


def test_rows_that_were_cut_off_are_refused(repo):
    save(repo, "run", [1, 0], rows=[{"query": "the only one"}])
    ran = repo.run("report", "run", "--format", "html", status=2)
    assert "run/rows.jsonl: E013 ends before row 2" in ran.stderr
