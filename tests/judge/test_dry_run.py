"""`--dry-run` counts the calls that the run then makes, and itself calls and writes nothing."""

import pytest

from support.judge import refusal

APP = """
import os
def reply(messages):
    question = messages[-1]["content"]
    if question == "b" and os.path.exists("broken"):
        raise ValueError
    return f"About {question}."
"""


@pytest.fixture(autouse=True)
def suites(repo):
    repo.copy("evaluators/brand_voice")
    repo.evaluator("tone")
    repo.write("app.py", APP)
    repo.write("rows.jsonl", [{"query": each, "response": "Hi."} for each in "abca"])
    criteria = "[criteria.brand_voice]\n[criteria.tone]\n"
    repo.write("stored.toml", f'dataset = "rows.jsonl"\n{criteria}')
    repo.write(
        "asked.toml", f'dataset = "rows.jsonl"\n[target]\ncallable = "app.py:reply"\n{criteria}'
    )


def dry(repo, judge, *command):
    """Return the target's and then the judge's calls to make and cached."""

    def state():
        files = {each: each.is_file() and each.read_bytes() for each in repo.root.rglob("*")}
        return files, len(judge.calls)

    before = state()
    found = repo.run(*command, "--dry-run", "--json", "--junit", "r.xml").json
    assert state() == before
    return tuple(found[name][key] for name in ("target", "judge") for key in ("calls", "cached"))


def test_stored_answers_are_looked_up_in_the_cache_for_each_trial(repo, judge):
    assert dry(repo, judge, "score", "stored.toml") == (0, 0, 3, 1)
    repo.run("score", "stored.toml", "--out", "out", "--junit", "r.xml")
    assert len(judge.calls) == 3
    assert dry(repo, judge, "score", "stored.toml", "--trials", "3", "--out", "out") == (0, 0, 6, 6)
    repo.run("score", "stored.toml", "--trials", "3")
    assert len(judge.asked) == 9


def test_a_target_is_not_even_loaded(repo, judge):
    repo.write("app.py", "raise SystemExit")
    assert dry(repo, judge, "score", "asked.toml", "--trials", "2") == (8, 0, 8, 0)
    assert repo.run("score", "asked.toml", "--dry-run", "--limit", "1").stdout.splitlines()[:3] == [
        "asked: 1 row",
        "1 target call to make, 0 cached",
        "1 judge call to make, 0 cached",
    ]


def test_saved_answers_are_not_asked_for_again(repo, judge):
    repo.write("broken", "")
    repo.run("score", "asked.toml", "--out", "out", status=1)
    assert dry(repo, judge, "score", "--resume", "out") == (1, 3, 1, 3)
    assert dry(repo, judge, "score", "asked.toml", "--answers", "out") == (0, 3, 0, 3)


def test_answers_that_are_all_cached_need_no_judge(repo, judge):
    repo.run("score", "asked.toml", "--out", "out")
    judge.answer = refusal(401)
    repo.run("score", "asked.toml", "--answers", "out")


def test_a_project_has_no_cache_and_is_not_contacted(repo, judge, emulator):
    repo.run("score", "stored.toml")
    assert dry(repo, judge, "run", "stored.toml", "--publish") == (0, 0, 4, 0)
    assert not emulator.requests


def test_the_emulator_asks_the_judge_afresh_in_each_trial(repo, judge):
    command = ["run", "stored.toml", "--env", "local", "--publish", "--trials", "2", "--limit", "3"]
    assert dry(repo, judge, *command) == (0, 0, 6, 0)
    repo.run(*command)
    assert len(judge.calls) == 6
