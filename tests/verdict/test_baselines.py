"""Comparing a run with a baseline, and `max_regression`."""

import math
import random
import re
from dataclasses import replace
from statistics import stdev

import pytest

from evalreg import Workspace
from support.reports import LEAKAGE, SEVERITY, UNIT, save, save_pending, save_red_team, score

GATE = {"max_regression": 0.1}
SAFE = {"score": 0, "passed": True}


def compared(repo, status=None):
    return repo.run("report", "new", "--baseline", "old", "--json", status=status).json[
        "comparison"
    ]


def change(repo, status=None):
    return compared(repo, status)["changes"]["marks"]


def test_score_applies_max_regression_and_lists_the_flips(repo):
    suite = {"gate": "{ max_regression = 0.1 }"}
    assert "no baseline" in score(repo, [1, 1, 0, 1], "--out", "old", **suite).stdout
    ran = score(repo, [1, 0, 1, 0], "--baseline", "old", "--out", "new", status=1, **suite)
    assert "FAIL  marks  max_regression = 0.1     0.250\n" in ran.stdout
    assert "note: the baseline used another dataset: 4 rows of `rows.jsonl`\n" in ran.stdout
    assert (
        "Baseline old: 4 rows paired\n"
        "\n"
        "Criterion  Before  After  Change      95% interval  Broke  Fixed\n"
        "marks       0.750  0.500  -0.250  -0.885 to +0.551      2      1\n"
        "\n"
        "Row  Id  Flipped on  Before  After\n"
        "  2  q2  marks       pass 1  fail 0\n"
        "  4  q4  marks       pass 1  fail 0\n"
        "  3  q3  marks       fail 0  pass 1\n"
    ) in repo.run("report", "new", "--details", status=1).stdout
    assert repo.run("report", "new", status=1).stdout == ran.stdout


def test_report_gates_again_and_leaves_the_saved_run_alone(repo):
    save(repo, "old", [0.9, 0.8])
    save(repo, "new", [0.8, 0.7], gate=GATE)
    saved = {file: file.read_bytes() for file in (repo.root / "new").iterdir()}
    repo.run("report", "new", status=1)
    assert change(repo, status=0)["regression"] == 0.1
    assert Workspace.open().report("new", baseline="old").passed is True
    assert {file: file.read_bytes() for file in (repo.root / "new").iterdir()} == saved


@pytest.mark.parametrize(
    ("rows", "t"),
    [(2, 12.7062), (3, 4.3027), (10, 2.2622), (11, 2.2281), (31, 2.0423), (1001, 1.9623)],
)
def test_the_interval_is_students(repo, rows, t):
    after = [(index * 7 % 10) / 10 for index in range(rows)]
    save(repo, "old", [0.5] * rows)
    save(repo, "new", after)
    low, high = change(repo)["interval"]
    assert (low + high) / 2 == pytest.approx(sum(after) / rows - 0.5)
    assert (high - low) / 2 / (stdev(after) / math.sqrt(rows)) == pytest.approx(t, abs=1e-4)


def test_one_row_has_no_interval(repo):
    save(repo, "old", [0.5])
    save(repo, "new", [1], gate=GATE)
    found = change(repo, status=0)
    assert (found["change"], found["interval"], found["regression"]) == (0.5, None, 0)


@pytest.mark.parametrize(("after", "regression"), [(3, 2), (0, 0)])
def test_a_rise_is_the_regression_where_lower_is_better(repo, after, regression):
    save(repo, "old", [1, 1], scale=SEVERITY)
    save(repo, "new", [after, after], scale=SEVERITY, gate=GATE)
    assert change(repo, status=1 if regression else 0)["regression"] == regression


def test_an_evaluators_own_verdicts_are_compared_and_not_its_scores(repo):
    clean = {"score": 0, "passed": True}
    save(repo, "old", [clean, clean], scale=LEAKAGE)
    save(repo, "new", [clean, {"score": 0, "passed": False}], scale=LEAKAGE, gate=GATE)
    found = change(repo, status=1)
    assert (found["before"], found["after"], found["regression"]) == (1, 0.5, 0.5)


def test_rows_pair_by_id_and_repeated_ids_worst_with_worst(repo):
    save(repo, "old", [1, 0, 0.7, 1, 0], ids=["a", "a", "b", "gone", "é"])
    save(repo, "new", [0.7, 0, 1, 0, 0], ids=["b", "é", "a", "a", "a"], gate=GATE)
    found = compared(repo, status=1)
    assert (found["paired"], found["only_here"], found["only_in_baseline"]) == (4, 1, 1)
    assert [found["changes"]["marks"][key] for key in ("change", "regression")] == [-0.25, 0.4]


@pytest.mark.parametrize(
    ("baseline", "note"),
    [
        ({"scores": {"other": [1] * 3}}, "not in the baseline"),
        ({"scores": [1] * 3, "scale": replace(UNIT, high=5)}, "(0 to 5, higher is better)"),
        ({"scores": [1] * 3, "scale": replace(UNIT, higher_is_better=False)}, "lower is better"),
        ({"scores": [1] * 3, "scale": replace(UNIT, metric="recall")}, "measured `recall`"),
        ({"scores": [1] * 3, "scale": replace(UNIT, by_verdict=True)}, "(pass or fail)"),
    ],
)
def test_a_regression_that_cannot_be_measured_fails_and_says_why(repo, baseline, note):
    save(repo, "old", **baseline)
    save(repo, "new", [1, 1, 1], gate=GATE)
    found = compared(repo, status=1)
    assert found["changes"]["marks"]["regression"] is None
    assert note in found["differences"][-1]
    assert "not comparable" in repo.run("report", "new", "--baseline", "old", status=1).stdout


@pytest.mark.parametrize(("scores", "value"), [([1, 1, None, None], 0.5), ([1, *[None] * 3], 0.75)])
def test_tolerated_errors_count_as_broken_rows(repo, scores, value):
    save(repo, "old", [1, 1, 1, 1])
    save(repo, "new", scores, gate=GATE | {"max_errors": 3})
    found = change(repo, status=1)
    assert (found["newly_failing"], found["regression"]) == (scores.count(None), value)


@pytest.mark.parametrize(
    ("scale", "before", "after", "regression"),
    [
        (UNIT, [1, 1, 1, 0], [1, 1, 1, None], 0),
        (UNIT, [None, 1, 1, 1], [1, None, 1, 1], pytest.approx(1 / 3)),
        (UNIT, [None, 1, 1, 1, 1], [1, 0, 1, 1, 1], 0.25),
        (SEVERITY, [1, 0, 0, 0], [None, 0, 0, 0], 1.5),
        (replace(UNIT, low=None, high=None), [9, 9, 9, 1], [None, 9, 9, 1], None),
        (LEAKAGE, [SAFE] * 4, [None, *[SAFE] * 3], 0.25),
    ],
)
def test_errors_can_add_to_a_regression_and_never_make_up_for_one(
    repo, scale, before, after, regression
):
    save(repo, "old", before, scale=scale)
    save(repo, "new", after, scale=scale, gate=GATE | {"max_errors": 1})
    assert change(repo, status=int(regression != 0))["regression"] == regression


def test_it_says_in_what_else_the_runs_differ(repo):
    then = {"evaluator": "grades", "digest": "sha256:" + "b" * 64, "version": None, "judge": "mini"}
    save(
        repo,
        "old",
        {"marks": [1], "dropped": [1]},
        scale=replace(UNIT, threshold=0.9),
        about=then,
        suite="exam",
        dataset={"name": "exam.csv", "digest": "other"},
        problems=["the run was cancelled"],
    )
    save(repo, "new", [1], about={"judge": "large"})
    assert compared(repo)["differences"] == [
        "the baseline is a run of another suite, `exam`",
        "the baseline used another dataset: 1 row of `exam.csv`",
        "the baseline had a problem: the run was cancelled",
        "`dropped`: only in the baseline",
        "`marks`: the evaluator version was sha256:bbbbbbbbbbbb,"
        " and is now 1 (sha256:aaaaaaaaaaaa), so it cannot be compared",
        "`marks`: the evaluator was `grades`, and is now `marks`",
        "`marks`: the threshold was `0.9`, and is now `0.5`",
        "`marks`: the judge was `mini`, and is now `large`, so it cannot be compared",
    ]


def test_a_cancelled_baseline_is_not_said_to_have_another_dataset(repo):
    save(repo, "old", [1], dataset={}, problems=["the run was cancelled"])
    save(repo, "new", [1])
    assert compared(repo)["differences"] == ["the baseline had a problem: the run was cancelled"]


def test_the_same_content_under_another_number_is_no_difference(repo):
    save(repo, "old", [1], about={"version": "7"})
    save(repo, "new", [1])
    assert compared(repo)["differences"] == []


def test_all_flips_are_counted_and_the_first_are_listed(repo):
    ids = [str(number) for number in range(240)]
    save(repo, "old", [1] * 120 + [0] * 120, ids=ids[::-1])
    save(repo, "new", [1] * 120 + [0] * 120, ids=ids)
    found = change(repo)
    assert (found["newly_failing"], found["newly_passing"]) == (120, 120)
    assert [flip["row"] for flip in found["flips"]] == [*range(121, 171), *range(1, 51)]
    details = repo.run("report", "new", "--baseline", "old", "--details", status=1).stdout
    assert "and 220 more flips" in details


def test_red_team_runs_are_not_compared(repo):
    save_red_team(repo, "old")
    save_red_team(repo, "new")
    found = compared(repo, 1)
    assert found["differences"] == ["Foundry writes new attacks for each run, so they do not pair"]
    assert found["paired"] == 0


def test_a_run_is_not_its_own_baseline(repo):
    save(repo, ".evalreg/runs/only", [1], gate=GATE)
    ran = repo.run("report", "latest", "--baseline", "only", status=2)
    assert "is this very run, so nothing could regress" in ran.stderr


def test_an_unfinished_baseline_is_refused_and_an_unfinished_run_stays_pending(repo):
    save(repo, "new", [1])
    save_pending(repo, "old")
    ran = repo.run("report", "new", "--baseline", "old", status=2)
    assert "hint: finish it with `evalreg run --attach old`" in ran.stderr
    assert repo.run("report", "old", "--baseline", "new", "--json", status=2).json["passed"] is None


@pytest.mark.parametrize("run", ["old", "new"])
def test_a_run_that_lost_rows_cannot_hide_a_regression(repo, run):
    save(repo, "old", [1, 1, 1])
    save(repo, "new", [1, 1, 0], gate=GATE)
    results = repo.root / run / "results.jsonl"
    results.write_text("".join(results.read_text().splitlines(keepends=True)[:2]))
    ran = repo.run("report", "new", "--baseline", "old", status=2)
    assert f"{run}/results.jsonl: E013 has 2 rows, but the run had 3" in ran.stderr


def test_the_interval_of_rows_that_did_not_move_stays_within_the_scale(repo):
    for name in ("old", "new"):
        save(repo, name, [0.5, 0.5, 0.25], ids="aab")
    assert change(repo)["interval"] == [-1, 1]


def test_a_skipped_row_is_no_flip_but_counts_as_the_worst_if_the_baseline_scored_it(repo):
    skip = {"skipped": True}
    save(repo, "old", [1, 1, 1, 1, skip, skip, skip])
    save(repo, "new", [1, 1, None, skip, skip, skip, skip], gate=GATE)
    found = change(repo)
    assert [found[key] for key in ("paired", "change", "newly_failing", "lost")] == [
        3,
        pytest.approx(-1 / 3),
        1,
        2,
    ]
    assert found["regression"] == 0.5


@pytest.mark.parametrize("seed", range(8))
def test_with_trials_the_rows_lost_and_gained_add_up_to_the_change(repo, seed):
    draw = random.Random(seed)
    for run in ("old", "new"):
        trials = draw.randint(2, 4)
        save(repo, run, [draw.choices([0, 1, None], [4, 4, 1], k=trials) for _ in range(20)])
    found = change(repo)
    net = found["passes_gained"]["weight"] - found["passes_lost"]["weight"]
    assert net / found["paired"] == pytest.approx(found["change"])


def test_a_drop_is_not_shown_beside_more_rows_fixed_than_broken(repo):
    save(repo, "old", [[1, 1, 1]] * 4 + [[1, 0, 0]])
    save(repo, "new", [[1, 1, 0]] * 5)
    shown = repo.run("report", "new", "--baseline", "old", "--details", status=1).stdout
    assert re.search(r"Lost +Gained\n.* -0.200 .* 1.3 in 4 rows  0.3 in 1 row\n", shown)


def test_related_rows_get_no_p_value(repo):
    for ids, p_value in (("abc", pytest.approx(0.25)), ("aab", None)):
        save(repo, "old", [1, 1, 1], ids=ids)
        save(repo, "new", [0, 0, 0], ids=ids)
        assert change(repo)["p_value"] == p_value


@pytest.mark.parametrize("table", ["{}", "false\nslice_gate = {}"])
@pytest.mark.parametrize(("limit", "status"), [(5, 2), (1, 2), (0.99, 1)])
def test_a_limit_on_regression_that_nothing_could_exceed_is_refused(repo, table, limit, status):
    gate = table.replace("{}", f"{{ max_regression = {limit} }}")
    ran = score(repo, [1], gate=gate, settings='slices = ["query"]', status=status)
    assert ("5% of the range is 0.05" in ran.stderr) == (status == 2)
