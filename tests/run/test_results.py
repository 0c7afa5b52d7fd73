"""However the service loses or hides a result, the verdict cannot be a false pass."""

import pytest

from support.repository import nested
from support.suites import (
    AGENT,
    NUMBER,
    answers,
    calls,
    column,
    posts,
    run,
    saved,
    write_agent,
    write_suite,
)

ASK = [{"query": "1"}, {"query": "0.5"}]
FAULT = {"error": {"code": "FAILED_EXECUTION", "message": "hidden"}}


def on_second_row(change):
    return lambda item: change(item) if item["datasource_item"].get("query") == "q1" else item


def with_result(**fields):
    return lambda item: item | {"results": [item["results"][0] | fields]}


@pytest.mark.parametrize(
    ("change", "error"),
    [
        (lambda item: None, "no result for this row"),
        (lambda item: item | {"results": []}, "no result for this criterion"),
        (lambda item: item | {"results": None}, "no result for this criterion"),
        (lambda item: item | {"results": 7}, "no result for this criterion"),
        (with_result(metric=["a"], score=[1]), "finite"),
        (lambda item: item | {"status": "error"}, "status is `error`"),
        (lambda item: item | {"sample": FAULT}, "hidden"),
        (with_result(score=None), "no score"),
        (with_result(score=float("nan")), "finite"),
        (with_result(score=0, sample=FAULT), "hidden"),
    ],
)
def test_an_unmeasured_row_is_an_error_even_where_the_gate_only_reports(
    repo, emulator, change, error
):
    emulator.faults.edit_item = on_second_row(change)
    write_suite(repo, answers(1, 1, 1), "[criteria.number]\ngate = false")
    assert run(repo, "--retries", 1, status=1)["retries"] == {"regraded": 1}
    assert column(repo) == [1, None, 1]
    assert error in column(repo, "error")[1]
    assert "the pinned code scores 1" in column(repo, "error")[1]


@pytest.mark.parametrize("status", ["failed", "canceled", "Partial", "error", None])
def test_only_a_completed_run_can_pass(repo, emulator, status):
    emulator.faults.edit_run = lambda ran: (
        ran | {"status": status} if ran["status"] == "completed" else ran
    )
    # The second row errors, so a completed run would be retried.
    write_suite(repo, answers(1, "x"))
    summary = run(repo, status=1)
    assert f"`{status}`" in summary["problems"][0]
    assert posts(emulator, "/runs") == 1


def test_the_runs_own_counts_decide_nothing(repo, emulator):
    counts = {"result_counts": {"total": 1, "passed": 1}, "per_testing_criteria_results": None}
    emulator.faults.edit_run = lambda ran: ran | counts
    write_suite(
        repo,
        answers(1, *["x"] * 99),
        "[criteria.number]\ngate = { min_pass_rate = 0.9, max_errors = 100 }",
    )
    assert run(repo, "--retries", 0, status=1)["criteria"]["number"]["pass_rate"] == 0.01


@pytest.mark.parametrize("position", [None, 2, -1, 0])
def test_an_item_that_fits_no_row_or_another_fails_the_run(repo, emulator, position):
    emulator.faults.edit_item = on_second_row(lambda item: item | {"datasource_item_id": position})
    write_suite(repo, answers(1, 0.5), "[criteria.number]\ngate = { max_errors = 1 }")
    assert not run(repo, "--retries", 0)["passed"]


def test_every_page_is_read_even_where_large_ones_time_out(repo, emulator):
    emulator.faults.slow_page_above = 30
    write_suite(repo, answers(*[1] * 129, 0))
    assert run(repo, status=1)["criteria"]["number"]["passed"] == 129


def test_a_page_that_cannot_be_read_leaves_no_verdict(repo, emulator):
    emulator.faults.fail("GET", "output_items.*after=", 500, times=None)
    write_suite(repo, answers(*[1] * 130))
    repo.run("run", "suite.toml", "--publish", "--out", "out", status=2)
    assert repo.run("report", "out", "--json", status=None).json["passed"] is None
    emulator.faults.scripted.clear()
    assert repo.run("run", "--attach", "out", "--json").json["criteria"]["number"]["passed"] == 130


def test_healthy_rows_lost_at_random_are_graded_again(repo, emulator):
    lost = {f"q{number}" for number in range(0, 60, 6)}
    emulator.faults.grading_error = lambda _, row: (
        row["query"] in lost and not lost.remove(row["query"])
    )
    write_suite(repo, answers(*[1] * 60))
    assert run(repo, status=0)["retries"] == {"regraded": 10}


def test_a_retry_grades_the_captured_answer_and_never_asks_again(repo, emulator):
    write_agent(repo, emulator, "return 'garbage' if question == '0.5' and times == 1 else '1'")
    write_suite(repo, ASK, AGENT + "[criteria.number]")
    assert run(repo, status=1)["retries"] == {"regraded": 2}
    assert calls(repo) == ["0.5", "1"]
    assert saved(repo)[1]["answer"] == "garbage"
    assert 'evaluators/number/grade.py", line 2' in column(repo, "error")[1]


def test_a_regraded_answer_reaches_mapped_inputs(repo, emulator):
    write_agent(repo, emulator)
    code = "def grade(sample, item):\n    return float(item['answer'])\n"
    repo.evaluator("number", code, {"type": "object", "properties": {"answer": {"type": "string"}}})
    write_suite(
        repo, ASK, AGENT + '[criteria.number]\nmapping = { answer = "{{sample.output_text}}" }'
    )
    emulator.faults.grading_error = lambda _, row: (
        row["query"] == "0.5" and posts(emulator, "/runs") == 1
    )
    run(repo, status=0)
    assert column(repo) == [1, 0.5]


def test_only_a_failed_target_call_is_repeated(repo, emulator):
    write_agent(repo, emulator, "return question if question == '1' or times > 1 else 1 / 0")
    write_suite(repo, ASK, AGENT + "[criteria.number]")
    assert run(repo, status=0)["retries"] == {"target_calls": 1}
    assert (calls(repo), column(repo)) == (["0.5", "0.5", "1"], [1, 0.5])


@pytest.mark.parametrize(("retries", "option"), [(0, 2), (1, 0)])
def test_the_targets_own_retries_decide_how_often_it_is_asked(repo, emulator, retries, option):
    write_agent(repo, emulator, "return question if question == '1' else 1 / 0")
    write_suite(repo, ASK, f"{AGENT}retries = {retries}\n[criteria.number]")
    run(repo, "--retries", option, status=1)
    assert calls(repo).count("0.5") == 1 + retries


def test_a_failed_target_call_is_an_error_for_every_criterion(repo, emulator):
    write_agent(repo, emulator, "return question if question == '1' else 1 / 0")
    repo.evaluator("lenient", "def grade(sample, item):\n    return 1\n")
    write_suite(
        repo,
        ASK,
        AGENT + '[criteria.a]\nevaluator = "lenient"\n[criteria.b]\nevaluator = "lenient"',
    )
    run(repo, status=1)
    assert all("target call failed" in each["error"] for each in saved(repo)[1]["results"].values())


@pytest.fixture
def on_messages(repo, emulator):
    """A hosted agent that fails on the second row, and a criterion that reads its messages."""
    write_agent(repo, emulator, "return question if question == '1' else 1 / 0")
    code = "def grade(sample, item):\n    return float(bool(item['messages']))\n"
    repo.evaluator("talk", code, nested(messages="array"))
    repo.evaluator("number")
    emulator.faults.scores |= dict.fromkeys(("talk", "number"), lambda inputs: 1)
    write_suite(repo, ASK, AGENT + "[criteria.number]\n[criteria.talk]")


@pytest.mark.parametrize("is_lost", [False, True])
def test_a_row_with_no_captured_reply_is_not_graded_on_messages(
    repo, emulator, on_messages, is_lost
):
    if is_lost:
        emulator.faults.edit_item = lambda item: (
            None if posts(emulator, "/runs") == 1 and item["datasource_item_id"] else item
        )
    run(repo, "--retries", 0, status=1)
    assert column(repo, criterion="talk") == [1, None]


def test_a_score_given_without_the_captured_reply_is_never_kept(repo, emulator, on_messages):
    emulator.faults.edit_run = lambda shown: (
        shown | {"status": "failed"} if "conversations" in shown["name"] else shown
    )
    run(repo, "--retries", 0, status=1)
    assert column(repo, criterion="talk") == [None, None]
    assert "has not graded the target's reply" in column(repo, "error", "talk")[0]


LAST_ANSWER = "def grade(sample, item):\n    return float(item['messages'][1]['content'])\n"


@pytest.mark.parametrize("others", ["", "[criteria.number]"])
@pytest.mark.parametrize("failures", [0, 1, 2])
def test_a_criterion_on_messages_grades_each_answer_whenever_it_came(
    repo, emulator, others, failures
):
    write_agent(repo, emulator, f"return 1 / (question == '1' or times > {failures}) and question")
    repo.evaluator("talk", LAST_ANSWER, nested(messages="array"))
    repo.evaluator("number", NUMBER)
    write_suite(repo, ASK, f"{AGENT}[criteria.talk]\n{others}")
    assert "regraded" not in run(repo, status=0).get("retries", {})
    assert (calls(repo).count("0.5"), column(repo)) == (1 + failures, [1, 0.5])


def test_a_repeated_call_whose_answer_crashes_the_grader_is_not_made_again(repo, emulator):
    body = "return '1' if question == '1' or times > 2 else 1 / (times - 1) and 'garbage'"
    write_agent(repo, emulator, body)
    write_suite(repo, ASK, AGENT + "[criteria.number]")
    run(repo, status=1)
    assert (calls(repo).count("0.5"), saved(repo)[1]["answer"]) == (2, "garbage")
    assert "could not convert string to float" in column(repo, "error")[1]


def test_a_row_that_only_the_service_fails_points_to_the_service(repo, emulator):
    emulator.faults.grading_error = lambda _, row: row["query"] == "q1"
    write_suite(repo, answers(1, 1))
    run(repo, "--retries", 0, status=1)
    assert "scores 1, so suspect the service" in column(repo, "error")[1]


def test_each_retry_is_announced(repo, emulator):
    write_agent(repo, emulator, "return question if question == '1' or times > 1 else 1 / 0")
    write_suite(repo, ASK, AGENT + "[criteria.number]")
    shown = repo.run("run", "suite.toml", "--publish").stderr
    assert "Calling the target again for 1 row with an error" in shown


def test_code_that_fails_the_whole_run_is_explained_here(repo, emulator):
    write_suite(repo, answers("x", "y"))
    assert "the run ended as `failed`" in run(repo, status=1)["problems"][0]
    assert "could not convert string to float: 'y'" in column(repo, "error")[1]


def test_a_traceback_cites_an_evaluators_own_helpers(repo, emulator):
    repo.evaluator("number", "from _lib.n import n\ndef grade(sample, item):\n    return n()\n")
    repo.write("evaluators/number/_lib/n.py", "def n():\n    return 1 / 0\n")
    write_suite(repo, answers(1))
    run(repo, status=1)
    assert 'evaluators/number/_lib/n.py", line 2' in column(repo, "error")[0]


def test_an_error_that_repeats_is_shortened_to_its_cause_and_not_its_hint(repo, emulator):
    write_suite(repo, answers(1, 1), '[criteria.v]\nevaluator = "builtin.violence"')
    shown = repo.run("run", "suite.toml", "--publish", status=1).stdout
    assert "cannot be computed locally (as above)" in " ".join(shown.split())


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("task_adherence", 1, 0), ("sensitive_data_leakage", 0, 1), ("violence", 3, 4)],
)
def test_a_built_ins_bad_result_fails_its_gate(repo, emulator, monkeypatch, name, good, bad):
    monkeypatch.setenv("JUDGE_MODEL_DEPLOYMENT", "judge")
    emulator.faults.scores[f"builtin.{name}"] = lambda inputs: float(inputs["response"])
    rows = [row | {"tool_calls": []} for row in answers(good, bad)]
    write_suite(
        repo,
        rows,
        f'[criteria.c]\nevaluator = "builtin.{name}"\n[composites.all]\nweights = {{ c = 1 }}',
    )
    run(repo, status=1)
    assert column(repo, "passed") == [True, False]
    assert [record["composites"]["all"]["passed"] for record in saved(repo)] == [True, False]


def test_a_retry_leaves_other_criteria_and_rows_as_they_were_graded(repo, emulator):
    write_suite(
        repo,
        answers(1, 1),
        '[criteria.a]\nevaluator = "number"\n[criteria.b]\nevaluator = "number"',
    )
    lost = {("a", "q0"), ("b", "q1")}
    emulator.faults.grading_error = lambda name, row: (
        posts(emulator, "/runs") == 1 and (name, row["query"]) in lost
    )
    assert run(repo, status=0)["retries"] == {"regraded": 2}


@pytest.mark.parametrize(
    ("code", "retries"), [("TARGET_INVOCATION_FAILED", "target_calls"), ("JudgeFailed", "regraded")]
)
def test_an_answered_row_is_asked_again_only_where_the_fault_is_the_targets(
    repo, emulator, code, retries
):
    write_agent(repo, emulator)
    write_suite(repo, ASK, AGENT + "[criteria.number]")
    fault = {"sample": {"error": {"code": code}}}
    only_once = ["1", "0.5"]

    def edit(item):
        query, is_asked = item["datasource_item"]["query"], item["results"][0]["name"] != "number"
        if query in only_once and is_asked == (retries == "target_calls"):
            only_once.remove(query)
            return item | fault
        return item

    emulator.faults.edit_item = edit
    assert run(repo, status=0)["retries"] == {retries: 2}
