"""The generated workflows, played from a first merge to a consumer's upgrade."""

import sys

import pytest

from support.ci import Hub
from support.release import entries, lockfile, pins, two_projects, writes
from support.repository import Repository

NAME = "mentions_terms"
PUBLISH = "evalreg-publish.yml"
TO_STAGING = ("publish", "write-back-staging")
TO_PROD = ("promote", "write-back-prod")
STAGING_BRANCH, PROD_BRANCH = "evalreg/evaluators.staging", "evalreg/evaluators.prod"

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the workflows run on Linux")


def propose(repo, branch):
    repo.git("switch", "-c", branch)
    repo.git("commit", "--all", "-m", branch)
    repo.git("push", "origin", branch)
    return repo.git("rev-parse", "HEAD")


def succeeded(results):
    return set(results.values()) == {"success"}


def test_from_a_pull_request_to_a_consumer(repo, tmp_path, monkeypatch):
    repo.git("init")
    hub, consumer = Hub(tmp_path, repo, monkeypatch), Repository(tmp_path / "consumer")
    with two_projects(repo, tmp_path, monkeypatch) as (staging, prod):
        repo.run("init", "--ci", "github")
        repo.git("add", ".")
        repo.git("commit", "-m", "Start")
        repo.git("push", "origin", "main")

        # The first merge publishes, passes the gate and is promoted.
        first = hub.run(repo.git("rev-parse", "HEAD"))
        assert succeeded(first.workflow(PUBLISH)), first.log
        assert hub.open_branches() == [PROD_BRANCH, STAGING_BRANCH]

        # The write-backs start no loop.
        hub.merge(STAGING_BRANCH)
        staging.emulator.requests.clear()
        assert succeeded(hub.run(hub.merge(PROD_BRANCH)).workflow(PUBLISH, TO_STAGING))
        assert hub.open_branches() == []
        assert not [path for _, path in writes(staging.emulator) if "/evaluators" in path]

        consumer.write("evalreg.toml", (repo.root / "evalreg.toml").read_bytes())
        consumer.run("pin", "--from", lockfile(repo, "prod"), "--env", "prod")
        assert pins(consumer, "prod") == {NAME: "1"}

        # A pull request is checked without touching a project.
        grader = repo.root / "evaluators" / NAME / "grade.py"
        grader.write_text(grader.read_text() + "\n# Reviewed.\n")
        staging.emulator.requests.clear()
        check = hub.run(propose(repo, "change"), **{"github.base_ref": "main"})
        assert succeeded(check.workflow("evalreg-pull-request.yml")), check.log
        assert "+# Reviewed." in check.log
        assert not staging.emulator.requests

        # The second merge reaches prod, but its write-backs are left open.
        merged = hub.merge("change")
        second = hub.run(merged)
        assert succeeded(second.workflow(PUBLISH)), second.log
        assert "version 2 exists" in consumer.run("list", "--outdated", "--env", "prod").stdout
        consumer.run("pin", NAME, "--env", "prod")
        assert pins(consumer, "prod") == {NAME: "2"}

        # A revert is a rollback, though main's lockfile never heard of what it undoes.
        repo.git("revert", "--no-edit", "-m", "1", merged)
        repo.git("push", "origin", "main")
        third = hub.run(repo.git("rev-parse", "HEAD"))
        assert succeeded(third.workflow(PUBLISH)), third.log
        assert hub.open_branches() == [PROD_BRANCH, STAGING_BRANCH]

        # Rerunning the old jobs neither publishes nor promotes what was reverted.
        rerun = hub.run(merged).workflow(PUBLISH)
        assert list(rerun.values()) == ["success", "skipped", "skipped", "skipped"]
        assert second.workflow(PUBLISH, TO_PROD)["promote"] == "failure"
        for portal in (staging, prod):
            one, two, three = portal.versions(NAME)
            assert one.digest == three.digest != two.digest

        hub.merge(STAGING_BRANCH)
        nightly = hub.run(hub.merge(PROD_BRANCH), **{"matrix.project": "prod"})
        assert entries(repo, "prod") == entries(repo, "staging")
        assert pins(repo, "prod") == {NAME: "3"}
        assert succeeded(nightly.workflow("evalreg-verify.yml"))
        prod.delete(NAME, "3")
        assert not succeeded(nightly.workflow("evalreg-verify.yml"))
