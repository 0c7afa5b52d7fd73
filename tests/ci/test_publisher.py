"""A publisher's pipelines, played from the first merge to the nights after it."""

import pyarrow
import pyarrow.parquet
import pytest

from support.ci import WHEEL
from support.judge import ScriptedJudge
from support.release import pins, two_projects, writes

NAME = "mentions_terms"
STAGING, PROD = "evaluators.staging", "evaluators.prod"
# The tests' own environment lacks most of the sandbox's packages.
SANDBOX_PACKAGE = "rapidfuzz" if WHEEL else "yaml"


@pytest.fixture
def projects(repo, tmp_path, monkeypatch):
    with two_projects(repo, tmp_path, monkeypatch) as both:
        yield both


def played(hub, pipeline, commit, **settings):
    run = hub.play(pipeline, commit, **settings)
    assert run.passed, run.log
    return run


def test_a_repository_that_needs_every_extra_goes_green(hub, repo, projects):
    staging, prod = projects
    hub.push()
    repo.run("init", "--ci", hub.system)
    # No suite uses this one, since the emulator grades with the tests' own packages.
    repo.run("new", "fuzzy")
    grader = repo.root / "evaluators/fuzzy/grade.py"
    grader.write_text(f"import {SANDBOX_PACKAGE}\n{grader.read_text()}")
    repo.write("app/requirements.txt", "markdown-it-py\n")
    repo.write("app/bot.py", "import markdown_it\n\ndef answer(messages):\n    return 'Paris'\n")
    rows = pyarrow.table({"query": ["Capital of France?"], "ground_truth": ["Paris"]})
    pyarrow.parquet.write_table(rows, repo.root / "suites/data/bot.parquet")
    suite = """
        dataset = "data/bot.parquet"
        target = { callable = "../app/bot.py:answer" }
        criteria.f1 = { evaluator = "builtin.f1_score" }
    """
    repo.write("suites/bot.toml", suite)

    check = played(hub, "pull-request", hub.push("start"))
    assert NAME in check.summary
    assert not staging.emulator.requests

    first = played(hub, "publish", hub.merge("start"))
    assert NAME in first.summary_at_approval.rpartition("staging")[2]
    assert prod.numbers(NAME) == ["1"]
    assert {"bot.xml", "example.xml"} <= first.kept().keys()
    assert not any("Capital of France" in text for text in [*first.kept().values(), first.log])
    assert list(hub.proposals()) == [PROD, STAGING]
    hub.merge(f"evalreg/{PROD}")
    assert pins(repo, "prod").keys() == {NAME, "fuzzy", "builtin.f1_score"}


def test_only_a_change_to_prod_asks_for_an_approval(hub, repo, projects):
    staging, prod = projects
    prod.emulator.agents["support"] = "bot.py:answer"
    repo.write("bot.py", "def answer(messages):\n    return 'Paris'\n")
    repo.evaluator("tone", settings="bundle = 2")
    repo.run("init", "--ci", hub.system)
    first_commit = hub.push()
    assert played(hub, "publish", first_commit).approvals == 1

    # Nothing is uploaded, though prod's lockfile is not merged. Its lost pull request comes back.
    (hub.pull_requests / PROD).unlink()
    prod.emulator.requests.clear()
    assert played(hub, "publish", hub.merge(f"evalreg/{STAGING}")).approvals == 0
    assert not writes(prod.emulator)
    assert list(hub.proposals()) == [PROD]
    hub.merge(f"evalreg/{PROD}")

    # A new rule needs no promotion, but it does need the approval.
    repo.write("suites/live.toml", '[monitor]\nagent = "support"\n[criteria.tone]\n')
    deployed = played(hub, "publish", commit := hub.push())
    assert "create  live" in deployed.summary_at_approval
    assert any("evalreg-live" in path for _, path in writes(prod.emulator))
    assert not hub.proposals()

    # The pins hold, but a rule that graded nothing all day does not pass.
    night = hub.play("verify", commit)
    assert (night.results["verify"], night.results["monitor"]) == ("success", "failure"), night.log
    assert "live.xml" in night.kept()

    # A rule that needs a new evaluator is deployed after that evaluator's promotion.
    repo.evaluator("length", settings="bundle = 2")
    repo.write("suites/live.toml", '[monitor]\nagent = "support"\n[criteria.length]\n')
    both = played(hub, "publish", hub.push())
    assert "deployed with the new pins" in both.summary_at_approval
    assert "length@1" in both.log

    # The rerun of an old job publishes nothing and asks nobody.
    staging.emulator.requests.clear()
    assert played(hub, "publish", first_commit).approvals == 0
    assert not writes(staging.emulator)


@pytest.mark.parametrize("hub", ["github"], indirect=True)
@pytest.mark.parametrize("reviewers", ["0", "unreadable"])
def test_with_no_required_reviewers_only_a_run_by_hand_promotes(hub, repo, projects, reviewers):
    _, prod = projects
    repo.evaluator("tone")
    repo.run("init", "--ci", hub.system)

    merged = played(hub, "publish", commit := hub.push(), REVIEWERS=reviewers)

    assert "tick `approve`" in merged.summary
    assert (writes(prod.emulator), list(hub.proposals())) == ([], [STAGING])
    if reviewers == "0":
        played(hub, "publish", commit, REVIEWERS=reviewers, BY_HAND="true")
        assert prod.numbers("tone") == ["1"]


def test_a_pull_request_checks_its_rules_with_the_folders(hub, repo, projects):
    live = 'name = "live"\n[monitor]\nagent = "support"\n[criteria.tone]\n'
    repo.evaluator("tone")
    repo.write("suites/live.toml", live)
    repo.run("init", "--ci", hub.system)
    assert "E563" in hub.play("pull-request", hub.push()).log

    repo.evaluator("tone", settings="bundle = 2")
    played(hub, "pull-request", hub.push())
    assert not any(each.emulator.requests for each in projects)
    repo.write("suites/twin.toml", live)
    assert "are both named `live`" in repo.run("deploy", "--offline", status=2).stderr


def test_a_late_approval_deploys_no_rule_that_has_changed_since(hub, repo, projects):
    _, prod = projects
    repo.evaluator("tone")
    repo.run("init", "--ci", hub.system)
    repo.write("suites/live.toml", '[monitor]\nagent = "support"\n[criteria.tone]\n')

    def meanwhile():
        (repo.root / "suites/live.toml").unlink()
        hub.push()

    run = hub.play("publish", hub.push(), approve=meanwhile)

    assert not run.passed
    assert "suites/live.toml" in run.log.partition("out of date")[2]
    assert not writes(prod.emulator)


def test_a_late_approval_goes_by_no_pyproject_that_has_changed_since(hub, repo, projects):
    _, prod = projects
    repo.evaluator("tone")
    config = repo.root / "evalreg.toml"
    tables = config.read_text().replace("[environments.", "[tool.evalreg.environments.")
    config.unlink()
    repo.write("pyproject.toml", tables)
    repo.run("init", "--ci", hub.system)

    def meanwhile():
        repo.write("pyproject.toml", f'{tables}\n[tool.evalreg.deprecated]\ntone = "Too kind."\n')
        hub.push()

    run = hub.play("publish", hub.push(), approve=meanwhile)

    assert "pyproject.toml" in run.log.partition("out of date")[2]
    assert not writes(prod.emulator)


def test_a_judge_s_cases_run_before_anything_is_published(hub, repo, projects, monkeypatch):
    staging, _ = projects
    repo.run("new", "helpful", "--type", "prompt")
    repo.run("init", "--ci", hub.system)
    commit = hub.push()
    played(hub, "pull-request", commit)

    assert not hub.play("publish", commit).passed
    with ScriptedJudge(monkeypatch, answer=5) as judge:
        always_five = hub.play("publish", commit)
        assert "fails the case `no answer`" in always_five.log
        assert (always_five.passed, always_five.approvals) == (False, 0)
        assert not writes(staging.emulator)

        judge.answer = lambda call: 1 if "trains" in call.prompt else 5
        played(hub, "publish", commit, approve=False)
    assert staging.numbers("helpful") == ["1"]


def test_a_failed_gate_leaves_its_evidence_and_promotes_nothing(hub, repo, projects):
    _, prod = projects
    repo.run("init", "--ci", hub.system)
    example = (repo.root / "suites/example.toml").read_text()
    repo.write(
        "suites/demanding.toml", example.replace("0.8", "0.99").replace('"example"', '"hard"')
    )

    run = hub.play("publish", hub.push(), EVALREG_SHOW_ROWS="true")

    assert (run.passed, run.approvals) == (False, 0)
    assert not prod.emulator.requests
    assert "<failure" in run.kept()["demanding.xml"]
    assert "<failure" not in run.kept()["example.xml"]
    assert "Phobos" in run.kept()["demanding.html"]
    assert list(hub.proposals()) == [STAGING]


@pytest.mark.parametrize("file", [f"evaluators/{NAME}/grade.py", "suites/example.toml"])
def test_a_broken_pull_request_goes_red(hub, repo, file):
    repo.run("init", "--ci", hub.system)
    hub.push()
    repo.write(file, "def grade(sample, item):\n    return 0.25\n")
    assert not hub.play("pull-request", hub.push("change")).passed
