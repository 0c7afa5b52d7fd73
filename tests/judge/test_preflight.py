"""The judge is checked before a target is paid."""

import threading

import pytest

from evalreg import Workspace
from evalreg.context import Context
from support.judge import refusal

COMMANDS = [["score"], ["run", "--env", "local", "--publish"]]


@pytest.fixture(autouse=True)
def suite(repo):
    repo.copy("evaluators/brand_voice")
    repo.write("app.py", "def reply(messages):\n    open('called', 'w').close()\n    return 'Hi.'")
    repo.write("rows.jsonl", [{"query": "Hi?"}])
    repo.write(
        "s.toml",
        'dataset = "rows.jsonl"\n[target]\ncallable = "app.py:reply"\n[criteria.brand_voice]',
    )


@pytest.mark.parametrize(
    ("command", "answer", "message"),
    [
        (COMMANDS[0], refusal(401), "refused access"),
        (COMMANDS[0], refusal(404, code="DeploymentNotFound"), "name of the deployment"),
        (COMMANDS[0], refusal(400, code="unknown_model"), "name of the deployment"),
        (COMMANDS[0], refusal(400, "Not a chat model."), "refuses every request"),
        (COMMANDS[0], refusal(503), "keeps failing"),
        (COMMANDS[1], refusal(401), "refused access"),
    ],
)
def test_a_judge_that_cannot_work_costs_no_answer(repo, judge, command, answer, message):
    judge.answer = answer
    assert message in repo.run(*command, "s.toml", status=2).stderr
    assert not (repo.root / "called").exists()


def test_a_model_that_refuses_the_checks_parameters_still_judges(repo, judge):
    judge.script = [refusal(400, "The output limit is below 16"), 5]
    repo.run("score", "s.toml")
    assert len(judge.calls) == 3


def test_run_looks_for_the_deployment_in_the_project(repo, emulator, monkeypatch):
    monkeypatch.setattr(Context, "is_emulated", False)
    monkeypatch.setenv("JUDGE_MODEL_DEPLOYMENT", "gpt-4o-mimi")
    emulator.agents["gpt-4o-mini"] = "app.py:reply"
    assert "did you mean `gpt-4o-mini`?" in repo.run("run", "s.toml", "--publish", status=2).stderr
    assert not (repo.root / "called").exists()


def test_the_target_does_not_wait_for_the_checks_verdict(repo, judge, monkeypatch):
    monkeypatch.setattr("evalreg.calls.refusals.SECONDS", 0)
    called = threading.Event()

    def reply(messages):
        called.set()
        return "Hi."

    was_called_first = []
    judge.answer = lambda call: was_called_first.append(called.wait(10)) or 5
    Workspace.open(repo.root).score("s.toml", target=reply).check()
    assert set(was_called_first) == {True}
