"""Scoring a suite on this machine."""

from __future__ import annotations

import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from evalreg.definition import Definition, Pin
from evalreg.errors import EvalregError
from evalreg.listener import Listener
from evalreg.runs import DEFAULT_RETRIES
from evalreg.runs.answers import answer_rows, failure_in
from evalreg.scoring.scorer import Grader, Limits, Scorer
from evalreg.suites.binding import Binding, bind
from evalreg.suites.comparison import compare
from evalreg.suites.datasets.staging import Block, Dataset
from evalreg.suites.preparation import answer_readers, prepare
from evalreg.suites.recorder import Recorder
from evalreg.suites.results import errored
from evalreg.suites.row_checks import check_rows, checked_blocks
from evalreg.suites.run_folder import RunFolder
from evalreg.suites.suite import Suite
from evalreg.suites.summary import Comparison, Summary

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
    readers = answer_readers(definitions.values())
    binding, dataset = prepare(
        suite,
        pins,
        source,
        folder.rows_file,
        judge=machine.judge_name,
        limit=limit,
        code_reads_answer=readers,
    )
    spends = suite.target or any(criterion.judge for criterion in binding.criteria)
    if spends:
        check_rows(binding, dataset)
    with _scorer(binding, definitions, dataset, machine) as scorer:
        repeated = call_target(binding, dataset, machine, DEFAULT_RETRIES) if suite.target else 0
        # Code costs nothing to run, so its rows are checked on their way to the workers.
        blocks = dataset.blocks() if spends else checked_blocks(binding, dataset)
        summary = _record(binding, scorer, blocks, folder, source.name)
    return replace(summary, retries={"target_calls": repeated} if repeated else {})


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


def flipped_verdicts(
    suite: Suite,
    old: Mapping[str, Definition],
    new: Mapping[str, Definition],
    source: Path,
    machine: Machine,
) -> Comparison:
    """Grade the same rows and answers with old and new content, for the criteria that changed."""
    changed = [
        name
        for name, wanted in suite.criteria.items()
        if (before := old.get(wanted.evaluator))
        and (after := new.get(wanted.evaluator))
        and before.digest != after.digest
    ]
    if not changed:
        return Comparison("the old content", 0, 0, 0, {}, [])
    suite = suite.only(changed)
    old, new = ({name: side[name] for name in suite.evaluators} for side in (old, new))
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        now, then = RunFolder(Path(first)), RunFolder(Path(second))
        pins = {name: each.pin(None) for name, each in new.items()}
        binding, dataset = prepare(suite, pins, source, now.rows_file, judge=machine.judge_name)
        check_rows(binding, dataset)
        if suite.target:
            call_target(binding, dataset, machine, DEFAULT_RETRIES)
        earlier = bind(
            suite,
            {name: each.pin(None) for name, each in old.items()},
            dataset.columns,
            machine.judge_name,
        )
        for bound, definitions, folder in ((earlier, old, then), (binding, new, now)):
            with _scorer(bound, definitions, dataset, machine) as scorer:
                folder.save(_record(bound, scorer, dataset.blocks(), folder, source.name))
        return replace(compare(now.summary(), now.records(), then), baseline="the old content")


def _scorer(
    binding: Binding, definitions: Mapping[str, Definition], dataset: Dataset, machine: Machine
) -> Scorer:
    done, counting = 0, threading.Lock()

    def advance(rows: int) -> None:
        nonlocal done
        with counting:
            done += rows
            machine.listener.progress("Grading", done, dataset.count)

    graders = [Grader(each, definitions[each.pin.name]) for each in binding.criteria]
    return Scorer(graders, judge=machine.judge, limits=machine.limits, on_rows=advance)


def _record(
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
