"""Microsoft's recorded traffic, replayed through the client."""

import json
from urllib.parse import urlsplit

import pytest

from evalreg.foundation.definition import Details
from evalreg.kinds import define
from support.service import recording, scripted_project

RUNS = [
    "agent_run",
    "code_run",
    "dataset_run",
    "errored_results",
    "failed_run",
    "prompt_run",
    "red_team",
]


def replay(*exchanges):
    return scripted_project(*((each["status"], each["response_body"]) for each in exchanges))


def route(method, path):
    return method, urlsplit(path).path.removeprefix("/p").replace(
        "/openai/evals", "/openai/v1/evals"
    )


@pytest.mark.parametrize("name", ["catalog", "catalog_versions", "code_run", "prompt_run"])
def test_each_recorded_version_is_created_read_updated_and_deleted(shared, name):
    digests = {}
    for exchange in recording(shared, name):
        parts = urlsplit(exchange["path"]).path.split("/")
        sent, echo = exchange["request_body"], exchange["response_body"]
        if parts[1] != "evaluators" or "value" in (echo or {}):
            continue
        with replay(exchange) as (project, seen):
            if exchange["method"] == "POST":
                definition = define(parts[2], sent["definition"])
                digests[parts[2]] = definition.digest
                found = project.catalog.create(definition, {})
                assert json.loads(seen[0].body)["definition"] == sent["definition"]
            elif exchange["method"] == "PATCH":
                details = Details(
                    sent["display_name"], sent["description"], tuple(sent["categories"])
                )
                found = project.catalog.update_details(parts[2], parts[4], details)
                assert (json.loads(seen[0].body), found.definition.details) == (sent, details)
            else:
                call = project.catalog.get if echo else project.catalog.delete
                found = call(parts[2], parts[4])
        assert route(seen[0].method, seen[0].path) == route(exchange["method"], exchange["path"])
        if echo:
            assert (found.digest, found.version) == (digests[parts[2]], echo["version"])
            assert found.created_at.isoformat()[:19] == echo["created_at"][:19]
    assert digests


def test_recorded_listings_are_followed_to_their_end(shared):
    builtins, first, last = recording(shared, "catalog")[-3:]
    with replay(first, last) as (project, seen):
        listed = project.catalog.newest()
    assert (len(listed), listed["kid-friendliness"].version) == (4, "11")
    assert seen[1].path.endswith(f"continuationToken={first['response_body']['continuationToken']}")

    with replay(builtins, last) as (project, _):
        similarity = project.catalog.newest(builtin=True)["builtin.similarity"]
    assert similarity.pin().contract.required_columns == ["query", "response", "ground_truth"]

    with replay(recording(shared, "catalog_versions")[3]) as (project, _):
        assert next(project.catalog.versions("CustomTestEvaluator")).version == "18"


@pytest.mark.parametrize("name", RUNS)
def test_each_recorded_call_of_the_evals_api_is_sent_and_read_unchanged(shared, name):
    exchanges = [
        each
        for each in recording(shared, name)
        if each["path"].startswith(("/openai", "/evaluationtax"))
    ]
    for exchange in exchanges:
        method, path = route(exchange["method"], exchange["path"])
        sent, answer = exchange["request_body"], exchange["response_body"]
        parts = path.removeprefix("/openai/v1").split("/")[1:]
        with scripted_project((exchange["status"], answer), (200, {"data": []})) as (project, seen):
            evals = project.evals
            call = {
                ("PUT", 2): evals.create_taxonomy,
                ("POST", 1): evals.create_eval,
                ("GET", 2): evals.get_eval,
                ("DELETE", 2): evals.delete_eval,
                ("POST", 3): evals.create_run,
                ("GET", 4): evals.get_run,
                ("GET", 5): evals.output_items,
            }[method, len(parts)]
            found = call(*parts[1::2], *([sent] if sent else []))
            if "data" in answer:
                assert list(found) == answer["data"]
                assert seen[-1].path.endswith(f"after={answer['last_id']}") == answer["has_more"]
            elif method != "DELETE":
                assert found == answer
        assert route(seen[0].method, seen[0].path) == (method, path)
        assert json.loads(seen[0].body or "null") == sent
    assert len(exchanges) >= 5
