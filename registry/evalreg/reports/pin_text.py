"""Pins and the rules that deploy them, with their checks and changes, for a terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalreg.foundation.text import columns, count, inert, short_digest
from evalreg.release.outcome_text import breaking_lines

if TYPE_CHECKING:
    from collections.abc import Sequence

    from evalreg.catalog.inventory import InventoryEntry
    from evalreg.catalog.pinning import PinChange
    from evalreg.catalog.pull import Pulled
    from evalreg.catalog.upgrades import Upgrade
    from evalreg.catalog.verify import PinCheck, RuleCheck
    from evalreg.deploy.plan import Deployment
_DONE = {"create": "created", "update": "updated", "remove": "removed"}


def inventory_text(entries: Sequence[InventoryEntry]) -> str:
    if not entries:
        return "Nothing is pinned. `evalreg publish` and `evalreg pin` add pins."
    rows = [
        [e.name, e.version or "-", e.type or "-", short_digest(e.digest or ""), e.state]
        for e in entries
    ]
    return columns([["name", "version", "type", "digest", "state"], *rows])


def checks_text(checks: Sequence[PinCheck]) -> str:
    if not checks:
        return "Every pin is at the newest version."
    rows, lines = [], []
    for check in checks:
        name, version = check.pin.name, check.pin.version
        rows.append([check.state.value, name, f"version {version}", check.explanation])
        if check.deprecation:
            lines.append(f"{name}@{version}: deprecated: {check.deprecation}")
        lines += _upgrade_lines(f"{name}@{check.newest}", check.upgrade)
    return "\n".join([columns(rows), *lines])


def changes_text(changes: Sequence[PinChange]) -> str:
    lines = []
    for change in changes:
        lines += _upgrade_lines(change.name, change.upgrade)
        notices = change.published.notices if change.published else {}
        lines += [f"{change.name}: {label.lower()}: {text}" for label, text in notices.items()]
    return "\n".join([columns([_change_row(change) for change in changes]), *lines])


def _upgrade_lines(label: str, upgrade: Upgrade) -> list[str]:
    changes = [f"{label}: can move verdicts: {change}" for change in upgrade.changes]
    return [*breaking_lines(label, upgrade.breaking), *changes]


def _change_row(change: PinChange) -> list[str]:
    before, after = change.before, change.after
    if after is None:
        return ["unpinned", change.name, "", ""]
    was = f" (was {before.version})" if before and before != after else ""
    word = "unchanged" if before == after else "pinned"
    return [word, change.name, f"version {after.version}{was}", short_digest(after.digest)]


def pulled_text(pulled: Sequence[Pulled]) -> str:
    rows = []
    for each in pulled:
        is_elsewhere = each.pinned not in (None, each.version)
        remark = f"the pin stays at version {each.pinned}" if is_elsewhere else ""
        stays = each.folder_follows and f"the folder stays as {each.folder_follows} pins it"
        remarks = "; ".join(filter(None, [remark, stays]))
        rows.append([each.state, each.name, f"version {each.version}", remarks])
    silenced = [
        inert(f"{each.name}: silenced with `ignore`: {finding.code} {finding.message}")
        for each in pulled
        for finding in each.silenced
    ]
    return "\n".join([columns(rows), *silenced])


def deployment_text(deployment: Deployment) -> str:
    rows = []
    for step in deployment.steps:
        word = _DONE.get(step.action, step.action) if deployment.applied else step.action
        rows += _rule_rows(str(word), step.suite, step.changes)
    planned = 0 if deployment.applied else sum(step.writes for step in deployment.steps)
    closing = [f"Without `--check`, this writes {count(planned, 'rule')}."] if planned else []
    return "\n".join([columns(rows), *closing])


def rule_checks_text(checks: Sequence[RuleCheck]) -> str:
    return columns(
        [row for c in checks for row in _rule_rows(c.state.value, f"rule {c.rule}", c.reasons)]
    )


def _rule_rows(word: str, name: str, details: Sequence[str]) -> list[list[str]]:
    first, *rest = details or [""]
    return [[word, name, first], *(["", "", each] for each in rest)]
