"""`prune` deletes only what nothing needs, and only when told to."""

import json
import os
import shutil
from dataclasses import replace

import pytest

from evalreg.foundry.catalog import Catalog
from support.release import (
    DAY,
    code,
    lockfile,
    other_tools_eval,
    rule_over,
    suite,
    team,
    with_remote,
    writes,
)


def kept(ran):
    return {each["version"]: each["kept"] for each in ran.json["versions"]}


@pytest.fixture
def tone(repo, portal):
    """Three versions of ours, all 100 days old."""
    with_remote(repo, "platform")
    for score in (0.6, 0.7, 0.8):
        repo.evaluator("tone", code(score))
        repo.run("publish")
    portal.emulator.faults.clock_skew = 100 * DAY
    portal.emulator.requests.clear()
    return portal.versions("tone")


def test_it_only_lists_until_told_and_a_copy_brings_a_version_back(repo, portal, tone):
    assert "2 versions can go" in repo.run("prune").stdout
    assert "Nothing can be pruned" in repo.run("prune", "--older-than", "101", "--yes").stdout
    assert writes(portal.emulator) == []

    copy = repo.root / repo.run("prune", "--yes", "--json").json["versions"][0]["copy"]

    assert portal.numbers("tone") == ["3"]
    assert json.loads((copy / "version.json").read_text())["definition"] == tone[0].definition.body
    shutil.copytree(copy / "folder", repo.root / "evaluators/tone", dirs_exist_ok=True)
    repo.run("publish")
    assert (portal.numbers("tone"), portal.versions("tone")[1].digest) == (
        ["3", "4"],
        tone[0].digest,
    )


def test_the_newest_stays_though_nothing_pins_it(repo, portal, tone):
    lockfile(repo).unlink()
    repo.run("prune", "--yes", "--older-than", "0")
    assert portal.numbers("tone") == ["3"]


@pytest.mark.parametrize("path", ["evaluators.prod.lock.json", "app/evaluators.lock.json"])
@pytest.mark.parametrize("same_project", [True, False])
def test_any_lockfile_here_keeps_its_pin(repo, tone, path, same_project):
    repo.run("pin", "tone@1")
    other = json.loads(lockfile(repo).read_text())
    if not same_project:
        other["endpoint"], other["evaluators"]["tone"]["version"] = "https://example.invalid", "2"
    repo.write(path, other)
    if same_project:
        repo.git("add", ".")
    repo.run("pin", "tone")

    assert kept(repo.run("prune", "--json")) == {
        "1": f"pinned in {path}",
        "2": None,
        "3": "the newest",
    }
    repo.write(path, "<<<<<<< HEAD\n")
    assert "E010" in repo.run("prune", "--yes", status=2).stderr


def test_a_rule_keeps_its_version_however_old_its_eval(repo, portal, tone):
    rule_over(portal.emulator, "nightly", other_tools_eval(portal.emulator, "tone", "1"))
    other_tools_eval(portal.emulator, "tone", "2")
    assert "1 other eval" in kept(repo.run("prune", "--json"))["2"]
    portal.emulator.faults.clock_skew = 200 * DAY

    repo.run("prune", "--yes")

    assert portal.numbers("tone") == ["1", "3"]


def test_a_new_run_of_an_old_eval_keeps_its_version(repo, portal, tone, tmp_path):
    shop = team(tmp_path, "shop")
    shop.run("pin", "tone@1")
    shop.run("run", suite(shop, "tone"))
    portal.emulator.faults.clock_skew = 200 * DAY
    assert kept(repo.run("prune", "--json"))["1"] is None
    shop.run("run", suite(shop, "tone"))

    assert kept(repo.run("prune", "--yes", "--json"))["1"].endswith("by acme/shop")
    shop.run("verify")


def test_what_was_the_newest_lately_stays_for_a_team_that_leaves_no_trace(
    repo, portal, tone, tmp_path
):
    shop = team(tmp_path, "shop")
    shop.run("pin", "tone")
    repo.evaluator("tone", code(0.9))
    repo.run("publish")
    repo.run("prune", "--yes")
    assert portal.numbers("tone") == ["3", "4"]
    shop.run("score", suite(shop, "tone"))


def test_a_team_whose_pin_was_pruned_gets_the_same_content_back(repo, portal, tone, tmp_path):
    shop = team(tmp_path, "shop")
    shop.run("pin", "tone@1")
    copy = repo.root / repo.run("prune", "--yes", "--json").json["versions"][0]["copy"]
    assert "no longer exists" in shop.run("score", suite(shop, "tone"), status=1).stderr
    shutil.copytree(copy / "folder", repo.root / "evaluators/tone", dirs_exist_ok=True)
    repo.run("publish")
    assert "evalreg pin tone@4" in shop.run("score", suite(shop, "tone"), status=1).stderr


def test_what_is_not_ours_stays(repo, portal, tone, tmp_path):
    portal.create("tone")
    repo.run("publish", "--take-over")
    portal.emulator.faults.clock_skew = 200 * DAY
    for other in (team(tmp_path, "shop"), team(tmp_path, "nameless", remote=False)):
        other.run("prune", "tone", "--yes")
    assert len(portal.numbers("tone")) == 5

    repo.run("prune", "--yes")

    assert portal.numbers("tone") == ["4", "5"]


def test_a_stamp_that_names_nobody_is_not_everybody_s(repo, portal, tmp_path):
    for score in (0.6, 0.7):
        repo.evaluator("tone", code(score))
        repo.run("publish")
    shop = team(tmp_path, "shop")
    shop.run("prune", "--yes", "--older-than", "0")
    shop.run("pull")
    shop.run("prune", "--yes", "--older-than", "0")
    assert portal.numbers("tone") == ["1", "2"]


@pytest.mark.parametrize(
    ("path", "status", "skip"),
    [("/evaluationrules", 403, 0), (r"/evals\?", 500, 1), ("/runs", 403, 0), ("/runs", 404, 0)],
)
def test_usage_that_cannot_be_read_in_full_deletes_nothing(repo, portal, tone, path, status, skip):
    for _ in range(2):
        other_tools_eval(portal.emulator, "tone", "1")
    portal.emulator.faults.largest_page = 1
    portal.emulator.faults.fail("GET", path, status, times=None, skip=skip)

    assert "nothing was deleted" in repo.run("prune", "--yes", status=2).stderr
    assert portal.numbers("tone") == ["1", "2", "3"]


def test_nothing_is_deleted_without_its_copy(repo, portal, tone):
    repo.write(".evalreg/pruned", "in the way")
    repo.run("prune", "--yes", status=2)
    assert portal.numbers("tone") == ["1", "2", "3"]


def test_a_failed_deletion_is_reported_and_a_rerun_finishes(repo, portal, tone):
    portal.emulator.faults.fail("DELETE", "/versions/1", 403)
    assert "Deleted 1 version." in repo.run("prune", "--yes", status=2).stdout
    repo.run("prune", "--yes")
    assert portal.numbers("tone") == ["3"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tone@1"], "give the name alone"),
        (["tonne"], "did you mean"),
        (["--older-than", "nan"], "from 0 up"),
    ],
)
def test_an_unclear_request_is_refused(repo, tone, arguments, message):
    assert message in repo.run("prune", "--yes", *arguments, status=2).stderr


def test_a_run_that_is_still_going_keeps_its_version(repo, portal, tone, tmp_path):
    shop = team(tmp_path, "shop")
    shop.run("pin", "tone@1")
    shop.run("run", suite(shop, "tone"))
    portal.emulator.faults.edit_run = lambda run: run | {"status": "in_progress"}

    repo.run("prune", "--yes", "--older-than", "0")

    assert portal.numbers("tone") == ["1", "3"]


def test_our_old_versions_stay_once_another_team_has_the_name(repo, portal, tone, tmp_path):
    shop = team(tmp_path, "shop")
    shop.evaluator("tone")
    shop.run("publish", "--take-over")
    lockfile(repo).unlink()

    repo.run("prune", "tone", "--yes", "--older-than", "0")

    assert portal.numbers("tone") == ["1", "2", "3", "4"]


def test_a_pin_that_no_longer_holds_keeps_its_content(repo, portal, tone):
    repo.run("pin", "tone@1")
    lock = json.loads(lockfile(repo).read_text())
    lock["evaluators"]["tone"]["version"] = "9"
    repo.write(lockfile(repo).name, lock)
    repo.run("prune", "--yes")
    assert portal.numbers("tone") == ["1", "3"]


def test_the_emulator_s_own_lockfile_keeps_its_pin(repo):
    for score in (0.6, 0.7):
        repo.evaluator("tone", code(score))
        repo.run("publish", "--env", "local")
    repo.run("pin", "tone@1", "--env", "local")
    ran = repo.run("prune", "--older-than", "0", "--json", "--env", "local")
    assert kept(ran)["1"] == "pinned in .evalreg/evaluators.local.lock.json"


@pytest.mark.parametrize(
    ("method", "why"),
    [
        ("get", "changed since it was listed"),
        ("versions", "made in the last 90 days"),
    ],
)
def test_a_version_stays_if_its_date_changed_or_is_unknown(
    repo, portal, tone, monkeypatch, method, why
):
    read = getattr(Catalog, method)

    def altered(*arguments, **options):
        found = read(*arguments, **options)
        if method == "get":
            return found and replace(found, created_at=None)
        return (replace(each, created_at=None) for each in found)

    monkeypatch.setattr(Catalog, method, altered)
    assert kept(repo.run("prune", "--yes", "--json"))["1"] == why
    assert portal.numbers("tone") == ["1", "2", "3"]


@pytest.mark.parametrize("kind", ["no git", "ignored", "linked"])
def test_a_lockfile_that_git_does_not_list_keeps_its_pin(repo, portal, tone, tmp_path, kind):
    repo.run("pin", "tone@1")
    if kind == "linked":
        (tmp_path / "apps").mkdir()
        (tmp_path / "apps/back").symlink_to(repo.root)
        (repo.root / "apps").symlink_to(tmp_path / "apps")
    repo.write("apps/shop/evaluators.lock.json", lockfile(repo).read_bytes())
    repo.write(".gitignore", "apps")
    repo.run("pin", "tone")
    if kind == "no git":
        shutil.rmtree(repo.root / ".git")

    ran = repo.run("prune", "--older-than", "0", "--yes", "--json")

    assert "1" in portal.numbers("tone"), kept(ran)


@pytest.mark.parametrize("kind", ["unreadable", "submodule", "sparse"])
def test_nothing_is_deleted_if_a_folder_cannot_be_searched(repo, portal, tone, monkeypatch, kind):
    (repo.root / "shop").mkdir()
    if kind == "submodule":
        repo.write(".gitmodules", '[submodule "shop"]\n\tpath = shop\n')
    elif kind == "sparse":
        repo.write("shop/evaluators.lock.json", lockfile(repo).read_bytes())
        repo.git("add", ".")
        repo.git("commit", "-m", "Shop")
        repo.git("sparse-checkout", "set", "evaluators")
    else:
        # Permissions do not stop root, as whom CI may run.
        def scandir(path, real=os.scandir):
            if str(path).endswith("shop"):
                raise PermissionError(13, "Permission denied", path)
            return real(path)

        monkeypatch.setattr(os, "scandir", scandir)

    assert "nothing was deleted" in repo.run("prune", "--older-than=0", "--yes", status=2).stderr
    assert portal.numbers("tone") == ["1", "2", "3"]
