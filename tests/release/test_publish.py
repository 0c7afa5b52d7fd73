"""Publishing converges: the newest version equals the folder, and nothing else is uploaded."""

import json
import shutil

import pytest

from evalreg import Workspace
from evalreg.calls.pool import Pool
from evalreg.catalog import stamp
from support.release import actions, code, entries, lockfile, pins, writes
from support.repository import nested


def forbid_waiting(monkeypatch):
    def sleep(seconds, _stop=None):
        assert seconds <= 0, "it waited"

    monkeypatch.setattr(Pool, "pause", lambda _, seconds=0: sleep(seconds))
    monkeypatch.setattr("evalreg.release.project_state.sleep", sleep)


def test_an_edit_and_its_revert_each_make_one_version(repo, portal):
    repo.evaluator("tone", code(1.0))
    repo.evaluator("other")
    assert "2 published; pins are in evaluators.lock.json" in repo.run("publish").stdout
    first = entries(repo)["tone"]["digest"]

    repo.evaluator("tone", code(0.5))
    assert actions(repo.run("publish", "--json")) == {"other": "unchanged", "tone": "create"}
    repo.evaluator("tone", code(1.0))
    repo.run("publish")

    assert pins(repo) == {"other": "1", "tone": "3"}
    assert entries(repo)["tone"]["digest"] == first
    assert (portal.numbers("tone"), portal.numbers("other")) == (["1", "2", "3"], ["1"])


def test_a_lost_lockfile_comes_back_with_no_upload(repo, emulator):
    repo.evaluator("tone")
    repo.run("publish")
    before = lockfile(repo).read_bytes()
    lockfile(repo).unlink()
    emulator.requests.clear()

    assert actions(repo.run("publish", "--json")) == {"tone": "re-pin"}
    assert lockfile(repo).read_bytes() == before
    assert writes(emulator) == []


def test_line_ends_a_bom_key_order_and_a_noisy_echo_upload_nothing(repo, emulator):
    emulator.faults.noisy_echo = True
    folder = repo.evaluator("tone", settings="threshold = 0.7")
    repo.run("publish")
    schema = dict(reversed(nested(response="string").items()))
    repo.write("evaluators/tone/schema.json", schema)
    for file in folder.iterdir():
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))

    assert actions(repo.run("publish", "--json")) == {"tone": "unchanged"}


def test_with_nothing_changed_it_reads_the_listing_alone(repo, emulator, monkeypatch):
    emulator.faults.largest_page = 2
    for index in range(5):
        repo.evaluator(f"e{index}")
    repo.run("publish")
    written = lockfile(repo).stat().st_ino
    emulator.requests.clear()
    forbid_waiting(monkeypatch)

    repo.run("publish")

    assert list(emulator.requests) == [("GET", "/evaluators")] * 3
    assert lockfile(repo).stat().st_ino == written


def test_with_nothing_changed_a_lagging_listing_causes_no_wait(repo, emulator, monkeypatch):
    emulator.faults.listing_lag = 1000
    repo.evaluator("tone")
    repo.run("publish")
    emulator.faults.clock_skew, emulator.faults.read_lag = 500, 100
    forbid_waiting(monkeypatch)

    assert actions(repo.run("publish", "--json")) == {"tone": "unchanged"}


def test_one_invalid_evaluator_uploads_nothing(repo, emulator):
    repo.evaluator("good")
    repo.evaluator("no_grade", "x = 1\n")
    repo.evaluator("no_syntax", "def grade(:\n")

    ran = repo.run("publish", status=1)

    assert "no_grade/grade.py" in ran.stderr
    assert "no_syntax/grade.py" in ran.stderr
    assert not emulator.requests


def test_it_keeps_other_pins_and_touches_no_name_without_a_folder(repo, portal):
    portal.create("theirs")
    repo.run("pin", "theirs")
    portal.create("theirs", code(0.75))
    removed = repo.evaluator("removed")
    repo.run("publish")
    shutil.rmtree(removed)
    repo.evaluator("tone")
    repo.evaluator("not_named")

    repo.run("publish", "tone")

    assert pins(repo) == {"removed": "1", "theirs": "1", "tone": "1"}
    assert portal.numbers("removed") == ["1"]


def test_details_are_patched_in_place(repo, portal):
    repo.evaluator("tone", settings='description = "Old"\ncategories = ["quality", "agents"]')
    repo.run("publish")
    before = lockfile(repo).read_bytes()
    repo.evaluator("tone", settings='description = "New"\ncategories = ["agents", "quality"]')

    assert "details updated" in repo.run("publish").stdout
    assert [each.definition.details.description for each in portal.versions("tone")] == ["New"]
    assert lockfile(repo).read_bytes() == before
    assert actions(repo.run("publish", "--json")) == {"tone": "unchanged"}


def test_a_republish_keeps_the_details_that_the_folder_does_not_set(repo, portal):
    portal.create("tone", display_name="Tone of voice", categories=("safety",))
    repo.evaluator("tone", settings='description = "Ours"')

    repo.run("publish", "--take-over")

    details = portal.versions("tone")[-1].definition.details
    assert vars(details) == {
        "display_name": "Tone of voice",
        "description": "Ours",
        "categories": ("safety",),
    }


def test_a_foreign_version_is_a_conflict_and_the_rest_is_published(repo, portal):
    repo.evaluator("tone")
    repo.run("publish")
    portal.create("tone")
    repo.evaluator("fine")

    ran = repo.run("publish", status=1)

    assert "`evalreg pull tone`" in ran.stderr
    assert "--take-over" in ran.stderr
    assert pins(repo) == {"fine": "1", "tone": "1"}
    repo.run("publish", "--take-over")
    assert pins(repo)["tone"] == "3"


def test_a_portal_edit_that_carries_our_stamp_is_still_a_conflict(repo, portal):
    repo.evaluator("tone")
    repo.run("publish")
    portal.create("tone", metadata=portal.versions("tone")[0].metadata)
    repo.evaluator("tone", code(0.5))

    assert actions(repo.run("publish", "--json", status=1)) == {"tone": "conflict"}


def test_a_lagging_write_back_is_no_conflict(repo, portal):
    repo.evaluator("tone", code(0.1))
    repo.run("publish")
    stale = lockfile(repo).read_bytes()
    repo.evaluator("tone", code(0.2))
    repo.run("publish")
    lockfile(repo).write_bytes(stale)
    repo.evaluator("tone", code(0.3))

    repo.run("publish")

    assert pins(repo) == {"tone": "3"}


def test_the_stamp_tells_another_repository_from_ours(repo, portal, monkeypatch):
    monkeypatch.setenv("GITHUB_RUN_ID", "7")
    monkeypatch.setenv("GITHUB_REPOSITORY", "acme/evals")
    repo.evaluator("tone")
    repo.git("init")
    repo.git("remote", "add", "origin", "https://me:secret@example.invalid/Acme/evals.git")
    repo.git("add", ".")
    repo.git("commit", "-m", "Add tone")
    repo.run("publish")
    (version,) = portal.versions("tone")
    assert version.metadata == {
        "evalreg_digest": version.digest,
        "evalreg_repository": "acme/evals",
        "evalreg_commit": repo.git("rev-parse", "HEAD"),
        "evalreg_ci_run": "https://github.com/acme/evals/actions/runs/7",
    }

    lockfile(repo).unlink()
    repo.evaluator("tone", code(0.5))
    repo.git("remote", "set-url", "origin", "git@example.invalid:other/team.git")
    assert "was published by `acme/evals`" in repo.run("publish", status=1).stderr
    repo.git("remote", "set-url", "origin", "git@example.invalid:acme/evals.git")
    repo.run("publish")
    assert portal.versions("tone")[1].metadata["evalreg_commit"].endswith("-dirty")


def test_without_a_remote_the_owner_tells_teams_apart(repo, emulator):
    repo.evaluator("tone", settings='owner = "search"')
    repo.run("publish")
    lockfile(repo).unlink()
    repo.evaluator("tone", code(0.5), settings='owner = "support"')

    assert "was published by `search`" in repo.run("publish", status=1).stderr


@pytest.mark.parametrize(
    ("remote", "name"),
    [
        ("https://acme@dev.azure.com/acme/AI/_git/evals", "ai/evals"),
        ("https://dev.azure.com/acme/_git/evals", "evals/evals"),
        ("https://acme.visualstudio.com/DefaultCollection/_git/evals", "evals/evals"),
        ("https://acme.visualstudio.com/AI/_git/evals", "ai/evals"),
        ("git@ssh.dev.azure.com:v3/acme/AI/evals", "ai/evals"),
        ("ssh://git@example.invalid:22/acme/evals.git/", "acme/evals"),
        ("https://example.invalid/acme/evals?token=secret", "acme/evals"),
        ("/home/me/evals.git", None),
        ("file:///home/me/evals.git", None),
        ("C:\\work\\evals", None),
    ],
)
def test_a_repository_has_one_name_and_never_a_local_path(remote, name):
    assert stamp.repository_name(remote) == name


def test_what_a_short_azure_remote_stamped_before_is_still_ours(repo, emulator):
    repo.evaluator("tone")
    repo.git("init")
    # This remote gives the name that release 0.2.0 made of the short one.
    repo.git("config", "remote.origin.url", "https://example.invalid/acme/evals")
    repo.run("publish")
    repo.git("config", "remote.origin.url", "https://dev.azure.com/acme/_git/evals")
    repo.evaluator("tone", settings="threshold = 0.6")
    assert "1 published" in repo.run("publish").stdout


def test_an_azure_pipelines_run_is_stamped(repo):
    environ = {
        "BUILD_BUILDID": "9",
        "SYSTEM_COLLECTIONURI": "https://dev.azure.com/acme/",
        "SYSTEM_TEAMPROJECTID": "p",
    }
    run = stamp.Provenance.of(repo.root, environ).ci_run
    assert run == "https://dev.azure.com/acme/p/_build/results?buildId=9"


def test_a_lockfile_of_another_project_stops_it_before_any_request(repo, emulator):
    repo.evaluator("tone")
    other = {"lock_version": 1, "endpoint": "local", "evaluators": {}}
    lockfile(repo).write_text(json.dumps(other))

    assert "was made for local" in repo.run("publish", status=2).stderr
    assert not emulator.requests


def test_a_missing_endpoint_never_falls_back_to_the_emulator(repo):
    repo.evaluator("tone")
    assert "no Foundry project is configured" in repo.run("publish", status=2).stderr


def test_an_empty_repository_writes_no_lockfile(repo, emulator):
    assert "there are no evaluators" in repo.run("publish").stdout
    assert not lockfile(repo).exists()


def test_the_api_returns_the_new_pins(repo):
    repo.evaluator("tone")
    with Workspace.open(env="local") as workspace:
        report = workspace.publish()
    assert report.ok
    assert (report.lock.endpoint, report.lock.pin("tone").version) == ("local", "1")


def test_it_shows_the_warnings_of_what_it_publishes(repo, emulator):
    repo.evaluator("tone", "import random\n" + code("random.random()"))
    repo.evaluator("quiet")
    (warning,) = repo.run("validate", "--json").json["diagnostics"]

    assert warning["message"] in repo.run("publish").stderr
    assert repo.run("publish", "--json").json["diagnostics"] == [warning]
    assert repo.run("publish", "quiet").stderr == ""
