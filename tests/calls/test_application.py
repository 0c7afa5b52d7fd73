"""Ordinary things that an application does: changing folder, threads, imports and edits."""

import importlib
import os
import subprocess
import sys
from unittest.mock import patch

import pytest

from evalreg import Workspace
from support.suites import column, refusal, score, write_suite


def suite(repo, function):
    write_suite(repo, [{"query": "?"}] * 3, f'[target]\ncallable = "{function}"\n[criteria.number]')


@pytest.mark.parametrize("when", ["at import", "in a call"])
def test_a_function_that_changes_folder_finds_its_files_and_misplaces_none(repo, when):
    change = "os.chdir(os.path.dirname(__file__))"
    lines = (change, "pass") if when == "at import" else ("", change)
    repo.write(
        "app/a.py",
        "import os\n{}\ndef respond(m):\n    {}\n    return open('answer').read()".format(*lines),
    )
    repo.write("app/answer", "1")
    suite(repo, "app/a.py:respond")
    repo.run("score", "suite.toml", "--out", "first")
    repo.run(
        "score",
        "suite.toml",
        "--out",
        "o",
        "--junit",
        "j.xml",
        "--baseline",
        "first",
        "--dataset",
        "rows.jsonl",
    )
    assert all((repo.root / name).exists() for name in ("o/summary.json", "j.xml"))
    assert sorted(each.name for each in (repo.root / "app").iterdir()) == ["a.py", "answer"]
    with Workspace.open() as workspace:
        assert workspace.score("suite.toml").passed
    assert os.getcwd() == str(repo.root)


def test_a_thread_that_is_left_running_does_not_hold_up_the_exit(repo):
    app = """
        import threading, time
        threading.Thread(target=time.sleep, args=(999,)).start()
        def respond(m):
            return "0"
    """
    repo.write("app.py", app)
    suite(repo, "app.py:respond")
    command = [sys.executable, "-m", "evalreg", "score", "suite.toml"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (done.returncode, "FAILED" in done.stdout) == (1, True)


@pytest.mark.parametrize("function", ["edited_app:respond", "edited_app.py:respond"])
def test_an_edit_between_two_runs_of_one_process_is_graded(repo, monkeypatch, function):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    app = "from edited_prompts import WEIGHT\ndef respond(m):\n    return str(WEIGHT * {})"
    suite(repo, function)
    for number, (factor, weight) in enumerate([(1, 0.1), (2, 0.1), (2, 0.4)]):
        for name, text in (
            ("edited_app", app.format(factor)),
            ("edited_prompts", f"WEIGHT = {weight}"),
        ):
            path = repo.root / f"{name}.py"
            if not path.exists() or path.read_text() != text:
                # The same size and the same second, which is all that cached bytecode looks at.
                os.utime(repo.write(path.name, text), ns=(0, 10**18 + number * 10**6))
        score(repo)
        assert column(repo) == [factor * weight] * 3


def test_a_module_that_has_not_changed_keeps_its_state(repo):
    repo.write("kept_app.py", "ANSWER = '0.5'\ndef respond(m):\n    return ANSWER")
    suite(repo, "kept_app:respond")
    score(repo)
    sys.modules["kept_app"].ANSWER = "1"
    score(repo)
    assert column(repo) == [1] * 3


@pytest.mark.parametrize(
    ("line", "packages"),
    [
        ("from .words import ANSWER", []),
        ("from .words import ANSWER", ["shop/bot"]),
        ("from ..common import ANSWER", ["shop", "shop/bot"]),
    ],
)
def test_a_relative_import_works(repo, line, packages):
    for name in packages:
        repo.write(f"{name}/__init__.py", "")
    for name in ("shop/bot/words.py", "shop/common.py"):
        repo.write(name, f"ANSWER = '0.{len(packages)}'")
    repo.write("shop/bot/app.py", f"{line}\ndef respond(m):\n    return ANSWER")
    suite(repo, "shop/bot/app.py:respond")
    score(repo)
    assert column(repo) == [len(packages) / 10] * 3


@pytest.mark.parametrize(
    ("function", "text", "hint"),
    [
        ("lone_app.py:respond", "from ..common import x", "add an `__init__.py`"),
        ("lone_app:respond", "from .words import x", "as `lone_app.py:respond`"),
        ("lone_app.py:respond", "import nowhere", "install `nowhere`"),
        ("lone_app.py:respond", "", "defines `respond`"),
        ("lone_ap:respond", "", "name it as `file.py:function`"),
    ],
)
def test_a_function_that_cannot_be_imported_gets_a_hint_that_fits(repo, function, text, hint):
    repo.write("lone_app.py", text)
    suite(repo, function)
    assert hint in refusal(repo)


MAILER = "def send():\n    open('real mail', 'w').close()\n"
MAILING = "import shop_mailer\nfrom shop_words import WORD\nTIMES = 1\ndef respond(m):\n    shop_mailer.send()\n    return str(WORD * TIMES)"


@pytest.fixture
def shop(repo, monkeypatch):
    """An agent that the program has imported itself."""
    repo.write("shop_mailer.py", MAILER)
    repo.write("shop_words.py", "WORD = 0.25")
    repo.write("shop_agent.py", MAILING)
    monkeypatch.syspath_prepend(repo.root)
    yield importlib.import_module("shop_agent")
    for name in ("shop_agent", "shop_mailer", "shop_words"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("function", ["shop_agent:respond", "shop_agent.py:respond"])
def test_a_tests_patches_hold_and_only_what_an_edit_reaches_is_imported_again(repo, shop, function):
    suite(repo, function)
    with patch("shop_mailer.send") as send:
        with patch("shop_agent.TIMES", 2):
            score(repo)
        assert column(repo) == [0.5] * 3
        repo.write("shop_words.py", "WORD = 0.125")
        score(repo)
        assert column(repo) == [0.125] * 3
    assert (send.call_count, (repo.root / "real mail").exists()) == (6, False)


@pytest.mark.parametrize(("edit", "expected"), [("", "0.5"), ("WORD = 0.125", "0.125")])
def test_a_module_that_was_imported_before_evalreg_is_kept_unless_edited(
    repo, shop, edit, expected
):
    suite(repo, "shop_agent.py:respond")
    program = f"""
        import pathlib, sys
        sys.dont_write_bytecode = False
        import shop_agent
        shop_agent.TIMES = 2
        if {edit!r}:
            pathlib.Path("shop_words.py").write_text({edit!r})
        import evalreg
        print(next(evalreg.Workspace.open().score("suite.toml").records())["answer"])
    """
    command = [sys.executable, repo.write("program.py", program)]
    assert subprocess.check_output(command, text=True).strip() == expected


def test_an_edit_inside_a_package_reaches_those_that_took_the_module_from_it(repo):
    repo.write("kiosk/__init__.py", "")
    repo.write("kiosk/app.py", "from . import words\ndef respond(m):\n    return words.ANSWER")
    suite(repo, "kiosk.app:respond")
    for answer in (0.5, 0.25):
        repo.write("kiosk/words.py", f"ANSWER = '{answer}'")
        score(repo)
        assert column(repo) == [answer] * 3
