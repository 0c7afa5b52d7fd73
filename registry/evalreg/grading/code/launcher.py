"""Starting worker processes, so that they see nothing of this one and do not outlast it."""

import os
import shutil
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path

from evalreg.foundation.scratch import scratch_folder
from evalreg.grading.code import worker

# What an interpreter needs to start and find its packages. No other variable reaches a grader.
_INHERITED = (
    "SYSTEMROOT",
    "LD_LIBRARY_PATH",
    "PYTHONHOME",
    "PYTHONPATH",
    "PYTHONUSERBASE",
    "NLTK_DATA",
)
_FIXED = {
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "TZ": "UTC",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Without this, glibc gives each job's memory back and faults it in again for the next.
    "MALLOC_TOP_PAD_": str(4 * 2**20),
}
#: A run may turn out to have no code to grade with, so a large machine does not start one a core.
_MOST_SPARES = 8
_LOG_BYTES = 20_000
#: The launcher of `head_start`, until it is claimed.
_unclaimed: ContextVar[list["Launcher"]] = ContextVar("unclaimed")


class Interpreter:
    """A Python that runs `worker.py` in an empty folder, and waits to be told its graders."""

    def __init__(self, folder: Path, inherited: dict[str, str], group: int | None) -> None:
        self._folder = folder
        (cwd := folder / "cwd").mkdir(parents=True)
        with (folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", worker.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=cwd,
                env=inherited | _FIXED | {"TMPDIR": str(cwd)},
                process_group=group,
            )

    def end(self) -> tuple[int, str]:
        """End the process, and return its exit status and the end of its stderr."""
        with suppress(OSError), self.process:
            self.process.kill()
        with (self._folder / "log").open("rb") as log:
            log.seek(max(log.seek(0, os.SEEK_END) - _LOG_BYTES, 0))
            said = log.read().decode("utf-8", "replace")
        shutil.rmtree(self._folder, ignore_errors=True)
        return self.process.wait(), said


class Launcher:
    """The source of one engine's processes, with their scratch `folder` and their lifeline."""

    def __init__(self) -> None:
        self._inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self._spares: deque[Interpreter] = deque()
        self._numbers = count()
        with ExitStack() as stack:
            self.folder = stack.enter_context(scratch_folder())
            self.lifeline = stack.enter_context(closing(_Lifeline()))
            self._open = stack.pop_all()

    def start_spare(self) -> None:
        self._spares.append(self._start())

    def launch(self) -> Interpreter:
        try:
            return self._spares.popleft()
        except IndexError:
            return self._start()

    def close(self) -> None:
        with self._open:
            while self._spares:
                self._spares.pop().end()

    def _start(self) -> Interpreter:
        folder = self.folder / f"process-{next(self._numbers)}"
        return Interpreter(folder, self._inherited, self.lifeline.group)


@contextmanager
def head_start(workers: int | None) -> Iterator[None]:
    """Start the processes of the next engine now, while its modules and graders are still loading.

    Otherwise a run of a hundred rows spends a fifth of its time waiting for Python to start.
    """
    with closing(Launcher()) as launcher:
        for _ in range(min(workers or cores(), _MOST_SPARES)):
            launcher.start_spare()
        token = _unclaimed.set([launcher])
        try:
            yield
        finally:
            _unclaimed.reset(token)


def claim_launcher() -> Launcher:
    """Return the launcher that has a head start, or else a new one. The caller closes it."""
    waiting = _unclaimed.get([])
    return waiting.pop() if waiting else Launcher()


def cores() -> int:
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


class _Lifeline:
    """A process group that ends every worker when evalreg ends, even by `kill -9`.

    It is led by a shell that kills the group when its input closes, and only evalreg holds the
    other end of that pipe. A worker cannot watch for this itself, since C code, such as a regular
    expression, lets no other thread run. Windows has no such groups.
    """

    def __init__(self) -> None:
        self.group: int | None = None
        if sys.platform != "win32":
            self._leader = subprocess.Popen(
                ["/bin/sh", "-c", "trap '' HUP TERM; read -r line; kill -s KILL 0"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={},
                process_group=0,
            )
            self.group = self._leader.pid

    def cut(self) -> None:
        """Kill the group now."""
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(self._leader.pid, signal.SIGKILL)

    def close(self) -> None:
        if sys.platform != "win32":
            with self._leader:
                self.cut()
