"""One run's work: from its data source to its output items."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import islice

from evalreg.emulator import criteria, targets
from evalreg.emulator.catalog import CatalogRoutes
from evalreg.emulator.datasets import DatasetRoutes
from evalreg.emulator.grading import Grading
from evalreg.emulator.protocol import Refusal, needs_project
from evalreg.emulator.red_team import RED_TEAM, attack_items
from evalreg.emulator.rows import Rows
from evalreg.emulator.service import Service
from evalreg.emulator.traffic_rows import RESPONSES_TYPE, SCENARIOS, traffic_rows
from evalreg.foundation.definition import Json
from evalreg.foundation.text import quoted

_DATASET_TYPES = ("jsonl", "csv", targets.TARGET_RUN)
_NO_SAMPLE: Json = {
    **dict.fromkeys(("error", "max_completion_tokens", "seed", "temperature", "top_p", "usage")),
    "finish_reason": "",
    "model": "",
    "input": [],
    "output": [],
}


class Execution:
    """The rest of one run, from the items that it has already. Raises `Refusal` if it fails."""

    def __init__(self, service: Service, evaluation: Json, run: Json) -> None:
        self._service, self._evaluation, self._run = service, evaluation, run
        self._source: Json = run["data_source"]
        self._done: int = run["result_counts"]["total"]

    def items(self, resources: ExitStack) -> Iterator[Json]:
        """Yield the output items that are still to come."""
        parts: Iterator[Json]
        if self._source["type"] == RED_TEAM:
            parts = islice(attack_items(self._service), self._done, None)
        elif self._source["type"] in (*_DATASET_TYPES, *SCENARIOS):
            parts = self._graded(resources)
        else:
            raise needs_project(f"A data source of type `{self._source['type']}`")
        common = {
            "object": "eval.run.output_item",
            "run_id": self._run["id"],
            "eval_id": self._run["eval_id"],
            "created_at": self._run["created_at"],
            "status": "completed",
        }
        for index, part in enumerate(parts, self._done):
            sample = _NO_SAMPLE | part["sample"] if part.get("sample") else _NO_SAMPLE
            yield {
                **common,
                "id": str(index + 1),
                "datasource_item_id": index,
                **part,
                "sample": sample,
            }

    def _graded(self, resources: ExitStack) -> Iterator[Json]:
        given = self._evaluation["testing_criteria"]
        resolved = criteria.resolve(given, CatalogRoutes(self._service))
        rows, columns = self._rows()
        has_sample = self._source["type"] in (targets.TARGET_RUN, RESPONSES_TYPE)
        resolved = [criteria.with_implied_mapping(each, columns, has_sample) for each in resolved]
        if self._source["type"] in _DATASET_TYPES:
            criteria.check_columns(resolved, columns)
        others = [each for each in given if each["type"] != criteria.EVALUATOR_TYPE]
        grading = Grading(self._service, resolved, others)
        resources.enter_context(grading.scorer)
        # The scorer reads ahead, so each row's part waits for its results.
        waiting: deque[Json] = deque()

        def items() -> Iterator[Json]:
            for item, part in self._answered(islice(rows, self._done, None), resolved):
                waiting.append(part)
                yield item

        for results in grading.results(items()):
            yield waiting.popleft() | {"results": results}
        earlier = self._run["per_testing_criteria_results"]
        graded = {each["testing_criteria"] for each in earlier if each["passed"] + each["failed"]}
        if broken := sorted(grading.always_raising - graded):
            message = f"Every row failed in {quoted(broken)}"
            raise Refusal(400, message, inner="ProviderGradingError")

    def _rows(self) -> tuple[Iterable[Json], set[str]]:
        """Return the run's rows, and their columns."""
        if self._source["type"] in SCENARIOS:
            built = traffic_rows(self._service, self._run)
            return built, {column for row in built for column in row}
        file = DatasetRoutes(self._service).file(self._source["source"]["id"])
        rows = Rows(file, self._source["type"] == "csv", self._service.faults)
        return rows, rows.check(self._evaluation["data_source_config"]["schema"].get("item", {}))

    def _answered(
        self, rows: Iterator[Json], resolved: list[criteria.Resolved]
    ) -> Iterator[tuple[Json, Json]]:
        """Yield what the evaluators are given for each row, and what its output item shows."""
        only_flat = self._service.faults.flat_sample and all(r.is_nested_code for r in resolved)
        if self._source["type"] == targets.TARGET_RUN:
            # A mapping on a nested code evaluator makes the service send the templates as they are.
            rendered = not any(each.is_nested_code and each.criterion.mapping for each in resolved)
            target = targets.TargetRun(self._service, self._source)
            for row, reply, sample in target.calls(rows, rendered=rendered):
                shown = row | {f"sample.{field}": value for field, value in reply.items()}
                item = shown if only_flat else shown | {"sample": reply}
                yield item, {"datasource_item": shown, "sample": sample}
        elif self._source["type"] == RESPONSES_TYPE and not only_flat:
            for row in rows:
                reply = {field: row[f"sample.{field}"] for field in ("output_text", "output_items")}
                yield row | {"sample": reply}, {"datasource_item": row}
        else:
            yield from ((row, {"datasource_item": row}) for row in rows)
