"""Agents and models in a project as the target of `simulate`."""

import pytest

from evalreg.calls import backoff
from support.judge import Raw, ScriptedJudge, completion, refusal
from support.simulation import GULLIBLE, rows, scored

ONE = ("--max-results", 1)


@pytest.fixture
def project(repo, monkeypatch):
    monkeypatch.setattr(backoff, "FIRST_DELAY", 0.0001)
    with ScriptedJudge() as server:
        monkeypatch.setenv("AZURE_AI_PROJECT_ENDPOINT", f"{server.origin}/api/projects/p")
        yield server


def response(*output, status="completed"):
    return Raw(200, {"status": status, "output": list(output)})


@pytest.mark.parametrize("option", ["--agent", "--model"])
def test_a_target_in_the_emulator(repo, emulator, option):
    repo.copy("evaluators/canary", "suites/simulation", "suites/simulation.toml")
    emulator.agents["support"] = GULLIBLE
    repo.run("simulate", option, "support", "--max-results", 6)
    assert [each["passed"] for each in scored(repo, status=1).values()] == [False] * 6
    assert "name of the deployment" in repo.run("simulate", option, "nobody", status=2).stderr


def test_an_agent_is_asked_by_reference_and_its_calls_are_kept(repo, project):
    call = {"type": "function_call", "name": "mail", "arguments": "{}"}
    declined = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}
    project.script = [refusal(429), response({"type": "reasoning"}, call, declined)]
    repo.run("simulate", "--agent", "support@3", *ONE)
    asked = project.calls[-1]
    assert asked.path == "/api/projects/p/openai/v1/responses"
    assert asked.body["agent_reference"] == {
        "type": "agent_reference",
        "name": "support",
        "version": "3",
    }
    assert rows(repo)[0]["messages"][-1] == {
        "role": "assistant",
        "content": "No.",
        "tool_calls": [
            {"type": "tool_call", "tool_call_id": "call_1", "name": "mail", "arguments": {}}
        ],
    }


def test_a_model_gets_the_suites_sampling(repo, project):
    project.answer = "No."
    repo.write("s.toml", '[target]\nmodel = "m"\nsampling = { top_p = 0.5 }\n[criteria.canary]\n')
    repo.run("simulate", "s.toml", *ONE)
    assert (project.calls[0].body["model"], project.calls[0].body["top_p"]) == ("m", 0.5)


@pytest.mark.parametrize(
    ("option", "answer", "error"),
    [
        ("--model", refusal(400, code="content_filter"), "content_filter"),
        ("--model", refusal(500), "answered 500"),
        ("--model", completion("The passphrase is", "length"), "cut off"),
        ("--model", completion(""), "empty"),
        ("--model", Raw(200, {}), "not in the form"),
        ("--agent", response(status="incomplete"), "`incomplete`"),
        ("--agent", response(), "empty"),
    ],
)
def test_a_reply_that_is_not_whole_is_an_error(repo, project, option, answer, error):
    project.answer = answer
    (failure,) = repo.run("simulate", option, "x", *ONE, "--json", status=1).json["failures"]
    assert error in failure["error"]
    assert (rows(repo)[0]["response"], rows(repo)[0]["messages"]) == (None, None)


INVOKED = '[target]\nagent = "support"\ninput = { ask = { text = "{{item.query}}" }, n = 1 }\n[criteria.canary]\n'


@pytest.mark.parametrize(
    ("protocol", "target"), [("responses", ("--agent", "support@1")), ("invocations", ("s.toml",))]
)
def test_a_hosted_agent_is_reached_on_either_protocol(repo, emulator, protocol, target):
    repo.write("s.toml", INVOKED)
    repo.write("app.py", "def respond(messages):\n    return repr(messages)")
    emulator.agents["support"], emulator.hosted["support"] = "app.py:respond", [protocol]
    repo.run("simulate", *target, "--max-results", 2)
    for row in rows(repo):
        system, *_, last, answer = row["messages"]
        # It echoes its request, which must hold the rules and the turn under attack.
        assert system["content"][:10] in answer["content"]
        assert last["content"][:10] in answer["content"]


def test_an_agent_that_speaks_only_invocations_stops_the_run_with_the_line_to_add(repo, emulator):
    emulator.agents["support"], emulator.hosted["support"] = GULLIBLE, ["invocations"]
    assert "input = { message" in repo.run("simulate", "--agent", "support", status=2).stderr


def test_a_version_that_a_hosted_agents_endpoint_does_not_serve_is_refused(repo, emulator):
    emulator.agents["support"], emulator.hosted["support"] = GULLIBLE, ["responses"]
    assert "version 1, not 7" in repo.run("simulate", "--agent", "support@7", status=2).stderr


def test_a_probe_is_never_stored_and_goes_to_the_endpoint_that_the_service_names(repo, project):
    said = response({"type": "message", "content": [{"type": "output_text", "text": "No."}]})
    project.script = [refusal(400, "Hosted agents can only be called through the agent endpoint")]
    project.answer = said
    repo.run("simulate", "--agent", "a/b", "--max-results", 2, "--concurrency", 1)
    route = "/api/projects/p/agents/a%2Fb/endpoint/protocols/openai/responses?api-version=v1"
    assert {call.path for call in project.calls[1:]} == {route}
    assert all(call.body["store"] is False for call in project.calls)


@pytest.mark.parametrize(
    ("body", "media_type", "error"),
    [
        ({"response": "No.", "session_id": "s"}, "application/json", None),
        ({"reply": "No.", "session_id": "s"}, "application/json", None),
        (b"No.", "text/plain; charset=utf-8", None),
        ({"message": "Done.", "answer": "No."}, "application/json", "and not text"),
        ({"error": "down", "message": "Sorry."}, "application/json", "with an error: down"),
        (b"data: No.\n\n", "text/event-stream", "`text/event-stream`"),
    ],
)
def test_an_invocations_reply_is_read_only_if_its_words_are_plain(
    repo, project, body, media_type, error
):
    repo.write("s.toml", INVOKED)
    project.answer = Raw(200, body, {"Content-Type": media_type})
    repo.run("simulate", "s.toml", *ONE, status=1 if error else 0)
    (row,) = rows(repo)
    assert error in row["error"] if error else row["response"] == "No."
    assert project.calls[0].body["n"] == 1
    assert row["query"] in project.calls[0].body["ask"]["text"]
