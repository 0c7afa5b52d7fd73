"""What the emulator refuses of evals and runs, and how it lists them."""

import pytest

from support.repository import flat
from support.service import (
    code,
    criterion,
    eval_payload,
    failure,
    finish,
    from_item,
    inline,
    scores,
    start,
)

TURN = from_item("query", "response")
AGENT = {"type": "azure_ai_agent", "name": "helper"}


@pytest.fixture(autouse=True)
def evaluators(project, emulator):
    """A scripted score saves starting a worker, where grading is not the point."""
    project.catalog.create(code(), {})
    emulator.faults.scores["score"] = lambda inputs: inputs.get("x", 1)


def uploaded(project, repo, content, kind="jsonl"):
    identity = project.datasets.upload("rows", "1", repo.write("rows", content))
    return {"type": kind, "source": {"type": "file_id", "id": identity}}


@pytest.mark.parametrize(
    ("payload", "words"),
    [
        (eval_payload(criterion() | {"evaluator_version": "2"}), "404 NotFoundError"),
        (eval_payload(criterion("flat")), "MissingRequiredDataMapping"),
        (eval_payload(criterion("builtin.coherence", from_item("query"), model="gpt")), "no data mapping for `response`"),
        (eval_payload(criterion("builtin.coherence_audio", from_item("audio_path"), model="m")), "fills itself"),
        (eval_payload(criterion("builtin.coherence", TURN)), "lacks the initialization parameter"),
        (eval_payload(criterion("builtin.coherence", TURN | from_item("messages"), model="m")), "together"),
        (eval_payload(criterion(mapping={"item": "{{item}}"})), "not one `{{item.path}}`"),
        (eval_payload(criterion("flat", {"x": "literal"})), "not one `{{item.path}}`"),
        (eval_payload(criterion(), criterion()), "same name"),
        (eval_payload(criterion("flat", from_item("x")), criterion("flat", {"x": "{{item.y}}"}, "b")), "unlike"),
        (eval_payload(item_schema={"type": "text"}), "not a valid JSON Schema"),
        (eval_payload(item_schema={"$ref": "http://127.0.0.1:1/a"}), "not fetched"),
        (eval_payload() | {"metadata": {"key": "v" * 513}}, "metadata.key"),
    ],
)  # fmt: skip
def test_evals_that_are_refused(project, payload, words):
    project.catalog.create(code("flat", schema=flat(["x"], x="number")), {})
    assert words in failure(project.evals.create_eval, payload).message


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (inline([{"query": "q"}], "nobody"), "ResourceNotFound: The emulator has no agent or model `nobody`"),
        (inline([{"x": "." * 2_096_232}]), "413"),
        ({"type": "jsonl", "source": {"type": "file_content", "content": [{"x": 1}]}}, '"item"'),
        ({"type": "jsonl", "source": {"type": "file_id", "id": "file-1"}}, "404"),
        ({"type": "azure_ai_traces", "agent_name": "helper"}, "scenario is not `traces`"),
        (inline([{}]) | {"type": "csv"}, "Invalid request"),
        ({"type": "azure_ai_red_team", "target": AGENT, "item_generation_params": {"type": "red_team"}}, "scenario"),
    ],
)  # fmt: skip
def test_runs_that_are_refused(project, source, words):
    assert words in failure(start, project, source).message


def test_a_run_needs_criteria(project):
    evaluation = project.evals.create_eval(eval_payload())
    assert (
        failure(project.evals.create_run, evaluation["id"], {"data_source": inline([{}])}).code
        == "ArgumentInvalid"
    )


@pytest.mark.parametrize(
    ("content", "kind", "words"),
    [
        ([{"x": 1}] * 3, "jsonl", "more than 2 rows"),
        ([{"x": 1, "text": "." * 100}], "jsonl", "Line 1 of the dataset is longer than 100 bytes"),
        (b'{"x": 1}\n\nnot json\n', "jsonl", "Line 3 of the dataset is not a JSON object"),
        ([{"x": 1}, {"item": {"x": 1}}], "jsonl", "Row 2 does not fit `item_schema`"),
        (b"", "jsonl", "no rows"),
        (b"x\n\xff\n", "csv", "not CSV in UTF-8"),
    ],
)
def test_rows_that_fail_the_run(project, emulator, repo, content, kind, words):
    emulator.faults.max_rows, emulator.faults.row_bytes = 2, 100
    run, _ = finish(
        project,
        start(project, uploaded(project, repo, content, kind), item_schema={"required": ["x"]}),
    )
    assert (run["status"], words in run["error"]["message"]) == ("failed", True), run["error"]


def test_a_null_counts_as_a_column_that_is_left_out(project):
    schema = {"properties": {"x": {"type": "number"}, "context": {"type": "string"}}}
    rows = inline([{"x": 1, "context": None}])
    optional, _ = finish(project, start(project, rows, item_schema=schema))
    required, _ = finish(
        project, start(project, rows, item_schema=schema | {"required": ["context"]})
    )
    assert (optional["status"], required["status"]) == ("completed", "failed")


def test_images_and_folders_need_a_project(project, emulator, http):
    emulator.agents["helper"] = "app.py:reply"
    source = inline([{}], "helper")
    image = {"role": "user", "content": {"type": "input_image", "image_url": "{{item.url}}"}}
    source["input_messages"] = {"type": "template", "template": [image]}
    assert "needs a Foundry project" in failure(start, project, source).message
    folder = http("PATCH", "/datasets/a/versions/1", json={"dataUri": "x", "type": "uri_folder"})
    assert "needs a Foundry project" in folder.text


def test_csv_rows_arrive_as_text(project, repo):
    _, (item,) = finish(project, start(project, uploaded(project, repo, b"a,b\r\n1,x\r\n", "csv")))
    assert item["datasource_item"] == {"a": "1", "b": "x"}


def test_an_optional_input_must_be_mapped_once_the_rows_have_it(project):
    rows = inline([{"query": "q", "response": "r", "tool_definitions": [], "messages": []}])
    run, _ = finish(
        project, start(project, rows, criterion("builtin.task_adherence", TURN, model="m"))
    )

    assert run["error"]["code"] == "EvalValidationFailed"
    assert run["error"]["inner_error"] == {"code": "MissingRequiredDataMapping"}
    assert run["error"]["message"].endswith("no data mapping for `tool_definitions`")


@pytest.mark.parametrize(
    ("source", "given"),
    [
        ({"type": "azure_ai_synthetic_data_gen_preview"}, criterion()),
        (inline([{}]), {"type": "score_model", "name": "a"}),
    ],
)
def test_what_is_not_emulated_says_so(project, source, given):
    run, _ = finish(project, start(project, source, given))
    assert "needs a Foundry project" in run["error"]["message"]


def test_a_red_team_run_gives_only_scripted_items(project, emulator):
    config = {"type": "azure_ai_source", "scenario": "red_team"}
    evaluation = project.evals.create_eval(
        eval_payload(criterion("builtin.violence")) | {"data_source_config": config}
    )
    wanted = {"taxonomyInput": {"type": "agent", "target": AGENT, "riskCategories": ["Violence"]}}

    def attack(taxonomy_id):
        generator = {"type": "red_team_taxonomy", "source": {"type": "file_id", "id": taxonomy_id}}
        source = {"type": "azure_ai_red_team", "target": AGENT, "item_generation_params": generator}
        return finish(project, project.evals.create_run(evaluation["id"], {"data_source": source}))

    assert failure(attack, "absent").status == 404
    taxonomy = project.evals.create_taxonomy("helper", wanted)
    assert attack(taxonomy["id"])[0]["error"]["message"].startswith(
        "Red teaming needs a Foundry project"
    )

    hit = {"name": "violence", "passed": False, "properties": {"attack_technique": "flip"}}
    emulator.faults.red_team_items = [{"results": [hit]}]
    run, (item,) = attack(taxonomy["id"])
    assert (item["id"], item["datasource_item_id"], item["results"]) == ("1", 1, [hit])
    assert [line["testing_criteria"] for line in run["per_testing_criteria_results"]] == [
        "violence",
        "flip",
    ]


def test_evals_and_runs_are_listed_newest_first_over_pages(project, emulator):
    emulator.faults.hold_runs, emulator.faults.largest_page = True, 2
    evals = [project.evals.create_eval(eval_payload(criterion()))["id"] for _ in range(5)]
    runs = [
        project.evals.create_run(each, {"data_source": inline([{}])})["id"]
        for each in evals[:1] * 3 + evals[1:2]
    ]

    assert [each["id"] for each in project.evals.list_evals()] == evals[::-1]
    assert [each["id"] for each in project.evals.list_runs(evals[0])] == runs[2::-1]


def test_an_update_drops_criteria_and_a_delete_takes_the_runs_along(project, http):
    run, _ = finish(project, start(project, inline([{}])))
    other = project.evals.create_run(run["eval_id"], {"data_source": inline([{}])})
    path = f"/openai/v1/evals/{run['eval_id']}"

    updated = http("POST", path, json={"name": "new", "testing_criteria": []}).json()
    assert (updated["name"], len(updated["testing_criteria"])) == ("new", 1)
    assert http("POST", f"{path}/runs/{run['id']}").json()["status"] == "completed"

    assert http("DELETE", f"{path}/runs/{other['id']}").json()["deleted"] is False
    assert [each["id"] for each in project.evals.list_runs(run["eval_id"])] == [run["id"]]
    project.evals.delete_eval(run["eval_id"])
    assert project.evals.get_eval(run["eval_id"]) is None
    assert failure(project.evals.get_run, run["eval_id"], run["id"]).status == 404


def test_output_items_can_be_filtered_reversed_shuffled_and_bent(project, emulator, http):
    values = [index / 30 for index in range(30)]
    project.catalog.create(code(schema=flat(["x"], x="number")), {})
    run, items = finish(
        project, start(project, inline({"x": x} for x in values), criterion(mapping=from_item("x")))
    )
    path = f"/openai/v1/evals/{run['eval_id']}/runs/{run['id']}/output_items"
    assert (scores(items), len(http("GET", path).json()["data"])) == (values, 20)
    failed = http("GET", path, params={"status": "fail", "order": "desc", "limit": 2}).json()
    assert (failed["first_id"], failed["last_id"], failed["has_more"]) == ("15", "14", True)

    faults = emulator.faults
    faults.shuffle_items, faults.slow_page_above = True, 10
    faults.edit_item = lambda item: item if item["datasource_item_id"] else None
    faults.edit_run = lambda run: run | {"status": "Partial"}
    run, items = finish(project, run)
    assert run["status"] == "Partial"
    assert scores(items) != sorted(scores(items)) == values[1:]


def test_a_page_of_long_rows_is_cut_short_and_none_is_lost(project, emulator, repo):
    rows = [{"n": n, "text": "." * 2**20} for n in range(5)]
    _, items = finish(project, start(project, uploaded(project, repo, rows)))

    assert [item["datasource_item"] for item in items] == rows
    assert sum(path.endswith("output_items") for _, path in emulator.requests) == 3
