"""The rows of a rule's runs, and what those runs say beyond their rows."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from evalreg.context import Context
from evalreg.deploy.rule_runs import RuleRun
from evalreg.foundation.text import count, shorten
from evalreg.foundry.rule import RESPONSES
from evalreg.run.sources.traffic import NO_TRACES, likely_cause, trace_count
from evalreg.run.sources.traffic_items import ItemReader
from evalreg.store.figures import Measure
from evalreg.store.result import GradedBlock
from evalreg.store.summary import Summary
from evalreg.suite.binding import Binding
from evalreg.suite.gate_rules import excusing
from evalreg.suite.monitor import HOUR, duration

#: How many kinds of failure are quoted. The service's messages can each hold an id.
_QUOTED_FAULTS = 5


class RuleRunReader:
    """Yields the runs' rows once, and then adds what it has seen to their summary."""

    def __init__(self, context: Context, binding: Binding, now: datetime) -> None:
        assert binding.suite.monitor is not None
        self._listener, self._binding, self._spec = context.listener, binding, binding.suite.monitor
        self._faults: Counter[str] = Counter()
        self._errors: Counter[str] = Counter()
        #: How many rows each version has graded, by the criterion's name.
        self._versions: dict[str, Counter[str]] = defaultdict(Counter)
        #: How many rows were graded by each set of the suite's criteria.
        self._graded_by: Counter[frozenset[str]] = Counter()
        self._now, self._reader = now, ItemReader(binding)
        #: When the runs of the hour after the one being read began, for a rule over responses.
        self._within_hour: deque[float] = deque()
        #: The highest `max_rows` that the rule reached.
        self._reached = 0
        #: When the newest run that has a row began, in Unix seconds.
        self._last_graded = 0.0

    def blocks(self, runs: Iterable[RuleRun]) -> Iterator[GradedBlock]:
        for done, run in enumerate(runs, 1):
            self._listener.progress("Reading runs", done, None)
            if run.fault and NO_TRACES in run.fault:
                # An interval with no traffic gives a failed run. `max_silence` limits those.
                continue
            if run.items:
                self._last_graded = max(self._last_graded, run.began)
            if run.fault:
                self._faults[_without_ids(run.fault)] += 1
            elif run.error:
                self._errors[_without_ids(run.error)] += 1
            self._note_limit(run)
            versions = {each.criterion.name: each.version for each in run.evaluation.criteria}
            for block in self._reader.blocks(run.items, run.evaluation.criteria):
                self._graded_by[frozenset(versions)] += 1
                for name, version in versions.items():
                    self._versions[name][version] += 1
                yield block

    def _note_limit(self, run: RuleRun) -> None:
        """Note if the rule took as many traces in a run, or responses in an hour, as it may."""
        taken, most = trace_count(run.items), run.max_rows or self._spec.max_rows
        if self._spec.source == RESPONSES:
            self._within_hour.append(run.began)
            while self._within_hour[0] - run.began > HOUR.total_seconds():
                self._within_hour.popleft()
            taken = len(self._within_hour)
        if taken >= most:
            self._reached = max(self._reached, most)

    def _limit_notes(self) -> Iterator[str]:
        if self._reached:
            rest = "the later responses of that hour were not graded"
            if self._spec.source != RESPONSES:
                rest = "only a sample of that interval's traces was graded"
            advice = ", or lower `sample`" if self._spec.source == RESPONSES else ""
            if self._is_limit_a_problem:
                advice += "; to gate on the start of each hour alone, set it in the suite"
            yield f"the rule reached `max_rows = {self._reached}`, so {rest}: raise it{advice}"

    @property
    def _is_limit_a_problem(self) -> bool:
        """Traces are sampled. Responses are cut off, which only a suite's own limit may allow."""
        is_chosen = "max_rows" in self._binding.suite.document.data["monitor"]
        return self._spec.source == RESPONSES and not is_chosen

    def with_findings(self, figures: Summary, since: str) -> Summary:
        problems = [
            f"{count(number, 'run')} of the rule failed: {fault}. {likely_cause(self._spec, fault)}"
            for fault, number in self._faults.most_common(_QUOTED_FAULTS)
        ]
        last = f"{datetime.fromtimestamp(self._last_graded, UTC):%Y-%m-%d %H:%M} UTC"
        if not figures.rows and not problems:
            problems.append(
                f"the rule graded no row in the last {since}. {likely_cause(self._spec)}"
            )
        elif not problems and self._last_graded < self._spec.silent_since(self._now).timestamp():
            problems.append(
                f"the rule has graded nothing since {last}."
                f" {likely_cause(self._spec)}. If the agent can be quiet for that long, raise"
                " `max_silence` in `[monitor]`"
            )
        warnings = [
            f"{count(number, 'run')} graded every row, but reported an error: {error}"
            for error, number in self._errors.most_common(_QUOTED_FAULTS)
        ]
        until = self._now.astimezone(UTC)
        if figures.rows and self._last_graded < (self._now - duration(since)).timestamp():
            until = datetime.fromtimestamp(self._last_graded, UTC)
            warnings.append(f"the last {since} have no row, so these are the {since} up to {last}")
        criteria = {name: self._as_graded(name, each) for name, each in figures.criteria.items()}
        composites = {
            name: self._excused(each, {*(each.weights or ())})
            for name, each in figures.composites.items()
        }
        (problems if self._is_limit_a_problem else warnings).extend(self._limit_notes())
        warnings += [*self._reader.warnings(), *self._version_notes()]
        return replace(
            figures.with_remarks(problems, warnings),
            dataset={
                **figures.dataset,
                "since": (until - duration(since)).isoformat(timespec="seconds"),
                "until": until.isoformat(timespec="seconds"),
            },
            criteria=criteria,
            composites=composites,
        )

    def _as_graded(self, name: str, measure: Measure) -> Measure:
        """Return a measure that names the pin only if the pin gave all of its scores."""
        versions = list(self._versions[name])
        if versions and versions != [measure.version]:
            measure = replace(measure, version=versions[0], digest=None)
        return self._excused(measure, {name})

    def _excused(self, measure: Measure, criteria: set[str]) -> Measure:
        """Return a measure whose gate allows the rows from before its criteria were deployed."""
        if not (earlier := self._rows_without(criteria)):
            return measure
        others = self._graded_by.total() - earlier
        return replace(measure, gate=excusing(measure.gate, earlier, others))

    def _rows_without(self, criteria: set[str]) -> int:
        return sum(rows for graders, rows in self._graded_by.items() if not criteria <= graders)

    def _version_notes(self) -> Iterator[str]:
        for criterion in self._binding.criteria:
            name, versions = criterion.name, self._versions[criterion.name]
            if versions.keys() - {criterion.pin.version}:
                shares = (f"version {v} on {count(rows, 'row')}" for v, rows in versions.items())
                yield f"`{name}` was graded by {', and '.join(shares)}"
            if earlier := self._rows_without({name}):
                yield (
                    f"`{name}` skips {count(earlier, 'row')} that the rule graded without it, or"
                    " with another evaluator or scale"
                )


def _without_ids(message: str) -> str:
    return shorten(re.sub(r"\b(resp|evalrun|continuousevalrun)_[\w-]+", r"\1_…", message), 400)
