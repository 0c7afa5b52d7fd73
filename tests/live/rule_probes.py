"""What evalreg assumes of evaluation rules, tried on a project.

Without an agent, the rule names one that does not exist, and so it grades nothing.
"""

import json
from dataclasses import dataclass

from evalreg.foundry.wire import encode
from evalreg.run.sources.traffic import rule_id
from live.points import Point, seconds_until
from support.repository import flat

GRADE = """
    def grade(sample, item):
        return 0.75 * (isinstance(item["response"], str) and item["response"] != "")
"""
#: Above that score. The suites lower it, so only a call that sends no threshold fails.
SETTINGS = "bundle = 2\nthreshold = 0.9"


@dataclass
class RuleProbes:
    """`probes` is the live check that these belong to. `agent` names a prompt agent to call once."""

    probes: object
    agent: str | None

    @property
    def name(self):
        return f"{self.probes.name}_rule"

    def suite(self, settings, threshold=0.5):
        monitor = f'[monitor]\nagent = "{self.agent or self.name}"\n{settings}'
        criterion = f"[criteria.{self.name}]\nthreshold = {threshold}"
        return self.probes.repo.write(
            "live.toml", f'name = "{self.name}"\n{monitor}\n{criterion}\n'
        )

    def deployed(self, settings, threshold=0.5):
        """Deploy, which reads the rule back, and return its step."""
        return self.probes.workspace.deploy(self.suite(settings, threshold)).steps[0]

    def scheduling(self):
        workspace = self.probes.workspace
        self.probes.repo.evaluator(self.name, GRADE, flat(response="string"), SETTINGS)
        self.probes.made.add((self.name, "1"))
        workspace.publish(self.name)
        first = self.deployed('every = "2d"')
        again = self.deployed('every = "2d"')
        yield Point("a rule reads back as it was put, with its mark", again.action == "unchanged")
        second = self.deployed('cron = "0 0 * * 1"', threshold=0.6)
        changed = second.eval_id != first.eval_id
        yield Point("a put can change a rule's schedule and its eval", changed)
        lookback = self.probes.project.rules.get(second.rule).lookback_hours
        yield Point("a cron rule keeps its look-back", lookback == 24 * 7, f"{lookback} hours")
        listed = {rule.id: rule for rule in self.probes.project.rules.list()}
        has_mark = second.rule in listed and "evalreg" in listed[second.rule].description
        yield Point("a listing holds a rule's description", has_mark)

    def grading(self):
        if self.agent is None:
            yield Point("code evaluators in rules", None, "not tried; set EVALREG_LIVE_AGENT")
            return
        workspace, project = self.probes.workspace, self.probes.project
        step = self.deployed('source = "responses"\nmax_rows = 5')
        yield Point(
            "a put can turn a scheduled rule into a continuous one", step.action == "update"
        )
        body = {
            "input": "Say hello.",
            "agent_reference": {"type": "agent_reference", "name": self.agent},
        }
        project._clients.call_openai("POST", "/responses", encode(body))
        seconds_until(lambda: next(project.evals.list_runs(step.eval_id), None))
        summary = workspace.monitor("live.toml", since="1h", timeout=300)
        seen = "; ".join(summary.problems)
        yield Point("a code evaluator runs in a rule, and sees the answer", summary.passed, seen)
        traces = workspace.run("live.toml", since="1d", limit=3)
        seen = "; ".join(traces.problems) or _first_result(traces.folder)
        yield Point("a code evaluator on this agent's traces", None, seen)
        yield Point("the rows of this agent's traces", None, self._trace_rows())

    def _trace_rows(self):
        """Return each row's trace, agent and form in the service's order, with none of its text."""
        evals = self.probes.project.evals
        newest = self.probes.evaluations()[0]["id"]
        items = evals.output_items(newest, next(evals.list_runs(newest))["id"])
        return "; ".join(
            f"{str(row.get('trace_id'))[:6]} {row.get('agent_id')}"
            f" {type(row.get('response')).__name__} with {len(row.get('tool_calls') or ())} calls"
            for row in (item["datasource_item"] for item in items)
        )

    def clean_up(self):
        if self.probes.project.rules.get(rule_id(self.name)):
            self.probes.workspace.deploy("live.toml", remove=True)


def _first_result(folder):
    with (folder / "results.jsonl").open(encoding="utf-8") as file:
        (result,) = json.loads(file.readline())["results"].values()
    return result["error"] or f"scored {result['score']:g}"
