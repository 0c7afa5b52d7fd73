"""What `validate` says about code, and what it must let pass."""

import sys

import pytest

from evalreg.kinds import define
from evalreg.source.sandbox import refusals
from evalreg.suite.reads import reads_of
from support.repository import flat, nested
from support.source import bundle, findings, grader

VERBATIM = {"evaluator.toml": "verbatim = true"}


def ok(*lines, top=""):
    return grader(*lines, "return 1", top=top)


def as_class(parameters, value):
    code = (
        f"class K:\n    def __call__(self, {parameters}):\n        return {{'s': bool({value})}}\n"
    )
    return {"grade.py": code, "evaluator.toml": "[class]\nname = 'K'\nscore = 's'"}


FAULTS = {
    "no grade": ("def score(sample, item):\n    return 1\n", "1 E301", "def grade(sample, item)"),
    "a method": ("class K:\n    def grade(self, item):\n        return 1\n", "1 E301", "[class]"),
    "one argument": ("\ndef grade(item):\n    return 1\n", "2 E301", "two arguments"),
    "three arguments": ("def grade(sample, item, limit):\n    return 1\n", "1 E301", "two arguments"),
    "a required keyword": ("def grade(sample, item, *, k):\n    return 1\n", "1 E301", "two arguments"),
    "async": ("async " + ok(), "1 E301", "remove `async`"),
    "syntax": (ok("print 'x'"), "2 E201", "rejects"),
    "what only the compiler sees": (ok() + "return 1\n", "3 E201", "outside function"),
    "syntax of 3.13": ("def f[T = int](): pass\n" + ok(), "1 E201", "3.12"),
    "a NUL": ("\0", "1 E201", "null"),
    "endless nesting": (ok("x = " + "1+" * 100_000 + "1"), "1 E201", "deeply"),
    "a forgotten import": (ok("json.loads('1')"), "2 E302", "add `import json`"),
    "a typo": (ok("score = 1", "print(scroe)"), "3 E302", "did you mean `score`?"),
    "a class's name in its method": (ok(top="class K:\n    n = 1\n    def f(self):\n        return n\n"), "4 E302", "define it"),
    "a comprehension's name outside": (ok("[x for x in item]", "print(x)"), "3 E302", "`x`"),
    "an annotation that runs": (ok(top="def f(x: Any):\n    pass\n"), "1 E302", "`Any`"),
    "a late import": (ok("json.loads('1')", "import json"), "2 E302", "no value yet"),
    "a counter without global": (ok("N += 1", top="N = 0\n"), "3 E302", "`global`"),
    "a late definition": (ok(top="X = f()\ndef f():\n    pass\n"), "1 E302", "no value yet"),
    "too large": (ok(top=f"T = '{'é' * 128_000}'\n"), "1 E303", "under 256,000"),
    "re.compile": (ok("re.compile('a')", top="import re\n"), "3 E304", "re.search(PATTERN"),
    "eval": (ok("eval('1')"), "2 E304", "json.loads"),
    "eval as a method": (ok("item['query'].eval()"), "2 E304", "as a function or a method"),
    "exec": (ok("exec('')"), "2 E304", "`exec`"),
    "globals": (ok("globals()"), "2 E304", "`globals`"),
    "__import__": (ok("__import__('re')"), "2 E304", "`import` statement"),
    "sys": (ok("import sys"), "2 E305", "`sys`"),
    "socket": (ok("from socket import socket"), "2 E305", "no network"),
    "urllib": (ok("from urllib import parse"), "2 E305", "`urllib`"),
    "a package it lacks": (ok("import requests"), "2 E306", "rapidfuzz"),
    "a misspelt package": (ok("import nunpy"), "2 E306", "did you mean `numpy`?"),
    "a module that 3.12 dropped": (ok("import distutils"), "2 E306", "`distutils`"),
    "a dict": (grader("return {'score': 1}"), "2 E307", "a dict"),
    "a string": (grader("return 1 if item else f'{item}'"), "2 E307", "a string"),
    "None": (ok("if item:", "    return None"), "3 E307", "`None`"),
    "a bare return": (ok("if item:", "    return"), "3 E307", "`None`"),
    "a score and a reason": (grader("return 1, 'good'"), "2 E307", "a tuple"),
    "no return": (grader("print(1)"), "1 E307", "never returns"),
    "a generator": (grader("yield 1"), "2 E307", "generator"),
    "an if with no else": (grader("if item:", "    return 1"), "2 W307", "can end with no `return`"),
    "a handler that only prints": (grader("try: return 1", "except KeyError: print(1)"), "2 W307", "`None`"),
    "a loop that finds nothing": (grader("for x in item:", "    return 1"), "2 W307", "every path"),
    "a match with no default": (grader("match item:", "    case {}: return 1"), "2 W307", "every path"),
    "a dict in a variable": (grader("result = {}", "result['score'] = 1", "return result"), "4 W307", "a dict"),
    "a dict from a call": (grader("return dict(score=1)"), "2 W307", "a dict"),
    "a helper's None": (grader("return f(item)", top="def f(x):\n    return 1 if x else None\n"), "2 W307", "`f` returns `None`"),
    "NaN": (grader("return float('nan')"), "2 W307", "`nan`"),
    "numpy's NaN": (grader("return np.nan", top="import numpy as np\n"), "3 W307", "`numpy.nan`"),
    "a sentinel": (grader("return 1 if item else -1"), "2 W307", "-1, which is outside"),
    "NLTK data that is not there": (ok("import nltk", "nltk.download('punkt')", "nltk.download('vader_lexicon')"), "4 W302", "vader"),
    "a catch-all that passes": (grader("try: return len(item)", "except Exception: pass", "return 0"), "3 W304", "bug"),
    "a catch-all that sets the score": (grader("try: s = len(item)", "except Exception: s = 0.0", "return s"), "3 W304", "bug"),
    "swapped": ("def grade(item, sample):\n    return item['query']\n", "1 E308", "`sample` first"),
    "swapped under another name": ("def grade(row, sample):\n    return row['query']\n", "1 E308", "swapped"),
    "swapped under a decorator": ("@staticmethod\ndef grade(item, sample):\n    return 1\n", "2 E308", "swapped"),
    "a swapped lambda": ("grade = lambda item, sample: 1\n", "1 E308", "swapped"),
    "a breakpoint": (ok("breakpoint()"), "2 E309", "--pdb"),
    "NLTK's newer tokenizer data": (ok("import nltk", "nltk.download('punkt_tab')"), "3 W302", "punkt_tab"),
    "a tokenizer that needs it": (ok("from nltk import word_tokenize as w", "w('a', preserve_line=True)", "w('a')"), "4 W302", "punkt_tab"),
    "os": (ok("import os.path"), "2 W302", "not known to work"),
    "a module that 3.13 dropped": (ok("import cgi"), "2 W302", "not known to work"),
    "an optional package": (ok("try:", "    import ujson", "except ImportError:", "    pass"), "3 W302", "ujson"),
    "open": (ok("open('words.txt')"), "2 W302", "no data file"),
    "an undeclared column": (ok("item.get('qeury')", "item['qeury']"), "2 W303", "did you mean `query`?"),
    "a column read further on": (
        ok("row = item or {}", "f(1, row)", top="def f(n, it):\n    return it['topic']\n"), "2 W303", "declare it",
    ),
    "the answer in no place": (grader("return len(sample.get('response', ''))"), "2 W303", "`sample` has no `response`"),
    "a catch-all": (ok("try:", "    int(item['query'])", "except Exception:", "    return 0.0"), "4 W304", "ValueError"),
    "a bare except in a helper": (ok(top="def f():\n    try:\n        pass\n    except:\n        return 0\n"), "4 W304", "bug"),
    "the clock": (ok("dt.now()", top="from datetime import datetime as dt\n"), "3 W305", "column"),
    "randomness": (ok("random.random()", top="import random\n"), "3 W305", "seed"),
    "another generator's seed": (ok("random.Random(1)", "random.random()", top="import random\n"), "4 W305", "seed"),
    "a name behind a star": (ok("json.loads('')", top="from math import *\n"), "3 W306", "import *"),
}  # fmt: skip


@pytest.mark.parametrize(("code", "place", "words"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_found_on_its_line(repo, code, place, words):
    places, text = findings(repo, code)
    assert places == [f"grade.py:{place}"]
    assert words in text


ACCEPTED = {
    "ints and bools": grader("if item:", "    return True", "return 0"),
    "a helper that returns a dict": ok("def parts():", "    return {}", top="def f():\n    return None\n"),
    "imports inside": ok("import json, numpy as np", "from rapidfuzz import fuzz", "json, np, fuzz"),
    "postponed annotations": "from __future__ import annotations\ndef grade(sample: Row, item: Row) -> Score:\n    return 1\n",
    "a local's annotation": ok("x: Missing = 1"),
    "type checkers": ok(top="import typing\nif typing.TYPE_CHECKING:\n    import openai\n"),
    "refused words in text": ok("# eval(x), re.compile(y)", "evaluate = 'compile(1); import sys'"),
    "the four places": ok("item['sample']['output_text'], item['sample.output_text']", "sample['output_text'], item.get('response')"),
    "tool fields": ok("sample.get('tool_calls'), item['sample.output_items'], item['tool_definitions']"),
    "a fallback": ok("item.get('response') or sample.get('response')", "item.get('query') or sample.get('query')"),
    "other parameters": "def grade(_, row, limit=3, *, strict=False, **more):\n    return 1\n",
    "any arguments": "def grade(*args):\n    raise ValueError\n",
    "paths that all return": grader(
        "with item:", "    try: n = 1", "    except KeyError: raise", "    else:", "        match n:",
        "            case 1:", "                while True: return 1",
        "            case _:", "                for x in item: return 0", "                else: return float('1')",
    ),
    "a None that is replaced": grader("score = None", "score = f(item)", "return score or 0", top="def f(x):\n    return None\n"),
    "a recursive helper": grader("return f(item)", top="def f(x):\n    return f(x[1:]) if x else 0.5\n"),
    "fallbacks for the row and the answer": ok("row = item.get('item', item)", "row.get('response') or item.get('output_text')"),
    "a decorator": "def scored(f):\n    return lambda s, i: f(i)['n']\n@scored\ndef grade(item):\n    return {'n': 1}\n",
    "every way to bind a name": ok(
        "[(last := n) for n in item if n]", "with item as (a, *b): print(a, b, last)",
        "try: pass", "except KeyError as error: return len(error.args)",
        "match item:", "    case {'a': [first, *rest], **others}: print(first, rest, others)",
        "def inner(k=a):", "    nonlocal b", "    global LATE", "    b = LATE = k", "print(LATE, __name__)",
    ),
    "a line above that runs later": ok(
        "for n in item:", "    if n: print(last)", "    last = n", "print(found if", "(found := 1) else 0)",
        "def read(): return late", "late = 1",
    ),
    "a name that may be missing": ok("try: unicode", "except NameError: pass"),
    "another item": ok("item = dict(a=1)", "item['a']"),
    "a key of its own": ok("item['note'] = 1", "print(item['note'])"),
    "a catch-all that raises": ok("try: pass", "except Exception: raise ValueError"),
    "seeds": ok("random.seed(1); random.random()", "np.random.default_rng(0)", top="import random\nimport numpy as np\n"),
    "a date that is given": ok("datetime.date(2026, 1, 1).isoformat()", "time = item; time.time()", top="import datetime\n"),
    "an old escape": ok("'\\d'"),
    "a coding line": "# -*- coding: utf-8 -*-\n" + ok(),
}  # fmt: skip


@pytest.mark.parametrize("code", ACCEPTED.values(), ids=ACCEPTED)
def test_no_false_alarm(repo, code):
    assert findings(repo, code)[0] == []


def test_a_schema_with_no_columns_allows_any(repo):
    assert findings(repo, {"grade.py": ok("item['any']"), "schema.json": nested()})[0] == []


@pytest.mark.parametrize("schema", [nested(), nested(response="string")])
@pytest.mark.parametrize(
    "read", ["item.get('output_text', '')", "item.get('item', {}).get('response')"]
)
def test_a_place_that_nothing_fills_is_found_under_any_schema(repo, schema, read):
    assert findings(repo, {"grade.py": ok(read), "schema.json": schema})[0] == ["grade.py:2 W303"]


def test_a_returned_number_is_held_to_the_metrics_own_range(repo):
    settings = "[metrics.points]\ntype = 'ordinal'\nmin_value = 0\nmax_value = 5"
    code = grader("if item: return 5", "return 6")
    assert findings(repo, {"grade.py": code, "evaluator.toml": settings})[0] == ["grade.py:3 W307"]


def test_a_flat_schema_declares_columns_too(repo):
    files = {"grade.py": ok("item['a']", "item['b']"), "schema.json": flat(a="string")}
    assert findings(repo, files)[0] == ["grade.py:3 W303"]


def test_a_column_is_followed_into_a_helper(repo):
    files = {
        "m.py": "\ndef f(row):\n    return row['x']",
        "grade.py": ok("m.f(item)", top="import m\n"),
    }
    assert findings(repo, files)[0] == ["m.py:3 W303"]


def test_syntax_that_is_new_in_the_sandboxs_python(repo):
    places, text = findings(
        repo, ok("first([1])", top="def first[T](xs: list[T]) -> T:\n    pass\n")
    )
    if sys.version_info >= (3, 12):
        assert places == []
    else:
        assert places == ["grade.py:1 E201"]
        assert "Python 3.11, which runs evalreg here" in text


def test_verbatim_code_has_no_adapter_and_no_helpers(repo):
    code = grader("return True", top="import m\nif __name__ == '__main__':\n    import sys\n")
    places, text = findings(repo, {"grade.py": code, "m.py": ""} | VERBATIM)
    assert places == ["grade.py:1 E306", "grade.py:3 E305", "grade.py:5 E307"]
    assert "remove `verbatim`" in text


def test_no_code_is_run(repo):
    findings(repo, {"m.py": "open('ran', 'w')", "grade.py": ok(top="import m\nopen('ran', 'w')\n")})
    assert not list(repo.root.rglob("ran"))


def test_a_huge_file_is_refused_unparsed(repo):
    assert findings(repo, "x = 1\n" * 200_000)[0] == ["grade.py:None E003"]


@pytest.mark.parametrize(
    ("code", "reasons"),
    [
        (ok("import os, requests"), []),
        (
            ok("import sys", "eval('1')"),
            ["line 3: the sandbox refuses any call of `eval`", "line 2"],
        ),
        ("x = 1", ["line 1: there is no top-level `grade`"]),
        ("def (", ["line 1: Python 3.1"]),
        (ok() + "#" * 256_000, ["the code to upload has 256,038 bytes"]),
    ],
    ids=["none", "calls and imports", "no grade", "syntax", "size"],
)
def test_what_the_service_refuses(code, reasons):
    found = refusals(code)
    assert [each[: len(start)] for each, start in zip(found, reasons, strict=True)] == reasons


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (ok("item['sample']['output_text']"), True),
        (ok("reply = item.get('sample') or {}", "reply.get('output_text')"), True),
        (ok("item['sample.output_text']"), True),
        (ok("(sample if sample else {})['output_text']"), True),
        ({"m.py": "def f(r):\n    r['response']", "grade.py": ok("g(item)", top="from m import f as g\n")}, True),
        ({"m.py": ok("item['response']"), "grade.py": "from m import grade"}, True),
        (ok("item['query']", "{'response': 1}['response']", "len(item)"), False),
        (ok("item['sample']['tool_calls']"), False),
        (ok("f(row=item)", top="def f(row):\n    row['response']\n"), True),
        (as_class("response=None", "response"), True),
        (as_class("**kwargs", "kwargs.get('response')"), True),
        (as_class("query, **kwargs", "query"), False),
        ("grade = lambda sample, item: 1", False),
    ],
)  # fmt: skip
def test_whether_uploaded_code_reads_the_answer(repo, files, expected):
    assert reads_answer(bundle(repo, files)) is expected


def reads_answer(code):
    return "output_text" in reads_of(define("e", {"type": "code", "code_text": code})).parts


def test_whether_foreign_code_reads_the_answer():
    assert reads_answer(ok("item['response']"))
    assert not reads_answer("def (")
