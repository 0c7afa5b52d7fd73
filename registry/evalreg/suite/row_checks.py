"""Every row against every criterion's schema, before anything is spent on it."""

import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

import jsonschema_rs
import orjson

from evalreg.datasets.block import Block
from evalreg.datasets.staging import Dataset
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Diagnostic, Problem
from evalreg.foundation.errors import EvalregError, InputError
from evalreg.foundation.files import refuse
from evalreg.foundation.privacy import quotable
from evalreg.foundation.schema_validation import dotted
from evalreg.foundation.text import count, shorten
from evalreg.kinds import mapping, text_metrics
from evalreg.kinds.criterion import Criterion
from evalreg.reply import ANSWER, ANSWER_INPUTS
from evalreg.suite.binding import Binding
from evalreg.suite.columns import allowed_bad_rows

MAX_FINDINGS = 50
_LINES_SHOWN = 10
_PRESENT = {"not": {"type": "null"}}


@dataclass(frozen=True)
class _Rule:
    """A schema that `view` of each row must meet. `labels` maps the view's names to columns."""

    reader: str
    validator: jsonschema_rs.Validator
    view: Callable[[Json], Json] | None = None
    labels: dict[str, str] = field(default_factory=dict)

    def holds_for(self, rows: list[Json]) -> bool:
        return all(map(self.validator.is_valid, map(self.view, rows) if self.view else rows))


@dataclass(frozen=True)
class _Fault:
    """One thing that is wrong with one row. `summary` quotes nothing of the row."""

    problem: Problem
    summary: str

    @property
    def kind(self) -> str:
        """The summary without its place in a list or in a line."""
        return re.sub(r"\[\d+\]| at column \d+", "", self.summary)


@dataclass
class _Finding:
    """A kind of fault: its first example, and the rows that have it."""

    problem: Problem
    rows: int = 0
    lines: list[int] = field(default_factory=list)


def checked_blocks(binding: Binding, dataset: Dataset, blocks: Iterable[Block]) -> Iterator[Block]:
    """Yield `blocks`, which are the dataset's, with a fault for each bad row.

    If there are more than the gates allow as errors, check the rest, and raise `InputError` with
    each kind of fault, its lines and its count.
    """
    rules = list(_rules(binding))
    metrics = [each for each in binding.criteria if text_metrics.is_text_metric(each.pin.name)]
    findings: dict[str, _Finding] = {}
    bad_rows = 0
    # A share of the rows is known only once all are read.
    at_most = allowed_bad_rows(binding.suite, sys.maxsize)
    unmapped = {k: v for k, v in binding.unmapped_inputs().items() if k not in dataset.columns}
    for block in blocks:
        if late := unmapped.keys() & dataset.columns:
            _refuse_late_column(min(late), unmapped[min(late)], dataset)
        for offset, faults in _faults(block, rules, metrics, dataset, binding.suite.has_settings):
            position = block.positions[offset]
            block.faults[offset] = dataset.fault(position, faults[0].summary)
            _tally(faults, dataset.line_numbers[position], findings)
            bad_rows += 1
        if bad_rows <= at_most:
            yield block
    allowed = allowed_bad_rows(binding.suite, dataset.count)
    if bad_rows > allowed:
        found = [_diagnostic(finding, dataset) for finding in findings.values()]
        if at_most:
            message = f"has {count(bad_rows, 'bad row')}, and `max_errors` allows {allowed:,}"
            hint = "correct the rows, or raise the smallest `max_errors` among the criteria"
            found.append(Diagnostic("E611", message, hint, dataset.source))
        raise InputError(found)


def _refuse_late_column(column: str, reader: str, dataset: Dataset) -> NoReturn:
    """Refuse a column that only appears once the first rows have been graded without it."""
    message = f"`{column}` is missing or null, and `{reader}` needs a value, as later rows have"
    hint = f"fill it in, or set `{column}` under `[defaults]`"
    refuse("E610", message, hint, dataset.source, dataset.line_numbers[0])


def _rules(binding: Binding) -> Iterator[_Rule]:
    target, filled = binding.suite.target, binding.filled_by_target
    for criterion in binding.criteria:
        if criterion.takes_row:
            yield _row_rule(criterion, filled if target else ANSWER_INPUTS)
        else:
            optional = criterion.optional_columns - filled
            sources = binding.sources_in_rows(criterion.without(optional))
            if sources or optional:
                schema = criterion.pin.contract.row_schema
                yield _mapped_rule(f"`{criterion.name}`", sources, schema, optional)
    if target:
        yield _mapped_rule("the target's input", {each: each for each in target.templates}, {})
    for column, reader in binding.reply_columns_in_every_row().items():
        yield _mapped_rule(f"`{reader}`", {column: mapping.of_item(column)}, {})


def _row_rule(criterion: Criterion, filled: Iterable[str]) -> _Rule:
    contract = criterion.pin.contract
    required = [name for name in contract.required_columns if name not in filled]
    # The row's schema stays where it is, so that a `$ref` from it still finds its mark.
    whole = contract.data_schema | {
        "properties": contract.data_schema["properties"]
        | {"item": contract.row_schema | {"required": required}}
    }
    schema = {
        "$defs": {"all": whole | {"$id": "urn:evalreg:schema"}},
        "$ref": "urn:evalreg:schema#/properties/item",
    }
    return _Rule(f"`{criterion.name}`", _compile(schema, criterion.name))


def _mapped_rule(
    reader: str, sources: dict[str, str], schema: Json, optional: Collection[str] = ()
) -> _Rule:
    """Return the rule that every row has each mapped input. An `optional` one need only fit."""
    refs = {name: mapping.parse(source) for name, source in sources.items()}
    paths = {name: ".".join(ref.path) for name, ref in refs.items() if ref and ref.scope == "item"}
    declared = schema.get("properties", {})
    inputs = {name: {"allOf": [_PRESENT, declared.get(name, True)]} for name in paths}
    definitions = {key: schema[key] for key in ("$schema", "$defs", "definitions") if key in schema}
    checked = definitions | {"properties": declared | inputs, "required": list(paths)}
    if all(name == path for name, path in paths.items()) and len(paths) == len(sources):
        return _Rule(reader, _compile(checked, reader))

    def view(row: Json) -> Json:
        given = {name: row[name] for name in optional if name in row}
        return given | {name: mapping.resolve(sources[name], row) for name in paths}

    return _Rule(reader, _compile(checked, reader), view, paths)


def _no_fetching(uri: str) -> Any:
    raise ValueError(f"the schema refers to {uri}, and remote schemas are never fetched")


def _compile(schema: Json, reader: str) -> jsonschema_rs.Validator:
    try:
        return jsonschema_rs.validator_for(
            schema, retriever=_no_fetching, validate_formats=False, mask="it"
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        message = f"the schema of {reader} cannot be used: {str(error).splitlines()[0]}"
        raise EvalregError(message, "publish or pin a version with a valid schema") from None


def _faults(
    block: Block, rules: list[_Rule], metrics: list[Criterion], dataset: Dataset, has_defaults: bool
) -> Iterator[tuple[int, list[_Fault]]]:
    """Yield the offset and the faults of each bad row."""
    broken = [rule for rule in rules if not rule.holds_for(block.rows)]
    if not (broken or metrics or dataset.bad_rows):
        return
    for offset, (position, row) in enumerate(zip(block.positions, block.rows, strict=True)):
        if problem := dataset.bad_rows.get(position):
            yield offset, [_Fault(problem, problem.message)]
            continue
        faults: dict[str, _Fault] = {}
        for rule in broken:
            for error in rule.validator.iter_errors(rule.view(row) if rule.view else row):
                fault = _describe(rule, error, has_defaults)
                faults.setdefault(fault.kind, fault)
        for metric in metrics:
            for cause in text_metrics.unreadable(metric.pin.name, metric.inputs(row)):
                faults[cause] = _Fault(Problem("E612", cause, text_metrics.HINT), cause)
        if faults:
            yield offset, list(faults.values())


def _tally(faults: list[_Fault], line: int, findings: dict[str, _Finding]) -> None:
    for fault in faults:
        if fault.kind in findings or len(findings) < MAX_FINDINGS:
            finding = findings.setdefault(fault.kind, _Finding(fault.problem))
            finding.rows += 1
            if len(finding.lines) < _LINES_SHOWN:
                finding.lines.append(line)


def _describe(rule: _Rule, error: jsonschema_rs.ValidationError, has_defaults: bool) -> _Fault:
    keyword = error.schema_path[-1] if error.schema_path else ""
    missing = getattr(error.kind, "property", None) if keyword == "required" else None
    path = [*error.instance_path, missing] if missing else list(error.instance_path)
    column = rule.labels.get(str(path[0]), str(path[0])) if path else ""
    place = f"`{dotted((column, *path[1:]))}`" if path else "the row"
    if missing or (error.instance is None and len(path) == 1):
        summary = f"{place} is missing or null"
        may_default = has_defaults and column != ANSWER
        remedy = f"set `{column}` under `[defaults]`" if may_default else "remove the row"
        message = f"{summary}, and {rule.reader} needs a value"
        hint = f"fill it in, or {remedy}"
        is_turn = isinstance(error.instance, dict) and "turn" in error.instance
        if is_turn and column in ("query", ANSWER):
            hint = (
                "a turn needs a question and an answer: take a greeting or a last thank-you out of"
                " `messages`, or allow it with `max_errors`"
            )
        return _Fault(Problem("E610", message, hint), summary)
    cause = _cause(error)
    hint = "correct the value, or the evaluator's schema"
    if keyword == "type" and isinstance(error.instance, str):
        hint = (
            "write numbers with no thousands separator (`1,234` and `1.234` can be ambiguous),"
            ' booleans as `true` or `false`, and lists as JSON, such as `["a"]`;'
            " in a JSON file, put none of them in quotes"
        )
    value = quotable(shorten(orjson.dumps(error.instance).decode(), 60))
    message = f"{place} is {value}, which {rule.reader} refuses: {cause}"
    return _Fault(Problem("E610", message, hint), f"{place} is refused: {cause}")


def _cause(error: jsonschema_rs.ValidationError) -> str:
    """Return why a value is refused. For a choice of schemas, that is what each one wants."""
    branches = getattr(error.kind, "context", None) or ()
    causes = dict.fromkeys(branch[0].message for branch in branches if branch)
    return shorten(", and ".join(causes) or error.message, 160)


def _diagnostic(finding: _Finding, dataset: Dataset) -> Diagnostic:
    problem = finding.problem
    lines = ", ".join(map(str, finding.lines))
    if finding.rows > len(finding.lines):
        lines += ", …"
    label = "line" if finding.rows == 1 else "lines"
    extent = f"{finding.rows:,} of {count(dataset.count, 'row')}: {label} {lines}"
    message = f"{problem.message} ({extent})"
    return Diagnostic(problem.code, message, problem.hint, dataset.source, finding.lines[0])
