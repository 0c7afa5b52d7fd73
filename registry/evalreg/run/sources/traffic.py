"""An agent's traffic as a source: Foundry builds the rows from its traces or its responses."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from evalreg.foundation.definition import Json, digest_of
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import count
from evalreg.foundry.rule import CRON, RESPONSES, TRACES_TYPE, Rule, Schedule
from evalreg.run.sources.base import ServiceRows
from evalreg.run.sources.traffic_items import EvalCriterion, ItemReader, trace_of
from evalreg.store.result import GradedBlock
from evalreg.store.summary import Summary
from evalreg.suite.binding import Binding
from evalreg.suite.monitor import HOUR, TRACE_ROLES, MonitorSpec, duration
from evalreg.suite.payloads import Payloads, scenario_eval
from evalreg.suite.trace_forms import refuse_blind_criteria

if TYPE_CHECKING:
    from evalreg.foundry.project import Project

RULE_PREFIX = "evalreg-"
#: How a run fails if the agent had no traffic in its window.
NO_TRACES = "No trace data found"
_LONGEST_PLAIN_NAME = 40
_PROJECT_ROLE = "the Foundry User role on the account"
#: How a run fails if the fault is an evaluator's.
_GRADER_FAULT = re.compile("grader|GradingError|Every row failed", re.IGNORECASE)


def rule_id(suite: str) -> str:
    """Return the id of a suite's rule. Deployed rules are found by it: never change it.

    The service does not say what an id may hold, so any but a plain name gets a hash.
    """
    plain = re.sub("[^a-z0-9]+", "-", suite.lower())[:_LONGEST_PLAIN_NAME].strip("-")
    hashed = "" if plain == suite else digest_of(suite)[-8:]
    return RULE_PREFIX + "-".join(filter(None, [plain, hashed]))


class TrafficRows(ServiceRows):
    """What a suite with `[monitor]` grades. A single run looks back so many `hours`."""

    needs_project = (
        "a suite with `[monitor]` grades an agent's traffic, which is in a Foundry project",
        "use `evalreg run` with `--since 24h`, or give it rows with `--dataset FILE`",
    )

    def __init__(self, binding: Binding, hours: int | None = None) -> None:
        assert binding.suite.monitor is not None
        self._binding, self._monitor = binding, binding.suite.monitor
        self._hours = hours
        self._problems: list[str] = []
        self._warnings: list[str] = []
        self.name = f"{self._monitor.source} of {self._monitor.agent}"

    def payloads(self) -> Payloads:
        if self._hours is None:
            refuse_blind_criteria(self._binding)
        rule = self.rule("EVAL_ID")
        return Payloads(
            scenario_eval(self._binding, self._monitor.source),
            needs="its rule starts the runs",
            rule={"id": rule.id, **rule.to_json()},
        )

    def rule(self, eval_id: str | None) -> Rule:
        """Return the rule that has the eval grade this traffic."""
        name, monitor = self._binding.suite.name, self._monitor
        is_continuous = monitor.source == RESPONSES
        return Rule(
            rule_id(name),
            eval_id,
            monitor.source,
            monitor.agent,
            monitor.max_rows,
            sample=monitor.percentage if is_continuous else None,
            schedule=None if is_continuous else _schedule(monitor),
            lookback_hours=monitor.lookback_hours(),
            display_name=name,
        )

    def run_payload(self, project: Project) -> Json:
        traces = {
            "type": TRACES_TYPE,
            "agent_name": self._monitor.agent,
            "lookback_hours": self._hours,
            "max_traces": self._monitor.max_rows,
        }
        return {"name": self._binding.suite.name, "data_source": traces}

    def graded(self, items: Iterable[Json], expected: int) -> Iterator[GradedBlock]:
        binding, listed = self._binding, list(items)
        criteria = [
            EvalCriterion.of(binding, each, each.name, binding.evaluators[each.pin.name])
            for each in binding.criteria
        ]
        reader = ItemReader(binding)
        yield from reader.blocks(listed, criteria)
        self._warnings = list(reader.warnings())
        if trace_count(listed) >= (most := self._monitor.max_rows):
            self._warnings.append(
                f"the run reached its limit of {count(most, 'trace')} (`max_rows` or `--limit`), so"
                " it may have graded only a sample"
            )
        if (unread := expected - len(listed)) > 0:
            self._problems.append(f"the service returned no output for {count(unread, 'trace')}")
        elif not listed:
            self._warnings.append(
                f"no trace was graded. {likely_cause(self._monitor)}. A new trace takes about five"
                " minutes to be found"
            )

    def with_findings(self, figures: Summary) -> Summary:
        figures = replace(figures, dataset={**figures.dataset, "traffic": self.name})
        return figures.with_remarks(self._problems, self._warnings)


def trace_count(items: Iterable[Json]) -> int:
    return len(set(map(trace_of, items)))


def whole_hours(since: str) -> int:
    if (window := duration(since)) % HOUR:
        raise EvalregError(f"a run looks back whole hours, and not `{since}`", "use `1h` or more")
    return window // HOUR


def likely_cause(monitor: MonitorSpec, fault: str | None = None) -> str:
    """Return what to check if a run over traffic failed with `fault`, or graded nothing."""
    if fault and _GRADER_FAULT.search(fault):
        return "An evaluator is at fault: `evalreg validate` and `evalreg test` may show how"
    if monitor.source == RESPONSES:
        if fault and re.search("session|not found|404", fault, re.IGNORECASE):
            return (
                "A rule can read only a prompt agent's responses, asked for through the project"
                ' with `agent_reference`: for any other, use `source = "traces"`'
            )
        traffic = f"`{monitor.agent}` was called through the project, without `store = false`"
        roles = _PROJECT_ROLE
    else:
        traffic = (
            f"the rule has fired, `{monitor.agent}` was called, and its traces reach the"
            " project's Application Insights"
        )
        roles = f"{_PROJECT_ROLE}, {TRACE_ROLES}"
    identity = f"the project's managed identity has {roles}"
    return f"Check that {identity}" if fault else f"Check that {traffic}; and that {identity}"


def _schedule(monitor: MonitorSpec) -> Schedule:
    if monitor.cron:
        return Schedule(CRON, expression=" ".join(monitor.cron.split()))
    hours = duration(monitor.every) // HOUR
    return Schedule("Hourly", hours) if hours % 24 else Schedule("Daily", hours // 24)
