"""Adopting published evaluators as folders, without losing anything that a folder holds."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from evalreg.calls.pool import Pool
from evalreg.catalog.details import overlaid, stated_in
from evalreg.catalog.pulled_folder import adopt
from evalreg.catalog.references import parse, resolve
from evalreg.catalog.stamp import Provenance
from evalreg.catalog.versions import find_newest, history, newest_of
from evalreg.context import Context
from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.errors import EvalregError
from evalreg.kinds.lock import Lock
from evalreg.source import names
from evalreg.source.folder import Folder
from evalreg.source.loading import folder_names, load, reading_order
from evalreg.source.tree import EVALUATORS, Tree
from evalreg.source.unbundle import CANNOT_RUN, folder_errors

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from evalreg.catalog.references import Reference
    from evalreg.foundation.definition import Json, Published
    from evalreg.foundry.catalog import Catalog
    from evalreg.kinds.lock import Lockfile
    from evalreg.source.loading import Source


@dataclass(frozen=True)
class Pulled:
    """One version. `findings` say why it was `skipped`, or what to mend in the written folder."""

    name: str
    version: str
    state: Literal["written", "unchanged", "pinned", "skipped"]
    findings: tuple[Diagnostic, ...] = ()
    #: The version that was pinned before, and still is.
    pinned: str | None = None
    #: The errors of the published version that the folder's `ignore` hides.
    silenced: tuple[Diagnostic, ...] = ()
    #: The other lockfile whose pin the folder holds, if the folder stays for that reason.
    folder_follows: str | None = None


@dataclass(frozen=True)
class PullReport:
    """What became of each version that was pulled."""

    pulled: tuple[Pulled, ...]

    @property
    def ok(self) -> bool:
        return not any(each.findings for each in self.pulled)

    def to_dict(self) -> Json:
        entries = [
            vars(each)
            | {"findings": [finding.to_dict() for finding in each.findings]}
            | {"silenced": [finding.to_dict() for finding in each.silenced]}
            for each in self.pulled
        ]
        return {"ok": self.ok, "evaluators": entries}


class Pull:
    """Writes published versions as folders, and pins the names that have no pin."""

    def __init__(self, root: Path, catalog: Catalog, lockfile: Lockfile) -> None:
        self._root, self._catalog, self._lockfile = root, catalog, lockfile
        self._lock = lockfile.read()
        self._folders, self._tree = set(folder_names(root)), Tree(root)

    def run(self, references: Sequence[Reference]) -> PullReport:
        """Write the versions that `references` mean, or with none, the newest of every name."""
        versions = resolve(self._catalog, references) if references else self._all()
        older = {each.name for each in references if each.version or each.digest}
        clashes = names.case_clashes({*self._folders, *(version.name for version in versions)})
        pulled, pins = [], []
        try:
            for version in versions:
                if fault := names.fault(version.name) or clashes.get(version.name):
                    hint = "`evalreg pin` can still use it without a folder"
                    pulled.append(_skipped(version, Diagnostic("E704", fault.message, hint)))
                    continue
                outcome = self._pull(version, is_chosen=version.name in older)
                if pin := self._lock.pins.get(version.name):
                    state = "unchanged" if outcome.state == "pinned" else outcome.state
                    outcome = replace(outcome, state=state, pinned=pin.version)
                elif outcome.state != "skipped":
                    pins.append(self._to_pin(version) if version.name in older else version)
                pulled.append(outcome)
        finally:
            if pins:
                self._lockfile.update(lambda lock: lock.with_pins(each.pin() for each in pins))
        return PullReport(tuple(pulled))

    def _all(self) -> list[Published]:
        def confirm(listed: Published) -> Published | None:
            if names.fault(listed.name):
                return listed
            return find_newest(self._catalog, listed.name, [listed.version])

        with Pool() as pool:
            found = filter(None, pool.each(confirm, self._catalog.newest().values()))
            return sorted(found, key=lambda version: version.name)

    @cached_property
    def _sources(self) -> dict[str, Source]:
        return load(self._root, tolerated=tuple(CANNOT_RUN)).sources

    @cached_property
    def _other_locks(self) -> dict[str, Lock]:
        """The lockfiles of the repository's other environments, by file name."""
        paths = sorted(self._root.glob("evaluators*.lock.json"))
        return {path.name: Lock.load(path) for path in paths if path != self._lockfile.path}

    def _pull(self, version: Published, *, is_chosen: bool) -> Pulled:
        """Make the folder hold `version`. If it `is_chosen`, the user gave its number or digest."""
        name, folder = version.name, self._root / EVALUATORS / version.name
        source = self._sources.get(name) if name in self._folders else None
        if source and _holds(source, version):
            return Pulled(name, version.version, "unchanged", self._errors(name))
        if name in self._folders and not (source and self._is_published(source)):
            if not (lockfile := source and self._pinned_elsewhere(source)):
                message = f"`{name}` has edits that no published version holds"
                hint = "undo them, or move the folder aside and carry them over after the pull"
                return _skipped(version, Diagnostic("E705", message, hint, folder))
            if not is_chosen:
                # This project lags the other one, and a promotion is to bring it up to date.
                return Pulled(name, version.version, "pinned", folder_follows=lockfile)
        try:
            adopt(self._root, version.definition, source, self._lockfile.state_folder)
        except EvalregError as error:
            return _skipped(version, Diagnostic("E706", error.message, error.hint or "", folder))
        errors = self._errors(name)
        shown = {error.code for error in errors}
        silenced = (e for e in folder_errors(version.definition, folder) if e.code not in shown)
        return Pulled(name, version.version, "written", errors, silenced=tuple(silenced))

    def _errors(self, name: str) -> tuple[Diagnostic, ...]:
        # `load` would list every other folder too, for each name again.
        findings = Folder(self._tree, name).findings()
        return tuple(sorted({each for each in findings if each.is_error}, key=reading_order))

    def _pinned_elsewhere(self, source: Source) -> str | None:
        """Return the other lockfile that pins the folder's content, if one does."""
        for file, lock in self._other_locks.items():
            if (pin := lock.pins.get(source.name)) and pin.digest == source.definition.digest:
                return file
        return None

    def _is_published(self, source: Source) -> bool:
        return any(_holds(source, version) for version in history(self._catalog, source.name))

    def _to_pin(self, older: Published) -> Published:
        """Return the newest version, whose pin adopts the name, unless it is another team's."""
        newest = newest_of(self._catalog, older.name) or older
        return older if Provenance.of(self._root, os.environ).other_team(newest) else newest


def _holds(source: Source, version: Published) -> bool:
    published = version.definition.details
    shown = overlaid(published, source.definition.details, stated_in(source))
    return source.definition.digest == version.digest and shown == published


def _skipped(version: Published, finding: Diagnostic) -> Pulled:
    return Pulled(version.name, version.version, "skipped", (finding,))


def pull(context: Context, references: Sequence[str]) -> PullReport:
    parsed = parse(references)
    return Pull(context.root, context.project().catalog, context.lockfile).run(parsed)
