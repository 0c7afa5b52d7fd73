"""The thread pool for work that waits on a server, which can be called off."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, as_completed
from itertools import islice
from queue import SimpleQueue
from typing import Any, Self, TypeVar

from evalreg.calls.backoff import called_off, sleep

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKERS = 64


class Pool:
    """Threads that start as they are needed.

    Leaving the `with` block drops the tasks that have not begun, and wakes those that pause. It
    waits for the rest unless `wait` is false. Unlike the threads of a `ThreadPoolExecutor`, these
    never keep the interpreter from exiting.
    """

    def __init__(self, workers: int | None = None, *, wait: bool = True) -> None:
        self.workers = workers or WORKERS
        self._wait = wait
        self._closed = False
        self._stopped = threading.Event()
        self._tasks: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        self._idle = threading.Semaphore(0)
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.stop()
        self._closed = True
        for _thread in self._threads:
            self._tasks.put(None)
        for thread in self._threads if self._wait else ():
            thread.join()

    def stop(self) -> None:
        """Wake each task that pauses, with `CalledOffError`."""
        self._stopped.set()

    def pause(self, seconds: float = 0) -> None:
        """Wait. Raises `CalledOffError` as soon as the pool is stopped."""
        sleep(seconds, self._stopped)

    def submit(self, task: Callable[..., Result], *arguments: Any) -> Future[Result]:
        future: Future[Result] = Future()
        self._tasks.put((future, lambda: task(*arguments)))
        if not self._idle.acquire(blocking=False) and len(self._threads) < self.workers:
            thread = threading.Thread(target=self._work, name="evalreg-pool", daemon=True)
            thread.start()
            self._threads.append(thread)
        return future

    def each(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield the results as they come, and raise the first failure."""
        for finished in as_completed([self.submit(task, item) for item in items]):
            yield finished.result()

    def in_order(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield the results in the items' order, in bounded memory."""
        started = (self.submit(task, item) for item in items)
        waiting = list(islice(started, 8 * self.workers))
        while waiting:
            yield waiting.pop(0).result()
            waiting += islice(started, 1)

    def _work(self) -> None:
        called_off.set(self._stopped)
        while entry := self._tasks.get():
            future, task = entry
            if self._closed:
                future.cancel()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(task())
                except BaseException as error:
                    future.set_exception(error)
            del entry, future, task
            self._idle.release()
