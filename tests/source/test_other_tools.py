"""A new folder works by name and version in a plain SDK call, and in Agent Framework's."""

import pytest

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
