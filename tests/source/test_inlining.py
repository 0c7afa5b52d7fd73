"""A bundle scores as its sources do, and what could not is refused."""

import ast
import shutil
import traceback

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalreg.source.bundle import origin
from evalreg.source.loading import load
from evalreg.source.sandbox import refusals
from evalreg.source.unbundle import folder_files
from support.source import bundle, call, call_sources, definition, findings, grader, write

HALF = "def half(x):\n    return x / 2\n"
ITEM = {"response": "four"}

PROGRAMS = {
    "a shared helper": {"_lib/m.py": HALF, "grade.py": grader("return half(1)", top="from _lib.m import half\n")},
    "an alias": {"_lib/m.py": HALF, "grade.py": grader("return h(1)", top="from _lib.m import half as h\n")},
    "a module alias": {"_lib/m.py": HALF, "grade.py": grader("return y.half(1)", top="import _lib.m as y\n")},
    "a module from its package": {"_lib/m.py": HALF, "grade.py": grader("return m.half(1)", top="from _lib import m\n")},
    "a local named like the member": {"m.py": HALF, "grade.py": grader("half = m.half(1)", "return half", top="import m\n")},
    "a local named like the module": {
        "m.py": HALF,
        "grade.py": grader("return m.half(one([1]))", top="import m\ndef one(m):\n    return m.pop()\n"),
    },
    "imports inside grade": {"m.py": HALF, "grade.py": grader("half = 1", "from m import half as h", "return h(half)")},
    "an import among other statements": {"m.py": HALF, "grade.py": grader("é = 'é'; from m import half; return half(len(é))")},
    "an import over several lines": {
        "m.py": HALF + "ONE = 1\n",
        "grade.py": grader("return h(ONE)", top="from m import (\n    half as h,  # why\n    ONE,\n); x = 1\n"),
    },
    "two modules in one import": {"a.py": "A = 1", "_lib/m.py": HALF, "grade.py": grader("return m.half(a.A)", top="import a, _lib.m as m\n")},
    "a module in an f-string": {"m.py": HALF, "grade.py": grader("return float(f'{m.half(1)}')", top="import m\n")},
    "a diamond": {
        "_lib/m.py": HALF,
        "_lib/a.py": "from .m import half\ndef a():\n    return half(0.5)\n",
        "_lib/b.py": "from _lib.m import half\nfrom . import m\ndef b():\n    return m.half(half(1))\n",
        "grade.py": grader("return a() + b()", top="from _lib.b import b\nfrom _lib.a import a\n"),
    },
    "a package that passes names on": {
        "_lib/__init__.py": "from . import m\nfrom .m import half\nfrom .one import one\n",
        "_lib/m.py": HALF,
        "_lib/one.py": "def one():\n    return 1\n",
        "grade.py": grader("return m.half(half(2 * one()))", top="from _lib import half, m, one\n"),
    },
    "a package's side effect": {
        "_lib/__init__.py": "from _lib.table import T\nT.append(0.5)\n",
        "_lib/table.py": "T = []\n",
        "grade.py": grader("return T[0]", top="from _lib.table import T\n"),
    },
    "a folder beside grade.py": {"parts/m.py": HALF, "grade.py": grader("return m.half(1)", top="from parts import m\n")},
    "a data folder named like a module": {"json/a.txt": "x", "grade.py": grader("return json.loads('0.5')", top="import json\n")},
    "the same import twice": {
        "m.py": "import json\n__all__ = ['f']\ndef f():\n    return json.loads('1')\n",
        "grade.py": grader("return f() / json.loads('2')", top="import json\nfrom m import f\n__all__ = []\n"),
    },
    "recursion skips the adapter": grader(
        "if 'response' in item:", "    return grade(sample, {}) / 2", "return 1 - len(sample and item)"
    ),
    "a wrapped grade": grader("return 1") + "inner = grade\ngrade = lambda s, i: inner(s, i) / 2\n",
    "other things called grade": grader(
        "grade = Mark(grade=0.5).grade",
        "return [grade for grade in [grade]][0] * len('grade') / 5",
        top="import dataclasses\n@dataclasses.dataclass\nclass Mark:\n    grade: float = 0\n",
    ),
    "grade in a class body": grader("return 0.5 if item is None else K.grade(None, None)") + "class K:\n    grade = grade\n",
    "a property called grade": grader(
        "return K().grade",
        top="class K:\n    @property\n    def grade(self):\n        return 0.5\n    @grade.setter\n    def grade(self, v):\n        pass\n",
    ),
    "a helper's own grade": {"m.py": grader("return 1"), "grade.py": grader("return base(sample, item) / 2", top="from m import grade as base\n")},
    "a shared grade": {"_lib/m.py": grader("return 0.5"), "grade.py": "from _lib.m import grade\n"},
    "main blocks": {
        "m.py": "X = [0.5]\nif __name__ == '__main__':\n    X[0] = 0\n",
        "grade.py": grader("return X[0]", top="from m import X\n")
        + 'if "__main__" == __name__:\n    import sys\n\n    X[0] = len("""\n""")\n',
    },
    "future imports": {
        "m.py": '"""Doc."""\nfrom __future__ import (annotations,\n    division)\ndef f(x: Later):\n    return x\n',
        "grade.py": grader("return f(0.5)", top="from __future__ import division\nfrom m import f\n"),
    },
    "state behind a function": {
        "m.py": "N = 0\ndef bump():\n    global N\n    N += 1\n    return N\n",
        "grade.py": grader("return bump() / bump()", top="from m import bump\n"),
    },
    "text that looks like ours": grader(
        "return 0.5 * T.count('\\x0c')", top='T = """\n# evalreg: file x.py, lines 1-2\n\x0c\u2028"""\n'
    ),
}  # fmt: skip


@pytest.mark.parametrize("files", PROGRAMS.values(), ids=PROGRAMS)
def test_a_bundle_scores_as_its_sources_do(repo, files):
    code = bundle(repo, files)
    assert call(code, ITEM) == call_sources(repo, dict(ITEM)) == 0.5
    assert [getattr(node, "name", "") for node in ast.parse(code).body].count("grade") == 1
    assert refusals(code) == []


@pytest.mark.parametrize("files", PROGRAMS.values(), ids=PROGRAMS)
def test_a_bundle_comes_apart_again(repo, files):
    published = definition(repo, files)
    pulled = folder_files(published)
    for name, text in pulled.items():
        repo.write(f"evaluators/pulled/{name}", text.encode())
    assert "verbatim" not in pulled.get("evaluator.toml", "")
    assert definition(repo, name="pulled").digest == published.digest


NAMES = st.sampled_from(["f", "g", "h", "k", "p", "q", "grade", "abs"])
IMPORTS = ("from {m} import {f}", "from {m} import {f} as {g}", "import {m} as {g}")


@st.composite
def programs(draw):
    """A chain of files that each call the one before, with names that are apt to clash."""
    files, module, function = {}, None, None
    for file in (*draw(st.permutations(["_lib/a.py", "_lib/b.py"])), "c.py", "grade.py"):
        name, local = "grade" if file == "grade.py" else draw(NAMES), draw(NAMES)
        statement, value = "pass", "abs(item['n'])"
        if module:
            form, alias = draw(st.sampled_from(IMPORTS)), draw(NAMES)
            statement = form.format(m=module, f=function, g=alias)
            callee = (function, alias, f"{alias}.{function}")[IMPORTS.index(form)]
            value = f"{callee}(sample, item)"
        top, inner = (statement, "pass") if draw(st.booleans()) else ("pass", statement)
        body = f"    {inner}\n    {local} = {value}\n    return {local} * 3 + {len(files)}\n"
        files[file] = f"{top}\ndef {name}(sample, item):\n{body}"
        module, function = file.removesuffix(".py").replace("/", "."), name
    return files


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except (NameError, TypeError, AttributeError, RecursionError) as error:
        return type(error)


def test_any_program_is_refused_or_scores_as_its_sources_do(repo):
    scored = []

    @settings(max_examples=150)
    @given(programs())
    def check(files):
        shutil.rmtree(repo.root / "evaluators")
        write(repo, files)
        if source := load(repo.root).sources.get("subject"):
            scored.append(outcome(call, source.definition.body["code_text"], {"n": -2}))
            assert scored[-1] == outcome(call_sources, repo, {"n": -2})

    check()
    assert sum(isinstance(each, int) for each in scored) >= 5


def uses(top, *lines):
    return grader(*(lines or ["return 1"]), top=top)


REFUSED = {
    "a missing helper": ({"grade.py": uses("from _lib.nope import x\n")}, "grade.py:1 E202", "_lib/nope.py"),
    "a missing module": ({"grade.py": uses("from _lib import nope\n")}, "grade.py:1 E202", "_lib/nope.py"),
    "another letter case": ({"_lib/m.py": HALF, "grade.py": uses("from _lib.M import half\n")}, "grade.py:1 E202", "_lib/M.py"),
    "a misspelt name": ({"m.py": HALF, "grade.py": uses("from m import hlaf\n")}, "grade.py:1 E202", "did you mean `half`?"),
    "a misspelt attribute": ({"m.py": HALF, "grade.py": uses("import m\n", "return m.hlaf(1)")}, "grade.py:3 E202", "did you mean `half`?"),
    "a cycle": ({"a.py": "import b", "b.py": "\nimport a", "grade.py": uses("import a\n")}, "b.py:2 E203", "a.py -> b.py -> a.py"),
    "importing grade.py": ({"a.py": "from grade import grade", "grade.py": uses("import a\n")}, "a.py:1 E203", "grade.py -> a.py"),
    "an endless chain": (
        {f"m{n}.py": f"import m{n + 1}" for n in range(60)} | {"grade.py": uses("import m0\n")}, "m48.py:1 E203", "50 levels",
    ),
    "a star": ({"m.py": HALF, "grade.py": uses("from m import *\n")}, "grade.py:1 E204", "name what you import"),
    "a package's star": ({"m.py": HALF, "grade.py": uses("import m\nfrom math import *\n")}, "grade.py:2 E204", "could hide"),
    "a dotted import": ({"_lib/m.py": HALF, "grade.py": uses("import _lib.m\n")}, "grade.py:1 E204", "`from _lib import m`"),
    "a mixed import": ({"m.py": HALF, "grade.py": uses("import json, m\n")}, "grade.py:1 E204", "one import for each"),
    "leaving the folder": ({"grade.py": uses("from ..other import x\n")}, "grade.py:1 E204", "from _lib.NAME"),
    "a module as a value": ({"m.py": HALF, "grade.py": uses("import m\n", "return getattr(m, 'half')(1)")}, "grade.py:3 E204", "m.NAME"),
    "changing a helper": ({"m.py": "N = 1", "grade.py": uses("import m\nm.N = 2\n")}, "grade.py:2 E204", "m.NAME"),
    "a module name reused": ({"m.py": HALF, "grade.py": uses("import m\nm = 1\n")}, "grade.py:1 E204", "both a helper and a variable"),
    "a module passed on": ({"m.py": HALF, "a.py": "import m", "grade.py": uses("from a import m as n\n")}, "grade.py:1 E204", "import from `m`"),
    "a rebound global": ({"m.py": "N = 0\ndef f():\n    global N\n    N = 1\n", "grade.py": uses("from m import N\n")}, "grade.py:1 E204", "`global`"),
    "grade in an f-string": ({"grade.py": uses("", "return len(f'{grade}')")}, "grade.py:2 E204", "f-string"),
    "global grade": ({"grade.py": uses("", "global grade", "return 1")}, "grade.py:2 E204", "global grade"),
    "a class called grade": ({"grade.py": "class grade:\n    pass\n"}, "grade.py:1 E204", "another name"),
    "a data file": ({"grade.py": uses("HERE = __file__\n")}, "grade.py:1 E204", "__file__"),
    "the docstring": ({"grade.py": uses("'Doc.'\nTEXT = __doc__\n")}, "grade.py:2 E204", "__doc__"),
    "another test of __name__": ({"grade.py": uses("LIVE = __name__ != '__main__'\n")}, "grade.py:1 E204", "not known"),
    "main with else": ({"grade.py": uses("if __name__ == '__main__':\n    pass\nelse:\n    pass\n")}, "grade.py:1 E204", "else"),
    "annotations that are read": (
        {
            "m.py": "from typing import ClassVar\nclass K:\n    n: ClassVar[int] = 1\n",
            "grade.py": uses("from __future__ import annotations\nimport m\n"),
        },
        "m.py:3 E204", "in every file",
    ),
    "two definitions": ({"m.py": "N = 1\n" + HALF, "grade.py": uses("from m import half\nN = 2\n")}, "grade.py:2 E205", "`m.py` (line 1)"),
    "an import reassigned": ({"m.py": "N = 1", "grade.py": uses("from m import N\nN += 1\n")}, "grade.py:1 E205", "rename"),
    "two datetimes": ({"m.py": "import datetime", "grade.py": uses("import m\nfrom datetime import datetime\n")}, "grade.py:2 E205", "datetime"),
    "a hidden built-in": ({"m.py": "def round(x):\n    return 0\n", "grade.py": uses("import m\n", "return round(1.2)")}, "m.py:1 E205", "built-in"),
    "the adapter's built-in": ({"grade.py": uses("dict = {}\n")}, "grade.py:1 E205", "adapter"),
    "our prefix": ({"grade.py": uses("", "_evalreg_x = 1", "return 1")}, "grade.py:2 E205", "verbatim"),
    "look-alike files": ({"a/b.py": "", "a__b.py": "", "grade.py": uses("from a import b\nimport a__b\n")}, "a__b.py:1 E205", "too alike"),
    "a broken helper": ({"_lib/m.py": "\ndef (", "grade.py": uses("from _lib.m import x\n")}, "_lib/m.py:2 E201", "rejects"),
    "a bare import inside _lib": (
        {"_lib/m.py": "import n", "_lib/n.py": "", "n.py": "", "grade.py": uses("from _lib import m\n")}, "_lib/m.py:1 E306", "from . import n",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("files", "place", "words"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_inlined_is_refused(repo, files, place, words):
    places, text = findings(repo, files)
    assert places == [place]
    assert words in text


def test_a_relative_import_of_a_sibling_is_inlined(repo):
    top = "try:\n    from .m import half\nexcept ImportError:\n    from m import half\n"
    assert call(bundle(repo, {"m.py": HALF, "grade.py": uses(top, "return half(1)")}), {}) == 0.5


def test_a_helper_edit_moves_only_the_digests_of_its_users(repo):
    def digests():
        return {
            n: e["digest"] for n, e in repo.run("validate", "--json").json["evaluators"].items()
        }

    write(repo, {"_lib/m.py": HALF, "_lib/n.py": "from _lib.m import half", "_lib/o.py": ""})
    write(repo, uses("from _lib.n import half\n"), "user")
    write(repo, uses("from _lib import o\n"), "bystander")
    before = digests()
    repo.write("evaluators/_lib/m.py", HALF + "# A comment.\n")
    repo.write("evaluators/_lib/__init__.py", '"""Marks a package."""\n')
    assert [name for name, digest in digests().items() if digest != before[name]] == ["user"]


def test_each_frame_maps_to_the_authors_file_and_line(repo):
    code = bundle(
        repo,
        {
            "_lib/m.py": "from __future__ import annotations\n\ndef boom():\n    raise KeyError\n",
            "near.py": "from _lib.m import (\n    boom,\n)\ndef go():\n    boom()",
            "grade.py": grader(
                "", "return go()", top="# evalreg: file x.py, lines 1-9\nfrom near import go\n"
            ),
        },
    )
    with pytest.raises(KeyError) as raised:
        call(code, {})
    frames = [f for f in traceback.extract_tb(raised.tb) if f.filename == "<bundle>"]
    expected = [None, ("grade.py", 5), ("near.py", 5), ("_lib/m.py", 4)]
    assert [origin(code, frame.lineno) for frame in frames] == expected
    assert origin(grader("return 1"), 2) == ("grade.py", 2)


def test_each_file_may_have_its_logger(repo):
    top = "import logging\nlogger = logging.getLogger(__name__)\n"
    files = {
        "a.py": top + "def one():\n    logger.debug('a')\n    return 0.25\n",
        "b.py": top + "def two():\n    logger.debug('b')\n    return 0.5\n",
        "grade.py": "from a import one\nfrom b import two\ngrade = lambda s, i: one() + two()\n",
    }
    assert call(bundle(repo, files), {}) == 0.75
    files["b.py"] = files["b.py"].replace("__name__", "'audit'")
    assert "b.py:2 E205" in findings(repo, files)[0]
