"""Scoring a suite on this machine."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from evalreg.definition import Definition, Pin
from evalreg.errors import EvalregError, InputError
from evalreg.kinds import kind_of
from evalreg.kinds.criterion import Criterion
from evalreg.listener import Listener
from evalreg.runs import DEFAULT_RETRIES
from evalreg.runs.answers import answer_rows, failure_in
from evalreg.scoring.scorer import Grader, Limits, Scorer
from evalreg.source.tree import EVALUATORS
from evalreg.suites.answer_places import answer_places
from evalreg.suites.binding import Binding
from evalreg.suites.columns import shape_of
from evalreg.suites.datasets.staging import Block, Dataset
from evalreg.suites.preparation import bind_to, prepare
from evalreg.suites.recorder import Recorder
from evalreg.suites.results import errored
from evalreg.suites.row_checks import checked_blocks
from evalreg.suites.run_folder import RunFolder
from evalreg.suites.suite import Suite
from evalreg.suites.summary import Summary

if TYPE_CHECKING:
    from evalreg.scoring.judge import Judge


@dataclass(frozen=True)
class Machine:
    """What grading here has to work with."""

    root: Path
    judge: Callable[[], Judge]
    judge_name: str | None
    #: The function that stands in for each hosted agent or model.
    stand_ins: Mapping[str, str] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    listener: Listener = field(default_factory=Listener)

    def grader(self, criterion: Criterion, definitions: Mapping[str, Definition]) -> Grader:
        name = criterion.pin.name
        return Grader(criterion, definitions[name], self.root / EVALUATORS / name)


def score(
    suite: Suite,
    definitions: Mapping[str, Definition],
    pins: Mapping[str, Pin],
    source: Path,
    folder: RunFolder,
    machine: Machine,
    *,
    limit: int | None = None,
) -> Summary:
    """Grade `source` into `folder`, and return the figures with no verdict yet."""
    only_code = all(kind_of(each.contract.type).sees_row for each in definitions.values())
    if only_code and not suite.target:
        with suppress(_ColumnsUnknownError):
            return _score_while_reading(suite, definitions, pins, source, folder, machine, limit)
    binding, dataset = prepare(
        suite,
        pins,
        source,
        folder.rows_file,
        judge=machine.judge_name,
        limit=limit,
        places=answer_places(definitions.values()),
    )
    with scorer_for(binding, definitions, dataset, machine) as scorer:
        repeated = call_target(binding, dataset, machine, DEFAULT_RETRIES) if suite.target else 0
        summary = record(binding, scorer, dataset.blocks(), folder, source.name)
    return replace(summary, retries={"target_calls": repeated} if repeated else {})


class _ColumnsUnknownError(Exception):
    """The first rows did not show all the columns that the suite must be bound to."""


def _score_while_reading(
    suite: Suite,
    definitions: Mapping[str, Definition],
    pins: Mapping[str, Pin],
    source: Path,
    folder: RunFolder,
    machine: Machine,
    limit: int | None,
) -> Summary:
    """Code costs nothing to run, so it need not wait until every row has been read and checked."""
    dataset, places = Dataset(source, folder.rows_file), answer_places(definitions.values())
    with closing(dataset.stage(shape_of(suite, pins, places), limit)) as staging:
        first = next(staging)
        try:
            binding = bind_to(dataset, suite, pins, machine.judge_name, places)
        except InputError:
            raise _ColumnsUnknownError from None

        def blocks() -> Iterator[Block]:
            for block in chain([first], staging):
                if dataset.columns != binding.columns:
                    raise _ColumnsUnknownError
                yield block

        with scorer_for(binding, definitions, dataset, machine) as scorer:
            return record(
                binding, scorer, checked_blocks(binding, dataset, blocks()), folder, source.name
            )


def call_target(binding: Binding, dataset: Dataset, machine: Machine, retries: int) -> int:
    """Answer each row with the suite's function, or with the stand-in for its agent or model."""
    from evalreg.scoring.application import load_application

    target = binding.suite.target
    assert target is not None
    hosted = str(target.agent or target.model)
    if target.callable:
        application = load_application(target.callable, binding.suite.folder, target.timeout)
    elif hosted in machine.stand_ins:
        machine.listener.note(f"`{hosted}` is played by its stand-in, {machine.stand_ins[hosted]}")
        application = load_application(machine.stand_ins[hosted], machine.root, target.timeout)
    else:
        hint = "use `evalreg run`, or name a stand-in under `[emulator.agents]` in evalreg.toml"
        raise EvalregError(f"`{hosted}` is hosted in Foundry, so it cannot answer here", hint)
    return answer_rows(dataset, target, application.reply, retries, machine.listener)


def scorer_for(
    binding: Binding, definitions: Mapping[str, Definition], dataset: Dataset, machine: Machine
) -> Scorer:
    done, counting = 0, threading.Lock()

    def advance(rows: int) -> None:
        nonlocal done
        with counting:
            done += rows
            machine.listener.progress("Grading", done, max(dataset.count, dataset.estimate))

    graders = [machine.grader(each, definitions) for each in binding.criteria]
    return Scorer(graders, judge=machine.judge, limits=machine.limits, on_rows=advance)


def record(
    binding: Binding, scorer: Scorer, blocks: Iterable[Block], folder: RunFolder, name: str
) -> Summary:
    with Recorder(binding, folder) as recorder:
        if binding.suite.target:
            _record_answered(scorer, blocks, recorder)
        else:
            for block, columns in scorer.results(blocks):
                recorder.add(block, columns)
    return recorder.summary(name)


def _record_answered(scorer: Scorer, blocks: Iterable[Block], recorder: Recorder) -> None:
    """A row whose target call failed is not graded: it is an error for every criterion."""
    waiting: deque[tuple[Block, list[str | None]]] = deque()

    def answered() -> Iterator[Block]:
        for block in blocks:
            failures = list(map(failure_in, block.rows))
            waiting.append((block, failures))
            yield Block(
                block.start,
                [x for x, failed in zip(block.lines, failures, strict=True) if not failed],
            )

    for _, graded in scorer.results(answered()):
        block, failures = waiting.popleft()
        remaining = {name: iter(results) for name, results in graded.items()}
        columns = {
            name: [errored(failed) if failed else next(results) for failed in failures]
            for name, results in remaining.items()
        }
        recorder.add(block, columns, [row["sample"].get("output_text") for row in block.rows])
