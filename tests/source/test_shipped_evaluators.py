"""The evaluators that ship are free of findings, and meet their own cases."""

import pytest

from evalreg import Workspace
from support.repository import CHECKOUT
from support.source import call

NAMES = ("disclaimer", "json_required_keys", "json_valid", "source_recency", "word_count")
NAMES += ("fields_match", "must_include", "must_not_include")


def code(name):
    return Workspace.open(CHECKOUT).validate([name]).valid()[name].definition.body["code_text"]


def test_they_have_no_findings_and_pass_their_cases(repo):
    repo.copy("evaluators")
    repo.run("validate", "--strict")
    assert repo.run("test", *NAMES).stdout.count(" passed") == len(NAMES) + 1


def test_a_targets_reply_wins_over_a_response_column():
    assert call(code("json_valid"), {"response": "old", "sample": {"output_text": "{}"}}) == 1.0


def test_a_very_long_number_is_json():
    assert call(code("json_valid"), {"response": "1" * 5000}) == 1.0


def test_an_answer_that_runs_away_is_no_json():
    assert call(code("json_valid"), {"response": "[" * 100_000}) == 0.0


@pytest.mark.parametrize(
    ("name", "item"),
    [
        ("json_required_keys", {"required_keys": "a"}),
        ("disclaimer", {"disclaimer_phrases": "a"}),
        ("word_count", {"response": ["a"]}),
    ],
)
def test_a_column_of_the_wrong_type_is_an_error_and_no_score(name, item):
    with pytest.raises(ValueError, match=r"list of|not text"):
        call(code(name), {"response": '{"a": 1}'} | item)


def test_they_say_why_a_row_fell_short_and_are_silent_otherwise(repo):
    repo.copy("evaluators")
    cases = [each for each in Workspace.open().test(NAMES).cases if each.score is not None]
    assert {each.evaluator for each in cases if each.score < 1} == set(NAMES)
    assert [each.name for each in cases if bool(each.printed) != (each.score < 1)] == []
