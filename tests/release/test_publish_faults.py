"""Never a duplicate, an overwrite or a wrong pin, whatever the service does."""

import _thread
import threading
import time
from dataclasses import replace

import pytest

from evalreg import ServiceError, Workspace
from evalreg.calls import pool
from evalreg.emulator import echo
from evalreg.foundation.listener import Listener
from evalreg.foundry.catalog import Catalog
from support.release import actions, code, fresh_machine, lag, lockfile, pins, writes

FOR_EVER = 1000


@pytest.mark.parametrize("after_commit", [True, False])
@pytest.mark.parametrize("outcome", [500, 504, "drop", "timeout"])
def test_a_write_of_unknown_outcome_makes_one_version(
    repo, portal, emulator, outcome, after_commit
):
    lag(emulator)
    repo.evaluator("tone")
    fault = emulator.faults.fail("POST", "versions", outcome, after_commit=after_commit)

    assert actions(repo.run("publish", "--json")) == {"tone": "create"}

    assert fault.hits == 1
    assert len(writes(emulator)) == (1 if after_commit else 2)
    assert (portal.numbers("tone"), pins(repo)) == (["1"], {"tone": "1"})


def test_the_lag_is_waited_out_from_the_failed_write_and_not_from_the_start(repo, emulator):
    repo.evaluator("tone", code(0.1))
    repo.run("publish")
    faults = emulator.faults
    faults.read_lag, faults.listing_lag, faults.overwrite_window = 0.1, 0.1, 0.3
    faults.fail("POST", "versions", 500, after_commit=True)
    repo.evaluator("tone", code(0.2))

    repo.run("publish")

    assert (len(writes(emulator)), emulator.overwritten, pins(repo)) == (2, [], {"tone": "2"})


def test_a_429_is_sent_again(repo, portal, emulator):
    repo.evaluator("tone")
    fault = emulator.faults.fail("POST", "versions", 429, times=2, retry_after=0)
    repo.run("publish")
    assert (fault.hits, portal.numbers("tone")) == (2, ["1"])


@pytest.mark.parametrize(
    ("path", "status"),
    [("continuationToken", 404), ("continuationToken", 500), ("versions/2", 403), ("/2", 503)],
)
def test_a_failed_read_never_means_absent(repo, emulator, path, status):
    for name in ("a", "b"):
        repo.evaluator(name)
    repo.run("publish")
    repo.evaluator("b", code(0.5))
    emulator.requests.clear()
    emulator.faults.largest_page = 1
    emulator.faults.fail("GET", path, status, times=None)

    repo.run("publish", status=2)

    assert writes(emulator) == []


@pytest.mark.parametrize("skew", [0, 3600, -3600])
def test_publishes_straight_after_each_other_overwrite_nothing(repo, portal, emulator, skew):
    emulator.faults.clock_skew = skew
    lag(emulator)
    emulator.faults.listing_lag = FOR_EVER
    for score in (0.1, 0.2, 0.2):
        repo.evaluator("tone", code(score))
        lockfile(repo).unlink(missing_ok=True)
        fresh_machine(repo)
        repo.run("publish")

    assert emulator.overwritten == []
    assert (portal.numbers("tone"), pins(repo)) == (["1", "2"], {"tone": "2"})


@pytest.mark.parametrize("remembered_by", ["lockfile", "journal"])
def test_a_revert_is_published_while_the_listing_still_shows_it(repo, emulator, remembered_by):
    repo.evaluator("tone", code(0.1))
    repo.run("publish")
    first = lockfile(repo).read_bytes()
    emulator.faults.clock_skew, emulator.faults.listing_lag = 2 * FOR_EVER, FOR_EVER
    repo.evaluator("tone", code(0.2))
    repo.run("publish")
    repo.evaluator("tone", code(0.1))
    if remembered_by == "lockfile":
        fresh_machine(repo)
    else:
        lockfile(repo).write_bytes(first)

    repo.run("publish")

    assert pins(repo) == {"tone": "3"}


@pytest.mark.parametrize("killed_while_sending", [0.1, 0.3])
def test_a_write_that_no_read_shows_yet_is_waited_for(repo, portal, emulator, killed_while_sending):
    repo.evaluator("tone", code(0.1))
    repo.run("publish")
    stale = lockfile(repo).read_bytes()
    repo.evaluator("tone", code(0.2))
    repo.run("publish")
    repo.evaluator("tone", code(killed_while_sending))
    repo.run("publish")
    # Another machine wrote version 3 a moment ago, and left neither a pin nor a note here.
    third = portal.versions("tone")[2]
    portal.delete("tone", "3")
    lockfile(repo).write_bytes(stale)
    fresh_machine(repo)
    emulator.faults.clock_skew = FOR_EVER
    emulator.faults.read_lag = emulator.faults.listing_lag = 0.2
    portal.create("tone", body=third.definition.body, metadata=third.metadata)

    assert actions(repo.run("publish", "--json")) == {"tone": "re-pin"}
    assert portal.numbers("tone") == ["1", "2", "3"]


def test_a_deleted_number_is_used_again(repo, portal):
    for score in (0.1, 0.2):
        repo.evaluator("tone", code(score))
        repo.run("publish")
    portal.delete("tone", "2")
    repo.evaluator("tone", code(0.3))

    repo.run("publish")

    assert pins(repo) == {"tone": "2"}
    repo.run("verify")


def test_a_version_that_is_listed_but_deleted_is_not_pinned(repo, portal, monkeypatch):
    for score in (0.1, 0.2, 0.3):
        repo.evaluator("tone", code(score))
        repo.run("publish")
    stale = {"tone": portal.versions("tone")[-1]}
    portal.delete("tone", "3")
    portal.delete("tone", "1")
    lockfile(repo).unlink()
    fresh_machine(repo)
    newest = Catalog.newest
    monkeypatch.setattr(Catalog, "newest", lambda catalog: newest(catalog) | stale)

    assert actions(repo.run("publish", "--json")) == {"tone": "create"}
    assert portal.numbers("tone") == ["2", "3"]


def test_a_failure_keeps_the_other_pins_and_a_rerun_finishes(repo, portal, emulator):
    for name in ("a", "b", "c"):
        repo.evaluator(name)
    emulator.faults.fail("POST", "/b/", 503, times=None)

    ran = repo.run("publish", "--json", status=2)

    assert pins(repo) == {"a": "1", "c": "1"}
    assert [each["name"] for each in ran.json["remaining"]] == ["b"]
    assert "Pinned: 2 evaluators. Not done: `b`." in ran.stderr
    emulator.faults.scripted.clear()
    repo.run("publish")
    assert [portal.numbers(name) for name in "abc"] == [["1"]] * 3


def test_a_403_is_one_message_and_stops_the_rest(repo, emulator, monkeypatch):
    monkeypatch.setattr(pool, "WORKERS", 1)
    for name in ("a", "b", "c"):
        repo.evaluator(name)
    emulator.faults.fail("POST", "versions", 403, times=None)

    ran = repo.run("publish", status=2)

    assert (ran.stderr.count("error:"), ran.stderr.count("hint:")) == (1, 1)
    assert "1 failed, 2 not tried" in ran.stdout
    with Workspace.open() as workspace, pytest.raises(ServiceError) as raised:
        workspace.publish()
    assert raised.value.status == 403


def test_ctrl_c_keeps_the_pins_that_succeeded(repo, emulator):
    repo.evaluator("slow", code(0.1))
    repo.run("publish")
    emulator.faults.overwrite_window = FOR_EVER
    repo.evaluator("slow", code(0.2))
    repo.evaluator("quick")
    notes, waiting = [], threading.Event()

    class Interrupting(Listener):
        def note(self, message):
            notes.append(message)
            waiting.set()

        def progress(self, task, done, total):
            assert waiting.wait(10)
            _thread.interrupt_main()

    with Workspace.open(listener=Interrupting()) as workspace, pytest.raises(KeyboardInterrupt):
        workspace.publish()

    assert pins(repo) == {"quick": "1", "slow": "1"}
    assert "could still overwrite version 1" in notes[0]
    assert notes[1] == "Pinned: 1 evaluator. Not done: `slow`. A rerun finishes the job."


def test_ctrl_c_ends_the_wait_that_a_429_asked_for(repo, emulator):
    repo.evaluator("quick")
    repo.evaluator("throttled")
    throttle = emulator.faults.fail("POST", "throttled", 429, retry_after=20)

    class Interrupting(Listener):
        def progress(self, task, done, total):
            while not throttle.hits:
                time.sleep(0.01)
            raise KeyboardInterrupt

    with Workspace.open(listener=Interrupting()) as workspace, pytest.raises(KeyboardInterrupt):
        workspace.publish()

    assert (pins(repo), len(writes(emulator))) == ({"quick": "1"}, 2)


def test_content_that_the_service_alters_is_neither_pinned_nor_sent_again(
    repo, portal, monkeypatch
):
    faithful = echo.content

    def trimming(*args, **kwargs):
        content = faithful(*args, **kwargs)
        content["definition"]["code_text"] = content["definition"]["code_text"].strip()
        return content

    monkeypatch.setattr(echo, "content", trimming)
    repo.evaluator("tone")

    assert "stored `tone` version 1 with other content" in repo.run("publish", status=2).stderr
    fresh_machine(repo)
    assert "the service has altered it" in repo.run("publish", status=1).stderr
    assert portal.numbers("tone") == ["1"]
    assert not lockfile(repo).exists()
    assert "grade.py" in repo.run("plan", status=1).stdout


def before_create(monkeypatch, meddle):
    """Let someone else act between our last look and our write."""
    create = Catalog.create

    def raced(catalog, definition, metadata):
        monkeypatch.setattr(Catalog, "create", create)
        return meddle(lambda: create(catalog, definition, metadata))

    monkeypatch.setattr(Catalog, "create", raced)


def test_a_number_that_did_not_rise_is_not_pinned(repo, emulator, monkeypatch):
    repo.evaluator("tone", code(0.1))
    repo.run("publish")
    repo.evaluator("tone", code(0.2))

    def widen_the_window(send):
        emulator.faults.overwrite_window = FOR_EVER
        return send()

    before_create(monkeypatch, widen_the_window)

    assert "may have overwritten" in repo.run("publish", status=2).stderr
    assert "changed" in repo.run("verify", status=1).stdout


@pytest.mark.parametrize("state", ["holds other content", "cannot be read back"])
def test_a_version_that_does_not_read_back_is_not_pinned(repo, portal, monkeypatch, state):
    def replace_it(send):
        created = send()
        portal.delete("tone", "1")
        if state == "holds other content":
            portal.create("tone")
        return created

    repo.evaluator("tone")
    before_create(monkeypatch, replace_it)

    assert state in repo.run("publish", status=2).stderr
    assert not lockfile(repo).exists()


def test_it_looks_again_after_waiting_and_gives_way(repo, portal, emulator, monkeypatch):
    repo.evaluator("tone", code(0.1))
    repo.run("publish")
    repo.evaluator("tone", code(0.2))
    emulator.faults.overwrite_window = FOR_EVER

    def someone_publishes(_crew, seconds=0):
        if seconds > 1:
            emulator.faults.clock_skew += 2 * FOR_EVER
            portal.create("tone")

    monkeypatch.setattr(pool.Pool, "pause", someone_publishes)

    assert actions(repo.run("publish", "--json", status=1)) == {"tone": "conflict"}
    assert "someone else keeps publishing" in repo.run("publish", "--take-over", status=2).stderr
    assert emulator.overwritten == []


def test_a_version_of_unknown_age_gets_the_whole_window(repo, emulator, monkeypatch):
    lag(emulator)
    get = Catalog.get

    def undated(*args):
        return (found := get(*args)) and replace(found, created_at=None)

    monkeypatch.setattr(Catalog, "get", undated)
    for score in (0.1, 0.2):
        repo.evaluator("tone", code(score))
        repo.run("publish")

    assert (emulator.overwritten, pins(repo)) == ([], {"tone": "2"})


def test_a_torn_note_is_an_unanswered_write(repo, emulator):
    repo.evaluator("tone")
    repo.run("publish")
    (note,) = repo.root.glob(".evalreg/journal/*/*")
    note.write_text('{"vers')
    emulator.requests.clear()

    assert actions(repo.run("publish", "--json")) == {"tone": "unchanged"}
    assert ("GET", "/evaluators/tone/versions/2") in emulator.requests
    assert not note.exists()
