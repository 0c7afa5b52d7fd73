"""One worker process, as the engine sees it: give it calls, and replace it when it dies."""

import contextlib
import marshal
import mmap
import os
import re
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import orjson

from evalreg.datasets.batch import BATCH_BYTES
from evalreg.foundation.errors import EvalregError
from evalreg.grading.code import worker
from evalreg.grading.code.launcher import Interpreter, Launcher
from evalreg.grading.code.sharing import Placement
from evalreg.grading.code.worker import CURSOR, FORK, RAISED, REMARKED, SCORES

_IDLE = -1
_CAN_FORK = hasattr(os, "fork")


@dataclass(frozen=True)
class Limits:
    """What one call of a grader may use. The defaults are what the service was seen to allow."""

    timeout: float = 50
    memory_mib: int = 2048
    #: The number of processes; by default, one per core.
    workers: int | None = None
    #: Start a new Python for every call, as the service does. The scores are the same without it.
    isolate: bool = False


class Remark(NamedTuple):
    """A call's error, what it printed, or both. If there is a `code`, the call has no score."""

    code: str | None
    error: str | None
    printed: str | None


@dataclass(frozen=True)
class GraderCode:
    """A code evaluator as a worker needs it. The values of its `columns` seed `random`."""

    code_text: str
    columns: list[str]
    placement: Placement
    has_fixed_globals: bool


class WorkerProcess:
    """A process for the graders of one placement, launched on first use."""

    def __init__(
        self,
        programs: list[GraderCode],
        placement: Placement,
        limits: Limits,
        board: Path,
        launcher: Launcher,
    ) -> None:
        self._limits, self._launcher = limits, launcher
        self._restarts = limits.isolate or (placement.isolated and not _CAN_FORK)
        self._setup = (
            [(each.code_text, each.columns, each.has_fixed_globals) for each in programs],
            placement.imports,
            placement.isolated and not self._restarts,
            str(board),
            limits.memory_mib * 2**20,
        )
        with board.open("w+b") as file:
            file.truncate(worker.BOARD_BYTES)
            self._board = mmap.mmap(file.fileno(), 0)
        self._slots = memoryview(self._board)[worker.SLOTS_START :].cast("d")
        self._slots[CURSOR] = _IDLE
        self._python: Interpreter | None = None
        self._round = 0
        self._watched = ((0, _IDLE), 0.0)
        self._overdue: tuple[int, int] | None = None
        self._aborted = False

    def run(
        self, programs: list[int], items: list[bytes], samples: list[bytes] | None
    ) -> tuple[list[float], dict[int, Remark]]:
        """Call each program on each item. Returns the scores, and remarks by the call's number."""
        remarks: dict[int, Remark] = {}
        total, done, false_starts = len(programs) * len(items), 0, 0
        while done < total and not self._aborted:
            stop = done + 1 if self._restarts else total
            finished = self._exchange((programs, items, samples, done, stop), remarks)
            call, self._slots[CURSOR] = int(self._slots[CURSOR]), _IDLE
            if finished:
                done = stop
                if self._restarts:
                    self._reap()
            elif call == _IDLE:
                false_starts += 1
                log = self._reap()[1]
                if false_starts == 3:
                    raise EvalregError(
                        f"a grading process could not start: {log[-500:]}", "reinstall evalreg"
                    )
            elif self._overdue and self._overdue[0] == self._round and self._overdue[1] != call:
                # The slow call ended just as it was stopped, so this one is not to blame.
                self._reap()
                done = call
            else:
                remarks[call], done = self._exit_reason(), call + 1
        return list(self._slots[SCORES : SCORES + total]), remarks

    def watch(self) -> None:
        """End a call that has run too long. A signal ends C code too."""
        now, at = time.monotonic(), (self._round, int(self._slots[CURSOR]))
        if at != self._watched[0] or at[1] == _IDLE:
            self._watched = (at, now)
        elif (python := self._python) and now - self._watched[1] >= self._limits.timeout:
            is_first_try, self._overdue = self._overdue != at, at
            if sys.platform == "win32":
                python.process.kill()
                return
            # On SIGABRT the worker writes where it stands. If that has not ended it, a kill does.
            number = signal.SIGABRT if is_first_try else signal.SIGKILL
            if fork := int(self._slots[FORK]):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(fork, number)
            else:
                python.process.send_signal(number)

    def stop(self) -> None:
        """End the idle process, to free its memory. The next `run` starts another."""
        self._reap()

    def abort(self) -> None:
        """Make `run` return at once, from another thread."""
        self._aborted = True
        if python := self._python:
            python.process.kill()

    def close(self) -> None:
        self._reap()
        self._slots.release()
        self._board.close()

    def _exchange(self, job: object, remarks: dict[int, Remark]) -> bool:
        """Send a job and gather its remarks. Returns False if the process died first."""
        self._round += 1
        messages = [job] if self._python else [self._setup, job]
        self._python = self._python or self._start()
        process = self._python.process
        assert process.stdin is not None
        assert process.stdout is not None
        if self._aborted:
            return False
        with contextlib.suppress(OSError):
            for data in map(marshal.dumps, messages):  # type: ignore[arg-type]
                process.stdin.writelines([len(data).to_bytes(8), data])
            process.stdin.flush()
        lines, finished = [], False
        for line in process.stdout:
            if finished := line == b"\n":
                break
            if line.endswith(b"\n"):
                lines.append(line)
        size, self._slots[REMARKED] = int(self._slots[REMARKED]), 0
        lines += self._board[worker.PRINT_BYTES : worker.PRINT_BYTES + size].splitlines()
        for call, code, error, printed in orjson.loads(b"[" + b",".join(lines) + b"]"):
            remarks[call] = Remark(code, error, printed)
        return finished

    def _start(self) -> Interpreter:
        self._slots[FORK] = 0
        python = self._launcher.launch()
        if sys.platform == "linux" and (jobs := python.process.stdin):
            import fcntl

            # A job that fits the pipe is handed over in one write. The kernel may refuse the size.
            with contextlib.suppress(OSError):
                fcntl.fcntl(jobs, fcntl.F_SETPIPE_SZ, 2 * BATCH_BYTES)
        return python

    def _reap(self) -> tuple[int, str]:
        """End the process, and return its exit status and the end of its stderr."""
        python, self._python = self._python, None
        return python.end() if python else (0, "")

    def _exit_reason(self) -> Remark:
        status, log = self._reap()
        cause = f"the grader's process ended with exit status {status}"
        if self._overdue and self._overdue[0] == self._round:
            cause = f"TimeoutError: the grader took longer than {self._limits.timeout:g} s"
        elif status < 0:
            cause = f"the grader's process was killed: {signal.strsignal(-status)}"
        # faulthandler lists the innermost frame first.
        frames = re.findall(rf'File "{worker.FILENAME}", line (\d+) in (\S+)', log)[29::-1]
        stack = [f'  File "{worker.FILENAME}", line {line}, in {name}' for line, name in frames]
        lines = ["Traceback (most recent call last):", *stack, cause] if stack else [cause]
        return Remark(RAISED, "\n".join(lines), worker.printed_text(self._board, self._slots))
