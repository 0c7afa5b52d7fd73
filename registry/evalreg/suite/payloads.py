"""The arguments of `evals.create` and `evals.runs.create`."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import orjson

from evalreg.datasets.block import Block
from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.suite.binding import Binding
from evalreg.suite.columns import common_types, template_reads, type_of
from evalreg.suite.target import Target

#: The service caps a request at 2,096,232 bytes. The rest is room for a name and metadata.
MAX_INLINE_BYTES = 2_080_000
#: An eval needs a criterion. A run that only asks the target gets this one, which is free and
#: cannot fail the run.
_HAS_TEXT = {
    "type": "string_check",
    "name": "has_text",
    "input": "{{sample.output_text}}",
    "operation": "ne",
    "reference": "",
}


@dataclass(frozen=True)
class Payloads:
    """The arguments that create a suite's eval and its run in a project.

    Call `client.evals.create(**eval)`, then `client.evals.runs.create(eval_id=…, **run)`.
    """

    eval: Json
    _run: Json | None = None
    #: What must happen before the run can be created, where it cannot be built offline.
    needs: str | None = None
    #: For a suite with `[monitor]`, the evaluation rule that starts its runs.
    rule: Json | None = None

    @property
    def criteria(self) -> list[Json]:
        return list(self.eval["testing_criteria"])

    @property
    def run(self) -> Json:
        """The run's arguments. Raises `EvalregError` if they need an earlier call, as to upload."""
        if self._run is None:
            hint = (
                "`evalreg run` does that; `evalreg payload --eval` or `--criteria` prints the rest"
            )
            raise EvalregError(f"the run cannot be built offline: {self.needs}", hint)
        return self._run


def dataset_payloads(binding: Binding, blocks: Iterable[Block], rows: Json | str) -> Payloads:
    """Return a dataset's payloads. `rows` is the run's `source`, or says why there is none yet."""
    target = binding.suite.target
    if target and not binding.is_asked_by_service:
        (name,) = target.who.values()
        binding, rows = binding.captured(), f"`{name}` must be called first"
    evaluation = eval_payload(binding, blocks)
    if isinstance(rows, str):
        return Payloads(evaluation, needs=rows)
    return Payloads(evaluation, run_payload(binding, rows))


def eval_payload(binding: Binding, blocks: Iterable[Block]) -> Json:
    """Return the eval for rows that we send. They are read only for what nothing declares."""
    types = common_types(binding.reads())
    optional = {
        column
        for each in binding.criteria
        for column in each.optional_columns
        if column in each.mapping
    }
    untyped = {column for column in _required(binding, types) if not types[column]}
    found = _types_in(blocks, untyped | optional)
    # The service wants a mapped column in every row.
    with_gaps = [column for column in optional if "null" in found[column]]
    binding = replace(binding, criteria=[each.without(with_gaps) for each in binding.criteria])
    # The rows passed every schema, so they can say what no evaluator declares.
    types |= {column: sorted(found[column]) for column in untyped}
    properties = {
        column: {"type": names[0] if len(names) == 1 else names} if names else {}
        for column, names in types.items()
    }
    schema = {"type": "object", "properties": properties, "required": _required(binding, types)}
    # As Microsoft's samples do: a stored conversation has no `sample`, and code needs one anywhere.
    only_conversations = not binding.suite.target and all(
        "messages" in each.mapping and not each.is_code for each in binding.criteria
    )
    config: Json = {"type": "custom", "item_schema": schema}
    return _eval(binding, config | {"include_sample_schema": not only_conversations})


def scenario_eval(binding: Binding, scenario: str) -> Json:
    """Return the eval for rows that the service supplies."""
    return _eval(binding, {"type": "azure_ai_source", "scenario": scenario})


def _eval(binding: Binding, config: Json) -> Json:
    criteria = [criterion.payload() for criterion in binding.criteria] or [_HAS_TEXT]
    return {"name": binding.suite.name, "data_source_config": config, "testing_criteria": criteria}


def _required(binding: Binding, columns: Collection[str]) -> list[str]:
    """Return the columns that every row must have."""
    templates = [source for criterion in binding.criteria for source in criterion.mapping.values()]
    templates += binding.suite.target.templates if binding.suite.target else []
    required = {use.column for template in templates for use in template_reads(template)}
    for criterion in (each for each in binding.criteria if each.takes_row):
        required |= {*columns} & {*criterion.pin.contract.required_columns}
    return sorted(required)


def _types_in(blocks: Iterable[Block], columns: Collection[str]) -> dict[str, set[str]]:
    """Return the JSON types of each column's values. An absent value is `null`."""
    found: dict[str, set[str]] = {column: set() for column in columns}
    for block in blocks if columns else ():
        for column, types in found.items():
            types.update(type_of(row.get(column)) for row in block.rows)
    return found


def inline_source(binding: Binding, lines: Iterable[bytes]) -> Json | None:
    """Return the rows as the request carries them, or None where they are too many for it."""
    content, size = [], len(json.dumps(run_payload(binding, {})))
    for line in lines:
        content.append({"item": orjson.loads(line)})
        # Measured as ASCII, the longest way in which a client may write it.
        size += len(json.dumps(content[-1], separators=(",", ":"))) + 1
        if size > MAX_INLINE_BYTES:
            return None
    return {"type": "file_content", "content": content}


def file_source(file_id: str) -> Json:
    return {"type": "file_id", "id": file_id}


def run_payload(binding: Binding, source: Json) -> Json:
    data_source: Json = {"type": "jsonl", "source": source}
    if target := binding.suite.target:
        data_source |= {
            "type": "azure_ai_target_completions",
            "input_messages": target.body or _template(target),
            "target": target.payload(),
        }
        if target.concurrency:
            calls = {"type": "target_completion", "max_concurrency": target.concurrency}
            data_source["item_generation_params"] = calls
    level = binding.level
    extra = {"extra_body": {"evaluation_level": level}} if level else {}
    return {"name": binding.suite.name, "data_source": data_source, **extra}


def _template(target: Target) -> Json:
    messages = [
        {
            "type": "message",
            "role": each["role"],
            "content": {"type": "input_text", "text": each["content"]},
        }
        for each in target.messages
    ]
    return {"type": "template", "template": messages}
