"""`pin`, `unpin`, `list` and `verify`, as a team with no folders uses them."""

import json
import re
from dataclasses import replace

import pytest

from evalreg.foundry.catalog import Catalog
from evalreg.kinds import define
from support.release import code, entries, lockfile, pins, suite, writes
from support.repository import Repository, nested

REQUIRING = nested(["locale"], response="string", locale="string")


@pytest.fixture
def tone(repo, portal):
    """Two published versions, the second a breaking one, and a repository with no folders."""
    (repo.root / "evaluators").rmdir()
    return portal.create("tone", code(0.1)), portal.create("tone", code(0.2), REQUIRING)


def test_a_consumer_pins_and_upgrades_by_reading_alone(repo, tone, emulator):
    repo.run("pin", "tone@1")
    outdated = repo.run("list", "--outdated").stdout
    assert "version 2 exists" in outdated
    assert "tone@2: breaking: the column `locale` is now required" in outdated

    upgrade = repo.run("pin", "tone").stdout

    assert "version 2 (was 1)" in upgrade
    assert "breaking: the column `locale` is now required" in upgrade
    assert repo.run("list", "--outdated", "--json").json == {"ok": True, "pins": []}
    assert "at the newest" in repo.run("list", "--outdated").stdout
    assert repo.run("pin", "tone@latest").stdout.startswith("unchanged")
    assert writes(emulator) == []


def test_a_digest_finds_its_version_even_before_it_is_listed(repo, tone, emulator):
    emulator.faults.listing_lag = 1000
    (pin,) = repo.run("pin", f"tone@{tone[0].digest[:19]}", "--json").json["pins"]
    assert (pin["version"], pin["digest"]) == ("1", tone[0].digest)
    repo.run("pin", "tone")
    assert pins(repo) == {"tone": "2"}


def test_a_builtin_is_pinned_with_its_own_version_and_contract(repo, tone, portal):
    repo.run("pin", "builtin.groundedness", "tone")

    with portal.catalog() as catalog:
        listed = catalog.newest(builtin=True)["builtin.groundedness"]
    pin = entries(repo)["builtin.groundedness"]
    assert (pin["version"], pin["type"]) == (listed.version, "builtin")
    assert "context" in pin["data_schema"]["properties"]
    assert {each["state"] for each in repo.run("verify", "--json").json["pins"]} == {"sound"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (["tone", "tonne"], "did you mean `tone`?"),
        (["groundedness"], "did you mean `builtin.groundedness`?"),
        (["zzz"], "may not have published it"),
        (["tone@9"], "its newest versions are `2`, `1`"),
        (["tone@sha256:00000000"], "has no `tone@sha256:00000000`"),
        (["tone@1", "tone@2"], "are both given"),
        (["tone@v1"], "does not name an evaluator"),
        (["..@1"], "does not name an evaluator"),
        ([], "nothing to pin"),
    ],
)
def test_a_reference_that_fails_pins_nothing(repo, tone, given, message):
    assert message in repo.run("pin", *given, status=2).stderr
    assert not lockfile(repo).exists()


@pytest.mark.parametrize(
    "schema",
    [
        {"required": True},
        {"anyOf": [{"required": 5}]},
        {"properties": {"item": {"properties": ["a"]}}},
        {"properties": {"item": {"properties": {"a": {"type": 5}}}}},
    ],
)
def test_a_malformed_version_cannot_spoil_the_lockfile(repo, tone, monkeypatch, schema):
    body = tone[0].definition.body | {"data_schema": schema}
    malformed = replace(tone[0], definition=define("tone", body))
    monkeypatch.setattr(Catalog, "get", lambda *_: malformed)

    assert "`tone@1` is malformed" in repo.run("pin", "tone@1", status=2).stderr
    assert not lockfile(repo).exists()


def test_pins_are_copied_from_a_lockfile_offline(repo, tone, portal, tmp_path, monkeypatch):
    portal.create("other")
    repo.run("pin", "tone@1", "other")
    monkeypatch.delenv("AZURE_AI_PROJECT_ENDPOINT")
    team = Repository(tmp_path / "team")
    team.root.mkdir()

    team.run("pin", "tone", "--from", lockfile(repo))
    assert pins(team) == {"tone": "1"}
    assert "not `tone@2`" in team.run("pin", "tone@2", "--from", lockfile(repo), status=2).stderr
    team.run("pin", "--from", lockfile(repo))
    assert lockfile(team).read_bytes() == lockfile(repo).read_bytes()

    refusal = team.run("pin", "--from", lockfile(repo), "--env", "local", status=2)
    assert "version numbers belong to one project" in refusal.stderr


def test_unpin_removes_all_or_none(repo, tone):
    assert "check `--env`" in repo.run("unpin", "tone", status=2).stderr
    repo.run("pin", "tone")
    assert "did you mean `tone`?" in repo.run("unpin", "tone", "tonne", status=2).stderr
    assert repo.run("unpin", "tone").stdout == "unpinned  tone\n"
    assert pins(repo) == {}


def test_list_compares_folders_with_pins_offline(repo, portal, monkeypatch):
    assert "Nothing is pinned" in repo.run("list").stdout
    portal.create("pinned")
    for name in ("current", "edited", "invalid"):
        repo.evaluator(name)
    repo.run("publish")
    repo.run("pin", "pinned")
    repo.evaluator("edited", code(0.5))
    repo.evaluator("invalid", "x = 1\n")
    repo.evaluator("unpublished")
    monkeypatch.delenv("AZURE_AI_PROJECT_ENDPOINT")

    listed = repo.run("list", "--json").json["pins"]

    assert len(listed) == 5
    assert all(each["state"] == each["name"] for each in listed)
    assert repo.run("list").stdout.splitlines()[1].split()[:3] == ["current", "1", "code"]


def test_verify_tells_five_states_apart(repo, portal):
    names = ("sound", "outdated", "changed", "gone", "moved")
    for name in names:
        portal.create(name)
    repo.run("pin", *names)
    portal.create("outdated", code(0.5))
    repo.run("verify")
    portal.create("moved")
    for name in ("changed", "gone", "moved"):
        portal.delete(name, "1")
    portal.create("changed", code(0.5))

    ran = repo.run("verify", "--json", status=1)

    assert {each["name"]: each["state"] for each in ran.json["pins"]} == {n: n for n in names}
    assert "run `evalreg pin moved@2`" in ran.stderr


def test_a_stamp_never_proves_content(repo, portal):
    repo.evaluator("tone")
    repo.run("publish")
    (ours,) = portal.versions("tone")
    portal.delete("tone", "1")
    portal.create("tone", metadata=ours.metadata)

    assert repo.run("verify", status=1).stdout.startswith("changed")


def test_a_contract_that_was_garbled_in_the_lockfile_does_not_verify(repo, tone):
    repo.run("pin", "tone")
    lock = json.loads(lockfile(repo).read_text())
    lock["evaluators"]["tone"]["metrics"]["result"]["threshold"] = 0.1
    lockfile(repo).write_text(json.dumps(lock))

    assert "run `evalreg pin tone@2`" in repo.run("verify", status=1).stderr


@pytest.mark.parametrize("has_folder", [True, False])
def test_a_garbled_threshold_passes_no_row_of_content_that_is_at_hand(repo, has_folder, emulator):
    repo.evaluator("tone", code(0.3))
    repo.run("publish")
    if not has_folder:
        (repo.root / "evaluators/tone").rename(repo.root / "elsewhere")
    repo.run("score", suite(repo, "tone"), status=1)
    lockfile(repo).write_text(
        lockfile(repo).read_text().replace('"threshold": 0.5', '"threshold": 0.1')
    )
    refused = repo.run("score", suite(repo, "tone"), status=1)
    assert has_folder or "no longer holds what the lockfile pins" in refused.stderr


def test_a_rubrics_garbled_threshold_does_not_verify(repo, emulator):
    repo.write(
        "evaluators/kind/evaluator.toml", '[[rubric.dimensions]]\nid = "a"\ndescription = "b"'
    )
    repo.run("publish")
    repo.run("verify")
    lockfile(repo).write_text(
        lockfile(repo).read_text().replace('"threshold": 0.5', '"threshold": 0.1')
    )
    assert repo.run("verify", status=1).stdout.startswith("changed")


def test_verify_cannot_pass_on_nothing_or_on_an_error(repo, tone, emulator):
    assert "nothing is pinned" in repo.run("verify", status=2).stderr
    repo.run("pin", "tone")
    emulator.faults.fail("GET", "versions/2", 403, times=None)
    assert "gone" not in repo.run("verify", status=2).stdout


def test_conflict_markers_say_how_to_regenerate(repo, emulator):
    lockfile(repo).write_text("{\n<<<<<<< HEAD\n=======\n>>>>>>> theirs\n}\n")
    assert "`evalreg publish`" in repo.run("verify", status=2).stderr


@pytest.mark.parametrize("env", [[], ["--env", "local"]])
def test_the_hint_for_a_built_in_with_no_pin_works(repo, env):
    repo.write("rows.csv", "response,ground_truth\nOslo,Oslo\n")
    repo.write("suite.toml", 'dataset = "rows.csv"\n[criteria."builtin.f1_score"]')
    (command,) = re.findall(
        "`evalreg (.*?)`", repo.run("score", "suite.toml", *env, status=2).stderr
    )
    repo.run(*command.split())
    repo.run("payload", "suite.toml", "--env", "local")
