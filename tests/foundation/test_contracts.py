"""Finding a row's columns in each form of schema."""

import pytest

from evalreg.foundation.definition import types_of
from evalreg.kinds import define
from support.suites import NUMBER, score, write_suite


def test_an_item_that_is_a_reference_has_its_targets_columns(repo):
    row = {"type": "object", "properties": {"days": {"type": "integer"}}, "required": ["days"]}
    schema = {
        "type": "object",
        "properties": {"item": {"$ref": "#/$defs/Row"}},
        "$defs": {"Row": row},
    }
    repo.evaluator("number", NUMBER.replace("'response'", "'days'"), schema)
    write_suite(repo, "days\n1\n", dataset="rows.csv")
    assert score(repo)["passed"]
    repo.run("publish", "--env", "local")
    evaluation = repo.run("payload", "suite.toml", "--env", "local", "--eval").json
    assert evaluation["data_source_config"]["item_schema"] == row


@pytest.mark.parametrize(
    ("item", "nested"), [({"type": "object"}, True), ({}, True), ({"type": "string"}, False)]
)
def test_only_an_item_that_can_be_an_object_makes_a_schema_nested(item, nested):
    body = {"type": "code", "data_schema": {"properties": {"item": item}}}
    assert define("e", body).contract.is_nested is nested


@pytest.mark.parametrize("choice", ["anyOf", "oneOf"])
def test_a_choice_of_schemas_allows_each_ones_type(choice):
    assert types_of({choice: [{"type": "integer"}, {"type": "null"}]}) == ("integer", "null")
    assert types_of({choice: [{"type": "integer"}, {}]}) == ()


@pytest.mark.parametrize("reference", ["#/$defs/a~1b/anyOf/0", "#/%24defs/a~1b/anyOf/0"])
def test_a_reference_is_a_json_pointer(reference):
    row = {"properties": {"query": {"type": "string"}}}
    schema = {"properties": {"item": {"$ref": reference}}, "$defs": {"a/b": {"anyOf": [row]}}}
    assert define("e", {"type": "code", "data_schema": schema}).contract.row_schema == row
