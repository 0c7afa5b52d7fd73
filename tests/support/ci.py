"""Just enough of GitHub Actions to play the generated workflows against real git repositories."""

import os
import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from string import Template

import yaml

from support.repository import Repository

# Keeps each pull request as a file named after its head branch.
FAKE_GH = """#!/usr/bin/env bash
file="$PULL_REQUESTS/${4//\\//-}"
if [ "$2" = create ]; then echo "$4" >> "$file"; else cat "$file" 2>/dev/null || true; fi
"""


def read_yaml(path):
    return yaml.safe_load(Path(path).read_text(encoding="utf-8"))


def executable(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@dataclass
class Run:
    """One run of a workflow. Each job gets a fresh checkout of `commit`."""

    hub: "Hub"
    commit: str
    context: dict
    artifacts: dict = field(default_factory=dict)
    log: str = ""

    def workflow(self, file, only=None):
        """Run the jobs in order, and return how each one ended."""
        results = {}
        for name, job in read_yaml(self.hub.workflows / file)["jobs"].items():
            if only and name not in only:
                continue
            fine = results.get(job.get("needs"), "success") == "success"
            if not self._holds(job.get("if"), fine):
                results[name] = "skipped"
            elif "uses" in job:
                self.context |= {f"inputs.{key}": value for key, value in job["with"].items()}
                (results[name],) = self.workflow(Path(job["uses"]).name).values()
            else:
                results[name] = self._job(name, job)
        return results

    def _job(self, name, job):
        checkout, fine = self.hub.checkout(self.commit), True
        for step in job["steps"]:
            if self._holds(step.get("if"), fine):
                fine &= self._step(step, checkout)
        for key, value in job.get("outputs", {}).items():
            self.context[f"needs.{name}.outputs.{key}"] = self._fill(value)
        return "success" if fine else "failure"

    def _step(self, step, checkout):
        given = {key: self._fill(str(value)) for key, value in step.get("with", {}).items()}
        if "upload-artifact" in step.get("uses", ""):
            self.artifacts[given["name"]] = checkout.root / given["path"]
        elif "download-artifact" in step.get("uses", ""):
            shutil.copy(self.artifacts[given["name"]], checkout.root / given["path"])
        if "run" not in step or "install.sh" in step["run"]:
            return True
        env = {key: self._fill(value) for key, value in step.get("env", {}).items()}
        words = [Template(word).substitute(env) for word in shlex.split(step["run"])]
        if words[0] != "evalreg":
            return subprocess.run(words, cwd=checkout.root, check=False).returncode == 0
        outputs = Path(os.environ["GITHUB_OUTPUT"])
        outputs.write_text("")
        ran = checkout.run(*words[1:], status=None)
        self.log += ran.stdout + ran.stderr
        for key, value in (line.split("=") for line in outputs.read_text().splitlines()):
            self.context[f"steps.{step['id']}.outputs.{key}"] = value
        return ran.status == 0

    def _holds(self, condition, fine):
        condition = condition or ""
        comparisons = re.findall(r"([\w.]+) ([=!])= '(.*?)'", condition)
        return (fine or "!cancelled()" in condition) and all(
            (self.context.get(name, "") == value) == (sign == "=")
            for name, sign, value in comparisons
        )

    def _fill(self, text):
        return re.sub(r"\$\{\{ (.*?) \}\}", lambda found: self.context.get(found[1], ""), text)


class Hub:
    """A bare repository with pull requests, and runners for it."""

    def __init__(self, home, author, monkeypatch):
        self.home, self.author, self.checkouts = home, author, 0
        self.origin, self.pull_requests = home / "origin.git", home / "pull-requests"
        self.workflows = author.root / ".github" / "workflows"
        self.pull_requests.mkdir()
        executable(home / "bin" / "gh", FAKE_GH)
        monkeypatch.setenv("PATH", str(home / "bin"), prepend=os.pathsep)
        monkeypatch.setenv("PULL_REQUESTS", str(self.pull_requests))
        monkeypatch.setenv("GITHUB_OUTPUT", str(home / "outputs"))
        author.git("init", "--bare", self.origin)
        author.git("remote", "add", "origin", self.origin)

    def checkout(self, commit, branch="main"):
        """As actions/checkout does, this sets the copy of the branch back to the run's commit."""
        self.checkouts += 1
        clone = Repository(self.home / f"runner-{self.checkouts}")
        self.author.git("clone", "--quiet", self.origin, clone.root)
        clone.git("switch", "--detach", commit)
        if clone.git("branch", "--remotes", "--contains", commit, f"origin/{branch}"):
            clone.git("update-ref", f"refs/remotes/origin/{branch}", commit)
        return clone

    def run(self, commit, **context):
        return Run(self, commit, {"github.ref": "refs/heads/main", **context})

    def open_branches(self):
        return sorted(line for f in self.pull_requests.iterdir() for line in f.read_text().split())

    def merge(self, branch):
        """Merge a pushed branch into main, close its pull request, and return the commit."""
        self.author.git("switch", "main")
        self.author.git("fetch")
        self.author.git("merge", "--no-ff", "-m", f"Merge {branch}", f"origin/{branch}")
        self.author.git("push", "origin", "main")
        (self.pull_requests / branch.replace("/", "-")).unlink(missing_ok=True)
        return self.author.git("rev-parse", "HEAD")
