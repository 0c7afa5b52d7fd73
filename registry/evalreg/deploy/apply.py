"""`deploy`: making the project's rules equal to the suites and the lockfile.

Each step is safe to repeat, so another `deploy` finishes what a fault or a kill cut short.
"""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from evalreg.calls.backoff import sleep
from evalreg.catalog.judges import Judges
from evalreg.catalog.stamp import SUITE, Provenance
from evalreg.context import Context
from evalreg.deploy.desired import DesiredRule, SuiteOrPath, file_of
from evalreg.deploy.differences import setting_differences, why_stopped
from evalreg.deploy.mark import marked
from evalreg.deploy.plan import Deployment, Planner, RuleAction, RuleStep, offline_steps
from evalreg.deploy.rule_evals import judges_in, made_for, set_removed
from evalreg.foundation.errors import EvalregError, ServiceError
from evalreg.foundry.rule import Rule
from evalreg.run.remote.creating import find_or_create_eval
from evalreg.suite.monitor import TRACE_ROLES

#: How often to look again at a rule that reads back with other settings than were put.
_LOOKS_AT_MISMATCH = 12
_AGAIN = "run `evalreg deploy` again: it goes on from where it stopped"
_REFUSED = (
    "a rule runs as the project's managed identity, so besides your own Foundry User role check"
    " that identity's; for traces, check too that Application Insights is connected to the"
    f" project, and that the identity has {TRACE_ROLES}"
)
_ROLE = (
    "check that the project's managed identity has the Foundry User role on the project, then"
    " run `evalreg deploy` again"
)


def deploy(
    context: Context,
    suites: Sequence[SuiteOrPath],
    *,
    check: bool,
    offline: bool,
    remove: bool,
    take_over: bool,
    timeout: float,
) -> Deployment:
    """Plan every suite, and only then write. With `check`, stop at the plan."""
    if offline:
        if remove:
            raise EvalregError("`--offline` cannot remove a rule", "leave out one of the two")
        return Deployment(tuple(offline_steps(context, suites)))
    context.require_endpoint()
    us = Provenance.of(context.root, os.environ)
    planner = Planner(context, us, take_over=take_over, check=check)
    steps = planner.removal(suites) if remove else planner.deployment(suites)
    if check:
        return Deployment(tuple(steps))
    writer = _Writer(context, us, planner.judges, timeout)
    return Deployment(tuple(map(writer.carry_out, steps)), applied=True)


class _Writer:
    """Writes rules. It waits at most `timeout` seconds for each write to show."""

    def __init__(self, context: Context, us: Provenance, judges: Judges, timeout: float) -> None:
        self._context, self._us, self._timeout = context, us, timeout
        self._project, self._judges = context.project(), judges

    def carry_out(self, step: RuleStep) -> RuleStep:
        if step.action is RuleAction.REMOVE:
            self._remove(step.rule)
        elif step.wanted:
            step = replace(step, eval_id=self._put(step.wanted, step.eval_id))
        return step

    def _remove(self, rule_id: str) -> None:
        self._wait(rule_id, lambda _rule: True)
        try:
            self._project.rules.delete(rule_id)
        except ServiceError as error:
            # An earlier delete is still under way.
            if error.status != 409:
                raise
        self._wait(rule_id, lambda rule: rule is None)
        for evaluation in made_for(self._project, rule_id):
            set_removed(self._project, evaluation, removed=True)

    def _put(self, wanted: DesiredRule, eval_id: str | None) -> str:
        context = self._context
        if eval_id is None:
            stamp = self._us.metadata({SUITE: wanted.suite.name})
            eval_id = find_or_create_eval(self._project, wanted.evaluation, stamp, context.listener)
            if evaluation := self._project.evals.get_eval(eval_id):
                set_removed(self._project, evaluation, removed=False)
        file = file_of(wanted.suite, context.root)
        judges = map(self._judges.now, judges_in(wanted.evaluation, context.lock))
        rule = marked(replace(wanted.rule, eval_id=eval_id), file, self._us, judges)
        there = self._wait(rule.id, lambda _rule: True)
        if there != rule or (there and there.has_failed):
            try:
                self._project.rules.put(rule)
            except ServiceError as error:
                if error.status in (400, 403):
                    raise ServiceError(error.message, _REFUSED, status=error.status) from None
                # A put that is sent again after a lost reply meets its own provisioning.
                if error.status != 409:
                    raise
        self._read_back(rule)
        return eval_id

    def _read_back(self, rule: Rule) -> None:
        mismatches = 0

        def is_decided(there: Rule | None) -> bool:
            nonlocal mismatches
            if there is None or replace(there, enabled=True) != rule:
                mismatches += 1
                return mismatches > _LOOKS_AT_MISMATCH
            # `enabled` has been seen to lag half a minute behind a write.
            return there.enabled or there.has_failed or bool(there.error)

        there = self._wait(rule.id, is_decided)
        if there is None:
            raise EvalregError(f"the rule `{rule.id}` was put, but cannot be read back", _AGAIN)
        if reason := why_stopped(there):
            raise EvalregError(f"the rule `{rule.id}` was put, but {reason}", _ROLE)
        if there != rule:
            unlike = "; ".join(setting_differences(there, rule)) or "its eval or its description"
            message = f"the rule `{rule.id}` reads back differently than it was put ({unlike})"
            raise EvalregError(message, f"if someone else was writing it, {_AGAIN}")

    def _wait(self, rule_id: str, is_decided: Callable[[Rule | None], bool]) -> Rule | None:
        """Return a rule once it is not being provisioned, and `is_decided` holds of it."""
        deadline = time.monotonic() + self._timeout
        while True:
            rule = self._project.rules.get(rule_id)
            if not (rule and rule.is_provisioning) and is_decided(rule):
                return rule
            if (left := deadline - time.monotonic()) <= 0:
                state = f" as `{rule.status}`" if rule and rule.is_provisioning else ""
                raise EvalregError(
                    f"timed out while the rule `{rule_id}` is unsettled{state}", _AGAIN
                )
            self._context.listener.progress(f"Waiting for the rule `{rule_id}`", 0, None)
            sleep(min(self._project.timing.poll_interval, left))
