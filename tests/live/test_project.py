"""The live check: `pytest -m live` tries evalreg's assumptions on the configured project."""

import pytest

from evalreg import Workspace
from evalreg.foundation.config import Config
from live.probes import Probes
from support.repository import CHECKOUT


def probe(repo, agent=None):
    with Workspace.open(repo.root) as workspace:
        return list(Probes(repo, workspace, agent).points())


def broken(points):
    return [point.claim for point in points if point.holds is False]


@pytest.mark.live
def test_the_project_does_what_evalreg_assumes(request, repo, monkeypatch, capsys):
    if "live" not in request.config.getoption("markexpr"):
        pytest.skip("the live check writes to a project, so it runs only with `-m live`")
    config = Config.load(CHECKOUT)
    environment = config.environment()
    if environment.endpoint is None or environment.is_local:
        pytest.skip("set AZURE_AI_PROJECT_ENDPOINT, or EVALREG_ENV, to a project")
    if environment.promote_only:
        pytest.skip(f"`{environment.name}` takes content only by promotion")
    monkeypatch.delenv("EVALREG_ENV", raising=False)
    monkeypatch.setenv("AZURE_AI_PROJECT_ENDPOINT", environment.endpoint.value)
    if token := config.variable("EVALREG_TOKEN"):
        monkeypatch.setenv("EVALREG_TOKEN", token.value)
    agent = config.variable("EVALREG_LIVE_AGENT")

    points = probe(repo, agent and agent.value)

    with capsys.disabled():
        print("", environment.endpoint.value, *points, sep="\n")  # noqa: T201
    assert broken(points) == []


def test_the_emulator_passes_the_live_check_and_is_left_clean(repo, emulator):
    repo.write("agent.py", "def reply(messages):\n    return 'Hello'\n")
    emulator.agents["helper"] = "agent.py:reply"
    emulator.faults.connections = set()

    points = probe(repo, "helper")

    assert (len(points), broken(points), points[-2].seen) == (29, [], "scored 0.75")
    assert points[-1].seen.endswith("helper:1 str with 0 calls")
    with Workspace.open(repo.root) as workspace:
        project = workspace._context.project()
        assert (project.catalog.newest(), list(project.evals.list_evals())) == ({}, [])
        assert project.rules.list() == []
    assert sum(m == "DELETE" and "/datasets/" in path for m, path in emulator.requests) == 1


def test_the_live_check_reports_a_service_that_differs(repo, emulator):
    def zero_for_an_error(item):
        (result,) = item["results"]
        scored = {"score": result["score"] or 0, "status": None, "sample": None}
        return item | {"results": [result | scored]}

    emulator.faults.edit_item = zero_for_an_error
    emulator.faults.fail("PATCH", "/evaluators", 400)
    emulator.faults.provisioning_fails = True
    emulator.faults.connections = set()

    points = probe(repo)

    assert broken(points) == [
        "updating works",
        "the pinned bundle runs in the sandbox",
        "a row that raises is an error, not a 0",
        "scheduling works",
    ]
    assert "BROKEN  updating works: could not update version 1" in "\n".join(map(str, points))
