"""The metadata that marks a version as ours and serves audits. A stamp never proves content."""

import platform
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from evalreg.catalog.git import Git
from evalreg.foundation.definition import Published, digest_of
from evalreg.foundation.errors import InputError
from evalreg.foundation.files import read_toml
from evalreg.source.folder import SETTINGS_FILE
from evalreg.source.tree import EVALUATORS

DIGEST = "evalreg_digest"
REPOSITORY = "evalreg_repository"
OWNER = "evalreg_owner"
CHECKOUT = "evalreg_checkout"
FIRST_COMMIT = "evalreg_first_commit"
FOLDER = "evalreg_folder"
DEPRECATED_BY = "evalreg_deprecated_by"
SUITE = "evalreg_suite"
COMMIT = "evalreg_commit"
CI_RUN = "evalreg_ci_run"
PROMOTED_FROM = "evalreg_promoted_from"
#: The entry by which we find an eval or a run again. Release 0.1.0 stamped nothing else on them.
KEY = "evalreg_key"

_MAX_VALUE = 512
# `scheme://host/path` or `host:path`. A path on this machine names no repository.
_REMOTE = re.compile(r"(?:(?!file:)\w+://[^/]+/|[^/\\:]{2,}:(?!//))([^?#]+)")
# Azure Repos leaves out a project that has its repository's name.
_NO_PROJECT = re.compile(
    r"(dev\.azure\.com/[^/]+|\.visualstudio\.com(?:/DefaultCollection)?)/_git/([^/?#]+?)(?:\.git)?/?$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Provenance:
    """Who is publishing or running. Each part is None if it is not known."""

    root: Path
    repository: str | None = None
    commit: str | None = None
    ci_run: str | None = None
    #: What earlier releases stamped in place of `repository`, if that differs.
    former_name: str | None = None
    #: What git said about each commit, since many versions name the same one.
    _has_commit: dict[str, bool | None] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, root: Path, environ: Mapping[str, str]) -> "Provenance":
        """Ask git and CI. The commit is `-dirty` if `evaluators/` has changes."""
        git = Git(root)
        commit = git.ask("rev-parse", "--verify", "HEAD")
        if commit and git.ask("--no-optional-locks", "status", "--porcelain", "--", EVALUATORS):
            commit += "-dirty"
        remote = git.remote_url() or ""
        repository, former = repository_name(remote), _last_two_parts(remote)
        former = None if former == repository else former
        return cls(root, repository and repository[:_MAX_VALUE], commit, _ci_run(environ), former)

    @cached_property
    def checkout(self) -> str:
        """A hash of this folder and machine, by which a repository with no remote knows its own."""
        return digest_of([platform.node(), str(self.root)])[-16:]

    @cached_property
    def first_commit(self) -> str | None:
        """What every clone of a repository with no remote has in common."""
        return Git(self.root).first_commit()

    @cached_property
    def folder(self) -> str:
        """The root's place in the repository, such as `/` or `/search/`."""
        return f"/{Git(self.root).ask('rev-parse', '--show-prefix') or ''}"

    @cached_property
    def mark(self) -> str:
        """What our deprecations are signed with. One repository can hold several evalreg.toml."""
        if self.repository is None:
            return self.checkout
        return f"{self.repository}{self.folder}".rstrip("/")[:_MAX_VALUE]

    def is_our_mark(self, mark: str | None) -> bool:
        former = self.former_name and f"{self.former_name}{self.folder}".rstrip("/")
        return mark in (self.mark, former or self.mark)

    def has_folder(self, name: str) -> bool:
        return (self.root / EVALUATORS / name).is_dir()

    def metadata(self, extra: Mapping[str, str]) -> dict[str, str]:
        """Return the stamp for an eval or a run."""
        parts = {REPOSITORY: self.repository, COMMIT: self.commit, CI_RUN: self.ci_run, **extra}
        return {key: value[:_MAX_VALUE] for key, value in parts.items() if value}

    def stamp(self, digest: str, extra: Mapping[str, str]) -> dict[str, str]:
        """Return the stamp for a version."""
        parts = {**extra, DIGEST: digest}
        if not self.repository:
            parts |= {CHECKOUT: self.checkout, FIRST_COMMIT: self.first_commit or ""}
        elif OWNER in extra:
            parts[FOLDER] = self.folder
        return self.metadata(parts)

    def other_team(self, version: Published, owner: str | None = None) -> str | None:
        """Return the other repository or owner that stamped `version`, if one did.

        The repositories decide if both are known, and failing that the owners. If neither can be
        compared, a stamp that names a team is that team's, unless this very checkout made it. One
        that names nobody is another repository's if our history surely lacks its first commit.
        """
        repository, their_owner = version.metadata.get(REPOSITORY), version.metadata.get(OWNER)
        if repository and self.repository:
            if repository not in (self.repository, self.former_name):
                return repository
            # Teams that share a repository have a root each, and are told apart by their owners.
            if FOLDER not in version.metadata or version.metadata[FOLDER] == self.folder:
                return None
        if their_owner and (our_owner := owner or self._folder_owner(version.name)):
            return None if their_owner == our_owner[:_MAX_VALUE] else their_owner
        if version.metadata.get(CHECKOUT) == self.checkout:
            return None
        if not publisher(version) and self._holds(version, FIRST_COMMIT) is False:
            return f"a repository that starts at commit {version.metadata[FIRST_COMMIT][:12]}"
        return repository if repository and not self.repository else their_owner

    def other_team_of_name(
        self, versions: Iterable[Published], owner: str | None = None
    ) -> str | None:
        """Return whose name it is, given its versions newest first, if it is another team's.

        The newest stamp decides, so that a portal edit on top does not leave the name ownerless.
        """
        stamped = (each for each in versions if DIGEST in each.metadata or publisher(each))
        newest = next(stamped, None)
        return self.other_team(newest, owner) if newest else None

    def made(self, version: Published, owner: str | None = None) -> bool:
        """Whether we published `version`. An edit in the portal can carry our stamp along."""
        stamped = version.metadata.get(DIGEST) == version.digest
        return stamped and not self.other_team(version, owner)

    def surely_made(self, version: Published) -> bool:
        """Whether `version` is proven to be ours.

        A stamp that names nobody needs more than `made` asks, since anyone can pull a folder.
        """
        if not self.made(version):
            return False
        if publisher(version) or version.metadata.get(CHECKOUT) == self.checkout:
            return True
        if not self.has_folder(version.name):
            return False
        if CHECKOUT in version.metadata:
            return self._holds(version, FIRST_COMMIT) is True
        # A stamp of 0.1.0 has only its own commit to go by, if it has that.
        return self._holds(version, COMMIT) is not False

    def _holds(self, version: Published, key: str) -> bool | None:
        """Whether we have the commit that a stamp gives as `key`. None if there is no telling."""
        commit = version.metadata.get(key, "").removesuffix("-dirty")
        if not commit:
            return None
        if commit not in self._has_commit:
            self._has_commit[commit] = Git(self.root).has_commit(commit)
        return self._has_commit[commit]

    def _folder_owner(self, name: str) -> str | None:
        try:
            owner = read_toml(self.root / EVALUATORS / name / SETTINGS_FILE).data.get("owner")
        except InputError:
            return None
        return owner if isinstance(owner, str) else None


def publisher(version: Published) -> str | None:
    """Return whom to ask about a version: its owner, or else its repository."""
    return version.metadata.get(OWNER) or version.metadata.get(REPOSITORY)


def repository_name(remote: str) -> str | None:
    """Return `owner/repository`, the same for a remote's https and ssh forms, with no login."""
    return _last_two_parts(_NO_PROJECT.sub(r"\1/\2/_git/\2", remote))


def _last_two_parts(remote: str) -> str | None:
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
