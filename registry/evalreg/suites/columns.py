"""Which columns a suite's evaluators and target read, and with which types."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from evalreg.definition import Pin, types_of
from evalreg.diagnostics import Problem
from evalreg.kinds import mapping
from evalreg.kinds.mapping import ANSWER, ANSWER_INPUTS
from evalreg.suites.datasets.shape import Shape
from evalreg.suites.suite import Suite
from evalreg.text import suggest


@dataclass(frozen=True)
class Read:
    """One reader's use of one column. `types` is empty where any will do."""

    column: str
    types: tuple[str, ...]
    criterion: str | None = None


def reads(name: str, pin: Pin, sources: Mapping[str, str]) -> Iterator[Read]:
    """Yield the columns that a criterion declares, or that `sources` takes its inputs from."""
    for column, schema in pin.contract.columns.items():
        if column not in sources:
            yield Read(column, types_of(schema), name)
    yield from mapped_reads(name, pin, sources)


def mapped_reads(name: str, pin: Pin, sources: Mapping[str, str]) -> Iterator[Read]:
    for column, template in sources.items():
        yield from template_reads(template, types_of(pin.contract.columns.get(column)), name)


def template_reads(
    template: str, types: tuple[str, ...] = (), name: str | None = None
) -> Iterator[Read]:
    scope, path = mapping.parse(template) or ("", [])
    if scope == "item":
        yield Read(path[0], types if len(path) == 1 else ("object",), name)


def common_types(uses: Collection[Read]) -> dict[str, list[str]]:
    """Return, per column, the types that every reader accepts; none where any will do."""
    common: dict[str, list[str]] = {}
    for use in uses:
        known = common.setdefault(use.column, list(use.types))
        common[use.column] = _both(known, use.types) or known or list(use.types)
    return common


def disagreements(uses: Collection[Read]) -> Iterator[Problem]:
    typed: dict[str, list[Read]] = {}
    for use in (use for use in uses if use.types):
        earlier = typed.setdefault(use.column, [])
        if other := next((each for each in earlier if not _both(each.types, use.types)), None):
            message = (
                f"`{use.criterion}` wants the column `{use.column}` as {' or '.join(use.types)},"
                f" but `{other.criterion}` wants {' or '.join(other.types)}"
            )
            hint = "map one of them to another column, or run them in separate suites"
            yield Problem("E540", message, hint, ("criteria", use.criterion or ""))
        earlier.append(use)


def _both(first: Collection[str], second: Collection[str]) -> list[str]:
    shared = [name for name in first if name in second]
    numeric = {"integer", "number"}
    if (
        not numeric.intersection(shared)
        and numeric.intersection(first)
        and numeric.intersection(second)
    ):
        shared.append("integer")
    return shared


def possible_reads(suite: Suite, pins: Mapping[str, Pin]) -> list[Read]:
    """Return every column that could be read, before the dataset says which are there."""
    uses = [
        use
        for name, wanted in suite.criteria.items()
        for use in reads(name, pins[wanted.evaluator], wanted.choices.mapping)
    ]
    templates = suite.target.templates if suite.target else []
    return uses + [use for template in templates for use in template_reads(template)]


def shape_of(suite: Suite, pins: Mapping[str, Pin]) -> Shape:
    takes_conversation = (
        "messages" in (contract := pins[name].contract).columns
        and not {"query", ANSWER} & set(contract.required_columns)
        and not (contract.is_nested and set(ANSWER_INPUTS) & contract.columns.keys())
        for name in suite.evaluators
    )
    maps_turn = any(w.choices.mapping.keys() & {"query", ANSWER} for w in suite.criteria.values())
    return Shape(
        common_types(possible_reads(suite, pins)),
        suite.columns,
        suite.defaults,
        suite.turns,
        wants_turn=bool(suite.target) or maps_turn or not all(takes_conversation),
        has_target=bool(suite.target),
    )


def unread_defaults(suite: Suite, pins: Mapping[str, Pin]) -> Iterator[Problem]:
    """Yield each default that would configure nothing, as a misspelt one does."""
    declares_nothing = any(not pins[name].contract.columns for name in suite.evaluators)
    if suite.selection or declares_nothing:
        return
    read = {use.column for use in possible_reads(suite, pins)}
    for name in sorted(suite.defaults.keys() - read):
        yield Problem(
            "E541", f"nothing reads the default `{name}`", suggest(name, read), ("defaults", name)
        )
