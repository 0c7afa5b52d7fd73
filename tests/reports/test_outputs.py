"""Choosing reports, and where they go."""

import json

import pytest

from support.reports import report, save


def test_one_call_prints_the_summary_and_writes_every_file(repo):
    save(repo, "run", [0])
    files = {"html": "out/r.html", "junit": "out/deep/r.xml", "markdown": "r.md"}
    options = [word for name, file in files.items() for word in (f"--{name}", file)]
    ran = repo.run("report", "run", "--json", *options, status=1)
    assert ran.json == json.loads((repo.root / "run/summary.json").read_text())
    assert ran.stderr == "".join(f"wrote {file}\n" for file in files.values())
    for name, file in files.items():
        written = (repo.root / file).read_text(encoding="utf-8")
        assert written.strip() == report(repo, "run", name).strip()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--json", "--format", "junit"], "`--json` and `--format junit` both want stdout"),
        (["--html", "--json"], "`--html` needs a file; to print, use `--format html`"),
        (["--junit", ""], "`--junit` needs a file"),
        (["--html", "a", "--junit", "./a"], "two reports would be written to one file"),
        (["--html", "evaluators"], "is a directory"),
    ],
)
def test_a_slip_is_refused_before_any_work(repo, options, message):
    assert message in repo.run("report", "missing", *options, status=2).stderr


def test_an_unknown_run_is_refused(repo):
    assert "there is no saved run at `latest`" in repo.run("report", "latest", status=2).stderr


def test_markdown_is_added_to_a_github_job_summary_once(repo, monkeypatch):
    save(repo, "run", [1])
    job_summary = repo.write("job.md", "An earlier step")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(job_summary))
    repo.run("report", "run")
    assert job_summary.read_text(encoding="utf-8").startswith("An earlier step\n## ✅ Passed")
    repo.run("report", "run", "--markdown", job_summary)
    assert job_summary.read_text(encoding="utf-8").count("Passed") == 1


def test_a_job_summary_that_cannot_be_written_leaves_the_verdict_alone(repo, monkeypatch):
    save(repo, "run", [1])
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "missing/job.md")
    assert "missing/job.md cannot be written" in repo.run("report", "run").stderr
