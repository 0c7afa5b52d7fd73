"""`plan` against a project and against git."""

import shutil
from contextlib import chdir

import pytest

from evalreg import Workspace
from evalreg.reports import plan_report
from support.release import actions, code, lockfile, writes
from support.repository import Repository, nested

OPTIONAL = nested(response="string", locale="string")
REQUIRING = nested(["locale"], response="string", locale="string")


def commit(repo):
    repo.git("add", ".")
    repo.git("commit", "-m", "Change")


@pytest.fixture
def tracked(repo):
    repo.git("init")
    repo.evaluator("tone", code(1.0), OPTIONAL)
    commit(repo)
    return repo


def test_it_tells_the_six_actions_apart_and_writes_nothing(repo, portal, emulator):
    for name in ("edited", "unpinned", "described", "same", "foreign", "removed"):
        repo.evaluator(name)
    repo.run("publish")
    portal.create("theirs")
    portal.create("foreign")
    repo.run("unpin", "unpinned")
    repo.evaluator("edited", code(0.5), OPTIONAL)
    repo.evaluator("described", settings='description = "New"')
    repo.evaluator("new")
    shutil.rmtree(repo.root / "evaluators/removed")
    before = lockfile(repo).read_bytes()
    emulator.requests.clear()

    assert actions(repo.run("plan", "--format", "json", status=1)) == {
        "described": "update-details",
        "edited": "create",
        "foreign": "conflict",
        "new": "create",
        "removed": "orphaned",
        "same": "unchanged",
        "unpinned": "re-pin",
    }
    repo.run("plan", "edited")
    repo.run("plan", "edited", "--check", status=1)
    text = repo.run("plan", "--check", status=1).stdout
    assert "+++ new/grade.py" in text
    assert "+    return 0.5 if item['response'] else 0.0" in text
    assert '+        "locale": {' in text
    assert text.endswith(
        "1 create, 1 update, 1 re-pin, 1 update-details, 1 unchanged, 1 conflict, 1 orphaned\n"
    )
    assert repo.run("plan", "same", "--check").stdout == "No changes: 1 unchanged\n"
    assert (writes(emulator), lockfile(repo).read_bytes()) == ([], before)


def test_against_needs_no_project_and_leaves_git_alone(tracked):
    tracked.write("evaluators/_lib/limits.py", "TOP = 1.0\n")
    tracked.evaluator("helped", "from _lib.limits import TOP\n" + code("TOP"))
    tracked.evaluator("removed")
    tracked.evaluator("broken", "def grade(:\n")
    tracked.write(".gitattributes", "evaluators export-ignore\n")
    commit(tracked)
    tracked.write("evaluators/_lib/limits.py", "TOP = 0.5\n")
    tracked.evaluator("broken")
    shutil.rmtree(tracked.root / "evaluators/removed")
    status = tracked.git("status", "--porcelain")

    assert actions(tracked.run("plan", "--against", "HEAD", "--json")) == {
        "broken": "create",
        "helped": "create",
        "removed": "orphaned",
        "tone": "unchanged",
    }
    assert tracked.git("status", "--porcelain") == status


def test_against_works_where_the_root_is_below_the_top_of_git(repo):
    repo.git("init")
    repo.git("commit", "--allow-empty", "-m", "Start")
    inner = Repository(repo.root / "services" / "my evals")
    folder = inner.evaluator("tone")
    commit(repo)
    inner.evaluator("tone", code(0.5))

    with chdir(folder):
        (step,) = Workspace.open().plan(against="HEAD").steps
        (new,) = Workspace.open().plan(["tone"], against="HEAD~1").steps

    assert "+    return 0.5" in step.diff
    assert (new.action, new.old) == ("create", None)


def test_what_the_base_gained_since_is_not_shown_as_undone(tracked):
    tracked.git("branch", "feature")
    tracked.evaluator("tone", code(0.5), OPTIONAL)
    commit(tracked)
    tracked.git("switch", "feature")

    assert "No changes since main" in tracked.run("plan", "--against", "main", "--check").stdout


def test_a_revert_needs_no_acknowledgement_but_a_new_break_does(tracked):
    tracked.evaluator("tone", schema=REQUIRING)
    assert "E702" in tracked.run("plan", "--against", "main", status=1).stderr
    commit(tracked)
    tracked.evaluator("tone", schema=OPTIONAL)
    commit(tracked)
    tracked.evaluator("tone", schema=REQUIRING)

    assert "back to an earlier contract" in tracked.run("plan", "--against", "main").stdout


def test_a_shallow_clone_is_explained(tracked, tmp_path):
    tracked.git("commit", "--allow-empty", "-m", "More")
    tracked.git("clone", "--depth=1", tracked.root.as_uri(), tmp_path / "shallow")

    ran = Repository(tmp_path / "shallow").run("plan", "--against", "HEAD~1", status=2)

    assert "which is shallow" in ran.stderr
    assert "fetch-depth: 0" in ran.stderr


@pytest.mark.parametrize("ref", ["nowhere", "--all", ""])
def test_an_unknown_ref_is_refused(tracked, ref):
    assert "git knows no commit" in tracked.run("plan", f"--against={ref}", status=2).stderr


def test_no_repository_and_no_git_are_explained(repo, monkeypatch):
    assert "inside a git checkout" in repo.run("plan", "--against", "main", status=2).stderr
    monkeypatch.setenv("PATH", "")
    assert "git is on PATH" in repo.run("plan", "--against", "main", status=2).stderr


def test_the_job_summary_holds_the_plan_and_keeps_code_in_its_fence(tracked, monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    tracked.evaluator("tone", "# ```\n" + code(0.5), REQUIRING)

    ran = tracked.run("plan", "--against", "main", "--format", "markdown", status=1)

    assert (tmp_path / "summary.md").read_text(encoding="utf-8").strip() == ran.stdout.strip()
    assert (
        "| update | `tone` | a new version after the published version (BREAKING) |" in ran.stdout
    )
    assert '```toml\nacknowledge = "required-column:locale"\n```' in ran.stdout
    assert "````diff\n" in ran.stdout
    assert "::error file=evaluators/tone/schema.json" in ran.stderr


def test_diffs_past_the_size_of_a_summary_are_counted(tracked, monkeypatch):
    monkeypatch.setattr(plan_report, "_DIFF_CHARACTERS", 10)
    tracked.evaluator("tone", code(0.5), OPTIONAL)

    ran = tracked.run("plan", "--against", "main", "--format", "markdown")

    assert "1 more diff did not fit" in ran.stdout
    assert "```diff" not in ran.stdout


def test_a_suite_shows_the_verdicts_that_flip(tracked):
    tracked.write("rows.jsonl", [{"id": word, "response": word} for word in ("a", "bb", "ccc")])
    tracked.write("suite.toml", 'name = "s"\ndataset = "rows.jsonl"\n[criteria.tone]\n')
    plan = ("plan", "--against", "main", "--suite", "suite.toml")
    assert "uses no evaluator whose content changed" in tracked.run(*plan).stdout
    longer = "def grade(sample, item):\n    return len(item['response']) > 1\n"
    tracked.evaluator("tone", longer, OPTIONAL)

    assert "tone: 1 of 3 verdicts flip (1 now fail, 0 now pass)" in tracked.run(*plan).stdout
    assert "| `a` | `tone` |" in tracked.run(*plan, "--format", "markdown").stdout


def test_old_code_gets_the_answer_where_it_reads_it(tracked):
    reads = "def grade(sample, item):\n    return float(item.get('sample.output_text') == 'a')\n"
    tracked.evaluator("tone", reads, OPTIONAL, "verbatim = true")
    tracked.git("add", ".")
    tracked.git("commit", "-m", "Adopt the code as it is")
    tracked.evaluator("tone", reads, OPTIONAL, "verbatim = false")
    tracked.write("rows.jsonl", [{"id": word, "response": word} for word in "ab"])
    tracked.write("suite.toml", 'dataset = "rows.jsonl"\n[criteria.tone]\n')

    ran = tracked.run("plan", "--against", "main", "--suite", "suite.toml", "--json")

    change = ran.json["verdicts"]["changes"]["tone"]
    assert (change["before"], change["after"], change["flips"]) == (0.5, 0.5, [])


def test_an_orphan_s_pin_is_mentioned_only_while_it_has_one(repo, emulator):
    folder = repo.evaluator("tone")
    repo.run("publish")
    shutil.rmtree(folder)
    assert "version 1 and its pin stay" in repo.run("plan").stdout
    repo.run("unpin", "tone")
    assert "no folder any more; version 1 stays\n" in repo.run("plan").stdout
