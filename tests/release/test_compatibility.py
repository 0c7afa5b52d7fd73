"""Breaking changes are labelled, and wait for an acknowledgement that names them."""

import re
import tomllib

import pytest

from evalreg.catalog.compatibility import acknowledgement, breaking_changes
from evalreg.foundation.definition import Contract
from support.release import actions, code, lockfile, pins
from support.repository import flat, nested

UNIT = {"type": "continuous", "min_value": 0, "max_value": 1}
BEFORE = nested(response="string", locale="string")
REQUIRING = nested(["locale"], response="string", locale="string")


def contract(schema=BEFORE, parameters=None, **metrics):
    return Contract("code", schema, parameters or {}, metrics or {"result": UNIT})


def column(**schema):
    return contract({"properties": {"x": schema}})


def tree(**label):
    """A column whose schema is behind a `$ref`, and refers to itself."""
    node = {"properties": {"label": label, "child": {"$ref": "#/$defs/node"}}}
    return contract({"$defs": {"node": node}, "properties": {"x": {"$ref": "#/$defs/node"}}})


def referred(row):
    """A nested schema as pydantic writes it, with the whole row behind a `$ref`."""
    return contract({"$defs": {"Row": row}, "properties": {"item": {"$ref": "#/$defs/Row"}}})


def tokens(old, new):
    changes = breaking_changes(old, new)
    return [re.sub("~.*", "~", change.token) for change in changes]


@pytest.mark.parametrize(
    ("old", "new", "token"),
    [
        (contract(), contract(REQUIRING), "required-column:locale"),
        (contract(), contract(flat(response="string", locale="string")), "nested-to-flat"),
        (contract(), contract(parameters=flat(["k"], k="number")), "required-parameter:k"),
        (contract(), contract(score=UNIT), "removed-metric:result"),
        (contract(), contract(result=UNIT | {"max_value": 5}), "metric-range:result:0-to-5"),
        (
            contract(),
            contract(result=UNIT | {"desirable_direction": "decrease"}),
            "metric-direction:result:decrease",
        ),
        (
            contract(parameters=flat(k="number")),
            contract(parameters=flat(k="integer")),
            "narrowed-parameter:k:integer",
        ),
        (
            contract({"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}),
            contract({"anyOf": [{"required": ["a"]}]}),
            "required-column:a",
        ),
        (column(type=["string", "null"]), column(type="string"), "narrowed:x:string"),
        (column(), column(type="string"), "narrowed:x:string"),
        (contract(), contract({"properties": {"item": {"type": 3}}}), "malformed"),
        (tree(), tree(type="string"), "narrowed:x.label:string"),
        (column(), column(allOf=[{"type": "string"}]), "narrowed:x:string"),
        (column(allOf=[flat(n="number")]), column(**flat(n="integer")), "narrowed:x.n:integer"),
        (contract({}), contract({"allOf": [{"required": ["a"]}]}), "required-column:a"),
        (referred(flat(a="string")), referred(flat(["a"], a="string")), "required-column:a"),
        (referred(flat(a="number")), referred(flat(a="integer")), "narrowed:a:integer"),
        (column(), contract({"properties": {"x": False}}), "narrowed:x:absent"),
        (column(enum=[1, 2]), column(const=1), "narrowed:x:one-of-1"),
        (column(minimum=0), column(minimum=1), "narrowed:x:within-minimum-1"),
        (column(), column(maxLength=9), "narrowed:x:within-maxLength-9"),
        (column(), column(pattern='^"a\\d'), "narrowed:x:within-pattern-ad~"),
        (column(), column(required=["url"]), "narrowed:x.url:present"),
        (column(), column(items={"type": "string"}), "narrowed:x[]:string"),
        (column(**flat(n="number")), column(**flat(n="integer")), "narrowed:x.n:integer"),
        (column(), column(additionalProperties=False), "narrowed:x:free-of-undeclared-keys"),
    ],
)
def test_each_breaking_change_has_its_own_token(old, new, token):
    assert tokens(old, new) == [token]
    (change,) = breaking_changes(old, new)
    assert tomllib.loads(acknowledgement([change])) == {"acknowledge": change.token}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (contract(REQUIRING), contract()),
        (contract(), contract(nested(response="string", locale="string", extra="number"))),
        (contract(), contract(parameters=flat(k="number"))),
        (contract(), contract(result=UNIT | {"threshold": 0.9})),
        (column(type="integer"), column(type="number")),
        (column(allOf=[{"type": "integer"}, {"minimum": 1}]), column(type="number", minimum=0)),
        (referred(flat(["a"], a="string")), contract(nested(["a"], a="string"))),
        (column(), column(required=True, enum=1, minimum="0", properties=[1])),
        (column(type="string"), column(anyOf=[{"type": "string"}, {"type": "null"}])),
        (column(enum=[1]), column(enum=[1, 2], description="More")),
        (column(minimum=1, maximum=2), column(minimum=0, maximum=3)),
    ],
)
def test_widening_is_not_breaking(old, new):
    assert tokens(old, new) == []


def test_publish_waits_for_the_line_that_it_gives(repo, portal):
    repo.evaluator("tone", schema=BEFORE)
    repo.run("publish")
    repo.evaluator("tone", schema=nested(["locale"], response="string", locale="number"))
    repo.evaluator("fine")
    lockfile(repo).unlink()

    assert "(BREAKING)" in repo.run("plan", status=1).stdout
    refusal = repo.run("publish", status=1)

    assert "refused" in refusal.stdout
    assert (portal.numbers("tone"), pins(repo)) == (["1"], {"fine": "1"})
    repo.write("evaluators/tone/evaluator.toml", re.search("acknowledge = .*", refusal.stderr)[0])
    assert "is now required (acknowledged)" in repo.run("plan").stdout
    repo.run("publish")
    assert pins(repo)["tone"] == "2"


def test_an_acknowledgement_covers_no_other_change(repo, emulator):
    repo.evaluator("tone", schema=BEFORE)
    repo.run("publish")
    both = nested(["locale", "day"], response="string", locale="string", day="string")
    repo.evaluator("tone", schema=both, settings='acknowledge = "required-column:locale"')

    ran = repo.run("publish", "--take-over", status=1)

    assert "`day` is now required" in ran.stderr
    assert "`locale` is now required" not in ran.stderr


def test_going_back_to_a_published_contract_needs_nothing(repo, emulator):
    emulator.faults.largest_page = 1
    for score, schema in ((0.1, REQUIRING), (0.2, BEFORE), (0.3, BEFORE), (0.4, REQUIRING)):
        repo.evaluator("tone", code(score), schema)
        ran = repo.run("publish")

    assert "(back to an earlier contract)" in ran.stdout
    assert pins(repo) == {"tone": "4"}


def test_it_is_judged_against_the_project_and_not_a_stale_pin(repo, emulator):
    repo.evaluator("tone", schema=BEFORE)
    repo.run("publish")
    stale = lockfile(repo).read_bytes()
    repo.evaluator("tone", schema=REQUIRING, settings='acknowledge = "required-column:locale"')
    repo.run("publish")
    lockfile(repo).write_bytes(stale)
    repo.evaluator("tone", code(0.5), REQUIRING, settings="")

    (step,) = repo.run("publish", "--json").json["steps"]

    assert (step["version"], step["breaking"]) == ("3", [])
    assert actions(repo.run("plan", "--json", "--check")) == {"tone": "unchanged"}
