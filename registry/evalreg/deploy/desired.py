"""Finding the suites that have `[monitor]`, and the eval and the rule that each one asks for."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalreg.deploy.mark import RuleMark
from evalreg.deploy.rule_evals import RULE_KEY
from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.foundry.rule import Rule
from evalreg.run.remote.creating import keyed_eval
from evalreg.run.sources.traffic import TrafficRows, rule_id
from evalreg.run.suites import load_suite
from evalreg.suite.binding import Binding
from evalreg.suite.evaluator import Evaluators
from evalreg.suite.listing import load_monitoring_suites
from evalreg.suite.payloads import scenario_eval
from evalreg.suite.spec import SuiteSpec
from evalreg.suite.traffic import bind_traffic

SuiteOrPath = str | os.PathLike[str] | SuiteSpec


@dataclass(frozen=True)
class DesiredRule:
    """What a suite and the lockfile ask for. The `rule` names no eval yet."""

    binding: Binding
    #: The arguments of `evals.create`.
    evaluation: Json
    rule: Rule

    @property
    def suite(self) -> SuiteSpec:
        return self.binding.suite


def desired(suite: SuiteSpec, evaluators: Evaluators, judge: str | None) -> DesiredRule:
    """Return the suite's rule. Raises `InputError` for anything in it that cannot work in one."""
    binding = bind_traffic(suite, evaluators, judge)
    rule = TrafficRows(binding).rule(None)
    evaluation = scenario_eval(binding, rule.source)
    return DesiredRule(binding, keyed_eval(binding, evaluation, {RULE_KEY: rule.id}), rule)


def monitoring_suite(root: Path, given: SuiteOrPath) -> SuiteSpec:
    """Return a suite that the user names. Raises `EvalregError` unless it has `[monitor]`."""
    suite = load_suite(root, given)
    if suite.monitor is None:
        hint = 'add `[monitor] agent = "…"` in place of its dataset and target'
        raise EvalregError(f"{display(suite.document.path)} has no `[monitor]`", hint)
    return suite


def every_suite(root: Path, rules: Iterable[Rule]) -> dict[str, SuiteSpec]:
    """Return the suites with `[monitor]` in `suites/`, and those that `rules` were made from."""
    marked = (mark.file for mark in map(RuleMark.on, rules) if mark and mark.file)
    named = (root / file for file in marked if file.isprintable() and file.endswith(".toml"))
    # A mark comes from the project, so it may lead only to a TOML file of this repository.
    files = (path for path in map(Path.resolve, named) if path.is_relative_to(root))
    return by_rule(load_monitoring_suites(root, filter(Path.is_file, files)))


def by_rule(suites: Sequence[SuiteSpec]) -> dict[str, SuiteSpec]:
    """Return the suites by their rules' ids. Refuses two that would share one rule."""
    found: dict[str, SuiteSpec] = {}
    for suite in suites:
        first = found.setdefault(rule_id(suite.name), suite).document.path
        if first.resolve() != suite.document.path.resolve():
            files = f"{display(first)} and {display(suite.document.path)}"
            raise EvalregError(f"{files} are both named `{suite.name}`", "give each its own `name`")
    return found


def file_of(suite: SuiteSpec, root: Path) -> str | None:
    """Return the suite's file as a mark records it."""
    path = suite.document.path.resolve()
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else None
