"""`evalreg calibrate`: reading labels, the figures, and what is recorded."""

import json

import pytest

from evalreg import Workspace
from support.calibration import echo, figures, rows, usual
from support.judge import MODEL, ScriptedJudge
from support.repository import nested

BAR = "[calibration]\nmin_kappa = 0.6\n"


def test_it_gives_the_figures_and_records_them_without_any_row(repo):
    folder = echo(repo, [each | {"id": "secret id"} for each in usual()], BAR)
    found = figures(repo)
    assert list(found["confusion"].values()) == [27, 3, 2, 18, 0, 0]
    assert [found[name] for name in ("accuracy", "tpr", "tnr")] == [0.9, 0.9, 0.9]
    assert found["kappa"] == pytest.approx(0.7934, abs=1e-4)
    assert (found["always_pass"]["accuracy"], found["always_pass"]["kappa"]) == (0.6, 0)
    assert [each["line"] for each in found["disputes"]] == [28, 29, 30, 31, 32]
    text = (folder / "calibration.json").read_text()
    assert "secret" not in text
    record = json.loads(text)
    assert (record["kappa"], record["digest"]) == (found["kappa"], found["digest"])
    assert list(record["verdicts"].values()).count("pass/fail") == 3
    shown = repo.run("calibrate").stdout
    assert "labels.jsonl:28  labelled pass, got fail (0.4)\n    response  secret answer 27" in shown
    assert shown.endswith("PASSED: echo: meets min_kappa = 0.6\n")
    assert (folder / "calibration.json").read_text() == text


def test_every_form_of_label_is_read_and_the_empty_ones_are_counted(repo):
    passes = [True, "Pass", " yes", 1, 0.5, "0.7", [0.2, 0.9], ["pass", True, "fail"], [None, 1]]
    fails = [False, "FAIL", "no", 0, 0.49, [0, 0.9], ["fail", 0.1, "pass"]]
    left_out = [None, "", " ", [], ["pass", "fail"], [1, 0]]
    groups = [(1, each, 1) for each in passes + left_out] + [(1, each, 0) for each in fails]
    echo(repo, [*rows(*groups), {"response": "no label, and no score"}])
    found = figures(repo)
    assert list(found["confusion"].values()) == [9, 0, 0, 7, 0, 0]
    assert (found["unlabelled"], found["tied"]) == (5, 2)


def test_a_spreadsheet_s_labels_and_wrapped_rows_never_reach_the_evaluator(repo):
    folder = echo(repo)
    table = 'Response;Score;Label\r\na;0,9;TRUE\r\nb;0,1;0,25\r\nc;1;\r\nd;1;"[1, 0.5]"\r\n'
    repo.write("evaluators/echo/labels.csv", table.encode("utf-8-sig"))
    assert list(figures(repo)["confusion"].values()) == [2, 0, 0, 1, 0, 0]
    repo.write("evaluators/echo/labels.jsonl", [{"item": each} for each in usual()])
    assert "E630 has more than one labels file" in repo.run("calibrate", status=2).stderr
    (folder / "labels.csv").unlink()
    assert figures(repo)["accuracy"] == 0.9


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("good", "labels.jsonl:2: E631 the label `good` is no verdict and no number"),
        (3, "labels.jsonl:2: E631 the label `3` is outside the range 0 to 1"),
        ([["pass"]], "is no verdict and no number"),
        (None, "E631 no row has a `label`"),
    ],
)
def test_a_label_that_cannot_be_read_is_refused_with_its_line(repo, label, message):
    folder = echo(repo, rows((1, None, 1), (1, label, 1)))
    assert message in repo.run("calibrate", status=2).stderr
    assert not (folder / "calibration.json").exists()


def test_a_missing_input_is_refused_with_no_advice_about_suites(repo):
    echo(repo, [*usual(), {"response": "a", "label": True}])
    said = repo.run("calibrate", status=2).stderr
    assert "labels.jsonl:51: E610 `score` is missing" in said
    assert "[defaults]" not in said


def test_an_evaluator_that_reads_the_label_is_refused(repo):
    repo.evaluator("cheat", "def grade(sample, item):\n    return float(item['label'])\n")
    repo.write("evaluators/cheat/labels.jsonl", usual())
    assert "would see its own answer key" in repo.run("calibrate", status=2).stderr


def test_an_error_is_never_agreement(repo):
    echo(repo, rows((20, "pass", 1), (10, "fail", 0), (10, "fail", -1)), BAR)
    found = figures(repo, status=1)
    assert (found["errors"], found["accuracy"], found["tnr"], found["kappa"]) == (
        10,
        0.75,
        0.5,
        0.5,
    )
    assert found["shortfalls"] == ["kappa is 0.500, below `min_kappa = 0.6`"]


def test_too_few_labels_of_one_class_give_no_figure_and_meet_no_bar(repo):
    echo(repo, rows((30, "pass", 1), (4, "fail", 0)), "[calibration]\nmin_accuracy = 0.5\n")
    found = figures(repo, status=1)
    assert (found["tnr"], found["kappa"], found["labels_needed"]) == (None, None, {"fail": 6})
    assert "there are 4, and 10 are needed" in repo.run("calibrate", status=1).stdout


@pytest.mark.parametrize("bar", ["min_accuracy = 0.55", "min_tpr = 0.9", "min_kendall_tau = 0"])
def test_passing_every_row_meets_no_bar(repo, bar):
    echo(repo, usual(), f"[calibration]\n{bar}\n", returns="1.0")
    assert "does not tell rows apart" in repo.run("calibrate", status=1).stdout


def test_only_the_whole_of_the_folder_s_labels_is_recorded(repo):
    folder = echo(repo, usual())
    other = repo.write("other.jsonl", rows((10, "pass", 1), (10, "fail", 0)))
    for option, accuracy in (("--labels", 1), ("--limit", 1), ("--threshold", 0.94)):
        value = {"--labels": other, "--limit": 20, "--threshold": 0.65}[option]
        found = figures(repo, option, value)
        assert (found["accuracy"], found["record"]) == (accuracy, None)
    assert not (folder / "calibration.json").exists()
    assert figures(repo, "--labels", "evaluators/echo/labels.jsonl")["record"]


def test_a_judge_that_gives_no_verdict_leaves_the_record_alone(repo, monkeypatch):
    repo.copy("evaluators/brand_voice")
    assert "needs a judge" in repo.run("calibrate", status=2).stderr
    with ScriptedJudge(monkeypatch, answer=5) as judge:
        found = figures(repo, name="brand_voice")
        assert (found["judge"], found["rows"], found["labels_needed"]) == (MODEL, 40, {})
        assert found["disputes"][0]["reason"] == "Scripted."
        record = (repo.root / found["record"]).read_text()
        judge.answer = "I cannot say."
        monkeypatch.setenv("JUDGE_MODEL_DEPLOYMENT", "another")
        assert figures(repo, name="brand_voice", status=1)["problems"] == ["no row got a verdict"]
    assert (repo.root / found["record"]).read_text() == record


def test_in_ci_no_row_is_quoted_unless_that_is_asked_for(repo, monkeypatch):
    echo(repo, [*usual(), *rows((1, "pass", -1))])
    monkeypatch.setenv("CI", "true")
    for arguments in ([], ["--json"]):
        ran = repo.run("calibrate", *arguments)
        assert "secret" not in ran.stdout + ran.stderr
        assert "secret" in repo.run("calibrate", *arguments, "--show-rows").stdout


def test_a_consumer_calibrates_a_pin_locally_and_in_the_project(repo, emulator):
    folder = echo(repo)
    repo.run("publish")
    folder.rename(repo.root / "moved")
    assert "only pinned" in repo.run("calibrate", "echo", status=2).stderr
    repo.write("ours.jsonl", usual())
    local, remote = (figures(repo, "--labels", "ours.jsonl", *more) for more in ([], ["--remote"]))
    assert local["confusion"] == remote["confusion"]
    assert (remote["accuracy"], remote["version"], remote["graded"]) == (
        0.9,
        "1",
        "in the emulator",
    )


def test_remote_figures_of_another_content_are_not_recorded(repo, emulator):
    folder = echo(repo, usual())
    repo.run("publish")
    echo(repo, returns="1.0")
    found = figures(repo, "--remote")
    assert (found["accuracy"], found["record"]) == (0.9, None)
    assert not (folder / "calibration.json").exists()


def test_the_api_takes_rows_and_a_schema_may_forbid_other_columns(repo):
    schema = nested(response="string")
    schema["properties"]["item"]["additionalProperties"] = False
    repo.evaluator("filled", schema=schema)
    labels = [{"response": "a" * n, "label": n > 0} for n in range(12)]
    with Workspace.open() as workspace:
        report = workspace.calibrate("filled", labels=labels)
    assert report.evaluators["filled"].evidence.accuracy == 1
    assert all("label" in each for each in labels)


def test_the_page_has_the_matrix_and_the_disputed_rows_as_text(repo):
    labels = usual()
    labels[28]["response"] = "</script><img src=x onerror=alert(1)>"
    echo(repo, labels)
    repo.run("calibrate", "--html", "page.html")
    page = (repo.root / "page.html").read_text()
    assert "<title>No verdict: calibration of echo</title>" in page
    assert "10.0% · in dispute" in page
    assert "secret answer 27" in page
    assert "secret answer 26" not in page
    assert "<img" not in page
    slip = repo.run("calibrate", "--html", "evaluators/echo/labels.jsonl", status=2)
    assert "not a report" in slip.stderr


def test_with_no_bar_there_is_no_verdict_and_chance_is_named(repo):
    echo(repo, rows((18, "pass", 0), (2, "pass", 1), (18, "fail", 1), (2, "fail", 0)))
    shown = repo.run("calibrate", "--html", "page.html").stdout
    assert "NO VERDICT: echo: no bar is set; it is no better than chance (kappa -0.80" in shown
    assert "first 10\n  labels.jsonl:21  labelled fail, got pass (1): a false pass" in shown
    page = (repo.root / "page.html").read_text()
    assert '<header class="panel error">' in page
    assert page.index("labels.jsonl:21") < page.index('"labels.jsonl:1"')
    echo(repo, usual())
    assert repo.run("calibrate").stdout.endswith("NO VERDICT: echo: no bar is set\n")


def test_the_rows_that_flipped_are_listed(repo, monkeypatch):
    repo.copy("evaluators/brand_voice")
    labels = [{"query": "Hi?", "response": text, "label": "pass"} for text in ("Sure.", "Flaky.")]
    repo.write("evaluators/brand_voice/labels.jsonl", labels)
    scores = [5, 1]
    with ScriptedJudge(monkeypatch, lambda call: scores.pop() if "Flaky." in call.prompt else 5):
        shown = repo.run("calibrate", "--trials", 2, "--html", "page.html").stdout
        (flip,) = figures(repo, "--trials", 2, name="brand_voice")["stability"]["rows"]
    assert (flip["line"], sorted(flip["verdicts"])) == (2, ["fail", "pass"])
    assert "labels.jsonl:2 " in shown.partition("Flipped")[2]
    assert "Rows that flipped" in (repo.root / "page.html").read_text()
