"""The action, our own workflows, and the pipelines that `init --ci` writes."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig

import pytest

from evalreg import EvalregError
from evalreg.scaffold.ci import ci_files, install_source
from support.ci import executable, read_yaml
from support.repository import CHECKOUT, Repository

TOOLS = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
COMMIT = "0123456789abcdef0123456789abcdef01234567"

with_bash = pytest.mark.skipif(sys.platform == "win32", reason="the pipelines run on Linux")


def check_with(tool, *arguments, cwd):
    if not (path := shutil.which(tool, path=TOOLS)):
        pytest.skip(f"{tool} is not installed")
    done = subprocess.run([path, *arguments], cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def github(repo):
    repo.git("init")
    repo.run("init", "--ci", "github")
    return repo


def test_actionlint_accepts_every_workflow(github):
    check_with("actionlint", cwd=github.root)
    check_with("actionlint", *(CHECKOUT / ".github/workflows").iterdir(), cwd=CHECKOUT)


def test_zizmor_finds_nothing(github):
    check_with("zizmor", "--offline", "--strict-collection", ".", cwd=github.root)
    ours = ("--config=.github/zizmor.yml", ".github", "action.yml")
    check_with("zizmor", "--offline", "--strict-collection", *ours, cwd=CHECKOUT)


def test_the_azure_pipelines_meet_their_schema(repo):
    repo.run("init", "--ci", "azure-pipelines")
    files = list(repo.root.glob(".azure-pipelines/**/*.yml"))
    schema = (
        "--builtin-schema=vendor.azure-pipelines",
        "--data-transform=azure-pipelines",
        "--regex-variant=nonunicode",
    )
    assert len(files) == 6
    check_with("check-jsonschema", *schema, *files, cwd=repo.root)


def test_no_pull_request_gets_credentials_and_no_release_is_cancelled(github):
    for path in [*github.root.glob(".github/workflows/*"), *CHECKOUT.glob(".github/workflows/*")]:
        workflow, text = read_yaml(path), path.read_text()
        assert workflow["permissions"] == {}
        # YAML reads the key `on` as true.
        if "pull_request" in workflow[True]:
            assert not any(word in text for word in ("secrets.", ": write", "environment:"))
        for job in workflow["jobs"].values():
            commands = " ".join(step.get("run", "") for step in job.get("steps", []))
            assert "${{" not in commands
            if "evalreg publish" in commands or "evalreg promote" in commands:
                assert (workflow | job)["concurrency"]["cancel-in-progress"] is False


def test_a_root_below_the_top_of_git_gets_its_workflows_at_the_top(repo):
    repo.git("init", "--initial-branch=master")
    inner = Repository(repo.root / "ai" / "evals")
    inner.evaluator("tone")

    inner.run("init", "--ci", "github")

    workflow = read_yaml(repo.root / ".github/workflows/evalreg-publish.yml")
    assert workflow["defaults"]["run"]["working-directory"] == "ai/evals"
    assert workflow[True]["push"] == {"branches": ["master"]}
    assert (inner.root / ".ci/evalreg/install.sh").exists()


def test_the_remote_s_default_branch_is_the_one_that_publishes(repo):
    repo.git("init")
    repo.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
    files = ci_files("azure-pipelines", repo.root)
    assert "--if-tip origin/trunk" in files[".azure-pipelines/evalreg-publish.yml"]
    assert not any("__" in text for text in files.values())


def test_the_gate_is_the_only_suite_and_never_a_guess_among_several(repo):
    def gate():
        return re.search(r"evalreg run (\S+)", "".join(ci_files("github", repo.root).values()))[1]

    repo.write("suites/release.toml", "")
    assert gate() == "suites/release.toml"
    repo.write("suites/smoke.toml", "")
    assert gate() == "suites/gate.toml"


def test_what_no_pipeline_can_hold_is_refused(repo):
    repo.git("init")
    (odd := repo.root / "$(odd)").mkdir()
    with pytest.raises(EvalregError, match="cannot work in"):
        ci_files("github", odd)
    with pytest.raises(EvalregError, match="did you mean `github`"):
        ci_files("gitub", repo.root)


@pytest.mark.parametrize(
    ("url", "more", "source"),
    [
        ("https://me:token@example.invalid/a/b.git", True, "git+https://example.invalid/a/b.git"),
        ("ssh://git@example.invalid/a/b.git", True, "git+ssh://git@example.invalid/a/b.git"),
        ("https://example.invalid/e.whl", False, "https://example.invalid/e.whl"),
        ("https://example.invalid/e.whl?sig=secret", False, ""),
        ("https://example.invalid/$(odd).whl", False, ""),
        ("https://localhost/e.whl", False, ""),
        ("file:///home/me/evalreg", True, ""),
    ],
)
def test_the_install_source_holds_no_login_and_no_local_path(url, more, source):
    vcs = {"vcs_info": {"vcs": "git", "commit_id": COMMIT}, "subdirectory": "x"} if more else {}
    suffix = f"@{COMMIT}#subdirectory=x" if more and source else ""
    assert install_source(json.dumps({"url": url} | vcs)) == source + suffix


def bash(repo, *arguments, **env):
    """Run a script with the programs of `bin/` first on PATH."""
    env = os.environ | env | {"PATH": f"{repo.root / 'bin'}:{os.environ['PATH']}"}
    command = ["bash", *arguments]
    return subprocess.run(command, cwd=repo.root, env=env, capture_output=True, text=True)


@with_bash
def test_the_install_says_what_to_set_and_then_uses_it(github):
    executable(github.root / "bin/python", '#!/bin/sh\necho "$@"\n')
    unset = bash(github, ".ci/evalreg/install.sh")
    assert (unset.returncode, unset.stdout) == (2, "")
    assert "set the CI variable EVALREG_SOURCE" in unset.stderr
    assert bash(github, ".ci/evalreg/install.sh", EVALREG_SOURCE="e.whl").stdout.endswith("e.whl\n")


@with_bash
def test_in_azure_pipelines_the_write_back_uses_az(github, tmp_path):
    executable(github.root / "bin/az", '#!/bin/sh\necho "$@" >&2\n')
    github.git("init", "--bare", tmp_path / "origin.git")
    github.git("remote", "add", "origin", tmp_path / "origin.git")
    github.write("e.lock.json", "{}")

    done = bash(github, ".ci/evalreg/propose-lockfile.sh", "e.lock.json", "main", TF_BUILD="True")

    assert "repos pr create --source-branch evalreg/e --target-branch main" in done.stderr
    assert github.git("ls-tree", "--name-only", "origin/evalreg/e") == "e.lock.json"


def test_the_action_passes_its_input_as_words_and_keeps_the_exit_status(repo):
    script = read_yaml(CHECKOUT / "action.yml")["runs"]["steps"][-1]["run"]
    env = os.environ | {"PATH": TOOLS, "ARGS": "unpin 'two words; $HOME'"}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    assert done.returncode == 2
    assert "`two words; $HOME` is not pinned" in done.stderr


def test_the_pre_commit_hooks_catch_a_broken_grader(github):
    hooks = [shlex.split(hook["entry"]) for hook in read_yaml(CHECKOUT / ".pre-commit-hooks.yaml")]
    assert [github.run(*words[1:]).status for words in hooks] == [0, 0]
    github.write("evaluators/mentions_terms/grade.py", "def grade(:\n")
    assert [github.run(*words[1:], status=1).status for words in hooks] == [1, 1]
