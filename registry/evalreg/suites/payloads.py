"""The arguments of `evals.create` and `evals.runs.create`."""

import json
import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import orjson

from evalreg.definition import Json
from evalreg.errors import EvalregError
from evalreg.lock import Lock
from evalreg.suites.answer_places import PlacesByName
from evalreg.suites.binding import Binding, bind, evaluation_level, pins_of, takes_row
from evalreg.suites.columns import common_types, template_reads, type_of
from evalreg.suites.datasets.staging import Dataset
from evalreg.suites.preparation import Registered, locate, prepare
from evalreg.suites.suite import Suite

#: The service caps a request at 2,096,232 bytes. The rest is room for a name and metadata.
MAX_INLINE_BYTES = 2_080_000


@dataclass(frozen=True)
class Payloads:
    """`client.evals.create(**eval)`, then `client.evals.runs.create(eval_id=…, **run)`."""

    eval: Json
    _run: Json | None = None
    #: What must happen before the run can be created, where it cannot be built offline.
    needs: str | None = None

    @property
    def criteria(self) -> list[Json]:
        return list(self.eval["testing_criteria"])

    @property
    def run(self) -> Json:
        """Raises `EvalregError` where the run needs an earlier call, such as an upload."""
        if self._run is None:
            hint = (
                "`evalreg run` does that; `evalreg payload --eval` or `--criteria` prints the rest"
            )
            raise EvalregError(f"the run cannot be built offline: {self.needs}", hint)
        return self._run


def build_payloads(
    suite: Suite,
    lock: Lock,
    *,
    judge: str | None = None,
    dataset: str | os.PathLike[str] | None = None,
    limit: int | None = None,
    places: PlacesByName | None = None,
) -> Payloads:
    pins = pins_of(suite, lock)
    if suite.red_team:
        evaluation = eval_payload(bind(suite, pins, None, judge))
        return Payloads(evaluation, needs="its taxonomy must be created first")
    source = locate(suite, dataset)
    if isinstance(source, Registered):
        binding = bind(suite, pins, None, judge, places)
        as_is = source.id and not (suite.columns or suite.defaults or limit)
        rows = file_source(source.id) if source.id and as_is else None
        return _payloads(binding, None, rows, "the registered dataset must be fetched first")
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "rows.jsonl")
        binding, staged = prepare(
            suite, lock.pins, source, file, judge=judge, limit=limit, places=places
        )
        rows = inline_source(binding, (line for block in staged.blocks() for line in block.lines))
        return _payloads(
            binding, staged, rows, "its rows exceed the 2 MB of a request and must be uploaded"
        )


def _payloads(binding: Binding, dataset: Dataset | None, rows: Json | None, needs: str) -> Payloads:
    target = binding.suite.target
    if target and not target.is_hosted:
        evaluation = eval_payload(binding.captured(), dataset)
        return Payloads(evaluation, needs=f"`{target.callable}` must be called first")
    evaluation = eval_payload(binding, dataset)
    return (
        Payloads(evaluation, run_payload(binding, rows))
        if rows
        else Payloads(evaluation, needs=needs)
    )


def eval_payload(binding: Binding, dataset: Dataset | None = None) -> Json:
    config: Json = {"type": "azure_ai_source", "scenario": "red_team"}
    if not binding.suite.red_team:
        schema = _item_schema(binding, dataset)
        config = {"type": "custom", "item_schema": schema, "include_sample_schema": True}
    criteria = [criterion.payload() for criterion in binding.criteria]
    return {"name": binding.suite.name, "data_source_config": config, "testing_criteria": criteria}


def _item_schema(binding: Binding, dataset: Dataset | None) -> Json:
    types = common_types(binding.reads())
    templates = [source for criterion in binding.criteria for source in criterion.mapping.values()]
    templates += binding.suite.target.templates if binding.suite.target else []
    required = {use.column for template in templates for use in template_reads(template)}
    for criterion in filter(takes_row, binding.criteria):
        required |= types.keys() & criterion.pin.contract.required_columns
    # The rows passed every schema, so they can say what no evaluator declares.
    if dataset and (untyped := [column for column in required if not types[column]]):
        found = {
            (c, type_of(row.get(c))) for b in dataset.blocks() for row in b.rows for c in untyped
        }
        for column in untyped:
            types[column] = sorted(kind for c, kind in found if c == column)
    properties = {
        column: {"type": names[0] if len(names) == 1 else names} if names else {}
        for column, names in types.items()
    }
    return {"type": "object", "properties": properties, "required": sorted(required)}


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
        template = [
            {
                "type": "message",
                "role": each["role"],
                "content": {"type": "input_text", "text": each["content"]},
            }
            for each in target.messages
        ]
        data_source |= {
            "type": "azure_ai_target_completions",
            "input_messages": {"type": "template", "template": template},
            "target": target.payload(),
        }
    level = evaluation_level(binding)
    extra = {"extra_body": {"evaluation_level": level}} if level else {}
    return {"name": binding.suite.name, "data_source": data_source, **extra}
