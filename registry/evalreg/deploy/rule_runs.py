"""The runs that a rule has made, in each of the evals that it has named."""

from __future__ import annotations

import heapq
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import TYPE_CHECKING

from evalreg.calls.pool import Pool
from evalreg.deploy.rule_evals import made_for
from evalreg.foundation.definition import Json
from evalreg.foundation.listener import Listener
from evalreg.grading.entries import as_object, as_objects, error_in, total_of
from evalreg.kinds.criterion import Criterion, build_criterion
from evalreg.run.remote.creating import metadata_of, versions_of
from evalreg.run.remote.polling import DeadlineError, has_ended, run_fault, wait_for
from evalreg.run.sources.traffic_items import EvalCriterion
from evalreg.run.state import SubmittedRun
from evalreg.suite.binding import Binding
from evalreg.suite.evaluator import Evaluator

if TYPE_CHECKING:
    from evalreg.foundry.project import Project

#: How many runs are read at once. Each response is a run of its own.
_READERS = 32


@dataclass(frozen=True)
class RuleEval:
    """One of a rule's evals, and those of the suite's `criteria` whose scores it has."""

    id: str
    criteria: list[EvalCriterion]


@dataclass(frozen=True)
class RuleRun:
    """One run that a rule made. `fault` says why it cannot pass, and `error` is only quoted."""

    evaluation: RuleEval
    #: When it began, in Unix seconds.
    began: float
    items: list[Json]
    fault: str | None = None
    error: str | None = None
    #: The rule's `max_rows` when it made the run, if the run says.
    max_rows: int | None = None


def evals_of(project: Project, rule_id: str, binding: Binding) -> list[RuleEval]:
    """Return every eval that `deploy` has made for a rule."""
    return [
        RuleEval(str(each["id"]), list(_criteria_in(project, each, binding)))
        for each in made_for(project, rule_id)
    ]


def _criteria_in(project: Project, evaluation: Json, binding: Binding) -> Iterator[EvalCriterion]:
    """Yield the suite's criteria that an eval has, also those that it had under another name."""
    suite, pins = binding.suite, versions_of(evaluation)
    today = {name: spec.evaluator for name, spec in (suite.criteria | suite.left_out).items()}
    given = {str(each.get("name")): each for each in as_objects(evaluation.get("testing_criteria"))}
    renamed = [name for name, (evaluator, _) in pins.items() if today.get(name) != evaluator]
    for criterion in binding.criteria:
        name = criterion.name
        if name not in pins or name in renamed:
            same = [each for each in renamed if pins[each][0] == criterion.pin.name]
            if not same:
                continue
            name = max(same, key=lambda each: _likeness(criterion, given[each]))
        if evaluator := _comparable(project, binding, criterion, pins[name][1]):
            yield EvalCriterion.of(binding, criterion, name, evaluator)


def _likeness(criterion: Criterion, given: Json) -> tuple[bool, bool]:
    mapping, parameters = map(given.get, ("data_mapping", "initialization_parameters"))
    return (mapping or {}) == criterion.mapping, (parameters or {}) == criterion.parameters


def runs_since(
    project: Project, evals: list[RuleEval], agent: str, start: float, timeout: float
) -> Iterator[RuleRun]:
    """Yield the runs over `agent` since `start`, newest first, each once it has ended."""
    deadline = time.monotonic() + timeout

    def listed(evaluation: RuleEval) -> Iterator[tuple[RuleEval, Json]]:
        recent = takewhile(
            lambda run: _created(run) >= start, project.evals.list_runs(evaluation.id)
        )
        # Anyone can start a run of their own in the eval, over whatever rows they like.
        by_rule = (run for run in recent if metadata_of(run).get("trigger_type") != "oneoff")
        # A rule keeps its eval if it is pointed at another agent.
        return ((evaluation, run) for run in by_rule if _agent_of(run) in (agent, None))

    newest_first = heapq.merge(*map(listed, evals), key=lambda each: -_created(each[1]))
    with Pool(_READERS, wait=False) as pool:
        yield from pool.in_order(lambda each: _read(project, *each, deadline), newest_first)


def _read(project: Project, evaluation: RuleEval, run: Json, deadline: float) -> RuleRun:
    run_id, began = str(run.get("id")), _created(run)
    try:
        if not has_ended(run):
            part = SubmittedRun("", evaluation.id, run_id)
            run = wait_for(project, part, None, deadline, Listener())
    except DeadlineError:
        return RuleRun(evaluation, began, [], "the run did not end within `--timeout`")
    if fault := run_fault(run):
        return RuleRun(evaluation, began, [], fault)
    items = list(project.evals.output_items(evaluation.id, run_id, total_of(run)))
    error, source = error_in(run), as_object(run.get("data_source"))
    max_rows = source.get("max_traces") or source.get("max_runs_hourly")
    if len(items) < total_of(run) or (error and not items):
        fault = "the service returned too few of the run's rows" + (f": {error}" if error else "")
    return RuleRun(evaluation, began, items, fault, error, max_rows)


def _agent_of(run: Json) -> object:
    """Return a run's agent: from `properties` for a response, and from its source for traces."""
    places = (as_object(run.get(key)) for key in ("properties", "data_source"))
    return next(filter(None, (each.get("agent_name") for each in places)), None)


def _created(run: Json) -> float:
    """Return when a run began. One with no time counts as new, so that it is read."""
    created = run.get("created_at")
    return created if isinstance(created, int | float) else float("inf")


def _comparable(
    project: Project, binding: Binding, criterion: Criterion, version: str
) -> Evaluator | None:
    """Return a version of the criterion's evaluator, if its scores are on today's scale."""
    pinned = binding.evaluators[criterion.pin.name]
    if version == criterion.pin.version:
        return pinned
    if (earlier := project.catalog.get(criterion.pin.name, version)) is None:
        # A deleted version's scores still count. One that is off the scale becomes an error.
        return replace(pinned, pin=replace(pinned.pin, version=version))
    options = binding.suite.criteria[criterion.name].options
    then, _ = build_criterion(criterion.name, earlier.pin(), options, None, None)
    before, now = ((s.low, s.high, s.higher_is_better) for s in (then.scale, criterion.scale))
    return Evaluator(earlier.pin(), earlier.definition) if before == now else None
