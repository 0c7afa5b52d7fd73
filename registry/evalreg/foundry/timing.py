"""How long the service takes to settle, and what time it is there."""

import time
from dataclasses import dataclass
from datetime import UTC, datetime

#: Our emulator's answers carry its exact time, then its figures in the order of `Timing`'s fields.
EMULATOR_HEADER = "Evalreg-Timing"


@dataclass(frozen=True)
class Timing:
    """In seconds. The defaults are the real service's."""

    #: A version younger than this can be overwritten by the next create.
    overwrite_window: float = 8.0
    #: A new version can be missing from listings, and from `evals.create`, for this long.
    listing_lag: float = 3.0
    #: A direct read can miss a write for this long.
    read_lag: float = 1.0
    poll_interval: float = 5.0
    #: The pause before the first retry. It doubles each time.
    backoff: float = 1.0


class ServerClock:
    """The server's time as last told, plus what has passed here since. It is never ahead."""

    def __init__(self) -> None:
        self._offset: float | None = None

    @property
    def is_set(self) -> bool:
        return self._offset is not None

    def set(self, timestamp: float) -> None:
        self._offset = timestamp - time.monotonic()

    def now(self) -> datetime:
        """Return the server's time, or ours where it has never told its own."""
        timestamp = time.time() if self._offset is None else time.monotonic() + self._offset
        return datetime.fromtimestamp(timestamp, UTC)
