"""Writing each row's results, and adding them to the run's table of scores."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import orjson

from evalreg.datasets.block import Block
from evalreg.foundation.definition import Json
from evalreg.store.result import GradedBlock, Result
from evalreg.store.run_folder import RunFolder
from evalreg.store.summary import DatasetInfo, Summary
from evalreg.suite.binding import Binding
from evalreg.suite.gate_rules import table_of
from evalreg.suite.slices import Slicer
from evalreg.verdict.clusters import CONVERSATION_COLUMNS, ClusterNames
from evalreg.verdict.composites import combine
from evalreg.verdict.costs import Costs
from evalreg.verdict.measures import measures_of
from evalreg.verdict.scores import Scores
from evalreg.verdict.tally import with_figures

#: Each measure's results, with a row's trials one after another.
Columns = Mapping[str, Sequence[Result]]


def record(
    binding: Binding, dataset_name: str, graded: Iterable[GradedBlock], folder: RunFolder
) -> tuple[Summary, Scores]:
    """Write an executor's rows and results to `folder`. Returns the figures, and their table."""
    recorder = _Recorder(binding)
    with folder.rows_file.open("wb") as rows, folder.results_file.open("wb", 2**18) as results:
        for each in graded:
            rows.write(b"\n".join([*each.block.lines, b""]))
            results.write(_as_lines(recorder.add(each)))
    return replace(recorder.summary(dataset_name), folder=folder.path), recorder.scores


class _Recorder:
    """Fills a table of `scores` from blocks in dataset order, each with all its rows' trials."""

    def __init__(self, binding: Binding) -> None:
        suite = binding.suite
        self._binding, self._trials = binding, suite.trials
        self._measures = measures_of(binding)
        self._scales = {name: each.scale for name, each in self._measures.items()}
        self.scores = Scores(self._scales, suite.trials)
        self._slicer, self._clusters = Slicer(suite.slices), ClusterNames(suite.cluster)
        self._judge_costs = Costs()
        self._digest = hashlib.sha256()

    def add(self, graded: GradedBlock) -> list[Json]:
        """Take a block, and return its records."""
        block, trials = graded.block, self._trials
        self._digest.update("".join(block.hashes[::trials]).encode())
        composites = {
            name: combine(each, self._scales, graded.results)
            for name, each in self._binding.suite.composites.items()
        }
        columns = {**graded.results, **composites}
        records = self._records(block, graded.results, composites)
        self._note_calls(graded, records)
        self.scores.add(block.ids[::trials], columns, *self._group(block, records))
        return records

    def summary(self, dataset_name: str) -> Summary:
        """Return the figures so far, with no verdict yet."""
        suite, measures = self._binding.suite, with_figures(self._measures, self.scores)
        usage = {"target": self.scores.costs.usage(), "judge": self._judge_costs.usage()}
        return Summary(
            suite.name,
            None,
            len(self.scores),
            {name: each for name, each in measures.items() if not each.weights},
            {name: each for name, each in measures.items() if each.weights},
            dataset=DatasetInfo(name=dataset_name, digest=f"sha256:{self._digest.hexdigest()}"),
            trials=self._trials,
            usage={who: each for who, each in usage.items() if each.calls},
            target_gate=table_of(suite.target_gate),
            suite_trials=suite.document.data.get("trials"),
            question_columns=suite.target.question_columns(suite.defaults) if suite.target else [],
        )

    def _records(self, block: Block, results: Columns, composites: Columns) -> list[Json]:
        first, trials = len(self.scores) + 1, self._trials
        numbers: Sequence[int] = range(first, first + len(block.lines) // trials)
        if trials > 1:
            numbers = [number for number in numbers for _ in range(trials)]
        records: list[Json] = [
            {"row": number, "id": row_id, "results": own}
            for number, row_id, own in zip(numbers, block.ids, _by_line(results), strict=True)
        ]
        if composites:
            for record, own in zip(records, _by_line(composites), strict=True):
                record["composites"] = own
        if trials > 1:
            for offset, record in enumerate(records):
                record["trial"] = offset % trials + 1
        return records

    def _note_calls(self, graded: GradedBlock, records: list[Json]) -> None:
        """Put each answer in its record, and add what the calls took to the costs."""
        for record, answer in zip(records, graded.block.answers or (), strict=False):
            record["answer"] = answer and answer.text
            if answer is None:
                self.scores.costs.add_unanswered()
            elif self._binding.suite.target:
                record["seconds"], record["tokens"] = answer.seconds, answer.tokens
                self.scores.costs.add(answer.seconds, answer.tokens)
        code = {each.name for each in self._binding.criteria if each.is_code}
        for name in graded.results.keys() - code:
            for result in graded.results[name]:
                seconds, tokens = result.get("seconds"), result.get("tokens")
                if seconds is not None or tokens is not None:
                    self._judge_costs.add(seconds, tokens)

    def _group(
        self, block: Block, records: list[Json]
    ) -> tuple[Sequence[str], Mapping[str, Sequence[str]]]:
        """Return each row's cluster and slices, and put them in its records."""
        suite, trials = self._binding.suite, self._trials
        ids, columns = block.ids[::trials], self._binding.columns or CONVERSATION_COLUMNS
        if not (suite.slices or suite.cluster or suite.turns or CONVERSATION_COLUMNS & {*columns}):
            return ids, {}
        rows = block.rows[::trials]
        clusters, slices = list(map(self._clusters.of, rows, ids)), self._slicer.of(rows)
        for offset, record in enumerate(records):
            row = offset // trials
            if clusters[row] != ids[row]:
                record["cluster"] = clusters[row]
            if slices:
                record["slices"] = {column: values[row] for column, values in slices.items()}
        return clusters, slices


def _as_lines(records: list[Json]) -> bytes:
    """Return the records as JSON Lines, at the cost of one call."""
    # Only a record starts like this: in a text, the quotes would be escaped.
    lines = orjson.dumps(records)[1:-1].replace(b'},{"row":', b'}\n{"row":')
    return lines and lines + b"\n"


def _by_line(columns: Columns) -> list[dict[str, Result]]:
    lines: list[dict[str, Result]] = [{} for _ in next(iter(columns.values()), ())]
    for name, results in columns.items():
        for line, result in zip(lines, results, strict=True):
            line[name] = result
    return lines
