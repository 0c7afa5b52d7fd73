"""A published evaluator, and a suite that has it grade the traffic of the agent `support`."""

from dataclasses import dataclass

import pytest

from support.repository import Repository

SUITE = "suites/live.toml"
RULE = "evalreg-live"
HOUR = 3600
RESPONSES = 'source = "responses"'


@dataclass
class Live:
    repo: Repository

    def suite(self, monitor="", criteria="[criteria.polite]", top="", file=SUITE):
        return self.repo.write(
            file, f'{top}\n[monitor]\nagent = "support"\n{monitor}\n{criteria}\n'
        )

    def publish(self, word="please", name="polite", settings=""):
        """Publish an evaluator that passes the answers that hold `word`."""
        code = f"def grade(sample, item):\n    return float({word!r} in item['response'])\n"
        self.repo.evaluator(name, code, settings=f"bundle = 2\n{settings}")
        self.repo.run("publish")

    def deploy(self, *arguments, status=0):
        """Return what happens to each rule."""
        rules = self.repo.run("deploy", *arguments, "--json", status=status).json["rules"]
        return [each["action"] for each in rules]

    def refusal(self, *arguments):
        return self.repo.run(*arguments, status=2).stderr


@pytest.fixture
def live(repo, ask):
    made = Live(repo)
    made.publish()
    made.suite()
    return made
