"""A suite's `[monitor]`: whose traffic a rule grades, how often, and how much of it."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, pairwise, takewhile
from typing import Literal

from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import suggest

HOUR = timedelta(hours=1)
#: The slice that a suite with `[monitor]` has unless it names its own.
AGENT_VERSION = "agent_version"
UNKNOWN_VERSION = "unknown"
#: The column with a row's time, in ISO 8601 and UTC. The service gives none but that of grading.
GRADED_AT = "graded_at"
#: What the project's identity needs to read traces with their messages.
TRACE_ROLES = (
    "Reader on Application Insights, and Log Analytics Reader and Privileged Monitoring Data"
    " Reader on it and its workspace"
)
#: The columns of a graded row that can tell slices and clusters apart.
_GROUPING_COLUMNS = (AGENT_VERSION, "conversation_id", "query")
#: With no `max_silence`, so many intervals in a row without a row fail. For responses, hours.
_QUIET_INTERVALS = 3
_UNITS = {"m": timedelta(minutes=1), "h": HOUR, "d": timedelta(days=1)}
_DURATION = re.compile(r"([1-9][0-9]{0,3})([mhd])")
_PERCENTAGE = re.compile(r"[0-9]{1,3}(\.[0-9]{1,6})?%")
_ONLY_FOR = {"every": "traces", "cron": "traces", "rows": "traces", "sample": "responses"}
_OF_DATASETS = ("dataset", "target", "red_team", "turns", "level", "trials", "columns")


@dataclass(frozen=True)
class MonitorSpec:
    """The table as it is written. `monitor_problems` says whether it makes sense."""

    agent: str
    source: Literal["traces", "responses"] = "traces"
    every: str = "1h"
    cron: str | None = None
    #: The most traces for each interval, or responses for each hour.
    max_rows: int = 100
    sample: str = "100%"
    max_silence: str | None = None
    #: Whether a trace gives one row, for its answer to the user, or one for each of its steps.
    rows: Literal["answers", "steps"] = "answers"

    @property
    def percentage(self) -> float:
        return float(self.sample.removesuffix("%"))

    def lookback_hours(self) -> int | None:
        """Return the longest gap between two firings of `cron`. The service knows an interval."""
        if not self.cron:
            return None
        from cronsim import CronSim

        # One firing an hour is enough to find the gap, and nine years hold two leap days.
        hourly = CronSim(" ".join(["0", *self.cron.split()[1:]]), datetime(2000, 1, 1))
        firings = takewhile(lambda moment: moment.year < 2009, islice(hourly, 9000))
        return math.ceil(max(later - earlier for earlier, later in pairwise(firings)) / HOUR)

    def silent_since(self, now: datetime, intervals: int = _QUIET_INTERVALS) -> datetime:
        """Return the moment since which the rule must have graded a row.

        That is `max_silence` ago, or else so many `intervals`.
        """
        if self.max_silence:
            return now - duration(self.max_silence)
        if not self.cron:
            return now - intervals * duration(self.every)
        from cronsim import CronSim

        *_, earliest = islice(CronSim(self.cron, now, reverse=True), intervals)
        return earliest


def duration(text: str) -> timedelta:
    """Return the time that `30m`, `24h` or `7d` stands for."""
    if (found := _DURATION.fullmatch(text)) is None:
        raise EvalregError(f"`{text}` is no length of time", "write it as `30m`, `24h` or `7d`")
    return int(found[1]) * _UNITS[found[2]]


def monitor_problems(data: Json) -> Iterator[Problem]:
    """Yield what the schema cannot say about a suite with `[monitor]`."""
    yield from _table_problems(data["monitor"])
    for key in (key for key in _OF_DATASETS if key in data):
        hint = "remove it: Foundry builds the rows from the agent's traffic"
        yield Problem("E560", f"a suite with `[monitor]` takes no `{key}`", hint, (key,))
    for name in data.get("defaults", {}):
        message = f"the default `{name}` cannot be delivered: a rule takes no values of ours"
        hint = "put the value in the evaluator's code or prompt, or pass it under `parameters`"
        yield Problem("E561", message, hint, ("defaults", name))
    groupings = [("slices", column) for column in data.get("slices", ())]
    groupings += [("cluster", data["cluster"])] if "cluster" in data else []
    for key, column in groupings:
        if column not in _GROUPING_COLUMNS:
            message = f"traffic has no column `{column}`"
            yield Problem("E561", message, suggest(column, _GROUPING_COLUMNS), (key,))


def _table_problems(table: Json) -> Iterator[Problem]:
    def problem(key: str, message: str, hint: str) -> Problem:
        return Problem("E560", message, hint, ("monitor", key))

    for key, source in _ONLY_FOR.items():
        if key in table and table.get("source", "traces") != source:
            yield problem(key, f'`{key}` goes only with `source = "{source}"`', "remove it")
    if "every" in table and "cron" in table:
        yield problem("cron", "`every` and `cron` both say when the rule fires", "keep one")
    every = table.get("every", "1h")
    if not _DURATION.fullmatch(every) or duration(every) % HOUR:
        hint = 'write it as `"1h"`, `"6h"` or `"1d"`, or use `cron`'
        yield problem("every", f"`{every}` is no whole number of hours or days", hint)
    if "cron" in table and (fault := _cron_fault(table["cron"])):
        hint = 'give the minute, hour, day, month and weekday in UTC, as in `"0 6 * * *"`'
        yield problem("cron", f"`cron` is not valid: {fault}", hint)
    if "max_silence" in table and not _DURATION.fullmatch(silence := table["max_silence"]):
        hint = 'write it as `"90m"`, `"16h"` or `"3d"`'
        yield problem("max_silence", f"`{silence}` is no length of time", hint)
    sample = table.get("sample", "100%")
    if not isinstance(sample, str) or not _PERCENTAGE.fullmatch(sample):
        message = f"`sample = {sample!r}` is no percentage, and the service reads 1.0 as 1%"
        yield problem("sample", message, 'write it as text with its sign: `sample = "10%"`')
    elif not 0 < float(sample.removesuffix("%")) <= 100:
        yield problem("sample", f"`sample` is {sample}", "give more than 0% and at most 100%")


def _cron_fault(expression: str) -> str | None:
    from cronsim import CronSim, CronSimError

    if len(expression.split()) != 5:
        return "it does not have five fields"
    try:
        following = next(CronSim(expression, datetime(2000, 1, 1)), None)
    except CronSimError as error:
        return str(error).lower()
    return None if following else "it never fires"
