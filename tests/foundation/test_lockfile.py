"""The lockfile merges cleanly, survives races, and is refused where it cannot be trusted."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalreg import InputError, Lock
from evalreg.kinds import define
from evalreg.kinds.lock import Lockfile

ENDPOINT = "https://acme.services.ai.azure.com/api/projects/prod"
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


def pin(name, columns=None):
    return define(
        name, {"type": "code", "code_text": name, "data_schema": {"properties": columns}}
    ).pin("1")


@pytest.fixture
def lockfile(tmp_path):
    return Lockfile(tmp_path / "evaluators.lock.json", ENDPOINT, lambda: tmp_path)


@given(
    st.dictionaries(st.text(min_size=1), st.dictionaries(st.text(), VALUES, max_size=2), max_size=3)
)
def test_a_lockfile_round_trips(entries):
    lock = Lock(ENDPOINT).with_pins(pin(name, columns) for name, columns in entries.items())
    assert Lock.parse(lock.dumps(), Path("x")) == lock
    assert Lock(ENDPOINT).with_pins(reversed(list(lock.pins.values()))).dumps() == lock.dumps()


@given(
    VALUES,
    st.sampled_from(
        ["lock_version", "endpoint", "evaluators", "version", "data_schema", "metrics"]
    ),
)
def test_no_damage_crashes_the_reader(value, key):
    data = Lock(ENDPOINT).with_pins([pin("a")]).to_dict()
    (data if key in data else data["evaluators"]["a"])[key] = value
    try:
        outcome = Lock.parse(json.dumps(data), Path("x")).dumps()
    except InputError as error:
        outcome = str(error)
    assert outcome.startswith(("{", "x:"))


def test_format_one_is_frozen():
    text = """{"lock_version": 1, "endpoint": "local", "evaluators": {"a": {"version": "3",
        "digest": "sha256:%s", "type": "code", "data_schema": {}, "init_parameters": {},
        "metrics": {}, "levels": ["turn"]}}}""" % ("0" * 64)
    lock = Lock.parse(text, Path("x"))
    assert lock.dumps() == json.dumps(json.loads(text), indent=2) + "\n"
    assert lock.criterion("a") == {
        "type": "azure_ai_evaluator",
        "name": "a",
        "evaluator_name": "a",
        "evaluator_version": "3",
    }


def test_branches_that_pin_different_names_merge(repo):
    def commit(*names):
        repo.write("evaluators.lock.json", Lock(ENDPOINT).with_pins(map(pin, names)).dumps())
        repo.git("add", ".")
        repo.git("commit", "-m", "Pin")

    repo.git("init")
    commit("b", "d")
    repo.git("switch", "-c", "other")
    commit("a", "b", "d")
    repo.git("switch", "main")
    commit("b", "d", "e")
    repo.git("merge", "other")
    assert list(Lock.load("evaluators.lock.json").pins) == ["a", "b", "d", "e"]


def test_concurrent_writers_lose_nothing_and_no_change_touches_nothing(lockfile):
    with ThreadPoolExecutor(4) as threads:
        list(
            threads.map(
                lambda n: lockfile.update(lambda lock: lock.with_pins([pin(f"e{n}")])), range(8)
            )
        )
    before = lockfile.path.stat()
    assert len(lockfile.update(lambda lock: lock.with_pins([pin("e0")])).pins) == 8
    assert (lockfile.path.stat().st_ino, lockfile.path.stat().st_mtime_ns) == (
        before.st_ino,
        before.st_mtime_ns,
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"lock_version": 2, "pins": []}', "upgrade evalreg"),
        ("{\n<<<<<<< HEAD\n", ":2: E010 the lockfile has merge-conflict markers"),
        (Lock(ENDPOINT + "2").dumps(), "was made for"),
        (
            '{"lock_version": 1,\n"evaluators": {},\n"evaluators": {}}',
            ":3: E004 has the key `evaluators` twice",
        ),
        ('{"lock_version": NaN}', "not a JSON number"),
        ('{"lock_version": 1,}', ":1: E004 is not valid JSON"),
        ("[" * 101 + "1" + "]" * 101, "deeper than 100"),
        ("[" * 99_999, "deeper than 100"),
    ],
    ids=range(8),
)
def test_a_lockfile_that_cannot_be_trusted_is_refused_and_left_alone(lockfile, text, message):
    lockfile.path.write_text(text)
    with pytest.raises(InputError, match=message):
        lockfile.update(lambda lock: lock.with_pins([pin("a")]))
    assert lockfile.path.read_text() == text


def test_keys_of_a_later_release_are_accepted_and_survive_a_rewrite(lockfile):
    later = Lock(ENDPOINT).with_pins([pin("a"), pin("b")]).to_dict()
    later["rules"] = {"nightly": [1.5, None]}
    later["evaluators"]["a"]["signature"] = {"by": "platform"}
    lockfile.path.write_text(json.dumps(later))

    lockfile.update(lambda lock: lock.with_pins([pin("a"), pin("c")]).without(["b"]))

    rewritten = json.loads(lockfile.path.read_text())
    assert rewritten["rules"] == later["rules"]
    assert rewritten["evaluators"]["a"] == later["evaluators"]["a"]
    assert list(rewritten["evaluators"]) == ["a", "c"]
    assert "signature" not in rewritten["evaluators"]["c"]
