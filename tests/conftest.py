"""Fixtures for every test: a clean environment, no network, a repository and the command."""

import gc
import logging
import os
import signal
import socket

import pytest
from hypothesis import HealthCheck, settings

from evalreg.foundation.endpoints import is_loopback
from support.repository import SHARED, Repository

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
# A shell's background job ignores SIGINT, and the tests of Ctrl-C would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)

SETTINGS = (
    "AZURE_", "FOUNDRY_", "EVALREG_", "JUDGE_", "OPENAI_", "GITHUB_", "TF_BUILD", "BUILD_",
    "SYSTEM_", "NO_COLOR", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
)  # fmt: skip


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Many tests wait for a server or a process, so one more worker keeps the cores busy."""
    return (os.cpu_count() or 1) + 1


def pytest_collection_finish():
    # The SDK, pandas and the tests themselves are a million objects that no collection can free.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def offline(request, monkeypatch):
    """Keep the machine's settings out, and fail any test that reaches for Azure or the network."""
    if request.node.get_closest_marker("live"):
        return
    for name in list(os.environ):
        if name == "CI" or name.upper().startswith(SETTINGS):
            monkeypatch.delenv(name)
    monkeypatch.setattr(logging.getLogger("evalreg"), "handlers", [])
    monkeypatch.setenv("COLUMNS", "100")
    # On a busy machine, a mock may be slow to refuse.
    monkeypatch.setattr("evalreg.calls.refusals.SECONDS", 30)
    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        name = host.decode() if isinstance(host, bytes) else host
        if name and not is_loopback(f"//[{name}]" if ":" in name else f"//{name}"):
            pytest.fail(f"the test tried to reach {name}")
        return resolve(host, *args, **kwargs)

    def no_token(*args, **kwargs):
        pytest.fail("the test asked for a real Azure credential")

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    monkeypatch.setattr("azure.identity.DefaultAzureCredential.__init__", no_token)


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """An empty repository, which is the current folder."""
    root = tmp_path / "repo"
    (root / "evaluators").mkdir(parents=True)
    monkeypatch.chdir(root)
    return Repository(root)


@pytest.fixture
def shared():
    """The folder beside the checkout with Microsoft's recordings and datasets."""
    if not (SHARED / "recordings").is_dir():
        pytest.skip("../shared, with the recordings and sample datasets, is not here")
    return SHARED


@pytest.fixture
def emulator(repo, tmp_path, monkeypatch):
    """A running emulator that is the repository's project. Its `faults` can be switched on."""
    from evalreg.emulator.server import Emulator

    with Emulator(tmp_path / "emulator", root=repo.root) as running:
        monkeypatch.setenv("AZURE_AI_PROJECT_ENDPOINT", running.endpoint)
        monkeypatch.setenv("EVALREG_TOKEN", running.token)
        yield running
