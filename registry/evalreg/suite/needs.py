"""What a suite's criteria need of a reply: its parts, and the places and forms to give them in."""

from collections.abc import Sequence
from dataclasses import replace

from evalreg.kinds import mapping
from evalreg.kinds.criterion import Criterion
from evalreg.kinds.mapping import RunInputs
from evalreg.reply.places import (
    ANSWER,
    ANSWER_INPUTS,
    CALLS,
    CONTEXT,
    ITEMS,
    TEXT,
    TOOLS,
    column_for,
    part_in,
)
from evalreg.reply.views import FOUNDRY_FORMS, FOUNDRY_PREFIX, Views
from evalreg.suite.columns import common_types, possible_reads, references
from evalreg.suite.evaluator import Evaluators
from evalreg.suite.reads import Place, Reads
from evalreg.suite.spec import SuiteSpec


def needed_parts(criterion: Criterion, reads: Reads | None, inputs: RunInputs | None) -> set[str]:
    """Return the parts of a reply without which the criterion's score would mean nothing."""
    contract = criterion.pin.contract
    parts = set(reads.parts if reads else ())
    is_stored_chat = inputs and not inputs.target and "messages" in (inputs.columns or ())
    if reads and "messages" in reads.columns and is_stored_chat:
        # The conversation itself holds what was said and done.
        parts -= {TEXT, CALLS, ITEMS}
    if criterion.is_code and not (reads and reads.is_whole):
        # Where the code does not tell, a declared answer is taken to be read.
        parts |= {TEXT} if contract.columns.keys() & set(ANSWER_INPUTS) else set()
    if criterion.takes_row:
        return parts | set(filter(None, map(part_in, contract.required_columns)))
    for name, source in criterion.mapping.items():
        part = mapping.part_named_by(source)
        if part_in(name) not in (None, part):
            # The mapping feeds this input from somewhere else.
            parts.discard(str(part_in(name)))
        # A prompt shows each of its inputs. A built-in does without its optional ones.
        is_needed = name in contract.required_columns or contract.type == "prompt"
        is_items_as_answer = part == ITEMS and name != ITEMS
        if part and is_needed and part != TOOLS and not is_items_as_answer:
            parts.add(part)
    return parts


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
    """Return the views of a reply that a row must be given, for these criteria to see it."""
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
