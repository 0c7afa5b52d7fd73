"""`new --like FILE` makes a working folder from what a team already has."""

import json
import tomllib

import pytest

from evalreg import Workspace

ROWS = """
    response,expected,limit,terms
    42,42,3,"[""4""]"
    not that at all,007,3,"[""4"", ""t""]"
"""
PROMPTY = """
    ---
    name: Friendly
    description: How warm the answer is.
    model:
      configuration:
        azure_deployment: ${env:DEPLOYMENT}
    inputs:
      response:
        type: string
      unused:
        type: string
    ---
    system:
    %s Give 2-3 sentences of reasons. {# Not for the judge. #}
    Reply as {"score": 1}.

    user:
    {{ response }}
"""


def read(repo, file):
    return (repo.root / "evaluators/mine" / file).read_text()


@pytest.mark.parametrize(
    "code",
    [
        'def grade(sample, item):\n    return item["response"] == item["expected"]',
        'def grade(_, row):\n    return len(row["response"].split()) <= row["limit"]',
        'def grade(s, r):\n    return all(t in r["response"] for t in r.get("terms", []))',
        'def grade(sample, item):\n    return len(sample["output_text"]) <= int(item["limit"])',
        'from same import same\ndef grade(sample, item):\n    e = item["expected"]\n    return same(item["response"], e)',
        'def grade(row):\n    return row["expected"] in row["response"]',
        "def grade(response, expected):\n    return response == expected",
        "def short(response, limit: int = 9):\n    return not len(response) > limit",
        'class Base:\n    pass\nclass Short(Base):\n    def __call__(self, *, response, limit, **kwargs):\n        n = len(response)\n        return {"n": n, "short": n <= limit, "reason": "x"}',
    ],
)  # fmt: skip
def test_a_python_file_grades_a_table_at_once(repo, code):
    repo.write("lib/same.py", "def same(a, b):\n    return a.strip() == b.strip()\n")
    repo.write("lib/mine.py", code)
    repo.write("rows.csv", ROWS)
    repo.write("suite.toml", 'dataset = "rows.csv"\n[criteria.mine]')

    assert repo.run("new", "mine", "--like", "lib/mine.py").stderr == ""

    repo.run("validate", "--strict")
    summary = Workspace.open().score("suite.toml")
    assert [row["mine.score"] for row in summary.records()] == [1, 0]


SIMILAR = "class Similar:\n    def __init__(self, limit=0.8):\n        self._limit = limit\n    def __call__(self, response, expected):\n        s = 1.0 if response == expected else 0.6\n        return "


@pytest.mark.parametrize(
    "code",
    [
        'class Block:\n    def __init__(self, words=()):\n        self.words = words\n    def __call__(self, response):\n        return {"score": not any(w in response for w in self.words)}\nblock = Block(words=("not",))',
        SIMILAR + '{"score": s, "passed": s >= self._limit}',
        SIMILAR + '{"score": s, "result": "pass" if s >= self._limit else "fail", "threshold": self._limit}',
        'def check(response):\n    return {"is_toxic": "not" in response}',
        'def has_pii(response):\n    return "not" in response',
    ],
)  # fmt: skip
def test_a_class_gives_the_verdict_that_its_file_would(repo, code):
    repo.write("mine.py", code)
    repo.write("rows.csv", ROWS)
    summary = Workspace.open().score("rows.csv", evaluators=["mine.py"])
    assert [row["mine.passed"] for row in summary.records()] == [True, False]


def test_a_setting_with_an_s_too_few_is_not_passed_over(repo):
    repo.write("rows.csv", "response,max_word\nmany words,1\n")
    refused = repo.run("score", "rows.csv", "--with", "word_count", status=2).stderr
    assert "--column max_words=max_word" in refused


def test_a_version_after_a_name_is_sent_to_the_lockfile(repo):
    repo.write("rows.csv", ROWS)
    assert "use `--with tone`" in repo.run("score", "rows.csv", "--with", "tone@1", status=2).stderr


def test_a_class_that_scores_from_1_to_5_is_warned_of(repo):
    repo.write("mine.py", 'def rate(response):\n    return {"score": 5 if response else 1}')
    assert "W307 `rate` returns 5" in repo.run("new", "mine", "--like", "mine.py").stderr


def test_a_prompty_in_which_lower_is_better_must_be_turned_round(repo):
    repo.write("rude.prompty", PROMPTY % "Rate its rudeness from 1 to 4. Lower scores are better.")
    assert "E121" in repo.run("new", "mine", "--like", "rude.prompty", status=1).stderr


def test_the_schema_requires_only_what_the_code_cannot_do_without(repo):
    code = """
        \'\'\'Is it short?\'\'\'
        def grade(sample, item):
            item["seen"] = "note" in item and item["note"]
            return len(item["response"]) < item["limit"] + item.get("slack", 0)
    """
    repo.write("short.py", code)
    repo.run("new", "mine", "--like", "short.py")
    schema = json.loads(read(repo, "schema.json"))
    assert schema["required"] == ["limit"]
    assert schema["properties"].keys() == {"response", "limit", "slack", "note"}
    assert tomllib.loads(read(repo, "evaluator.toml"))["description"] == "Is it short?"


def test_a_column_with_a_space_makes_a_nested_schema(repo):
    repo.write(
        "a.py", 'def grade(sample, item):\n    return item["Right answer"] in item["response"]'
    )
    repo.write("rows.csv", "response,Right answer\nIt is 4,4\n")
    repo.write("suite.toml", 'dataset = "rows.csv"\n[criteria.mine]')
    repo.run("new", "mine", "--like", "a.py")
    repo.run("score", "suite.toml")


def test_what_is_left_to_decide_is_a_finding(repo):
    repo.write("a.py", 'def check(response):\n    return {"a": len(response), "b": 1}')
    assert "set `score` to" in repo.run("new", "mine", "--like", "a.py", status=1).stderr


@pytest.mark.parametrize(
    ("code", "like", "words"),
    [
        ("def a(response): ...\ndef b(response): ...", "a.py", "name one, as in `a.py:a`"),
        ("def a(response): ...", "a.py:b", "has no function `b`"),
        ("X = 1", "a.py", "has no `grade`"),
        (
            "class A:\n    def __call__(self, response): ...\na = A(WORDS)",
            "a.py",
            "a.py:3: E310 `A` is given arguments",
        ),
        ("def grade(:", "a.py", "a.py:1: E201"),
        ("", "b.py", "b.py: E001"),
        ("---\na: [\n---\n{{response}}", "a.prompty", "E004"),
        ("---\n---\n\n{% for a in b %}", "a.prompty", "a.prompty:4: E414"),
        ("{{ response | upper }}", "a.prompty", "E414"),
    ],
)
def test_a_file_that_cannot_be_a_folder_writes_nothing(repo, code, like, words):
    repo.write("a.py", code)
    repo.write("a.prompty", code)
    assert words in repo.run("new", "mine", "--like", like, status=2).stderr
    assert not (repo.root / "evaluators/mine").exists()


@pytest.mark.parametrize(
    ("words", "scale"),
    [
        ("Rate it between 1 and 5.", ("ordinal", 1, 5, 3)),
        ("Use a scale from 0 (cold) to 10.", ("ordinal", 0, 10, 5)),
        ("The score is from 0.0 to 1.0.", ("continuous", 0, 1, 0.5)),
        ("Score 1 if it is warm, else 0.", ("ordinal", 0, 1, 1)),
        ('The result had 5 calls. "score": <0 for FAIL, 1 for PASS>', ("ordinal", 0, 1, 1)),
        (f"Score: <1-5>. {'Knead. ' * 20}Wait 1 to 7 hours, or 1 to 7.", ("ordinal", 1, 5, 3)),
        ("Is it warm?", ("ordinal", 1, 5, 3)),
    ],
)
def test_a_prompty_becomes_a_prompt_with_its_scale(repo, words, scale):
    repo.write("friendly.prompty", PROMPTY % words)

    ran = repo.run("new", "mine", "--like", "friendly.prompty")

    assert f"the score is from {scale[1]} to {scale[2]}" in ran.stderr
    repo.run("validate", "--strict")
    settings, prompt = tomllib.loads(read(repo, "evaluator.toml")), read(repo, "prompt.md")
    assert (*settings["metrics"]["result"].values(), settings["threshold"]) == scale
    assert prompt.startswith(words)
    assert "Not for the judge" not in prompt
    assert json.loads(read(repo, "schema.json"))["required"] == ["response"]


def test_a_grade_of_one_s_own_can_be_pasted_into_a_new_folder(repo):
    repo.run("init")
    repo.run("new", "mine")
    repo.write("evaluators/mine/grade.py", 'def grade(s, item):\n    return "?" in item["query"]')
    repo.write("suite.toml", 'dataset = "suites/data/example.jsonl"\n[criteria.mine]\ngate = false')
    for command in (["validate", "--strict"], ["test"], ["score", "suite.toml"]):
        repo.run(*command)
