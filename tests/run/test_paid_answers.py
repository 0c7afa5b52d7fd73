"""Each answer is paid for once: it is on disk as it arrives, to be resumed or graded again."""

import asyncio
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import evalreg
from evalreg.foundry.evals import Evals
from support.judge import ScriptedJudge
from support.judge import refusal as refused
from support.repository import flat, nested
from support.stored import contents
from support.suites import (
    AGENT,
    calls,
    column,
    posts,
    refusal,
    run,
    saved,
    score,
    write_agent,
    write_suite,
)

CALLABLE = '[target]\ncallable = "bot.py:respond"\nconcurrency = 1\n'
QUESTIONS = [{"query": f"0.{n}"} for n in range(1, 10)]
ASKED_ONCE = [row["query"] for row in QUESTIONS]
OPEN = "[criteria.number]\ngate = false\n"


def next_command(stderr):
    return shlex.split(re.search(r"`evalreg ([^`]*--resume[^`]*)`", stderr)[1])


def stopped_at(repo, question, how, *arguments):
    """Score in a process of its own, which the agent ends when it is first asked `question`."""
    stop = f"__import__('os').kill(__import__('os').getpid(), {int(how)}); __import__('time').sleep(30)"
    write_agent(
        repo,
        None,
        f"if question == '{question}' and times == 1: {stop}\n            return question",
    )
    write_suite(repo, QUESTIONS, CALLABLE + OPEN)
    environment = os.environ | {"PYTHONPATH": str(Path(evalreg.__file__).parents[1])}
    command = [sys.executable, "-m", "evalreg", "score", "suite.toml", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_says_how_to_ask_only_what_is_missing(repo, how):
    stopped = stopped_at(repo, "0.7", how, "--limit", "8")
    assert "6 answers saved" in stopped.stderr
    summary = repo.run(*next_command(stopped.stderr), "--json").json
    assert calls(repo) == sorted([*ASKED_ONCE[:8], "0.7"])
    assert (summary["rows"], summary["criteria"]["number"]["mean"]) == (8, pytest.approx(0.45))


def test_a_killed_run_loses_no_answer_and_is_never_resumed_unasked(repo):
    killed = stopped_at(repo, "0.7", signal.SIGKILL)
    assert killed.returncode == -signal.SIGKILL
    (folder,) = repo.root.glob(".evalreg/runs/*")
    with (folder / "answer-log.jsonl").open("ab") as log:
        log.write(b'{"position": 6, "rep')
    assert "--resume" in repo.run("report", folder, status=2).stderr
    repo.run("score", "suite.toml", "--out", "other")
    assert len(calls(repo)) == 7 + 9
    resumed = repo.run(*next_command(killed.stderr), "--json").json
    assert len(calls(repo)) == resumed["usage"]["target"]["calls"] + 9 == 7 + 9 + 3
    assert saved(repo, folder=folder) != []
    assert [each["answer"] for each in saved(repo, folder=folder)] == ASKED_ONCE


@pytest.fixture
def failed_judge(repo, monkeypatch):
    """A run in `out` whose judge refused the key after a few rows. It yields what that printed."""
    write_agent(repo, None)
    repo.write("evaluators/tone/prompt.md", "Give a result for {{response}}")
    repo.write("evaluators/tone/schema.json", flat(response="string"))
    write_suite(repo, QUESTIONS, CALLABLE + "[criteria.tone]")
    with ScriptedJudge(monkeypatch) as judge:
        judge.script = [5, 5, 5, refused(401)]
        yield repo.run("score", "suite.toml", "--out", "out", status=2).stderr


def test_a_judge_that_fails_costs_no_answer(repo, failed_judge):
    assert repo.run(*next_command(failed_judge), "--json").json["rows"] == 9
    assert calls(repo) == ASKED_ONCE


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("rows.jsonl", "0.9", "0.95", "the rows have changed"),
        ("suite.toml", "concurrency = 1", 'input = "Now {{item.query}}"', "`input` has changed"),
        ("suite.toml", "bot.py:respond", "bot.py:other", "`function` has changed"),
        ("suite.toml", "[target]", "trials = 2\n[target]", "`trials` has changed"),
        ("out/answer-log.jsonl", '"position":1,', '"place":1,', "answer-log.jsonl:3: E013"),
        ("out/answer-log.jsonl", '"answer_log_version":1', '"answer_log_version":2', "E011"),
    ],
)
def test_resume_refuses_to_mix_answers(repo, failed_judge, file, old, new, cause):
    before, text = calls(repo), (repo.root / file).read_text()
    repo.write(file, text.replace(old, new))
    assert cause in repo.run("score", "--resume", "out", status=2).stderr
    assert calls(repo) == before
    repo.write(file, text)
    repo.run("score", "suite.toml", "--resume", "out")
    assert calls(repo) == ASKED_ONCE


def test_a_log_that_an_editor_saved_keeps_every_answer(repo, failed_judge):
    log = repo.root / "out/answer-log.jsonl"
    log.write_text(log.read_text().strip().replace("\n", "\r\n\r\n"), encoding="utf-8-sig")
    repo.run("score", "--resume", "out")
    repo.run("score", "suite.toml", "--answers", "out")
    assert calls(repo) == ASKED_ONCE


def test_a_new_run_in_the_same_folder_keeps_the_unfinished_ones_answers(repo, failed_judge):
    paid = len(calls(repo))
    moved = re.search(r"was moved to (\S+)", repo.run("score", "suite.toml", "--out", "out").stderr)
    assert len(calls(repo)) == paid + 9
    repo.run("score", "--resume", moved[1])
    assert len(calls(repo)) == 18


@pytest.mark.parametrize(
    ("command", "target"),
    [("score", CALLABLE), ("run", CALLABLE), ("run", AGENT + "retries = 0\n")],
)
def test_resuming_a_finished_run_makes_a_new_one_of_the_calls_that_failed(
    repo, emulator, command, target
):
    write_agent(repo, emulator, "return 1 / (question != '0.3' or times > 1) and question")
    other = "[criteria.same]\nevaluator = 'builtin.f1_score'\ngate = false\n"
    write_suite(repo, [row | {"ground_truth": "0.3"} for row in QUESTIONS], target + OPEN + other)
    emulator.faults.scores["builtin.f1_score"] = lambda inputs: 1
    only = ["--only", "number"] if command == "score" else ["--publish"]
    first = commit(repo)
    red = repo.run(command, "suite.toml", "--out", "red", *only, status=1)
    before, second = contents(repo.root / "red"), commit(repo)

    summary = repo.run(*next_command(red.stderr), "--out", "out", "--json").json

    assert contents(repo.root / "red") == before
    assert calls(repo) == sorted([*ASKED_ONCE, "0.3"])
    assert column(repo) == list(map(float, ASKED_ONCE))
    assert (summary["commit"], summary["usage"]["target"]["calls"]) == (first, 1)
    assert summary["retries"] == {"target_calls": 1}
    warnings = " ".join(summary["warnings"])
    assert "resumes red, and asked 1 question again that had no answer there (row 3)" in warnings
    assert second[:12] in warnings
    assert "no call that can be asked" in repo.run(command, "--resume", "latest", status=2).stderr
    assert repo.run("report", "latest", "--json").json == summary


def commit(repo):
    repo.git("init")
    repo.git("commit", "--allow-empty", "-m", "Change")
    return repo.git("rev-parse", "HEAD")


def test_resuming_a_run_that_reached_the_project_attaches_to_it(repo, emulator):
    write_agent(repo, None)
    write_suite(repo, QUESTIONS, CALLABLE + OPEN)
    run(repo, "--no-wait")
    assert "--attach" in repo.run("score", "--resume", "out", status=2).stderr
    assert repo.run("run", "--resume", "out", "--json").json["passed"]
    assert calls(repo) == ASKED_ONCE


@pytest.mark.parametrize("first", [score, run])
@pytest.mark.parametrize("again", ["score", "run"])
@pytest.mark.parametrize("target", [CALLABLE, AGENT])
def test_saved_answers_are_graded_with_todays_evaluator_and_rows(
    repo, emulator, first, again, target
):
    reply = "{'output_text': f'{float(question) / times}', 'tool_calls': [{'name': question}]}"
    write_agent(repo, emulator, f"return {reply}")
    repo.write("evalreg.toml", '[emulator.agents]\nbot = "bot.py:respond"')
    write_suite(repo, QUESTIONS[:3], "trials = 2\n" + target + OPEN)
    first(repo)
    before, paid = saved(repo), calls(repo)
    code = "def grade(sample, item):\n    assert item['tool_calls'][0]['name'] == item['query']\n    return float(item['response']) + item['bonus']\n"
    repo.evaluator("bonus", code, nested(["bonus"], bonus="number"))
    rows = [row | {"bonus": 0.5} for row in reversed(QUESTIONS[:3])]
    write_suite(repo, rows, target + "[criteria.bonus]")
    repo.run("publish")
    repo.run(again, "suite.toml", "--answers", "out", "--out", "again")
    after = saved(repo, folder="again")
    assert calls(repo) == paid
    assert sorted(each["answer"] for each in after) == sorted(each["answer"] for each in before)
    assert all(each["results"]["bonus"]["score"] == float(each["answer"]) + 0.5 for each in after)


@pytest.mark.parametrize(
    ("today", "target"),
    [
        (["rows.jsonl", "--with", "same"], ["--callable", "bot.py:respond"]),
        (["suite.toml"], ["--callable", "bot.py:respond"]),
        (["bare.toml", "--dataset", "rows.jsonl"], ["--callable", "bot.py:respond"]),
        (["asking.toml", "--dataset", "rows.jsonl"], []),
    ],
)
def test_saved_answers_meet_todays_rows_wherever_the_target_was_named(repo, today, target):
    code = "def grade(sample, item):\n    return item['response'] == item['truth']\n"
    repo.evaluator("same", code, flat(response="string", truth="string"))
    write_agent(repo, None)
    write_suite(repo, [{"query": "a", "truth": "a"}], "[criteria.same]")
    repo.write("bare.toml", "[criteria.same]")
    repo.write("asking.toml", CALLABLE + "[criteria.same]")
    repo.run("score", *today, *target, "--out", "out", status=0)
    repo.write("rows.jsonl", [{"query": "a", "truth": "corrected"}])
    repo.run("score", *today, "--answers", "out", status=1)
    repo.write("rows.jsonl", [{"query": "b", "truth": "a"}])
    assert "not asked" in repo.run("score", *today, "--answers", "out", status=2).stderr
    assert calls(repo) == ["a"]


def test_a_named_dataset_is_never_passed_over_for_an_earlier_runs_rows(repo):
    write_suite(repo, [{"query": "q", "response": "1"}])
    score(repo)
    repo.write("other.jsonl", [{"query": "q", "response": "0"}])
    ran = repo.run("score", "other.jsonl", "--with", "number", "--answers", "out", status=2)
    assert "grades the rows of out" in ran.stderr


def test_saved_answers_must_be_to_todays_questions_and_failures_stay_errors(repo):
    write_agent(repo, None, "return 1 / (question != '0.2') and question")
    write_suite(repo, QUESTIONS[:2], CALLABLE + OPEN)
    score(repo, status=1)
    again = repo.run("score", "suite.toml", "--answers", "out", "--json", status=1).json
    assert (again["criteria"]["number"]["errored"], len(calls(repo))) == (1, 2)
    assert "replace its own answers" in refusal(repo, "score", "--answers", "out", "--out", "out")
    repo.write("rows.jsonl", QUESTIONS[:4])
    assert "not asked 2 questions of today's dataset, such as that of row 3" in refusal(
        repo, "score", "--answers", "out"
    )
    assert len(list(repo.root.glob(".evalreg/runs/*"))) == 1


def test_a_pending_run_of_saved_rows_is_finished_without_the_suites_target(repo, emulator):
    write_suite(repo, [{"query": "q", "response": "0.5"}], OPEN)
    score(repo)
    write_suite(repo, None, AGENT + OPEN)
    repo.run("run", "suite.toml", "--publish", "--answers", "out", "--out", "again", "--no-wait")
    assert repo.run("run", "--attach", "again", "--json").json["criteria"]["number"]["mean"] == 0.5


def test_a_run_of_stored_answers_is_graded_as_it_stands(repo):
    write_suite(repo, [{"Q": "a", "said": "0.5"}], '[columns]\nresponse = "said"\n' + OPEN)
    score(repo)
    (repo.root / "rows.jsonl").unlink()
    repo.run("score", "suite.toml", "--answers", "out", "--out", "again")
    assert saved(repo, folder="again") == saved(repo)


@pytest.mark.parametrize(
    "slip", [["--only", "nothing"], ["--dataset", "absent.jsonl"], ["--env", "typo"], ["--limit", "0"]]
)  # fmt: skip
def test_no_earlier_run_passes_for_that_of_a_command_that_failed(repo, slip):
    write_suite(repo, [{"response": "1"}])
    green = score(repo, status=0)
    repo.write("out/notes.txt", "mine")
    failed = repo.run("score", "suite.toml", "--out", "out", *slip, status=2)
    assert [each.name for each in (repo.root / "out").iterdir()] == ["notes.txt"]
    moved = re.search(r"was moved to (\S+)", failed.stderr)[1]
    assert repo.run("report", moved, "--json").json == green


@pytest.mark.parametrize("name", ["out", "latest"])
def test_resuming_a_hosted_targets_run_attaches_to_it(repo, emulator, name):
    write_agent(repo, emulator)
    write_suite(repo, QUESTIONS, AGENT + OPEN)
    repo.run("run", "suite.toml", "--publish", "--no-wait", "--out", ".evalreg/runs/out")
    assert "--attach" in repo.run("score", "--resume", name, status=2).stderr
    assert repo.run("run", "--resume", name, "--json").json["passed"]
    assert calls(repo) == ASKED_ONCE


def test_half_a_character_from_the_service_loses_no_run(repo, emulator):
    def cut(item):
        if "sample.output_text" in item["datasource_item"]:
            item["datasource_item"]["sample.output_text"] += "\ud83d"
        item["results"][0]["reason"] = "Warm \ud83d"
        return item

    write_agent(repo, emulator)
    write_suite(repo, QUESTIONS[:1], AGENT + OPEN)
    repo.evaluator("number")
    emulator.faults.edit_item = cut
    emulator.faults.edit_run = lambda ended: ended | {"error": {"message": "Odd \ud83d"}}
    run(repo, "--html", "page.html", status=0)
    assert (saved(repo)[0]["answer"], column(repo, "reason")) == ("0.1\ufffd", ["Warm \ufffd"])


@pytest.mark.parametrize("target", ["", AGENT])
def test_a_cancelled_run_has_no_answers_to_grade(repo, emulator, target):
    write_agent(repo, emulator)
    write_suite(repo, [{"query": "1", "response": "1"}] if not target else QUESTIONS, target + OPEN)
    emulator.faults.hold_runs = True
    run(repo, "--no-wait")
    repo.run("run", "--attach", "out", "--cancel", status=1)
    assert "out has no answers to grade" in refusal(repo, "run", "--answers", "out")


@pytest.mark.parametrize("is_cancelled", [False, True])
def test_a_functions_answers_outlast_a_run_that_never_graded_them(repo, emulator, is_cancelled):
    write_agent(repo, None)
    write_suite(repo, QUESTIONS, CALLABLE + OPEN)
    emulator.faults.hold_runs = True
    repo.run("run", "suite.toml", "--publish", "--no-wait", "--out", "first")
    if is_cancelled:
        repo.run("run", "--attach", "first", "--cancel", status=1)
    score(repo, "--answers", "first", status=0)
    assert (calls(repo), column(repo)) == (ASKED_ONCE, list(map(float, ASKED_ONCE)))


def test_a_grader_that_fails_the_whole_run_costs_no_hosted_answer(repo, emulator):
    write_agent(repo, emulator, "return 'about ' + question")
    write_suite(repo, QUESTIONS, AGENT + OPEN)
    assert "Every row failed" in run(repo, status=1)["problems"][0]
    repo.evaluator("number", "def grade(sample, item):\n    return float(item['response'][6:])\n")
    repo.run("run", "suite.toml", "--publish", "--answers", "out", "--out", "again")
    scores = [each["results"]["number"]["score"] for each in saved(repo, folder="again")]
    assert (calls(repo), scores) == (ASKED_ONCE, list(map(float, ASKED_ONCE)))


def test_cancelling_keeps_what_a_hosted_target_has_answered(repo, emulator, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    write_agent(repo, emulator)
    write_suite(repo, QUESTIONS, AGENT + OPEN)
    with monkeypatch.context() as patch:
        patch.setattr(Evals, "output_items", interrupt)
        repo.run("run", "suite.toml", "--publish", "--out", "first", status=130)
    repo.run("run", "--attach", "first", "--cancel", status=1)
    assert posts(emulator, "/runs") == 1
    score(repo, "--answers", "first", status=0)
    assert (calls(repo), column(repo)) == (ASKED_ONCE, list(map(float, ASKED_ONCE)))


def test_the_bill_has_a_projects_judge_calls_that_were_made_again(repo, emulator, monkeypatch):
    repo.write("evaluators/tone/prompt.md", "Give a result for {{response}}")
    repo.write("evaluators/tone/schema.json", flat(response="string"))
    write_suite(repo, [{"response": "a"}, {"response": "b"}], "[criteria.tone]")
    monkeypatch.setenv("JUDGE_MODEL_DEPLOYMENT", "judge")
    emulator.faults.scores["tone"] = lambda inputs: 5

    def first_unreadable(item):
        is_lost = item["datasource_item"]["response"] == "a" and posts(emulator, "/runs") == 1
        item["results"][0] |= {
            "sample": {"usage": {"total_tokens": 10}},
            "score": None if is_lost else 5,
        }
        return item

    emulator.faults.edit_item = first_unreadable
    usage = run(repo, status=0)["usage"]["judge"]
    assert (usage["calls"], usage["tokens"]) == (3, 30)


def test_no_stand_in_or_other_project_finishes_what_a_hosted_target_began(repo, emulator):
    write_agent(repo, emulator, "return 1 / (question != '0.3') and question")
    write_suite(repo, QUESTIONS, AGENT + OPEN)
    run(repo, status=1)
    for other in (["score"], ["run", "--env", "local"]):
        assert "`evalreg run --resume out`" in repo.run(*other, "--resume", "out", status=2).stderr


@pytest.mark.parametrize("ids", [[{}, {}], [{"id": "a"}, {"id": "b"}]])
def test_saved_answers_are_refused_if_the_functions_row_has_changed(repo, ids):
    repo.write("bot.py", "def respond(messages, row):\n    return row['tenant']")
    rows = [own | {"query": "?", "tenant": t} for own, t in zip(ids, ("0.5", "1"), strict=True)]
    write_suite(repo, rows, CALLABLE + OPEN)
    score(repo)
    repo.write("rows.jsonl", rows[::-1])
    again = repo.run("score", "suite.toml", "--answers", "out", "--out", "again", "--json").json
    assert [each["answer"] for each in saved(repo, folder="again")] == ["1", "0.5"]
    assert again["usage"]["target"]["calls"] == 0
    repo.write("rows.jsonl", [rows[0], rows[1] | {"tenant": "0"}])
    assert "another `row`, for row 2" in refusal(repo, "score", "--answers", "out")


def test_stored_replies_are_graded_with_todays_defaults_and_columns(repo):
    code = "def grade(sample, item):\n    return item['gold'] * item['weight']\n"
    repo.evaluator("number", code, nested(response="string", gold="number", weight="number"))
    body = '[columns]\ngold = "{}"\n[defaults]\nweight = {}\n' + OPEN
    write_suite(repo, [{"response": "a", "old": 1, "new": 0.5}], body.format("old", 1))
    score(repo)
    for earlier, weight in (("out", 0.5), ("latest", 0.25)):
        write_suite(repo, None, body.format("new", weight))
        again = repo.run("score", "suite.toml", "--answers", earlier, "--json").json
        assert again["criteria"]["number"]["mean"] == 0.5 * weight
    write_suite(repo, [{"response": "a", "new": 1, "weight": 0.25}], body.format("new", 0.25))
    score(repo)
    write_suite(repo, None, body.format("new", 1))
    assert "may be the row's own" in refusal(repo, "score", "--answers", "out")


def test_the_bill_has_the_calls_of_both_parts_of_a_resumed_run(repo, failed_judge):
    usage = repo.run("score", "--resume", "out", "--json").json["usage"]
    assert (usage["target"]["calls"], usage["judge"]["calls"] > 9) == (9, True)
    usage = repo.run("score", "suite.toml", "--answers", "out", "--json").json["usage"]
    assert {who: each["calls"] for who, each in usage.items()} == {"target": 0}


@pytest.mark.parametrize(
    "damage",
    [b"", b"[]\n", b"\xff\n", b'{"answer_log_version":1,"target":7}\n', "position", "text"],
)
def test_a_damaged_log_gives_a_message(repo, failed_judge, damage):
    log = repo.root / "out/answer-log.jsonl"
    if isinstance(damage, str):
        damage = log.read_bytes().replace(f'"{damage}":'.encode(), f'"{damage}":[],"x":'.encode())
    log.write_bytes(damage)
    for option in ("--resume", "--answers"):
        assert "answer-log.jsonl:" in refusal(repo, "score", option, "out")


def test_a_run_with_only_a_judge_says_how_to_resume_and_keeps_its_options(repo, monkeypatch):
    repo.write("evaluators/tone/prompt.md", "Give a result for {{response}}")
    repo.write("evaluators/tone/schema.json", flat(response="string"))
    write_suite(repo, [{"response": "a"}], "[criteria.tone]")
    repo.write("other.jsonl", [{"response": str(n)} for n in range(3)])
    with ScriptedJudge(monkeypatch) as judge:
        judge.script = [refused(401)] * 3
        stopped = repo.run("score", "suite.toml", "--dataset", "other.jsonl", status=2)
        assert "is unfinished" in repo.run("accept", "latest", status=2).stderr
        judge.script = []
        assert repo.run(*next_command(stopped.stderr), "--json").json["rows"] == 3


def test_rows_from_python_must_be_given_again(repo):
    write_suite(repo, QUESTIONS, CALLABLE + OPEN)
    with evalreg.Workspace.open() as workspace:
        with pytest.raises(evalreg.EvalregError, match="there is no file"):
            workspace.score("suite.toml", dataset=QUESTIONS[:2])
        write_agent(repo, None)
        with pytest.raises(evalreg.EvalregError, match="`dataset` came from"):
            workspace.score(resume="latest")
        assert workspace.score(resume="latest", dataset=QUESTIONS[:2]).rows == 2


MENDABLE = {
    "bot.py": "def respond(messages):\n    from parts import mind\n    return mind.think(messages)",
    "parts/mind.py": "def think(m):\n    assert m[-1]['content'] not in BAD\n    return '1'\nBAD = %r",
}


@pytest.mark.parametrize("command", ["score", "run"])
def test_a_run_that_two_versions_of_a_function_answered_is_partial(repo, emulator, command):
    repo.write("bot.py", MENDABLE["bot.py"])
    repo.write("parts/mind.py", MENDABLE["parts/mind.py"] % ["0.2"])
    write_suite(repo, QUESTIONS[:3], CALLABLE + OPEN)
    repo.run("publish")
    repo.run(command, "suite.toml", status=1)
    repo.write("unrelated.py", "")
    assert "partial" not in repo.run(command, "--resume", "latest", "--json", status=1).json

    repo.write("parts/mind.py", MENDABLE["parts/mind.py"] % [])
    assert "the old code gave 2 answers" in repo.run(command, "--resume", "latest").stdout
    assert "before the target's code was edited" in repo.run("accept", "latest", status=2).stderr
    repo.run("score", "suite.toml", "--answers", "latest")
    repo.run("accept", "latest", status=2)


def test_a_function_that_never_answered_is_resumed_as_todays(repo):
    write_agent(repo, None, "raise ValueError")
    write_suite(repo, QUESTIONS[:2], CALLABLE + OPEN)
    commit(repo)
    assert score(repo, status=1)["usage"]["target"]["calls"] == 2
    write_agent(repo, None)
    repo.write("rows.jsonl", QUESTIONS[:3])
    today = commit(repo)
    assert repo.run("score", "--resume", "out", "--json").json["commit"] == today
    repo.run("accept", "latest")


@pytest.mark.parametrize(("command", "target"), [(score, CALLABLE), (run, CALLABLE), (run, AGENT)])
def test_the_bill_has_the_calls_that_failed_and_their_retries(repo, emulator, command, target):
    failing = "if question == '0.1' or (question == '0.2' and times == 1): raise ConnectionError"
    write_agent(repo, emulator, f"{failing}\n            return question")
    write_suite(repo, QUESTIONS[:3], target + "retries = 1\n" + OPEN)
    assert command(repo, status=1)["usage"]["target"]["calls"] == len(calls(repo)) == 5


@pytest.mark.parametrize(
    "first", [["suite.toml"], ["rows.jsonl", "--with", "number", "--callable", "bot.py:respond"]]
)
def test_the_hints_of_a_refused_resume_can_be_followed(repo, first):
    def follow():
        hint = repo.run("score", "--resume", "out", status=2).stderr
        return repo.run(*shlex.split(re.search(r"`evalreg (score --answers[^`]*)`", hint)[1]))

    write_agent(repo, None)
    write_suite(repo, QUESTIONS[4:], CALLABLE + OPEN)
    repo.run("score", *first, "--out", "out")
    follow()
    repo.write("rows.jsonl", [row | {"topic": "new"} for row in QUESTIONS[4:]])
    follow()
    assert calls(repo) == ASKED_ONCE[4:]


def test_no_hint_offers_answers_that_a_run_lacks(repo):
    write_suite(repo, [{"response": "1"}])
    score(repo, "--dataset", "rows.jsonl")
    assert "--answers" not in repo.run("score", "--resume", "out", status=2).stderr


def test_a_pending_run_keeps_its_answers_only_in_the_log(repo, emulator):
    write_agent(repo, None)
    write_suite(repo, QUESTIONS, CALLABLE + OPEN)
    run(repo, "--no-wait")
    assert '"0.5"' not in (repo.root / "out/sent.jsonl").read_text()
    log = repo.root / "out/answer-log.jsonl"
    whole = log.read_bytes()
    log.write_bytes(whole.rpartition(b'{"position"')[0])
    assert "has lost answers" in repo.run("run", "--attach", "out", status=2).stderr
    log.write_bytes(whole)
    repo.run("run", "--attach", "out")
    assert [each["answer"] for each in saved(repo)] == ASKED_ONCE


@pytest.mark.parametrize(
    "slip", [["absent.toml"], ["suite.toml", "--env", "typo"], ["suite.toml", "--limit", "0"]]
)
def test_no_earlier_run_is_latest_after_a_refused_command(repo, slip):
    write_suite(repo, [{"response": "1"}])
    repo.run("score", "suite.toml")
    repo.run("score", *slip, "--dry-run", status=2)
    repo.run("report", "latest")
    repo.run("score", *slip, status=2)
    for command in (["report"], ["score", "suite.toml", "--answers"], ["accept"]):
        refused = repo.run(*command, "latest", status=2).stderr
        assert "failed before its run started" in refused
    repo.run("report", refused.split()[-1])
    repo.run("score", "suite.toml")
    repo.run("accept", "latest")


def test_a_slip_beside_answers_latest_can_be_mended(repo):
    write_suite(repo, [{"response": "1"}])
    repo.run("score", "suite.toml")
    with evalreg.Workspace.open() as workspace:
        with pytest.raises(evalreg.EvalregError, match="typo"):
            workspace.score("suite.toml", answers="latest", only="typo")
        with pytest.raises(evalreg.EvalregError, match="no `latest`"):
            workspace.report("latest")
        assert workspace.score("suite.toml", answers="latest").passed


def test_the_bill_has_a_judges_calls_that_failed(repo, monkeypatch):
    repo.write("evaluators/tone/prompt.md", "Give a result for {{response}}")
    repo.write("evaluators/tone/schema.json", flat(response="string"))
    write_suite(repo, [{"response": "a"}], "[criteria.tone]")
    with ScriptedJudge(monkeypatch) as judge:
        judge.script = [refused(500), 5]
        assert score(repo, status=0)["usage"]["judge"]["calls"] == 2


def test_cancelling_an_awaited_run_does_not_wait_for_its_judge(repo, monkeypatch):
    repo.write("evaluators/tone/prompt.md", "Give a result for {{response}}")
    repo.write("evaluators/tone/schema.json", flat(response="string"))
    write_suite(repo, [{"response": str(n)} for n in range(3)], "[criteria.tone]")
    asked, released = threading.Event(), threading.Event()

    async def cancel():
        task = asyncio.create_task(evalreg.Workspace.open().score_async("suite.toml"))
        await asyncio.to_thread(asked.wait, 20)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    with ScriptedJudge(monkeypatch) as judge:
        judge.answer = lambda _: (asked.set(), released.wait(20), 5)[-1]
        asyncio.run(cancel())
        assert "is unfinished" in repo.run("report", "latest", status=2).stderr
        released.set()
        repo.run("score", "--resume", "latest")


def test_a_partial_runs_rows_stay_partial_in_a_run_that_is_attached_to(repo, emulator):
    write_suite(repo, [{"id": name, "response": "1"} for name in "ab"])
    score(repo, "--where", "id=a")
    repo.run("run", "suite.toml", "--publish", "--answers", "out", "--no-wait")
    assert repo.run("run", "--attach", "latest", "--json").json["partial"]["where"] == ["id=a"]
