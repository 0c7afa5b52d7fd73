"""A published definition becomes a folder with the same digest."""

import json
import tomllib

import pytest

from evalreg import EvalregError
from evalreg.foundation.definition import Details
from evalreg.kinds import define
from evalreg.source.loading import load
from evalreg.source.unbundle import folder_files
from support.repository import GRADE, flat
from support.source import definition

METRICS = {"m": {"type": "ordinal", "min_value": 0.0, "max_value": 1.0, "threshold": 0.699999988}}
SHARED = {"data_schema": flat(response="string"), "metrics": METRICS, "init_parameters": {}}
DIMENSIONS = [{"id": "a", "description": "A.", "weight": 2, "always_applicable": False}]


def code(text):
    return SHARED | {"type": "code", "code_text": text, "prompt_text": ""}


def adopt(repo, published, name="pulled"):
    files = folder_files(published)
    for file, text in files.items():
        repo.write(f"evaluators/{name}/{file}", text.encode())
    loaded = load(repo.root, [name], tolerated=["E302"]).valid()[name].definition
    assert (loaded.digest, loaded.details) == (published.digest, published.details)
    return tomllib.loads(files.get("evaluator.toml", ""))


@pytest.mark.parametrize(
    ("body", "levels", "expected"),
    [
        (code(GRADE.rstrip()), None, {"verbatim": True}),
        (code(GRADE.replace("\n", "\r\n")), None, {"line_ends": "crlf"}),
        (code("def grade(item, sample):\n    return item['a']"), None, {"ignore": ["E308"]}),
        (SHARED | {"type": "prompt", "prompt_text": "{{response}}"}, ["conversation"], {"levels": ["conversation"]}),
        (SHARED | {"type": "rubric", "dimensions": DIMENSIONS, "pass_threshold": 0.6}, None, {"threshold": 0.6}),
        (SHARED | {"type": "endpoint", "connection_name": "c"}, None, {"description": "é\n"}),
    ],
)  # fmt: skip
def test_foreign_content(repo, body, levels, expected):
    published = define("x", body, levels, Details("Shown", "é\n", ("safety", "agents")))
    assert adopt(repo, published).items() >= expected.items()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("return score", "return score / 2"),
        ("grade.py, lines", "../../x.py, lines"),
        (
            "return score\n",
            "# evalreg: class\n\n    evaluator = K(**x)\n\n\n    return scores[1]\n",
        ),
    ],
)
def test_a_bundle_that_was_edited_in_the_portal_is_kept_whole(repo, old, new):
    body = definition(repo, {}).body
    edited = define("x", body | {"code_text": body["code_text"].replace(old, new)})
    assert adopt(repo, edited)["verbatim"] is True


def test_a_pulled_bundle_keeps_its_helpers_as_they_were(repo):
    files = {"_lib/m.py": "X = 1\n", "grade.py": "from _lib.m import X as Y\n" + GRADE}
    published = definition(repo, files)
    repo.write("evaluators/_lib/m.py", "X = 2\n")
    assert folder_files(published).items() >= files.items()
    assert adopt(repo, published) == {}


@pytest.mark.parametrize(
    "body",
    [code("a = 1\r\nb = 2\n"), code("def ("), code("'\ud800'"), {"type": "hologram"}],
    ids=["mixed line ends", "no Python", "no Unicode", "unknown type"],
)
def test_content_that_no_folder_can_hold(body):
    with pytest.raises(EvalregError, match="no folder could hold `x`"):
        folder_files(define("x", body))


def test_every_recorded_definition(repo, shared):
    bodies = []

    def collect(value):
        if value.get("type") in ("code", "prompt") and "metrics" in value:
            bodies.append(value | {"code_text": GRADE})
        return value

    for path in (shared / "recordings").glob("*.json"):
        json.loads(path.read_bytes(), object_hook=collect)
    assert len(bodies) > 10
    for number, body in enumerate(bodies):
        adopt(repo, define("x", body), f"e{number}")
