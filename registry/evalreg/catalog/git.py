"""The few things that releases ask of git."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from evalreg.foundation.errors import EvalregError
from evalreg.foundation.scratch import scratch_folder
from evalreg.foundation.text import shorten

_REMOTE_BRANCHES = "refs/remotes/"
_ORIGIN = "origin"
_TIMEOUT = 120


@dataclass(frozen=True)
class Git:
    """The repository around `folder`, which need not be its top."""

    folder: Path

    def run(self, *arguments: str, **variables: str) -> str:
        """Return what git prints. Raises `EvalregError` if it fails."""
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self.folder,
                env={**os.environ, "GIT_TERMINAL_PROMPT": "0", **variables},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=_TIMEOUT,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise EvalregError(f"git did not run: {error}", "check that git is on PATH") from None
        if done.returncode:
            message = f"`git {arguments[0]}` failed: {shorten(done.stderr, 300)}"
            raise EvalregError(message, "run this inside a git checkout that git trusts")
        return done.stdout.strip()

    def ask(self, *arguments: str) -> str | None:
        """Return what git prints, or None if there is no answer, no repository or no git."""
        try:
            return self.run(*arguments) or None
        except EvalregError:
            return None

    def remote(self) -> str:
        """Return `origin`, or without one, the only remote or else the one that HEAD tracks."""
        names = (self.ask("remote") or "").split()
        if len(names) > 1 and _ORIGIN not in names:
            branch = self.ask("symbolic-ref", "--short", "HEAD")
            names = (self.ask("config", "--get", f"branch.{branch}.remote") or "").split()
        return names[0] if len(names) == 1 else _ORIGIN

    def remote_url(self) -> str | None:
        # Most checkouts have an `origin`, which saves a call.
        url = self.ask("config", "--get", f"remote.{_ORIGIN}.url")
        return url or self.ask("config", "--get", f"remote.{self.remote()}.url")

    def commit(self, ref: str) -> str:
        """Return the commit that `ref` names."""
        if found := self.ask("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}"):
            return found
        if self.run("rev-parse", "--is-shallow-repository") == "true":
            hint = (
                "run `git fetch --unshallow`; in CI, set `fetch-depth: 0` on actions/checkout,"
                " or `fetchDepth: 0` in Azure Pipelines"
            )
            raise EvalregError(f"`{ref}` is not in this clone, which is shallow", hint)
        raise EvalregError(f"git knows no commit `{ref}`", "check the name, or run `git fetch`")

    def first_commit(self) -> str | None:
        """Return the commit with which the main line starts. None if this clone cannot tell."""
        if self.ask("rev-parse", "--is-shallow-repository") != "false":
            return None
        return self.ask("rev-list", "--first-parent", "--max-parents=0", "HEAD", "--")

    def has_commit(self, commit: str) -> bool | None:
        """Whether the repository holds `commit`. None if it is shallow, or there is none."""
        if self.ask("rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}"):
            return True
        return False if self.ask("rev-parse", "--is-shallow-repository") == "false" else None

    def fork_point(self, ref: str) -> str:
        """Return where HEAD left `ref`, so that what others merged since is not seen as undone."""
        commit = self.commit(ref)
        return self.ask("merge-base", commit, "HEAD") or commit

    def tip(self, ref: str) -> str:
        """Return the commit at the tip of `ref` now.

        For `origin/main` that takes the remote's word: a rerun CI job is checked out with its
        copy of the branch set back to the old commit.
        """
        known = self.commit(ref)
        name = self.ask("rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", ref)
        if not name or not name.startswith(_REMOTE_BRANCHES):
            return known
        remote, _, branch = name.removeprefix(_REMOTE_BRANCHES).partition("/")
        # Git's own message is left out, since it can quote a URL that holds a token.
        if answer := self.ask("ls-remote", "--", remote, f"refs/heads/{branch}"):
            return answer.split()[0]
        hint = (
            "check that git can read the remote; in CI, keep the checkout's credentials with"
            " `persist-credentials: true`, or `persistCredentials: true` in Azure Pipelines"
        )
        raise EvalregError(f"`{remote}` did not say where `{branch}` is now", hint)

    def history(self, commit: str, *paths: str) -> list[str]:
        """Return the commits on the main line up to `commit` that changed any of `paths`."""
        return self.run("rev-list", "--first-parent", commit, "--", *paths).split()

    def export(self, commit: str, folder: str, into: Path) -> None:
        """Write `folder` as `commit` had it, if it did, under `into`. The index is not touched."""
        tree = self.ask("rev-parse", "--verify", f"{commit}:./{folder}")
        if tree is None:
            return
        top = Git(Path(self.run("rev-parse", "--show-toplevel")))
        with scratch_folder() as scratch:
            index = str(scratch / "index")
            top.run("read-tree", tree, GIT_INDEX_FILE=index)
            prefix = f"--prefix={(into / folder).as_posix()}/"
            top.run("checkout-index", "--all", prefix, GIT_INDEX_FILE=index)
