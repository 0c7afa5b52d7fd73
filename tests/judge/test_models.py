"""The model behind a judge's name is part of the grader, wherever a score or a record is used."""

import json

import pytest

from evalreg import Workspace
from evalreg.emulator import models as emulated
from evalreg.grading.judge.models import model_in
from evalreg.kinds.judge_identity import JudgeIdentity
from support.judge import MODEL, SERVED, refusal
from support.repository import flat

LENIENT = "lenient-2027-06-01"
LABELS = [
    {"response": f"{word} {n}", "label": word == "kind"}
    for word in ("kind", "rude")
    for n in range(10)
]
SUITE = 'dataset = "rows.jsonl"\n[criteria.tone]\ngate = { max_regression = 0 }\n'


@pytest.fixture(autouse=True)
def tone(repo, judge, monkeypatch):
    monkeypatch.setenv("EVALREG_ENV", "local")
    judge.answer = lambda call: 1 if "rude" in call.prompt and call.model != LENIENT else 5
    repo.write("evaluators/tone/prompt.md", "Rate {{response}}")
    repo.write("evaluators/tone/schema.json", flat(["response"], response="string"))
    repo.write("evaluators/tone/evaluator.toml", "[calibration]\nmin_kappa = 0.6\n")
    repo.write("evaluators/tone/labels.jsonl", LABELS)
    repo.write("rows.jsonl", [{"id": n, "response": f"kind {n}"} for n in range(6)])
    repo.write("plain.toml", 'dataset = "rows.jsonl"\n[criteria.tone]\n')
    repo.write("s.toml", SUITE)


def said(ran):
    return " ".join((ran.stdout + ran.stderr).split())


def accepted(repo, *command):
    repo.run(*(command or ["score"]), "s.toml", status=None)
    repo.run("accept", "latest")


def test_after_a_swap_calibrate_asks_again_and_the_old_record_meets_no_bar(repo, judge):
    assert f"judge {MODEL}: {SERVED}" in repo.run("calibrate").stdout
    repo.run("publish")
    repo.run("verify")
    judge.models = [LENIENT]
    for command in ("plan", "publish", "verify"):
        assert f"was `{SERVED}`, and is now `{LENIENT}`" in said(repo.run(command, status=1))
    assert repo.run("verify", "--json", status=1).json["pins"][0]["state"] == "stale"
    found = repo.run("calibrate", "--json", status=1).json["evaluators"]["tone"]
    assert (found["kappa"], found["judge_models"]) == (0, [LENIENT])


@pytest.mark.parametrize("command", [["score"], ["run", "--publish"]])
def test_after_a_swap_a_run_does_not_compare_and_shows_no_kappa(repo, judge, command):
    repo.run("calibrate")
    accepted(repo, *command)
    repo.run(*command, "s.toml", "--html", "page.html")
    assert "kappa 1.00" in (repo.root / "page.html").read_text()
    judge.models = [LENIENT]
    shown = repo.run(command[0], "s.toml", "--html", "page.html", status=1)
    assert f"was `{SERVED}`, and is now `{LENIENT}`" in said(shown)
    assert "kappa 1.00" not in (repo.root / "page.html").read_text()


def test_an_open_workspace_sees_a_swap(repo, judge):
    repo.write("rows.jsonl", [{"response": "rude"}])
    with Workspace.open() as workspace:
        assert not workspace.score("plain.toml").passed
        judge.models = [LENIENT]
        assert workspace.score("plain.toml").criteria["tone"].judge_models == [LENIENT]


def test_several_models_under_one_name_are_all_recorded_and_nothing_flaps(repo, judge):
    judge.models = ["a", "b", "c"]
    judge.answer = lambda call: 1 if "rude" in call.prompt else {"a": 3, "b": 4, "c": 5}[call.model]
    repo.run("calibrate")
    accepted(repo)
    paid = len(judge.asked)
    for _ in range(4):
        tone = repo.run("score", "s.toml", "--json").json["criteria"]["tone"]
        assert sorted(tone["judge_models"]) == ["a", "b", "c"]
        assert not tone["calibration"]["differences"]
        repo.run("plan")
    assert len(judge.asked) == paid


def test_a_calibration_is_stale_once_a_model_that_it_hardly_met_takes_over(repo, judge):
    judge.models = [*["a"] * 7, LENIENT]
    repo.run("calibrate")
    repo.run("plan")
    judge.models = [LENIENT]
    assert "is now" in repo.run("plan", status=1).stderr


def test_one_score_from_a_model_that_joins_is_enough_to_part_a_run_from_its_records(repo, judge):
    def rolling_out(call):
        call.model = LENIENT if "rude" in call.prompt else SERVED
        return 5

    repo.run("calibrate")
    accepted(repo)
    judge.answer = rolling_out
    words = ["rude", *["kind"] * 5]
    repo.write("rows.jsonl", [{"id": n, "response": f"{x} new {n}"} for n, x in enumerate(words)])
    shown = said(repo.run("score", "s.toml", status=1))
    assert f"was `{SERVED}`, and is now `{SERVED}`, `{LENIENT}`" in shown
    assert "calibration:" in shown


def test_verify_warns_of_a_baseline_that_another_model_judged(repo, judge):
    repo.write("evaluators/tone/evaluator.toml", "")
    suite = repo.write("suites/s.toml", SUITE.replace("rows", "../rows"))
    repo.run("publish")
    for model in (SERVED, LENIENT):
        judge.models = [model]
        is_stale = "s.baseline.jsonl does not compare" in said(repo.run("verify"))
        assert is_stale == (model == LENIENT)
        repo.run("score", suite, status=1)
        repo.run("accept", "latest")
        assert "warning" not in said(repo.run("verify"))


def test_a_stale_calibration_is_not_shown_as_evidence(repo, judge):
    repo.run("calibrate")
    repo.run("publish")
    commands = ("show tone", "show tone --json", "catalog", "catalog --json", "pin tone")
    assert all("kappa 1.00" in said(repo.run(*each.split())) for each in commands)
    judge.models = [LENIENT]
    for shown in (said(repo.run(*each.split())) for each in commands):
        assert "kappa" not in shown
        assert "stale: the model of the judge" in shown


def test_a_dry_run_does_not_count_on_a_reply_that_names_no_model(repo, judge):
    repo.run("score", "plain.toml")
    for file in (repo.root / ".evalreg/judge").rglob("*.json"):
        file.write_text(json.dumps(json.loads(file.read_text())["text"]))
    counted = repo.run("score", "plain.toml", "--dry-run", "--json").json["judge"]
    paid = len(judge.asked)
    repo.run("score", "plain.toml")
    assert counted == {"calls": len(judge.asked) - paid, "cached": 0}


def test_with_no_bar_a_swap_stays_reported_until_the_new_model_is_calibrated(repo, judge):
    repo.write("evaluators/tone/evaluator.toml", "")
    repo.run("calibrate")
    repo.run("publish")
    assert "kappa 1.00" in repo.run("show", "tone").stdout
    judge.models = [LENIENT]
    assert "W710" in said(repo.run("publish"))
    repo.run("verify", status=1)
    repo.run("calibrate")
    repo.run("publish")
    assert "kappa 0.00" in repo.run("show", "tone").stdout
    repo.run("verify")


def test_a_router_that_shows_a_model_only_to_its_rows_keeps_their_scores(repo, judge):
    def routed(call):
        call.model = "large" if "kind" in call.prompt else "small"
        return scores.pop() if "kind" in call.prompt else 5

    scores, judge.answer = [3] * 6 + [5] * 6, routed
    accepted(repo)
    assert repo.run("score", "s.toml", "--json").json["criteria"]["tone"]["mean"] == 5


@pytest.mark.parametrize("fault", ["silent", "down"])
def test_a_model_that_cannot_be_known_is_said_once_and_the_name_decides(repo, judge, fault):
    accepted(repo)
    if fault == "silent":
        judge.models = []
    else:
        judge.answer = refusal(503)
    paid = len(judge.asked)
    assert said(repo.run("score", "s.toml")).count("is not known, so its name decides") == 1
    assert len(judge.asked) == paid


def test_records_that_name_no_model_go_by_the_name(repo, judge, monkeypatch):
    judge.models = []
    repo.run("calibrate")
    accepted(repo)
    judge.models = [SERVED]
    for command in (["score", "s.toml"], ["publish"], ["verify"]):
        assert said(repo.run(*command)).count("calibration of `tone` names no model") == 1
    assert "the baseline names no model" in said(repo.run("report", "latest"))
    monkeypatch.setenv("JUDGE_MODEL_DEPLOYMENT", "another")
    assert "and is now `another`" in said(repo.run("plan", status=1))


def test_in_a_project_the_deployment_says_which_model_judges(repo, judge, emulator, monkeypatch):
    def deploy(version):
        found = {"name": MODEL, "modelName": "scripted", "modelVersion": version}
        monkeypatch.setattr(emulated, "_deployment", lambda _: found)

    monkeypatch.delenv("EVALREG_ENV")
    emulator.agents[MODEL] = emulator.agents["support"] = "app.py:reply"
    emulator.faults.scores["tone"] = lambda _: 5
    repo.write("suites/live.toml", '[monitor]\nagent = "support"\n[criteria.tone]\n')
    deploy("2027-01-01")
    repo.run("calibrate")
    accepted(repo, "run", "--publish")
    repo.run("score", "s.toml")
    repo.run("deploy")
    repo.run("verify")
    deploy("2027-06-01")
    change = "was `scripted (2027-01-01)`, and is now `scripted (2027-06-01)`"
    assert change in said(repo.run("run", "s.toml", status=1))
    checked = repo.run("verify", "--json", status=1).json
    assert [each["state"] for each in checked["pins"] + checked["rules"]] == ["stale", "stale"]
    assert change in said(repo.run("monitor", "suites/live.toml", status=1))
    assert change in said(repo.run("deploy"))
    assert repo.run("verify", "--json", status=1).json["rules"][0]["state"] == "sound"
    repo.run("run", "plain.toml", "--no-wait", "--out", "sent", status=None)
    deploy("2027-09-01")
    assert "since the run was sent" in said(repo.run("run", "--attach", "sent", status=1))


def test_a_rule_of_code_alone_has_no_stake_in_the_judges_model(repo, judge):
    repo.evaluator("answered", settings="bundle = 2\n")
    repo.write("app.py", "def reply(messages):\n    return 'Yes.'\n")
    repo.write("evalreg.toml", '[emulator.agents]\nsupport = "app.py:reply"\n')
    repo.write("suites/live.toml", '[monitor]\nagent = "support"\n[criteria.answered]\n')
    repo.run("publish", "answered")
    repo.run("deploy")
    judge.models = [LENIENT]
    assert "warning" not in said(repo.run("verify"))
    repo.run("deploy", "--check")
    assert not judge.calls


def test_a_served_emulator_deploys_the_model_of_its_judge(repo, judge, monkeypatch):
    with Workspace.open() as workspace:
        served = workspace.serve()
        monkeypatch.delenv("EVALREG_ENV")
        monkeypatch.setenv("AZURE_AI_PROJECT_ENDPOINT", served.endpoint)
        monkeypatch.setenv("EVALREG_TOKEN", served.token)
        repo.run("calibrate")
        repo.run("publish")
        judge.models = [LENIENT, SERVED]
        for _ in range(3):
            repo.run("verify")
        judge.models = [LENIENT]
        assert LENIENT in said(repo.run("verify", status=1))


def test_another_models_figures_are_not_promoted(repo, judge, emulator):
    repo.write("evalreg.toml", f'[environments.prod]\nendpoint = "{emulator.endpoint}"\n')
    emulator.agents[MODEL] = "app.py:reply"
    repo.run("calibrate")
    repo.run("publish")
    refused = repo.run("promote", "--from", "local", "--env", "prod", status=1)
    assert f"and is now `{MODEL} (1)`" in said(refused)


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("gpt-4o (2024-08-06)", "gpt-4o-2024-08-06", True),
        ("gpt-4o (2024-08-06)", "gpt-4o-2024-11-20", False),
        ("gpt-4o (2024-08-06)", "gpt-4o-mini", False),
        ("Phi-4 (7)", "phi4", True),
        ("Phi-4 (7)", "Phi-4 (8)", False),
        ("model-router (2025-08-07)", "gpt-5-nano", True),
        ("claude-sonnet-4", "claude-sonnet-4-5", False),
    ],
)
def test_a_deployment_is_matched_with_the_model_that_replies_name(one, other, is_same):
    one, other = JudgeIdentity("j", [one]), JudgeIdentity("j", [other])
    assert (one.change_from(other) is None) == (other.change_from(one) is None) == is_same


def test_a_models_name_holds_no_path_and_fits_a_stamp(repo, judge):
    assert model_in({"model": "/home/ann/models/small.gguf"}) == "small.gguf"
    assert model_in({"model": "meta/llama\x1b-3"}) == "meta/llama-3"
    judge.models = [f"{n}-{'x' * 500}" for n in range(5)]
    repo.run("calibrate")
    repo.run("publish")
    repo.run("verify")
    record = json.loads((repo.root / "evaluators/tone/calibration.json").read_text())
    assert len(record["judge_models"]) == 5
