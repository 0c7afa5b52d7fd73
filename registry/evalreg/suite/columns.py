"""Which columns a suite's evaluators and target read, and with which types."""

import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from evalreg.datasets.shape import Shape
from evalreg.foundation.definition import Contract, Json, Pin, referenced, types_of
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.text import nearest, suggest
from evalreg.kinds import kind_of, mapping
from evalreg.reply import ANSWER, ANSWER_INPUTS, REPLY_COLUMNS, SAMPLE_FIELDS
from evalreg.reply.places import HISTORY, STEPS, TEXT, TOOLS, part_in
from evalreg.suite.evaluator import Evaluator, Evaluators
from evalreg.suite.gate_rules import allowed_errors
from evalreg.suite.spec import CriterionSpec, SuiteSpec

_JSON_TYPES = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "array",
    dict: "object",
}
_TEXT_RULES = {"pattern", "minLength", "format"}


@dataclass(frozen=True)
class ColumnUse:
    """One reader's use of one column. `types` is empty where any will do."""

    column: str
    types: tuple[str, ...]
    criterion: str | None = None
    #: Whether its text must have a form, so that an empty cell can only mean "not given".
    never_blank: bool = False


def reads(name: str, pin: Pin, sources: Mapping[str, str]) -> Iterator[ColumnUse]:
    """Yield the columns that a criterion declares, or that `sources` takes its inputs from."""
    for column in pin.contract.columns:
        if column not in sources:
            schema = _column_schema(pin.contract, column)
            never_blank = "" not in schema.get("enum", [""]) or schema.keys() & _TEXT_RULES
            yield ColumnUse(column, _types(schema), name, bool(never_blank))
    yield from mapped_reads(name, pin, sources)


def mapped_reads(name: str, pin: Pin, sources: Mapping[str, str]) -> Iterator[ColumnUse]:
    for column, template in sources.items():
        yield from template_reads(template, _types(_column_schema(pin.contract, column)), name)


def _column_schema(contract: Contract, column: str) -> Json:
    """Return a column's schema, with what it refers to within `data_schema`."""
    schema = contract.columns.get(column)
    if not isinstance(schema, dict):
        return {}
    found = referenced(schema, contract.data_schema)
    return found | schema if isinstance(found, dict) else schema


def _types(schema: Json) -> tuple[str, ...]:
    values = [schema["const"]] if "const" in schema else schema.get("enum")
    return types_of(schema, tuple(sorted({*map(type_of, values)})) if values else ())


def type_of(value: Any) -> str:
    return _JSON_TYPES.get(type(value), "null")


def template_reads(
    template: str, types: tuple[str, ...] = (), name: str | None = None
) -> Iterator[ColumnUse]:
    scope, path = mapping.parse(template) or ("", [])
    if scope == "item":
        yield ColumnUse(path[0], types if len(path) == 1 else ("object",), name)


def common_types(uses: Collection[ColumnUse]) -> dict[str, list[str]]:
    """Return, per column, the types that every reader accepts; none where any will do."""
    common: dict[str, list[str]] = {}
    for use in uses:
        known = common.setdefault(use.column, list(use.types))
        common[use.column] = _both(known, use.types) or known or list(use.types)
    return common


def disagreements(uses: Collection[ColumnUse]) -> Iterator[Problem]:
    typed: dict[str, list[ColumnUse]] = {}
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


def possible_reads(suite: SuiteSpec, evaluators: Evaluators) -> list[ColumnUse]:
    """Return every column that could be read, before the dataset says which are there."""
    uses = [
        use
        for name, spec in _known_criteria(suite, evaluators).items()
        for use in reads(name, evaluators[spec.evaluator].pin, spec.options.mapping)
    ]
    templates = suite.target.templates if suite.target else []
    return uses + [use for template in templates for use in template_reads(template)]


def _known_criteria(suite: SuiteSpec, evaluators: Evaluators) -> dict[str, CriterionSpec]:
    every = suite.criteria | suite.left_out
    return {name: spec for name, spec in every.items() if spec.evaluator in evaluators}


def shape_of(suite: SuiteSpec, evaluators: Evaluators) -> Shape:
    criteria = _known_criteria(suite, evaluators).values()
    contracts = [evaluators[spec.evaluator].pin.contract for spec in criteria]
    uses = possible_reads(suite, evaluators)
    types = common_types(uses)
    types |= {name: [type_of(v)] for name, v in suite.defaults.items() if not types.get(name)}
    selected = [evaluators[name] for name in suite.evaluators]
    wants_tool_calls = any(map(_takes_tool_calls, selected))
    if wants_tool_calls:
        types |= {name: ["array"] for name in sorted(STEPS) if not types.get(name)}
    target = suite.target
    maps_turn = any(spec.options.mapping.keys() & {"query", ANSWER} for spec in criteria)
    judges_messages = any(
        "messages" in each.columns and not kind_of(each.type).is_code for each in contracts
    )
    return Shape(
        types,
        suite.columns,
        suite.defaults,
        suite.turns,
        wants_turn=bool(suite.target) or maps_turn or not all(map(_takes_conversation, contracts)),
        has_target=bool(target),
        needs_query=maps_turn or any("query" in mapping.input_sets(each)[0] for each in contracts),
        wants_history=bool(target and target.takes_history and not target.takes_messages),
        grades_one_answer=not suite.target and any(map(_grades_one_answer, selected)),
        wants_tool_calls=wants_tool_calls,
        needs_tool_calls=any(map(_needs_tool_calls, selected)),
        answer_columns=_mapped_answers(suite),
        references=references(suite),
        group_columns=[name for name in (*suite.slices, suite.cluster) if name],
        code_columns={name for each in selected for name in _code_columns(each)},
        required={name for each in contracts for name in mapping.input_sets(each)[0]},
        allows_bad_rows=allowed_bad_rows(suite, sys.maxsize) > 0,
        never_blank={use.column for use in uses if use.never_blank},
        judges_messages=judges_messages,
        judges_conversation=judges_messages
        or any(
            each.reads and "messages" in each.reads.columns and not each.reads.parts
            for each in selected
        ),
    )


def references(suite: SuiteSpec) -> set[str]:
    """Return the stored reply columns that a `mapping` names, as a reference for the new reply."""
    sources = (each for spec in suite.criteria.values() for each in spec.options.mapping.values())
    named = {use.column for source in sources for use in template_reads(source)}
    return named & {ANSWER, TEXT, *STEPS}


def allowed_bad_rows(suite: SuiteSpec, rows: int) -> int:
    """Return how many of so many rows may be bad. Each is an error for every criterion."""
    return min((allowed_errors(spec.gate, rows) for spec in suite.criteria.values()), default=0)


def _takes_tool_calls(evaluator: Evaluator) -> bool:
    pin, reads = evaluator.pin, evaluator.reads
    field = kind_of(pin.contract.type).answer_field(pin.name, has_context=False)
    return bool(STEPS & {field, *pin.contract.columns, *(reads.parts if reads else ())})


def _needs_tool_calls(evaluator: Evaluator) -> bool:
    contract, reads = evaluator.pin.contract, evaluator.reads
    if reads and "messages" in reads.columns:
        return reads.has_calls_in_messages
    if reads and STEPS & reads.parts.keys():
        return True
    inputs = contract.columns if contract.type == "prompt" else contract.required_columns
    return not STEPS.isdisjoint(inputs)


def _grades_one_answer(evaluator: Evaluator) -> bool:
    contract, reads = evaluator.pin.contract, evaluator.reads
    if reads:
        return "messages" not in reads.columns and bool(reads.parts)
    return not _takes_conversation(contract) and any(map(part_in, contract.columns))


def _takes_conversation(contract: Contract) -> bool:
    return (
        "messages" in contract.columns
        and not {"query", ANSWER} & set(contract.required_columns)
        and not (contract.is_nested and set(ANSWER_INPUTS) & contract.columns.keys())
    )


def _code_columns(evaluator: Evaluator) -> set[str]:
    """Return the columns that code reads. `sample.KEY` also reaches it as `item["sample"][KEY]`."""
    if not (reads := evaluator.reads):
        return set()
    return {*reads.columns, *(f"sample.{part}" for part in reads.parts.keys() - SAMPLE_FIELDS)}


def not_inputs(suite: SuiteSpec) -> frozenset[str]:
    """Return the columns that are left out of a row's id: its answers, and the suite's defaults."""
    return REPLY_COLUMNS - {TOOLS} | _mapped_answers(suite) | set(suite.defaults)


def absent_columns(suite: SuiteSpec, columns: Collection[str]) -> Iterator[Problem]:
    """Yield each entry of `[columns]` that names none of the file's `columns`."""
    for name, column in suite.columns.items():
        if column not in columns:
            message = f"the dataset has no column `{column}`"
            yield Problem("E544", message, suggest(column, columns), ("columns", name))


def _mapped_answers(suite: SuiteSpec) -> set[str]:
    """Return the columns that a `mapping` takes an answer from."""
    return {
        use.column
        for spec in (suite.criteria | suite.left_out).values()
        for name, template in spec.options.mapping.items()
        if name in ANSWER_INPUTS
        for use in template_reads(template)
        if use.types != ("object",)
    }


def unread_defaults(suite: SuiteSpec, evaluators: Evaluators) -> Iterator[Problem]:
    """Yield each default that would configure nothing, as a misspelt one does."""
    declares_nothing = any(not evaluators[name].pin.contract.columns for name in suite.evaluators)
    if suite.left_out or declares_nothing:
        return
    read = _read_columns(suite, evaluators)
    for name in sorted(suite.defaults.keys() - read):
        yield Problem(
            "E541", f"nothing reads the default `{name}`", suggest(name, read), ("defaults", name)
        )


def misspelt_renames(
    suite: SuiteSpec, evaluators: Evaluators, names: Collection[str]
) -> Iterator[Problem]:
    """Yield each of these renames that misses a column which is read, and so leaves it as it is."""
    read = _read_columns(suite, evaluators)
    read |= {name for each in evaluators.values() for name in _code_columns(each)}
    ours = {"id", "query", "messages", HISTORY, *REPLY_COLUMNS, *suite.slices, suite.cluster}
    for name in sorted({*names} - read - ours):
        if near := nearest(name, read - suite.columns.keys()):
            message = f"nothing reads a column `{name}`"
            yield Problem("E544", message, f"did you mean `{near}`?", ("columns", name))


def _read_columns(suite: SuiteSpec, evaluators: Evaluators) -> set[str]:
    read = {use.column for use in possible_reads(suite, evaluators)}
    return read | {name for each in evaluators.values() if each.reads for name in each.reads.parts}
