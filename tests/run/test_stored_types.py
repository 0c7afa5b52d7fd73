"""The summary's schema is generated from its types, and each option is declared once."""

import json
import os
from dataclasses import fields

import jsonschema
import msgspec

from evalreg.run.request import RunOptions, RunRequest
from evalreg.store.summary import SUMMARY, Summary
from support.reports import score
from support.repository import CHECKOUT
from support.stored import STORED

FILE = CHECKOUT / "schemas/summary.schema.json"


def generated():
    _, types = msgspec.json.schema_components([Summary], schema_hook=lambda _: {"type": "string"})
    top = types.pop("Summary")
    del top["properties"]["folder"]
    top["properties"] = {SUMMARY.key: {"const": SUMMARY.version}} | top["properties"]
    top["required"].insert(0, SUMMARY.key)
    about = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return about | top | {"title": "summary.json of a run folder", "$defs": types}


def test_the_schema_is_that_of_the_types():
    if os.environ.get("UPDATE_DOCS"):
        FILE.write_text(json.dumps(generated(), indent=2) + "\n")
    assert json.loads(FILE.read_bytes()) == generated(), "run this test with UPDATE_DOCS=1"


def test_the_summaries_of_every_release_fit_it(repo):
    validator = jsonschema.Draft202012Validator(generated())
    validator.validate(score(repo, [1, 0, None], "--json").json)
    stored = list(STORED.glob("*/runs/*/summary.json"))
    assert len(stored) == 30
    for file in stored:
        validator.validate(json.loads(file.read_bytes()))


def test_each_keyword_is_a_field_of_the_request():
    assert RunOptions.__annotations__.keys() <= {each.name for each in fields(RunRequest)}
