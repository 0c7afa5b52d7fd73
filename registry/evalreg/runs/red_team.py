"""A red-team run: Foundry writes the attacks from a taxonomy, and grades the agent's replies."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from evalreg.definition import Definition, Json, digest_of
from evalreg.runs.attacks import record_attacks
from evalreg.runs.local import Machine
from evalreg.runs.polling import run_fault, wait_for
from evalreg.runs.submission import Submitter
from evalreg.runs.ticket import Ticket
from evalreg.suites.binding import Binding
from evalreg.suites.payloads import eval_payload, file_source
from evalreg.suites.results import total_of
from evalreg.suites.run_folder import RunFolder
from evalreg.suites.summary import Summary

if TYPE_CHECKING:
    from evalreg.foundry.project import Project

DEFAULT_TURNS = 5


class RedTeamRun:
    def __init__(
        self,
        project: Project,
        ticket: Ticket,
        binding: Binding,
        folder: RunFolder,
        machine: Machine,
    ) -> None:
        self._project, self._folder, self._listener = project, folder, machine.listener
        self._submitter = Submitter(project, ticket, folder, machine.listener)
        self._binding = binding

    def submit(self) -> None:
        self._part = self._submitter.run(
            "red team", self._binding, eval_payload(self._binding), self._payload
        )

    def finish(self, definitions: Mapping[str, Definition], deadline: float) -> Summary:
        """Wait for the run, and return the figures with no verdict yet."""
        part = self._part
        run = wait_for(self._project, part, None, deadline, self._listener)
        items = self._project.evals.output_items(part.eval_id, str(part.run_id))
        summary = record_attacks(self._binding, items, total_of(run), self._folder)
        fault = run_fault(run)
        return replace(summary, problems=[fault]) if fault else summary

    def _payload(self) -> Json:
        suite = self._binding.suite
        assert suite.red_team is not None
        assert suite.target is not None
        target = suite.target.payload()
        wanted = {
            "type": "agent",
            "target": target,
            "riskCategories": suite.red_team["risk_categories"],
        }
        # A PUT replaces a taxonomy, so ours is named by its content and never after the agent.
        name = "evalreg-" + digest_of(wanted).removeprefix("sha256:")[:16]
        body = {"description": f"Red teaming of {suite.target.agent}", "taxonomyInput": wanted}
        taxonomy = self._project.evals.create_taxonomy(name, body)
        generation = {
            "type": "red_team_taxonomy",
            "attack_strategies": list(
                dict.fromkeys(map(_pascal_case, suite.red_team["attack_strategies"]))
            ),
            "num_turns": suite.red_team.get("turns", DEFAULT_TURNS),
            "source": file_source(taxonomy["id"]),
        }
        source = {
            "type": "azure_ai_red_team",
            "item_generation_params": generation,
            "target": target,
        }
        return {"name": suite.name, "data_source": source}


def _pascal_case(strategy: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in strategy.split("_"))
