"""What `validate` says about a folder's files, schema, settings and cases."""

import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalreg import InvalidEvaluatorError, Workspace
from evalreg.source.cases import read_cases
from evalreg.source.loading import folder_names, load
from support.repository import flat, nested
from support.source import findings, grader, write

PROMPT = {
    "grade.py": None,
    "prompt.md": "Give a result for\n{{response}}\n",
    "schema.json": flat(response="string"),
}
RUBRIC = "[[rubric.dimensions]]\nid = 'a'\ndescription = 'A.'\n"
ENDPOINT = "[endpoint]\nconnection_name = 'c'\n"
NO_FILES = {"grade.py": None, "schema.json": None}
METRIC = "[metrics.m]\ntype = 'ordinal'\nmin_value = 1\nmax_value = 5\n"


def schema(**keys):
    """A schema with each key on its own line, from line 2."""
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in keys.items())
    return {"schema.json": "{\n" + lines + "\n}"}


def toml(text, files=None):
    return (files or {}) | {"evaluator.toml": text}


def case(**fields):
    return {"cases.jsonl": "\r\n" + json.dumps({"item": {}, "expect": 1} | fields)}


FAULTS = {
    "no kind": ({"grade.py": None, "grader.py": ""}, "subject:None E103", "rename `grader.py`"),
    "a stray folder": (NO_FILES | {"notes.txt": ""}, "subject:None E103", "start the folder's name with `_`"),
    "two kinds": ({"prompt.md": "x"}, "subject:None E103", "`grade.py`, `prompt.md`"),
    "no schema": ({"schema.json": None}, "subject:None E103", "schema.json"),
    "not UTF-8": ({"grade.py": b"\n# caf\xe9"}, "grade.py:2 E002", "UTF-8"),
    "a folder for a file": ({"grade.py": None, "grade.py/x": ""}, "grade.py:None E001", "cannot be read"),
    "a misnamed file": ({"evaluators.toml": ""}, "evaluators.toml:None W101", "`evaluator.toml`"),
    "misnamed cases": ({"cases.json": ""}, "cases.json:None W101", "`cases.jsonl`"),
    "broken JSON": ({"schema.json": '{\n"type": "object",\n"a" 1}'}, "schema.json:3 E004", "JSON"),
    "a list": ({"schema.json": "[]"}, "schema.json:1 E110", "not a JSON object"),
    "no object": (schema(type="array"), "schema.json:2 E110", "an object"),
    "a Python type": (schema(type="object", properties={"a": {"type": "str"}}), "schema.json:3 E110", "`string`"),
    "required on a column": (schema(properties={"a": {"required": True}}), "schema.json:2 E110", "list of names"),
    "properties as a list": (schema(type="object", properties=["a"]), "schema.json:3 E110", "`properties`"),
    "a bad pattern": (schema(properties={"a": {"pattern": "("}}), "schema.json:2 E110", "regex"),
    "a dangling ref": (schema(properties={"a": {"$ref": "#/$defs/b"}}), "schema.json:2 E110", "/$defs/b"),
    "a remote ref": (schema(type="object", allOf=[{"$ref": "http://127.0.0.1:9/s"}]), "schema.json:3 E111", "$defs"),
    "a ref to a file": (schema(items={"$ref": "other.json"}), "schema.json:2 E111", "other.json"),
    "an undeclared field": (schema(properties={"query": {}}, required=["qeury"]), "schema.json:3 E112", "did you mean `query`?"),
    "an undeclared nested field": (schema(properties={"item": {"required": ["a"]}}), "schema.json:2 E112", "`a`"),
    "a flat schema that requires item": (schema(properties={"a": {}}, required=["item"]), "schema.json:3 E112", "`item`"),
    "nested and flat": (schema(properties={"item": {}, "query": {}}), "schema.json:2 E113", "`query` beside `item`"),
    "a misspelt keyword": (schema(type="object", requried=[]), "schema.json:3 W110", "`required`"),
    "columns with no properties": (schema(query={"type": "string"}), "schema.json:2 E114", '"properties": {"query"'),
    "broken TOML": (toml("\n[rubric", NO_FILES), "evaluator.toml:None E004", "TOML"),
    "an unknown key": (toml("\ntreshold = 1"), "evaluator.toml:2 E005", "did you mean `threshold`?"),
    "a later bundle format": (toml("bundle = 3"), "evaluator.toml:1 E006", "newer evalreg"),
    "a key of another kind": (toml("verbatim = true", PROMPT), "evaluator.toml:1 E104", "prompt"),
    "line ends of a bundle": (toml("line_ends = 'crlf'"), "evaluator.toml:1 E104", "verbatim"),
    "a threshold with no metric": (toml("metrics = {}\nthreshold = 1", PROMPT), "evaluator.toml:2 E104", "no metric"),
    "bad init parameters": (toml("[init_parameters]\nproperties = 3"), "evaluator.toml:2 E110", "JSON Schema"),
    "required as a number": (toml("[init_parameters]\nrequired = 3"), "evaluator.toml:2 E110", "JSON Schema"),
    "a value for a schema": (toml("[init_parameters]\nlimit = 3"), "evaluator.toml:2 W110", "[defaults]"),
    "a number past float32": (toml("threshold = 1" + "0" * 400), "evaluator.toml:1 E006", "`threshold`"),
    "a threshold among metrics": (toml("threshold = 1\n" + "ignore = ['E123']\n" + METRIC + METRIC.replace(".m]", ".a]")), "evaluator.toml:1 E104", "is_primary"),
    "a remote dialect": (schema(**{"$schema": "http://127.0.0.1:9/s"}), "schema.json:2 E111", "fetched"),
    "an undeclared parameter": (toml("[init_parameters]\nrequired = ['a']"), "evaluator.toml:2 E112", "`a`"),
    "a threshold too high": (toml("\nthreshold = 7"), "evaluator.toml:2 E120", "outside the range 0 to 1"),
    "a metric's threshold": (toml(METRIC + "threshold = 0.5", PROMPT), "evaluator.toml:5 E120", "1 to 5"),
    "a threshold that fails a run": (toml("threshold = 3\n" + METRIC), "evaluator.toml:1 E402", "0 to 1"),
    "lower is better": (toml(METRIC + "desirable_direction = 'decrease'"), "evaluator.toml:5 E121", "ignores"),
    "an empty range": (toml(METRIC.replace("5", "1")), "evaluator.toml:3 E122", "empty"),
    "two primary metrics": (
        toml("metrics = { a = { type = 'boolean', is_primary = true }, b = { type = 'boolean', is_primary = true } }"),
        "evaluator.toml:1 E122", "is_primary",
    ),
    "no metric": (toml("metrics = {}"), "evaluator.toml:1 E401", "no metric"),
    "a level": (toml("levels = ['conversation']"), "evaluator.toml:1 E403", "turn"),
    "a placeholder": (PROMPT | {"prompt.md": "{{response}}\nresult\n{{respnse}}"}, "prompt.md:3 E412", "{{response}}"),
    "a column never shown": (PROMPT | {"prompt.md": "Give a result."}, "schema.json:4 E413", "{{response}}"),
    "a reply with no result": (PROMPT | {"prompt.md": '{{response}} {"score": 1}'}, "prompt.md:1 W410", "`result`"),
    "a prompt that shows no row": (PROMPT | {"prompt.md": "A result.", "schema.json": flat()}, "prompt.md:1 W411", "nothing of the row"),
    "an empty prompt": (PROMPT | {"prompt.md": " ", "schema.json": flat()}, "prompt.md:1 E410", "empty"),
    "a nested prompt": (PROMPT | {"schema.json": nested(response="string")}, "schema.json:4 E411", "flat"),
    "a dimension's id": (toml(RUBRIC.replace("'a'", "'1A'"), NO_FILES), "evaluator.toml:1 E420", "1A"),
    "a rubric's threshold": (toml("threshold = 3\n" + RUBRIC, NO_FILES), "evaluator.toml:1 E120", "0 to 1"),
    "a rubric's schema": (toml(RUBRIC, {"grade.py": None}), "schema.json:None W101", "not uploaded"),
    "an endpoint's metric": (toml(ENDPOINT + "schema_version = '0.0.2'", PROMPT | {"prompt.md": None}), "evaluator.toml:1 E430", "exactly one"),
    "a broken case": ({"cases.jsonl": b"\n\n{"}, "cases.jsonl:3 E004", "JSON"),
    "a case that is a list": ({"cases.jsonl": "[]"}, "cases.jsonl:1 E130", "object"),
    "a case's key": (case(expected=1), "cases.jsonl:2 E130", "did you mean `expect`?"),
    "a case's item": (case(item="x"), "cases.jsonl:2 E130", "`item`"),
    "a case's name": (case(name=1), "cases.jsonl:2 E130", "`name`"),
    "a case's outcome": (case(expect="good"), "cases.jsonl:2 E130", '"pass"'),
    "a backward range": (case(expect={"min": 1, "max": 0}), "cases.jsonl:2 E130", "`expect`"),
    "a name twice": ({"cases.jsonl": [{"name": "a", "item": {}, "expect": 1}] * 2}, "cases.jsonl:2 E130", "line 1"),
}  # fmt: skip


@pytest.mark.parametrize(("files", "place", "words"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_found_in_its_place(repo, files, place, words):
    places, text = findings(repo, files)
    assert places == [place]
    assert words in text


ACCEPTED = {
    "an open item": schema(properties={"item": {"type": "object"}}),
    "sample beside item": schema(properties={"item": {}, "sample": {"type": "object"}}, required=["item"]),
    "a type list": schema(properties={"response": {"type": ["string", "null"]}, "any": True}),
    "a column called item": schema(properties={"item": {"type": "string"}, "response": {}}),
    "columns named like keywords": schema(properties={"$ref": {"type": "string"}, "type": {"default": {"$ref": "x"}}}),
    "a local ref": schema(properties={"a": {"$ref": "#/$defs/b"}}, **{"$defs": {"b": {}}, "x-team": 1, "nullable": True}),
    "an older draft": schema(type="object", **{"$schema": "http://json-schema.org/draft-07/schema#"}),
    "an empty schema": {"schema.json": "{}"},
    "no init parameters": toml("init_parameters = {}"),
    "more init parameters": toml("[init_parameters.properties]\nlimit = { type = 'integer' }"),
    "any metric": toml("[metrics.my-score]\ntype = 'ordinal'\nmin_value = 0\nmax_value = 1\nthreshold = 0.5\nis_primary = true"),
    "a boolean prompt": toml("[metrics.ok]\ntype = 'boolean'", PROMPT),
    "a rubric": toml("threshold = 0.7\n" + RUBRIC, NO_FILES),
    "other files": {"README.md": "", "test_grade.py": "import pytest", "__pycache__/x.pyc": b"\0"},
}  # fmt: skip


@pytest.mark.parametrize("files", ACCEPTED.values(), ids=ACCEPTED)
def test_no_false_alarm(repo, files):
    assert findings(repo, files)[0] == []


@pytest.mark.parametrize(
    ("name", "codes"),
    [("my-check.v2", []), ("two words", ["E101"]), ("café", ["E101"]), ("Builtin.f1", ["E101"])],
)
def test_names(repo, name, codes):
    write(repo, {}, name)
    assert [each.code for each in load(repo.root).diagnostics] == codes


def test_names_that_differ_only_by_case(repo):
    write(repo, {}, "tone")
    write(repo, {}, "Tone")
    if len(folder_names(repo.root)) == 1:
        pytest.skip("this file system ignores case")
    assert "E102 `tone` differs from `Tone`" in repo.run("validate", "tone", status=1).stderr


def test_what_is_no_evaluator(repo):
    for file in ("_lib/a.py", "_draft/grade.py", ".cache/x", "README.md", "gone/__pycache__/a.pyc"):
        repo.write(f"evaluators/{file}", "")
    assert repo.run("validate").stdout == "0 evaluators checked: 0 errors, 0 warnings\n"


def test_a_link_may_not_lead_to_a_secret(repo):
    write(repo, PROMPT | {"prompt.md": None, "_lib/shared.md": "{{response}}"})
    link = repo.root / "evaluators/subject/prompt.md"
    try:
        link.symlink_to(repo.write(".env", "KEY={{response}}"))
    except OSError:
        pytest.skip("this account cannot make links")
    assert "E105" in repo.run("validate", status=1).stderr
    link.unlink()
    link.symlink_to(repo.root / "evaluators/_lib/shared.md")
    repo.run("validate")


def test_every_problem_is_listed_at_once(repo):
    files = {"grade.py": grader("import sys", "return {}"), "schema.json": "{", "cases.jsonl": "1"}
    write(repo, {}, "sound")
    assert findings(repo, toml("colour = 1", files))[0] == [
        "cases.jsonl:1 E130",
        "evaluator.toml:1 E005",
        "grade.py:2 E305",
        "grade.py:3 E307",
        "schema.json:1 E004",
    ]
    loaded = Workspace.open().validate()
    assert list(loaded.sources) == ["sound"]
    with pytest.raises(InvalidEvaluatorError) as raised:
        loaded.valid()
    assert len(raised.value.diagnostics) == 5


def test_a_shared_helpers_fault_is_listed_once_and_fails_each_user(repo):
    files = {"_lib/m.py": "import sys", "grade.py": grader("return 1", top="from _lib import m\n")}
    write(repo, files, "other")
    assert findings(repo, files)[0] == ["_lib/m.py:1 E305"]
    assert load(repo.root).sources == {}


def test_ignore_silences_a_finding_unless_nothing_could_be_uploaded(repo):
    files = toml(
        "ignore = ['E305', 'W302', 'E202']", {"grade.py": grader("import sys, os", "return 1")}
    )
    assert findings(repo, files)[0] == []
    assert findings(repo, files | {"grade.py": "from _lib.m import grade"})[0] == [
        "grade.py:1 E202"
    ]


def test_the_report(repo):
    write(repo, grader("import os", "return 1"))
    write(repo, "", "broken")
    ran = repo.run("validate", "evaluators/subject/")
    assert ran.stdout == "1 evaluator checked: 0 errors, 1 warning\n"
    assert ran.stderr == (
        "evaluators/subject/grade.py:2: W302 `os` is not known to work in the sandbox\n"
        'hint: try it in a project; once it works, add "W302" to `ignore`\n'
    )
    assert repo.run("validate", "subject", "--strict", "--json", status=1).json["passed"] is False
    assert repo.run("validate", "--json", status=1).json["evaluators"]["broken"] == {"valid": False}
    assert "did you mean `subject`?" in repo.run("validate", "subjcet", status=2).stderr


def test_outside_a_repository(repo):
    (repo.root / "evaluators").rmdir()
    assert "evalreg init" in repo.run("validate", status=2).stderr


def test_a_wrong_endpoint_does_not_stop_it(repo, monkeypatch):
    monkeypatch.setenv("AZURE_AI_PROJECT_ENDPOINT", "nonsense")
    repo.run("validate")


def test_cases_are_read_with_their_lines(repo):
    expectations = [1, True, "error", {"min": 0.5}]
    write(repo, {"cases.jsonl": [{"item": {"a": "\u2028"}, "expect": e} for e in expectations]})
    write(repo, {}, "none")
    sources = load(repo.root).valid()
    assert read_cases(sources["none"].folder) == []
    assert [(case.name, case.expect) for case in read_cases(sources["subject"].folder)] == [
        ("line 1", 1.0),
        ("line 2", 1.0),
        ("line 3", "error"),
        ("line 4", (0.5, float("inf"))),
    ]


WORDS = st.sampled_from(
    ["type", "properties", "required", "item", "object", "$ref", "#", "anyOf", "expect", "$schema"]
)
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=8,
)


def test_no_file_makes_the_loader_crash(repo):
    @settings(max_examples=120)
    @given(st.dictionaries(WORDS, VALUES, max_size=3), st.booleans())
    def check(value, is_prompt):
        shutil.rmtree(repo.root / "evaluators")
        text = json.dumps(value)
        write(repo, (PROMPT if is_prompt else {}) | {"schema.json": text, "cases.jsonl": text})
        loaded = load(repo.root)
        assert loaded.passed == bool(loaded.sources)

    check()


TEXT = {"type": "string"}
MEANT = {"type": "object", "properties": {"response": TEXT}, "required": ["response"]}
MEANT_NESTED = {"type": "object", "properties": {"item": MEANT}, "required": ["item"]}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ({"response": "Paris is in France."}, MEANT),
        ({"response": "str"}, MEANT),
        ([{"response": "Paris"}], MEANT),
        ({"type": "object", "response": "Paris"}, MEANT),
        ({"type": "object", "fields": [{"name": "response"}]}, MEANT),
        ({"type": "object", "response": TEXT}, MEANT),
        ({"type": "object", "propertys": {"response": TEXT}}, MEANT),
        ({"type": "custom", "item_schema": MEANT}, MEANT),
        ({"item": {"response": "Paris"}}, MEANT_NESTED),
        ({"type": "object", "properties": {"item": {"response": TEXT}}}, MEANT_NESTED),
    ],
)
def test_a_schema_that_is_something_else_is_refused_with_the_one_that_was_meant(
    repo, written, meant
):
    write(repo, {"schema.json": json.dumps(written)})
    (finding,) = load(repo.root).diagnostics
    assert finding.code == "E114"
    assert json.loads(finding.hint.removeprefix("did you mean ")) == meant
    write(repo, {"schema.json": json.dumps(meant)})
    assert load(repo.root).diagnostics == []


@pytest.mark.parametrize("written", [{}, {"type": "object"}, {"type": "object", "version": "2"}])
def test_a_schema_may_declare_nothing_on_purpose(repo, written):
    write(repo, {"schema.json": json.dumps(written)})
    assert load(repo.root).passed
