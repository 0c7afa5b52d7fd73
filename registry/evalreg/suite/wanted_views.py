"""Which views of a reply a suite's criteria take, and in which form."""

from collections.abc import Sequence
from dataclasses import replace

from evalreg.kinds import mapping
from evalreg.kinds.criterion import Criterion
from evalreg.reply.places import ANSWER, CALLS, CONTEXT, TEXT, TOOLS, column_for, part_in
from evalreg.reply.views import FOUNDRY_FORMS, FOUNDRY_PREFIX, Views
from evalreg.suite.columns import common_types, possible_reads, references
from evalreg.suite.evaluator import Evaluators
from evalreg.suite.reads import Place
from evalreg.suite.spec import SuiteSpec


def with_judges_copies(criteria: Sequence[Criterion], evaluators: Evaluators) -> list[Criterion]:
    """Point each judge at a column of its own for messages and calls that code also reads."""
    shared = _code_columns(criteria, evaluators) & {"messages", CALLS}

    def redirected(name: str, source: str) -> str:
        is_shared = name in shared and source in (mapping.of_item(name), mapping.of_sample(name))
        return mapping.of_item(FOUNDRY_PREFIX + name) if is_shared else source

    return [
        each
        if each.is_code
        else replace(each, mapping={k: redirected(k, v) for k, v in each.mapping.items()})
        for each in criteria
    ]


def views_of(suite: SuiteSpec, criteria: Sequence[Criterion], evaluators: Evaluators) -> Views:
    for_code = _code_columns(criteria, evaluators)
    named, under_sample = set(for_code), set[str]()
    converted = {}
    for criterion in criteria:
        for name, source in criterion.mapping.items():
            scope, (column, *_) = mapping.parse(source) or ("", [""])
            if scope == "sample":
                under_sample.add(column)
            else:
                named.add(column.removeprefix(FOUNDRY_PREFIX))
            if criterion.is_code or name not in FOUNDRY_FORMS:
                continue
            is_in_place = column == name and (name == TOOLS or name not in for_code)
            if is_in_place or column == FOUNDRY_PREFIX + name:
                converted[name] = column
    for evaluator in evaluators.values():
        for part, places in evaluator.reads.parts.items() if evaluator.reads else ():
            under_sample |= {part} if Place.NESTED in places else set()
    under_sample |= {TEXT} if "sample" in _declared(criteria) else set()
    columns = {name for name in named if part_in(name) or name in ("messages", TOOLS)}
    types = common_types(possible_reads(suite, evaluators))
    if ANSWER in for_code - _declared(criteria):
        types[ANSWER] = ["string"]
    return Views(
        columns,
        under_sample,
        {name: types[name] for name in (ANSWER, CONTEXT) if types.get(name)},
        converted,
        references(suite),
    )


def _declared(criteria: Sequence[Criterion]) -> set[str]:
    code = (each for each in criteria if each.is_code)
    return {name for each in code for name in each.pin.contract.columns}


def _code_columns(criteria: Sequence[Criterion], evaluators: Evaluators) -> set[str]:
    """Return the columns that code takes straight from the row, and not through a mapping."""
    columns = {name for each in criteria if each.takes_row for name in each.pin.contract.columns}
    for evaluator in evaluators.values():
        if reads := evaluator.reads:
            columns |= reads.columns
            # The adapter copies a part from its column to the other places.
            columns |= {column_for(part) for part in reads.parts if reads.has_adapter}
    return columns
