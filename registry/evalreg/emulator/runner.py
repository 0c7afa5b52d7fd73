"""Working on runs in the background, so that a stopped emulator loses nothing that it graded."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from sqlite3 import ProgrammingError

from filelock import FileLock, Timeout

from evalreg.emulator.evals import EvalRoutes
from evalreg.emulator.protocol import Refusal
from evalreg.emulator.service import Service
from evalreg.emulator.tally import RunCounts, no_counts
from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.foundry.wire import decode, encode

IN_PROGRESS = "in_progress"
_SAVE_BYTES = 2**21
_SAVE_SECONDS = 0.25
_STOP_SECONDS = 0.5
#: How many of a rule's runs are worked on at once. One listing can start a hundred.
_RULE_RUNS = 4

_log = logging.getLogger("evalreg")

#: An output item's number, whether it passed, and its JSON.
_Item = tuple[int, bool, bytes]


class Runner:
    """Works on runs, each in a thread.

    A run belongs to the process that holds its file lock, which ends with that process.
    """

    def __init__(self, service: Service, evals: EvalRoutes) -> None:
        self._service, self._store, self._evals = service, service.store, evals
        self._guard = threading.Lock()
        self._working: dict[str, tuple[threading.Thread, ExitStack]] = {}
        self._stopping = False

    def advance(self, run: Json) -> None:
        """Start or resume a run, unless it is over or someone is working on it."""
        if run["status"] != IN_PROGRESS or self._service.faults.hold_runs:
            return
        with self._guard:
            if "evaluation_rule_id" in run["properties"] and len(self._working) >= _RULE_RUNS:
                return
            if run["id"] not in self._working and not self._stopping:
                resources = ExitStack()
                thread = threading.Thread(
                    target=self._claim, args=(run["id"], resources), daemon=True
                )
                self._working[run["id"]] = thread, resources
                thread.start()

    def update(self, run_id: str, changes: Json, items: Sequence[_Item] = ()) -> bool:
        """Change a run and add items to it. Returns false for one that is over, or deleted."""
        with self._store.transaction():
            serial, run = self._unfinished(run_id)
            if run is None:
                return False
            body = encode(run | changes | {"modified_at": int(self._service.now())})
            self._store.query("UPDATE runs SET body = ? WHERE serial = ?", body, serial)
            self._store.insert(
                "INSERT INTO items VALUES (?, ?, ?, ?)", ((serial, *i) for i in items)
            )
            if changes.get("status") == "failed":
                self._store.query("DELETE FROM items WHERE run = ?", serial)
        return True

    def close(self) -> None:
        with self._guard:
            self._stopping = True
            working = list(self._working.values())
        for thread, resources in working:
            thread.join(_STOP_SECONDS)
            # A thread that still waits for a slow grader must not leave its workers behind.
            resources.close()

    def _unfinished(self, run_id: str) -> tuple[int, Json | None]:
        for serial, body in self._store.query("SELECT serial, body FROM runs WHERE id = ?", run_id):
            if (run := decode(body))["status"] == IN_PROGRESS:
                return serial, run
        return 0, None

    def _claim(self, run_id: str, resources: ExitStack) -> None:
        lock = FileLock(self._store.folder / "claims" / run_id, blocking=False)
        try:
            # The store is closed if the emulator stopped while this thread was waiting.
            with suppress(Timeout, ProgrammingError), lock:
                self._conclude(run_id, resources)
        finally:
            with self._guard:
                del self._working[run_id]

    def _conclude(self, run_id: str, resources: ExitStack) -> None:
        try:
            with resources:
                self._work(run_id, resources)
            return
        except Refusal as refusal:
            failure = refusal
        except EvalregError as error:
            failure = Refusal(400, str(error))
        except Exception as error:
            _log.debug("the emulator failed on the run %s", run_id, exc_info=True)
            failure = Refusal(500, f"The emulator failed: {error!r}", "SystemError")
        if not self._stopping:
            inner = failure.inner and {"code": failure.inner}
            cause = {"code": failure.code, "message": failure.message, "inner_error": inner}
            ended = {"status": "failed", "error": cause | {"correlation_id": None}}
            self.update(run_id, ended | no_counts())

    def _work(self, run_id: str, resources: ExitStack) -> None:
        # Imported late, so that publishing does not load the scoring engine.
        from evalreg.emulator.execution import Execution

        if (run := self._unfinished(run_id)[1]) is None:
            return
        tally = RunCounts(run)
        execution = Execution(self._service, self._evals.find(run["eval_id"]), run)
        for batch in self._batches(execution.items(resources), tally):
            if self._stopping or not self.update(run_id, tally.fields(final=False), batch):
                return
        self.update(run_id, tally.fields(final=True) | {"status": "completed"})

    def _batches(self, items: Iterator[Json], tally: RunCounts) -> Iterator[list[_Item]]:
        batch: list[_Item] = []
        size, due = 0, time.monotonic() + _SAVE_SECONDS
        for item in items:
            body = encode(item)
            batch.append((int(item["id"]), tally.add(item), body))
            size += len(body)
            if size > _SAVE_BYTES or time.monotonic() > due or self._stopping:
                yield batch
                batch, size, due = [], 0, time.monotonic() + _SAVE_SECONDS
        yield batch
