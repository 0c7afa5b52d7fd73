import pytest

from support.release import Portal, two_projects


@pytest.fixture
def portal(emulator):
    return Portal(emulator)


@pytest.fixture
def projects(repo, tmp_path, monkeypatch):
    """The portals of `staging` and `prod`."""
    with two_projects(repo, tmp_path, monkeypatch) as both:
        yield both
