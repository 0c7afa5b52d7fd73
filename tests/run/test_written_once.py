"""The third law: after any commands and kills, finished runs have the same bytes, no paid answer
is gone, and `latest` is the run that started last.

`EVALREG_STATEFUL_EXAMPLES` and `EVALREG_STATEFUL_STEPS` play more histories, and longer ones.
"""

import json
import os
import random
import subprocess
import sys
from contextlib import suppress
from itertools import chain, takewhile

import pytest

from support.suites import AGENT as HOSTED
from support.suites import saved, write_suite

#: Each answer is a number of its own. A question can be made to fail, to wait or to kill.
AGENT = """
    import os, pathlib, sys

    def respond(messages):
        question = messages[-1]["content"]
        with open("calls", "a") as calls:
            calls.write(".")
        if question == os.environ.get("WAIT_AT"):
            print("waiting")
            sys.stdin.readline()
        if question == os.environ.get("KILL_AT"):
            os.kill(os.getpid(), 9)
        if question == pathlib.Path("failing").read_text():
            raise ValueError("down")
        answer = f"0.{int.from_bytes(os.urandom(6))}"
        with open("paid", "a") as paid:
            paid.write(answer + "\\n")
        return answer
"""
#: The command, killed just before its nth change to the repository's files, or the one that ends it.
KILLABLE = """
import os, sys, threading
from evalreg.cli.main import start

left = int(os.environ.get("KILL_AFTER", -1))

def watch(event, details):
    global left
    is_summary = event == "os.rename" and str(details[1]).endswith("out/summary.json")
    if is_summary and "KILL_LAST" in os.environ and os.path.exists("out/results.jsonl"):
        os.kill(os.getpid(), 9)
    if event in ("os.rename", "os.mkdir", "os.remove") and os.getcwd() in str(details[0]):
        left -= 1
        if left == 0 and threading.current_thread() is threading.main_thread():
            os.kill(os.getpid(), 9)

sys.addaudithook(watch)
start()
"""
QUESTIONS = ["q1", "q2", "q3"]
OUTS = ["a", "b"]


class History:
    def __init__(self, repo, seed):
        self.repo, self.random, self.played = repo, random.Random(seed), []
        #: The files of each run that has finished, by its id.
        self.finished = {}
        #: The ids of the runs in the order in which they were first seen.
        self.started = []
        #: The runs that `--out` may have replaced, and their answers.
        self.released = set()
        #: The target's calls on each run's bill, by its id.
        self.billed = {}
        #: Whether a command for a new run has been refused since the last run started.
        self.is_refused = False

    def runs(self):
        places = [".evalreg/runs/*", ".evalreg/replaced/*", *OUTS]
        files = (file for each in places for file in self.repo.root.glob(f"{each}/run.json"))
        return {json.loads(file.read_bytes())["id"]: file.parent for file in files}

    def paid(self):
        return (self.repo.root / "paid").read_text().split()

    def command(self, *, in_project, asks=False, beside=None):
        """Choose a command: one that `asks` the target, or one aimed at the run in `beside`."""
        pick = self.random.choice
        unfinished = [str(each) for each in self.runs().values() if not is_finished(each)]
        run = beside or pick(["latest", "latest", *OUTS, *unfinished])
        out = pick([[], ["--out", beside or pick(OUTS)], ["--out", beside or "a"]])
        name = pick(["score", "run"] if in_project else ["score", "score", "run"])
        commands = [[name, "suite.toml", *out], [name, "suite.toml", *out], [name, "--resume", run]]
        if not asks:
            commands += [
                [name, "--resume", run, *out],
                [name, "suite.toml", "--answers", run, *out],
                [name, "suite.toml", "--baseline", "latest", *out],
                [name, "suite.toml", *pick([["--only", "typo"], ["--limit", "0"]]), *out],
            ]
        if in_project and not beside:
            commands += [
                ["run", "suite.toml", "--no-wait", *out],
                ["run", "--attach", run, *pick([[], ["--cancel"]])],
            ]
        command = pick(commands)
        self.played.append(" ".join(command))
        return command

    def release(self, command):
        """Note the finished run that the command may replace."""
        for run_id, folder in self.runs().items():
            if (
                "--out" in command
                and self.repo.root / command[-1] == folder
                and is_finished(folder)
            ):
                self.released |= {run_id, *answers_in(folder)}

    def spawn(self, **settings):
        command = self.command(in_project=False, asks="KILL_AFTER" not in settings)
        self.played[-1] += f" with {settings}"
        self.release(command)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        words = [sys.executable, "-c", KILLABLE, *command]
        return subprocess.Popen(words, env=os.environ | settings, text=True, **pipes)

    def plain(self, beside=None):
        command = self.command(in_project=True, beside=beside)
        self.release(command)
        self.note_ending(command, self.repo.run(*command, status=None).status)

    def note_ending(self, command, status):
        self.is_refused |= status == 2 and not {"--resume", "--attach"} & {*command}

    def killed(self):
        if self.random.random() < 0.4:
            process = self.spawn(KILL_AT=self.random.choice(QUESTIONS))
        else:
            process = self.spawn(KILL_AFTER=str(self.random.randint(1, 24)))
        assert "this is a bug" not in process.communicate()[0]
        self.note_ending(process.args, process.returncode)
        self.check()
        # A job that is started again often has the same `--out`.
        stopped = [out for out in OUTS if (self.repo.root / out / "answer-log.jsonl").exists()]
        for out in stopped:
            if not is_finished(self.repo.root / out) and self.random.random() < 0.5:
                self.played.append(f"score suite.toml --out {out}")
                ran = self.repo.run("score", "suite.toml", "--out", out, status=None)
                self.note_ending([], ran.status)
                self.check()

    def two_at_once(self):
        with self.spawn(WAIT_AT=self.random.choice(QUESTIONS)) as first:
            said = list(takewhile("waiting\n".__ne__, chain(first.stdout, ["ended"])))
            if "ended" not in said:
                self.check()
                live = next(line for line in said if "--resume" in line).split()[-1].strip("`")
                before = lasting(self.repo.root / live)
                self.plain(beside=live)
                assert lasting(self.repo.root / live) == before
                self.check()
                if self.random.random() < 0.3:
                    first.kill()
            assert "this is a bug" not in first.communicate()[0]
            self.note_ending(first.args, first.returncode)

    def step(self):
        self.repo.write("failing", self.random.choice(["", "", "q2"]))
        self.random.choice([self.plain, self.plain, self.plain, self.killed, self.two_at_once])()
        self.check()

    def check(self):
        runs, logs = self.runs(), self.repo.root.rglob("answer-log.jsonl")
        whole = {run_id: folder for run_id, folder in runs.items() if is_finished(folder)}
        for run_id, files in self.finished.items():
            if run_id in whole or run_id not in self.released:
                assert lasting(whole[run_id]) == files
        saved = {answer for log in logs for answer in answers_in(log.parent)}
        assert set(self.paid()) <= saved | self.released
        for run_id in whole.keys() - self.finished.keys():
            self.finished[run_id] = lasting(whole[run_id])
            check_answers(whole[run_id])
        for run_id, folder in runs.items():
            # A cancelled run has no bill, so it keeps what it had.
            self.billed[run_id] = billed(folder) or self.billed.get(run_id, 0)
        assert sum(self.billed.values()) == len((self.repo.root / "calls").read_text())
        self.is_refused &= runs.keys() <= set(self.started)
        self.started += runs.keys() - set(self.started)
        self.check_latest(runs)

    def check_latest(self, runs):
        report = self.repo.run("report", "latest", "--json", status=None)
        if self.is_refused:
            assert report.status == 2
        elif report.status != 2:
            last = runs[self.started[-1]]
            assert report.json == json.loads((last / "summary.json").read_bytes())
        elif self.started and self.started[-1] in runs:
            assert not is_finished(runs[self.started[-1]]), report.stderr


def is_finished(folder):
    with suppress(FileNotFoundError):
        return "pending" not in json.loads((folder / "summary.json").read_bytes())
    return False


def lasting(folder):
    """Return a run's files, less what a killed process had yet to clear away."""
    names = ("run.json", "summary.json", "answer-log.jsonl", "results.jsonl", "rows.jsonl")
    return {name: (folder / name).read_bytes() for name in names if (folder / name).exists()}


def logged(folder):
    with suppress(FileNotFoundError):
        return list(map(json.loads, (folder / "answer-log.jsonl").read_bytes().splitlines()[1:]))
    return []


def answers_in(folder):
    return {entry["reply"]["text"] for entry in logged(folder)}


def check_answers(folder):
    """No question was paid for twice, and the run graded just what its log holds."""
    entries = logged(folder)
    assert len({entry["position"] for entry in entries}) == len(entries)
    if json.loads((folder / "summary.json").read_bytes())["criteria"]:
        records = map(json.loads, (folder / "results.jsonl").read_bytes().splitlines())
        assert {record["answer"] for record in records} - {None} == answers_in(folder)


def billed(folder):
    """Return the target's calls on a run's bill, which has its own file until the run ends."""
    with suppress(FileNotFoundError):
        return sum(json.loads(line)[1] for line in (folder / "bill.jsonl").read_bytes().split())
    with suppress(FileNotFoundError, KeyError):
        return json.loads((folder / "summary.json").read_bytes())["usage"]["target"]["calls"]
    return 0


EXAMPLES = int(os.environ.get("EVALREG_STATEFUL_EXAMPLES", 2))


@pytest.mark.parametrize(
    "change", ["the last", *random.Random(0).sample(range(1, 61), min(EXAMPLES - 1, 60))]
)
def test_a_hosted_target_is_paid_once_wherever_its_run_is_killed(repo, emulator, change):
    repo.write("app.py", AGENT)
    repo.write("paid", "")
    repo.write("failing", "")
    emulator.agents["bot"] = "app.py:respond"
    write_suite(repo, [{"query": q} for q in QUESTIONS], HOSTED + "[criteria.number]\ngate = false")
    repo.run("publish")
    start = ["run", "suite.toml", "--out", "out"]
    killing = os.environ | (
        {"KILL_AFTER": str(change)} if change != "the last" else {"KILL_LAST": "1"}
    )
    done = subprocess.run(
        [sys.executable, "-c", KILLABLE, *start], env=killing, capture_output=True
    )
    assert done.returncode == -9 or change != "the last"
    if not is_finished(folder := repo.root / "out"):
        repo.run(*(["run", "--resume", "out"] if (folder / "run.json").exists() else start))
    paid = (repo.root / "paid").read_text().split()
    assert sorted(each["answer"] for each in saved(repo)) == sorted(paid)


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_a_run_is_written_once(repo, emulator, seed):
    repo.write("app.py", AGENT)
    repo.write("paid", "")
    repo.write("calls", "")
    target = '[target]\ncallable = "app.py:respond"\nconcurrency = 1\n'
    write_suite(repo, [{"query": q} for q in QUESTIONS], target + "[criteria.number]\ngate = false")
    repo.run("publish")
    history = History(repo, seed)
    try:
        for _ in range(int(os.environ.get("EVALREG_STATEFUL_STEPS", 16))):
            history.step()
    except Exception as error:
        error.add_note("\n".join(history.played))
        raise
