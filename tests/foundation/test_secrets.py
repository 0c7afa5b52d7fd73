"""Keys stay out of errors, and a target's output stays text. Every key here is made up."""

import subprocess
import sys

import pytest

from evalreg.foundation.config import Config
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.privacy import masked, remember_secrets
from evalreg.foundation.text import shorten

KEY = "made-up/0123456789+abcdef"


def suite(repo, app):
    repo.evaluator("tone")
    repo.write("app.py", app)
    repo.write("rows.jsonl", [{"query": "::error::x \x1b[2J"}])
    repo.write(
        "s.toml", 'dataset = "rows.jsonl"\n[target]\ncallable = "app.py:reply"\n[criteria.tone]'
    )


@pytest.mark.parametrize("place", ["shell", ".env"])
def test_a_key_in_a_targets_error_reaches_no_report_and_no_file(repo, monkeypatch, place):
    key = f"{KEY}{place}"
    if place == "shell":
        monkeypatch.setenv("SEARCH_API_KEY", key)
    else:
        repo.write(".env", f"SEARCH_API_KEY={key}")
    suite(
        repo,
        f"""
        from urllib.parse import urlencode
        KEY = {key!r}
        def reply(messages):
            print(KEY)
            raise ValueError(f"refused {{KEY}} at /?{{urlencode({{'key': KEY}})}}")
        """,
    )
    reports = ["--html", "out/r.html", "--junit", "out/r.xml", "--markdown", "out/r.md"]
    ran = repo.run("score", "s.toml", "--out", "out/run", *reports, status=1)
    assert "refused *** at /?key=***" in ran.stdout
    saved = [
        each.read_text(errors="replace") for each in repo.root.glob("out/**/*") if each.is_file()
    ]
    assert not [text for text in (ran.stdout, ran.stderr, *saved) if "0123456789" in text]


@pytest.mark.parametrize(
    ("name", "value", "left"),
    [
        ("SYSTEM_ACCESSTOKEN", "made-up-one", "***"),
        ("db_password", "made-up-two", "***"),
        ("AWS_SECRET_ACCESS_KEY_2", "made-up-three", "***"),
        ("DATABASE_URL", "postgres://me:made-up-four@db/x", "postgres://me:***@db/x"),
        ("STORAGE", "Name=a;AccountKey=made-up-five==;B=c", "Name=a;AccountKey=***;B=c"),
        ("OPENAI_API_KEY", "x", None),
        ("PWD", "/some/folder", None),
        ("AZURE_FEDERATED_TOKEN_FILE", "/some/file", None),
        ("KEY_VAULT_NAME", "our-vault", None),
        ("TOKENIZER_MODEL", "some-model", None),
        ("DB_PASS", "fakeAAAA1111", "***"),
        ("SSH_PASSPHRASE", "fakeBBBB2222", "***"),
        ("SQL_CONN_STR", "fakeCCCC3333", "***"),
        ("FIRST_PASS_MODEL", "some-other-model", None),
        ("PROXY_BYPASS", "intranet.example", None),
    ],
)
def test_what_counts_as_a_secret(name, value, left):
    remember_secrets({name: value})
    assert masked(value) == (left or value)


def test_a_key_is_masked_before_a_message_is_cut():
    remember_secrets({"A_KEY": KEY})
    assert shorten(f"refused: {KEY}", 20) == "refused: ***"


def test_dotenv_fills_in_its_own_variables_and_never_the_shells(repo, monkeypatch):
    monkeypatch.setenv("SHELL_KEY", KEY)
    repo.write(".env", "A=a\nB=${A}/${UNSET:-b}\nC=https://x.invalid/${SHELL_KEY}\nD=${C}\n")
    config = Config.load(repo.root)
    assert config.dotenv == {"A": "a", "B": "a/b"}
    with pytest.raises(EvalregError, match=r"D in \.env takes a value from the shell"):
        config.variable("D")


def test_the_shells_token_does_not_go_to_an_endpoint_in_dotenv(repo, emulator, monkeypatch):
    monkeypatch.delenv("AZURE_AI_PROJECT_ENDPOINT")
    repo.write(".env", f"AZURE_AI_PROJECT_ENDPOINT={emulator.endpoint}")
    assert "401" in repo.run("pin", "builtin.f1_score", status=2).stderr
    repo.write(
        ".env", f"AZURE_AI_PROJECT_ENDPOINT={emulator.endpoint}\nEVALREG_TOKEN={emulator.token}"
    )
    repo.run("pin", "builtin.f1_score")


@pytest.mark.parametrize(
    "command", [["score", "s.toml"], ["simulate", "--callable", "app.py:reply"]]
)
def test_what_a_target_prints_is_inert_however_it_prints(repo, command):
    suite(
        repo,
        """
        import logging, os, subprocess, sys
        sys.stdout.reconfigure(encoding="utf-8")
        TEXT = "::error::x \\x1b[2J"
        print(TEXT[0], end="", flush=True)
        print(TEXT[1:])
        logging.warning("##vso[task.complete]")
        os.write(1, TEXT.encode() + b"\\n")
        subprocess.run([sys.executable, "-Sc", f"print({TEXT!r}, end='')"])
        def reply(messages):
            return "Hi."
        """,
    )
    ran = subprocess.run(
        [sys.executable, "-m", "evalreg", *command, "--json"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert ran.stdout.startswith("{")
    assert ran.stderr.count(": :error::x \\x1b[2J\n") == 3
    assert "## vso[task.complete]" in ran.stderr
