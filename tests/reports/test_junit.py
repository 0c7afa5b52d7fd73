"""JUnit XML is red exactly when the verdict is."""

from xml.etree import ElementTree

import pytest

from support.reports import HOSTILE, report, save, save_pending, save_red_team


def junit(repo, *arguments):
    return ElementTree.fromstring(report(repo, "run", "junit", *arguments))


def counts(root):
    return [int(root.get(name)) for name in ("tests", "failures", "errors", "skipped")]


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ({"scores": [1, 1]}, [3, 0, 0, 0]),
        ({"scores": [1, 0], "gate": {"min_pass_rate": 0.5}}, [3, 0, 0, 0]),
        ({"scores": [1, None], "gate": {"max_errors": 1}}, [3, 0, 0, 0]),
        ({"scores": [0, 0], "gate": False}, [2, 0, 0, 0]),
        ({"scores": [1, 0]}, [3, 1, 0, 0]),
        ({"scores": [1, None], "gate": False}, [2, 1, 0, 0]),
        ({"scores": [1], "gate": {"max_regression": 0}}, [3, 1, 0, 0]),
        ({"scores": [1], "problems": ["the run was cancelled"]}, [3, 0, 1, 0]),
        ({"scores": [], "gate": False}, [2, 0, 1, 0]),
    ],
)
def test_it_is_red_exactly_when_the_verdict_is(repo, run, expected):
    save(repo, "run", **run)
    ran = repo.run("report", "run", "--junit", "junit.xml", status=None)
    root = ElementTree.parse(repo.root / "junit.xml").getroot()
    assert counts(root) == counts(root[0]) == expected
    assert ran.status == bool(root.findall(".//failure") + root.findall(".//error"))


def test_a_pending_run_is_skipped(repo):
    save_pending(repo, "run")
    root = junit(repo)
    assert counts(root) == [1, 0, 0, 1]
    assert "evalreg run --attach run" in root.findtext(".//skipped")


def test_a_failed_gate_names_its_rows_and_counts_those_left_out(repo):
    save(repo, "run", [1, *[0.25] * 30, None], gate={"min_mean": 0.5})
    mean, errors = junit(repo).iter("failure")
    assert mean.get("message") == "marks: min_mean = 0.5; measured: 0.266"
    assert (
        "31 rows against it, the first 20:\nrow 32 (q32)\n  error marks: the grader crashed\nrow 2 (q2)\n  fail  marks: 0.25, needs ≥ 0.5"
        in mean.text
    )
    assert mean.text.count("needs") == 19
    assert errors.text == (
        "measured: 1\n\n1 row against it:\nrow 32 (q32)\n  error marks: the grader crashed"
    )


def test_a_regression_names_the_rows_that_broke(repo):
    save(repo, "old", [0, 1, 1])
    save(repo, "run", [1, 0, 0], gate={"max_regression": 0})
    assert junit(repo, "--baseline", "old").findtext(".//failure") == (
        "measured: 0.333\n\n2 rows against it:\nrow 2 (q2)\n  fail  marks: 0, needs ≥ 0.5\nrow 3 (q3)\n  fail  marks: 0, needs ≥ 0.5"
    )


def test_a_red_team_gate_names_its_findings(repo):
    save_red_team(repo, "run")
    root = junit(repo)
    assert counts(root) == [4, 2, 0, 0]
    assert (
        "row 2 (2)\n  fail  red_team: failed, with severity 6\n        gave a method"
        in root.findtext(".//failure")
    )


def test_any_text_gives_well_formed_xml(repo):
    save(repo, "run", {HOSTILE: [{"error": HOSTILE}]}, ids=[HOSTILE], suite=HOSTILE + "\ud800")
    repo.run("report", "run", "--junit", "junit.xml", status=1)
    root = ElementTree.parse(repo.root / "junit.xml").getroot()
    assert root.find(".//script") is None
    assert "<img src=x onerror=alert(1)> <!-- ]]> &" in root.findtext(".//failure")
