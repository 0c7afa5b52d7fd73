"""`monitor`: what a suite's rule has graded, read back into a run folder and held to the gates."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

from evalreg.catalog.judges import Judges
from evalreg.catalog.stamp import Provenance
from evalreg.catalog.verify import RuleState
from evalreg.context import Context
from evalreg.deploy.desired import monitoring_suite
from evalreg.deploy.reading import RuleRunReader
from evalreg.deploy.rule_runs import RuleRun, evals_of, runs_since
from evalreg.deploy.verify import check_rule, judge_for
from evalreg.foundation.errors import EvalregError
from evalreg.foundry.rule import Rule
from evalreg.run.drive import drive, start
from evalreg.run.evaluators import published_evaluators
from evalreg.run.prepare import PreparedRun
from evalreg.run.request import DEFAULT_SINCE, RunRequest
from evalreg.run.sources.traffic import TrafficRows, likely_cause, rule_id
from evalreg.store.summary import Summary
from evalreg.suite.monitor import duration
from evalreg.suite.spec import SuiteSpec
from evalreg.suite.traffic import bind_traffic


def monitor(context: Context, request: RunRequest, since: str | None, timeout: float) -> Summary:
    """Read the runs that began within `since`, or else the last day that has any rows.

    It writes nothing to the project.
    """
    with start(context, request) as run:
        context.require_endpoint()
        suite, window = monitoring_suite(context.root, run.suite), duration(since or DEFAULT_SINCE)
        project = context.project()
        rule = project.rules.get(rule_id(suite.name))
        named = project.evals.get_eval(rule.eval_id) if rule and rule.eval_id else None
        evaluators = published_evaluators(context, suite, context.lock)
        binding = bind_traffic(suite, evaluators, judge_for(context, named))
        evals = evals_of(project, rule_id(suite.name), binding)
        if rule is None and not evals:
            message = f"the suite `{suite.name}` has no rule in this project"
            raise EvalregError(message, "check `--env`, or run `evalreg deploy`")
        assert suite.monitor is not None
        now = project.catalog.now()
        first, quiet_since = now - window, suite.monitor.silent_since(now, intervals=1)
        # A weekly rule, or an agent that may be quiet for a weekend, has days with no row.
        earliest = quiet_since - window if since is None and quiet_since < first else first
        run.begin(is_paid=False)
        runs = runs_since(project, evals, suite.monitor.agent, earliest.timestamp(), timeout)
        runs = _last_window(runs, first.timestamp(), window.total_seconds())
        reader = RuleRunReader(context, binding, now)
        source = TrafficRows(binding)

        def with_findings(figures: Summary) -> Summary:
            figures = reader.with_findings(source.with_findings(figures), since or DEFAULT_SINCE)
            # The rule has every criterion of the suite, whichever `--only` has kept.
            return _with_state(context, figures, rule, SuiteSpec.of(suite.document))

        return drive(run, PreparedRun(binding, source), reader.blocks(runs), with_findings)


def _last_window(runs: Iterable[RuleRun], start: float, seconds: float) -> Iterator[RuleRun]:
    """Yield the runs since `start`. With no row in those, go back `seconds` from the newest."""
    has_rows = False
    for run in runs:
        if run.items and not has_rows and run.began < start:
            start = run.began - seconds
        has_rows = has_rows or bool(run.items)
        if has_rows and run.began < start:
            return
        yield run


def _with_state(context: Context, figures: Summary, rule: Rule | None, suite: SuiteSpec) -> Summary:
    """Return the figures with a problem if the rule no longer grades as it was deployed to."""
    if rule is None:
        problem = "the suite's rule has been removed: run `evalreg deploy`"
        return replace(figures, problems=[problem, *figures.problems])
    check = check_rule(
        context, rule, suite, Provenance.of(context.root, os.environ), Judges(context)
    )
    found = f"the rule `{rule.id}` is {check.state} ({'; '.join(check.reasons)})"
    if check.state is RuleState.BEHIND:
        return figures.with_remarks(warnings=[f"{found}: run `evalreg deploy`"])
    if check.state is RuleState.STALE:
        problem = f"{found}; if its scores are still right, run `evalreg deploy`"
        return replace(figures, problems=[problem, *figures.problems])
    if check.ok:
        return figures
    assert suite.monitor is not None
    cause = f". {likely_cause(suite.monitor, rule.error)}" if rule.error or rule.has_failed else ""
    problem = f"{found}{cause}; `evalreg deploy` restores it"
    return replace(figures, problems=[problem, *figures.problems])
