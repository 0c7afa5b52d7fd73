"""The emulator's agents, the traffic that they leave, and the rules that grade it."""

from dataclasses import replace

import pytest

from evalreg.emulator.server import Emulator
from evalreg.foundation.errors import ServiceError
from evalreg.foundry.project import Project
from evalreg.foundry.rule import Rule, Schedule
from support.service import code, criterion, failure, finish, inline, recording, start

HOUR = 3600
INVOKE = "/agents/support/endpoint/protocols/invocations"


@pytest.fixture(autouse=True)
def scripted(project, emulator):
    project.catalog.create(code(), {})
    emulator.faults.scores["score"] = lambda inputs: 1


def put(project, source, **changes):
    config = {"type": "azure_ai_source", "scenario": source}
    payload = {"data_source_config": config, "testing_criteria": [criterion()]}
    rule = Rule("live", project.evals.create_eval(payload)["id"], source, "support")
    if source == "traces":
        rule = replace(rule, schedule=Schedule("Hourly", 1))
    return project.rules.put(replace(rule, **changes))


def runs_of(project, rule):
    """Return each run, oldest first, with its rows."""
    ended = [finish(project, run) for run in project.evals.list_runs(rule.eval_id)][::-1]
    return [(run, [item["datasource_item"] for item in items]) for run, items in ended]


def said(response):
    return response.json()["output"][-1]["content"][0]["text"]


def test_a_created_agent_is_played_by_its_models_stand_in(project, http, ask):
    definition = {"kind": "prompt", "model": "support", "instructions": "Be brief"}
    for _ in range(2):
        http("POST", "/agents/made/versions", json={"definition": definition})
    agent = project.agents.get("made")
    assert (agent.kind, agent.version) == ("prompt", "2")

    body = {"input": "hi", "agent_reference": {"name": "made"}}
    assert said(http("POST", "/openai/v1/responses", json=body)) == "You said hi (2)"
    http("DELETE", "/agents/made/versions/2")
    assert http("GET", "/agents/made/versions/2").status_code == 404
    assert project.agents.get("made").version == "1"
    http("DELETE", "/agents/made")
    assert project.agents.get("made") is None


def test_a_response_goes_on_from_a_conversation_or_an_earlier_response(http, ask):
    path = "/openai/v1/conversations"
    conversation = http("POST", path, json={}).json()["id"]
    http("POST", f"{path}/{conversation}/items", json={"items": [{"role": "user", "content": "a"}]})
    assert said(ask([], conversation=conversation)) == "You said a (1)"
    second = ask("b", conversation=conversation)
    assert said(second) == "You said b (3)"
    assert said(ask("c", previous_response_id=second.json()["id"])) == "You said c (5)"
    assert said(http("GET", f"/openai/v1/responses/{second.json()['id']}")) == "You said b (3)"

    http("DELETE", f"{path}/{conversation}")
    unkept = ask("d", store=False).json()["id"]
    assert ask("e", conversation=conversation).status_code == 404
    assert ask("e", previous_response_id=unkept).status_code == 404


def test_a_response_shows_the_agents_tool_calls(ask):
    (call,) = [each for each in ask("refund").json()["output"] if each["type"] != "message"]
    assert (call["type"], call["name"], call["arguments"]) == (
        "function_call",
        "refund",
        '{"n": 5}',
    )


def test_a_hosted_agent_answers_only_at_its_endpoint_on_its_protocols(project, emulator, http, ask):
    emulator.hosted["support"] = ["responses"]
    agent = project.agents.get("support")
    assert (agent.kind, agent.protocols) == ("hosted", ("responses",))
    assert "only be called through the agent endpoint" in ask("hi").text
    assert said(ask("hi", own=True)) == "You said hi (1)"
    assert http("POST", INVOKE, json={}).status_code == 404

    emulator.hosted["support"] = ["invocations"]
    assert ask("hi", own=True).status_code == 404
    assert http("POST", INVOKE, json={"a": 1}).json() == {"output_text": 'You said {"a": 1} (1)'}


def test_a_target_on_the_invocations_protocol_takes_its_own_body(project, emulator, ask):
    template = inline([{"query": "hi"}], "support")
    own = template | {"input_messages": {"message": "{{item.query}}"}}
    assert "must be a template" in failure(start, project, own).message

    emulator.hosted["support"] = ["responses", "invocations"]
    _, (answered,) = finish(project, start(project, own))
    _, (failed,) = finish(project, start(project, template))
    assert answered["datasource_item"]["sample.output_text"] == 'You said {"message": "hi"} (1)'
    assert "takes invocations" in failed["sample"]["error"]["message"]


def test_a_continuous_rule_makes_a_run_of_each_response_up_to_its_cap(project, emulator, ask):
    rule = put(project, "responses", max_rows=2)
    for text in ("a", "b", "over the cap"):
        ask(text)
    emulator.advance(HOUR)
    ask("c")
    ask("not kept", store=False)
    assert [rows[0]["query"] for _, rows in runs_of(project, rule)] == ["a", "b", "c"]


def test_a_continuous_run_has_the_recorded_shape(project, ask, shared):
    rule = put(project, "responses")
    ask("a")
    ((run, (row,)),) = runs_of(project, rule)

    (recorded,) = recording(shared, "continuous_rule")[6]["response_body"]["data"]
    (item,) = recording(shared, "response_run")[2]["response_body"]["data"]
    for part in ("properties", "data_source", "metadata"):
        assert run[part].keys() == recorded[part].keys()
    assert (run.keys(), row.keys()) == (recorded.keys(), item["datasource_item"].keys())


def test_the_sampling_rate_is_a_percentage(project, ask):
    rule = put(project, "responses", sample=1.0)
    for _ in range(20):
        ask("a")
    assert len(list(project.evals.list_runs(rule.eval_id))) <= 1


@pytest.mark.parametrize(
    ("hosted", "code"), [(["responses"], "session_not_accessible"), ([], "NotFoundError")]
)
def test_a_continuous_rule_cannot_read_what_an_endpoint_answered(
    project, emulator, ask, hosted, code
):
    rule = put(project, "responses")
    emulator.hosted["support"] = hosted
    ask("a", own=True)
    ((run, _),) = runs_of(project, rule)
    assert (run["status"], run["error"]["inner_error"]) == ("failed", {"code": code})


def test_a_continuous_rule_over_a_hosted_agent_is_refused(project, emulator, ask):
    emulator.hosted["support"] = ["responses"]
    with pytest.raises(ServiceError, match="not supported for evaluation rules"):
        put(project, "responses")


def test_a_trace_rule_grades_each_interval_once(project, emulator, ask):
    ask("before the rule")
    rule = put(project, "traces", max_rows=2)
    ask("a", own=True)
    assert runs_of(project, rule) == []
    emulator.advance(HOUR)
    for text in "bcd":
        ask(text)
    emulator.advance(2 * HOUR)

    (_, first), (_, second), (idle, _) = runs_of(project, rule)
    assert [(row["response"], row["agent_id"]) for row in first] == [
        ("You said a (1)", "support:1")
    ]
    assert len(second) == 2
    assert "No trace data found" in idle["error"]["message"]


def test_a_cron_rule_fires_by_its_expression(project, emulator):
    rule = put(project, "traces", schedule=Schedule("Cron", expression="0 */6 * * *"))
    emulator.advance(24 * HOUR)
    fired = [run["created_at"] % (6 * HOUR) for run in project.evals.list_runs(rule.eval_id)]
    assert fired == [0] * 4
    wrong = replace(rule, schedule=Schedule("Cron", expression="61 * * * *"))
    assert failure(project.rules.put, wrong).status == 400


def test_a_rule_whose_eval_has_gone_switches_itself_off(project, emulator):
    project.evals.delete_eval(put(project, "traces").eval_id)
    emulator.advance(HOUR)
    rule = project.rules.get("live")
    assert (rule.enabled, "was not found" in rule.error) == (False, True)


def test_a_read_can_show_a_rule_as_enabled_after_it_was_disabled(project, emulator):
    emulator.faults.enabled_lag = 30
    project.rules.put(replace(put(project, "traces"), enabled=False))
    assert project.rules.get("live").enabled
    emulator.advance(30)
    assert not project.rules.get("live").enabled


def test_a_new_trace_cannot_be_found_until_it_is_ingested(project, emulator, ask):
    emulator.faults.ingestion_lag = 120
    eval_id = put(project, "traces").eval_id
    source = {"type": "azure_ai_traces", "agent_id": "support:7"}
    ask("a", version="7")
    ask("of another version")

    def found():
        _, items = finish(project, project.evals.create_run(eval_id, {"data_source": source}))
        return [item["datasource_item"]["query"] for item in items]

    assert found() == []
    emulator.advance(121)
    assert found() == ["a"]


def test_the_state_keeps_a_clock_that_was_moved(tmp_path):
    def now(seconds):
        with (
            Emulator(tmp_path / "other", root=tmp_path) as emulator,
            Project(emulator.endpoint, emulator.token) as project,
        ):
            emulator.advance(seconds)
            return project.catalog.now()

    assert now(100 * HOUR) <= now(0)
