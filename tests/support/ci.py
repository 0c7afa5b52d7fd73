"""A git host with pull requests, and runners on which the generated pipelines' steps run.

Each step runs in bash. To be quick, `install.sh` is left out and `evalreg` runs in the test's
process. With PLAY_WHEEL set to a wheel of evalreg, each job runs its `install.sh` and the real
command, in the virtual environment PLAY_VENV or else in a new one.
"""

import json
import os
import select
import shutil
import socket
import subprocess
import sys
import venv
from pathlib import Path
from unittest import mock

import yaml

from support.repository import Repository

WHEEL, VENV = os.environ.get("PLAY_WHEEL"), os.environ.get("PLAY_VENV")

# Both keep each pull request's description in a file that is named after its branch.
FAKE_GH = """#!/usr/bin/env bash
case "$2" in
  */environments/prod) [ "${REVIEWERS:=1}" != unreadable ] && echo "$REVIEWERS" ;;
  list) [ ! -f "$PULL_REQUESTS/${4#*/}" ] || echo "${4#*/}" ;;
  create) set -o noclobber; echo "${10}" > "$PULL_REQUESTS/${4#*/}" ;;
  edit) echo "$5" > "$PULL_REQUESTS/$3" ;;
esac
"""
FAKE_AZ = """#!/usr/bin/env bash
case "$3" in
  list) [ ! -f "$PULL_REQUESTS/${5#*/}" ] || echo "${5#*/}" ;;
  create) set -o noclobber; [ "${#11}" -le 4000 ] && echo "${11}" > "$PULL_REQUESTS/${5#*/}" ;;
  update) echo "$7" > "$PULL_REQUESTS/$5" ;;
esac
"""
RELAY = f"""#!{sys.executable} -IS
import json, os, socket, sys
server = socket.create_connection(("127.0.0.1", int(os.environ["RELAY_PORT"]))).makefile("rw")
print(json.dumps([sys.argv[1:], os.getcwd(), dict(os.environ)]), file=server, flush=True)
status, stdout, stderr = json.loads(server.readline())
sys.stdout.write(stdout)
sys.stderr.write(stderr)
sys.exit(status)
"""


def read_yaml(path):
    return yaml.safe_load(Path(path).read_text(encoding="utf-8"))


def executable(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def copy_into(source, folder):
    """Copy a file, or a folder's content, as an artifact's upload and download do."""
    folder.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, folder, dirs_exist_ok=True)
    else:
        shutil.copy(source, folder)


class Runner:
    """The machine of one job, with a fresh checkout."""

    def __init__(self, hub, commit):
        self.home = hub.new_folder()
        self.root = hub.checkout(commit, self.home / "checkout").root
        self._env = os.environ | {"PULL_REQUESTS": str(hub.pull_requests)}
        tools = [hub.home / "bin"]
        if WHEEL:
            tools.append(Path(VENV or self.home / "venv", "bin"))
            self._env |= {"PYTHONPATH": "", "EVALREG_SOURCE": WHEEL}
        self._env["PATH"] = os.pathsep.join([*map(str, tools), os.environ["PATH"]])

    def bash(self, script, folder, env):
        """Run a step, and return whether it succeeded and what it printed."""
        if "install.sh" in script and not WHEEL:
            return True, ""
        if "install.sh" in script and not VENV:
            venv.create(self.home / "venv", with_pip=True)
        log = self.home / "log"
        with socket.create_server(("127.0.0.1", 0)) as server, log.open("w") as file:
            env = self._env | {"RELAY_PORT": str(server.getsockname()[1])} | env
            command = ["bash", "-eo", "pipefail", "-c", script]
            step = subprocess.Popen(
                command, cwd=self.root / folder, env=env, stdout=file, stderr=file
            )
            while step.poll() is None:
                if select.select([server], [], [], 0.003)[0]:
                    _relay(server)
        return step.returncode == 0, f"$ {script}\n{log.read_text()}"


def _relay(server):
    connection, _ = server.accept()
    with connection, connection.makefile("rw") as client:
        arguments, folder, env = json.loads(client.readline())
        with mock.patch.dict(os.environ, env):
            ran = Repository(Path(folder)).run(*arguments, status=None)
        client.write(json.dumps([ran.status, ran.stdout, ran.stderr]) + "\n")


class Hub:
    """A bare repository with pull requests, on GitHub or on Azure DevOps."""

    def __init__(self, system, home, author):
        self.system, self.home, self.author, self._folders = system, home, author, 0
        self.origin, self.pull_requests = home / "origin.git", home / "pull-requests"
        self.pull_requests.mkdir(parents=True)
        executable(home / "bin/gh", FAKE_GH)
        executable(home / "bin/az", FAKE_AZ)
        if not WHEEL:
            executable(home / "bin/evalreg", RELAY)
        author.git("init")
        author.git("init", "--bare", self.origin)
        author.git("remote", "add", "origin", self.origin)

    def new_folder(self):
        self._folders += 1
        (folder := self.home / f"folder-{self._folders}").mkdir()
        return folder

    def checkout(self, commit, folder):
        """As actions/checkout does, this sets the copy of the branch back to the run's commit."""
        clone = Repository(folder)
        self.author.git("clone", "--quiet", self.origin, folder)
        clone.git("switch", "--detach", commit)
        if clone.git("branch", "--remotes", "--contains", commit, "origin/main"):
            clone.git("update-ref", "refs/remotes/origin/main", commit)
        return clone

    def push(self, branch="main"):
        """Commit all of the author's files to a branch, push it, and return the commit."""
        self.author.git("checkout", "-B", branch)
        self.author.git("add", ".")
        self.author.git("commit", "--allow-empty", "-m", f"Work on {branch}")
        self.author.git("push", "origin", branch)
        return self.author.git("rev-parse", "HEAD")

    def play(self, pipeline, commit, *, approve=True, **variables):
        """Run `evalreg-PIPELINE.yml`. Without `approve`, a job in prod is left waiting.

        If `approve` is a function, it is what happens while that job waits.
        """
        from support.ci_players import AzureRun, GitHubRun

        run = (GitHubRun if self.system == "github" else AzureRun)(self, commit, approve, variables)
        run.play(f"evalreg-{pipeline}.yml")
        return run

    def proposals(self):
        """Return the description of each open pull request, by its branch's last name."""
        return {file.name: file.read_text() for file in sorted(self.pull_requests.iterdir())}

    def merge(self, branch):
        """Merge a pushed branch into main, close its pull request, and return the commit."""
        self.author.git("switch", "main")
        self.author.git("fetch")
        self.author.git("merge", "--no-ff", "-m", f"Merge {branch}", f"origin/{branch}")
        self.author.git("push", "origin", "main")
        (self.pull_requests / branch.rpartition("/")[2]).unlink(missing_ok=True)
        return self.author.git("rev-parse", "HEAD")
