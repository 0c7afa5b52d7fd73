"""Making a project's deprecation notices equal to the `[deprecated]` table of evalreg.toml."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from tomli_w import dumps

from evalreg.calls.pool import Pool
from evalreg.catalog.references import parse_one
from evalreg.catalog.stamp import DEPRECATED_BY
from evalreg.catalog.versions import history
from evalreg.foundation.definition import BUILTIN_PREFIX, DEPRECATED
from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.text import nearest, short_digest
from evalreg.release.amend import amend, one_line
from evalreg.release.plan import DeprecationChange

if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Mapping, Sequence
    from pathlib import Path

    from evalreg.catalog.references import Reference
    from evalreg.foundation.config import Config
    from evalreg.foundation.definition import Definition, Pin, Published
    from evalreg.release.project_state import ProjectState


@dataclass(frozen=True)
class DeprecationTable:
    """The reasons in `[deprecated]`, and the file that holds them."""

    reasons: Mapping[Reference, str]
    path: Path

    @classmethod
    def of(cls, config: Config) -> DeprecationTable:
        lines = config.tables.get("deprecated", {})
        reasons = {parse_one(key): one_line(reason) for key, reason in lines.items()}
        return cls(reasons, config.root / config.source)

    @property
    def names(self) -> set[str]:
        return {line.name for line in self.reasons}

    def lines(self, name: str) -> list[Reference]:
        """Return the lines about `name`. One for a digest comes before one for every version."""
        about = (line for line in self.reasons if line.name == name)
        return sorted(about, key=lambda line: -len(line.digest or ""))

    def numbered(self, line: Reference, versions: Iterable[Published] | None) -> Diagnostic:
        """Return the finding for a line like `"pii@3"`. `versions` is None with no project."""
        message = f"`{line}` cannot be deprecated so, since a number differs between projects"
        meant = next((each for each in versions or () if each.version == line.version), None)
        if meant:
            exact = {f"{line.name}@{short_digest(meant.digest)}": self.reasons[line]}
            hint = f"for this project's version {meant.version}, write: {dumps(exact).strip()}"
        else:
            project = f"the project that has version {line.version}"
            hint = f"`evalreg plan --env NAME`, for {project}, prints the line to write"
        return Diagnostic("E707", message, hint, self.path)

    def changes_since(self, old: DeprecationTable) -> list[DeprecationChange]:
        return [
            DeprecationChange(line.name, line.digest, self.reasons.get(line))
            for line in sorted({*old.reasons, *self.reasons}, key=str)
            if old.reasons.get(line) != self.reasons.get(line) and not line.version
        ]


@dataclass(frozen=True)
class Review:
    """What one name needs. `versions` is newest first, and empty if they are not ours to change."""

    name: str
    versions: Sequence[Published] = ()
    #: The reason that each deprecated version should have, by its number.
    reasons: Mapping[str, str] = field(default_factory=dict)
    findings: tuple[Diagnostic, ...] = ()

    @property
    def changes(self) -> list[DeprecationChange]:
        return [
            DeprecationChange(self.name, each.version, self.reasons.get(each.version))
            for each in reversed(self.versions)
            if each.deprecation != self.reasons.get(each.version)
        ]


@dataclass(frozen=True)
class Deprecations:
    """Compares the table with one project, and applies it there."""

    state: ProjectState
    table: DeprecationTable
    pins: Mapping[str, Pin]

    def review(self, names: Collection[str], coming: Iterable[Definition] = ()) -> list[Review]:
        """Review `names`, or with none, all. `coming` is content that is yet to be published."""
        marked = {name for name, newest in self.state.listed.items() if self._is_marked(newest)}
        chosen = [name for name in self.table.names | marked if not names or name in names]
        unpublished = {each.name: each.pin(None) for each in coming}
        with Pool() as pool:
            reviews = pool.each(lambda name: self._review(name, unpublished.get(name)), chosen)
            return sorted(reviews, key=lambda review: review.name)

    def apply(self, review: Review) -> None:
        """Write a name's notices. Raises `ServiceError` if that fails; a rerun finishes the job.

        The listing shows only each name's newest version. So that one is marked before any older
        one is deprecated, and loses its mark last: an undo always knows which names to look at.
        """
        if not review.versions:
            return
        project, newest = self.state.project, review.versions[0]
        changes = {change.version: change.reason for change in review.changes}
        mark = self.state.provenance.mark if review.reasons else None
        if mark and newest.metadata.get(DEPRECATED_BY) != mark:
            amend(project, newest, {}, {DEPRECATED_BY: mark})
        for version in reversed(review.versions):
            if version.version in changes:
                amend(project, version, {DEPRECATED: changes[version.version]})
        if not mark and DEPRECATED_BY in newest.metadata:
            amend(project, newest, {}, {DEPRECATED_BY: None})

    def _is_marked(self, newest: Published) -> bool:
        """Whether the name has notices that are ours to undo."""
        mark, provenance = newest.metadata.get(DEPRECATED_BY), self.state.provenance
        if mark is None:
            return newest.deprecation is not None and provenance.surely_made(newest)
        if provenance.is_our_mark(mark) or mark == provenance.checkout:
            return True
        return provenance.has_folder(newest.name) and provenance.made(newest)

    def _review(self, name: str, coming: Pin | None) -> Review:
        lines = self.table.lines(name)
        versions = list(history(self.state.project.catalog, name))
        if lines and versions and (why := self._not_ours(versions)):
            hint = "remove the line, or run again with `--take-over` if the name is now yours"
            message = f"cannot deprecate `{name}`: it {why}"
            return Review(name, findings=(Diagnostic("E701", message, hint, self.table.path),))
        if numbered := [self.table.numbered(line, versions) for line in lines if line.version]:
            return Review(name, findings=tuple(numbered))
        reasons = {}
        for version in versions:
            if line := next((each for each in lines if each.matches(version.pin())), None):
                reasons[version.version] = self.table.reasons[line]
        contents = [*(version.pin() for version in versions), *([coming] if coming else [])]
        unused = [line for line in lines if not any(map(line.matches, contents))]
        return Review(name, versions, reasons, tuple(map(self._unused, unused)))

    def _not_ours(self, versions: Sequence[Published]) -> str | None:
        newest = versions[0]
        provenance, pin = self.state.provenance, self.pins.get(newest.name)
        if newest.name.startswith(BUILTIN_PREFIX):
            return "is a built-in"
        if self.state.take_over or provenance.is_our_mark(newest.metadata.get(DEPRECATED_BY)):
            return None
        if team := provenance.other_team_of_name(versions):
            return f"was published by `{team}`"
        adopted = pin is not None and pin.digest == newest.digest
        return None if adopted or provenance.made(newest) else "was not published from here"

    def _unused(self, line: Reference) -> Diagnostic:
        hint = "check the name and the digest; remove the line once no project has that content"
        listed = self.state.listed
        if line.name not in listed and (match := nearest(line.name, listed)):
            hint = f"did you mean `{match}`?"
        message = f"`{line}` is deprecated, but this project has no such version"
        return Diagnostic("W701", message, hint, self.table.path)
