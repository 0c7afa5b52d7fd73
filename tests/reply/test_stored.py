"""A row's stored reply is read once, and again only if the row has changed since."""

from unittest import mock

import pytest

from evalreg.reply import reading
from support.forms import ANSWER, FORMS
from support.repository import nested
from support.suites import column, score, write_suite

COUNTS_CALLS = """
def grade(sample, item):
    return len(item["tool_calls"]) / 4
"""


@pytest.fixture(autouse=True)
def evaluator(repo):
    repo.evaluator("check", COUNTS_CALLS, nested(tool_calls="array"))


@pytest.mark.parametrize("settings", ["", 'slices = ["topic"]'])
def test_each_call_is_read_once_however_often_the_rows_are_gone_through(repo, settings):
    turns = (FORMS["chat"]([("refund", {"amount": n})] * n) for n in range(5))
    rows = [{"messages": list(each), "topic": "a"} for each in turns]
    write_suite(repo, rows, f"{settings}\n[criteria.check]")
    with mock.patch.object(reading, "read_call", wraps=reading.read_call) as read_call:
        score(repo)
    assert column(repo) == [0, 0.25, 0.5, 0.75, 1]
    assert read_call.call_count == 1 + 2 + 3 + 4


def test_calls_that_a_default_adds_are_part_of_the_reply(repo):
    rows = [{"messages": list(FORMS["chat"]([("refund", {})]))}, {"response": ANSWER}]
    write_suite(repo, rows, '[defaults]\ntool_calls = ["log_in", "greet"]\n[criteria.check]')
    score(repo)
    assert column(repo) == [0.75, 0.5]
