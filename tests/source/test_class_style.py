"""Classes written for `azure.ai.evaluation.evaluate()`, as evaluators."""

import tomllib

import pytest

from evalreg.source.unbundle import folder_files
from evalreg.suite.reads import reads_of
from support.source import bundle, call, definition, findings, write
from support.suites import column, write_suite

CLASS = """\
class Short:
    def __init__(self, limit, unit="words"):
        self.limit = limit

    def __call__(self, *, response, **kwargs):
        return {"short": len(response.split()) <= kwargs.get("limit", self.limit), "n": 0}
"""
TABLE = "[class]\nname = 'Short'\nscore = 'short'\narguments = { limit = 2 }\n"
FILES = {"grade.py": CLASS, "evaluator.toml": TABLE}


def test_the_bundle_supplies_grade(repo):
    code = bundle(repo, FILES)
    assert call(code, {"response": "a b", "self": 1}) == 1.0
    assert call(code, {"sample": {"output_text": "a b c"}}) == 0.0
    assert call(code, {"limit": 3}, {"output_text": "a b c"}) == 1.0
    assert "output_text" in reads_of(definition(repo)).parts
    with pytest.raises(KeyError, match="response"):
        call(code, {})


def test_an_inherited_call_gets_only_the_columns_that_it_names(repo):
    base = (
        "class Root:\n    def __call__(self, **kwargs):\n        return {'short': 0}\n"
        "class Mixin(Root):\n    pass\n"
        "class Base(Root):\n    def __call__(self, response, query='none'):\n"
        "        return dict(short=len(query) / 8)\n"
    )
    code = "from _lib import base\nclass Short(base.Mixin, base.Base, object):\n    pass\n"
    table = TABLE.partition("arguments")[0]
    text = bundle(repo, {"_lib/base.py": base, "grade.py": code, "evaluator.toml": table})
    assert call(text, {"response": "r", "other": 1}) == 0.5
    assert call(text, {"response": "r", "query": "qq"}) == 0.25


def test_the_class_may_live_in_a_helper(repo):
    code = bundle(repo, FILES | {"short.py": CLASS, "grade.py": "from short import Short"})
    assert call(code, {"response": ""}) == 1.0


def test_the_table_comes_back_from_the_bundle(repo):
    files = folder_files(definition(repo, FILES))
    assert files["grade.py"] == CLASS
    assert 'name = "Short"' in files["evaluator.toml"]


@pytest.mark.parametrize(
    ("old", "new", "place", "words"),
    [
        ("'Short'", "'Shrot'", "evaluator.toml:2 E206", "did you mean `Short`?"),
        ("def __call__", "def run", "evaluator.toml:2 E206", "no `__call__`"),
        ("def __call__", "async def __call__", "evaluator.toml:2 E206", "async"),
        ("class Short", "grade = 1\nclass Short", "evaluator.toml:1 E206", "would replace"),
        ("{ limit = 2 }", "{}", "evaluator.toml:4 E310", "needs the argument `limit`"),
        ("limit = 2", "limit = 2, units = 'x'", "evaluator.toml:4 E310", "did you mean `unit`?"),
        ("'short'", "'shorts'", "evaluator.toml:3 E310", "did you mean `short`?"),
        ("*, response", "*, response, qeury", "grade.py:5 W303", "did you mean `query`?"),
        ("[class]", "verbatim = true\n[class]", "evaluator.toml:1 E104", "verbatim"),
        ("score =", "# score =", "evaluator.toml:1 E310", "`n`, `short`"),
        ('return {"short"', 'return 1 / 2  # {"short"', "evaluator.toml:3 E310", "remove `score`"),
    ],
)
def test_a_table_that_does_not_fit_its_class(repo, old, new, place, words):
    places, text = findings(repo, {name: text.replace(old, new) for name, text in FILES.items()})
    assert places == [place]
    assert words in text


def scores_and_reasons(repo, code, table):
    write(repo, {"grade.py": code, "evaluator.toml": f"[class]\n{table}"}, "number")
    write_suite(repo, [{"response": "hello"}, {"response": "a@b"}])
    repo.run("score", "suite.toml", "--out", "out", status=None)
    return list(zip(column(repo), column(repo, "reason"), strict=True))


FULLNESS = "class F:\n    def __call__(self, *, response):\n        return len(response) / 10\n"
LEAKS = """\
def leaks(response, **kwargs):
    return {"leaks": "@" in response, "why": "looked for @"}
print(leaks("a pasted example"))
"""


@pytest.mark.parametrize(
    ("code", "table", "expected"),
    [
        (FULLNESS, "name = 'F'", [(0.5, None), (0.3, None)]),
        (FULLNESS, "name = 'F'\ninvert = true", [(0.5, None), (0.7, None)]),
        (
            LEAKS,
            "name = 'leaks'\nscore = 'leaks'\ninvert = true",
            [(1, "looked for @"), (0, "looked for @")],
        ),
        (CLASS, TABLE.removeprefix("[class]\n"), [(1, "n: 0"), (1, "n: 0")]),
    ],
)
def test_each_form_scores_explains_itself_and_can_be_pulled(repo, code, table, expected):
    assert scores_and_reasons(repo, code, table) == expected
    files = folder_files(definition(repo, name="number"))
    assert files["grade.py"] == code
    assert tomllib.loads(files["evaluator.toml"]) == {"class": tomllib.loads(table)}


def test_a_function_has_no_constructor(repo):
    table = "[class]\nname = 'leaks'\nscore = 'leaks'\narguments = { strict = true }"
    places, _ = findings(repo, {"grade.py": LEAKS, "evaluator.toml": table})
    assert places == ["evaluator.toml:4 E206"]
