"""What a criterion makes of a trace, whose question and answer are text or lists of messages.

The service chooses the form, and only a list of messages holds the agent's tool calls.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from evalreg.foundation.definition import Json, types_of
from evalreg.foundation.diagnostics import Problem
from evalreg.kinds.criterion import Criterion, CriterionOptions
from evalreg.kinds.endpoint import takes_whole_row
from evalreg.kinds.mapping import of_item
from evalreg.reply.places import ANSWER, CALLS, STEPS
from evalreg.source.adapter import TEXT_FORMAT, adapting, format_of
from evalreg.suite.binding import Binding
from evalreg.suite.evaluator import Evaluator
from evalreg.suite.needs import Needs

#: The columns of a trace that come in either form.
_EITHER_FORM = ("query", ANSWER)
_SET_BUNDLE = f"set `bundle = {TEXT_FORMAT}` in its `evaluator.toml`, with no `verbatim`"
_WORDS_SUFFICE = 'mapping = { response = "{{item.response}}" }'


@dataclass(frozen=True)
class TraceNeeds:
    """The forms that one criterion needs, if its score is to mean anything."""

    #: The columns that it can read only as text, and those that it can read only as messages.
    text: frozenset[str] = frozenset()
    messages: frozenset[str] = frozenset()
    #: Whether its score depends on the agent's tool calls.
    reads_calls: bool = False
    #: Whether it is a judge of what the agent did, which gets the calls only inside `response`.
    judges_actions: bool = False
    #: For code that reads `tool_calls`, what it finds there, given a trace's row.
    calls_shown: Callable[[Json], Any] | None = None

    def unmet(self, row: Json, *, has_calls: bool) -> str | None:
        """Return why the criterion cannot have seen a service's row as it should."""
        for column in sorted(self.text):
            if isinstance(row.get(column), list):
                return (
                    f"the service gave `{column}` as a list of messages, and the evaluator reads it"
                    f" as text: for code, {_SET_BUNDLE}"
                )
        for column in sorted(self.messages):
            if isinstance(row.get(column), str):
                return f"the service gave `{column}` as text, and the evaluator reads a list"
        if self.reads_calls and self.misses_calls(row, has_calls=has_calls):
            return "the service gave `response` as text, so the judge saw none of the tool calls"
        return None

    def misses_calls(self, row: Json, *, has_calls: bool) -> bool:
        return self.judges_actions and has_calls and isinstance(row.get(ANSWER), str)


def has_text_adapter(evaluator: Evaluator) -> bool:
    """Whether it is code that gets text, messages and calls, whichever of them arrive."""
    return (_format(evaluator) or 0) >= TEXT_FORMAT


def _format(evaluator: Evaluator) -> int | None:
    code_text = evaluator.definition.body.get("code_text") if evaluator.definition else None
    return format_of(code_text or "")


def _calls_shown(criterion: Criterion, bundle_format: int | None, row: Json) -> Any:
    item = row if criterion.takes_row else criterion.inputs(row)
    try:
        item = adapting(bundle_format)(item) if bundle_format else item
    except (ValueError, TypeError, AttributeError):
        return None
    return item.get(CALLS)


def trace_needs(
    criterion: Criterion, evaluator: Evaluator, options: CriterionOptions
) -> TraceNeeds:
    pin, needs = evaluator.pin, Needs.of(criterion, evaluator.reads, None)
    lists_calls = evaluator.reads and evaluator.reads.parts.keys() & STEPS == {CALLS}
    declared = [
        (column, types_of(pin.contract.columns.get(name)))
        for name, column in _unconverted_inputs(criterion, evaluator, needs).items()
    ]
    return TraceNeeds(
        frozenset(column for column, types in declared if "array" not in types),
        frozenset(c for c, types in declared if "array" in types and "string" not in types),
        reads_calls=needs.depends_on_calls(options),
        judges_actions=needs.judges_actions,
        calls_shown=partial(_calls_shown, criterion, _format(evaluator)) if lists_calls else None,
    )


def _unconverted_inputs(criterion: Criterion, evaluator: Evaluator, needs: Needs) -> dict[str, str]:
    """Return the trace's column behind each input that a program gets in the service's form."""
    definition, reads = evaluator.definition, evaluator.reads
    is_endpoint = evaluator.pin.contract.type == "endpoint"
    if not definition or not (reads or is_endpoint) or takes_whole_row(definition.body):
        return {}
    inputs = {
        name: column
        for name, source in criterion.mapping.items()
        for column in _EITHER_FORM
        if source == of_item(column) and (not reads or name in reads.columns)
    }
    if reads and needs.text:
        inputs[ANSWER] = ANSWER
    if reads and "query" in reads.columns:
        inputs["query"] = "query"
    converted = _EITHER_FORM if has_text_adapter(evaluator) else ()
    return {name: column for name, column in inputs.items() if name not in converted}


def refuse_blind_criteria(binding: Binding) -> None:
    """Refuse a rule over traces in which a criterion could score without seeing its row."""
    suite = binding.suite
    if suite.monitor and suite.monitor.source == "traces" and (found := list(_problems(binding))):
        suite.refuse(found)


def _problems(binding: Binding) -> Iterator[Problem]:
    for criterion in binding.criteria:
        name, key = criterion.pin.name, ("criteria", criterion.name)
        evaluator = binding.evaluators[name]
        needs = trace_needs(criterion, evaluator, binding.suite.criteria[criterion.name].options)
        if columns := needs.text or needs.messages:
            form, other = ("text", "messages") if needs.text else ("messages", "text")
            message = f"`{name}` reads `{max(columns)}` as {form}, and a trace can give {other}"
            yield Problem("E563", message, _either_form_hint(evaluator), key)
        if needs.judges_actions and needs.reads_calls:
            message = (
                f"`{name}` judges what the agent did, and a trace can give it the answer without"
                " the tool calls"
            )
            hint = (
                'use `source = "responses"`, or an evaluator with the input `tool_calls`; if the'
                f" words of the answer are enough, say so with `{_WORDS_SUFFICE}`"
            )
            yield Problem("E564", message, hint, key)


def _either_form_hint(evaluator: Evaluator) -> str:
    if evaluator.pin.contract.type == "endpoint":
        return 'set `schema_version = "0.0.2"`, which always gives messages, and publish it'
    if has_text_adapter(evaluator):
        return "have the code read `response` and `query` under those names, which are always text"
    return f'{_SET_BUNDLE}, and publish it; or, for a prompt agent, use `source = "responses"`'
