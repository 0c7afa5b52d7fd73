"""Which failures of the team's function are repeated, as real client libraries raise them."""

import socket
import time
import urllib.request

import httpx
import httpx2
import openai
import pytest
import requests
from azure.core import PipelineClient
from azure.core.rest import HttpRequest

from evalreg.calls.backoff import CallError
from evalreg.calls.limit import Limit
from evalreg.targets.faults import failure_of
from support.judge import DROP, ScriptedJudge, refusal
from support.suites import calls, column, score, write_agent, write_suite

BODY = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
CALLABLE = '[target]\ncallable = "bot.py:respond"\n'


def with_openai(url):
    with openai.OpenAI(
        base_url=url, api_key="none", max_retries=0, http_client=httpx2.Client(verify=False)
    ) as client:
        client.chat.completions.create(**BODY)


def with_azure(url):
    with PipelineClient(url, policies=[]) as client:
        client.send_request(HttpRequest("POST", url, json=BODY)).raise_for_status()


CLIENTS = {
    "openai": with_openai,
    "httpx": lambda url: httpx.post(url, json=BODY, verify=False).raise_for_status(),
    "httpx2": lambda url: httpx2.post(url, json=BODY, verify=False).raise_for_status(),
    "requests": lambda url: requests.post(url, json=BODY).raise_for_status(),
    "azure-core": with_azure,
    "urllib": lambda url: urllib.request.urlopen(url, b"{}"),
}


def failure(call, *arguments):
    try:
        call(*arguments)
    except Exception as error:
        return failure_of(error)
    pytest.fail("the call worked")


@pytest.mark.parametrize("call", CLIENTS.values(), ids=CLIENTS)
def test_only_throttling_a_5xx_and_a_failed_connection_may_pass(call):
    def wrapped(url):
        try:
            call(url)
        except Exception as error:
            raise RuntimeError("the agent failed") from error

    with ScriptedJudge() as server, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for ask in (call, wrapped):
            server.script = [refusal(429, headers={"Retry-After": 7}), refusal(503), DROP]
            seen = [failure(ask, server.url) for _ in range(3)]
            seen.append(failure(ask, f"http://127.0.0.1:{deaf.getsockname()[1]}"))
            found = [(each.status, each.retry_after) for each in seen]
            assert found == [(429, 7), (503, None), (None, None), (None, None)]
            for status in (400, 401, 404):
                server.script = [refusal(status)]
                assert not isinstance(failure(ask, server.url), CallError)


def test_an_account_with_no_credit_is_not_asked_again():
    with ScriptedJudge(answer=refusal(429, code="insufficient_quota")) as server:
        assert not isinstance(failure(with_openai, server.url), CallError)


@pytest.mark.parametrize(
    ("error", "may_pass"),
    [
        (ConnectionResetError(), True),
        (ExceptionGroup("tasks", [ConnectionResetError()]), True),
        (ExceptionGroup("tasks", [ConnectionResetError(), KeyError()]), False),
        (RuntimeError("429"), False),
        (FileNotFoundError(), False),
    ],
)
def test_an_error_is_known_by_its_kind_and_not_its_words(error, may_pass):
    assert isinstance(failure_of(error), CallError) == may_pass


def test_a_crash_is_its_rows_error_and_is_not_repeated(repo):
    write_agent(repo, None, "raise KeyError('refunded already')")
    write_suite(repo, [{"query": "1"}], CALLABLE + "retries = 5\n[criteria.number]")
    score(repo, status=1)
    assert calls(repo) == ["1"]
    assert "KeyError: 'refunded already'" in column(repo, "error")[0]


@pytest.mark.parametrize(("setting", "made"), [("", 3), ("retries = 0", 1), ("retries = 4", 5)])
def test_retries_sets_how_often_a_failed_connection_is_repeated(repo, setting, made):
    write_agent(repo, None, "raise ConnectionResetError('gone')")
    write_suite(repo, [{"query": "1"}], f"{CALLABLE}{setting}\n[criteria.number]")
    assert score(repo, status=1).get("retries", {}).get("target_calls", 0) == made - 1
    assert len(calls(repo)) == made
    assert "ConnectionResetError: gone" in column(repo, "error")[0]


def test_a_throttled_function_is_called_again_after_retry_after(repo):
    app = """
        import os, urllib.request
        def respond(messages):
            urllib.request.urlopen(open("url").read(), b"{}").close()
            return "1"
    """
    repo.write("bot.py", app)
    write_suite(repo, [{"query": "1"}], CALLABLE + "[criteria.number]")
    asked = []
    with ScriptedJudge() as server:
        answers = [refusal(429, headers={"retry-after-ms": 100}), "Yes."]
        server.answer = lambda _: asked.append(time.monotonic()) or answers.pop(0)
        repo.write("url", server.url)
        assert score(repo, status=0)["retries"] == {"target_calls": 1}
    assert asked[1] - asked[0] >= 0.1


@pytest.mark.parametrize(
    ("setting", "at_once"), [("", 64), ("retries = 0", 8), ("gate = { max_p95_seconds = 60 }", 8)]
)
def test_few_calls_begin_at_once_if_a_crowd_could_fail_a_gate(repo, monkeypatch, setting, at_once):
    loads, start = [], Limit.start
    monkeypatch.setattr(
        Limit, "start", lambda *given: loads.append(given[0].calls) or start(*given)
    )
    write_agent(repo, None, "return '1'")
    write_suite(repo, [{"query": "1"}], f"{CALLABLE}{setting}\n[criteria.number]")
    score(repo)
    assert loads == [at_once]
