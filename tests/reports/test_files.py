"""A report never replaces an input, is never half written, and never outlives a failure."""

import os
import subprocess
import sys

import pytest

from evalreg.reports import junit

REPORTS = ["--junit", "r.xml", "--html", "r.html", "--markdown=r.md"]


@pytest.fixture(autouse=True)
def suite(repo):
    repo.evaluator("tone")
    repo.write("app.py", "def reply(messages):\n    open('called', 'w').close()\n    return 'Hi.'")
    repo.write("rows.jsonl", [{"query": "Hi?"}])
    repo.write(
        "s.toml", 'dataset = "rows.jsonl"\n[target]\ncallable = "app.py:reply"\n[criteria.tone]'
    )


@pytest.mark.parametrize(
    "file",
    [
        "rows.jsonl",
        "s.toml",
        "app.py",
        "evaluators/tone/schema.json",
        "a/prompt.md",
        ".env",
        "link.xml",
    ],
)
def test_an_input_is_never_overwritten(repo, file):
    repo.write("a/prompt.md", "Rate {{response}}")
    repo.write(".env", "A=1")
    (repo.root / "link.xml").symlink_to("rows.jsonl")
    before = (repo.root / file).read_bytes()
    assert "would overwrite" in repo.run("score", "s.toml", "--junit", file, status=2).stderr
    assert (repo.root / file).read_bytes() == before
    assert not (repo.root / "called").exists()


def test_a_file_that_the_run_saves_is_not_overwritten(repo):
    repo.run("score", "s.toml", "--out", "out", "--junit", "out/results.jsonl", status=2)
    assert not (repo.root / "called").exists()


@pytest.mark.parametrize(
    "file", ["rows.jsonl/deep/r.xml", "r" * 250 + ".xml", "r" * 300, "/dev/no/r"]
)
def test_a_path_that_cannot_be_written_is_refused_before_the_target_is_called(repo, file):
    ran = repo.run("score", "s.toml", "--junit", file, status=2)
    assert "cannot be written" in ran.stderr
    assert not (repo.root / "called").exists()


@pytest.mark.parametrize("slip", [["--dataset", "gone.jsonl"], ["--limit", "0"], ["--unknown"]])
def test_no_green_report_outlives_a_command_that_fails(repo, slip):
    repo.run("score", "s.toml", *REPORTS)
    assert len(list(repo.root.glob("r.*"))) == 3
    repo.run("score", "s.toml", *REPORTS, *slip, status=2)
    assert not list(repo.root.glob("r.*"))


def test_a_command_that_fails_leaves_other_documents_alone(repo):
    notes = repo.write("notes.md", "## My notes")
    repo.run("score", "gone.toml", "--markdown", "notes.md", status=2)
    assert notes.read_text() == "## My notes"


def test_a_report_is_written_whole_or_not_at_all(repo, monkeypatch):
    def fills_the_disk(summary):
        yield "<?xml"
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(junit, "render", fills_the_disk)
    repo.run("score", "s.toml", "--junit", "reports/r.xml", status=2)
    assert not list((repo.root / "reports").iterdir())


def test_a_users_own_run_json_is_not_deleted(repo):
    repo.run("score", "s.toml", "--out", "out")
    mine = repo.write("out/run.json", "mine")
    assert "would overwrite" in repo.run("score", "s.toml", "--out", "out", status=2).stderr
    assert mine.read_text() == "mine"


def test_a_verdict_that_its_own_gates_contradict_is_refused(repo):
    repo.evaluator("tone", "def grade(sample, item):\n    return float(not item['response'])")
    summary = repo.run("score", "s.toml", "--out", "out", "--json", status=1).json
    repo.write("out/summary.json", summary | {"passed": True})
    assert "E013" in repo.run("report", "out", status=2).stderr


def test_a_reader_that_leaves_costs_no_report_and_not_the_verdict(repo):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "evalreg", "score", "s.toml", *REPORTS]
    status = subprocess.call(command, stdout=writing, stderr=writing)
    os.close(writing)
    assert (status, len(list(repo.root.glob("r.*")))) == (0, 3)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_json_on_a_full_disk_gives_a_message(repo):
    command = [sys.executable, "-m", "evalreg", "score", "s.toml", "--json"]
    with open("/dev/full", "w") as full:
        ran = subprocess.run(
            command, cwd=repo.root, stdout=full, stderr=subprocess.PIPE, text=True, check=False
        )
    assert (ran.returncode, "Traceback" in ran.stderr) == (2, False)
    assert "No space left" in ran.stderr
