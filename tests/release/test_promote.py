"""Promotion carries content, never numbers or the working tree."""

import pytest

from evalreg.catalog.stamp import REPOSITORY
from support.release import actions, code, entries, lockfile, pins, writes
from support.repository import nested

PROMOTE = ("promote", "--from", "staging", "--env", "prod")


def stage(repo, score, **more):
    repo.evaluator("tone", code(score), **more)
    repo.run("publish", "--env", "staging")


def test_it_publishes_what_staging_pins_though_the_folder_moved_on(repo, projects):
    _, prod = projects
    stage(repo, 0.1)
    stage(repo, 0.2, settings='description = "Polite"')
    repo.run("pin", "builtin.coherence", "--env", "staging")
    repo.evaluator("tone", "not even Python")

    repo.run(*PROMOTE)

    staged = entries(repo, "staging")
    assert entries(repo, "prod") == staged | {"tone": staged["tone"] | {"version": "1"}}
    (version,) = prod.versions("tone")
    assert version.definition.details.description == "Polite"
    assert version.metadata["evalreg_promoted_from"] == "staging@2"
    assert set(actions(repo.run(*PROMOTE, "--json")).values()) == {"unchanged"}


@pytest.mark.parametrize("command", ["publish", "plan"])
def test_promote_only_refuses_publish(repo, projects, command):
    repo.evaluator("tone")
    assert "`promote_only`" in repo.run(command, "--env", "prod", status=2).stderr


@pytest.mark.parametrize(("use", "staged", "names"), [("pinned", 0, 1), ("newest", 1, 2)])
def test_a_trailing_lockfile_is_refused_until_told(repo, projects, use, staged, names):
    staging, prod = projects
    stage(repo, 0.1)
    stale = lockfile(repo, "staging").read_bytes()
    repo.evaluator("added")
    stage(repo, 0.2)
    staging.create("tone")
    lockfile(repo, "staging").write_bytes(stale)

    assert "`added@1`, `tone@2`" in repo.run(*PROMOTE, status=1).stderr
    assert writes(prod.emulator) == []
    repo.run(*PROMOTE, "--use", use)
    assert entries(repo, "prod")["tone"]["digest"] == staging.versions("tone")[staged].digest
    assert len(pins(repo, "prod")) == names


def test_a_portal_edit_in_staging_is_neither_promoted_nor_in_the_way(repo, projects):
    staging, _ = projects
    stage(repo, 0.1)
    staging.create("tone")
    repo.run(*PROMOTE, "tone")
    assert entries(repo, "prod") == entries(repo, "staging")


def test_drift_in_staging_promotes_nothing(repo, projects):
    staging, prod = projects
    stage(repo, 0.1)
    staging.delete("tone", "1")
    staging.create("tone")

    assert "no longer holds" in repo.run(*PROMOTE, status=1).stderr
    assert writes(prod.emulator) == []


def test_a_foreign_version_in_prod_is_a_conflict(repo, projects):
    projects[1].create("tone")
    stage(repo, 0.1)
    assert "--take-over" in repo.run(*PROMOTE, status=1).stderr
    repo.run(*PROMOTE, "--take-over")
    assert pins(repo, "prod") == {"tone": "2"}


def test_a_breaking_change_is_shown_and_goes_through(repo, projects):
    stage(repo, 0.1)
    repo.run(*PROMOTE)
    schema = nested(["locale"], response="string", locale="string")
    stage(repo, 0.1, schema=schema, settings='acknowledge = "required-column:locale"')

    assert "`locale` is now required (promoted)" in repo.run(*PROMOTE).stdout


def test_another_team_s_evaluator_is_pinned_and_never_uploaded(repo, projects):
    staging, prod = projects
    repo.git("init")
    repo.git("remote", "add", "origin", "git@example.invalid:acme/ours.git")
    staging.create("theirs", metadata={REPOSITORY: "acme/theirs"})
    repo.run("pin", "theirs", "--env", "staging")

    assert "have its owner publish it here" in repo.run(*PROMOTE, status=1).stderr
    prod.create("theirs", code(0.9))
    prod.create("theirs")
    prod.create("theirs", code(0.8))
    repo.run(*PROMOTE)
    assert (pins(repo, "prod"), writes(prod.emulator)) == ({"theirs": "2"}, [])


def test_a_borrowed_pin_keeps_its_number_where_later_versions_have_its_digest(repo, projects):
    repo.git("init")
    repo.git("remote", "add", "origin", "git@example.invalid:acme/ours.git")
    for portal in projects * 2:
        portal.create("theirs", metadata={REPOSITORY: "acme/theirs"})
    repo.run("pin", "theirs@1", "--env", "staging")

    repo.run(*PROMOTE)

    assert pins(repo, "prod") == {"theirs": "1"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (PROMOTE, "pins nothing to promote"),
        ((*PROMOTE, "tone"), "`tone` is not pinned"),
        (("promote", "--from", "prod", "--env", "prod"), "the very project"),
        (("promote", "--from", "stagin", "--env", "prod"), "did you mean `staging`?"),
    ],
)
def test_a_promotion_that_makes_no_sense_is_refused(repo, projects, arguments, message):
    assert message in repo.run(*arguments, status=2).stderr


def test_a_dry_run_tells_a_pipeline_whether_to_ask_for_approval(repo, projects, monkeypatch):
    outputs, summary = repo.root / "outputs", repo.root / "summary.md"
    monkeypatch.setenv("GITHUB_OUTPUT", str(outputs))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary))
    stage(repo, 0.1)
    repo.run(*PROMOTE)
    stage(repo, 0.2)
    repo.run("pin", "builtin.coherence", "--env", "staging")
    projects[1].emulator.requests.clear()

    ran = repo.run(*PROMOTE, "--dry-run", "--json")

    assert (ran.json["pending"], writes(projects[1].emulator)) == (True, [])
    assert pins(repo, "prod") == {"tone": "1"}
    assert "+    return 0.2" in summary.read_text()
    assert actions(repo.run(*PROMOTE, "--json")) == actions(ran)
    monkeypatch.setenv("TF_BUILD", "True")
    empty = repo.run(*PROMOTE, "--dry-run", "--format", "markdown")
    assert empty.stdout.startswith("## No changes to promote from `staging`")
    assert "##vso[task.setvariable variable=pending;isOutput=true]false" in empty.stderr
    assert outputs.read_text() == "pending=true\nwrites=true\npending=false\nwrites=false\n"


def test_a_dry_run_fails_if_the_promotion_would(repo, projects):
    projects[1].create("tone")
    stage(repo, 0.1)
    assert "E701" in repo.run(*PROMOTE, "--dry-run", status=1).stderr
    assert "needs --dry-run" in repo.run(*PROMOTE, "--format", "json", status=2).stderr


def test_a_version_of_the_source_rolls_one_evaluator_back(repo, projects):
    stage(repo, 0.1)
    repo.evaluator("other")
    stage(repo, 0.2)
    repo.run(*PROMOTE, "tone")

    repo.run(*PROMOTE, "tone@1")

    assert (pins(repo, "prod"), pins(repo, "staging")["tone"]) == ({"tone": "2"}, "2")
    assert entries(repo, "prod")["tone"]["digest"] == projects[0].versions("tone")[0].digest


def test_a_pin_that_the_source_dropped_is_reported_and_stays(repo, projects):
    stage(repo, 0.1)
    repo.run("pin", "builtin.coherence", "--env", "staging")
    repo.run(*PROMOTE)
    repo.run("unpin", "builtin.coherence", "--env", "staging")

    for dry_run in ([], ["--dry-run"]):
        assert "`evalreg unpin builtin.coherence`" in repo.run(*PROMOTE, *dry_run).stdout
    assert "builtin.coherence" in pins(repo, "prod")
