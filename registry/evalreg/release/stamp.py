"""The metadata that marks a version as ours and serves audits. A stamp never proves content."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evalreg.definition import Published
from evalreg.release.git import Git

DIGEST = "evalreg_digest"
REPOSITORY = "evalreg_repository"
OWNER = "evalreg_owner"
COMMIT = "evalreg_commit"
CI_RUN = "evalreg_ci_run"
PROMOTED_FROM = "evalreg_promoted_from"

_MAX_VALUE = 512
# `scheme://host/path` or `host:path`. A path on this machine names no repository.
_REMOTE = re.compile(r"(?:(?!file:)\w+://[^/]+/|[^/\\:]{2,}:(?!//))([^?#]+)")


@dataclass(frozen=True)
class Provenance:
    """Who is publishing. Each part is None where it is not known."""

    repository: str | None = None
    commit: str | None = None
    ci_run: str | None = None

    @classmethod
    def of(cls, root: Path, environ: Mapping[str, str]) -> "Provenance":
        git = Git(root)
        commit = git.ask("rev-parse", "--verify", "HEAD")
        if commit and git.ask("--no-optional-locks", "status", "--porcelain", "--", "evaluators"):
            commit += "-dirty"
        remote = git.ask("config", "--get", "remote.origin.url")
        return cls(repository_name(remote or ""), commit, _ci_run(environ))

    def stamp(self, digest: str, extra: Mapping[str, str]) -> dict[str, str]:
        parts = {REPOSITORY: self.repository, COMMIT: self.commit, CI_RUN: self.ci_run, **extra}
        return {key: value[:_MAX_VALUE] for key, value in parts.items() if value} | {DIGEST: digest}

    def other_team(self, version: Published, owner: str | None = None) -> str | None:
        """Return who else stamped `version`: another repository, or failing that another owner."""
        for ours, key in ((self.repository, REPOSITORY), (owner, OWNER)):
            if ours and (theirs := version.metadata.get(key)):
                return None if theirs == ours[:_MAX_VALUE] else theirs
        return None

    def made(self, version: Published, owner: str | None = None) -> bool:
        """Whether we published `version`. An edit in the portal can carry our stamp along."""
        stamped = version.metadata.get(DIGEST) == version.digest
        return stamped and not self.other_team(version, owner)


def repository_name(remote: str) -> str | None:
    """Return `owner/repository`, the same for a remote's https and ssh forms, with no login."""
    found = _REMOTE.match(remote)
    if not found:
        return None
    parts = [part for part in found[1].lower().split("/") if part not in ("", "_git")]
    return "/".join(parts[-2:]).removesuffix(".git")


def _ci_run(environ: Mapping[str, str]) -> str | None:
    if run := environ.get("GITHUB_RUN_ID"):
        server = environ.get("GITHUB_SERVER_URL", "https://github.com")
        return f"{server}/{environ.get('GITHUB_REPOSITORY', '')}/actions/runs/{run}"
    if build := environ.get("BUILD_BUILDID"):
        project = environ.get("SYSTEM_COLLECTIONURI", "") + environ.get("SYSTEM_TEAMPROJECTID", "")
        return f"{project}/_build/results?buildId={build}"
    return None
