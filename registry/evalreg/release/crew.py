"""Work on many names at once, which can be called off."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Self, TypeVar

from evalreg.foundry.pauses import called_off, sleep

Item = TypeVar("Item")
Result = TypeVar("Result")

WORKERS = 64


class Crew:
    """Leaving the `with` block drops the tasks that have not begun and wakes those that wait."""

    def __init__(self) -> None:
        self._stopped = threading.Event()
        self._pool = ThreadPoolExecutor(
            WORKERS, "evalreg-release", called_off.set, (self._stopped,)
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._pool.shutdown(cancel_futures=True)

    def stop(self) -> None:
        self._stopped.set()

    def pause(self, seconds: float = 0) -> None:
        """Wait. Raises `CalledOffError` as soon as the crew is stopped."""
        sleep(seconds, self._stopped)

    def each(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Yield the results as they come, and raise the first failure."""
        for finished in as_completed([self._pool.submit(task, item) for item in items]):
            yield finished.result()
