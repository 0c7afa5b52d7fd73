"""Payloads come from the lockfile alone, in the shapes that the service takes."""

import json
import shutil
import subprocess
import sys

import pytest

from evalreg import EvalregError, Lock, Suite
from support.repository import GRADE, flat, nested
from support.suites import AGENT, answers, refusal, write_suite

TALK = [{"role": "user", "content": "q"}, {"role": "assistant", "content": "a"}]


@pytest.fixture
def payload(repo, emulator, monkeypatch):
    monkeypatch.setenv("JUDGE_MODEL_DEPLOYMENT", "gpt-4o-mini")

    def build(rows, body, *builtins):
        write_suite(
            repo,
            rows,
            body + "".join(f'\n[criteria.{b}]\nevaluator = "builtin.{b}"' for b in builtins),
        )
        repo.run("publish")
        if builtins:
            repo.run("pin", *(f"builtin.{name}" for name in builtins))
        return repo.run("payload", "suite.toml").json

    return build


def by_name(payloads, key):
    return {each["name"]: each.get(key) for each in payloads["eval"]["testing_criteria"]}


def test_the_fact_checker_gives_the_expected_payloads(repo, shared, payload, monkeypatch):
    expected = json.loads((shared / "expected-payloads.json").read_text())
    rows = [each["item"] for each in expected["run"]["data_source"]["source"]["content"]]
    repo.copy("evaluators/source_recency", "evaluators/_lib")
    body = 'name = "fact-checker"\n[target]\nagent = "fact-checker-agent"\n[criteria.source_recency]\nthreshold = 0.2'
    payload(rows, body)
    lockfile = repo.root / "evaluators.lock.json"
    lockfile.write_text(lockfile.read_text().replace('"version": "1"', '"version": "3"'))
    shutil.rmtree(repo.root / "evaluators")
    monkeypatch.delenv("AZURE_AI_PROJECT_ENDPOINT")
    assert repo.run("payload", "suite.toml").json == expected


def test_a_nested_criterion_has_no_mapping_and_a_flat_one_maps_every_field(repo, payload):
    repo.evaluator("nest", GRADE, nested(["days"], response="string", days="number"))
    repo.evaluator(
        "flat", GRADE, flat(["response"], response="string", days="integer", unused="string")
    )
    built = payload([{"query": "q", "days": 1}], AGENT + "[criteria.nest]\n[criteria.flat]")
    assert by_name(built, "data_mapping") == {
        "nest": None,
        "flat": {"response": "{{sample.output_text}}", "days": "{{item.days}}"},
    }
    assert by_name(built, "evaluator_version") == {"nest": "1", "flat": "1"}
    assert built["eval"]["data_source_config"] == {
        "type": "custom",
        "include_sample_schema": True,
        "item_schema": {
            "type": "object",
            "properties": {"days": {"type": "integer"}, "query": {"type": "string"}},
            "required": ["days", "query"],
        },
    }


def test_built_ins_get_the_part_of_the_reply_that_they_judge(payload):
    names = ("task_adherence", "task_completion", "tool_call_accuracy", "groundedness", "violence")
    built = payload([{"query": "q", "context": "c"}], AGENT, *names)
    asked, tools = {"query": "{{item.query}}"}, {"tool_definitions": "{{sample.tool_definitions}}"}
    actions, text = {"response": "{{sample.output_items}}"}, {"response": "{{sample.output_text}}"}
    assert by_name(built, "data_mapping") == {
        "task_adherence": asked | actions | tools,
        "task_completion": asked | actions | tools,
        "tool_call_accuracy": asked | actions | tools | {"tool_calls": "{{sample.tool_calls}}"},
        "groundedness": asked | text | tools | {"context": "{{item.context}}"},
        "violence": asked | text,
    }
    parameters = by_name(built, "initialization_parameters")
    assert parameters["task_adherence"] == {"deployment_name": "gpt-4o-mini"}
    assert parameters["groundedness"] == {"deployment_name": "gpt-4o-mini", "threshold": 3}
    assert parameters["violence"] == {"threshold": 3}


def test_a_stored_reply_is_judged_by_the_same_part_as_a_new_one(payload):
    row = {"item": {"query": "q"}, "sample": {"output_text": "a", "output_items": TALK[1:]}}
    mappings = by_name(payload([row], "", "task_adherence", "fluency"), "data_mapping")
    assert mappings["task_adherence"]["response"] == "{{item.output_items}}"
    assert mappings["fluency"]["response"] == "{{item.response}}"


def test_an_optional_input_is_mapped_where_the_rows_carry_it(payload):
    built = payload([answers(1)[0] | {"tool_definitions": []}], "", "intent_resolution")
    assert (
        by_name(built, "data_mapping")["intent_resolution"]["tool_definitions"]
        == "{{item.tool_definitions}}"
    )


def test_messages_are_never_mapped_beside_a_turn(payload):
    whole = payload([{"messages": TALK}], "", "coherence")
    assert by_name(whole, "data_mapping") == {"coherence": {"messages": "{{item.messages}}"}}
    assert whole["run"]["extra_body"] == {"evaluation_level": "conversation"}
    assert whole["run"]["data_source"]["source"]["content"] == [{"item": {"messages": TALK}}]
    mixed = payload([{"messages": TALK}], "", "coherence", "fluency")
    assert by_name(mixed, "data_mapping") == {
        "coherence": {"messages": "{{item.messages}}"},
        "fluency": {"messages": "{{item.messages}}"},
    }
    assert mixed["run"]["extra_body"] == {"evaluation_level": "turn"}
    asked = payload([{"messages": TALK}], AGENT, "coherence")
    assert by_name(asked, "data_mapping")["coherence"].keys() == {"query", "response"}


def test_a_part_of_a_metric_gets_its_own_threshold(repo, payload):
    body = '[criteria.r]\nevaluator = "builtin.rouge_score"\nmetric = "rouge_recall"\nthreshold = 0.8\nparameters = { rouge_type = "rouge1" }'
    repo.run("pin", "builtin.rouge_score")
    built = payload([{"response": "a", "ground_truth": "a"}], body)
    assert by_name(built, "initialization_parameters") == {
        "r": {"recall_threshold": 0.8, "rouge_type": "rouge1"}
    }


def test_targets_carry_their_version_sampling_and_messages(payload):
    agent = payload([{"query": "q"}], AGENT + "version = 4\n[criteria.number]")
    assert agent["run"]["data_source"]["target"] == {
        "type": "azure_ai_agent",
        "name": "bot",
        "version": "4",
    }
    body = """
        [target]
        model = "gpt"
        sampling = { temperature = 0, seed = 1 }
        input = [{ role = "system", content = "Be brief." }, { role = "user", content = "{{item.a.b}}?" }]
        [criteria.number]
    """
    source = payload([{"a": {"b": "q"}}], body)["run"]["data_source"]
    assert source["target"] == {
        "type": "azure_ai_model",
        "model": "gpt",
        "sampling_params": {"temperature": 0, "seed": 1},
    }
    assert [
        (each["role"], each["content"]["text"]) for each in source["input_messages"]["template"]
    ] == [
        ("system", "Be brief."),
        ("user", "{{item.a.b}}?"),
    ]


@pytest.mark.parametrize(
    ("rows", "body", "dataset", "needs"),
    [
        ([{"response": "é" * 100_000}] * 4, "", "rows.jsonl", "must be uploaded"),
        (
            [{"query": "q"}],
            '[target]\ncallable = "app.py:f"\n',
            "rows.jsonl",
            "must be called first",
        ),
        (None, "", "azureai:golden@2", "must be fetched first"),
    ],
    ids=["upload", "callable", "registered"],
)
def test_a_run_that_needs_an_earlier_call_says_so_and_offers_the_rest(
    repo, emulator, rows, body, dataset, needs
):
    write_suite(repo, rows, body + "[criteria.number]", dataset)
    repo.run("publish")
    assert needs in refusal(repo, "payload")
    evaluation = repo.run("payload", "suite.toml", "--eval").json
    assert repo.run("payload", "suite.toml", "--criteria").json == evaluation["testing_criteria"]


def test_a_registered_dataset_is_named_by_its_id(repo, emulator):
    file_id = "azureai://accounts/a/projects/p/data/golden/versions/2"
    write_suite(repo, None, dataset=file_id)
    repo.run("publish")
    source = repo.run("payload", "suite.toml").json["run"]["data_source"]["source"]
    assert source == {"type": "file_id", "id": file_id}


def test_a_missing_pin_says_how_to_get_one(repo):
    write_suite(repo, answers(1))
    assert "`number` is not pinned in evaluators.lock.json\nhint: run `evalreg publish`" in refusal(
        repo, "payload"
    )


def test_the_python_api_builds_what_the_command_prints(repo, payload):
    repo.evaluator("number", GRADE, flat(["response"], response="string", days="integer"))
    printed = payload(answers(1), "[criteria.number]\nthreshold = 0.2", "groundedness")
    lock = Lock.load("evaluators.lock.json")
    payloads = Suite.load("suite.toml").payloads(lock, judge="gpt-4o-mini")
    assert {"eval": payloads.eval, "run": payloads.run} == printed
    criterion = lock.criterion("number", threshold=0.2, judge="gpt-4o-mini", columns=["response"])
    assert criterion == payloads.criteria[0]
    assert lock.criterion("number", target=True)["data_mapping"] == {
        "response": "{{sample.output_text}}"
    }
    assert lock.criterion("builtin.groundedness", judge="j")["data_mapping"].keys() == {
        "query",
        "response",
        "context",
    }
    with pytest.raises(EvalregError, match="not a template"):
        lock.criterion("number", mapping={"response": "{{item}}"})


def test_offline_commands_never_load_the_sdk(repo, payload):
    payload(answers(1), "[criteria.number]")
    script = """if True:
        import sys
        from evalreg.cli.main import main
        for command in ("--help", "validate", "list", "payload suite.toml", "score suite.toml"):
            assert main(command.split()) == 0
        assert not {"azure.core", "openai", "jsonschema", "jinja2"} & sys.modules.keys()
    """
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["response", "output_text", "sample.output_text"])
def test_a_flat_schema_may_call_the_answer_by_any_of_its_names(repo, payload, name):
    repo.evaluator("number", GRADE, flat([name], **{name: "string"}))
    stored = payload(answers(1), "[criteria.number]")
    asked = payload([{"query": "q"}], AGENT + "[criteria.number]")
    assert by_name(stored, "data_mapping") == {"number": {name: "{{item.response}}"}}
    assert by_name(asked, "data_mapping") == {"number": {name: "{{sample.output_text}}"}}


@pytest.mark.parametrize("level", ["turn", "conversation"])
def test_a_suite_chooses_its_level(payload, level):
    built = payload([{"messages": TALK}], f'level = "{level}"\n', "coherence", "output_quality")
    assert built["run"]["extra_body"] == {"evaluation_level": level}
    assert built["eval"]["data_source_config"]["include_sample_schema"] is False
    parameters = by_name(built, "initialization_parameters")
    assert parameters["output_quality"]["evaluation_level"] == level
    assert "evaluation_level" not in parameters["coherence"]


def test_only_does_not_change_the_level_and_a_chosen_one_is_held(repo, payload):
    payload([{"messages": TALK}], "", "coherence", "task_adherence")
    arguments = ("payload", "suite.toml")
    alone = repo.run(*arguments, "--only", "coherence").json
    assert alone["run"]["extra_body"] == {"evaluation_level": "turn"}
    suite = repo.root / "suite.toml"
    suite.write_text('level = "conversation"\n' + suite.read_text())
    assert (
        "E545 `builtin.task_adherence` grades only turns" in repo.run(*arguments, status=2).stderr
    )


def test_grounding_judges_get_an_agents_tool_results(payload):
    built = payload([{"query": "q"}], AGENT + "concurrency = 4\n", "groundedness", "output_quality")
    assert {each["response"] for each in by_name(built, "data_mapping").values()} == {
        "{{sample.output_items}}"
    }
    calls = built["run"]["data_source"]["item_generation_params"]
    assert calls == {"type": "target_completion", "max_concurrency": 4}
