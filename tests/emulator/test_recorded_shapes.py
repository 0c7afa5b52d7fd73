"""The recorded requests, sent to the emulator: its answers have the recorded shapes."""

import base64
import re
from urllib.parse import urlsplit

import pytest
import requests

from support.service import recording, wait

#: What the emulator has nothing true to say about, and what varies from one recording to the next.
NOT_EMULATED = re.compile(
    r"^\.(properties|metadata|data_source|per_model_usage|taxonomyCategories|systemData|isSingleFile)\b"
    r"|\.results\.sample|\.usage|\.skipped|\.error\.inner_error|\.input\.(type|content)$"
    r"|\.datasource_item\.(\w+_id|agent_\w+|sample\.output_items\.)"
)
#: What the emulator has, as the later recordings or the contract do, and the earlier ones lack.
NEWER = re.compile(
    r"\.(errored|status|location|testing_criteria\.data_mapping)$|\.sample\.(input|output)\."
)
KINDS = {bool: "boolean", int: "number", float: "number", str: "text", list: "list", dict: "object"}


def shape(value, path=""):
    """Return each key's path with its kind of value, which is None for a null."""
    found = {path: KINDS.get(type(value))}
    if isinstance(value, dict):
        for key, child in value.items():
            found |= shape(child, f"{path}.{key}")
    elif isinstance(value, list):
        for child in value:
            found |= {key: kind for key, kind in shape(child, path).items() if key != path}
    return found


def differences(ours, recorded):
    ours, recorded = shape(ours), shape(recorded)
    found = dict.fromkeys(recorded.keys() - ours.keys(), "missing")
    found |= {path: "extra" for path in ours.keys() - recorded.keys() if not NEWER.search(path)}
    for path in ours.keys() & recorded.keys():
        if len({ours[path], recorded[path]} - {None}) > 1:
            found[path] = f"{ours[path]}, not {recorded[path]}"
    return {path: fault for path, fault in found.items() if not NOT_EMULATED.search(path)}


class Replay:
    """Sends recorded requests, with the ids and versions that the emulator gave in their place."""

    def __init__(self, http):
        self.http, self.ids = http, {}

    def translate(self, value):
        if isinstance(value, dict):
            return {key: self.translate(each) for key, each in value.items()}
        if value == "<code>":
            return "def grade(sample, item):\n    return 0.2\n"
        if isinstance(value, str):
            for theirs, ours in self.ids.items():
                value = value.replace(theirs, ours)
        return value

    def send(self, exchange):
        path = urlsplit(exchange["path"]).path.replace("/openai/evals", "/openai/v1/evals")
        answer = self.http(
            exchange["method"], self.translate(path), json=self.translate(exchange["request_body"])
        )
        assert answer.status_code == exchange["status"], answer.text
        ours, theirs = answer.json() if answer.content else None, exchange["response_body"]
        if ours and "evaluator_type" in ours:
            self.ids[f"{ours['name']}/versions/{theirs['version']}"] = (
                f"{ours['name']}/versions/{ours['version']}"
            )
        elif ours and "id" in ours:
            self.ids[theirs["id"]] = ours["id"]
        return ours


def map_inputs_by_name(payload, project):
    """Early in 2026 the service let a required input go unmapped. It no longer does."""
    for given in payload["testing_criteria"]:
        if (
            given.get("evaluator_name", "").startswith("builtin.")
            and "evaluator_version" not in given
        ):
            columns = project.catalog.get(
                given["evaluator_name"], "latest"
            ).definition.contract.columns
            wanted = {name: f"{{{{item.{name}}}}}" for name in columns if name != "messages"}
            given["data_mapping"] = wanted | given.get("data_mapping", {})


@pytest.mark.parametrize(
    "name",
    [
        "catalog",
        "catalog_versions",
        "code_run",
        "prompt_run",
        "agent_run",
        "dataset_run",
        "errored_results",
        "red_team",
    ],
)
def test_answers_have_the_recorded_shapes(shared, name, emulator, project, http, repo):
    exchanges, replay, last = recording(shared, name), Replay(http), None
    repo.write("agent.py", "def reply(messages):\n    return 'Paris'\n")
    emulator.agents["sanitized-agent-name"] = "agent.py:reply"
    judged = [*project.catalog.newest(builtin=True), "my_custom_evaluator_prompt"]
    emulator.faults.scores = dict.fromkeys(judged, lambda inputs: 1)
    pages = [each["response_body"]["data"] for each in exchanges if "output_items" in each["path"]]
    emulator.faults.red_team_items = [
        {"results": item["results"], "sample": item["sample"]} for page in pages for item in page
    ]

    for exchange in exchanges:
        recorded = exchange["response_body"] or {}
        if exchange["path"].startswith("https://"):
            grant = last["blobReference"]
            url = grant["credential"]["sasUri"].replace("?", "/sample_data_evaluation.jsonl?")
            assert (
                requests.put(
                    url, base64.b64decode(exchange["request_body"]), timeout=20
                ).status_code
                == 201
            )
            replay.ids[
                exchanges[0]["response_body"]["blobReference"]["blobUri"].replace(":443", "")
            ] = grant["blobUri"]
            continue
        if "testing_criteria" in (exchange["request_body"] or {}):
            map_inputs_by_name(exchange["request_body"], project)
        if recorded.get("object") == "eval.run" and exchange["method"] == "GET":
            assert wait(project, last)["status"] == "completed"
            if recorded["status"] == "in_progress":
                continue
        last = replay.send(exchange) or {}
        if "value" in recorded:
            assert {"value", "nextLink"} <= last.keys() <= recorded.keys() | {"continuationToken"}
            assert last["value"][0].keys() == recorded["value"][0].keys()
        else:
            found = differences(last, recorded)
            if name == "dataset_run":
                # There, an item's `sample` holds the judge's conversation.
                found = {path: found[path] for path in found if ".data.sample." not in path}
            assert {k: v for k, v in found.items() if ".data_mapping." not in k} == {}, exchange[
                "path"
            ]


def test_a_failed_run_has_the_recorded_shape(shared, project, http):
    create, _, failed, items, _ = recording(shared, "failed_run")
    replay = Replay(http)
    evaluation = replay.send(create)
    run = project.evals.create_run(
        evaluation["id"], {"data_source": failed["response_body"]["data_source"]}
    )
    replay.ids[failed["response_body"]["id"]] = wait(project, run)["id"]

    assert differences(replay.send(failed), failed["response_body"]) == {}
    assert replay.send(items) == items["response_body"]
