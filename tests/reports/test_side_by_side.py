"""`evalreg report RUN RUN…`."""

import json
import re
from xml.etree.ElementTree import fromstring

import pytest

from support.reports import HOSTILE, save, save_pending, save_red_team


@pytest.fixture
def report(repo):
    save(repo, "a", [1, 1, 0, 1], gate={"min_mean": 0.7}, label="small")
    save(
        repo, "b", [0, 1, 0, 0], ids=["q4", "q3", "q2", "q1"], gate={"min_mean": 0.7}, label=HOSTILE
    )
    return lambda *arguments, status=1: repo.run("report", "a", *arguments, status=status)


def test_text_has_each_runs_figures_and_its_change_from_the_first(report):
    text = re.sub(" +", " ", report("b").stdout)
    assert "A a passed 4 small" in text
    assert re.search(r"marks mean 0.750 \(.*\) 0.250 \(", text)
    assert "marks change from A - -0.500 (" in text
    assert "marks broke, fixed - 3 and 1" in text
    assert "B marks min_mean = 0.7 0.250" in text
    assert text.endswith("FAILED: 1 of 2 runs passed\n")


def test_each_run_is_sliced(report):
    assert re.search(
        r"marks in query=q +pass rate +75.0% \(.*\) +25.0% \(", report("b", "--by", "query").stdout
    )


def test_the_other_formats_agree(report):
    data = json.loads(report("b", "--json").stdout)
    assert [(run["run"], run["passed"]) for run in data["runs"]] == [("a", True), ("b", False)]
    assert (data["passed"], data["against_first"][0]["changes"]["marks"]["change"]) == (False, -0.5)
    suites = fromstring(report("b", "--format", "junit").stdout)
    assert [(each.get("name"), each.get("failures")) for each in suites] == [
        ("quiz (a)", "0"),
        ("quiz (b)", "1"),
    ]
    assert suites.get("failures") == "1"
    markdown = report("b", "--format", "markdown").stdout
    assert markdown.startswith("## ❌ Failed: 1 of 2 runs passed")
    assert "| `marks` | mean | 0.750 (0.301 to 0.954) | 0.250 (" in markdown


def test_runs_of_other_suites_are_shown_with_what_differs(repo, report):
    save(repo, "c", {"tone": [1]}, ids=["other"], suite="exam")
    save_red_team(repo, "attack")
    text = re.sub(r"\s+", " ", report("c", "attack", "--html", "all.html").stdout)
    assert "tone mean - 1.000 (0.207 to 1.000) -" in text
    assert "red team attack success rate - - 50.0%" in text
    assert "B, with A as its baseline: 0 rows paired" in text
    assert report("c", status=0).stdout.endswith("PASSED: 2 of 2 runs passed\n")


def test_a_run_that_is_unfinished_or_named_twice_is_refused(repo, report):
    save_pending(repo, "going")
    assert "evalreg run --attach going" in report("going", status=2).stderr
    assert "the run a is given twice" in report("b", "./a", status=2).stderr
    assert "at most 12 runs" in report(*["b"] * 12, status=2).stderr
