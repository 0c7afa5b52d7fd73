"""One `grade.py` sees the reply wherever the service has put it."""

import copy
import itertools

import pytest

from support.source import bundle, call, grader

FIELDS = ("output_text", "output_items", "tool_calls", "tool_definitions")


@pytest.fixture
def seen(repo):
    """Return the arguments that the author's `grade` receives."""
    code = bundle(repo, grader("seen = sample, item", "return seen"))
    return lambda sample, item: call(code, item, sample)


def placed(field, values):
    """Return `(sample, item)` with the four places in order. `...` leaves one out."""
    nested, dotted, argument, column = values
    item = {"sample": {} if nested is ... else {field: nested}, f"sample.{field}": dotted}
    item["response" if field == "output_text" else field] = column
    sample = {} if argument is ... else {field: argument}
    return sample, {key: value for key, value in item.items() if value is not ...}


@pytest.mark.parametrize("field", FIELDS)
def test_the_first_place_that_is_set_fills_those_that_are_not(seen, field):
    for values in itertools.product(*[(..., None, "", f"place {n}") for n in range(4)]):
        present = [value for value in values if isinstance(value, str)]
        filled = [v if isinstance(v, str) or not present else present[0] for v in values]
        assert seen(*placed(field, values)) == placed(field, filled)


def test_a_row_with_no_answer_gains_nothing(seen):
    assert seen(None, {"query": "q"}) == ({}, {"query": "q"})


def test_a_column_called_sample_is_left_alone(seen):
    assert seen({}, {"sample": "blood", "response": "r"})[1]["sample"] == "blood"


def test_the_callers_row_is_not_changed(seen):
    given = ({"tool_calls": []}, {"sample": {"id": 1}, "response": "r"})
    before = copy.deepcopy(given)
    assert seen(*given)[1]["sample"] == {"id": 1, "output_text": "r", "tool_calls": []}
    assert given == before


@pytest.mark.parametrize(
    ("returned", "score"),
    [("True", 1.0), ("False", 0.0), ("numpy.bool_(1)", 1.0), ("1", 1), ("0.25", 0.25)],
)
def test_a_bool_becomes_a_float(repo, returned, score):
    found = call(bundle(repo, grader(f"return {returned}", top="import numpy\n")), {})
    assert (found, type(found)) == (score, type(score))
