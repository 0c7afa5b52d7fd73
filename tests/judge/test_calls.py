"""The cache, the bound on concurrency, and what is retried."""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from evalreg import Workspace
from evalreg.calls import backoff
from evalreg.foundation.errors import EvalregError
from support.judge import (
    DROP,
    TOKENS,
    Raw,
    ScriptedJudge,
    completion,
    grade,
    prompt_evaluator,
    refusal,
)

TONE = prompt_evaluator()
ROW = {"response": "Hello."}


def suite(repo, rows):
    repo.copy("evaluators/brand_voice")
    repo.write("rows.jsonl", [{"query": "Hi?", "response": f"Row {n}"} for n in range(rows)])
    return repo.write("suite.toml", 'dataset = "rows.jsonl"\n[criteria.brand_voice]\n')


def test_at_least_sixteen_rows_are_judged_at_once(repo, judge):
    together = threading.Barrier(16, timeout=20)

    def when_all_have_asked(call):
        together.wait()
        return 4

    judge.answer = when_all_have_asked
    assert repo.run("score", suite(repo, 32), "--json").json["criteria"]["brand_voice"]["mean"] == 4


def test_a_local_judge_that_loops_is_cut_short_and_one_that_reasons_is_not(repo, judge):
    judge.answer = lambda call: completion("so " * call.body["max_tokens"], "length")
    assert "cut off" in repo.run("score", suite(repo, 1), status=1).stdout
    assert len(judge.asked) == 1
    judge.answer = lambda call: completion("<think>", "length") if "max_tokens" in call.body else 4
    repo.run("score", "suite.toml")


def test_a_second_pass_only_asks_which_model_answers(repo, judge):
    repo.run("score", suite(repo, 5))
    assert len(judge.calls) == 5
    again = (
        "import sys; from evalreg.cli.main import main; assert main(['score', 'suite.toml']) == 0;"
        " assert not {'openai', 'azure'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", again], check=True, capture_output=True)
    assert [call.body["max_tokens"] for call in judge.calls[5:]] == [1]


def test_the_bound_holds_for_any_number_of_threads(workspace, judge, monkeypatch):
    monkeypatch.setenv("EVALREG_JUDGE_CONCURRENCY", "2")
    judge.latency = 0.01
    workspace._context.judge()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: grade(workspace, TONE, {"response": str(n)}), range(8)))
    assert len(judge.calls) == 8
    assert judge.most_at_once <= 2


def test_equal_rows_in_flight_cost_one_call(workspace, judge):
    judge.latency = 0.02
    workspace._context.judge()
    with ThreadPoolExecutor(8) as pool:
        assert [r["score"] for r in pool.map(lambda _: grade(workspace, TONE, ROW), range(8))] == [
            5
        ] * 8
    assert len(judge.calls) == 1


def test_the_cache_tells_apart_whatever_could_change_a_reply(workspace, judge, monkeypatch):
    grade(workspace, TONE, ROW)
    assert grade(workspace, TONE, ROW, threshold=4, name="other")["score"] == 5
    assert len(judge.calls) == 1
    grade(workspace, TONE, {"response": "Hello!"})
    grade(workspace, TONE, ROW, judge="another-model")
    grade(workspace, prompt_evaluator("Judge {{response}}"), ROW)
    grade(workspace, prompt_evaluator(type="ordinal", min_value=1, max_value=10), ROW)
    assert len(judge.calls) == 5
    with ScriptedJudge(monkeypatch, answer=2), Workspace.open() as elsewhere:
        assert grade(elsewhere, TONE, ROW)["score"] == 2


@pytest.mark.parametrize("damage", [b"", b"\xff", b"5", b'"{\\"result\\": 9}"'])
def test_a_damaged_cache_entry_is_asked_again(workspace, judge, damage):
    judge.script = [5, 4]
    grade(workspace, TONE, ROW)
    (entry,) = workspace.root.glob(".evalreg/judge/*/*")
    entry.write_bytes(damage)
    assert [grade(workspace, TONE, ROW)["score"] for _ in range(2)] == [4, 4]


def test_a_key_that_the_judge_quotes_is_masked_in_the_cache(workspace, judge, monkeypatch):
    monkeypatch.setenv("SEARCH_API_KEY", "made-up-key-123")
    judge.answer = {"reason": "It leaks made-up-key-123.", "result": 1}
    assert [grade(workspace, TONE, ROW)["reason"] for _ in range(2)] == ["It leaks ***."] * 2
    (entry,) = workspace.root.glob(".evalreg/judge/*/*")
    assert "made-up" not in entry.read_text()


def test_a_cache_that_cannot_be_written_costs_no_verdict(repo, workspace):
    repo.write(".evalreg/judge", "a file in the folder's place")
    assert grade(workspace, TONE, ROW)["score"] == 5


def test_passing_faults_are_retried(workspace, judge):
    judge.script = [refusal(503), DROP, refusal(408), *[refusal(429)] * 4, 4]
    assert grade(workspace, TONE, ROW)["score"] == 4


def test_retry_after_is_waited_out(workspace, judge):
    judge.script = [4, refusal(429, headers={"retry-after-ms": 80})]
    grade(workspace, TONE, {"response": "This one connects."})
    start = time.monotonic()
    assert grade(workspace, TONE, ROW)["score"] == 5
    assert time.monotonic() - start >= 0.06


def test_closing_ends_a_long_wait(workspace, judge):
    asked = threading.Event()
    judge.answer = lambda _: asked.set() or refusal(429, headers={"Retry-After": 3600})
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(grade, workspace, TONE, ROW)
        asked.wait(10)
        workspace._context.judge().close()
        assert "was closed" in str(waiting.exception(10))


@pytest.mark.parametrize(("status", "calls"), [(400, 1), (413, 1), (500, 4), (429, 9)])
def test_a_row_that_keeps_failing_is_an_error(workspace, judge, status, calls):
    judge.answer = refusal(status, "No luck.")
    assert f"answered {status}: No luck." in grade(workspace, TONE, ROW)["error"]
    assert len(judge.calls) == calls


@pytest.mark.parametrize(("status", "hint"), [(500, "that it is running"), (429, "quota")])
def test_a_server_that_fails_row_after_row_stops_the_run(
    workspace, judge, monkeypatch, status, hint
):
    monkeypatch.setattr(backoff, "MOST_GIVEN_UP", 2)
    judge.answer = refusal(status)
    assert grade(workspace, TONE, ROW)["error"]
    with pytest.raises(EvalregError, match=hint):
        grade(workspace, TONE, ROW)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (DROP, "no reply came"),
        (refusal(401), "set OPENAI_API_KEY"),
        (refusal(403), "refused access"),
        (refusal(404, code="DeploymentNotFound"), "name of the deployment"),
        (refusal(400, code="model_not_found"), "name of the deployment"),
        (refusal(429, code="insufficient_quota"), "add credit"),
        (Raw(200, b"<html>"), "does not answer in JSON"),
        (Raw(200, []), "does not answer in JSON"),
    ],
)
def test_what_dooms_every_row_stops_the_run(workspace, judge, answer, message):
    judge.answer = answer
    with pytest.raises(EvalregError, match=message):
        grade(workspace, TONE, ROW)


def test_a_judge_that_refuses_any_request_stops_the_run_at_its_first_rows(repo, judge, monkeypatch):
    monkeypatch.setenv("EVALREG_JUDGE_CONCURRENCY", "1")
    judge.answer = refusal(400, "Not a chat model.")
    assert "refuses every request" in repo.run("score", suite(repo, 60), status=2).stderr
    assert len(judge.calls) < 30
    judge.answer = lambda call: refusal(400, "Filtered.") if "Row" in call.prompt else 5
    figures = repo.run("score", suite(repo, 5), "--json", status=1).json["criteria"]
    assert figures["brand_voice"]["errored"] == 5


def test_a_refused_key_is_exit_status_two(repo, judge):
    judge.answer = refusal(401)
    assert "refused access" in repo.run("score", suite(repo, 3), status=2).stderr


def test_what_a_model_refuses_is_left_out_from_then_on(workspace, judge):
    def picky(call):
        if "temperature" in call.body:
            return refusal(400, "Unsupported value: 'temperature' does not support 0")
        if "json_schema" in call.body["response_format"]:
            return refusal(400, "'response_format' of type 'json_schema' is not supported")
        return 4

    judge.answer = picky
    assert [grade(workspace, TONE, {"response": text})["score"] for text in "ab"] == [4, 4]
    assert len(judge.calls) == 4
    assert judge.calls[-1].body["response_format"] == {"type": "json_object"}


def test_a_server_with_no_json_mode_is_asked_in_words(workspace, judge):
    unknown = refusal(422, "unknown field response_format")
    judge.answer = lambda call: unknown if "response_format" in call.body else 4
    assert grade(workspace, TONE, ROW)["score"] == 4
    assert "a whole number from 1 to 5" in judge.calls[-1].body["messages"][0]["content"]


def test_one_bad_row_does_not_cost_the_others_their_temperature(workspace, judge):
    judge.script = [refusal(400, "Filtered: body temperature")] * 2
    assert "Filtered" in grade(workspace, TONE, ROW)["error"]
    grade(workspace, TONE, {"response": "Fine."})
    assert judge.calls[-1].body["temperature"] == 0


def test_each_trial_asks_the_judge_afresh_and_the_first_shares_a_plain_run(repo, judge):
    repo.run("score", suite(repo, 1))
    judge.answer = 1
    for _ in range(2):
        repo.run("score", "suite.toml", "--trials", "3", "--out", "out", status=1)
        lines = (repo.root / "out/results.jsonl").read_text().splitlines()
        assert [json.loads(each)["results"]["brand_voice"]["score"] for each in lines] == [5, 1, 1]
        assert len(judge.asked) == 3


def test_a_result_has_what_its_call_cost_and_a_cached_one_nothing(repo, judge):
    def result():
        repo.run("score", suite(repo, 1), "--out", "out")
        return json.loads((repo.root / "out/results.jsonl").read_text())["results"]["brand_voice"]

    judge.latency = 0.01
    paid, cached = result(), result()
    assert (paid["tokens"], paid["seconds"] >= 0.01) == (TOKENS, True)
    assert not {"tokens", "seconds"} & cached.keys()


@pytest.mark.parametrize("key", ["x", "t"])
def test_a_dummy_key_garbles_no_refusal(workspace, judge, monkeypatch, key):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    judge.script = [refusal(400, "Unsupported: 'temperature'"), refusal(400, "Too much text.")]
    assert grade(workspace, TONE, ROW)["error"].endswith("Too much text.")
