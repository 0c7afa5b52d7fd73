"""Runs with given scores, recorded and concluded as any run is."""

import itertools
from dataclasses import replace
from pathlib import Path

from evalreg.datasets.block import Answer, Block
from evalreg.foundation.definition import Contract, Pin
from evalreg.foundation.files import Document
from evalreg.kinds.criterion import Criterion
from evalreg.kinds.scale import Scale
from evalreg.run.recorder import record
from evalreg.store.result import GradedBlock, errored, scored, skipped
from evalreg.store.run_folder import RunFolder
from evalreg.suite.binding import Binding
from evalreg.suite.evaluator import Evaluator
from evalreg.suite.spec import SuiteSpec
from evalreg.verdict.accepted import AcceptedBaseline, write_baseline
from evalreg.verdict.conclusion import conclude

SCALES = {
    "up": Scale("up", 0, 1, threshold=0.5),
    "down": Scale("down", 1, 5, higher_is_better=False, threshold=3),
    "open": Scale("open", threshold=10),
}


def result_of(scale, score):
    if isinstance(score, dict):
        return {"score": None, "passed": None, "reason": None, "error": None} | score
    if score in ("error", None):
        return errored("the grader crashed")
    return skipped() if score == "skipped" else scored(scale, score)


class Bench:
    """Rows have `scores`, a list of trials for each criterion, and with a target `tokens`."""

    def __init__(self, root, scales=SCALES):
        self.root, self.scales, self.numbers = root, scales, itertools.count()

    def record(self, suite, rows, folder=None):
        trials = len(next(iter(rows[0]["scores"].values())))
        spec = replace(SuiteSpec.of(Document(Path("quiz.toml"), "", suite)), trials=trials)
        contract = Contract("code", {}, {}, {})
        criteria = [
            Criterion(
                name, Pin(name, "1", "sha256:" + "a" * 64, contract), self.scales[name], {}, {}
            )
            for name in spec.criteria
        ]
        lines = [(row, trial) for row in rows for trial in range(trials)]
        block = Block.of(
            {k: v for k, v in row.items() if k not in ("scores", "tokens")} for row, _ in lines
        )
        block.ids = block.hashes = [row["id"] for row, _ in lines]
        if spec.target:
            tokens = (row["tokens"][trial] for row, trial in lines)
            block.answers = [each and Answer("an answer", each / 100, each) for each in tokens]
        results = {
            name: [result_of(self.scales[name], row["scores"][name][trial]) for row, trial in lines]
            for name in spec.criteria
        }
        folder = RunFolder(self.root / (folder or f"run{next(self.numbers)}"))
        folder.path.mkdir(parents=True, exist_ok=True)
        evaluators = {each.name: Evaluator(each.pin) for each in criteria}
        binding = Binding(spec, criteria, evaluators, None, None)
        return record(binding, "rows.jsonl", [GradedBlock(block, results)], folder)

    def accept(self, suite, rows):
        path = self.root / f"{next(self.numbers)}.baseline.jsonl"
        write_baseline(self.record(suite, rows)[0], path, with_answers=False)
        return AcceptedBaseline(path)

    def conclude(self, suite, rows, baseline):
        return conclude(*self.record(suite, rows), baseline)
