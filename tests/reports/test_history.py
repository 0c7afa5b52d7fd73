"""`evalreg runs`."""

import json
from dataclasses import replace

import pytest

from evalreg import Workspace
from evalreg.store.summary import Partial
from support.reports import HOSTILE, UNIT, save, score


def keep(repo, day, scores, **fields):
    """Save a run of that day. Its name sorts the other way."""
    save(
        repo,
        f".evalreg/runs/run-{9 - day}",
        scores,
        time=f"2026-01-0{day}T00:00:00+00:00",
        **{"gate": {"min_mean": 0.5}} | fields,
    )


def test_runs_are_listed_by_their_own_time_with_a_trend(repo):
    keep(repo, 3, [0.25], label="worse")
    keep(repo, 1, [1], commit="abcdef0123")
    keep(repo, 2, [0.75])
    assert repo.run("runs").stdout.splitlines() == [
        "quiz: 3 runs",
        "#  Run    Date (UTC)        Verdict  Rows  Commit   Label",
        "1  run-8  2026-01-01 00:00  passed      1  abcdef0",
        "2  run-7  2026-01-02 00:00  passed      1",
        "3  run-6  2026-01-03 00:00  failed      1           worse",
        "Criterion  Figure  Trend  First   Last    95% interval",
        "marks      mean    █▆▃    1.000  0.250  0.015 to 0.882",
    ]
    assert "the last 2 of 3 runs" in repo.run("runs", "--last", "2").stdout
    with Workspace.open() as workspace:
        assert [run.label for run in workspace.runs("quiz")] == [None, None, "worse"]


def test_a_mean_that_only_repeats_the_pass_rate_has_no_trend_of_its_own(repo):
    keep(
        repo,
        1,
        {"exact": [1, 0], "graded": [1, 0.2]},
        gate={"min_pass_rate": 0, "max_regression": 0.5},
    )
    text = repo.run("runs").stdout
    assert (text.count("  pass rate  "), text.count("  mean  ")) == (2, 1)


def test_a_trend_skips_a_partial_run_and_breaks_at_another_evaluator(repo):
    keep(repo, 1, [0])
    keep(repo, 2, [1], partial=Partial(limit=1))
    keep(repo, 3, [0.5], about={"digest": "sha256:" + "b" * 64})
    keep(repo, 4, [1], about={"digest": "sha256:" + "b" * 64})
    text = repo.run("runs").stdout
    assert "passed (partial)" in text
    assert "marks      mean    ▁·|▅█  0.500  1.000" in text
    assert "· run 2: left out, since it is partial, with 1 row" in text
    assert "| run 3: `marks`: the evaluator version was 1 (sha256:aaaa" in text
    [trend] = json.loads(repo.run("runs", "--json").stdout)["trends"]
    points = [(each["run"], each["value"], each["is_new_measure"]) for each in trend["points"]]
    assert points == [("run-8", 0, False), ("run-6", 0.5, True), ("run-5", 1, False)]


def trends(repo):
    return json.loads(repo.run("runs", "--json", "--html", "trend.html").stdout)["trends"]


def test_an_added_row_keeps_the_line_and_another_dataset_breaks_it(repo):
    for day, questions in enumerate(["abc", "abcd", "abcx", "klmd"], 1):
        rows, dataset = [{"query": each} for each in questions], {"name": "d", "digest": questions}
        keep(repo, day, [1] * len(rows), rows=rows, dataset=dataset)
    assert repo.run("runs").stdout.splitlines()[-3:] == [
        "- run 2: the dataset had 3 rows, and now has 4",
        "- run 3: some rows of the dataset were edited",
        "| run 4: the dataset was 4 rows of `d`, and is now another, 4 rows of `d`",
    ]
    assert [each["is_new_measure"] for each in trends(repo)[0]["points"]] == [False] * 3 + [True]


@pytest.mark.parametrize(
    ("gate", "title", "value"),
    [
        ({"min_pass_rate": 0.9}, "pass rate", 0.625),
        ({"min_mean": 0.9}, "mean", 0.575),
        ({"max_mean": 0.9}, "mean", 0.95),
        ({"min_pass_all": 0.9}, "pass^2", 0.5),
        ({"min_pass_any": 0.9}, "pass@2", 0.75),
        ({"max_regression": 0.1}, "mean", 0.575),
    ],
)
def test_a_trend_shows_the_gated_figure_with_errors_as_the_gate_counts_them(
    repo, gate, title, value
):
    keep(repo, 1, [[1, 1]] * 4, gate=False)
    keep(repo, 2, [[1, 1], [1, 0.6], [1, None], [None, None]], gate=gate | {"max_errors": 2})
    [trend] = trends(repo)
    assert (trend["title"], [each["value"] for each in trend["points"]]) == (title, [1, value])


def test_a_run_in_which_everything_crashed_is_the_worst_point(repo):
    keep(repo, 1, [1, 1], gate={"min_pass_rate": 0.5})
    keep(repo, 2, [None, None], gate={"min_pass_rate": 0.5})
    assert [each["value"] for each in trends(repo)[0]["points"]] == [1, 0]


def test_errors_count_in_a_mean_that_an_earlier_release_saved(repo):
    keep(repo, 1, [1, None])
    file = repo.root / ".evalreg/runs/run-8/summary.json"
    summary = json.loads(file.read_text())
    del summary["criteria"]["marks"]["observed_mean"]
    summary["criteria"]["marks"]["mean"] = summary["gates"][0]["value"] = 1
    file.write_text(json.dumps(summary))
    assert trends(repo)[0]["points"][0]["value"] == 0.5


def test_a_new_threshold_breaks_a_rate_and_not_a_mean(repo):
    for day, threshold in enumerate((0.5, 0.7), 1):
        gate = {"min_mean": 0.5, "min_pass_rate": 0.5}
        keep(repo, day, [0.6], gate=gate, scale=replace(UNIT, threshold=threshold))
    found = {each["title"]: each["points"][1]["is_new_measure"] for each in trends(repo)}
    assert found == {"mean": False, "pass rate": True}


def test_a_suite_is_named_by_its_file_or_its_name(repo):
    score(repo, [1, 0], "--label", "first")
    keep(repo, 1, [1], suite="other")
    for name in ("suite.toml", "quiz"):
        [run] = json.loads(repo.run("runs", name, "--json").stdout)["runs"]
        assert (run["suite"], run["label"], run["passed"]) == ("quiz", "first", True)
    assert "did you mean `quiz`?" in repo.run("runs", "quizz", status=2).stderr


def test_a_run_that_was_saved_with_out_is_listed_once_while_it_is_there(repo):
    for out in ("a/run", "b/run", "a/run", ".evalreg/runs/named"):
        score(repo, [1], "--out", out)
    (repo.root / "b/run/summary.json").unlink()
    listed = json.loads(repo.run("runs", "--json").stdout)["runs"]
    assert [each["run"] for each in listed] == ["a/run", "named"]


def test_a_damaged_run_is_named_and_left_out(repo):
    assert "no saved runs" in repo.run("runs", "--html", "empty.html").stderr
    keep(repo, 1, [1])
    repo.write(".evalreg/runs/broken/summary.json", "{")
    ran = repo.run("runs")
    assert "quiz: 1 run" in ran.stdout
    assert "left out .evalreg/runs/broken" in ran.stderr


def test_names_stay_text(repo):
    keep(repo, 1, {HOSTILE: [1]}, suite=HOSTILE, label=HOSTILE)
    assert "\x1b" not in repo.run("runs", "--html", "trend.html").stdout
    page = (repo.root / "trend.html").read_text(encoding="utf-8")
    assert (page.count("<script"), page.count("<img")) == (1, 0)
