"""What differs between two versions that can move a verdict, beside the breaking changes."""

from collections.abc import Iterator
from dataclasses import dataclass

from evalreg.catalog.compatibility import BreakingChange, breaking_changes
from evalreg.foundation.definition import BUILTIN_PREFIX, Definition, Json, Pin, digest_of
from evalreg.foundation.text import quoted
from evalreg.kinds import kind_of
from evalreg.kinds.base import primary_metric


@dataclass(frozen=True)
class Upgrade:
    """All that a move from one version to another changes for a suite."""

    breaking: tuple[BreakingChange, ...] = ()
    #: The changes after which a suite still runs, but may give other verdicts.
    changes: tuple[str, ...] = ()

    @classmethod
    def between(cls, old: Pin, new: Pin, content: Definition | None = None) -> "Upgrade":
        """Compare two pins. `content` is the new one's, and tells whether the code changed too."""
        if old.name.startswith(BUILTIN_PREFIX) and old.version != new.version:
            grading = ["how the service grades it may have changed"]
        elif old.digest == new.digest:
            return cls()
        else:
            grading = list(_content(old, new, content))
        breaking = breaking_changes(old.contract, new.contract)
        try:
            changes = [*_metrics(old, new), *_inputs(old, new), *grading]
        except (AttributeError, TypeError):
            changes = grading  # The service stores any JSON as a schema.
        return cls(breaking, tuple(changes if changes or breaking else ["its schemas changed"]))


def _content(old: Pin, new: Pin, content: Definition | None) -> Iterator[str]:
    was, now = old.contract.type, new.contract.type
    if was != now:
        yield f"its kind went from {was} to {now}"
    elif content is None:
        yield f"its {now} " + ("changed" if old.contract == new.contract else "may have changed")
    elif digest_of(kind_of(now).identity(content.body, old.contract)) != old.digest:
        # With the old contract put back, the digest differs only if something else does.
        yield f"its {now} changed"


def _metrics(old: Pin, new: Pin) -> Iterator[str]:
    old_kind, new_kind = kind_of(old.contract.type), kind_of(new.contract.type)
    was, now = old_kind.metrics(old.name, old.contract), new_kind.metrics(new.name, new.contract)
    for name in now:
        if name not in was:
            yield f"the metric `{name}` is new"
            continue
        before = old_kind.scale(old.name, was, name).threshold
        after = new_kind.scale(new.name, now, name).threshold
        if before != after:
            yield f"the threshold of `{name}` went from {_number(before)} to {_number(after)}"
        if was[name].get("type") != now[name].get("type"):
            yield f"the metric `{name}` is now {now[name].get('type')}"
    if (primary := primary_metric(now)) != primary_metric(was):
        yield f"`{primary}` now decides the verdict" if primary else "no metric is primary now"


def _inputs(old: Pin, new: Pin) -> Iterator[str]:
    was, now = old.contract, new.contract
    yield from _properties("column", was.columns, now.columns, now.required_columns)
    yield from _properties(
        "init parameter", was.parameters, now.parameters, now.required_parameters
    )
    if was.levels != now.levels:
        yield f"its levels went from {quoted(was.levels)} to {quoted(now.levels)}"


def _properties(noun: str, was: Json, now: Json, required: list[str]) -> Iterator[str]:
    for name in sorted(was.keys() | now.keys()):
        if name not in now:
            yield f"the {noun} `{name}` is no longer declared"
        elif name not in was:
            # A new required one is a breaking change.
            if name not in required:
                yield f"the optional {noun} `{name}` is new"
        elif (before := _default(was[name])) != (after := _default(now[name])):
            yield f"the default of the {noun} `{name}` went from {before!r} to {after!r}"


def _default(schema: object) -> object:
    return schema.get("default") if isinstance(schema, dict) else None


def _number(threshold: float | None) -> str:
    return "none" if threshold is None else f"{threshold:.9g}"
