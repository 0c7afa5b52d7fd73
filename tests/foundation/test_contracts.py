"""Finding a row's columns in each form of schema."""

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
