"""The pipelines of a repository with pins and no evaluators."""

import pytest

from support.ci import Runner
from support.release import Portal, pins, writes
from support.repository import nested

BOT = "def answer(messages):\n    return {!r}\n"
DOWN_AT_FIRST = """
import os

def answer(messages):
    if "DOWN" in os.environ:
        raise ConnectionError
    return "please"
"""
UNRETRIED = """
dataset = "rows.jsonl"
target = { callable = "../bot.py:answer", retries = 0 }
criteria.polite = {}
"""
UPGRADE = "evalreg/evaluators"
LIVE = '[monitor]\nagent = "support"\n[criteria.polite]\n'
EITHER_FORM = nested(response=["string", "array"])


def wants(word):
    return f"def grade(sample, item):\n    return float({word!r} in item['response'])\n"


@pytest.fixture
def portal(hub, repo, emulator):
    """The project of a consumer who has pinned `polite`, accepted a run, and added pipelines."""
    made = Portal(emulator)
    made.create("polite", wants("please"), EITHER_FORM)
    repo.write("bot.py", BOT.format("yes please"))
    repo.write(
        "suites/rows.jsonl", [{"id": "tea", "query": "Tea?"}, {"id": "more", "query": "More?"}]
    )
    suite = """
        dataset = "rows.jsonl"
        target = { callable = "../bot.py:answer" }
        criteria.polite.gate = { max_regression = 0.1 }
    """
    repo.write("suites/gate.toml", suite)
    repo.run("pin", "polite")
    repo.run("score", "suites/gate.toml", status=None)
    repo.run("accept", "latest")
    repo.run("init", "--ci", hub.system)
    return made


def test_a_pull_request_is_held_to_the_accepted_baseline(hub, repo, portal):
    assert (run := hub.play("pull-request", hub.push())).passed, run.log
    assert "gate.xml" in run.kept()

    repo.write("bot.py", BOT.format("no"))
    worse = hub.play("pull-request", hub.push("worse"), EVALREG_SHOW_ROWS="off")
    assert not worse.passed
    assert "max_regression" in worse.summary
    assert "`evalreg accept latest`" in worse.summary
    assert "Tea?" not in worse.log + worse.summary

    (repo.root / "suites/gate.toml").unlink()
    repo.write("evaluators/_lib/left_over.py", "")
    assert not hub.play("pull-request", hub.push("worse")).passed


def test_a_consumer_who_only_monitors_has_its_rules_checked(hub, repo, portal):
    repo.write("suites/gate.toml", 'dataset = "../.evalreg/simulation.jsonl"\n[criteria.polite]\n')
    repo.write("suites/live.toml", LIVE)
    assert (run := hub.play("pull-request", hub.push())).passed, run.log
    assert "suites/gate.toml" in run.summary.partition("leaves out")[2]

    repo.write("suites/live.toml", LIVE.replace("polite", "unpinned"))
    assert not hub.play("pull-request", hub.push()).passed


@pytest.mark.parametrize("hub", ["github"], indirect=True)
def test_suites_with_like_names_keep_their_own_verdicts(hub, repo, portal):
    suite = 'dataset = "{}"\n[criteria.polite]\n'
    repo.write("suites/rude.jsonl", [{"response": "no"}])
    repo.write("suites/kind.jsonl", [{"response": "please"}])
    repo.write("suites/gate/status.toml", suite.format("../rude.jsonl"))
    repo.write("suites/gate.status.toml", suite.format("kind.jsonl"))

    run = hub.play("pull-request", hub.push())

    assert not run.passed
    failed = {name: "<failure" in text for name, text in run.kept().items() if ".xml" in name}
    assert failed == {"gate.xml": False, "gate.status.xml": True, "gate..status.xml": False}


def test_an_upgrade_is_proposed_with_the_verdicts_that_flip(hub, repo, portal):
    commit = hub.push()
    assert (run := hub.play("upgrade", commit)).passed, run.log
    assert not hub.proposals()

    portal.create("polite", wants("thanks"))
    assert (run := hub.play("upgrade", commit)).passed, run.log
    description = hub.proposals()["evaluators"]
    assert "version 2 (was 1)" in description
    assert "| `tea` | `polite` | pass 1 | fail 0 |" in description
    assert "yes please" not in description
    assert "is not renewed" in description

    # What a reviewer adds to the branch outlives next week's run.
    repo.git("fetch")
    repo.git("switch", UPGRADE)
    assert pins(repo) == {"polite": "2"}
    reviewed = hub.push(UPGRADE)
    assert hub.play("upgrade", commit).passed
    assert repo.git("ls-remote", "origin", UPGRADE).startswith(reviewed)


@pytest.mark.parametrize(
    ("hub", "answer", "is_renewed"),
    [
        ("github", "yes please", True),
        ("azure-pipelines", "yes please", True),
        ("github", "yes", False),
    ],
    indirect=["hub"],
)
def test_an_upgrade_renews_the_baseline_only_if_that_hides_no_drop(
    hub, repo, portal, answer, is_renewed
):
    repo.write("bot.py", BOT.format(answer))
    portal.create("polite", wants("yes"))
    assert (run := hub.play("upgrade", hub.push())).passed, run.log

    repo.git("fetch")
    changed = repo.git("diff", "--name-only", "HEAD", f"origin/{UPGRADE}")
    assert ("suites/gate.baseline.jsonl" in changed) is is_renewed
    repo.git("switch", UPGRADE)
    repo.run("score", "suites/gate.toml", status=0 if is_renewed else None)


def test_the_night_finds_a_pin_that_is_gone_and_no_rule_asks_nobody(hub, portal):
    commit = hub.push()
    portal.emulator.requests.clear()
    assert (run := hub.play("verify", commit)).passed, run.log
    merged = hub.play("deploy", commit)
    assert (merged.passed, merged.approvals, writes(portal.emulator)) == (True, 0, [])

    portal.delete("polite", "1")
    assert not hub.play("verify", commit).passed


@pytest.mark.parametrize("hub", ["github"], indirect=True)
@pytest.mark.parametrize(("answer", "passes"), [("please", True), ("no", False)])
def test_a_gate_that_outlasts_its_login_is_finished_after_the_next(
    hub, repo, portal, answer, passes
):
    repo.write("bot.py", BOT.format(answer))
    runner, outputs = Runner(hub, hub.push()), hub.home / "outputs"
    hurried = {"EVALREG_GATE_SECONDS": "0", "GITHUB_OUTPUT": str(outputs)}
    runner.bash("bash .ci/evalreg/install.sh", ".", {})

    assert runner.bash("bash .ci/evalreg/gate.sh start", ".", hurried)[0]
    assert outputs.read_text() == "unfinished=true\n"
    portal.emulator.requests.clear()
    assert runner.bash("bash .ci/evalreg/gate.sh finish", ".", {})[0] is passes
    assert not writes(portal.emulator)


@pytest.mark.parametrize("hub", ["github"], indirect=True)
def test_a_gate_that_stopped_before_it_reached_the_project_is_resumed(hub, repo, portal):
    repo.write("bot.py", DOWN_AT_FIRST)
    repo.write("suites/rows.jsonl", [{"query": str(number)} for number in range(30)])
    repo.write("suites/gate.toml", UNRETRIED)
    runner, outputs = Runner(hub, hub.push()), hub.home / "outputs"
    runner.bash("bash .ci/evalreg/install.sh", ".", {})

    runner.bash("bash .ci/evalreg/gate.sh start", ".", {"DOWN": "1", "GITHUB_OUTPUT": str(outputs)})
    assert outputs.read_text() == "unfinished=true\n"
    passed, log = runner.bash("bash .ci/evalreg/gate.sh finish", ".", {})
    assert passed, log


def test_a_gate_that_never_ends_is_red(hub, portal):
    portal.emulator.faults.hold_runs = True
    run = hub.play("pull-request", hub.push(), EVALREG_GATE_SECONDS="0")
    assert not run.passed
    assert "gate.sh finish" in run.log


def test_the_rules_follow_a_merge_once_it_is_approved(hub, repo, portal):
    portal.emulator.agents["support"] = "bot.py:answer"
    repo.write("suites/live.toml", LIVE)
    commit = hub.push()

    assert "polite@1" in hub.play("deploy", commit, approve=False).summary_at_approval
    repo.run("deploy", "--check", status=1)
    assert (run := hub.play("deploy", commit)).passed, run.log
    repo.run("deploy", "--check")

    # A rerun of the old commit would move the rule back to the old pin.
    portal.create("polite", wants("thanks"), EITHER_FORM)
    repo.run("pin", "polite")
    repo.run("deploy")
    hub.push()
    assert "out of date" in hub.play("deploy", commit).log
    repo.run("deploy", "--check")
