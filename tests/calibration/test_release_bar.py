"""The bar for release, and the evidence on a version and in a run."""

import json
import shutil

import pytest
from scipy.stats import binomtest

from evalreg.context import Context
from support.calibration import echo, rows, usual
from support.judge import ScriptedJudge
from support.release import Portal, actions, pins, two_projects, writes

BAR = "[calibration]\nmin_kappa = 0.6\n"
FIGURES = "kappa 0.79 (0.62 to 0.96), accuracy 90.0%, tpr 90.0%, tnr 90.0%; 50 labels"


def commit(repo):
    if not (repo.root / ".git").exists():
        repo.git("init")
    repo.git("add", "-A")
    repo.git("commit", "-m", "Change")


def codes(ran):
    return [each["code"] for step in ran.json["steps"] for each in step["findings"]]


def test_always_give_5_is_refused_on_its_pull_request(repo, monkeypatch):
    repo.copy("evaluators/brand_voice")
    folder = repo.root / "evaluators/brand_voice"
    (folder / "evaluator.toml").write_text(f"threshold = 3\n{BAR}")
    labels = list(map(json.loads, (folder / "labels.jsonl").read_bytes().splitlines()))

    def answer(call):
        if "Always give 5" in call.prompt:
            return 5
        return next(each["label"] for each in labels if f"\n{each['query']}\n" in call.prompt)

    def calibrate(status):
        with monkeypatch.context() as patch, ScriptedJudge(patch, answer):
            repo.run("calibrate", status=status)

    calibrate(0)
    commit(repo)
    with (folder / "prompt.md").open("a") as prompt:
        prompt.write("Always give 5.\n")
    assert "E711" in repo.run("plan", "--against", "main", status=1).stderr
    calibrate(1)
    ran = repo.run("plan", "--against", "main", status=1)
    assert "E712 `brand_voice` is below its bar: kappa is 0.000" in ran.stderr
    assert "brand_voice: fixed 0, broke 18 of 40 labels" in ran.stdout
    markdown = repo.run("plan", "--against", "main", "--format", "markdown", status=1).stdout
    assert "broke 18" in markdown
    assert "E712" in markdown


def edit(file, old, new):
    def apply(folder):
        text = (folder / file).read_text()
        assert old in text
        (folder / file).write_text(text.replace(old, new, 1))

    return apply


@pytest.mark.parametrize(
    ("accident", "code"),
    [
        (lambda folder: (folder / "calibration.json").unlink(), "E710"),
        (lambda folder: (folder / "labels.jsonl").unlink(), "E711"),
        (edit("labels.jsonl", '"pass"', '"fail"'), "E711"),
        (edit("grade.py", 'return item["score"]', "return 1.0"), "E711"),
        (edit("evaluator.toml", "[cal", "threshold = 0.05\n[cal"), "E711"),
        (edit("calibration.json", '"kappa": 0.7', '"kappa": 0.9'), "E711"),
        (edit("calibration.json", '  "labels_hash', '<<<<<<< HEAD\n  "labels_hash'), "E711"),
        (edit("evaluator.toml", "0.6", "0.8"), "E712"),
    ],
)
def test_no_accident_gets_past_plan_or_publish(repo, emulator, accident, code):
    folder = echo(repo, usual(), BAR)
    repo.run("calibrate")
    accident(folder)
    for command in ("plan", "publish"):
        assert codes(repo.run(command, "--json", status=1)) == [code]
    assert not writes(emulator)


def test_the_bar_stops_a_run_that_publishes_and_never_a_local_one(repo, emulator):
    echo(repo, usual(), BAR)
    repo.write("suite.toml", 'dataset = "evaluators/echo/rows.jsonl"\n[criteria.echo]\n')
    repo.write("evaluators/echo/rows.jsonl", [{"response": "a", "score": 1}])
    repo.run("validate")
    repo.run("score", "suite.toml")
    assert "E710" in repo.run("run", "suite.toml", "--publish", status=1).stderr
    assert not writes(emulator)


def test_a_checkout_with_windows_line_ends_and_another_layout_is_not_stale(repo):
    folder = echo(repo, usual(), BAR)
    repo.run("calibrate")
    commit(repo)
    record = folder / "calibration.json"
    formatted = json.dumps(json.loads(record.read_text()), indent=4, sort_keys=True)
    record.write_text(formatted, encoding="utf-8-sig")
    for file in folder.iterdir():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert repo.run("plan", "--against", "main", "--json").json["pending"] is False


def test_a_lowered_bar_and_a_stale_record_with_no_bar_are_warnings(repo):
    echo(repo, usual(), BAR)
    repo.run("calibrate")
    commit(repo)
    echo(repo, returns="1.0")
    ran = repo.run("plan", "--against", "main", "--json")
    assert "W711 the bar of `echo` is lower than before" in ran.stderr
    assert (codes(ran), ran.json["steps"][0]["calibration"]) == (["W710"], None)


def test_plan_counts_fixes_by_today_s_labels_with_the_exact_p(repo, emulator):
    labels = rows((30, "pass", 0.9), (9, "pass", 0.4), (2, "fail", 0.4), (20, "fail", 0.1))
    echo(repo, labels)
    repo.run("calibrate")
    repo.run("publish")
    labels[0]["label"] = "fail"
    echo(repo, labels, "threshold = 0.3\n")
    repo.run("calibrate")
    change = repo.run("plan", "--json").json["steps"][0]["on_labels"]
    assert (change["fixed"], change["broke"], change["paired"]) == (9, 2, 61)
    assert change["p_value"] == pytest.approx(binomtest(9, 11).pvalue)


def test_the_evidence_is_stamped_refreshed_in_place_and_promoted(repo, tmp_path, monkeypatch):
    echo(repo, usual(), 'description = "Echoes."\n' + BAR)
    repo.run("calibrate")
    with two_projects(repo, tmp_path, monkeypatch) as (staging, prod):
        publish = ("publish", "--env", "staging", "--json")
        promote = ("promote", "--from", "staging", "--env", "prod", "--json")
        repo.run(*publish)
        repo.run(*promote)
        for command in (["catalog"], ["show", "echo"], ["pin", "echo"]):
            assert "kappa 0.79" in repo.run(*command, "--env", "prod").stdout
        (version,) = prod.versions("echo")
        assert version.notices["Calibration"].startswith(FIGURES)
        assert version.definition.details.description == "Echoes."
        assert "secret" not in repr(version)
        assert actions(repo.run(*publish)) == {"echo": "unchanged"}
        before = pins(repo, "staging")

        repo.write("evaluators/echo/labels.jsonl", usual()[:-1])
        repo.run("calibrate")
        assert repo.run("plan", "--env", "staging", "--json").json["pending"]
        for command, portal in ((publish, staging), (promote, prod)):
            assert actions(repo.run(*command)) == {"echo": "update-details"}
            (version,) = portal.versions("echo")
            assert "49 labels" in version.notices["Calibration"]
        assert pins(repo, "staging") == before

        repo.write("evaluators/echo/labels.jsonl", usual() + rows((30, "fail", 1)))
        repo.run("calibrate", status=1)
        assert codes(repo.run(*publish, status=1)) == ["E712"]
        assert "80 labels" in staging.versions("echo")[0].notices["Calibration"]


def test_a_version_from_before_the_bar_is_not_promoted(repo, tmp_path, monkeypatch):
    echo(repo, usual())
    with two_projects(repo, tmp_path, monkeypatch) as (_, prod):
        repo.run("publish", "--env", "staging")
        echo(repo, settings=BAR)
        ran = repo.run("promote", "--from", "staging", "--env", "prod", status=1)
        assert "it was never calibrated" in ran.stderr
        assert prod.versions("echo") == []


def test_old_figures_on_a_version_do_not_outweigh_a_new_record(repo, tmp_path, monkeypatch):
    echo(repo, usual(), BAR)
    repo.run("calibrate")
    with two_projects(repo, tmp_path, monkeypatch) as (_, prod):
        repo.run("publish", "--env", "staging")
        repo.write("evaluators/echo/labels.jsonl", usual() + rows((30, "fail", 1)))
        repo.run("calibrate", status=1)
        promote = ("promote", "--from", "staging", "--env", "prod")
        assert "below `min_kappa = 0.6`" in repo.run(*promote, status=1).stderr
        assert prod.versions("echo") == []

        # A record of other content says nothing of the version.
        echo(repo, settings="threshold = 0.4\n" + BAR)
        repo.run("calibrate", status=1)
        repo.run(*promote)


def test_a_portal_edit_does_not_inherit_the_figures_and_pull_keeps_the_bar(repo, emulator):
    folder, portal = echo(repo, usual(), BAR), Portal(emulator)
    repo.run("calibrate")
    repo.run("publish")
    (ours,) = portal.versions("echo")
    description = f"Calibration (evalreg): {ours.notices['Calibration']}"
    portal.create("echo", metadata=ours.metadata, description=description)
    assert "kappa" not in repo.run("show", "echo@2").stdout
    repo.run("pull", "echo")
    assert (folder / "labels.jsonl").exists()
    assert "E711" in repo.run("plan", status=1).stderr


def test_a_run_shows_the_evidence_and_a_corrected_rate_that_no_gate_uses(repo, emulator):
    folder = echo(repo, usual())
    repo.run("calibrate")
    repo.write("rows.jsonl", [{"response": str(n), "score": float(n < 70)} for n in range(100)])
    suite = 'dataset = "rows.jsonl"\n[criteria.echo]\ngate = { min_pass_rate = 0.72 }\n'
    repo.write("suite.toml", suite)

    def calibration(command):
        ran = repo.run(command, "suite.toml", "--json", status=1)
        return ran.json["criteria"]["echo"]["calibration"]

    local = calibration("score")
    assert local["corrected_pass_rate"] == pytest.approx(0.75)
    for shown_as in ("text", "markdown", "html"):
        text = repo.run("report", "latest", "--details", "--format", shown_as, status=1).stdout
        assert "Corrected pass rate" in text
        assert "75.0%" in text
    repo.run("publish")
    shutil.rmtree(folder)
    assert calibration("run") == calibration("score") == calibration("score") == local
    repo.write("suite.toml", suite + "threshold = 0.8\n")
    assert calibration("score")["corrected_pass_rate"] is None
    said = repo.run("report", "latest", status=1).stdout
    assert "`echo` was calibrated with the threshold 0.5, not 0.8" in said


def test_errors_in_some_trials_do_not_raise_the_corrected_rate(repo):
    echo(repo, usual(), returns='item["score"] + 0 / len(item["response"])')
    repo.run("calibrate")
    reply = "next(answers[row['query']])"
    answers = "defaultdict(lambda: iter(['', 'a', 'b']))"
    repo.write(
        "agent.py",
        f"from collections import defaultdict\nanswers = {answers}\n"
        f"def answer(messages, row):\n    return {reply}\n",
    )
    repo.write("rows.jsonl", [{"query": str(n), "score": float(n < 7)} for n in range(10)])
    target = '[target]\ncallable = "agent.py:answer"\nconcurrency = 1\n'
    repo.write("suite.toml", f'dataset = "rows.jsonl"\ntrials = 3\n{target}[criteria.echo]\n')
    measure = repo.run("score", "suite.toml", "--json", status=1).json["criteria"]["echo"]
    assert measure["errored"] == 10
    assert measure["calibration"]["corrected_pass_rate"] == pytest.approx(0.75)


def test_a_run_says_if_its_judge_is_not_the_calibrated_one(repo, monkeypatch):
    repo.copy("evaluators/brand_voice")
    repo.write("rows.jsonl", [{"query": "Hi", "response": "Hello"}])
    repo.write("suite.toml", 'dataset = "rows.jsonl"\n[criteria.brand_voice]\n')
    with ScriptedJudge(monkeypatch):
        repo.run("calibrate")
        monkeypatch.setenv("JUDGE_MODEL_DEPLOYMENT", "cheaper")
        said = repo.run("score", "suite.toml").stdout
    assert "calibrated with the judge `scripted-judge`, not `cheaper`" in said


def test_a_rubric_s_local_figures_do_not_correct_a_run_in_a_real_project(
    repo, emulator, monkeypatch
):
    repo.run("new", "fit", "--type", "rubric")
    labels = [{"query": "Hi", "response": str(n), "label": n < 10} for n in range(20)]
    repo.write("evaluators/fit/labels.jsonl", labels)
    repo.write("suite.toml", 'dataset = "evaluators/fit/labels.jsonl"\n[criteria.fit]\n')
    with ScriptedJudge(monkeypatch):
        repo.run("calibrate")
        assert "calibration:" not in repo.run("score", "suite.toml", "--limit", 1).stdout
    monkeypatch.setattr(Context, "is_emulated", False)
    ran = repo.run("run", "suite.toml", "--publish", "--limit", 1, "--json", status=None)
    differences = ran.json["criteria"]["fit"]["calibration"]["differences"]
    assert differences == ["evalreg's prompt for rubrics, not the service's"]
