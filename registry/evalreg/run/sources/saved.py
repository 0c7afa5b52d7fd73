"""A run's rows as they were saved before grading, so that any later process can finish it."""

from collections.abc import Iterator
from contextlib import nullcontext
from itertools import islice

import orjson

from evalreg.datasets.block import Answer, Block, read_blocks
from evalreg.datasets.row_ids import identify
from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.files import refuse, unreadable
from evalreg.run.result_store import in_dataset_order
from evalreg.run.sources.base import RowSource
from evalreg.store.result import GradedBlock
from evalreg.store.run_folder import RunFolder
from evalreg.suite.binding import Binding
from evalreg.suite.columns import not_inputs
from evalreg.targets.answer_log import AnswerLog


def save_rows(source: RowSource, binding: Binding, folder: RunFolder) -> int:
    """Write the source's lines in order, with what is known of each. Returns their number.

    Of an answer, it notes only that the folder's log has it.
    """
    count, blocks = 0, source.blocks()
    if not source.in_order:
        ungraded = (GradedBlock(block, {}) for block in blocks)
        blocks = (each.block for each in in_dataset_order(ungraded, binding))
    with folder.rows_file.open("wb") as rows, folder.sent_file.open("wb") as sent:
        for block in blocks:
            rows.write(b"\n".join([*block.lines, b""]))
            answers = map(bool, block.answers or [None] * len(block.lines))
            for offset, about in enumerate(zip(block.ids, block.hashes, answers, strict=True)):
                sent.write(orjson.dumps([*about, block.faults.get(offset)]) + b"\n")
            count += len(block.lines)
    return count


class SavedRows(RowSource):
    """The lines that `save_rows` wrote."""

    def __init__(self, folder: RunFolder, binding: Binding, name: str) -> None:
        self.name = name
        self._folder, self._binding = folder, binding

    def blocks(self) -> Iterator[Block]:
        folder = self._folder
        file = folder.sent_rows_file if folder.sent_rows_file.exists() else folder.rows_file
        try:
            with file.open("rb") as rows:
                complete = (
                    self._with_sent_file
                    if self._folder.sent_file.exists()
                    else self._from_rows_alone
                )
                yield from complete(read_blocks(rows, self._binding.suite.trials))
        except OSError as error:
            unreadable(file, error)
        except ValueError:
            refuse("E013", "is damaged", "run the suite again", file)

    def _with_sent_file(self, blocks: Iterator[Block]) -> Iterator[Block]:
        file = self._folder.answers_file
        with (
            self._folder.sent_file.open("rb") as sent,
            AnswerLog(file) if file.exists() else nullcontext() as log,
        ):
            for block in blocks:
                known = [orjson.loads(line) for line in islice(sent, len(block.lines))]
                block.ids, block.hashes, answers, faults = zip(*known, strict=True)
                block.faults = {offset: fault for offset, fault in enumerate(faults) if fault}
                if self._binding.suite.target:
                    block.answers = [
                        _answer(log, *each) for each in zip(block.positions, answers, strict=True)
                    ]
                yield block

    def _from_rows_alone(self, blocks: Iterator[Block]) -> Iterator[Block]:
        """Work out the ids and answers of a run of 0.1.0, which saved only its rows."""
        target = self._binding.suite.target
        for block in blocks:
            identify(block, not_inputs(self._binding.suite))
            if target and not target.is_hosted:
                samples = [row["sample"] for row in block.rows]
                block.answers = [
                    None if "error" in s else Answer(s["output_text"]) for s in samples
                ]
                block.faults = {
                    offset: f"the target call failed: {sample['error']}"
                    for offset, sample in enumerate(samples)
                    if "error" in sample
                }
            yield block


def _answer(log: AnswerLog | None, position: int, noted: bool | Json | None) -> Answer | None:
    if isinstance(noted, dict):
        # Release 0.2.0 copied the answer.
        return Answer(**noted)
    if noted and (log is None or position not in log):
        raise EvalregError("the run's `answer-log.jsonl` has lost answers", "run the suite again")
    return Answer.of(log[position].reply) if noted and log else None
