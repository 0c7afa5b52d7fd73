"""`verify`: checking the pins, and following each of our rules to its criteria."""

import os
from collections.abc import Iterator
from dataclasses import replace

from evalreg.catalog.judges import Judges
from evalreg.catalog.stamp import Provenance
from evalreg.catalog.verify import RuleCheck, RuleState, Verification, verify_lockfile, with_judges
from evalreg.context import Context
from evalreg.deploy.desired import desired, every_suite
from evalreg.deploy.differences import differences, why_stopped
from evalreg.deploy.mark import RuleMark, other_owner
from evalreg.deploy.plan import our_rules
from evalreg.deploy.rule_evals import judge_sent_with, judges_in, made_for, was_deployed
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import InputError, ServiceError
from evalreg.foundry.rule import Rule
from evalreg.release.environment_roles import is_prod
from evalreg.run.baselines import accepted_file
from evalreg.run.evaluators import offline_evaluators
from evalreg.run.remote.creating import versions_of
from evalreg.suite.listing import load_valid_suites
from evalreg.suite.spec import SuiteSpec
from evalreg.verdict.accepted import AcceptedBaseline


def verify(context: Context, *, strict: bool) -> Verification:
    """Check every pin of the environment, and every rule that this repository has deployed."""
    judges = Judges(context)
    pins = with_judges(verify_lockfile(context, strict=strict), judges)
    rules = tuple(_rule_checks(context, judges))
    for warning in dict.fromkeys(_stale_baselines(context, judges)):
        context.listener.note(f"warning: {warning}")
    return replace(pins, rules=rules)


def _stale_baselines(context: Context, judges: Judges) -> Iterator[str]:
    """Yield each accepted baseline in which another model judged with a pin than does now.

    That is no failure here: it may be another project's, and its suite's next run fails by itself.
    """
    for suite in load_valid_suites(context.root):
        file = accepted_file(suite.document.path)
        try:
            graders = AcceptedBaseline(file).summary.criteria.values()
        except InputError:
            continue
        for grader in graders:
            judge, is_pinned = grader.judge_identity, grader.evaluator in context.lock.pins
            if not (is_pinned and judge and judge.models and judges.name in (None, judge.name)):
                continue
            if change := judges.swap_since(judge, display(file)):
                yield f"{display(file)} does not compare here until you accept a new run: {change}"


def _rule_checks(context: Context, judges: Judges) -> list[RuleCheck]:
    try:
        listed = context.project().rules.list()
    except ServiceError as error:
        # A team that deploys nothing needs no project that offers rules, and no right to read them.
        if error.status in (403, 404) and not every_suite(context.root, ()):
            return []
        raise
    us = Provenance.of(context.root, os.environ) if listed else Provenance(context.root)
    ours = our_rules(listed, us)
    suites = every_suite(context.root, ours)
    checks = []
    for identity in sorted({*suites, *(rule.id for rule in ours)}):
        suite, rule = suites.get(identity), context.project().rules.get(identity)
        if rule:
            checks.append(check_rule(context, rule, suite, us, judges))
        elif suite:
            checks.append(_check_absent(context, suite, identity))
    return checks


def _check_absent(context: Context, suite: SuiteSpec, identity: str) -> RuleCheck:
    if was_deployed(context.project(), identity):
        reason = "it was deleted, or `deploy` was cut short; if it is not wanted, `--remove` it"
        return RuleCheck(suite.name, identity, RuleState.MISSING, (reason,))
    if is_prod(context.config, context.environment) and not made_for(context.project(), identity):
        reason = "it was never deployed, so the agent's traffic is not graded"
        return RuleCheck(suite.name, identity, RuleState.MISSING, (reason,))
    reason = "this project grades no traffic with the suite"
    return RuleCheck(suite.name, identity, RuleState.UNDEPLOYED, (reason,))


def check_rule(
    context: Context, rule: Rule, suite: SuiteSpec | None, us: Provenance, judges: Judges
) -> RuleCheck:
    """Check one rule. Without its suite, only the lockfile can say what it should be."""
    name = suite.name if suite else rule.display_name
    if suite and (owner := other_owner(rule, us)):
        return RuleCheck(name, rule.id, RuleState.EDITED, (f"it belongs to {owner}",))
    if reason := why_stopped(rule):
        return RuleCheck(name, rule.id, RuleState.DISABLED, (reason,))
    evaluation = context.project().evals.get_eval(rule.eval_id) if rule.eval_id else None
    unlike = (
        _unlike_suite(context, rule, evaluation, suite)
        if suite
        else _unlike_lock(context, evaluation)
    )
    mark = RuleMark.on(rule)
    if not (mark and mark.fits(rule) and evaluation):
        return RuleCheck(
            name, rule.id, RuleState.EDITED, unlike or ("it is not as it was deployed",)
        )
    what = f"the rule `{rule.id}`"
    marked = map(mark.judge, judges_in(evaluation, context.lock))
    swaps = (judges.swap_since(each, what) for each in marked)
    if swapped := tuple(filter(None, swaps)):
        return RuleCheck(name, rule.id, RuleState.STALE, swapped + unlike)
    if unlike:
        return RuleCheck(name, rule.id, RuleState.BEHIND, unlike)
    return RuleCheck(name, rule.id, RuleState.SOUND if suite else RuleState.ORPHAN)


def judge_for(context: Context, evaluation: Json | None) -> str | None:
    """Return the environment's judge, or else the eval's: a job that only reads may set none."""
    return context.judge_name or judge_sent_with(evaluation or {})


def _unlike_suite(
    context: Context, rule: Rule, evaluation: Json | None, suite: SuiteSpec
) -> tuple[str, ...]:
    try:
        evaluators = offline_evaluators(context.root, suite, context.lock)
        wanted = desired(suite, evaluators, judge_for(context, evaluation))
    except InputError as error:
        return tuple(f"the suite cannot be deployed: {each.message}" for each in error.diagnostics)
    return tuple(differences(rule, evaluation, wanted))


def _unlike_lock(context: Context, evaluation: Json | None) -> tuple[str, ...]:
    pinned = {name: pin.version for name, pin in context.lock.pins.items()}
    return tuple(
        f"`{name}`: {evaluator}@{version or 'newest'} is not what the lockfile pins"
        for name, (evaluator, version) in versions_of(evaluation or {}).items()
        if pinned.get(evaluator) != version
    )
