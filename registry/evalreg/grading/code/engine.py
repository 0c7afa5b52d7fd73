"""Running code evaluators on every core, so that a crash or a hang costs one row."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import islice
from queue import LifoQueue
from typing import Self, TypeVar

from evalreg.datasets.batch import BATCH_BYTES
from evalreg.grading.code.launcher import claim_launcher, cores
from evalreg.grading.code.process import GraderCode, Limits, Remark, WorkerProcess
from evalreg.grading.code.sharing import Placement
from evalreg.grading.code.worker import MAX_CALLS

#: Long enough to make a job's handling negligible, and short enough to share out slow graders.
_JOB_SECONDS = 0.1
#: How many idle processes a core keeps warm. One that has imported pandas holds about 100 MB.
_MOST_WARM = 8

T = TypeVar("T")


@dataclass
class Outcomes:
    """One program's score for each item, and its remarks by the item's index."""

    scores: list[float] = field(default_factory=list)
    remarks: dict[int, Remark] = field(default_factory=dict)


#: A share of the items: how many they are, and the future of each program's outcomes.
Job = tuple[int, Future[list[Outcomes]]]
#: One core's processes, the most recently used last. They take turns.
_Lane = dict[Placement, WorkerProcess]


class Engine:
    """The worker processes for a list of programs. It is a context manager."""

    def __init__(self, programs: Sequence[GraderCode], limits: Limits) -> None:
        self._programs, self._limits = list(programs), limits
        self._placements = [each.placement for each in programs]
        self._size = limits.workers or cores()
        self._seconds_per_call: float | None = None
        self._workers: list[WorkerProcess] = []
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._launcher = stack.enter_context(closing(claim_launcher()))
            self._idle: LifoQueue[_Lane] = LifoQueue()
            for _ in range(self._size):
                placements = dict.fromkeys(self._placements)
                self._idle.put({each: self._new_worker(each, stack) for each in placements})
            self._threads = ThreadPoolExecutor(self._size, "evalreg-worker")
            self._watchdog = threading.Thread(target=self._watch, daemon=True)
            self._watchdog.start()
            self._open = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._open:
            self._closing.set()
            self._watchdog.join()
            for worker in self._workers:
                worker.abort()
            self._launcher.lifeline.cut()
            self._threads.shutdown(cancel_futures=True)

    def _new_worker(self, placement: Placement, stack: ExitStack) -> WorkerProcess:
        board = self._launcher.folder / f"board-{len(self._workers)}"
        worker = WorkerProcess(self._programs, placement, self._limits, board, self._launcher)
        self._workers.append(stack.enter_context(closing(worker)))
        return worker

    def submit(
        self, programs: list[int], items: list[bytes], samples: list[bytes] | None = None
    ) -> list[Job]:
        """Start calling each of `programs` on each item. `gather` waits for the outcome."""
        if self._seconds_per_call is None:
            share = math.ceil(len(items) / (4 * self._size))
        else:
            share = int(_JOB_SECONDS / (self._seconds_per_call * len(programs)))
        share = max(1, min(share, MAX_CALLS // len(programs)))
        jobs = []
        for start in range(0, len(items), share):
            cut = slice(start, start + share)
            future = self._threads.submit(self._run, programs, items[cut], samples and samples[cut])
            jobs.append((len(items[cut]), future))
        return jobs

    def _run(
        self, programs: list[int], items: list[bytes], samples: list[bytes] | None
    ) -> list[Outcomes]:
        lane, started, size = self._idle.get(), time.perf_counter(), len(items)
        outcomes: dict[int, Outcomes] = {}
        try:
            for placement in dict.fromkeys(self._placements[each] for each in programs):
                placed = [each for each in programs if self._placements[each] == placement]
                scores, remarks = _take_turn(lane, placement).run(placed, items, samples)
                for position, program in enumerate(placed):
                    outcomes[program] = Outcomes(scores[position * size : (position + 1) * size])
                for call, remark in remarks.items():
                    outcomes[placed[call // size]].remarks[call % size] = remark
            return [outcomes[each] for each in programs]
        finally:
            self._seconds_per_call = (time.perf_counter() - started) / (len(programs) * size)
            self._idle.put(lane)

    def _watch(self) -> None:
        while not self._closing.wait(min(self._limits.timeout / 4, 0.25)):
            for worker in self._workers:
                worker.watch()


def _take_turn(lane: _Lane, placement: Placement) -> WorkerProcess:
    """Return the lane's process for `placement`, and stop those that have been idle longest."""
    lane[placement] = lane.pop(placement)
    for worker in list(lane.values())[:-_MOST_WARM]:
        worker.stop()
    return lane[placement]


def ahead(starting: Iterator[T]) -> Iterator[T]:
    """Yield each item once the next few are under way: busy workers, in bounded memory."""
    waiting = deque(islice(starting, 2 + cores()))
    while waiting:
        yield waiting.popleft()
        waiting.extend(islice(starting, 1))


def bytes_ahead() -> int:
    """Return how many bytes of rows keep every worker busy."""
    return (2 + cores()) * BATCH_BYTES


def gather(jobs: list[Job], programs: int) -> list[Outcomes]:
    """Wait for the jobs of one `submit`, and return each program's outcomes in item order."""
    outcomes = [Outcomes() for _ in range(programs)]
    offset = 0
    for size, future in jobs:
        for whole, part in zip(outcomes, future.result(), strict=True):
            whole.scores += part.scores
            whole.remarks |= {offset + index: each for index, each in part.remarks.items()}
        offset += size
    return outcomes
