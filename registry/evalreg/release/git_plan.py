"""A plan from git alone: the folders now against the folders at a ref. It needs no credentials."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from evalreg.catalog.git import Git
from evalreg.evidence.bar import bar_of
from evalreg.foundation.config import Config
from evalreg.foundation.diagnostics import Diagnostic
from evalreg.foundation.errors import InputError
from evalreg.foundation.scratch import scratch_folder
from evalreg.foundation.text import quoted
from evalreg.release.deprecation import DeprecationTable
from evalreg.release.plan import Action, Plan, Step, compare
from evalreg.source.folder import SCHEMA_FILE, SETTINGS_FILE
from evalreg.source.loading import Source, folder_names, load
from evalreg.source.tree import EVALUATORS

if TYPE_CHECKING:
    from collections.abc import Collection, Iterator, Sequence

    from evalreg.foundation.definition import Definition
    from evalreg.release.desired import DesiredVersion


def plan_against(
    config: Config, ref: str, desired: Sequence[DesiredVersion], names: Collection[str]
) -> Plan:
    """Return what changed for `names`, or all, since HEAD left `ref`.

    A folder that was invalid at `ref` counts as new.
    """
    git = Git(config.root)
    past = _Past(git, git.fork_point(ref))
    sources = past.sources(names or None)
    before = {name: source.definition for name, source in sources.items()}
    lowered = (_lowered_bar(sources[each.name], each) for each in desired if each.name in sources)
    steps = [
        compare(each, before.pop(each.name, None), past.earlier(each.name)) for each in desired
    ]
    steps += [Step(name, Action.ORPHANED, old=old) for name, old in before.items()]
    table = DeprecationTable.of(config)
    changes = table.changes_since(past.deprecations(config.source))
    numbered = (table.numbered(line, None) for line in table.reasons if line.version)
    return Plan(
        tuple(sorted(steps, key=lambda step: step.name)),
        against=ref,
        diagnostics=(*filter(None, lowered), *numbered),
        deprecations=tuple(each for each in changes if not names or each.name in names),
    )


def _lowered_bar(before: Source, now: DesiredVersion) -> Diagnostic | None:
    """Warn of a bar that was lowered or removed, since no diff of the content shows that."""
    lowered = [
        f"{key} = {least:g}"
        for key, least in bar_of(before).items()
        if key not in now.bar_check.bar or now.bar_check.bar[key] < least
    ]
    if not lowered or now.folder is None:
        return None
    message = f"the bar of `{now.name}` is lower than before, when it had {quoted(lowered)}"
    return Diagnostic("W711", message, "check that this is meant", now.folder / SETTINGS_FILE)


@dataclass(frozen=True)
class _Past:
    """The repository at one commit."""

    git: Git
    commit: str

    def sources(self, names: Collection[str] | None) -> dict[str, Source]:
        with scratch_folder() as root:
            self.git.export(self.commit, EVALUATORS, root)
            there = [name for name in folder_names(root) if names is None or name in names]
            return load(root, there).sources if there else {}

    def deprecations(self, file: str) -> DeprecationTable:
        """Return the table in the configuration `file`. If that was invalid, it counts as empty."""
        with scratch_folder() as root:
            text = self.git.ask("show", f"{self.commit}:./{file}") or ""
            (root / file).write_text(text, encoding="utf-8")
            (root / EVALUATORS).mkdir()
            try:
                return DeprecationTable.of(Config.load(root))
            except InputError:
                return DeprecationTable.of(Config(root))

    def earlier(self, name: str) -> Iterator[Definition]:
        """Yield the contracts that the main line had, since each merge published its own."""
        paths = [f"{EVALUATORS}/{name}/{file}" for file in (SCHEMA_FILE, SETTINGS_FILE)]
        for commit in self.git.history(self.commit, *paths):
            yield from (
                each.definition for each in _Past(self.git, commit).sources([name]).values()
            )
