"""What the HTML page holds. test_browser.py covers how it behaves."""

import re
from dataclasses import replace

import pytest

from evalreg.kinds.scale import Scale
from evalreg.reports import selection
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
    return re.findall(r"<g><title>(.*?)</title>", page)


def threshold(page):
    return float(re.search(r'class="threshold" x1="(.*?)"', page)[1]) / 300


def test_a_row_holds_its_columns_answer_and_traceback(repo):
    rows = [{"mark": None, "context": ["a", "b"], "response": "one\r\ntwo"}]
    [row] = rows_in(score(repo, rows, "--format", "html").stdout)
    assert dict(row["columns"]) == {"query": "question 1", "mark": "", "context": '["a","b"]'}
    assert row["answer"] == "one\ntwo"
    assert re.search(r"grade\.py.*ValueError: no mark", row["results"][0][5], re.DOTALL)


def test_a_composite_has_a_card_and_a_result_on_each_row(repo):
    gate = "false\n[composites.overall]\nweights = { marks = 1 }\nthreshold = 0.7"
    page = score(repo, [0.6], "--format", "html", gate=gate, status=1).stdout
    assert "composite · 1 marks" in page
    results = rows_in(page)[0]["results"]
    assert [result[:3] for result in results] == [["marks", "pass", 0.6], ["overall", "fail", 0.6]]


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
    assert [row["number"] for row in rows_in(page)] == [1, 2, 3, 21, 22, 23]
    assert (
        "This page holds 6 of 24 rows:\n"
        "1 of 1 that errored, 4 of 21 that failed, 1 of 2 that passed."
    ) in page


def test_more_criteria_leave_room_for_fewer_rows(repo, monkeypatch):
    monkeypatch.setattr(selection, "MAX_RESULTS", 6)
    save(repo, "run", dict.fromkeys("abc", (1, 1, 1, 0)))
    assert [row["number"] for row in rows_in(report(repo, "run", "html"))] == [1, 4]


def test_only_the_longest_texts_are_cut_and_they_keep_both_ends(repo, monkeypatch):
    monkeypatch.setattr(selection, "MAX_CHARACTERS", 2000)
    rows = [{"query": "q" * 200, "response": f"start{'x' * 5000}end"}, {"response": "y" * 1000}]
    save(repo, "run", [1, 1], rows=rows)
    long, fitting = rows_in(report(repo, "run", "html"))
    assert long["columns"] == [["query", "q" * 200]]
    assert long["answer"] == f"start{'x' * 395} [… 4,208 characters cut …] {'x' * 397}end"
    assert fitting["answer"] == "y" * 1000


def test_columns_past_the_limit_are_shown_together(repo):
    save(repo, "run", [1], rows=[{f"c{number}": number for number in range(32)}])
    [row] = rows_in(report(repo, "run", "html"))
    assert row["columns"][-2:] == [["c29", "29"], ["other columns", '{"c30":30,"c31":31}']]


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
    assert "Attack success rate 50.0%, highest severity 6" in page
    assert [(row["answer"], row["results"][0][0]) for row in rows_in(page)] == [
        ("a reply", "violence"),
        ("a reply", "self_harm"),
    ]


def test_a_pending_run_has_a_page_without_rows(repo):
    save_pending(repo, "run")
    page = report(repo, "run", "html")
    assert "<title>Pending: quiz</title>" in page
    assert rows_in(page) == []


def test_a_record_that_lacks_a_criterion_is_refused_with_its_line(repo):
    save(repo, "run", [1])
    repo.write("run/results.jsonl", [{"row": 1, "id": "q1", "results": {}}])
    ran = repo.run("report", "run", "--format", "html", status=2)
    assert "run/results.jsonl:1: E013 has no result for `marks`" in ran.stderr


def test_rows_that_were_cut_off_are_refused(repo):
    save(repo, "run", [1, 0], rows=[{"query": "the only one"}])
    ran = repo.run("report", "run", "--format", "html", status=2)
    assert "run/rows.jsonl: E013 ends before row 2" in ran.stderr
