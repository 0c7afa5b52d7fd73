"""The line that shows how far each stage of a job is, how fast it goes and how long it has left."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from tqdm import tqdm

_REDRAW_SECONDS = 0.1


@dataclass
class _Stage:
    began: float
    #: What was done when it began, as the saved answers of a resumed run are.
    initial: int
    updated: float = 0
    drawn: float = 0
    done: int = 0
    total: int | None = None


class ProgressBar:
    """Hands the line to `draw`, at most ten times a second. Any thread may advance it."""

    def __init__(self, draw: Callable[[str], None], columns: Callable[[], int]) -> None:
        self._draw, self._columns, self._lock = draw, columns, threading.Lock()
        self._stages: dict[str, _Stage] = {}

    def advance(self, name: str, done: int, total: int | None) -> None:
        with self._lock:
            now = time.monotonic()
            if name not in self._stages or done < self._stages[name].done:
                self._stages[name] = _Stage(now, done)
            stage = self._stages[name]
            stage.updated, stage.done, stage.total = now, done, total
            if done == total or now - stage.drawn >= _REDRAW_SECONDS:
                stage.drawn = now
                self._draw(self._line(now))

    def _line(self, now: float) -> str:
        """Return the newest stage, after any unfinished one that has moved since that began."""
        newest = max(self._stages.values(), key=lambda each: each.began)
        going = {
            name: each
            for name, each in self._stages.items()
            if each is newest or (each.updated > newest.began and each.done != each.total)
        }
        # A line that fills the terminal's width would wrap, and could not be erased.
        width = self._columns() // len(going) - 1
        layout = "{desc} {n:,}/{total:,} {remaining} left{rate_fmt:>9} |{bar}|"
        return " ".join(
            tqdm.format_meter(
                each.done,
                each.total or 0,
                now - each.began,
                ncols=width,
                prefix=name,
                unit="",
                bar_format=layout if each.done <= (each.total or -1) else "{desc} {n:,}",
                initial=each.initial,
            )[:width]
            for name, each in going.items()
        )
