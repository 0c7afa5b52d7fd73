"""Adopting projects that were filled without evalreg."""

import pytest

from support.release import actions, code, entries, pins, team

PROMOTE = ("promote", "--from", "staging", "--env", "prod")
COMPILES = "import re\nA = re.compile('a')\n" + code(1.0)
SWAPPED = "def grade(item, sample):\n    return float(bool(item['response']))\n"


def test_pull_lists_what_it_silences(repo, portal):
    portal.create("tone", SWAPPED)
    assert "tone: silenced with `ignore`: E308 the parameters" in repo.run("pull").stdout
    repo.run("validate")


def test_code_that_cannot_run_stays_a_finding_and_out_of_prod(repo, projects):
    staging, prod = projects
    staging.create("legacy", COMPILES)
    staging.create("fine")

    for command in (["pull", "--env", "staging"], ["pull", "--env", "staging"], ["validate"]):
        assert "legacy/grade.py:2: E304" in repo.run(*command, status=1).stderr
    assert "refused" in repo.run(*PROMOTE, "--dry-run", status=1).stdout
    assert "E304 `legacy@1` cannot run" in repo.run(*PROMOTE, status=1).stderr
    assert (prod.numbers("legacy"), pins(repo, "prod")) == ([], {"fine": "1"})

    repo.write("evaluators/legacy/grade.py", code(1.0))
    repo.run("publish", "--env", "staging")
    repo.run(*PROMOTE)


def test_its_owner_can_still_ignore_such_a_finding(repo, projects):
    projects[0].create("legacy", COMPILES)
    repo.run("pull", "--env", "staging", status=1)
    repo.write("evaluators/legacy/evaluator.toml", 'verbatim = true\nignore = ["E304"]')
    repo.run(*PROMOTE)


@pytest.mark.parametrize("pulled", [["staging"], ["staging", "prod"], ["prod", "staging"]])
def test_a_prod_that_lags_is_adopted_with_no_conflict(repo, projects, pulled):
    staging, prod = projects
    for name in ("one", "two", "same"):
        prod.create(name, code(0.1))
        staging.create(name, code(0.1))
    for name in ("one", "two"):
        staging.create(name, code(0.2))

    for env in pulled:
        repo.run("pull", "--env", env)

    repo.run("plan", "--check", "--env", "staging")
    assert len(repo.run(*PROMOTE, "--dry-run").stdout.splitlines()) <= 7
    assert "+    return 0.2" in repo.run(*PROMOTE, "one", "--dry-run").stdout
    repo.run(*PROMOTE)
    assert entries(repo, "prod") == entries(repo, "staging")


def test_content_that_staging_never_had_is_a_conflict_until_it_is_pulled(repo, projects):
    staging, prod = projects
    staging.create("tone", code(0.2))
    prod.create("tone", code(0.9))
    repo.run("pull", "--env", "staging")
    assert "adopt it with `evalreg pin tone`" in repo.run(*PROMOTE, status=1).stderr

    assert "stays as evaluators.staging.lock.json pins" in repo.run("pull", "--env", "prod").stdout

    assert actions(repo.run(*PROMOTE, "--dry-run", "--json")) == {"tone": "create"}
    repo.run("pull", "tone@1", "--env", "prod")
    assert (repo.root / "evaluators/tone/grade.py").read_text() == code(0.9)


def test_a_rollback_by_hand_in_a_pinned_prod_is_still_a_conflict(repo, projects):
    for score in (0.1, 0.2):
        repo.evaluator("tone", code(score))
        repo.run("publish", "--env", "staging")
    repo.run(*PROMOTE)
    projects[1].create("tone", body=projects[0].versions("tone")[0].definition.body)
    assert "E701" in repo.run(*PROMOTE, status=1).stderr


@pytest.mark.parametrize("others", [[], ["backup"]])
def test_a_remote_need_not_be_called_origin(repo, emulator, tmp_path, others):
    first = team(tmp_path, "platform")
    first.evaluator("tone")
    first.run("publish")
    repo.git("init")
    repo.git("remote", "add", "upstream", "https://example.invalid/acme/platform")
    for name in others:
        repo.git("remote", "add", name, "https://example.invalid/acme/backup")
        repo.git("config", "branch.main.remote", "upstream")
    repo.evaluator("tone", code(0.5))
    repo.run("publish")
    assert pins(repo) == {"tone": "2"}


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("builtin.tool", "one of `builtin.tool_call_accuracy`"),
        ("builtin.coherance", "did you mean `builtin.coherence`?"),
        ("f1_score", "did you mean `builtin.f1_score`?"),
        ("builtin.zzz", "check the name"),
    ],
)
def test_a_suggestion_is_like_the_name_and_not_its_prefix(repo, emulator, name, hint):
    assert hint in repo.run("pin", name, status=2).stderr
