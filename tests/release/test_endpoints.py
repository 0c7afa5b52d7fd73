"""An endpoint evaluator needs its connection, and schema 0.0.2 takes no mapping."""

import pytest

from support.release import writes


@pytest.fixture(autouse=True)
def endpoint(repo, emulator):
    repo.run("new", "mine", "--type", "endpoint")


def test_it_is_not_published_without_its_connection(repo, emulator):
    emulator.faults.connections = {"another"}
    for command in ("plan", "publish"):
        ran = repo.run(command, status=1)
        assert "the connection `my-grader`" in ran.stdout + ran.stderr
    assert not writes(emulator)

    emulator.faults.connections = {"my-grader"}
    assert "1 published" in repo.run("publish").stdout


def test_a_mapping_that_the_service_would_ignore_is_refused(repo):
    repo.run("publish")
    repo.write("rows.jsonl", [{"query": "q", "response": "old", "better": "new"}])
    suite = 'dataset = "rows.jsonl"\n[criteria.mine]\nmapping.response = "{{item.%s}}"\n'
    repo.run("payload", repo.write("suite.toml", suite % "response"))
    repo.write("suite.toml", suite % "better")
    for command in ("payload", "run"):
        assert "suite.toml:3: E518" in repo.run(command, "suite.toml", status=2).stderr
