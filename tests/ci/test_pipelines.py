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
from evalreg.foundation.config import Config
from evalreg.release.environment_roles import EnvironmentRoles
from evalreg.scaffold.ci import pipelines
from evalreg.scaffold.install_source import install_source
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


@pytest.fixture
def both(tmp_path):
    """A publisher's repository and a consumer's, each with the pipelines of both systems."""
    publisher, consumer = Repository(tmp_path / "publisher"), Repository(tmp_path / "consumer")
    publisher.evaluator("tone")
    consumer.write("evaluators.lock.json", "{}")
    for each in (publisher, consumer):
        each.git("init")
        each.run("init", "--ci", "github")
        each.run("init", "--ci", "azure-pipelines")
    return tmp_path


def test_actionlint_accepts_every_workflow(both):
    check_with("actionlint", cwd=both / "publisher")
    check_with("actionlint", cwd=both / "consumer")
    check_with("actionlint", *(CHECKOUT / ".github/workflows").iterdir(), cwd=CHECKOUT)


def test_shellcheck_accepts_every_script(both):
    scripts = both / "consumer/.ci/evalreg"
    check_with("shellcheck", "--external-sources", *scripts.iterdir(), cwd=scripts)


def test_zizmor_finds_nothing(both):
    check_with("zizmor", "--offline", "--strict-collection", "publisher", "consumer", cwd=both)
    ours = ("--config=.github/zizmor.yml", ".github", "action.yml")
    check_with("zizmor", "--offline", "--strict-collection", *ours, cwd=CHECKOUT)


def test_the_azure_pipelines_meet_their_schema(both):
    files = list(both.glob("*/.azure-pipelines/*.yml"))
    schema = (
        "--builtin-schema=vendor.azure-pipelines",
        "--data-transform=azure-pipelines",
        "--regex-variant=nonunicode",
    )
    assert len(files) == 7
    check_with("check-jsonschema", *schema, *files, cwd=both)


def test_each_job_has_a_time_limit_and_a_gate_s_is_above_both_waits(both):
    wait = int(re.search(r"SECONDS:-(\d+)", (both / "consumer/.ci/evalreg/gate.sh").read_text())[1])
    jobs = [
        job
        for path in both.glob("*/.github/workflows/*")
        for job in read_yaml(path)["jobs"].values()
    ]
    for pipeline in map(read_yaml, both.glob("*/.azure-pipelines/*")):
        jobs += [job for stage in pipeline.get("stages", [pipeline]) for job in stage["jobs"]]
    for job in (job for job in jobs if "uses" not in job):
        minutes = int(job.get("timeout-minutes") or job["timeoutInMinutes"])
        assert "gate.sh" not in str(job) or minutes * 60 > 2 * wait


@pytest.mark.parametrize(
    ("configured", "pinned", "expected"),
    [
        ([], [], EnvironmentRoles(False, "staging", "prod", ["staging", "prod"])),
        (
            ["production", "dev"],
            [],
            EnvironmentRoles(False, "dev", "production", ["dev", "production"]),
        ),
        ([], [""], EnvironmentRoles(True, "", "", [""])),
        (["dev", "prod"], [".prod"], EnvironmentRoles(True, "prod", "prod", ["prod"])),
        (
            ["prod", "dev"],
            [".prod", ".dev"],
            EnvironmentRoles(True, "dev", "prod", ["prod", "dev"]),
        ),
    ],
)
def test_the_projects_are_the_repository_s_own(repo, configured, pinned, expected):
    tables = (f'[environments.{name}]\nendpoint = "http://127.0.0.1:1"\n' for name in configured)
    repo.write("evalreg.toml", "".join(tables))
    for name in pinned:
        repo.write(f"evaluators{name}.lock.json", "{}")
    assert EnvironmentRoles.of(Config.load(repo.root)) == expected


def test_init_says_what_is_left_to_set_up(repo):
    assert (
        "for CI: add [environments.staging] to evalreg.toml"
        in repo.run("init", "--ci", "github").stderr
    )


def test_an_install_from_a_clone_names_its_remote_if_that_has_the_commit(repo):
    repo.write("pyproject.toml", "")
    for command in (
        "init",
        "add .",
        "commit -m First",
        "remote add origin git@example.invalid:a/b.git",
    ):
        repo.git(*command.split())
    record = json.dumps({"url": repo.root.as_uri(), "dir_info": {}})
    assert install_source(record) == ""
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    commit = repo.git("rev-parse", "HEAD")
    assert install_source(record) == f"git+ssh://git@example.invalid/a/b.git@{commit}"
    repo.git("remote", "rename", "origin", "work")
    assert install_source(record).endswith(f"a/b.git@{commit}")


def test_no_publisher_s_pull_request_gets_credentials_and_no_approval_blocks_the_next(github):
    for path in [*github.root.glob(".github/workflows/*"), *CHECKOUT.glob(".github/workflows/*")]:
        workflow, text = read_yaml(path), path.read_text()
        assert workflow["permissions"] == {}
        # YAML reads the key `on` as true.
        if "pull_request" in workflow[True]:
            assert not any(word in text for word in ("secrets.", ": write", "environment:"))
        for job in workflow["jobs"].values():
            commands = " ".join(step.get("run", "") for step in job.get("steps", []))
            assert "${{" not in commands
            if "evalreg publish" in commands:
                assert (workflow | job)["concurrency"]["cancel-in-progress"] is False
            if job.get("environment") == "prod":
                assert job["concurrency"]["cancel-in-progress"] is True


def test_a_root_below_the_top_of_git_gets_its_workflows_at_the_top(repo):
    repo.git("init", "--initial-branch=master")
    inner = Repository(repo.root / "ai" / "evals")
    inner.evaluator("tone")

    inner.run("init", "--ci", "github")

    workflow = read_yaml(repo.root / ".github/workflows/evalreg-publish.yml")
    assert workflow["defaults"]["run"]["working-directory"] == "ai/evals"
    assert workflow[True]["push"] == {"branches": ["master"]}
    assert (inner.root / ".ci/evalreg/install.sh").exists()


@pytest.mark.parametrize("remote", ["origin", "work"])
def test_the_remote_s_default_branch_is_the_one_that_publishes(repo, remote):
    repo.git("init")
    repo.git("remote", "add", remote, "https://example.invalid/a/b.git")
    repo.git("symbolic-ref", f"refs/remotes/{remote}/HEAD", f"refs/remotes/{remote}/trunk")
    files = pipelines("azure-pipelines", repo.root).files
    assert "--if-tip origin/trunk" in files[".azure-pipelines/evalreg-publish.yml"]
    assert not any("__" in text for text in files.values())


def test_what_no_pipeline_can_hold_is_refused(repo):
    repo.git("init")
    (odd := repo.root / "$(odd)").mkdir()
    with pytest.raises(EvalregError, match="cannot work in"):
        pipelines("github", odd)
    with pytest.raises(EvalregError, match="did you mean `github`"):
        pipelines("gitub", repo.root)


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
    script = github.root / ".ci/evalreg/install.sh"
    script.write_text(re.sub(r"(?m)^default=.*", 'default=""', script.read_text()))
    unset = bash(github, ".ci/evalreg/install.sh")
    assert (unset.returncode, unset.stdout) == (2, "")
    assert "set the CI variable EVALREG_SOURCE" in unset.stderr
    assert bash(github, ".ci/evalreg/install.sh", EVALREG_SOURCE="e.whl").stdout.endswith("e.whl\n")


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
