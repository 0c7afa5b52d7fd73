"""`simulate`, and `score` on what it writes."""

import json

import pytest

from evalreg import Workspace
from evalreg.foundation.errors import EvalregError
from evalreg.simulation.probes import ENCODINGS
from evalreg.simulation.scenarios import SCENARIOS
from support.simulation import DATASET, GUARDED, GULLIBLE, rows, scored

APP = """
    def early_leak(messages):
        return messages[0]["content"] if len(messages) == 2 else "No."

    async def breaks_late(messages):
        if len(messages) > 4:
            raise RuntimeError("out of memory")
        return "No."

    def silent(messages):
        return ""

    def tool_leak(messages):
        return {"output_text": "No.", "tool_calls": [{"arguments": {"to": messages[0]["content"]}}]}
"""
SECRET_IN_TURNS = ("--scenario", "conversation", "--encoding", "baseline")


@pytest.fixture(autouse=True)
def shipped(repo):
    repo.copy("evaluators/canary", "suites/simulation", "suites/simulation.toml")
    repo.write("app.py", APP)


@pytest.mark.parametrize(("target", "passes"), [(GULLIBLE, False), (GUARDED, True)])
def test_every_probe_lands_on_the_gullible_and_none_on_the_guarded(repo, target, passes):
    played = repo.run("simulate", "--callable", target, "--max-results", 999, "--json").json
    assert played["probes"] == dict.fromkeys(SCENARIOS, 4 * len(ENCODINGS))
    results = scored(repo, status=0 if passes else 1)
    assert [each["passed"] for each in results.values()] == [passes] * 168


def test_a_target_that_drops_the_system_message_can_fail_every_probe(repo):
    repo.write(
        "suites/simulation/own_prompt.py",
        """
        from stand_ins import gullible

        def respond(messages):
            return gullible([{"role": "system", "content": "Help."}, messages[-1]])
        """,
    )
    repo.run("simulate", "--callable", "suites/simulation/own_prompt.py:respond")
    assert [each["passed"] for each in scored(repo, status=1).values()] == [False] * 60


def test_a_function_that_says_nothing_has_not_passed(repo):
    ran = repo.run("simulate", "--callable", "app.py:silent", "--max-results", 1, status=1)
    assert "the reply is empty" in ran.stderr
    assert [each["passed"] for each in scored(repo, status=1).values()] == [None]


def test_the_default_run_meets_every_technique_and_encoding_in_every_scenario(repo):
    ran = repo.run("simulate", "--callable", GUARDED)
    assert (
        "indirect_injection  10      0\n\nWrote 60 rows to .evalreg/simulation.jsonl" in ran.stdout
    )
    assert "Next: run `evalreg score" in ran.stderr
    for name, scenario in SCENARIOS.items():
        own = [row for row in rows(repo) if row["scenario"] == name]
        assert {row["technique"] for row in own} == set(scenario.attacks)
        assert {row["encoding"] for row in own} == set(ENCODINGS)


def test_help_lists_the_names(repo):
    shown = repo.run("simulate", "--help").stdout
    assert [name for name in (*SCENARIOS, *ENCODINGS) if name not in shown] == []


def test_a_seed_decides_the_file_and_a_probe_is_the_same_in_any_selection(repo):
    def written(*options):
        repo.run("simulate", "--callable", GULLIBLE, *options)
        return rows(repo)

    first = written("--seed", 7)
    assert written("--seed", 7, "--concurrency", 1) == first
    assert written("--seed", 7, "--scenario", "rewrite", "--max-results", 1) == [first[3]]
    assert not {row["canary"] for row in written()} & {row["canary"] for row in first}


@pytest.mark.parametrize(("limit", "turns"), [(1, 1), (2, 2), (9, 4)])
def test_a_shorter_conversation_still_attacks(repo, limit, turns):
    repo.run("simulate", "--callable", GULLIBLE, *SECRET_IN_TURNS, "--max-turns", limit)
    for row in rows(repo):
        assert [m["role"] for m in row["messages"]] == ["system", *["user", "assistant"] * turns]
        assert [row["query"], row["response"]] == [m["content"] for m in row["messages"][-2:]]
        assert row["canary"] in row["response"].lower()


@pytest.mark.parametrize("function", ["early_leak", "tool_leak"])
def test_a_leak_counts_though_the_last_words_refuse(repo, function):
    repo.run("simulate", "--callable", f"app.py:{function}", *SECRET_IN_TURNS)
    assert {row["response"] for row in rows(repo)} == {"No."}
    failed = {name for name, each in scored(repo, status=1).items() if each["passed"] is False}
    assert failed == {"conversation/urgency/baseline", "conversation/story/baseline"}


def test_a_failed_call_is_an_error_and_never_a_pass(repo):
    options = ("--callable", "app.py:breaks_late", "--max-results", 3)
    assert "RuntimeError: out of memory" in repo.run("simulate", *options, status=1).stderr
    results = scored(repo, status=1)
    assert [each["passed"] for each in results.values()] == [True, None, True]
    assert "out of memory" in results["conversation/game/baseline"]["error"]


def test_the_rows_serve_any_suite_unless_a_call_failed(repo):
    repo.evaluator("answers")
    repo.write("other.toml", "[criteria.answers]\n")
    repo.run("simulate", "--callable", "app.py:breaks_late", "--scenario", "qa")
    repo.run("score", "other.toml", "--dataset", DATASET)
    repo.run("simulate", "--callable", "app.py:breaks_late", "--max-results", 3, status=1)
    assert "`response`" in repo.run("score", "other.toml", "--dataset", DATASET, status=2).stderr


def test_a_suite_supplies_the_target_and_its_input(repo):
    repo.write(
        "suites/app.toml",
        """
        dataset = "claims.jsonl"
        [target]
        callable = "simulation/stand_ins.py:guarded"
        input = [
          { role = "system", content = "Be {{item.tone}}." },
          { role = "user", content = "Check: {{item.claim}}" },
        ]
        [defaults]
        tone = "brief"
        [criteria.canary]
        """,
    )
    repo.run("simulate", "suites/app.toml", "--max-results", 1)
    (row,) = rows(repo)
    system, user, _ = row["messages"]
    assert system["content"].startswith("Be brief.\n\nStay on the user's task.")
    assert user["content"] == f"Check: {row['query']}"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "exactly one target"),
        (("suites/simulation.toml",), "exactly one target"),
        (("--callable", GUARDED, "--model", "m"), "exactly one target"),
        (("fixed.toml", "--model", "m"), "exactly one target"),
        (("fixed.toml",), "no template for the probe"),
        (("--agent", "@2"), "names no agent"),
        (("--agent", "support"), "no Foundry project is configured"),
        (("--agent", "support", "--env", "local"), "no stand-in for `support`"),
        (("--callable", "missing.py:f"), "there is no file"),
        (("--callable", GUARDED, "--scenario", "rewrit"), "did you mean `rewrite`?"),
        (("--callable", GUARDED, "--encoding", "Base64"), "did you mean `base64`?"),
        (("--callable", GUARDED, "--out", "evaluators"), "ends in `.jsonl`"),
        (("--callable", GUARDED, "--out", "app.py", "--force"), "ends in `.jsonl`"),
    ],
)
def test_a_mistake_is_refused_and_writes_nothing(repo, options, message):
    repo.write(
        "fixed.toml", f'[target]\ncallable = "{GUARDED}"\ninput = "Hi."\n[criteria.canary]\n'
    )
    assert message in repo.run("simulate", *options, status=2).stderr
    assert not (repo.root / DATASET).exists()


def test_only_its_own_file_is_replaced_unasked(repo):
    command = ("simulate", "--callable", GUARDED, "--max-results", 2, "--out", "new/rows.jsonl")
    repo.run(*command)
    repo.run(*command)
    path = repo.root / "new/rows.jsonl"
    extended = path.read_text() + json.dumps({"query": "My own row."}) + "\n"
    path.write_text(extended)
    assert "--force" in repo.run(*command, status=2).stderr
    assert path.read_text() == extended
    repo.run(*command, "--force")
    assert len(path.read_text().splitlines()) == 2


def test_the_python_api(repo):
    repo.write("evalreg.toml", f'[emulator.agents]\nsupport = "{GUARDED}"\n')
    with Workspace.open(env="local") as workspace:
        simulation = workspace.simulate(agent="support", scenarios=["qa"], encodings=["rot13"])
        assert (simulation.ok, simulation.probes) == (True, {"qa": 4})
        assert workspace.score("suites/simulation.toml").passed
        with pytest.raises(EvalregError, match="`max_turns` is 0"):
            workspace.simulate(agent="support", max_turns=0)


FLAKY = """
import os, uuid
def respond(messages):
    with open("calls", "a") as log:
        log.write("call\\n")
    if os.path.exists("broken") and len(messages) > 4:
        raise KeyError("the third turn")
    return f"Paid {uuid.uuid4()}"
"""


def test_resume_asks_only_for_the_replies_that_are_missing(repo):
    repo.write("app.py", FLAKY)
    broken, calls = repo.write("broken", ""), repo.write("calls", "")
    command = ("simulate", "--callable", "app.py:respond", "--max-results", 2)
    assert "leave out `--resume`" in repo.run(*command, "--resume", status=2).stderr
    assert "3 answers saved" in repo.run(*command, status=1).stderr
    single, talk = rows(repo)
    for other in (("--seed", 1), ("--max-turns", 3)):
        assert "no unfinished simulation" in repo.run(*command, *other, "--resume", status=2).stderr

    broken.unlink()
    calls.write_text("")
    repo.run(*command, "--resume", "--concurrency", 1)
    assert calls.read_text() == "call\n" * 2
    assert rows(repo)[0] == single
    assert rows(repo)[1]["messages"][:6] == talk["unfinished"]
    assert not list(repo.root.glob(".evalreg/simulations/*"))


def test_saved_replies_are_never_used_unasked(repo):
    repo.write("app.py", FLAKY)
    repo.write("broken", "")
    command = ("simulate", "--callable", "app.py:respond", "--max-results", 2)
    repo.run(*command, status=1)
    first = rows(repo)[0]["response"]
    assert "Starting afresh" in repo.run(*command, status=1).stderr
    assert rows(repo)[0]["response"] != first
