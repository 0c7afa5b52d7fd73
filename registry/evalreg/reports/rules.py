"""Deployments and the checks of rules, for a terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalreg.foundation.text import columns, count

if TYPE_CHECKING:
    from collections.abc import Sequence

    from evalreg.catalog.verify import RuleCheck
    from evalreg.deploy.plan import Deployment

_DONE = {"create": "created", "update": "updated", "remove": "removed"}


def deployment_text(deployment: Deployment) -> str:
    rows = []
    for step in deployment.steps:
        word = _DONE.get(step.action, step.action) if deployment.applied else step.action
        rows += _rows(str(word), step.suite, step.changes)
    planned = 0 if deployment.applied else sum(step.writes for step in deployment.steps)
    closing = [f"Without `--check`, this writes {count(planned, 'rule')}."] if planned else []
    return "\n".join([columns(rows), *closing])


def rule_checks_text(checks: Sequence[RuleCheck]) -> str:
    return columns(
        [row for c in checks for row in _rows(c.state.value, f"rule {c.rule}", c.reasons)]
    )


def _rows(word: str, name: str, details: Sequence[str]) -> list[list[str]]:
    first, *rest = details or [""]
    return [[word, name, first], *(["", "", each] for each in rest)]
