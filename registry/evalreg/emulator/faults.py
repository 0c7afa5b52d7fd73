"""The service's known faults, as switches. All are off until a test or a flag turns them on."""

import random
import re
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from evalreg.foundation.definition import Json

#: An HTTP status; `drop` closes the connection, and `timeout` keeps the caller waiting first.
Outcome = int | Literal["drop", "timeout"]
Script = Callable[[Json], float | Mapping[str, float] | None]


@dataclass
class RequestFault:
    """What some requests get in place of their answer. `hits` counts those that got it."""

    method: str
    path: str
    outcome: Outcome
    #: None is for ever.
    times: int | None = 1
    skip: int = 0
    #: Whether the request takes effect before its answer is lost.
    after_commit: bool = False
    retry_after: float | None = None
    code: str = "InjectedFault"
    hits: int = 0

    def applies_to(self, method: str, target: str) -> bool:
        if self.method not in (method, "*") or not re.search(self.path, target):
            return False
        if self.skip > 0:
            self.skip -= 1
            return False
        if self.hits == self.times:
            return False
        self.hits += 1
        return True


@dataclass(slots=True)
class Faults:
    """The emulator's switches. Each can be changed while it runs. Durations are in seconds."""

    # Every request
    latency: float = 0
    #: Added to the emulator's clock. Raising it ages every version at once.
    clock_skew: float = 0
    #: Whether to tell evalreg the lags below. If not, it waits as long as for the real service.
    announce_timing: bool = True
    #: The shares of requests that get a 503, and a 429.
    failure_rate: float = 0
    throttle_rate: float = 0
    #: How long a `timeout` holds the connection before dropping it.
    hang: float = 0.05
    scripted: list[RequestFault] = field(default_factory=list)
    #: The most entries on a page of any listing, whatever `limit` asks for.
    largest_page: int = 100
    chance: random.Random = field(default_factory=lambda: random.Random(0))

    # The catalog
    #: How long a new version is missing from listings and `evals.create`, and from a direct read.
    listing_lag: float = 0
    read_lag: float = 0
    #: How long a version is overwritten by the next create of its name.
    overwrite_window: float = 0
    #: Whether to echo the unused text field as `""`, and metric bounds as 32-bit floats.
    noisy_echo: bool = False
    delete_unknown_fails: bool = False
    #: The names of the project's connections. With None, every name is one.
    connections: set[str] | None = None

    # Runs
    inline_bytes: int = 2_096_232
    row_bytes: int = 2 * 2**20
    max_rows: int = 100_000
    #: While true, runs stay `in_progress`.
    hold_runs: bool = False
    #: The share of code results that are lost to a `ProviderGradingError`.
    grading_error_rate: float = 0
    #: Given a criterion's name and a row, whether that result is lost in the same way.
    grading_error: Callable[[str, Json], bool] | None = None
    #: Whether a row's floats reach evaluators one step off: 0.83 as 0.8300000000000001.
    drift_floats: bool = False
    #: Whether nested code evaluators get `item["sample.output_text"]` and no `item["sample"]`.
    flat_sample: bool = False
    #: By evaluator name, a function from the mapped inputs to a score, or to a score per metric.
    #: None makes the result `skipped`.
    scores: dict[str, Script] = field(default_factory=dict)
    #: The `results` and `sample` of each output item of a red-team run.
    red_team_items: list[Json] | None = None

    # Rules
    #: How long a scheduled rule is `Creating` or `Updating`, and refuses the next write.
    provisioning: float = 0
    #: How long reads show `enabled` as it was before a write.
    enabled_lag: float = 0
    #: Whether a scheduled rule's provisioning ends as `Failed`.
    provisioning_fails: bool = False
    #: If set, a rule that fires switches itself off, with this as its `error`.
    rule_error: str | None = None

    # Traces
    #: Whether the project's identity has the role to read them. If not, a run over traces fails.
    reads_traces: bool = True
    #: How long a new trace cannot be found.
    ingestion_lag: float = 0
    #: Whether a trace's `query` and `response` are text, lists of messages, or not recorded.
    #: `mixed` gives messages where they hold more: earlier turns, or tool calls.
    trace_content: Literal["mixed", "text", "messages", "none"] = "mixed"
    #: Whether a trace also has a row for each step that calls a tool, and one for a sub-agent.
    trace_steps: bool = False

    # Reading results
    #: A page of output items times out, with a 504, if `limit` is above this.
    slow_page_above: int = 100
    shuffle_items: bool = False
    #: The numbers of the output items that a listing lacks, and that can be read one by one.
    unlisted_items: set[int] = field(default_factory=set)
    #: These return what to answer in place of an output item (None drops it), and of a run.
    edit_item: Callable[[Json], Json | None] | None = None
    edit_run: Callable[[Json], Json | None] | None = None

    _guard: threading.Lock = field(default_factory=threading.Lock, repr=False)

    def fail(
        self,
        method: str,
        path: str,
        outcome: Outcome = 500,
        *,
        times: int | None = 1,
        skip: int = 0,
        after_commit: bool = False,
        retry_after: float | None = None,
        code: str = "InjectedFault",
    ) -> RequestFault:
        """Fail the requests of `method` (or `*`) whose path and query hold the regex `path`."""
        fault = RequestFault(method, path, outcome, times, skip, after_commit, retry_after, code)
        self.scripted.append(fault)
        return fault

    def fault_for(self, method: str, target: str) -> RequestFault | None:
        """Return the fault that this request meets, if any."""
        with self._guard:
            for fault in self.scripted:
                if fault.applies_to(method, target):
                    return fault
        if self.happens(self.throttle_rate):
            return RequestFault(method, target, 429, retry_after=1)
        if self.happens(self.failure_rate):
            return RequestFault(method, target, 503, after_commit=self.happens(0.5))
        return None

    def happens(self, rate: float) -> bool:
        return rate > 0 and self.chance.random() < rate
