"""Writing each row's results, and keeping the figures that the summary needs, in flat memory."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any, Self

import orjson
from xxhash import xxh3_64_hexdigest

from evalreg.definition import Json
from evalreg.kinds.scale import Scale
from evalreg.suites.binding import REPLY_COLUMNS, Binding
from evalreg.suites.columns import mapped_answers
from evalreg.suites.datasets.staging import Block
from evalreg.suites.results import errored, scored
from evalreg.suites.run_folder import Result, RunFolder
from evalreg.suites.suite import Composite
from evalreg.suites.summary import Measure, Summary

WORST_ROWS = 10
_SCORE, _PASSED = itemgetter("score"), itemgetter("passed")

Columns = Mapping[str, Sequence[Result]]


class _Tally:
    def __init__(self) -> None:
        self.passed, self.failed, self.errored = 0, 0, 0
        # The sum and what rounding took from it, so that a mean does not depend on the blocks.
        self.total, self.rest = 0.0, 0.0
        self.extremes: list[float] = []

    def add(self, results: Sequence[Result]) -> None:
        verdicts = list(map(_PASSED, results))
        self.passed += verdicts.count(True)
        self.failed += verdicts.count(False)
        self.errored += verdicts.count(None)
        if scores := [score for score in map(_SCORE, results) if score is not None]:
            terms = [self.total, self.rest, *scores]
            self.total = math.fsum(terms)
            self.rest = math.fsum([*terms, -self.total])
            self.extremes = [min(scores + self.extremes), max(scores + self.extremes)]

    def measure(self, scale: Scale, gate: dict[str, float], **about: Any) -> Measure:
        graded = self.passed + self.failed
        mean = self.total / graded if graded else None
        pass_rate = self.passed / (graded + self.errored) if graded + self.errored else None
        low, high = self.extremes or (None, None)
        return Measure(
            mean, pass_rate, self.passed, self.failed, self.errored, low, high, scale, gate, **about
        )


class Recorder:
    """Takes blocks in dataset order, each with a column of results per criterion."""

    def __init__(self, binding: Binding, folder: RunFolder) -> None:
        self._binding, self._folder = binding, folder
        self._scales = {criterion.name: criterion.scale for criterion in binding.criteria}
        self._tallies = {name: _Tally() for name in (*self._scales, *binding.suite.composites)}
        answers = REPLY_COLUMNS - {"tool_definitions"} | mapped_answers(binding.suite)
        self._not_inputs = answers | binding.suite.defaults.keys()
        self._digest = hashlib.sha256()
        self._worst: list[tuple[tuple[int, int], bytes]] = []
        self._rows = 0

    def __enter__(self) -> Self:
        self._file = self._folder.results_file.open("wb", buffering=2**18)
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()
        self._folder.worst_file.write_bytes(b"".join(line for _, line in self._worst))

    def add(
        self, block: Block, columns: Columns, answers: Sequence[str | None] | None = None
    ) -> None:
        """Record a block. Its decoded rows are used up: they lose their answers."""
        composites = {
            name: self._combine(each, columns)
            for name, each in self._binding.suite.composites.items()
        }
        for name, results in {**columns, **composites}.items():
            self._tallies[name].add(results)
        numbers = range(block.start + 1, block.start + 1 + len(block.lines))
        records: list[Json] = [
            {"row": number, "id": row_id, "results": results}
            for number, row_id, results in zip(
                numbers, self._ids(block), _by_row(columns), strict=True
            )
        ]
        for key, values in (("composites", _by_row(composites)), ("answer", answers or ())):
            for record, value in zip(records, values, strict=False):
                record[key] = value
        # One at a time, since orjson gives each result 4 KiB however short it is.
        self._file.writelines(
            orjson.dumps(each, option=orjson.OPT_APPEND_NEWLINE) for each in records
        )
        # Once ten rows have failed everything that can fail, only an error could be worse.
        tallies = self._tallies.values()
        if (sum(t.errored > 0 for t in tallies), sum(t.failed > 0 for t in tallies)) > self._floor:
            self._keep_worst(block, records, [*columns.values(), *composites.values()])
        self._rows += len(records)

    def summary(self, dataset_name: str) -> Summary:
        """Return the figures so far, with no verdict yet."""
        suite = self._binding.suite
        criteria = {
            each.name: self._tallies[each.name].measure(
                each.scale,
                suite.criteria[each.name].gate,
                evaluator=each.pin.name,
                version=each.pin.version,
                digest=each.pin.digest,
                judge=each.judge,
            )
            for each in self._binding.criteria
        }
        composites = {
            name: self._tallies[name].measure(each.scale, each.gate, weights=each.weights)
            for name, each in suite.composites.items()
        }
        dataset = {"name": dataset_name, "digest": f"sha256:{self._digest.hexdigest()}"}
        return Summary(
            suite.name,
            None,
            self._rows,
            criteria,
            composites,
            dataset=dataset,
            folder=self._folder.path,
        )

    def _combine(self, composite: Composite, columns: Columns) -> list[Result]:
        parts = [(name, weight, self._scales[name]) for name, weight in composite.weights.items()]

        def combine(results: Sequence[Result]) -> Result:
            shares = []
            for (name, weight, scale), result in zip(parts, results, strict=True):
                if result["score"] is None:
                    return errored(f"its part `{name}` has an error")
                shares.append(weight * scale.unit(result["score"], bool(result["passed"])))
            return scored(composite.scale, min(round(math.fsum(shares), 12), 1.0))

        # Equal scores share one `Result` object, so most rows repeat an earlier combination.
        known: dict[tuple[int, ...], Result] = {}
        rows = zip(*(columns[name] for name in composite.weights), strict=True)
        return [
            known.get(key := tuple(map(id, results))) or known.setdefault(key, combine(results))
            for results in rows
        ]

    def _ids(self, block: Block) -> list[str]:
        """A row's id must survive a new answer, or no baseline could be paired with it."""
        rows = block.rows
        for column in self._not_inputs & (self._binding.columns or set()) | self._reply_columns():
            for row in rows:
                row.pop(column, None)
        if "messages" in (self._binding.columns or ()):
            for row in (row for row in rows if isinstance(row.get("messages"), list)):
                row["messages"] = [m for m in row["messages"] if not _is_reply(m)]
        hashes = [
            xxh3_64_hexdigest(orjson.dumps(row or number, option=orjson.OPT_SORT_KEYS))
            for number, row in enumerate(rows, block.start)
        ]
        self._digest.update("".join(hashes).encode())
        if "id" not in (self._binding.columns or ()):
            return hashes
        given = (row.get("id") for row in rows)
        return [
            hashed if own in (None, "") else str(own)
            for own, hashed in zip(given, hashes, strict=True)
        ]

    def _reply_columns(self) -> set[str]:
        return {"sample", "sample.output_text", "response"} if self._binding.suite.target else set()

    @property
    def _floor(self) -> tuple[int, int]:
        """The errors and failures that a row must exceed to be among the worst."""
        return self._worst[-1][0] if len(self._worst) == WORST_ROWS else (0, 0)

    def _keep_worst(
        self, block: Block, records: list[Json], columns: list[Sequence[Result]]
    ) -> None:
        """Keep the first rows with the most errors, and then the most failures."""
        floor = self._floor
        verdicts = list(zip(*(map(_PASSED, column) for column in columns), strict=True))
        badness = {each: (each.count(None), each.count(False)) for each in set(verdicts)}
        if max(badness.values()) <= floor:
            return
        ranked = sorted(range(len(records)), key=lambda i: badness[verdicts[i]], reverse=True)
        for index in (i for i in ranked[:WORST_ROWS] if badness[verdicts[i]] > floor):
            entry = {"record": records[index], "row": orjson.Fragment(block.lines[index].strip())}
            self._worst.append((badness[verdicts[index]], orjson.dumps(entry) + b"\n"))
        self._worst = sorted(self._worst, key=itemgetter(0), reverse=True)[:WORST_ROWS]


def _by_row(columns: Columns) -> list[dict[str, Result]]:
    rows: list[dict[str, Result]] = [{} for _ in next(iter(columns.values()), ())]
    for name, results in columns.items():
        for row, result in zip(rows, results, strict=True):
            row[name] = result
    return rows


def _is_reply(message: Any) -> bool:
    return isinstance(message, dict) and message.get("role") in ("assistant", "tool")
