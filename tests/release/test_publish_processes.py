"""Publishers that are killed, and publishers that race."""

import itertools
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from evalreg import EvalregError, Lock, Workspace
from evalreg.foundry.catalog import Catalog
from support.release import code, fresh_machine, lag, lockfile, pins
from support.repository import Repository

# Loads the SDK once, and forks a publisher for each line. It kills itself with SIGKILL at the
# given call of anything that sends a request or changes a file.
KILLER = """
import itertools, os, signal, sys
import azure.ai.projects, evalreg.foundry.project, evalreg.release.publishing, filelock
from evalreg import Workspace
from evalreg.foundry.catalog import Catalog
from evalreg.release.journal import Journal

def deadly(owner, name, points):
    function = getattr(owner, name)
    def wrapped(*args, **kwargs):
        if not next(points): os.kill(os.getpid(), signal.SIGKILL)
        result = function(*args, **kwargs)
        if not next(points): os.kill(os.getpid(), signal.SIGKILL)
        return result
    setattr(owner, name, wrapped)

for line in sys.stdin:
    if not os.fork():
        points = itertools.count(int(line), -1)
        for owner, name in [(Catalog, "create"), (Journal, "write"), (os, "replace")]:
            deadly(owner, name, points)
        Workspace.open().publish()
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it forks with the SDK loaded")
def test_a_kill_at_any_point_leaves_a_lockfile_and_no_duplicate(repo, portal, emulator):
    repo.evaluator("tone", code(0))
    repo.run("publish")
    lag(emulator, window=0.07)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLER], cwd=repo.root, **pipes) as killer:
        for point in itertools.count():
            repo.evaluator("tone", code((point + 1) / 100))
            print(point, file=killer.stdin, flush=True)
            status = int(killer.stdout.readline())
            assert Lock.load(lockfile(repo)).pin("tone")
            if point % 2:
                fresh_machine(repo)
            repo.run("publish")
            assert pins(repo) == {"tone": str(point + 2)}
            if status != -9:
                break

    assert (status, point) == (0, 10)
    assert len(portal.versions("tone")) == point + 2
    assert emulator.overwritten == []


def publish_from(root):
    with Workspace.open(root) as workspace:
        try:
            return workspace.publish().ok
        except EvalregError:
            return False


def test_two_publishers_of_one_checkout_take_turns(repo, portal, emulator):
    emulator.faults.latency = 0.01
    repo.evaluator("tone")
    with ThreadPoolExecutor() as pool:
        assert all(pool.map(publish_from, [repo.root] * 2))
    assert portal.numbers("tone") == ["1"]


@pytest.mark.parametrize("first_reads_back", [True, False])
def test_verify_sees_the_pin_that_a_race_made_wrong(
    repo, portal, emulator, tmp_path, monkeypatch, first_reads_back
):
    lag(emulator, window=0.3)
    first, second = repo, Repository(tmp_path / "second")
    first.evaluator("tone", code(0.1))
    second.evaluator("tone", code(0.2))
    both_looked, may_send, overwritten = threading.Barrier(2), threading.Event(), threading.Event()
    create = Catalog.create

    def racing(catalog, definition, metadata):
        both_looked.wait(10)
        if "0.2 if" in definition.body["code_text"]:
            may_send.wait(10)
            created = create(catalog, definition, metadata)
            overwritten.set()
            return created
        created = create(catalog, definition, metadata)
        if not first_reads_back:
            may_send.set()
            overwritten.wait(10)
        return created

    with monkeypatch.context() as patch, ThreadPoolExecutor() as pool:
        patch.setattr(Catalog, "create", racing)
        later = pool.submit(publish_from, second.root)
        assert publish_from(first.root) == first_reads_back
        # However slow this machine is, the second write falls inside the window.
        emulator.faults.overwrite_window = 1000
        may_send.set()
        assert later.result()

    assert emulator.overwritten == [("tone", "1")]
    second.run("verify")
    if first_reads_back:
        assert "changed" in first.run("verify", status=1).stdout
    else:
        assert not lockfile(first).exists()
