"""Which column, or which part of a target's reply, feeds each input of an evaluator."""

import re
from collections.abc import Collection, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from evalreg.foundation.definition import Contract, Json, Pin, types_of
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.text import nearest, quoted, shell_word, suggest
from evalreg.kinds.registry import kind_of
from evalreg.reply import ANSWER, ANSWER_INPUTS, SAMPLE_FIELDS, TEXT_INPUTS
from evalreg.reply.places import CONTEXT, ITEMS, TEXT, TOOLS, part_in

#: The service's whole grammar for a mapping value.
TEMPLATE = re.compile(r"\{\{(item|sample)((?:\.[A-Za-z0-9_]+)+)\}\}")
#: What datasets often call a column.
_OTHER_NAMES = {
    ANSWER: ("actual", "answer", "completion", "output", "prediction", "reply"),
    "query": ("input", "prompt", "question"),
    "ground_truth": ("expected", "reference", "target"),
}


@dataclass(frozen=True)
class RunInputs:
    """What a run offers its evaluators. `columns` is None if there is no dataset to look at."""

    columns: Collection[str] | None = None
    target: bool = False
    #: The parts of a reply that at least one row gives. None if that is not known yet.
    parts: Set[str] | None = None
    #: Whether the rows' `output_items` say no more than their text, as in a chat with no tools.
    items_are_text: bool = False
    #: A function may return fields of its own, where a hosted target has only the service's.
    target_is_function: bool = False
    #: Whether the suite asks for conversations to be graded whole.
    whole_conversations: bool = False

    @property
    def has_steps(self) -> bool:
        """Whether stored replies hold more than their text."""
        return ITEMS in (self.columns or ()) and not self.items_are_text

    def offered(self) -> "RunInputs":
        """Return these inputs with the columns that a target's reply adds to a row."""
        if not self.target or self.columns is None:
            return self
        may_retrieve = self.target_is_function and (self.parts is None or CONTEXT in self.parts)
        added = {"messages", CONTEXT} if may_retrieve else {"messages"}
        return replace(self, columns={*self.columns, *added})


class Ref(NamedTuple):
    """What a template names: `{{item.a.b}}` has the scope `item` and the path `["a", "b"]`."""

    scope: str
    path: list[str]

    def __str__(self) -> str:
        return "{{" + ".".join([self.scope, *self.path]) + "}}"

    @property
    def part(self) -> str | None:
        """The part of a reply that it names: `output_text` for `{{item.response}}`."""
        if self.scope == "item" and self.path[0] == "sample" and self.path[1:]:
            return self.path[1]
        return self.path[0] if self.scope == "sample" else part_in(self.path[0])


def of_item(column: str) -> str:
    """Return the template for a column."""
    return str(Ref("item", [column]))


def of_sample(part: str) -> str:
    """Return the template for a part of the target's reply."""
    return str(Ref("sample", [part]))


def parse(template: str) -> Ref | None:
    """Return what a template names, or None for one that the service refuses."""
    found = TEMPLATE.fullmatch(template)
    return Ref(found[1], found[2][1:].split(".")) if found else None


def part_named_by(template: str) -> str | None:
    return ref.part if (ref := parse(template)) else None


def captured(template: str) -> str:
    """Return the template for the same value in a row that holds its target's reply."""
    ref = parse(template)
    return str(Ref("item", ["sample", *ref.path])) if ref and ref.scope == "sample" else template


def resolve(template: str, item: Json) -> Any:
    """Return the value that a valid template names, or None. A reply stands in `item["sample"]`."""
    value: Any = item
    for part in template[2:-2].removeprefix("item.").split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


def input_sets(contract: Contract) -> list[list[str]]:
    """Return the sets of inputs of which the evaluator needs one whole."""
    schema = contract.row_schema
    branches: list[Any] = schema.get("anyOf") or schema.get("oneOf") or [{}]
    extras: list[list[str]] = [
        branch.get("required", []) if isinstance(branch, dict) else [] for branch in branches
    ]
    return [[*contract.required_columns, *extra] for extra in extras]


def is_optional(contract: Contract, name: str) -> bool:
    """Whether an input is a column that the schema does not ask for, and no part of a reply."""
    is_reply = name == "messages" or part_in(name) is not None
    return not is_reply and not any(name in names for names in input_sets(contract))


def infer(pin: Pin, available: RunInputs, given: Mapping[str, str]) -> dict[str, str]:
    """Return the criterion's `data_mapping`: `given`, and a source for each input that has one."""
    contract = pin.contract
    if contract.is_nested and kind_of(contract.type).is_code:
        return {}
    inferred = {
        name: source for name in contract.columns if (source := _source(pin, name, available))
    }
    # The service refuses `messages` beside `query` or `response`.
    turn = {"query", ANSWER}
    if "messages" in given:
        whole_conversation = True
    elif turn & given.keys() or "messages" not in inferred:
        whole_conversation = False
    else:
        has_turn = available.target or available.columns is None
        has_turn = has_turn and not available.whole_conversations
        whole_conversation = not (has_turn and turn & contract.columns.keys())
    unwanted = (turn if whole_conversation else {"messages"}) - set(contract.required_columns)
    if kind_of(contract.type).is_code:
        unwanted = set()
    return {name: source for name, source in inferred.items() if name not in unwanted} | dict(given)


def _source(pin: Pin, name: str, available: RunInputs) -> str | None:
    contract = pin.contract
    in_rows = available.columns is not None and name in available.columns
    has_context = CONTEXT in (available.columns or ()) and not available.target_is_function
    field = kind_of(contract.type).answer_field(pin.name, has_context=has_context)
    if available.target and (name in TEXT_INPUTS or (name, field) == ("actions", ITEMS)):
        takes_text = "string" in types_of(contract.columns[name], default=("string",))
        return of_sample(field if takes_text else ITEMS)
    # A dataset's `tool_calls` are not what the target did, but its `tool_definitions` still hold.
    if name in SAMPLE_FIELDS and available.target and not (in_rows and name == TOOLS):
        return of_sample(name)
    if name == ANSWER and field == ITEMS and available.has_steps:
        return of_item(ITEMS)
    if name in TEXT_INPUTS and not (in_rows and name == TEXT):
        name, in_rows = ANSWER, available.columns is None or ANSWER in available.columns
    if available.columns is None:
        # With no rows to look at, an optional input is a guess. Only a prompt needs it mapped.
        is_guess = contract.type == "builtin" or (
            kind_of(contract.type).is_code and is_optional(contract, name)
        )
        in_rows = not is_guess or name in input_sets(contract)[0] or name in ("query", ANSWER)
    return of_item(name) if in_rows else None


def problems(
    pin: Pin, mapping: Mapping[str, str], given: Mapping[str, str], available: RunInputs
) -> Iterator[Problem]:
    """Yield each reason for which the service would refuse the mapping, or fill it wrongly."""
    contract, is_code = pin.contract, kind_of(pin.contract.type).is_code
    if contract.is_nested and is_code:
        if given:
            message = f"`{pin.name}` has a nested schema, which takes no mapping"
            hint = "remove `mapping`; rename columns under `[columns]` instead"
            yield Problem("E510", message, hint, ("mapping",))
        return
    for name, template in mapping.items():
        if contract.columns and name not in contract.columns:
            message = f"`{pin.name}` has no input `{name}`"
            yield Problem("E511", message, suggest(name, contract.columns), ("mapping", name))
        elif fault := template_fault(template, available):
            yield Problem(
                fault.code, f"input `{name}`: {fault.message}", fault.hint, ("mapping", name)
            )
    if not is_code and "messages" in mapping and mapping.keys() & {"query", ANSWER}:
        message = "`messages` is mapped together with `query` or `response`"
        yield Problem("E515", message, "map one form or the other", ("mapping",))
    missing = min(
        ([n for n in names if n not in mapping] for names in input_sets(contract)), key=len
    )
    for name in missing:
        yield missing_input(pin.name, name, available.columns or ())


def missing_input(evaluator: str, name: str, columns: Collection[str]) -> Problem:
    if name in ANSWER_INPUTS:
        cause = "there is no target and no answer column"
        if ANSWER in columns:
            cause = f"there is no target, and `{ANSWER}` is null or no text in every row"
        elif "messages" in columns:
            cause = "there is no target, and no row's `messages` is a list that ends with an answer"
        message = f"`{evaluator}` reads an answer, but {cause}"
        hint = f"add a `[target]` or `--callable`, or {how_to_name(ANSWER, columns)}"
        known = quoted(sorted(columns), most=60)
        return Problem("E516", message, f"{hint}. The dataset has {known}")
    hint = f"{how_to_name(name, columns)}, or set it under `[defaults]`"
    message = f"`{evaluator}` needs the column `{name}`, which the dataset lacks"
    return Problem("E517", message, f"{hint}. The dataset has {quoted(sorted(columns))}")


def may_mean(column: str, name: str) -> bool:
    """Whether `column` is a usual way to say `name`, as `Model Output` is for `response`."""
    return not {name, *_OTHER_NAMES.get(name, ())}.isdisjoint(re.split("[ _-]", column.casefold()))


def how_to_name(name: str, columns: Collection[str]) -> str:
    """Return the advice for a dataset whose column `name` may have another name."""
    usual = (column for column in sorted(columns, key=len) if may_mean(column, name))
    others = [each for each in columns if each not in (ANSWER, "query")]
    column = next(usual, None) or nearest(name, others) or "…"
    option = shell_word(f"{name}={column}")
    return f'name the column: `score --column {option}`, or `[columns] {name} = "{column}"`'


def template_fault(template: str, available: RunInputs) -> Problem | None:
    """Return why the service could not fill `template` in this run."""
    parsed = parse(template)
    if parsed is None:
        hint = (
            "write exactly one `{{item.column}}` or `{{sample.field}}`, of letters, digits and `_`;"
            " rename other columns under `[columns]`, and put constants under `[defaults]`"
        )
        return Problem("E512", f"`{template}` is not a template that the service accepts", hint)
    scope, (head, *_) = parsed
    if scope == "sample" and not available.target:
        hint = "add a `[target]`, or use `{{item.response}}` for an answer that the rows hold"
        return Problem("E513", f"`{template}` needs a target", hint)
    if scope == "sample" and head not in SAMPLE_FIELDS and not available.target_is_function:
        return Problem("E514", f"a target supplies no `{head}`", suggest(head, SAMPLE_FIELDS))
    if scope == "item" and available.columns is not None and head not in available.columns:
        hint = suggest(head, available.columns)
        if head == "query":
            hint = f"{how_to_name(head, available.columns)}. Or {hint}"
        if available.target and head in ANSWER_INPUTS:
            hint = "use `{{sample.output_text}}` for the target's answer"
        return Problem("E514", f"`{template}` names no column", hint)
    return None
