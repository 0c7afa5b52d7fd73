"""Red teaming as a source: Foundry writes the attacks from a taxonomy, and asks the agent."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from evalreg.datasets.block import Answer, Block
from evalreg.definition import Json, digest_of
from evalreg.reply.messages import text_of
from evalreg.results.entries import as_object, as_objects
from evalreg.results.result import GradedBlock, errored
from evalreg.run.sources.attacks import GradedAttack, read_attack, worst_of
from evalreg.run.sources.base import ServiceRows
from evalreg.store.summary import Attack, RedTeamSummary, Summary
from evalreg.suite.binding import Binding
from evalreg.suite.gate_rules import MEDIUM, parse_gate
from evalreg.suite.payloads import Payloads, file_source, scenario_eval
from evalreg.text import count
from evalreg.verdict.measures import RED_TEAM, gives_severity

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

    def payloads(self, binding: Binding) -> Payloads:
        return Payloads(
            scenario_eval(binding, "red_team"), needs="its taxonomy must be created first"
        )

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

    def describe(self, summary: Summary) -> Summary:
        measure, criteria = summary.criteria[RED_TEAM], self._binding.criteria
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
        figures = RedTeamSummary(
            None if measure.pass_rate is None else 1 - measure.pass_rate,
            measure.max if has_severity else None,
            by_category,
            by_technique,
            sorted(self._findings, key=lambda each: (each.category, each.technique)),
            measure.gate,
            measure.errored,
        )
        return replace(summary, dataset={}, problems=problems, red_team=figures)


def _said(messages: object, role: str) -> str:
    own = (each for each in as_objects(messages) if each.get("role") == role)
    return "\n\n".join(filter(None, (text_of(each.get("content")) for each in own)))


def _pascal_case(strategy: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in strategy.split("_"))
