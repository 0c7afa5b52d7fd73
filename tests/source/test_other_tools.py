"""A new folder works by name and version in a plain SDK call, and in Agent Framework's."""

from contextlib import suppress

import pytest

from evalreg import ServiceError
from support.repository import flat, nested
from support.service import eval_payload, failure, finish, inline, project, scores

__all__ = ["project"]

CALL = {"type": "tool_call", "tool_call_id": "1", "name": "look_up", "arguments": {}}
#: What `FoundryEvals` of agent-framework-foundry 1.15 maps for an evaluator of one's own.
AS_MESSAGES = {"query": "{{item.query_messages}}", "response": "{{item.response_messages}}"}


def named(name, mapping, **parameters):
    return {
        "type": "azure_ai_evaluator",
        "name": name,
        "evaluator_name": name,
        "evaluator_version": "1",
        "initialization_parameters": parameters,
        "data_mapping": mapping,
    }


def row(text):
    steps = [CALL], [{"type": "text", "text": text}]
    return {
        "query": "Hi",
        "response": text,
        "query_messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}],
        "response_messages": [{"role": "assistant", "content": each} for each in steps],
    }


@pytest.mark.parametrize("like", [(), ("--like", "disclaimer")])
def test_new_code_gives_one_score_for_text_and_for_messages(repo, project, like):
    repo.run("new", "mine", *like)
    repo.run("publish")
    rows = [row("Thank you. This is not legal advice."), row("")]
    for criterion in named("mine", {}), named("mine", AS_MESSAGES, deployment_name="m"):
        evaluation = project.evals.create_eval(eval_payload(criterion))
        run = project.evals.create_run(evaluation["id"], {"data_source": inline(rows)})
        assert scores(finish(project, run)[1]) == [1, 0]


@pytest.mark.parametrize("kind", ["prompt", "rubric", "endpoint"])
def test_the_other_kinds_need_only_a_model(repo, project, kind):
    repo.run("new", "mine", "--type", kind)
    repo.run("publish")
    assert project.evals.create_eval(eval_payload(named("mine", AS_MESSAGES, deployment_name="m")))


def test_a_nested_schema_takes_no_mapping_of_its_columns(repo, project):
    repo.evaluator("mine", settings="bundle = 2")
    repo.run("publish")
    refusal = failure(project.evals.create_eval, eval_payload(named("mine", AS_MESSAGES)))
    assert "no data mapping for `item`" in str(refusal)


def test_pull_gives_a_folder_of_format_2_back(repo, emulator):
    repo.run("new", "mine")
    repo.run("publish")
    written = (repo.root / "evaluators/mine/grade.py").read_text()
    (repo.root / "evaluators/mine").rename(repo.root / "earlier")
    repo.run("pull", "mine")
    settings = (repo.root / "evaluators/mine/evaluator.toml").read_text()
    assert "bundle = 2" in settings
    assert "init_parameters" not in settings
    assert (repo.root / "evaluators/mine/grade.py").read_text() == written


def results_of(project, criterion, rows):
    evaluation = project.evals.create_eval(eval_payload(criterion))
    run = project.evals.create_run(evaluation["id"], {"data_source": inline(rows)})
    return [item["results"][0] for item in finish(project, run)[1]]


@pytest.mark.parametrize("kind", ["code", "prompt"])
def test_a_call_that_sends_no_threshold_gets_the_verdict_of_the_pin(repo, project, emulator, kind):
    repo.run("new", "mine", "--type", kind)
    file = repo.root / "evaluators/mine/evaluator.toml"
    if kind == "code":
        repo.write(file, "bundle = 2\nthreshold = 0.8\n")
        repo.write(
            file.with_name("grade.py"),
            "def grade(sample, item):\n    return len(item['response']) / 5\n",
        )
    else:
        repo.write(file, file.read_text().replace("threshold = 3", "threshold = 4"))
        emulator.faults.scores["mine"] = lambda inputs: 4 if "abcd" in str(inputs) else 3
    repo.run("publish")
    criterion = named("mine", AS_MESSAGES, deployment_name="m")
    results = results_of(project, criterion, [row("abc"), row("abcd")])
    assert [each["passed"] for each in results] == [False, True]


@pytest.mark.parametrize(
    ("name", "columns", "passed"),
    [
        ("brand_voice", {}, [True, True]),
        ("context_support", {"context": "It costs 5."}, [True, False]),
        ("json_required_keys", {"required_keys": ["a"]}, [True, False]),
        ("required_tools", {"tool_calls": [], "required_tools": ["look_up"]}, [True, True]),
        ("tool_order", {"tool_calls": [], "preconditions": {"look_up": "log_in"}}, [False, False]),
    ],
)
def test_shipped_evaluators_take_a_mapping(repo, project, emulator, name, columns, passed):
    emulator.faults.scores["brand_voice"] = lambda inputs: 3
    repo.copy(f"evaluators/{name}", "evaluators/_lib")
    repo.run("publish")
    # `FoundryEvals` puts `context` in its rows, and does not map it.
    mapping = AS_MESSAGES | {each: f"{{{{item.{each}}}}}" for each in columns.keys() - {"context"}}
    rows = [row(text) | columns for text in ('{"a": 5}', "It costs 6.")]
    results = results_of(project, named(name, mapping, deployment_name="m"), rows)
    assert [each["passed"] for each in results] == passed


OPEN = '[init_parameters]\ntype = "object"\n'
TEXT = flat(["response"], response="string")


@pytest.mark.parametrize(
    ("settings", "schema", "is_misled"),
    [
        (OPEN, TEXT, True),
        (f"verbatim = true\n{OPEN}", TEXT, True),
        ("bundle = 2\nverbatim = true\n", TEXT, True),
        (OPEN, flat(), True),
        (f"bundle = 2\n{OPEN}", TEXT, False),
        ("", TEXT, False),
        (OPEN, nested(response="string"), False),
        (OPEN, flat(["limit"], response="string", limit="number"), False),
    ],
)
def test_validate_warns_just_where_messages_would_be_read_as_text(
    repo, project, settings, schema, is_misled
):
    code = "def grade(sample, item):\n    return float(len(item['response']) <= 5)\n"
    repo.evaluator("mine", code, schema, settings)
    assert ("W308" in repo.run("validate").stderr) == is_misled
    repo.run("publish")
    criterion, passed = named("mine", AS_MESSAGES, deployment_name="m"), False
    with suppress(ServiceError):
        passed = results_of(project, criterion, [row("Far too long")])[0]["passed"]
    assert passed == is_misled
