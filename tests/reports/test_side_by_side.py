"""`evalreg report RUN RUN…`."""

import json
import re
from itertools import permutations
from random import Random
from xml.etree.ElementTree import fromstring

import pytest

from evalreg.kinds.scale import Scale
from support.reports import HOSTILE, SEVERITY, save, save_pending, save_red_team, score


@pytest.fixture
def report(repo):
    save(repo, "a", [1, 1, 0, 1], gate={"min_mean": 0.7}, label="small")
    save(
        repo, "b", [0, 1, 0, 0], ids=["q4", "q3", "q2", "q1"], gate={"min_mean": 0.7}, label=HOSTILE
    )
    return lambda *arguments, status=1: repo.run("report", "a", *arguments, status=status)


def words(ran):
    return re.sub(r"\s+", " ", ran.stdout)


def best(repo, *runs):
    return json.loads(repo.run("report", *runs, "--json", status=None).stdout)["best"]


def test_text_has_each_runs_figures_and_names_the_best(repo):
    for run, passes in {"v1": 66, "v3": 80, "v2": 78}.items():
        scores = [1] * passes + [0] * (100 - passes)
        save(repo, f"runs/{run}", scores, gate={"min_pass_rate": 0.7})
    text = words(repo.run("report", "runs/v1", "runs/v2", "runs/v3", status=1))
    assert "On Figure v1 v2 v3 marks pass rate 66.0%" in text
    assert "marks lead of the best +14.0%" in text
    assert re.search(r"marks pass rate v3 v2 \+2.0% \S+ to \S+ 2 0 within the noise", text)
    assert "v1 marks min_pass_rate = 0.7 0.660" in text
    assert text.endswith("Best: v3, but within the noise. 2 of 3 runs passed their gates ")
    assert "Best: v3. 1 of 2" in repo.run("report", "runs/v3", "runs/v1", status=1).stdout


def test_a_run_gains_nothing_by_crashing_or_by_lacking_the_hard_rows(repo):
    gate = {"min_mean": 0.1, "max_errors": 9}
    save(repo, "crashes", [1, None, None, None], gate=gate)
    save(repo, "honest", [0.9, 0.9, 0.9, 0], gate=gate)
    save(repo, "short", [0.8, 0.8, 0.8], gate=gate)
    for runs in permutations(["crashes", "honest", "short"]):
        found = best(repo, *runs)["marks"]
        assert [found[key] for key in ("run", "runner_up", "rows")] == ["honest", "short", 3]
    assert best(repo, "honest", "crashes")["marks"]["change"] == pytest.approx(0.425)
    assert "goes by 3 of the 4 rows" in words(repo.run("report", *runs))


def test_the_best_has_the_lowest_score_if_lower_is_better(repo):
    for run, scores in {"a": [0, 1], "b": [2, 2], "c": [0, None]}.items():
        save(repo, run, scores, scale=SEVERITY, gate={"max_mean": 3})
    found = best(repo, "a", "b", "c")["marks"]
    assert (found["run"], found["runner_up"], found["change"]) == ("a", "b", -1.5)


def test_errors_on_a_scale_with_no_worst_score_are_ranked_by_the_pass_rate(repo):
    for run, scores in {"a": [900, None], "b": [3, 3]}.items():
        save(repo, run, scores, scale=Scale("m", threshold=2), gate={"min_mean": 1})
    found = best(repo, "a", "b")["marks"]
    assert (found["run"], found["figure"]) == ("b", "pass rate")


@pytest.mark.parametrize("seed", range(8))
def test_the_flips_add_up_to_the_change_whatever_the_trials(repo, seed):
    chance, rates = Random(seed), {}
    for run, trials in {"a": 2, "b": chance.choice([2, 3, 5])}.items():
        scores = [chance.choices([1, 1, 0, None], k=trials) for _ in range(12)]
        save(repo, run, scores)
        rates[run] = sum(row.count(1) for row in scores) / (12 * trials)
    found = best(repo, "a", "b")["marks"]
    assert found["change"] == pytest.approx(max(rates.values()) - rates[found["runner_up"]])
    assert (found["fixed"] - found["broke"]) / 12 == pytest.approx(found["change"])


def test_other_trials_are_named_and_another_grader_is_not_ranked(repo):
    save(repo, "a", [0, 1])
    save(repo, "b", [[1, 0], [1, 1]])
    save(repo, "lenient", [1, 1], about={"judge": "other"})
    text = words(repo.run("report", "a", "b", "lenient", status=1))
    assert "the runs' trials differ: 1 trial in `a`, `lenient`; 2 trials in `b`" in text
    assert re.search("the grader of `marks` differs .* judge .* so `lenient` is not ranked", text)
    assert "marks pass rate b a +25.0%" in text
    assert "The runs cannot be ranked" in repo.run("report", "a", "lenient", status=1).stdout


def test_no_run_is_called_best_if_each_is_ahead_somewhere(repo):
    save(repo, "a", {"facts": [1] * 30, "tone": [0] * 30})
    save(repo, "b", {"facts": [0] * 30, "tone": [1] * 30})
    save(repo, "c", {"facts": [0] * 30, "tone": [1] * 30})
    assert "No run is best on every criterion" in repo.run("report", "a", "b", status=1).stdout
    assert "No run is ahead" in repo.run("report", "b", "c", status=1).stdout


def test_each_run_is_sliced(report):
    assert re.search(
        r"marks in query=q +pass rate +75.0% .*25.0%", report("b", "--by", "query").stdout
    )


def test_many_slices_do_not_bury_the_criteria(repo):
    gate, settings = "false\nslice_gate = { min_mean = 0.9 }", 'slices = ["topic"]'
    for run in "ab":
        rows = [{"mark": 0.1 if n == 7 else 0.6, "topic": n} for n in range(30)]
        score(repo, rows, "--out", run, gate=gate, settings=settings)
    shown = repo.run("report", "a", "b", status=1)
    assert len(shown.stdout.splitlines()) <= 30
    assert "b marks in topic=7, and 29 more min_mean = 0.9 0.100" in words(shown)
    assert "topic=29 " in repo.run("report", "a", "b", "--details", status=1).stdout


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
    assert markdown.startswith("### Best: `small`, but within the noise")
    assert "| `On` | `Figure` | `small` | `</script>" in markdown
    assert "| `marks` | pass rate | 75.0% (30.1% to 95.4%) | 25.0% (" in markdown


def test_runs_of_other_suites_are_shown_with_what_differs(repo, report):
    save(repo, "c", {"tone": [1]}, ids=["other"], suite="exam")
    save_red_team(repo, "attack")
    text = re.sub(r"\s+", " ", report("c", "attack", "--html", "all.html").stdout)
    assert "tone pass rate - 100.0% -" in text
    assert "red_team attack success rate - - 50.0%" in text
    assert "the runs' suites differ: `quiz` in `small`; `exam` in `c`" in text
    assert "`marks` is not in `c`, `attack`" in text
    assert report("c", status=0).stdout.endswith("2 of 2 runs passed their gates\n")


def test_a_run_that_is_unfinished_or_named_twice_is_refused(repo, report):
    save_pending(repo, "going")
    assert "evalreg run --attach going" in report("going", status=2).stderr
    assert "the run a is given twice" in report("b", "./a", status=2).stderr
    assert "at most 12 runs" in report(*["b"] * 12, status=2).stderr
