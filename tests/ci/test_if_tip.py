"""`publish --if-tip` keeps a rerun of an old job from acting as a revert."""

import pytest

from support.release import pins


@pytest.fixture
def tracked(repo, emulator):
    repo.evaluator("tone")
    repo.git("init")
    repo.git("add", ".")
    repo.git("commit", "-m", "First")
    return repo


def test_only_the_tip_publishes_and_later_steps_are_told(tracked, emulator, monkeypatch):
    monkeypatch.setenv("TF_BUILD", "True")
    tracked.git("commit", "--allow-empty", "-m", "Second")
    tracked.git("switch", "--detach", "HEAD~1")

    old = tracked.run("publish", "--if-tip", "main")

    assert old.stdout == "Nothing published: HEAD is not the tip of main\n"
    assert "##vso[task.setvariable variable=tip;isOutput=true]false" in old.stderr
    assert not emulator.requests
    tracked.git("switch", "main")
    assert "isOutput=true]true" in tracked.run("publish", "--if-tip", "main").stderr
    assert pins(tracked) == {"tone": "1"}


def test_a_remote_that_does_not_answer_publishes_nothing(tracked, emulator, tmp_path):
    tracked.git("remote", "add", "origin", tmp_path / "missing.git")
    tracked.git("update-ref", "refs/remotes/origin/main", "HEAD")

    assert (
        "persist-credentials" in tracked.run("publish", "--if-tip", "origin/main", status=2).stderr
    )
    assert "git knows no commit" in tracked.run("publish", "--if-tip", "", status=2).stderr
    assert not emulator.requests
