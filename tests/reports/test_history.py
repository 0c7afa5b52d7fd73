"""`evalreg runs`."""

import json

from evalreg import Workspace
from evalreg.store.summary import Partial
from support.reports import HOSTILE, save, score


def keep(repo, day, scores, **fields):
    """Save a run of that day. Its name sorts the other way."""
    save(
        repo,
        f".evalreg/runs/run-{9 - day}",
        scores,
        time=f"2026-01-0{day}T00:00:00+00:00",
        **fields,
    )


def test_runs_are_listed_by_their_own_time_with_a_trend(repo):
    keep(repo, 3, [0.25], label="worse")
    keep(repo, 1, [1], commit="abcdef0123")
    keep(repo, 2, [0.75])
    assert repo.run("runs").stdout.splitlines() == [
        "quiz: 3 runs",
        "",
        "#  Run    Verdict  Rows  Commit   Label",
        "1  run-8  passed      1  abcdef0",
        "2  run-7  passed      1",
        "3  run-6  failed      1           worse",
        "",
        "Criterion  Trend  First   Last    95% interval",
        "marks      █▆▃    1.000  0.250  0.015 to 0.882",
    ]
    assert "the last 2 of 3 runs" in repo.run("runs", "--last", "2").stdout
    with Workspace.open() as workspace:
        assert [run.label for run in workspace.runs("quiz")] == [None, None, "worse"]


def test_a_trend_skips_a_partial_run_and_breaks_at_another_evaluator(repo):
    keep(repo, 1, [0])
    keep(repo, 2, [1], partial=Partial(limit=1))
    keep(repo, 3, [0.5], about={"digest": "sha256:" + "b" * 64})
    keep(repo, 4, [1], about={"digest": "sha256:" + "b" * 64})
    text = repo.run("runs").stdout
    assert "passed (partial)" in text
    assert "marks      ▁|▅█   0.500  1.000" in text
    [trend] = json.loads(repo.run("runs", "--json").stdout)["trends"]
    points = [(each["run"], each["value"], each["is_new_measure"]) for each in trend["points"]]
    assert points == [("run-8", 0, False), ("run-6", 0.5, True), ("run-5", 1, False)]


def test_another_dataset_breaks_a_trend(repo):
    for digests, sparkline in {"aab": "██|█", "abc": "█|█|█"}.items():
        for day, digest in enumerate(digests, 1):
            keep(repo, day, [1], dataset={"name": "rows", "digest": digest})
        assert f" {sparkline} " in repo.run("runs").stdout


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
