"""Classes written for `azure.ai.evaluation.evaluate()`, as evaluators."""

import pytest

from evalreg.source.reads import reads_answer
from evalreg.source.unbundle import folder_files
from support.source import bundle, call, definition, findings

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
    assert reads_answer(code)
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
        ("score =", "# score =", "evaluator.toml:1 E006", "lacks `score`"),
    ],
)
def test_a_table_that_does_not_fit_its_class(repo, old, new, place, words):
    places, text = findings(repo, {name: text.replace(old, new) for name, text in FILES.items()})
    assert places == [place]
    assert words in text
