"""A prompt evaluator's request, and what becomes of each kind of reply."""

import pytest

from evalreg.foundation.errors import EvalregError
from evalreg.grading.graders import row_grader
from evalreg.kinds import define, kind_of
from support.judge import MODEL, Raw, completion, criterion_of, grade, prompt_evaluator, refusal
from support.repository import flat
from support.suites import column, run, score, write_suite

ROW = {"response": "Hello."}
ORDINAL = {"type": "ordinal", "min_value": 1, "max_value": 5}
CONTINUOUS = {"type": "continuous", "min_value": 0, "max_value": 1}
BOOLEAN = {"type": "boolean"}
DOWN = {"desirable_direction": "decrease"}


@pytest.mark.parametrize(
    ("metric", "answer", "json_type", "score", "passed"),
    [
        (ORDINAL, 3, "integer", 3, True),
        (ORDINAL, 2.0, "integer", 2, False),
        (ORDINAL | DOWN, 5, "integer", 5, False),
        (CONTINUOUS, 0.25, "number", 0.25, False),
        (CONTINUOUS, 0, "number", 0, False),
        ({"type": "continuous", "threshold": 10}, 250, "number", 250, True),
        (BOOLEAN, True, "boolean", 1, True),
        (BOOLEAN, False, "boolean", 0, False),
        (BOOLEAN, {"reason": "Scripted.", "result": "False"}, "boolean", 0, False),
        (BOOLEAN | DOWN, True, "boolean", 1, False),
    ],
)
def test_each_metric_type(workspace, judge, metric, answer, json_type, score, passed):
    judge.answer = answer
    result = grade(workspace, prompt_evaluator(**metric), ROW)
    assert result == {"score": score, "passed": passed, "reason": "Scripted.", "error": None}
    (call,) = judge.calls
    assert (call.path, call.body["model"]) == ("/v1/chat/completions", MODEL)
    assert call.body["temperature"] == 0
    schema = call.body["response_format"]["json_schema"]["schema"]
    assert schema["properties"] == {"reason": {"type": "string"}, "result": {"type": json_type}}


@pytest.mark.parametrize(
    ("metric", "answer", "error"),
    [
        (ORDINAL, 6, "`result` is 6, not a whole number from 1 to 5"),
        (ORDINAL, 0, "`result` is 0, not"),
        (ORDINAL, 3.5, "`result` is 3.5, not"),
        (ORDINAL, True, "`result` is true, not"),
        (ORDINAL, {"result": "4/5"}, '`result` is "4/5", not'),
        (ORDINAL, {"result": None}, "`result` is null, not"),
        (ORDINAL, {"score": 4}, "has no `result`"),
        (BOOLEAN, {"result": "maybe"}, "not true or false"),
        (CONTINUOUS, '{"result": NaN}', '`result` is "NaN", not'),
        (ORDINAL, "[5]", "not a JSON object"),
        (ORDINAL, "", "not a JSON object"),
        (ORDINAL, 'The row says {"result": 5}, but I give it 1.', "no single score"),
        (ORDINAL, completion('{"result": 5}', "length"), "cut off (`length`)"),
        (ORDINAL, completion('{"result": 5}', "error"), "cut off (`error`)"),
        (ORDINAL, completion(None), "gave no answer"),
        (ORDINAL, Raw(200, {"choices": []}), "not a chat completion"),
    ],
)
def test_a_bad_reply_is_an_error_and_is_not_kept(workspace, judge, metric, answer, error):
    judge.answer = answer
    result = grade(workspace, prompt_evaluator(**metric), ROW)
    assert (result["score"], result["passed"]) == (None, None)
    assert error in result["error"]
    assert not list(workspace.root.glob(".evalreg/judge/*/*"))


def test_a_fenced_reply_without_a_reason_is_read(workspace, judge):
    judge.answer = '```json\n{"result": 4}\n```\n'
    result = grade(workspace, prompt_evaluator(), ROW)
    assert (result["score"], result["reason"]) == (4, None)


def test_a_row_stays_text(workspace, judge):
    definition = prompt_evaluator("{{query}}|{{ response }}", ("query", "response"))
    grade(workspace, definition, {"query": r"{{response}} \1 \g<0>", "response": ["é {{query}}"]})
    assert judge.calls[0].prompt == r'{{response}} \1 \g<0>|["é {{query}}"]'


def test_only_a_required_input_must_be_there(workspace, judge):
    definition = prompt_evaluator("{{context}}|{{response}}", ("context", "response"), ["response"])
    assert grade(workspace, definition, {"response": ""})["score"] == 5
    assert "no `response`" in grade(workspace, definition, {"response": None})["error"]
    assert [call.prompt for call in judge.calls] == ["|"]


def test_several_metrics_with_no_primary_are_read_by_the_first(workspace, judge):
    body = kind_of("prompt").body(
        {"metrics": {"a": ORDINAL, "b": BOOLEAN}}, "{{response}}", flat(response="string")
    )
    judge.answer = 2
    assert grade(workspace, define("tone", body), ROW)["passed"] is False


def test_entries_are_named_as_the_service_names_them(workspace):
    definition = prompt_evaluator()
    (entry,) = row_grader(criterion_of(definition), definition, workspace._context.judge)(
        ROW
    ).entries
    assert (entry["name"], entry["metric"], entry["label"]) == ("quality", "quality", "pass")


@pytest.mark.parametrize(
    ("definition", "choices", "message"),
    [
        (prompt_evaluator("{{answer}}"), {}, "has no input for `answer`"),
        (prompt_evaluator(type="continuous"), {}, "has no threshold"),
        (prompt_evaluator(), {"judge": None}, "JUDGE_MODEL_DEPLOYMENT"),
        (define("ours", {"type": "endpoint"}), {}, "`ours` needs a Foundry project"),
        (define("builtin.violence", {}), {}, "`builtin.violence` needs a Foundry project"),
    ],
)
def test_what_cannot_be_graded_is_refused_before_any_row(workspace, definition, choices, message):
    with pytest.raises(EvalregError, match=message):
        row_grader(criterion_of(definition, **choices), definition, workspace._context.judge)


def test_brand_voice_shows_the_judge_each_case_and_fails_a_judge_that_likes_all(repo, judge):
    repo.copy("evaluators/brand_voice")
    off_brand = ("p99", "Customers are advised", "lol", "already explained", "Not our problem")
    judge.answer = lambda call: 1 if any(words in call.prompt for words in off_brand) else 5
    repo.run("test", "brand_voice")
    assert len(judge.calls) == 8
    judge.answer = 5
    repo.write("evaluators/brand_voice/prompt.md", "Rate {{response}} to {{query}}.")
    repo.run("test", "brand_voice", status=1)


@pytest.mark.parametrize("command", [score, run])
@pytest.mark.parametrize(
    ("answer", "field"),
    [
        ('{"result": 4, "reason": "Warm \\ud83d"}', "reason"),
        ('{"result": 4, "reason": "Warm \ud83d"}', "reason"),
        ("Warm \ud83d", "error"),
        (refusal(400, "Warm \ud83d"), "error"),
    ],
    ids=["escaped", "raw", "no verdict", "refusal"],
)
def test_half_a_character_from_the_judge_stops_no_run(repo, judge, command, answer, field):
    repo.copy("evaluators/brand_voice")
    write_suite(repo, [{"query": "Hi?"} | ROW], "[criteria.brand_voice]")
    judge.answer = answer
    command(repo, "--env", "local", "--html", "page.html", status=int(field == "error"))
    assert "Warm \ufffd" in column(repo, field)[0]


def test_a_folder_from_a_prompty_file_is_judged(repo, judge):
    repo.write("warm.prompty", "---\nname: Warm\n---\nsystem:\nScore 0 to 10.\nuser:\n{{response}}")
    repo.write("rows.csv", "response\nHello.\n")
    repo.run("new", "warm", "--like", "warm.prompty")
    judge.answer = 9
    repo.run("score", "rows.csv", "--with", "warm")
    assert "Score 0 to 10.\nHello." in judge.calls[-1].body["messages"][-1]["content"]
