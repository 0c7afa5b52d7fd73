"""`[deprecated]` reaches the project in place, and leaves it when its line goes."""

import shutil

import pytest

from evalreg.foundry.project import Project
from evalreg.release.amend import amend
from support.release import code, deprecate, lockfile, suite, team, with_remote, writes
from support.repository import Repository

REASON = "Use tone."


def reasons(portal, name):
    return [version.deprecation for version in portal.versions(name)]


@pytest.fixture
def pii(repo, portal):
    """Two published versions with a description. Returns the line that names the first."""
    for score in (0.9, 0.8):
        repo.evaluator("pii", code(score), settings='description = "Finds PII"')
        repo.run("publish")
    return f"pii@{portal.versions('pii')[0].digest[:15]}"


def test_it_needs_no_folder_moves_no_pin_and_is_undone(repo, portal, pii):
    before, pinned = portal.versions("pii"), lockfile(repo).read_bytes()
    shutil.rmtree(repo.root / "evaluators/pii")
    deprecate(repo, pii=REASON)
    assert "deprecate  pii  version 2: Use tone." in repo.run("plan", "--check", status=1).stdout

    assert "2 deprecated" in repo.run("publish", "pii").stdout

    assert reasons(portal, "pii") == [REASON, REASON]
    assert lockfile(repo).read_bytes() == pinned
    portal.emulator.requests.clear()
    repo.run("publish")
    repo.run("plan", "--check")
    assert writes(portal.emulator) == []
    deprecate(repo)
    assert "2 undeprecated" in repo.run("publish").stdout
    assert portal.versions("pii") == before


def test_the_portal_shows_it_above_the_description(repo, portal, pii):
    deprecate(repo, pii="Use\n tone.")
    repo.run("publish")
    repo.write("evaluators/pii/evaluator.toml", 'description = "Finds more"')
    repo.run("publish")

    with Project(portal.emulator.endpoint, portal.emulator.token) as project:
        stored = project.catalog._evaluators.get_version("pii", "2")
    assert stored.description == "Deprecated (evalreg): Use tone.\n\nFinds more"
    repo.run("plan", "--check")
    assert "unchanged" in repo.run("pull", "pii").stdout


def test_old_content_is_undeprecated_even_after_a_newer_publish(repo, portal, pii):
    deprecate(repo, **{pii: "Misses IBANs."})
    repo.run("publish")
    assert reasons(portal, "pii") == ["Misses IBANs.", None]
    deprecate(repo)
    repo.evaluator("pii", code(0.7))
    portal.emulator.faults.fail("PATCH", "/evaluators", 403)

    assert "A rerun finishes the job" in repo.run("publish", status=2).stderr
    shutil.rmtree(repo.root / ".evalreg")
    repo.run("publish")

    assert reasons(portal, "pii") == [None] * 3


def test_a_digest_s_reason_wins_and_a_lost_answer_is_no_failure(repo, portal, pii):
    deprecate(repo, pii=REASON, **{pii: "Misses IBANs."})
    repo.evaluator("pii", code(0.7))
    portal.emulator.faults.fail("PATCH", "/evaluators", 503, times=2, after_commit=True)
    repo.run("publish")
    assert reasons(portal, "pii") == ["Misses IBANs.", REASON, REASON]


def test_consumers_see_the_reason_and_their_pin_keeps_working(repo, portal, pii, tmp_path):
    deprecate(repo, **{pii: "Misses IBANs."})
    repo.run("publish")
    shop = team(tmp_path, "shop")

    commands = [
        ("pin", "pii@1"),
        ("catalog",),
        ("show", "pii"),
        ("list", "--outdated"),
        ("verify",),
        ("run", suite(shop, "pii")),
    ]
    for command in commands:
        ran = shop.run(*command)
        assert "Misses IBANs." in ran.stdout + ran.stderr, command

    assert not shop.run("verify", "--strict", "--json", status=1).json["ok"]
    shop.run("pin", "pii")
    shop.run("verify", "--strict")


@pytest.mark.parametrize("remote", [True, False])
def test_another_repository_never_undoes_it(repo, portal, pii, tmp_path, remote):
    deprecate(repo, pii=REASON)
    repo.run("publish")
    shop = team(tmp_path, "shop", remote=remote)
    shop.run("pin", "pii")
    shop.evaluator("own")

    shop.run("publish")

    assert reasons(portal, "pii") == [REASON, REASON]


def test_only_the_owner_can_deprecate(repo, portal, tmp_path):
    with_remote(repo, "platform")
    repo.evaluator("tone")
    repo.run("publish")
    portal.create("portal_made")
    shop = team(tmp_path, "shop")
    shop.run("pin", "tone")
    deprecate(shop, tone="No.", portal_made="No.", **{"builtin.fluency": "No."})
    portal.emulator.requests.clear()

    for command in ("plan", "publish"):
        assert shop.run(command, status=1).stderr.count("E701 cannot deprecate") == 3
    assert writes(portal.emulator) == []


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ({"pi": REASON}, 0, "did you mean `pii`?"),
        ({"pii@sha256:00000000": REASON}, 0, "W701"),
        ({"pii@9": REASON}, 1, "for the project that has version 9, prints the line"),
        ({"pii": " "}, 2, "The reason that consumers see"),
    ],
)
def test_a_line_that_can_do_nothing_is_pointed_out(repo, pii, line, status, message):
    deprecate(repo, **line)
    assert message in repo.run("publish", status=status).stderr


def test_a_pull_request_s_plan_shows_it_without_a_project(repo):
    deprecate(repo, old="Gone.")
    repo.git("init")
    repo.git("add", ".")
    repo.git("commit", "-m", "Start")
    deprecate(repo, pii=REASON)

    assert repo.run("plan", "--against", "main", "--json").json["deprecations"] == [
        {"name": "old", "version": None, "reason": None},
        {"name": "pii", "version": None, "reason": REASON},
    ]


def test_other_notices_are_shown_and_outlive_a_deprecation(repo, portal, pii):
    with Project(portal.emulator.endpoint, portal.emulator.token) as project:
        amend(project, portal.versions("pii")[1], {"Calibration": "kappa 0.8"}, {"kappa": "0.8"})
    for table in ({"pii": REASON}, {}):
        deprecate(repo, **table)
        repo.run("publish")

    for command in (("catalog",), ("show", "pii"), ("pin", "pii")):
        assert "kappa 0.8" in repo.run(*command).stdout
    assert portal.versions("pii")[1].metadata["kappa"] == "0.8"


def test_a_second_evalreg_toml_in_the_repository_leaves_it_alone(repo, portal, pii):
    with_remote(repo, "platform")
    repo.evaluator("pii", code(0.7))
    deprecate(repo, pii=REASON)
    repo.run("publish")
    neighbour = Repository(repo.root / "search")
    neighbour.evaluator("own")

    neighbour.run("publish")

    assert reasons(portal, "pii") == [REASON] * 3


def test_an_upgrade_passes_over_a_deprecated_version(repo, portal, pii):
    repo.evaluator("pii", code(0.7), settings='description = "Finds PII"')
    repo.run("publish")
    deprecate(repo, **{f"pii@{portal.versions('pii')[-1].digest[:15]}": REASON})
    repo.run("publish")
    repo.run("pin", "pii@1")

    assert [each["version"] for each in repo.run("pin", "--upgrade", "--json").json["pins"]] == [
        "2"
    ]
    assert repo.run("pin", "--upgrade").stdout == "No pin moved\n"
    repo.run("verify", "--strict")


def test_a_number_is_answered_with_the_line_to_write(repo, portal, pii):
    deprecate(repo, **{"pii@1": 'Misses "IBANs".'})
    repo.git("init")
    repo.git("commit", "--allow-empty", "-m", "Start")
    assert "E707" in repo.run("plan", "--against", "main", status=1).stderr

    line = repo.run("publish", status=1).stderr.partition("write: ")[2].splitlines()[0]

    assert not any(each.deprecation for each in portal.versions("pii"))
    repo.write("evalreg.toml", f"[deprecated]\n{line}\n")
    repo.run("publish")
    assert [each.deprecation for each in portal.versions("pii")] == ['Misses "IBANs".', None]
