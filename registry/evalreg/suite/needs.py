"""What a suite's criteria need of a reply: its parts, and the places and forms to give them in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from evalreg.kinds import kind_of, mapping
from evalreg.kinds.criterion import Criterion, CriterionOptions
from evalreg.kinds.mapping import RunInputs
from evalreg.reply.places import (
    ANSWER,
    ANSWER_INPUTS,
    CALLS,
    CONTEXT,
    ITEMS,
    STEPS,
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


@dataclass(frozen=True)
class Needs:
    """What one criterion takes of a reply. Every check of a run, a rule or a row asks this."""

    #: The parts without which its score would mean nothing.
    parts: frozenset[str]
    #: Whether it has an input for the calls, even one that it can do without.
    takes_calls: bool
    #: Whether it is a judge of what the agent did, which gets the calls only inside `response`.
    judges_actions: bool
    reads_messages: bool

    @classmethod
    def of(cls, criterion: Criterion, reads: Reads | None, inputs: RunInputs | None) -> Self:
        pin, given = criterion.pin, criterion.mapping
        parts = frozenset(_needed_parts(criterion, reads, inputs))
        takes_calls = not STEPS.isdisjoint({*parts, *given})
        field = kind_of(pin.contract.type).answer_field(pin.name, has_context=CONTEXT in given)
        named = (reads.columns if reads else pin.contract.columns) if criterion.is_code else given
        return cls(parts, takes_calls, field == ITEMS and not takes_calls, "messages" in named)

    @property
    def text(self) -> bool:
        return TEXT in self.parts

    @property
    def steps(self) -> frozenset[str]:
        """Its parts that tell what was done. Words alone give none of them."""
        return self.parts & STEPS

    def depends_on_calls(self, options: CriterionOptions) -> bool:
        """By mapping a judge's answer themselves, users say that its words are enough."""
        return self.takes_calls or (self.judges_actions and ANSWER not in options.mapping)


def _needed_parts(criterion: Criterion, reads: Reads | None, inputs: RunInputs | None) -> set[str]:
    contract = criterion.pin.contract
    parts = set(reads.parts if reads else ())
    is_stored_chat = inputs and not inputs.target and "messages" in (inputs.columns or ())
    if reads and "messages" in reads.columns and is_stored_chat:
        # The conversation itself holds what was said and done.
        parts -= {TEXT, *STEPS}
    if reads and reads.has_calls_in_messages and inputs and inputs.target_is_function:
        parts.add(CALLS)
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
