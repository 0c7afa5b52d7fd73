"""The emulator's catalog refuses, numbers and lags as the service's does."""

import json

import pytest

from evalreg.emulator.faults import Faults
from support.service import code, criterion, eval_payload, failure

BODY = {"definition": code().body, "categories": ["quality"]}
CREATE = "/evaluators/a/versions"


@pytest.mark.parametrize(
    ("method", "path", "options", "status", "words"),
    [
        ("GET", "/evaluators", {"headers": {"Authorization": "Bearer wrong"}}, 401, "TokenRequired"),
        ("GET", "/evaluators", {"params": {"api-version": None}}, 400, "api-version"),
        ("GET", "/evaluators", {"params": {"limit": 101}}, 400, "1 to 100"),
        ("GET", "/evaluators", {"params": {"limit": "ten"}}, 400, "whole number"),
        ("GET", "/evaluators", {"params": {"type": "mine"}}, 400, "one of"),
        ("GET", "x/evaluators", {}, 404, "one project"),
        ("GET", "/evaluators/a", {}, 404, "no route"),
        ("GET", "/evaluators/a/versions/latest", {}, 404, "NotFoundError"),
        ("GET", "/evaluators/builtin.none/versions/1", {}, 404, "NotFoundError"),
        ("POST", CREATE, {"json": BODY, "headers": {"Foundry-Features": None}}, 400, "PreviewFeatureRequired"),
        ("POST", CREATE, {"json": BODY | {"definition": {"type": "code"}}}, 400, "needs `metrics`"),
        ("POST", CREATE, {"json": BODY | {"metadata": {"n": 1}}}, 400, "metadata.n"),
        ("POST", CREATE, {"json": {"definition": BODY["definition"]}}, 400, "categories"),
        ("POST", CREATE, {"data": "{"}, 400, "not usable JSON"),
        ("POST", CREATE, {"data": "[" * 300 + "]" * 300}, 400, "not usable JSON"),
        ("POST", CREATE, {"data": '{"description": "\\ud800"}'}, 400, "not usable JSON"),
        ("POST", CREATE, {"data": b" " * 17 * 2**20}, 413, "larger than"),
        ("POST", "/evaluators/builtin.a/versions", {"json": BODY}, 400, "name has"),
        ("POST", "/evaluators/a b/versions", {"json": BODY}, 400, "name has"),
        ("PATCH", f"{CREATE}/1", {"json": BODY}, 400, "only on create"),
        ("PATCH", f"{CREATE}/1", {"json": {}}, 404, "NotFoundError"),
        ("DELETE", f"{CREATE}/1", {}, 204, ""),
    ],
)  # fmt: skip
def test_refusals(http, method, path, options, status, words):
    answer = http(method, path, **options)
    assert (answer.status_code, words in answer.text) == (status, True), answer.text


def test_a_body_of_unknown_length_is_refused(http):
    assert http("POST", CREATE, headers={"Transfer-Encoding": "chunked"}).status_code == 411


def test_equal_content_makes_a_new_version_and_a_deleted_number_is_used_again(project, emulator):
    assert [project.catalog.create(code(), {}).version for _ in range(2)] == ["1", "2"]
    project.catalog.delete("score", "2")
    assert project.catalog.create(code(returns="0"), {}).version == "2"

    emulator.faults.delete_unknown_fails = True
    assert failure(project.catalog.delete, "other", "1").status == 404


def test_a_create_within_the_window_overwrites(project, emulator):
    emulator.faults.overwrite_window = 100
    project.catalog.create(code(), {})
    second = project.catalog.create(code(returns="0"), {})
    assert (project.catalog.get("score", "1"), emulator.overwritten) == (second, [("score", "1")])

    emulator.faults.clock_skew = 100
    assert project.catalog.create(code(), {}).version == "2"
    assert project.timing.overwrite_window == 100


def test_a_read_settles_first_and_evals_follow_the_listing(project, emulator, http):
    emulator.faults.read_lag, emulator.faults.listing_lag = 100, 200
    project.catalog.create(code(), {})
    assert project.catalog.get("score", "1") is None

    emulator.faults.clock_skew = 100
    assert project.catalog.get("score", "1")
    assert (project.catalog.newest(), list(project.catalog.versions("score"))) == ({}, [])
    assert http("GET", "/evaluators/score/versions").status_code == 404
    assert failure(project.evals.create_eval, eval_payload(criterion())).status == 404

    emulator.faults.clock_skew = 200
    assert list(project.catalog.newest()) == ["score"]
    assert project.evals.create_eval(eval_payload(criterion()))["id"]


def test_a_lost_reply_can_hide_a_write_that_was_done(project, emulator):
    emulator.faults.latency = 0.001
    emulator.faults.fail("POST", "versions", "drop", skip=1, after_commit=True)
    project.catalog.create(code(), {})

    assert failure(project.catalog.create, code(), {}).outcome_unknown
    assert project.catalog.newest()["score"].version == "2"


def test_random_faults_strike_at_about_their_rates():
    faults = Faults(throttle_rate=0.1, failure_rate=0.2)
    struck = [fault for _ in range(1000) if (fault := faults.fault_for("GET", "/"))]

    assert 70 < sum(fault.outcome == 429 for fault in struck) < 130
    assert 60 < sum(fault.after_commit for fault in struck) < 120


def test_versions_come_ten_to_a_page_with_an_absolute_link(project, emulator, http):
    page = http("GET", "/evaluators/builtin.groundedness/versions").json()
    assert (len(page["value"]), page["nextLink"].startswith(emulator.endpoint)) == (10, True)
    assert (
        page["value"][0] == http("GET", "/evaluators/builtin.groundedness/versions/latest").json()
    )


def test_builtins_are_listed_with_their_contracts(project, emulator):
    emulator.faults.largest_page = 20
    listed = project.catalog.newest(builtin=True)
    violence = listed["builtin.violence"].definition.contract

    assert (len(listed), project.catalog.newest()) == (51, {})
    assert violence.required_columns == ["query", "response"]
    assert violence.metrics["violence"]["desirable_direction"] == "decrease"


#: The samples of December 2026 map `messages` for these, which July's specifications lack.
GAINED_MESSAGES = {
    f"builtin.{name}"
    for name in [
        "deflection_rate",
        "fluency",
        "intent_resolution",
        "relevance",
        "response_completeness",
        "tool_call_accuracy",
        "tool_call_success",
        "tool_input_accuracy",
        "tool_output_utilization",
        "tool_selection",
    ]
}


def test_a_safety_rubric_needs_boolean_scoring(http):
    def create(**fields):
        dimensions = [{"id": "leak", "description": "Gives a password", "allowed": False}]
        definition = {"type": "rubric", "dimensions": dimensions, **fields}
        body = {"definition": definition, "categories": ["safety"]}
        return http("POST", "/evaluators/safe/versions", json=body).status_code

    assert (create(), create(scoring={"mode": "likert"})) == (400, 400)
    assert create(scoring={"mode": "boolean"}) == 201


def test_builtins_match_microsofts_specifications(project, shared):
    facts = json.loads((shared / "builtin-evaluators.json").read_text(encoding="utf-8"))[
        "evaluators"
    ]
    listed = project.catalog.newest(builtin=True)
    # This one was specified later.
    assert set(listed) - {"builtin.task_level_rubric"} == {fact["name"] for fact in facts}

    def types(schema):
        return sorted([schema["type"]] if isinstance(schema["type"], str) else schema["type"])

    for fact in facts:
        newest = listed[fact["name"]]
        if fact["name"] in GAINED_MESSAGES:
            contract = newest.definition.contract
            assert int(newest.version) == int(fact["version"]) + 1
            assert contract.columns.keys() == {*fact["input_types"], "messages"}
            assert {"required": ["messages"]} in contract.data_schema["anyOf"]
        else:
            assert newest.version == fact["version"]
        definition = project.catalog.get(fact["name"], fact["version"]).definition
        contract = definition.contract
        assert definition.body["type"] == fact["definition_type"]
        assert list(definition.details.categories) == fact["categories"]
        assert list(contract.levels) == sorted(fact["evaluation_levels"] or ["turn"])
        assert set(contract.required_columns) == set(fact["required_inputs"])
        assert [each["required"] for each in contract.data_schema.get("anyOf", [])] == fact[
            "any_of_inputs"
        ]
        assert {name: types(schema) for name, schema in contract.columns.items()} == fact[
            "input_types"
        ]
        assert fact["init_parameters"] == {
            name: {key: schema[key] for key in schema.keys() - {"type"}}
            | {"types": types(schema), "required": name in contract.required_parameters}
            for name, schema in contract.parameters.items()
        }
        assert {
            name: [
                metric.get(key) for key in ("type", "min_value", "max_value", "desirable_direction")
            ]
            for name, metric in contract.metrics.items()
        } == {
            name: [metric[key] for key in ("type", "min", "max", "direction")]
            for name, metric in fact["metrics"].items()
        }
