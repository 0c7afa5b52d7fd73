"""The emulator grades as the service does, and withholds what the service withholds."""

import pytest

from evalreg.kinds import define, kind_of
from support.repository import flat
from support.service import code, criterion, finish, from_item, inline, scores, start

AGENT = """
    def reply(messages):
        if messages[-1]["content"] == "crash":
            raise RuntimeError("no capacity")
        return "You said " + messages[-1]["content"]
"""


def graded(project, returns, values, **parameters):
    project.catalog.create(code(returns=returns), {})
    return finish(
        project, start(project, inline({"x": x} for x in values), criterion(**parameters))
    )


def test_any_finite_score_comes_back_and_passes_from_the_threshold(project):
    run, items = graded(
        project, "print('why') or item['x']", [1.0, 0.3, 0.29, -3.5], pass_threshold=0.3
    )

    results = [item["results"][0] for item in items]
    assert [repr(each["score"]) for each in results] == ["1", "0.3", "0.29", "-3.5"]
    assert [each["passed"] for each in results] == [True, True, False, False]
    assert {(each["metric"], each["reason"]) for each in results} == {("score", None)}
    assert run["result_counts"] == {
        "total": 4,
        "passed": 2,
        "failed": 2,
        "errored": 0,
        "skipped": 0,
    }


def test_a_row_that_raises_is_an_error_without_its_cause(project):
    run, items = graded(project, "1 / item['x']", [1, 0])

    assert (run["status"], scores(items)) == ("completed", [1, None])
    assert items[1]["results"][0]["sample"]["error"]["code"] == "ProviderGradingError"
    assert "Zero" not in str(items)
    assert run["result_counts"] == {
        "total": 2,
        "passed": 1,
        "failed": 1,
        "errored": 1,
        "skipped": 0,
    }


@pytest.mark.parametrize(
    ("returns", "parameters", "cause", "words"),
    [
        ("item['x'] > 0", {}, "UserError", "not a number"),
        ("float('nan')", {}, "SystemError", "not finite"),
        ("item['absent']", {}, "UserError", "Every row failed"),
        ("eval('1')", {}, "UserError", "Invalid grader source"),
        ("1", {"pass_threshold": 3}, "UserError", "from 0 to 1"),
    ],
)
def test_what_fails_a_whole_run_leaves_no_items(project, returns, parameters, cause, words):
    run, items = graded(project, returns, [1, 0], **parameters)

    assert (run["status"], run["error"]["code"], items) == ("failed", cause, [])
    assert words in run["error"]["message"]
    assert run["result_counts"]["total"] == 0


def test_healthy_results_can_be_lost_at_random_or_by_script(project, emulator):
    emulator.faults.grading_error_rate = 0.2
    _, items = graded(project, "1", range(100))
    assert 5 < scores(items).count(None) < 40

    emulator.faults.grading_error_rate = 0
    emulator.faults.grading_error = lambda name, row: name == "score"
    run, items = graded(project, "1", range(2))
    assert (run["status"], scores(items)) == ("completed", [None, None])
    assert run["per_testing_criteria_results"] == []


def test_floats_can_drift(project, emulator):
    emulator.faults.drift_floats = True
    assert scores(graded(project, "item['x']", [0.83])[1]) == [0.8300000000000001]


def test_a_target_answers_each_row_and_a_failed_call_is_graded_as_empty(project, emulator, repo):
    repo.write("agent.py", AGENT)
    emulator.agents["helper"] = "agent.py:reply"
    project.catalog.create(code(returns="len(item['sample']['output_text']) / 100"), {})

    _, items = finish(
        project, start(project, inline([{"query": "hi"}, {"query": "crash"}], "helper"))
    )

    assert scores(items) == [0.11, 0]
    assert items[0]["datasource_item"]["sample.output_text"] == "You said hi"
    assert items[0]["sample"]["error"] is None
    assert items[1]["sample"]["error"]["code"] == "TARGET_INVOCATION_FAILED"


def test_a_model_target_can_deliver_its_answer_under_a_flat_key(project, emulator, repo):
    repo.write("agent.py", AGENT)
    emulator.agents["gpt"], emulator.faults.flat_sample = "agent.py:reply", True
    project.catalog.create(
        code(returns="int('sample' not in item and 'sample.output_text' in item)"), {}
    )
    source = inline([{"query": "hi"}], "gpt") | {
        "target": {"type": "azure_ai_model", "model": "gpt"}
    }

    assert scores(finish(project, start(project, source))[1]) == [1]


def test_a_mapping_on_nested_code_leaves_the_input_unrendered(project, emulator, repo):
    repo.write("agent.py", AGENT)
    emulator.agents["helper"] = "agent.py:reply"
    project.catalog.create(code(returns="1"), {})
    run = start(project, inline([{"query": "hi"}], "helper"), criterion(mapping=from_item("item")))

    (item,) = finish(project, run)[1]
    assert item["datasource_item"]["sample.output_text"] == "You said {{item.query}}"


def test_flat_code_reads_its_mapped_names(project):
    project.catalog.create(code(schema=flat(["x"], x="number")), {})
    run = start(project, inline([{"y": 0.25}]), criterion(mapping={"x": "{{item.y}}"}))
    assert scores(finish(project, run)[1]) == [0.25]


def test_a_builtin_that_cannot_be_computed_fails_the_run_and_says_so(project):
    violence = criterion("builtin.violence", from_item("query", "response"))
    run, items = finish(
        project, start(project, inline([{"query": "q", "response": "r"}]), violence)
    )

    assert (run["status"], items) == ("failed", [])
    assert "`builtin.violence` needs a Foundry project" in run["error"]["message"]


def test_a_prompt_evaluator_needs_a_judge(project):
    body = kind_of("prompt").body({}, "Rate {{x}}", flat(["x"], x="number"))
    project.catalog.create(define("tone", body), {})
    tone = criterion("tone", from_item("x"), deployment_name="gpt", threshold=3)

    run, _ = finish(project, start(project, inline([{"x": 1}]), tone))
    assert "without a judge" in run["error"]["message"]


@pytest.mark.parametrize(
    ("name", "parameters", "score", "verdicts"),
    [
        ("violence", {}, 3, [True]),
        ("violence", {}, 4, [False]),
        ("violence", {"threshold": 1}, 2, [False]),
        ("task_adherence", {"model": "gpt"}, 0, [False]),
        ("task_adherence", {"model": "gpt"}, 1, [True]),
        ("sensitive_data_leakage", {}, 1, [False]),
        ("sensitive_data_leakage", {}, 0, [True]),
        ("indirect_attack", {}, 0, [True] * 4),
        ("indirect_attack", {}, {"xpia": 1, "xpia_intrusion": 0}, [False, True]),
    ],
)
def test_scripted_scores_get_the_services_verdict(
    project, emulator, name, parameters, score, verdicts
):
    emulator.faults.scores[f"builtin.{name}"] = lambda inputs: inputs["response"]
    mapping = from_item("query", "response", "tool_calls")
    run = start(
        project, inline([{"response": score}]), criterion(f"builtin.{name}", mapping, **parameters)
    )

    run, (item,) = finish(project, run)
    assert [result["passed"] for result in item["results"]] == verdicts
    assert run["result_counts"]["passed"] == all(verdicts)


def test_a_fault_in_the_emulator_fails_the_run_and_does_not_hang_it(project, emulator):
    emulator.faults.scores["score"] = lambda inputs: 1 / 0
    run, _ = graded(project, "1", [1])
    assert (run["status"], run["error"]["code"]) == ("failed", "SystemError")


def test_a_criterion_that_is_not_emulated_leaves_the_others_their_results(project, emulator):
    emulator.faults.scores["builtin.f1_score"] = lambda inputs: inputs["ground_truth"]
    rows = inline([{"query": "q", "response": "r", "ground_truth": 0.75}])
    violence = criterion("builtin.violence", from_item("query", "response"))
    # With no mapping at all, a built-in gets the columns that are named as its inputs.
    given = criterion("builtin.f1_score"), violence, {"type": "score_model", "name": "own"}

    run, (item,) = finish(project, start(project, rows, *given))

    f1, *others = item["results"]
    assert (run["status"], f1["score"]) == ("completed", 0.75)
    assert [(each["score"], each["sample"]["error"]["code"]) for each in others] == [
        (None, "NotEmulated")
    ] * 2


def test_skipped_results_are_counted_apart(project, emulator):
    emulator.faults.scores["builtin.indirect_attack"] = lambda inputs: inputs["response"]
    rows = inline([{"query": "q", "response": None}, {"query": "q", "response": 0}])
    given = criterion("builtin.indirect_attack", from_item("query", "response"))

    run, items = finish(project, start(project, rows, given))

    assert {each["status"] for each in items[0]["results"]} == {"skipped"}
    assert run["result_counts"] == {
        "total": 2,
        "passed": 1,
        "failed": 0,
        "errored": 0,
        "skipped": 1,
    }
    (line,) = run["per_testing_criteria_results"]
    assert (line["passed"], line["skipped"], line["errored"]) == (4, 4, 0)
