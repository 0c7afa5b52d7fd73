"""`prune`: deleting old versions of ours that nothing needs. No other job deletes a version."""

import json
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from fnmatch import fnmatch
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote

from evalreg.calls.pool import Pool
from evalreg.catalog.git import Git
from evalreg.catalog.references import parse, resolve_one
from evalreg.catalog.stamp import Provenance
from evalreg.catalog.usage import Use, read_usage
from evalreg.catalog.versions import history, number
from evalreg.context import Context
from evalreg.foundation.definition import Json, Published
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError, ServiceError
from evalreg.foundation.files import read_text, write_atomically
from evalreg.foundation.text import count, quoted
from evalreg.kinds.lock import Lock
from evalreg.release.publishing import write_lock
from evalreg.source.unbundle import folder_files

_DAY = 24 * 60 * 60
_LOCKFILES = "evaluators*.lock.json"
_SUBMODULE = re.compile(r'^\s*path\s*=\s*"?(.+?)"?\s*$', re.MULTILINE)


@dataclass(frozen=True)
class PrunedVersion:
    """One version that `prune` looked at."""

    published: Published
    #: Why it stays. None for a version that can go.
    kept: str | None
    deleted: bool = False
    #: The folder with its copy, once that is saved.
    copy: Path | None = None
    #: Why it could not be deleted.
    error: str | None = None

    def to_dict(self) -> Json:
        return {
            "name": self.published.name,
            "version": self.published.version,
            "digest": self.published.digest,
            "kept": self.kept,
            "deleted": self.deleted,
            "copy": self.copy and display(self.copy),
            "error": self.error,
        }


@dataclass(frozen=True)
class PruneReport:
    """What stays, and what can go or went, by name and version."""

    versions: tuple[PrunedVersion, ...]

    @property
    def ok(self) -> bool:
        """Whether no deletion failed."""
        return not any(each.error for each in self.versions)

    def to_dict(self) -> Json:
        return {"ok": self.ok, "versions": [each.to_dict() for each in self.versions]}


def prune(context: Context, names: Sequence[str], older_than: float, *, yes: bool) -> PruneReport:
    """List the versions of `names`, or of all, that can go, and with `yes` delete them."""
    if not older_than >= 0:
        raise EvalregError(f"`older_than` is {older_than}", "give a number of days from 0 up")
    context.require_endpoint()
    with write_lock(context) if yes else nullcontext():
        keeper = _Keeper(context, older_than)
        histories = _histories(context, names, keeper.provenance)
        found = [each for versions in histories for each in keeper.review(versions)]
        found = keeper.with_usage(found)
        return PruneReport(tuple(_delete(context, found) if yes else found))


def _histories(
    context: Context, names: Sequence[str], provenance: Provenance
) -> list[list[Published]]:
    """Return each name's versions, newest first."""
    catalog = context.project().catalog
    references = parse(names)
    for reference in references:
        if reference.version or reference.digest:
            hint = f"give the name alone: `evalreg prune {reference.name}`"
            raise EvalregError(f"`{reference}` names a version", hint)
        resolve_one(catalog, reference)
    chosen = {reference.name for reference in references} or {
        name
        for name, newest in catalog.newest().items()
        if number(newest.version) > 1 and not provenance.other_team(newest)
    }
    with Pool() as pool:
        return list(pool.in_order(lambda name: list(history(catalog, name)), sorted(chosen)))


class _Keeper:
    """Finds the reasons to keep a version."""

    def __init__(self, context: Context, days: float) -> None:
        self.provenance = Provenance.of(context.root, os.environ)
        self._locks = [Lock.load(path) for path in _find_lockfiles(context.root)]
        self._endpoint, self._project = context.require_endpoint(), context.project()
        self._days, self._now = days, self._project.catalog.now()

    def review(self, versions: Sequence[Published]) -> Iterator[PrunedVersion]:
        """Yield a name's versions, oldest first, with the reasons that need no usage."""
        for version in reversed(versions):
            yield PrunedVersion(version, self._reason(version, versions))

    def with_usage(self, found: Sequence[PrunedVersion]) -> list[PrunedVersion]:
        """Also keep what is in use. Raises `ServiceError` if usage cannot be read in full."""
        uses: dict[str, list[Use]] = {each.published.name: [] for each in found if not each.kept}
        try:
            for use in read_usage(self._project, uses):
                uses[use.evaluator].append(use)
        except ServiceError as error:
            message = f"{error.message}\nUsage could not be read in full, so nothing was deleted."
            raise ServiceError(message, error.hint, status=error.status, code=error.code) from None
        return [
            each
            if each.kept
            else replace(each, kept=self._use(each.published, uses[each.published.name]))
            for each in found
        ]

    def _reason(self, version: Published, versions: Sequence[Published]) -> str | None:
        if version is versions[0]:
            return "the newest"
        if not self.provenance.surely_made(version) or self.provenance.other_team_of_name(versions):
            return "not ours"
        for lock in self._locks:
            if lock.path and self._pins(lock, version, versions):
                return f"pinned in {display(lock.path)}"
        if self._is_recent(version.created_at):
            return f"made in the last {self._days:g} days"
        # Until it was replaced, `pin` and an eval with no version took it, perhaps with no trace.
        if self._is_recent(versions[versions.index(version) - 1].created_at):
            return f"the newest within the last {self._days:g} days"
        return None

    def _pins(self, lock: Lock, version: Published, versions: Collection[Published]) -> bool:
        """Whether the lockfile needs the version: by its number, or if that fails, its content."""
        pin = lock.pins.get(version.name)
        if pin is None:
            return False
        if not lock.is_for(self._endpoint):
            return pin.digest == version.digest
        holds = any((each.version, each.digest) == (pin.version, pin.digest) for each in versions)
        return pin.version == version.version or (not holds and pin.digest == version.digest)

    def _use(self, version: Published, uses: Sequence[Use]) -> str | None:
        named = [use for use in uses if use.version == version.version]
        if rules := [rule for use in named for rule in use.rules]:
            return f"named by the rule {quoted(rules)}"
        for use in named:
            if use.is_running or self._is_recent(use.last_used):
                user = use.repository or use.suite or count(len(use.evals), "other eval")
                return f"used on {use.last_used:%Y-%m-%d} by {user}"
        return None

    def _is_recent(self, moment: datetime | None) -> bool:
        if moment is None:
            return True
        return self._days > 0 and (self._now - moment).total_seconds() < self._days * _DAY


def _delete(context: Context, found: Sequence[PrunedVersion]) -> list[PrunedVersion]:
    """Save a copy of every version that can go, and only then delete them."""
    catalog = context.project().catalog

    def delete(entry: PrunedVersion) -> PrunedVersion:
        version = entry.published
        if entry.kept:
            return entry
        try:
            there = catalog.get(version.name, version.version)
            if there and (there.digest, there.created_at) != (version.digest, version.created_at):
                return replace(entry, kept="changed since it was listed")
            if there:
                catalog.delete(version.name, version.version)
        except ServiceError as error:
            return replace(entry, error=error.message)
        return replace(entry, deleted=True)

    saved = [
        each if each.kept else replace(each, copy=_save(context, each.published)) for each in found
    ]
    with Pool() as pool:
        return list(pool.in_order(delete, saved))


def _save(context: Context, version: Published) -> Path:
    """Write the version as the project holds it, and beside that the folder that publishes it."""
    definition = version.definition
    label = f"{quote(version.name, safe='')}@{number(version.version)}-{version.digest[7:19]}"
    folder = (
        context.config.state_folder() / "pruned" / (context.environment.name or "default") / label
    )
    record = {
        "copy_version": 1,
        "endpoint": context.require_endpoint(),
        "name": version.name,
        "version": version.version,
        "digest": version.digest,
        "created_at": version.created_at and version.created_at.isoformat(),
        **asdict(definition.details),
        "notices": dict(version.notices),
        "metadata": dict(version.metadata),
        "supported_evaluation_levels": definition.contract.levels,
        "definition": definition.body,
    }
    write_atomically(folder / "version.json", json.dumps(record, indent=2) + "\n")
    with suppress(EvalregError):
        for file, text in folder_files(definition).items():
            write_atomically(folder / "folder" / file, text)
    return folder


def _find_lockfiles(root: Path) -> list[Path]:
    """Return the lockfiles under `root`, and in the rest of the git checkout around it.

    Raises `EvalregError` if there is a folder that cannot be searched.
    """
    top = next((each for each in (root, *root.parents) if (each / ".git").exists()), root)
    for entry in (Git(top).ask("ls-files", "-tz", "--", f"*{_LOCKFILES}") or "").split("\0"):
        # Git tags with S what a sparse checkout leaves out.
        if entry.startswith("S ") and not (top / entry[2:]).exists():
            _refuse(top / entry[2:], "is not checked out", "run `git sparse-checkout disable`")
    return sorted(_walk(top))


def _walk(top: Path) -> Iterator[Path]:
    def unreadable(error: OSError) -> NoReturn:
        why = f"cannot be read ({error.strerror})"
        _refuse(Path(error.filename), why, "make it readable, or prune from a fresh clone")

    seen: set[str] = set()
    for folder, folders, files in os.walk(top, onerror=unreadable, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if name != ".git")
        yield from (Path(folder, name) for name in files if fnmatch(name, _LOCKFILES))
        if ".gitmodules" in files:
            for path in _SUBMODULE.findall(read_text(Path(folder, ".gitmodules"))):
                if (module := Path(folder, path)).is_dir() and not any(module.iterdir()):
                    hint = "run `git submodule update --init --recursive`"
                    _refuse(module, "is a submodule that is not checked out", hint)


def _refuse(path: Path, why: str, hint: str) -> NoReturn:
    message = f"{display(path)} {why}, so not every pin is known and nothing was deleted"
    raise EvalregError(message, hint)
