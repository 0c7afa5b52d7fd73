"""A repository as an earlier release left it, put back under the names that the release gave."""

import json
import shutil
import socket
import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from support.judge import ScriptedJudge
from support.repository import CHECKOUT

STORED = CHECKOUT / "tests/stored"
#: The server's address is part of each key in the judge's cache.
JUDGE_ADDRESS = ("127.0.0.1", 8080)


def restore(repo, release):
    shutil.copytree(STORED / release, repo.root, dirs_exist_ok=True)
    (repo.root / "dot-evalreg").rename(repo.root / ".evalreg")
    for source in list(repo.root.rglob("*.py.txt")):
        source.rename(source.with_suffix(""))
    root = json.dumps(str(repo.root))[1:-1].encode()
    for file in (repo.root / "runs").glob("*/*"):
        file.write_bytes(file.read_bytes().replace(b"{repository}", root))
    dump = repo.root / ".evalreg/emulator/state.db.sql"
    with closing(sqlite3.connect(dump.with_suffix(""))) as database:
        database.executescript(dump.read_text(encoding="utf-8"))
    dump.unlink()


@pytest.fixture
def judge(monkeypatch):
    """A judge on a free port, which gets every connection that is meant for JUDGE_ADDRESS."""
    connect = socket.socket.connect
    with ScriptedJudge(monkeypatch, answer=1) as scripted:
        # The stored cache names no model, so it serves only a judge that names none.
        scripted.models = []
        actual = ("127.0.0.1", urlsplit(scripted.url).port)

        def redirect(self, address):
            return connect(self, actual if address == JUDGE_ADDRESS else address)

        monkeypatch.setattr(socket.socket, "connect", redirect)
        monkeypatch.setenv("OPENAI_BASE_URL", "http://{}:{}/v1".format(*JUDGE_ADDRESS))
        yield scripted


def cut_to(stored, found):
    """Return `found` without the keys that `stored` lacks, since later releases may add some."""
    if isinstance(stored, dict) and isinstance(found, dict):
        return {key: cut_to(stored[key], found[key]) for key in stored if key in found}
    if isinstance(stored, list) and isinstance(found, list) and len(stored) == len(found):
        return [cut_to(*pair) for pair in zip(stored, found, strict=True)]
    return found


def assert_holds(found, stored):
    assert cut_to(stored, found) == stored


def outcomes(folder):
    """Return each row's id, answer, scores and verdicts. The wording of an error may change."""
    lines = map(json.loads, (folder / "results.jsonl").read_bytes().splitlines())
    return [(line["row"], line["id"], line.get("answer"), _verdicts(line)) for line in lines]


def _verdicts(line):
    results = line["results"] | line.get("composites", {})
    return {
        name: (result["score"], result["passed"], result["error"] is None)
        for name, result in results.items()
        # Since 0.3.0 an attack also has this result, which is the worst of the others.
        if name != "red_team"
    }


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}
