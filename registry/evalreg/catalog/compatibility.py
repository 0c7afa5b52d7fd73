"""Which changes of an evaluator's contract break the suites that use it."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from evalreg.catalog.narrowing import Constraints, narrowed_properties
from evalreg.foundation.definition import Contract, Definition, digest_of
from evalreg.kinds import define, kind_of
from evalreg.kinds.mapping import input_sets
from evalreg.kinds.scale import Scale
from evalreg.source.folder import SCHEMA_FILE, SETTINGS_FILE


@dataclass(frozen=True)
class BreakingChange:
    """A change of contract that can break a suite."""

    #: The value of `acknowledge` that accepts this one change.
    token: str
    message: str
    #: Where an evaluator's folder declares what changed.
    file: str = SETTINGS_FILE
    #: Why it may go ahead, if it may.
    excuse: str | None = None


def breaking_changes(old: Contract, new: Contract) -> tuple[BreakingChange, ...]:
    """Return each change for which a caller of `old` may have to change too."""
    try:
        changes = [replace(change, file=SCHEMA_FILE) for change in _inputs(old, new)]
        changes += _parameters(old, new)
    except (AttributeError, TypeError):
        # The service stores any JSON as a schema.
        changes = [_change("one of the two schemas is too malformed to compare", "malformed")]
    return tuple(dict.fromkeys([*changes, *_metrics(old, new)]))


def review(
    old: Definition, new: Definition, acknowledged: Collection[str], earlier: Iterable[Definition]
) -> tuple[BreakingChange, ...]:
    """Return the breaking changes with their excuses. `earlier` is read only if needed."""
    contract = _as_written(new)
    changes = tuple(
        replace(change, excuse="acknowledged") if change.token in acknowledged else change
        for change in breaking_changes(_as_written(old), contract)
    )
    if all(change.excuse for change in changes):
        return changes
    if any(_as_written(definition) == contract for definition in earlier):
        return excused(changes, "back to an earlier contract")
    return changes


def excused(changes: Iterable[BreakingChange], excuse: str) -> tuple[BreakingChange, ...]:
    return tuple(replace(change, excuse=change.excuse or excuse) for change in changes)


def acknowledgement(changes: Iterable[BreakingChange]) -> str:
    """Return the line for `evaluator.toml` that acknowledges `changes`."""
    tokens = [f'"{change.token}"' for change in changes]
    return "acknowledge = " + (tokens[0] if len(tokens) == 1 else f"[{', '.join(tokens)}]")


def _as_written(definition: Definition) -> Contract:
    """Leave out the schemas that the service adds to some kinds, which no folder can match."""
    kind = kind_of(definition.contract.type)
    if kind.needs_schema_file:
        return definition.contract
    body = kind.body(kind.settings(definition.body), "", {})
    return define(definition.name, body, definition.contract.levels).contract


def _change(message: str, *parts: str) -> BreakingChange:
    """Spell the token so that it pastes into TOML, with a hash for what that leaves out."""
    spelled = ":".join(parts).replace(" ", "-")
    token = re.sub(r"[^A-Za-z0-9_.:\[\]-]", "", spelled)[:60]
    return BreakingChange(
        token if token == spelled else f"{token}~{digest_of(spelled)[-6:]}", message
    )


def _inputs(old: Contract, new: Contract) -> Iterator[BreakingChange]:
    if old.is_nested != new.is_nested:
        turn = "nested to flat" if old.is_nested else "flat to nested"
        yield _change(f"the schema went from {turn}, which changes its mapping", turn)
    was, now = (Constraints(each.data_schema, [each.row_schema]) for each in (old, new))
    for given in input_sets(old):
        had = was.required.union(given)
        lacking = [sorted(now.required.union(needed) - had) for needed in input_sets(new)]
        for name in min(lacking, key=len):
            yield _change(f"the column `{name}` is now required", "required-column", name)
    for place, rule in narrowed_properties(was, now):
        yield _change(f"the column `{place}` must now be {rule}", "narrowed", place, rule)


def _parameters(old: Contract, new: Contract) -> Iterator[BreakingChange]:
    was, now = (Constraints(each.init_parameters, [each.init_parameters]) for each in (old, new))
    for name in sorted(now.required - was.required):
        yield _change(f"the init parameter `{name}` is now required", "required-parameter", name)
    for place, rule in narrowed_properties(was, now):
        message = f"the init parameter `{place}` must now be {rule}"
        yield _change(message, "narrowed-parameter", place, rule)


def _metrics(old: Contract, new: Contract) -> Iterator[BreakingChange]:
    for name, metric in old.metrics.items():
        if name not in new.metrics:
            yield _change(f"the metric `{name}` was renamed or removed", "removed-metric", name)
            continue
        was, now = Scale.of(name, metric), Scale.of(name, new.metrics[name])
        if (was.low, was.high) != (now.low, now.high):
            span = now.describe_range()
            message = f"the metric `{name}` now runs from {span}, not {was.describe_range()}"
            yield _change(message, "metric-range", name, span)
        direction = new.metrics[name].get("desirable_direction", "increase")
        if direction != metric.get("desirable_direction", "increase"):
            message = f"the direction of the metric `{name}` is now `{direction}`"
            yield _change(message, "metric-direction", name, str(direction))
