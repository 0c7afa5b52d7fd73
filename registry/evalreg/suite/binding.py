"""A suite joined with its pins and its dataset's columns: the criteria as they will run."""

from collections.abc import Collection, Iterator, Set
from dataclasses import dataclass, field, replace
from functools import cached_property

from evalreg.foundation.definition import Json, Pin
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.errors import EvalregError
from evalreg.kinds import mapping
from evalreg.kinds.criterion import Criterion, build_criterion
from evalreg.kinds.lock import Lock
from evalreg.kinds.mapping import RunInputs
from evalreg.reply import ANSWER, ANSWER_INPUTS, REPLY_COLUMNS
from evalreg.reply.places import CONTEXT, HISTORY, STEPS, TEXT, TOOLS, column_for, part_in
from evalreg.reply.views import JUDGES_COPIES, Views
from evalreg.suite import columns as column_rules
from evalreg.suite.evaluator import Evaluators
from evalreg.suite.gate_rules import rule_problems
from evalreg.suite.levels import at_level, level_of, level_problems
from evalreg.suite.needs import Needs, views_of, with_judges_copies
from evalreg.suite.reads import Reads
from evalreg.suite.reply_checks import (
    absent_parts,
    context_against_itself,
    ignored_target,
    misplaced_parts,
    stale_columns,
)
from evalreg.suite.spec import SuiteSpec, under


@dataclass(frozen=True)
class Binding:
    """A suite joined with its evaluators and its dataset's columns.

    `inputs` is None if the service feeds the criteria itself.
    """

    suite: SuiteSpec
    criteria: list[Criterion]
    evaluators: Evaluators
    inputs: RunInputs | None
    judge: str | None
    views: Views = field(default_factory=Views)
    #: The run's `evaluation_level`, if a criterion is given a conversation.
    level: str | None = None

    @property
    def columns(self) -> frozenset[str] | None:
        """The dataset's columns, or None if its rows are not on this machine."""
        columns = self.inputs.columns if self.inputs else None
        return None if columns is None else frozenset(columns)

    @property
    def is_asked_by_service(self) -> bool:
        """Whether a project calls the target. Its runs have no place for earlier turns."""
        target = self.suite.target
        if not (target and target.is_hosted):
            return False
        has_history = target.takes_history and HISTORY in (self.columns or ())
        return not (has_history or self.suite.turns == "play")

    @cached_property
    def needs(self) -> dict[str, Needs]:
        """What each criterion takes of a reply."""
        return {
            each.name: Needs.of(each, self.evaluators[each.pin.name].reads, self.inputs)
            for each in self.criteria
        }

    def reply_columns_in_every_row(self) -> dict[str, str]:
        """Return each stored column that code needs and no mapping feeds, with one such criterion.

        A row without it has no reply at all, and code would give it a score all the same.
        """
        return {
            column_for(part): each.name
            for each in reversed(self.criteria)
            if each.is_code and not self.suite.target
            for part in self.needs[each.name].parts & {TEXT, *STEPS}
            if part not in map(part_in, each.mapping)
        }

    def sources_in_rows(self, criterion: Criterion) -> dict[str, str]:
        """Return the part of a criterion's mapping that the dataset must fill."""
        later = {mapping.of_item(column) for column in self.filled_by_target}
        return {name: source for name, source in criterion.mapping.items() if source not in later}

    @property
    def filled_by_target(self) -> frozenset[str]:
        """The columns that a row gets only with its target's reply."""
        if not self.suite.target:
            return frozenset()
        added = {"messages", *JUDGES_COPIES}
        added |= set() if self.suite.target.is_hosted else {CONTEXT}
        return (REPLY_COLUMNS | added) - self.views.references - {TOOLS}

    def deferred(self) -> list[str]:
        """Return the criteria that a hosted target's run cannot feed, since they read `messages`.

        They are graded afterwards, in a run over the captured replies.
        """
        if not self.is_asked_by_service:
            return []
        return [name for name, needs in self.needs.items() if needs.reads_messages]

    def lacking(self, answered: Json) -> str | None:
        """Return why a row cannot be graded, if its new reply lacks an input that is required."""
        for criterion, name, source in self._required_inputs:
            if mapping.resolve(source, answered) is None:
                return f"the reply has no `{name}`, which `{criterion}` needs"
        return None

    @cached_property
    def _required_inputs(self) -> list[tuple[str, str, str]]:
        """The criterion, name and source of each required input other than the answer."""
        return [
            (each.name, name, each.mapping.get(name, mapping.of_item(name)))
            for each in self.criteria
            for name in each.pin.contract.required_columns
            if name not in ANSWER_INPUTS
        ]

    def with_parts(self, parts: Set[str]) -> "Binding":
        """Bind again, now that a function's replies are known. Refuses if they lack a part."""
        assert self.inputs is not None
        given = {*parts, *({CONTEXT} & (self.columns or set()))}
        return bind(self.suite, self.evaluators, replace(self.inputs, parts=given), self.judge)

    def only(self, names: Collection[str]) -> "Binding":
        return replace(self, criteria=[each for each in self.criteria if each.name in names])

    def only_asking(self) -> "Binding":
        """Return the binding for a run that captures a hosted target's replies, and grades none."""
        return replace(self, criteria=[], level=None)

    def reads(self) -> list[column_rules.ColumnUse]:
        """Return the columns that the run reads."""
        uses: list[column_rules.ColumnUse] = []
        for criterion in self.criteria:
            if criterion.takes_row:
                declared = column_rules.reads(criterion.name, criterion.pin, {})
                uses += (use for use in declared if use.column not in self.filled_by_target)
            else:
                uses += column_rules.mapped_reads(criterion.name, criterion.pin, criterion.mapping)
        templates = self.suite.target.templates if self.suite.target else []
        return uses + [use for each in templates for use in column_rules.template_reads(each)]

    def unmapped_inputs(self) -> dict[str, str]:
        """Return each input that a further column would be mapped to, with one such criterion."""
        return {
            name: each.name
            for each in reversed(self.criteria)
            if not each.takes_row
            for name in each.pin.contract.columns.keys()
            - each.mapping.keys()
            - each.optional_columns
        }

    def captured(self, names: Collection[str] = ()) -> "Binding":
        """Return the binding for a dataset run over rows that hold their target's reply."""
        criteria = [
            replace(
                each,
                mapping={k: mapping.captured(v) for k, v in each.mapping.items()},
            )
            for each in self.criteria
            if not names or each.name in names
        ]
        return replace(self, suite=replace(self.suite, target=None), criteria=criteria)


def pins_of(suite: SuiteSpec, lock: Lock) -> dict[str, Pin]:
    """Return the suite's pins, or refuse it with every one that is missing."""
    pins, problems = {}, []
    for name, spec in suite.criteria.items():
        try:
            pins[spec.evaluator] = lock.pin(spec.evaluator)
        except EvalregError as error:
            problems.append(Problem("E500", error.message, error.hint or "", ("criteria", name)))
    if problems:
        suite.refuse(problems)
    return pins


def bind(
    suite: SuiteSpec, evaluators: Evaluators, inputs: RunInputs | None, judge: str | None
) -> Binding:
    """Build the criteria, or refuse the suite with every reason for which it would fail.

    `inputs` is None if the service feeds the criteria itself, as in red teaming.
    """
    binding, problems = join(suite, evaluators, inputs, judge)
    suite.check(problems)
    return binding


def join(
    suite: SuiteSpec, evaluators: Evaluators, inputs: RunInputs | None, judge: str | None
) -> tuple[Binding, list[Problem]]:
    """Return the binding, and every reason for which the suite would fail."""
    target = suite.target
    if inputs:
        inputs = replace(
            inputs,
            target_is_function=bool(target and not target.is_hosted),
            whole_conversations=suite.level == "conversation",
        )
    offered = inputs and inputs.offered()
    criteria, problems = [], list[Problem]()
    for name, spec in suite.criteria.items():
        pin = evaluators[spec.evaluator].pin
        criterion, faults = build_criterion(name, pin, spec.options, offered, judge)
        criteria.append(criterion)
        problems += under(("criteria", name), [*faults, *rule_problems(spec.gate, criterion.scale)])
        slice_faults = rule_problems(spec.slice_gate, criterion.scale, "slice_gate")
        problems += under(("criteria", name), slice_faults)
    binding = Binding(suite, criteria, evaluators, inputs, judge)
    if inputs:
        binding = _with_inputs(binding, inputs)
        problems += _input_problems(binding, inputs)
    return binding, problems


def _with_inputs(binding: Binding, inputs: RunInputs) -> Binding:
    suite, evaluators = binding.suite, binding.evaluators
    level = level_of(suite, binding.criteria, evaluators)
    criteria = [at_level(each, level) for each in binding.criteria]
    if inputs.target_is_function or inputs.has_steps:
        criteria = with_judges_copies(criteria, evaluators)
    views = views_of(suite, criteria, evaluators)
    return replace(binding, criteria=criteria, views=views, level=level)


def _input_problems(binding: Binding, inputs: RunInputs) -> Iterator[Problem]:
    suite, target, columns = binding.suite, binding.suite.target, binding.columns
    yield from column_rules.unread_defaults(suite, binding.evaluators)
    yield from column_rules.disagreements(binding.reads())
    yield from target.input_problems(columns) if target else ()
    if suite.turns == "play" and not (target and target.takes_history):
        message = '`turns = "play"` needs a target that is asked `{{item.query}}`'
        hint = 'add a `[target]`, or grade the stored answers with `turns = "each"`'
        yield Problem("E520", message, hint, ("turns",))
    yield from _shared_names(binding)
    yield from level_problems(binding.criteria, binding.level)
    for criterion in binding.criteria:
        reads, needs = binding.evaluators[criterion.pin.name].reads, binding.needs[criterion.name]
        problems = list(misplaced_parts(criterion, reads, target) if reads else ())
        if not problems:
            problems += absent_parts(criterion, needs, reads, inputs)
        if target and columns:
            problems += stale_columns(criterion, reads, target, columns, binding.views.references)
        problems += context_against_itself(criterion, inputs)
        problems += _missing_columns(binding, criterion)
        if reads and not problems:
            problems += _blind_reads(binding, criterion, reads)
            problems += _misspelt_columns(binding, criterion)
        if target and columns and not problems:
            problems += ignored_target(criterion, needs, reads, target, columns)
        yield from under(("criteria", criterion.name), problems)


def _missing_columns(binding: Binding, criterion: Criterion) -> Iterator[Problem]:
    if binding.columns is None or not criterion.takes_row:
        return
    offered = binding.columns | binding.filled_by_target | set(ANSWER_INPUTS)
    for column in criterion.pin.contract.required_columns:
        if column not in offered:
            yield mapping.missing_input(criterion.pin.name, column, binding.columns)


def _misspelt_columns(binding: Binding, criterion: Criterion) -> Iterator[Problem]:
    """Yield each setting of code that the rows have only with an `s` more or less."""
    columns = binding.columns or frozenset()
    read = {name for each in binding.criteria for name in each.pin.contract.columns}
    for name in criterion.pin.contract.columns.keys() - columns - criterion.mapping.keys():
        near = {name + "s", name.removesuffix("s")} & (columns - read)
        if near and not (part_in(name) or name == "messages"):
            message = f"`{criterion.name}` reads `{name}`, and the rows have `{min(near)}`"
            hint = f"{mapping.how_to_name(name, near)}. If they differ, set `[defaults] {name}`"
            yield Problem("E517", message, hint)


def _blind_reads(binding: Binding, criterion: Criterion, reads: Reads) -> Iterator[Problem]:
    """Yield each absent column in which code may be looking for the reply. It could pass all."""
    if binding.columns is None or reads.parts or "messages" in reads.columns:
        return
    offered = {*binding.columns, *binding.filled_by_target, *criterion.mapping, "sample"}
    for column in sorted(reads.columns - offered - {*criterion.pin.contract.required_columns}):
        if mapping.may_mean(column, ANSWER) or reads.columns.isdisjoint(offered):
            message = f"`{criterion.pin.name}` reads no answer, and `{column}`, which no row has"
            hint = f'read `item["{ANSWER}"]`, or {mapping.how_to_name(column, binding.columns)}'
            yield Problem("E517", message, hint)


def _shared_names(binding: Binding) -> Iterator[Problem]:
    """Yield each name that has two sources in the one item that a run's code criteria share."""
    sources: dict[str, tuple[str, str]] = {}
    for criterion in (each for each in binding.criteria if each.is_code):
        own = criterion.mapping
        if criterion.takes_row:
            own = {name: mapping.of_item(name) for name in criterion.pin.contract.columns}
            if binding.suite.target:
                own = {name: source for name, source in own.items() if name not in REPLY_COLUMNS}
        if binding.needs[criterion.name].text and own.keys().isdisjoint(ANSWER_INPUTS):
            own = own | {
                ANSWER: mapping.of_sample(TEXT) if binding.suite.target else mapping.of_item(ANSWER)
            }
        for name, source in own.items():
            first, other = sources.setdefault(name, (source, criterion.name))
            if first != source:
                message = f"`{name}` comes from `{source}` here, but from `{first}` for `{other}`"
                hint = "code evaluators share one item: use one source, or separate suites"
                yield Problem("E543", message, hint, ("criteria", criterion.name, "mapping"))
