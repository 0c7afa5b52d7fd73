"""An eval's criteria: the evaluators that they name, and what the service refuses of them."""

import re
import uuid
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from evalreg.emulator.catalog import CatalogRoutes
from evalreg.emulator.protocol import OPTIONAL_TEXT, TEXT, TEXT_MAP, Refusal, invalid, shape
from evalreg.foundation.definition import BUILTIN_PREFIX, Definition, Json
from evalreg.foundation.text import quoted
from evalreg.kinds import define, kind_of, mapping
from evalreg.kinds.base import JUDGE_PARAMETERS
from evalreg.kinds.criterion import Criterion, CriterionOptions, build_criterion

EVALUATOR_TYPE = "azure_ai_evaluator"
SCHEMA = shape(
    ["type", "name"],
    type=TEXT,
    name=TEXT,
    evaluator_name=TEXT,
    evaluator_version=OPTIONAL_TEXT,
    initialization_parameters={"type": ["object", "null"]},
    data_mapping=TEXT_MAP,
) | {"if": shape(type={"const": EVALUATOR_TYPE}), "then": shape(["evaluator_name"])}
_TURN = {"query", "response"}
_AUDIO = "audio_path"


@dataclass(frozen=True)
class Resolved:
    """A criterion with just the parameters and the mapping that were sent."""

    criterion: Criterion
    definition: Definition

    @property
    def is_code(self) -> bool:
        return kind_of(self.definition.contract.type).is_code

    @property
    def is_builtin(self) -> bool:
        return self.definition.name.startswith(BUILTIN_PREFIX)

    @property
    def is_nested_code(self) -> bool:
        return self.is_code and self.definition.contract.is_nested


def echo(given: Json) -> Json:
    identity = re.sub(r"\s", "_", given["name"]) + f"_{uuid.uuid4()}"
    if given["type"] != EVALUATOR_TYPE:
        return given | {"id": identity}
    version, mapped = given.get("evaluator_version") or "", given.get("data_mapping") or {}
    return given | {"id": identity, "evaluator_version": version, "data_mapping": mapped}


def resolve(given: Iterable[Json], catalog: CatalogRoutes, lag: float = 0) -> list[Resolved]:
    """Look up each evaluator. OpenAI's own graders, which name none, are left out."""
    return [_resolve(each, catalog, lag) for each in given if each["type"] == EVALUATOR_TYPE]


def _resolve(given: Json, catalog: CatalogRoutes, lag: float) -> Resolved:
    entry = catalog.find(given["evaluator_name"], given.get("evaluator_version") or None, lag)
    definition = define(
        entry["name"], entry["definition"], entry.get("supported_evaluation_levels")
    )
    parameters = given.get("initialization_parameters") or {}
    pin, choices = definition.pin(entry["version"]), CriterionOptions(parameters=parameters)
    # What evalreg would find fault with is no concern of the service's.
    criterion, _ = build_criterion(given["name"], pin, choices, None, None)
    sent = replace(criterion, parameters=parameters, mapping=given.get("data_mapping") or {})
    return Resolved(sent, definition)


def check(resolved: Sequence[Resolved]) -> None:
    """Refuse what `evals.create` refuses."""
    names = [each.criterion.name for each in resolved]
    if len(set(names)) < len(names):
        raise invalid("Two criteria have the same name")
    shared_item: dict[str, str] = {}
    for each in resolved:
        _check_parameters(each.criterion)
        _check_mapping(each)
        for name, source in each.criterion.mapping.items() if each.is_code else ():
            if shared_item.setdefault(name, source) != source:
                raise _invalid(each.criterion, f"maps `{name}` unlike another code criterion")


def with_implied_mapping(
    resolved: Resolved, columns: Collection[str], has_sample: bool
) -> Resolved:
    """Give a built-in that has no mapping at all the columns that are named as its inputs."""
    criterion = resolved.criterion
    if not resolved.is_builtin or criterion.mapping:
        return resolved
    implied = mapping.infer(criterion.pin, mapping.RunInputs(columns, has_sample), {})
    return replace(resolved, criterion=replace(criterion, mapping=implied))


def check_columns(resolved: Iterable[Resolved], columns: Collection[str]) -> None:
    """Fail a run whose rows have a column for a built-in's optional input that is not mapped."""
    for each in resolved:
        mapped = each.criterion.mapping.keys()
        other_form = _TURN if "messages" in mapped else {"messages"}
        unmapped = (each.definition.contract.columns.keys() & columns) - mapped - other_form
        unmapped -= {_AUDIO}
        if unmapped and each.is_builtin:
            message = _unmapped(each.criterion, sorted(unmapped))
            raise Refusal(400, message, "EvalValidationFailed", "MissingRequiredDataMapping")


def _check_parameters(criterion: Criterion) -> None:
    given = set(criterion.parameters)
    if given & set(JUDGE_PARAMETERS):
        given |= set(JUDGE_PARAMETERS)
    if missing := [n for n in criterion.pin.contract.required_parameters if n not in given]:
        raise _invalid(criterion, f"lacks the initialization parameter {quoted(missing)}")


def _check_mapping(resolved: Resolved) -> None:
    criterion, mapped = resolved.criterion, resolved.criterion.mapping
    for source in mapped.values():
        if mapping.parse(source) is None:
            raise _invalid(criterion, f"maps `{source}`, which is not one `{{{{item.path}}}}`")
    if resolved.is_nested_code:
        is_required = "item" in criterion.pin.contract.data_schema["required"]
        if mapped and is_required and "item" not in mapped:
            raise Refusal(400, _unmapped(criterion, ["item"]), "MissingRequiredDataMapping")
        return
    if resolved.is_builtin and not mapped:
        return
    if resolved.is_builtin and _AUDIO in mapped:
        raise _invalid(criterion, f"maps `{_AUDIO}`, which the service fills itself")
    if not resolved.is_code and "messages" in mapped and mapped.keys() & _TURN:
        raise _invalid(criterion, "maps `messages` together with `query` or `response`")
    sets = mapping.input_sets(criterion.pin.contract)
    filled = {*mapped, _AUDIO} if resolved.is_builtin else mapped.keys()
    if missing := min(([name for name in names if name not in filled] for names in sets), key=len):
        raise Refusal(400, _unmapped(criterion, missing), "MissingRequiredDataMapping")


def _unmapped(criterion: Criterion, names: Iterable[str]) -> str:
    return f"The criterion `{criterion.name}` has no data mapping for {quoted(names)}"


def _invalid(criterion: Criterion, fault: str) -> Refusal:
    return invalid(f"The criterion `{criterion.name}` {fault}")
