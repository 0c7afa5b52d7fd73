"""What `deploy` would do: the project's rules, held against the suites and the lockfile."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from evalreg.catalog.judges import Judges
from evalreg.catalog.stamp import Provenance
from evalreg.context import Context
from evalreg.deploy.desired import (
    DesiredRule,
    SuiteOrPath,
    by_rule,
    desired,
    every_suite,
    file_of,
    monitoring_suite,
)
from evalreg.deploy.differences import differences, settings_of, versions_in, why_stopped
from evalreg.deploy.mark import RuleMark, other_owner, repository_of
from evalreg.deploy.rule_evals import judges_in, was_deployed
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import suggest
from evalreg.foundry.rule import RESPONSES, Rule
from evalreg.run.evaluators import published_evaluators, working_evaluators
from evalreg.run.remote.creating import is_same_eval
from evalreg.run.sources.traffic import rule_id
from evalreg.run.suites import load_suite
from evalreg.suite.listing import SUITES
from evalreg.suite.spec import SuiteSpec
from evalreg.suite.trace_forms import refuse_blind_criteria

#: A job with no credentials may well have no judge set.
_ANY_JUDGE = "JUDGE"


class RuleAction(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    REMOVE = "remove"
    UNCHANGED = "unchanged"
    #: The suite can be deployed, as far as is known without the project.
    VALID = "valid"
    #: The rule's id is taken by a rule that is not ours.
    CONFLICT = "conflict"
    #: The rule is ours, and its suite has gone.
    ORPHAN = "orphan"


@dataclass(frozen=True)
class RuleStep:
    """What happens to one suite's rule, and the `changes` or reasons that go with it."""

    suite: str
    rule: str
    action: RuleAction
    changes: tuple[str, ...] = ()
    #: None until the step is carried out, if it needs another eval than the rule has.
    eval_id: str | None = None
    wanted: DesiredRule | None = field(default=None, repr=False, compare=False)

    @property
    def writes(self) -> bool:
        return self.action in (RuleAction.CREATE, RuleAction.UPDATE, RuleAction.REMOVE)

    def to_dict(self) -> Json:
        names = {"suite": self.suite, "rule": self.rule, "eval_id": self.eval_id}
        return names | {"action": self.action.value, "changes": list(self.changes)}


@dataclass(frozen=True)
class Deployment:
    """The steps of `deploy`, and whether they were `applied` or only planned."""

    steps: tuple[RuleStep, ...]
    applied: bool = False

    @property
    def ok(self) -> bool:
        """Whether the project's rules now equal the suites. An orphan is only reported."""
        has_conflict = any(step.action is RuleAction.CONFLICT for step in self.steps)
        return not has_conflict and (self.applied or not any(step.writes for step in self.steps))

    def to_dict(self) -> Json:
        rules = [step.to_dict() for step in self.steps]
        return {"ok": self.ok, "applied": self.applied, "rules": rules}


class Planner:
    """Reads the project, and writes nothing. With `take_over`, any rule of a suite's id is ours."""

    def __init__(self, context: Context, us: Provenance, *, take_over: bool, check: bool) -> None:
        self._context, self._us, self._take_over = context, us, take_over
        self._project = context.project()
        self.judges, self._check = Judges(context), check
        self._ours = our_rules(self._project.rules.list(), us)

    def deployment(self, given: Sequence[SuiteOrPath]) -> list[RuleStep]:
        """Plan the named suites, or else all. Raises `EvalregError` if any cannot be deployed."""
        root = self._context.root
        known = every_suite(root, self._ours)
        chosen = by_rule([monitoring_suite(root, each) for each in given]) or known
        known = by_rule([*known.values(), *chosen.values()])
        orphans = [_orphan(rule) for rule in self._ours if rule.id not in known]
        if not chosen and not orphans:
            hint = f"add `[monitor]` to a suite in {SUITES}/, or name the suite's file"
            raise EvalregError("there is no suite to deploy", hint)
        return [*map(self._step, chosen.values()), *orphans]

    def removal(self, given: Sequence[SuiteOrPath]) -> list[RuleStep]:
        """Plan to remove the rules of suites, each given as a file or by its name."""
        if not given:
            raise EvalregError("`--remove` needs a suite", "give its file, or its name")
        return [self._removal_step(*each) for each in dict.fromkeys(map(self._rule_meant, given))]

    def _step(self, suite: SuiteSpec) -> RuleStep:
        context = self._context
        evaluators = published_evaluators(context, suite, context.lock)
        wanted = desired(suite, evaluators, context.judge_name)
        refuse_blind_criteria(wanted.binding)
        self._check_agent(suite)
        # A listing can lack fields that a direct read has.
        rule = self._project.rules.get(wanted.rule.id)
        if rule is None:
            return RuleStep(
                suite.name, wanted.rule.id, RuleAction.CREATE, _contents(wanted), None, wanted
            )
        owner = other_owner(rule, self._us)
        if owner and not self._take_over:
            return _conflict(suite.name, rule, owner)
        evaluation = self._project.evals.get_eval(rule.eval_id) if rule.eval_id else None
        changes = [*filter(None, [why_stopped(rule)]), *differences(rule, evaluation, wanted)]
        changes += self._judge_changes(rule, wanted)
        if owner:
            changes.append(f"it is taken over from {owner}")
        elif rule.is_provisioning:
            changes.append("an earlier write is still being provisioned")
        elif not changes and not self._is_marked_right(rule, suite):
            changes.append("its description is out of date")
        if changes:
            keeps_eval = evaluation and not owner and is_same_eval(evaluation, wanted.evaluation)
            eval_id = rule.eval_id if keeps_eval else None
            return RuleStep(suite.name, rule.id, RuleAction.UPDATE, tuple(changes), eval_id, wanted)
        return RuleStep(suite.name, rule.id, RuleAction.UNCHANGED, eval_id=rule.eval_id)

    def _judge_changes(self, rule: Rule, wanted: DesiredRule) -> Iterator[str]:
        """Yield each model that the rule's mark should record, and does not."""
        if mark := RuleMark.on(rule):
            for earlier in map(mark.judge, judges_in(wanted.evaluation, self._context.lock)):
                now = self.judges.now(earlier.name, earlier.models[:1])
                # A rule that names no model is no drift, but writing it is the chance to add one.
                if now.models and not earlier.models and not self._check:
                    yield f"the model of its judge is recorded: {now}"
                elif change := now.change_from(earlier):
                    yield change

    def _is_marked_right(self, rule: Rule, suite: SuiteSpec) -> bool:
        mark = RuleMark.on(rule)
        assert mark is not None
        expected = file_of(suite, self._context.root), repository_of(self._us)
        return mark.fits(rule) and (mark.file, mark.repository) == expected

    def _check_agent(self, suite: SuiteSpec) -> None:
        """Refuse a rule that could never grade anything, before any rule is written."""
        assert suite.monitor is not None
        name, agent = suite.monitor.agent, self._project.agents.get(suite.monitor.agent)
        if suite.monitor.source != RESPONSES:
            if agent is None:
                self._context.listener.note(
                    f"warning: the project has no agent `{name}`; the rule will grade only traces"
                    " that an agent elsewhere sends under that name"
                )
        elif agent is None:
            hint = 'check the name; for an agent that runs elsewhere, use `source = "traces"`'
            message = f"the project has no agent `{name}`"
            suite.refuse([Problem("E562", message, hint, ("monitor", "agent"))])
        elif agent.kind != "prompt":
            message = (
                f"`{name}` is an agent of the kind `{agent.kind}`, and a rule can read only a"
                " prompt agent's responses"
            )
            suite.refuse(
                [Problem("E562", message, 'use `source = "traces"`', ("monitor", "source"))]
            )

    def _rule_meant(self, given: SuiteOrPath) -> tuple[str, str]:
        """Return a suite's name and its rule's id. One that has gone is known by its rule."""
        root = self._context.root
        if isinstance(given, SuiteSpec) or (root / given).is_file() or Path(given).is_file():
            name = load_suite(root, given).name
            return name, rule_id(name)
        word, suites = os.fspath(given), every_suite(root, self._ours)
        known = {suite.name: (suite.name, identity) for identity, suite in suites.items()}
        for rule in self._ours:
            mark = RuleMark.on(rule)
            words = [rule.id, rule.display_name, *([mark.file] if mark and mark.file else [])]
            known = dict.fromkeys(words, (rule.display_name, rule.id)) | known
        if word in known:
            return known[word]
        if self._take_over and self._project.rules.get(rule_id(word)):
            return word, rule_id(word)
        hint = suggest(word, known) if known else "this repository has no rule in the project"
        raise EvalregError(f"there is no suite or rule of ours called `{word}`", hint)

    def _removal_step(self, name: str, identity: str) -> RuleStep:
        if (rule := self._project.rules.get(identity)) is None:
            if was_deployed(self._project, identity):
                reason = "its rule is gone already, and is recorded as removed"
                return RuleStep(name, identity, RuleAction.REMOVE, (reason,))
            return RuleStep(name, identity, RuleAction.UNCHANGED, ("it has no rule",))
        if (owner := other_owner(rule, self._us)) and not self._take_over:
            return _conflict(name, rule, owner)
        return RuleStep(name, rule.id, RuleAction.REMOVE, eval_id=rule.eval_id)


def offline_steps(context: Context, given: Sequence[SuiteOrPath]) -> list[RuleStep]:
    """Check the suites with each evaluator's folder, or else its pin, and make no request."""
    chosen = [monitoring_suite(context.root, each) for each in given]
    known = by_rule([*every_suite(context.root, ()).values(), *chosen])
    steps = []
    for suite in chosen or known.values():
        evaluators = working_evaluators(context, suite, offline=True)
        wanted = desired(suite, evaluators, context.judge_name or _ANY_JUDGE)
        refuse_blind_criteria(wanted.binding)
        steps.append(RuleStep(suite.name, wanted.rule.id, RuleAction.VALID))
    return steps


def our_rules(rules: Sequence[Rule], us: Provenance) -> list[Rule]:
    """Return the rules that this repository has deployed."""
    return [rule for rule in rules if (mark := RuleMark.on(rule)) and mark.is_surely_ours(us)]


def _contents(wanted: DesiredRule) -> tuple[str, ...]:
    settings = settings_of(wanted.rule)
    given = (
        f"{key}: {value}" for key, value in settings.items() if value != "none" and key != "name"
    )
    pins = (f"`{name}`: {pin}" for name, pin in versions_in(wanted.evaluation).items())
    return (*given, *pins)


def _conflict(suite: str, rule: Rule, owner: str) -> RuleStep:
    reasons = (f"the rule belongs to {owner}", "rename the suite, or use `--take-over`")
    return RuleStep(suite, rule.id, RuleAction.CONFLICT, reasons, rule.eval_id)


def _orphan(rule: Rule) -> RuleStep:
    advice = f"remove it with `evalreg deploy --remove {rule.id}`"
    return RuleStep(
        rule.display_name, rule.id, RuleAction.ORPHAN, ("its suite has gone", advice), rule.eval_id
    )
