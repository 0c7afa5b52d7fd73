"""What every command has in common."""

import os
import signal
import subprocess
import sys

import pytest

import evalreg
from evalreg.cli import output
from evalreg.cli.main import SECTIONS, main
from evalreg.foundation.text import inert
from support.suites import answers, write_suite

COMMANDS = [name for names in SECTIONS.values() for name in names]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_examples_and_json(repo, name):
    shown = repo.run(name, "--help").stdout
    assert f"evalreg {name}" in shown.partition("Examples:")[2]
    assert "--json" in shown


def test_it_runs_as_a_module_and_completes_commands():
    def module(*arguments, **variables):
        command = [sys.executable, "-m", "evalreg", *arguments]
        return subprocess.check_output(command, env=os.environ | variables, text=True)

    assert module("--version") == f"evalreg {evalreg.__version__}\n"
    words = {"COMP_WORDS": "evalreg pu", "COMP_CWORD": "1"}
    assert module(_EVALREG_COMPLETE="bash_complete", **words).split() == [
        "plain,publish",
        "plain,pull",
    ]


def test_the_completion_script_names_the_command(repo):
    script = repo.run("completion", "zsh").stdout
    assert "_EVALREG_COMPLETE=zsh_complete evalreg" in script
    assert repo.run("completion", "zsh", "--json").json["script"].strip() == script.strip()


def test_a_slip_suggests_the_command(repo):
    assert "did you mean `publish`?" in repo.run("pubish", status=2).stderr


def test_the_public_names_can_be_imported():
    assert all(hasattr(evalreg, name) for name in evalreg.__all__)
    assert not hasattr(evalreg, "Nothing")


def test_a_failure_is_json_too_where_that_was_asked_for(repo):
    assert "--env local" in repo.run("publish", "--json", status=2).json["error"]["hint"]
    (found,) = repo.run("score", "none.toml", "--json", status=2).json["diagnostics"]
    assert (found["code"], found["file"]) == ("E001", "none.toml")


def test_a_folder_that_cannot_be_written_is_no_traceback(repo):
    write_suite(repo, answers(1))
    assert (
        "rows.jsonl" in repo.run("score", "suite.toml", "--out", "rows.jsonl/out", status=2).stderr
    )


def test_a_bug_is_never_taken_for_findings(repo, monkeypatch, capsys):
    monkeypatch.setattr("evalreg.foundation.config.find_root", lambda start: 1 / 0)
    assert main(["list"]) == 2
    assert "ZeroDivisionError" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[2Jred\r", "\\x1b[2Jred\\r"),
        ("a\n  ::stop-commands::x", "a\n  : :stop-commands::x"),
        ("say ##vso[task.complete] ##[error]", "say ## vso[task.complete] ## [error]"),
        ("\u202eevil", "\\u202eevil"),
        ("std::vector é\t## Title", "std::vector é\t## Title"),
    ],
)
def test_users_text_is_never_a_command(text, shown):
    assert inert(text) == shown


@pytest.mark.parametrize(
    ("variable", "value", "expected"),
    [
        (
            "GITHUB_ACTIONS",
            "true",
            "::error file=repo/suite.toml,line=3,title=E005::unknown key `criteria.number.50%25`%0Ahint",
        ),
        (
            "TF_BUILD",
            "True",
            "##vso[task.logissue type=error;sourcepath=suite.toml;linenumber=3;code=E005]unknown key `criteria.number.50%AZP25`%0Ahint",
        ),
    ],
)
def test_findings_become_annotations_in_ci(repo, monkeypatch, variable, value, expected):
    monkeypatch.setenv(variable, value)
    monkeypatch.setenv("GITHUB_WORKSPACE", str(repo.root.parent))
    write_suite(repo, answers(1), '[criteria.number]\n"50%" = 1')
    assert expected in repo.run("score", "suite.toml", status=2).stderr


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_a_progress_bar_and_colour_unless_it_is_refused(
    repo, monkeypatch, no_color
):
    monkeypatch.setattr(output, "_draws", lambda: True)
    monkeypatch.setattr("click.utils.should_strip_ansi", lambda *_: False)
    monkeypatch.setenv("NO_COLOR", no_color)
    write_suite(repo, answers(1, 1))
    ran = repo.run("score", "suite.toml")
    assert "Grading 2/2 " in ran.stderr
    assert ("\x1b[" in ran.stdout) == (not no_color)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_ends_the_process_while_a_call_hangs(repo):
    repo.write("app.py", "import time\ndef respond(m):\n    print('called')\n    time.sleep(600)")
    write_suite(repo, [{"query": "q"}], '[target]\ncallable = "app.py:respond"\n[criteria.number]')
    command = [sys.executable, "-m", "evalreg", "score", "suite.toml", "--out", "out"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    ) as process:
        assert "--resume out" in process.stderr.readline()
        assert process.stderr.readline() == "called\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert "is unfinished" in repo.run("report", "out", status=2).stderr


def heed_ctrl_c():
    """A test run in the background inherits an ignored SIGINT."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_help_leads_with_daily_work_and_names_every_command(repo):
    daily, _, others = repo.run("--help").stdout.partition("Daily work:")[2].partition("\n\n")
    assert len(daily.strip().splitlines()) == 10
    assert all(name in daily + others for name in COMMANDS)
    usual, _, tuning = repo.run("score", "--help").stdout.partition("Tuning options:")
    assert ("--html" in usual, "--workers" in usual, "--workers" in tuning) == (True, False, True)
