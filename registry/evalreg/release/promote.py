"""What one environment pins, as content for another."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

from evalreg.calls.pool import Pool
from evalreg.catalog import stamp
from evalreg.catalog.references import resolve
from evalreg.catalog.verify import fetch_pinned
from evalreg.catalog.versions import history, number
from evalreg.foundation.definition import BUILTIN_PREFIX
from evalreg.foundation.diagnostics import Diagnostic, display
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import quoted
from evalreg.release.desired import DesiredVersion
from evalreg.source.folder import Folder
from evalreg.source.tree import Tree
from evalreg.source.unbundle import CANNOT_RUN, folder_errors

if TYPE_CHECKING:
    from collections.abc import Collection, Sequence

    from evalreg.catalog.references import Reference
    from evalreg.foundation.definition import Published
    from evalreg.release.project_state import ProjectState

Which = Literal["pinned", "newest"]


class TrailingLockError(EvalregError):
    """The source's lockfile is behind what we published there."""

    exit_status = 1


@dataclass(frozen=True)
class Promotion:
    """The content to take from `source`, the project of the environment called `env`."""

    source: ProjectState
    env: str
    #: The names that have a folder in this repository.
    folders: Collection[str]
    #: The names in `[deprecated]`.
    deprecated: Collection[str]
    take_over: bool = False

    def content(self, references: Sequence[Reference], use: Which | None) -> list[DesiredVersion]:
        """Return what to publish. Raises on drift, or if it is unclear what is meant."""
        exact = [each for each in references if each.version or each.digest]
        versions = resolve(self.source.project.catalog, exact)
        names = [each.name for each in references if each not in exact]
        if references:
            versions += self._pinned([name for name in names if not self._is_retired(name)], use)
        else:
            unpinned = [] if use == "pinned" else self._published_but_unpinned()
            versions += self._pinned(sorted([*self.source.lock.pins, *unpinned]), use)
        if not versions and not self.deprecated:
            hint = f"run `evalreg publish --env {self.env}`, or merge its lockfile"
            raise EvalregError(f"`{self.env}` pins nothing to promote", hint)
        return [self._desired(version) for version in versions]

    def _is_retired(self, name: str) -> bool:
        """Whether all that is left to promote of a name is its deprecation."""
        is_current = name in self.source.lock.pins or name in self.folders
        return name in self.deprecated and not is_current

    def _published_but_unpinned(self) -> list[str]:
        """Return our names that were first published after the lockfile was written."""
        pins, listed = self.source.lock.pins, self.source.listed
        return list(self._ahead([n for n in self.folders if n in listed and n not in pins]))

    def _pinned(self, names: Sequence[str], use: Which | None) -> list[Published]:
        ahead = {} if use == "pinned" else self._ahead(names)
        if ahead and use is None:
            raise self._trailing(ahead)
        pins = [self.source.lock.pin(name) for name in names if name not in ahead]
        return [*fetch_pinned(self.source.project.catalog, pins).values(), *ahead.values()]

    def _ahead(self, names: Sequence[str]) -> dict[str, Published]:
        """Return what we last published for each name whose pin does not have it."""
        custom = [name for name in names if not name.startswith(BUILTIN_PREFIX)]
        with Pool() as pool:
            found = pool.each(self._last_published_past_pin, custom)
            return {version.name: version for version in found if version}

    def _last_published_past_pin(self, name: str) -> Published | None:
        source = self.source
        pin, newest = source.lock.pins.get(name), source.newest(name)
        if newest is None or (pin and pin.digest == newest.digest):
            return None
        for version in history(source.project.catalog, name):
            if pin and number(version.version) <= number(pin.version):
                break
            if source.provenance.made(version):
                return None if pin and pin.digest == version.digest else version
        return None

    def _trailing(self, ahead: dict[str, Published]) -> TrailingLockError:
        path = self.source.lock.path
        published = quoted(f"{name}@{ahead[name].version}" for name in sorted(ahead))
        message = (
            f"{display(path) if path else 'the lockfile'} is behind what we last published to"
            f" `{self.env}`: {published}"
        )
        hint = (
            "merge the lockfile's write-back and run again, or say which is meant with"
            " `--use pinned` or `--use newest`"
        )
        return TrailingLockError(message, hint)

    def _desired(self, version: Published) -> DesiredVersion:
        kept = {k: v for k, v in version.metadata.items() if k in (stamp.COMMIT, stamp.OWNER)}
        origin = {stamp.PROMOTED_FROM: f"{self.env}@{version.version}"}
        taken_over = self.take_over and version.name in self.folders
        theirs = self.source.provenance.other_team(version) and not taken_over
        borrowed = version.version if theirs or version.name.startswith(BUILTIN_PREFIX) else None
        return DesiredVersion(
            version.definition,
            stamp=kept | origin,
            borrowed=borrowed,
            faults=() if borrowed else self._faults(version),
            source_had=partial(self._had, version.name),
        )

    def _had(self, name: str, digest: str) -> bool:
        versions = history(self.source.project.catalog, name)
        return name in self.folders and any(each.digest == digest for each in versions)

    def _faults(self, version: Published) -> tuple[Diagnostic, ...]:
        """Return why code that no `publish` has checked would fail. Its folder may ignore that."""
        name, tree = version.name, Tree(self.source.provenance.root)
        if version.metadata.get(stamp.DIGEST) == version.digest:
            return ()
        try:
            errors = folder_errors(version.definition, tree.path / name)
        except EvalregError:
            return ()
        ignored = Folder(tree, name).settings.get("ignore", ())
        hint = f"mend it and publish it to `{self.env}`, or name the evaluators to promote"
        return tuple(
            Diagnostic(each.code, f"`{name}@{version.version}` cannot run: {each.message}", hint)
            for each in errors
            if each.code in CANNOT_RUN and each.code not in ignored
        )
