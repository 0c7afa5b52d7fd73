"""Binding a suite to an agent's traffic, in which each source offers fixed inputs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.text import quoted
from evalreg.kinds import mapping
from evalreg.kinds.criterion import Criterion, build_criterion
from evalreg.kinds.mapping import RunInputs
from evalreg.reply.places import (
    ANSWER,
    ANSWER_INPUTS,
    CALLS,
    ITEMS,
    SAMPLE_FIELDS,
    TEXT,
    TOOLS,
    part_in,
)
from evalreg.source.adapter import TEXT_FORMAT
from evalreg.suite.binding import Binding, bind
from evalreg.suite.evaluator import Evaluator, Evaluators
from evalreg.suite.needs import Needs
from evalreg.suite.spec import SuiteSpec
from evalreg.suite.target import Target
from evalreg.suite.trace_forms import has_text_adapter


@dataclass(frozen=True)
class _Source:
    """The `columns` of a source's rows, and the `parts` of a reply that they hold."""

    columns: tuple[str, ...]
    parts: tuple[str, ...]
    #: Whether the reply stands under `sample`, as a hosted target's does.
    has_sample: bool

    @property
    def inputs(self) -> RunInputs:
        return RunInputs(set(self.columns), self.has_sample, set(SAMPLE_FIELDS))

    @property
    def offered(self) -> list[str]:
        under_sample = [f"sample.{part}" for part in self.parts if part != TOOLS]
        return [*self.columns, *under_sample] if self.has_sample else list(self.columns)

    def fills(self, template: str) -> bool:
        scope, path = mapping.parse(template) or ("", [""])
        return (f"sample.{path[0]}" if scope == "sample" else path[0]) in self.offered

    def without_absent(self, criterion: Criterion) -> Criterion:
        kept = {name: source for name, source in criterion.mapping.items() if self.fills(source)}
        return replace(criterion, mapping=kept)


# A response's row also has a `context`, but that is its history, and nothing that was retrieved.
_SOURCES = {
    "traces": _Source(("query", ANSWER, CALLS, TOOLS), (TEXT, CALLS, TOOLS), has_sample=False),
    "responses": _Source(("query", TOOLS), (TEXT, ITEMS, TOOLS), has_sample=True),
}
_CALLS_FROM_ITEMS = (
    f"code gets them from `{ITEMS}` if its `evaluator.toml` has `bundle = {TEXT_FORMAT}` and no"
    f" `verbatim`, and its `schema.json` does not list `{CALLS}` as `required`: publish it so"
)


def bind_traffic(suite: SuiteSpec, evaluators: Evaluators, judge: str | None) -> Binding:
    """Bind a suite with `[monitor]`, or refuse it with every input that its source lacks."""
    assert suite.monitor is not None
    source = _SOURCES[suite.monitor.source]
    suite.check(list(_absent_inputs(suite, evaluators, judge)))
    # A response reaches the criteria as a hosted target's reply does, so the same checks hold.
    target = Target(suite.monitor.agent) if source.has_sample else None
    binding = bind(replace(suite, target=target), evaluators, source.inputs, judge)
    criteria = list(map(source.without_absent, binding.criteria))
    return replace(binding, suite=suite, criteria=criteria)


def _absent_inputs(
    suite: SuiteSpec, evaluators: Evaluators, judge: str | None
) -> Iterator[Problem]:
    assert suite.monitor is not None
    kind, source = suite.monitor.source, _SOURCES[suite.monitor.source]
    hint = f"{kind} offer {quoted(source.offered)}; grade anything else in a suite with a dataset"
    for name, spec in suite.criteria.items():
        evaluator, key = evaluators[spec.evaluator], ("criteria", name)
        wrong = {
            column: template
            for column, template in spec.options.mapping.items()
            if mapping.parse(template) and not source.fills(template)
        }
        for column, template in wrong.items():
            yield Problem("E561", f"{kind} have no `{template}`", hint, (*key, "mapping", column))
        criterion, _ = build_criterion(name, evaluator.pin, spec.options, source.inputs, judge)
        absent = _lacking(source.without_absent(criterion), evaluator, source) - wrong.keys()
        if absent:
            message = f"`{spec.evaluator}` needs {quoted(sorted(absent))}, which {kind} do not have"
            lacks_only_calls = criterion.is_code and absent == {CALLS}
            yield Problem("E561", message, _CALLS_FROM_ITEMS if lacks_only_calls else hint, key)


def _lacking(criterion: Criterion, evaluator: Evaluator, source: _Source) -> set[str]:
    """Return the columns, and the parts of a reply, that the criterion cannot do without."""
    given, reads = set(criterion.mapping), evaluator.reads
    # Code that is not at hand may have that adapter. `deploy` fetches it, and checks again.
    is_unseen = criterion.is_code and evaluator.definition is None
    # That adapter gets the calls from the messages, and the other way round.
    parts = SAMPLE_FIELDS if is_unseen or has_text_adapter(evaluator) else source.parts
    if criterion.takes_row:
        declared = criterion.pin.contract.columns
        given = {name for name in declared if part_in(name) in parts}
        given |= {*source.columns, *ANSWER_INPUTS}
    needs = [set(names) - given for names in mapping.input_sets(criterion.pin.contract)]
    # Traffic has no `messages`, so the set to name is one without them.
    absent = min(needs, key=lambda names: ("messages" in names, len(names)))
    absent |= Needs.of(criterion, reads, source.inputs).parts - set(parts)
    if reads and "messages" in reads.columns and not reads.parts:
        absent.add("messages")
    return absent
