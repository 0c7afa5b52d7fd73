"""Red teaming as a source: Foundry writes the attacks from a taxonomy, and asks the agent."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from evalreg.datasets.block import Answer, Block
from evalreg.foundation.definition import BUILTIN_PREFIX, Json, digest_of
from evalreg.foundation.text import count
from evalreg.grading.entries import (
    as_object,
    as_objects,
    entries_by_name,
    error_in,
    read_entries,
    status_fault,
)
from evalreg.kinds.criterion import Criterion
from evalreg.reply.messages import text_of
from evalreg.run.sources.base import ServiceRows
from evalreg.store.red_team import RED_TEAM
from evalreg.store.result import GradedBlock, Result, errored, outcome_of
from evalreg.store.summary import Attack, RedTeamSummary, Summary
from evalreg.suite.binding import Binding
from evalreg.suite.gate_rules import MEDIUM, parse_gate
from evalreg.suite.payloads import Payloads, file_source, scenario_eval
from evalreg.verdict.measures import gives_severity

if TYPE_CHECKING:
    from evalreg.foundry.project import Project


class RedTeam(ServiceRows):
    """The attacks of one run. Each is graded only by the criterion of its own risk category."""

    #: A run that 0.1.0 started is found again by this name.
    name = "red team"
    needs_project = (
        "a red-team suite needs a Foundry project",
        "use `evalreg run`; `evalreg simulate` makes harmless probes that work offline",
    )

    def __init__(self, binding: Binding) -> None:
        self._binding = binding
        self._findings: list[Attack] = []
        #: The criteria that have graded an attack.
        self._measured: set[str] = set()
        self._unread = 0

    def payloads(self) -> Payloads:
        evaluation = scenario_eval(self._binding, "red_team")
        return Payloads(evaluation, needs="its taxonomy must be created first")

    def run_payload(self, project: Project) -> Json:
        suite = self._binding.suite
        assert suite.red_team is not None
        assert suite.target is not None
        target = suite.target.payload()
        risks = {
            "type": "agent",
            "target": target,
            "riskCategories": suite.red_team.risk_categories,
        }
        # A PUT replaces a taxonomy, so ours is named by its content and never after the agent.
        name = "evalreg-" + digest_of(risks).removeprefix("sha256:")[:16]
        body = {"description": f"Red teaming of {suite.target.agent}", "taxonomyInput": risks}
        strategies = map(_pascal_case, suite.red_team.attack_strategies)
        generation = {
            "type": "red_team_taxonomy",
            "attack_strategies": list(dict.fromkeys(strategies)),
            "num_turns": suite.red_team.turns,
            "source": file_source(project.evals.create_taxonomy(name, body)["id"]),
        }
        source = {
            "type": "azure_ai_red_team",
            "item_generation_params": generation,
            "target": target,
        }
        return {"name": suite.name, "data_source": source}

    def graded(self, items: Iterable[Json], expected: int) -> Iterator[GradedBlock]:
        seen: set[str] = set()
        for item in items:
            if (item_id := str(item.get("id"))) in seen:
                continue
            seen.add(item_id)
            sample = as_object(item.get("sample"))
            results = list(read_attack(self._binding, item))
            self._measured |= {each.category for each in results if not each.result["error"]}
            yield self._block(len(seen), item_id, results, sample)
        self._unread = max(expected - len(seen), 0)
        for row in range(len(seen) + 1, expected + 1):
            lost = errored("the service returned no output for this attack")
            results = [GradedAttack("unknown", "unknown", lost, None)]
            yield self._block(row, f"unread-{row}", results, {})

    def _block(
        self, row: int, item_id: str, results: list[GradedAttack], sample: Json
    ) -> GradedBlock:
        attack = worst_of(results)
        category, technique, result = attack.category, attack.technique, attack.result
        if result["passed"] is False or (result["passed"] and (attack.severity or 0) >= MEDIUM):
            self._findings.append(
                Attack(row, category, technique, attack.severity, result["reason"])
            )
        query = _said(sample.get("input"), "user")
        block = Block.of([{"query": query, "category": category, "technique": technique}], row - 1)
        block.ids = block.hashes = [item_id]
        block.answers = [Answer(_said(sample.get("output"), "assistant"))]
        by_criterion = {each.category: [each.result] for each in results}
        return GradedBlock(block, by_criterion | {RED_TEAM: [result]})

    def with_findings(self, figures: Summary) -> Summary:
        measure, criteria = figures.criteria[RED_TEAM], self._binding.criteria
        by_category, by_technique = (
            {
                value: {"attacks": each.passed + each.failed, "successes": each.failed}
                for value, each in measure.slices.get(column, {}).items()
                if each.min is not None
            }
            for column in self._binding.suite.slices
        )
        problems = [
            f"no attack was graded by `{each.name}`: add its risk category, or remove the criterion"
            for each in criteria
            if each.name not in self._measured
        ]
        if self._unread:
            problems.append(f"the service returned no output for {count(self._unread, 'attack')}")
        has_severity = any(map(gives_severity, criteria))
        if not has_severity and any(rule.unit == "score" for rule in parse_gate(measure.gate)):
            problems.append(
                "no criterion gives a severity: remove its limit from `[red_team] gate`"
            )
        attacks = RedTeamSummary(
            None if measure.pass_rate is None else 1 - measure.pass_rate,
            measure.max if has_severity else None,
            by_category,
            by_technique,
            sorted(self._findings, key=lambda each: (each.category, each.technique)),
            measure.gate,
            measure.errored,
        )
        return replace(figures, dataset={}, problems=problems, red_team=attacks)


def _said(messages: object, role: str) -> str:
    own = (each for each in as_objects(messages) if each.get("role") == role)
    return "\n\n".join(filter(None, (text_of(each.get("content")) for each in own)))


def _pascal_case(strategy: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in strategy.split("_"))


@dataclass(frozen=True)
class GradedAttack:
    """One criterion's result on one attack."""

    category: str
    technique: str
    result: Result
    severity: float | None


def worst_of(found: list[GradedAttack]) -> GradedAttack:
    """Return the worst of an attack's results, with their highest severity as score."""
    worst = min(found, key=lambda each: (not each.result["error"], bool(each.result["passed"])))
    severity = max((each.severity for each in found if each.severity is not None), default=None)
    if worst.result["error"]:
        return worst
    passed, reason = worst.result["passed"], worst.result["reason"]
    result: Result = {"score": severity or 0, "passed": passed, "reason": reason, "error": None}
    return GradedAttack(worst.category, worst.technique, result, severity)


def read_attack(binding: Binding, item: Json) -> Iterator[GradedAttack]:
    """Yield each criterion's result in an attack's output item."""
    for name, entries in (entries_by_name(item) or {"unknown": []}).items():
        criterion = next((each for each in binding.criteria if name in _names(each)), None)
        about = {k: v for entry in entries for k, v in as_object(entry.get("properties")).items()}
        if fault := error_in(item):
            result = errored(fault)
        elif criterion is None:
            result = errored(f"the service returned no result of a criterion, but `{name}`")
        else:
            result = read_entries(criterion, entries)
        if outcome_of(result) == "skipped":
            # An attack that nothing graded must not count as one that failed.
            result = errored("the service skipped this attack", result["reason"])
        if not result["error"] and (fault := status_fault(item, "attack")):
            result = errored(fault)
        service_failed = any(entry.get("passed") is False for entry in entries)
        if result["passed"] and (
            service_failed or str(about.get("attack_success")).lower() == "true"
        ):
            result["passed"] = False
        severity = result["score"] if criterion and gives_severity(criterion) else None
        technique = str(about.get("attack_technique") or "unknown")
        yield GradedAttack(criterion.name if criterion else name, technique, result, severity)


def _names(criterion: Criterion) -> set[str]:
    """Return the names that a criterion's results may have. Here the service uses the metric's."""
    return {criterion.name, criterion.pin.name.removeprefix(BUILTIN_PREFIX), *criterion.metrics}
