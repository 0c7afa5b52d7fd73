import pytest

from evalreg import Workspace
from evalreg.calls import backoff
from support.judge import ScriptedJudge


@pytest.fixture
def judge(monkeypatch):
    monkeypatch.setattr(backoff, "FIRST_DELAY", 0.0001)
    with ScriptedJudge(monkeypatch) as server:
        yield server


@pytest.fixture
def workspace(repo, judge):
    with Workspace.open(repo.root) as opened:
        yield opened
