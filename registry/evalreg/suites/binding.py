"""A suite joined with its pins and its dataset's columns: the criteria as they will run."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from evalreg.definition import Pin
from evalreg.diagnostics import Problem
from evalreg.errors import EvalregError
from evalreg.kinds import kind_of, mapping
from evalreg.kinds.criterion import Criterion, build_criterion
from evalreg.kinds.mapping import ANSWER, ANSWER_INPUTS, SAMPLE_FIELDS, Available
from evalreg.lock import Lock
from evalreg.suites import columns as column_rules
from evalreg.suites.answer_places import PlacesByName, misplaced_answer
from evalreg.suites.gates import rule_problems
from evalreg.suites.suite import Suite, under
from evalreg.text import quoted

#: The columns that a target's reply fills, in any of the places where it has been delivered.
REPLY_COLUMNS = frozenset({*ANSWER_INPUTS, *SAMPLE_FIELDS, *(f"sample.{f}" for f in SAMPLE_FIELDS)})


@dataclass(frozen=True)
class Binding:
    """`columns` is None where the rows are not on this machine."""

    suite: Suite
    criteria: list[Criterion]
    columns: frozenset[str] | None
    #: The criteria that need an answer in every row.
    answer_readers: frozenset[str] = frozenset()

    def reads(self) -> list[column_rules.Read]:
        """Return the columns that the run reads."""
        uses: list[column_rules.Read] = []
        for criterion in self.criteria:
            if takes_row(criterion):
                filled = REPLY_COLUMNS if self.suite.target else ()
                declared = column_rules.reads(criterion.name, criterion.pin, {})
                uses += (use for use in declared if use.column not in filled)
            else:
                uses += column_rules.mapped_reads(criterion.name, criterion.pin, criterion.mapping)
        templates = self.suite.target.templates if self.suite.target else []
        return uses + [use for each in templates for use in column_rules.template_reads(each)]

    def captured(self, names: Collection[str] = ()) -> "Binding":
        """Return the binding for a dataset run over rows that hold their target's reply."""
        criteria = [
            replace(
                each,
                mapping={
                    k: v.replace("{{sample.", "{{item.sample.") for k, v in each.mapping.items()
                },
            )
            for each in self.criteria
            if not names or each.name in names
        ]
        return replace(self, suite=replace(self.suite, target=None), criteria=criteria)


def takes_row(criterion: Criterion) -> bool:
    """Whether the criterion reads the row as it is, with no mapping."""
    return criterion.pin.contract.is_nested and is_code(criterion)


def is_code(criterion: Criterion) -> bool:
    return kind_of(criterion.pin.contract.type).sees_row


def pins_of(suite: Suite, lock: Lock) -> dict[str, Pin]:
    """Return the suite's pins, or refuse it with every one that is missing."""
    pins, problems = {}, []
    for name, wanted in suite.criteria.items():
        try:
            pins[wanted.evaluator] = lock.pin(wanted.evaluator)
        except EvalregError as error:
            problems.append(Problem("E500", error.message, error.hint or "", ("criteria", name)))
    if problems:
        suite.refuse(problems)
    return pins


def bind(
    suite: Suite,
    pins: Mapping[str, Pin],
    columns: frozenset[str] | None,
    judge: str | None,
    places: PlacesByName | None = None,
) -> Binding:
    """Build the criteria, or refuse the suite with every reason for which it would fail."""
    places = places or {}
    code_reads_answer = {name for name, each in places.items() if each.reads_answer}
    available = None if suite.red_team else Available(columns, bool(suite.target))
    criteria, problems = [], list[Problem]()
    for name, wanted in suite.criteria.items():
        criterion, faults = build_criterion(
            name, pins[wanted.evaluator], wanted.choices, available, judge
        )
        criteria.append(criterion)
        problems += under(
            ("criteria", name), [*faults, *rule_problems(wanted.gate, criterion.scale)]
        )
    readers = frozenset(
        each.name
        for each in criteria
        if is_code(each)
        and not each.mapping.keys() & set(ANSWER_INPUTS)
        and (
            each.pin.name in code_reads_answer
            or each.pin.contract.columns.keys() & set(ANSWER_INPUTS)
        )
    )
    binding = Binding(suite, criteria, columns, readers)
    if available:
        problems += column_rules.unread_defaults(suite, pins)
        problems += column_rules.disagreements(binding.reads())
        problems += suite.target.input_problems(columns) if suite.target else ()
        problems += [*_shared_names(binding), *_levels(binding)]
        for criterion in criteria:
            key = ("criteria", criterion.name)
            problems += under(key, _column_problems(binding, criterion))
            problems += under(key, _unseen_answer(binding, criterion, places))
    if problems:
        suite.refuse(problems)
    return binding


def evaluation_level(binding: Binding) -> str | None:
    """Return `conversation` where every criterion is given, and can grade, a whole one."""
    whole = (
        "messages" in each.mapping and "conversation" in each.pin.contract.levels
        for each in binding.criteria
    )
    only = ("turn" not in each.pin.contract.levels for each in binding.criteria)
    return "conversation" if all(whole) or all(only) else None


def _levels(binding: Binding) -> Iterator[Problem]:
    for each in binding.criteria:
        if "turn" not in each.pin.contract.levels and not evaluation_level(binding):
            message = (
                f"`{each.pin.name}` grades whole conversations, and other criteria grade turns"
            )
            yield Problem("E545", message, "give it a suite of its own", ("criteria", each.name))


def _column_problems(binding: Binding, criterion: Criterion) -> Iterator[Problem]:
    columns, name = binding.columns, criterion.pin.name
    if columns is None:
        return
    if binding.suite.target:
        stale = {"sample", "sample.output_text", ANSWER} & columns if is_code(criterion) else set()
        if takes_row(criterion):
            stale |= (
                {"tool_calls", "output_items"} & columns & criterion.pin.contract.columns.keys()
            )
        if criterion.mapping.get(ANSWER) == "{{item.response}}":
            stale |= {ANSWER} & columns
        if stale:
            held = quoted(sorted(stale))
            message = f"the rows hold {held}, which `{name}` would grade in place of the new answer"
            hint = f'rename it (`[columns] earlier_answer = "{min(stale)}"`), or remove `[target]`'
            yield Problem("E542", message, hint)
    elif criterion.name in binding.answer_readers and ANSWER not in columns:
        yield mapping.missing_input(name, ANSWER, columns)
    if takes_row(criterion):
        filled = REPLY_COLUMNS if binding.suite.target else ANSWER_INPUTS
        for column in criterion.pin.contract.required_columns:
            if column not in columns and column not in filled:
                yield mapping.missing_input(name, column, columns)


def _unseen_answer(
    binding: Binding, criterion: Criterion, places: PlacesByName
) -> Iterator[Problem]:
    """Yield each reason for which the criterion would give a score without seeing the answer."""
    target, name = binding.suite.target, criterion.pin.name
    if name in places:
        yield from misplaced_answer(criterion, places[name], target)
    if is_code(criterion) and (name not in places or places[name].reads_answer):
        return
    if takes_row(criterion):
        inputs: Collection[str] = criterion.pin.contract.columns
        sees_reply = not REPLY_COLUMNS.isdisjoint(inputs)
    else:
        inputs = criterion.mapping
        sees_reply = any(each.startswith("{{sample.") for each in criterion.mapping.values())
    if target and "messages" in inputs and "messages" in (binding.columns or ()) and not sees_reply:
        message = f"the rows hold `messages`, which `{name}` would grade in place of the new answer"
        hint = "remove `[target]`, or use an evaluator that declares `response`"
        yield Problem("E542", message, hint)


def _shared_names(binding: Binding) -> Iterator[Problem]:
    """The code criteria of a run share one item, so each name in it can have only one source."""
    sources: dict[str, tuple[str, str]] = {}
    for criterion in filter(is_code, binding.criteria):
        own = criterion.mapping
        if takes_row(criterion):
            own = {name: f"{{{{item.{name}}}}}" for name in criterion.pin.contract.columns}
            if binding.suite.target:
                own = {name: source for name, source in own.items() if name not in REPLY_COLUMNS}
        if criterion.name in binding.answer_readers:
            own = own | {
                ANSWER: "{{sample.output_text}}" if binding.suite.target else "{{item.response}}"
            }
        for name, source in own.items():
            first, other = sources.setdefault(name, (source, criterion.name))
            if first != source:
                message = f"`{name}` comes from `{source}` here, but from `{first}` for `{other}`"
                hint = "code evaluators share one item: use one source, or separate suites"
                yield Problem("E543", message, hint, ("criteria", criterion.name, "mapping"))
