"""Labels as teams keep them: other column names, a row for each rater, and ordinary words."""

import json

import pytest

from support.calibration import echo, figures, rows, usual
from support.judge import ScriptedJudge

SHEET = "evaluators/echo/labels.csv"
BAR = "[calibration]\nmin_kappa = 0.6\n"


def sheet(repo, header, good, bad):
    lines = [f"good {n},1,{good}\nbad {n},0,{bad}" for n in range(10)]
    repo.write(SHEET, "\n".join([header, *lines, ""]))


def counts(found):
    return list(found["confusion"].values())[:4]


def test_columns_are_named_for_one_run_or_in_the_folder(repo):
    folder = echo(repo)
    sheet(repo, "Output,score,Ann,Bo,Cy", "pass,pass,fail", "fail,,no")
    said = repo.run("calibrate", status=2).stderr
    assert "no column `label`, only `Ann`, `Bo`, `Cy`, `Output`" in said
    assert "--column label=NAME" in said
    said = repo.run("calibrate", "--column", "label=Ann", status=2).stderr
    assert ("--column response=NAME" in said, "`Output`" in said, "[target]" in said) == (
        True,
        True,
        False,
    )
    named = ["--column", "response=output", "--column", "label=Ann,Bo", "--column", "label=Cy"]
    found = figures(repo, *named)
    assert (counts(found), found["raters"]["rows"], found["record"]) == ([10, 0, 0, 10], 20, None)
    assert "no column `Di`" in repo.run("calibrate", "--column", "label=Ann,Di", status=2).stderr
    columns = 'columns = { response = "Output", label = ["Ann", "Bo", "Cy"] }\n'
    echo(repo, settings=BAR + columns)
    assert (figures(repo)["kappa"], (folder / "calibration.json").exists()) == (1, True)
    repo.run("plan", "--env", "local")
    echo(repo, settings=BAR + 'columns = { response = "Output", label = "Cy" }\n')
    ran = repo.run("plan", "--env", "local", status=1)
    assert "is stale" in ran.stdout + ran.stderr


@pytest.mark.parametrize("given", [["label"], ["response=a", "response=b"]])
def test_a_column_option_that_names_no_single_column_is_refused(repo, given):
    echo(repo, usual())
    options = [word for each in given for word in ("--column", each)]
    assert "olumn" in repo.run("calibrate", *options, status=2).stderr


def test_a_nested_export_is_read_by_paths_and_its_labels_stay_hidden(repo):
    echo(repo)
    tasks = [
        {"data": {"text": f"a {n}", "score": n % 2}, "notes": [{"label": ["Fail", "Pass"][n % 2]}]}
        for n in range(20)
    ]
    repo.write("export.json", json.dumps(tasks))
    columns = ["response=data.text", "score=data.score", "label=notes[0].label"]
    options = [word for each in columns for word in ("--column", each)]
    assert counts(figures(repo, "--labels", "export.json", *options)) == [10, 0, 0, 10]
    refused = repo.run(
        "calibrate", "echo", "--labels", "export.json", "--column", "label=score", status=2
    )
    assert "its own answer key" in refused.stderr


def test_repeated_rows_are_raters_of_one_row_however_far_apart(repo):
    first = rows((1500, "pass", 1), (1500, "fail", 0), (2, "pass", 1))
    second = [each | {"label": "fail"} if n >= 3000 else each for n, each in enumerate(first)]
    export = [each | {"id": n, "rater": n // 3002} for n, each in enumerate(first + second)]
    echo(repo, export)
    found = figures(repo)
    assert (counts(found), found["tied"], found["repeated"]) == ([1500, 0, 0, 1500], 2, 3002)
    assert found["raters"]["agreement"] == 3000 / 3002
    assert "labels.jsonl:3003: E631" in repo.run("calibrate", "--by", "rater", status=2).stderr


def test_two_rows_repeated_meet_no_bar_and_other_questions_are_other_rows(repo):
    twice = rows((1, "pass", 1), (1, "fail", 0)) * 10
    echo(repo, twice, BAR)
    assert figures(repo, status=1)["labels_needed"] == {"pass": 9, "fail": 9}
    echo(repo, [each | {"query": str(n)} for n, each in enumerate(twice)])
    assert figures(repo)["kappa"] == 1


def test_ordinary_verdicts_are_read(repo):
    passes = ["Y", "Passed", "correct", "👍", "👍🏽", "thumbs_up", "Thumbs up", ":thumbsup:", "✔️"]
    fails = ["n", "FAILED", "Incorrect", "👎", "thumbs-down", "reject", "❌"]
    echo(repo, rows(*[(1, each, 1) for each in passes], *[(1, each, 0) for each in fails]))
    assert counts(figures(repo)) == [9, 0, 0, 7]


def test_one_and_zero_are_verdicts_for_a_pass_or_fail_built_in(repo, monkeypatch):
    monkeypatch.setenv("EVALREG_ENV", "local")
    repo.write("ours.csv", "query,response,label\nq,kind,1\nq,rude,0\n")
    with ScriptedJudge(monkeypatch, answer=1):
        repo.run("pin", "builtin.task_adherence", "builtin.prohibited_actions")
        found = figures(repo, "--labels", "ours.csv", name="builtin.task_adherence")
        assert counts(found) == [1, 0, 1, 0]
        repo.write("ours.csv", "query,response,tool_calls,label\nq,kind,[],1\n")
        harm = repo.run("calibrate", "builtin.prohibited_actions", "--labels", "ours.csv", status=2)
    assert "where 1 is harm" in harm.stderr
