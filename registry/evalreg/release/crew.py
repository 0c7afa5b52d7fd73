"""Work on many names at once, which can be called off."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKERS = 64


class CalledOffError(Exception):
    """The crew was stopped while this task waited."""


class Crew:
    """Leaving the `with` block drops the tasks that have not begun and wakes those that wait."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(WORKERS, "evalreg-release")
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._pool.shutdown(cancel_futures=True)

    def stop(self) -> None:
        self._stopped.set()

    def pause(self, seconds: float = 0) -> None:
        """Wait. Raises `CalledOffError` as soon as the crew is stopped."""
        if self._stopped.wait(max(seconds, 0)):
            raise CalledOffError

    def each(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield the results as they come, and raise the first failure."""
        for finished in as_completed([self._pool.submit(task, item) for item in items]):
            yield finished.result()
