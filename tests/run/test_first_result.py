"""`score DATASET --with …` in an empty folder, a suite as a dict, and `score_async`."""

import asyncio
import json
import re
import shlex
from pathlib import Path

import pytest

from evalreg import EvalregError, InputError, Workspace
from support.repository import Repository

EXACT = 'def grade(sample, item):\n    return item["response"] == item["ground_truth"]\n'
ROWS = "query,response,ground_truth\nSix sevens?,42,42\nCapital?,It is Oslo,Oslo\n"
APP = """
    from pathlib import Path

    def respond(messages):
        with open(Path(__file__).with_name("calls"), "a") as calls:
            calls.write(".")
        if "Who" in messages[-1]["content"] and Path(__file__).with_name("down").exists():
            raise ValueError("down")
        return "Ann, on Feb 30"
"""


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A folder that is no repository, with a dataset and a grader."""
    folder = Repository(tmp_path / "here")
    folder.write("answers.csv", ROWS)
    folder.write("exact.py", EXACT)
    monkeypatch.chdir(folder.root)
    return folder


def means(ran):
    return {name: each["mean"] for name, each in ran.json["criteria"].items()}


def test_run_grades_a_dataset_in_the_project_once_its_hint_has_been_followed(here):
    here.write("answers.csv", "query,answer,ground_truth\nSix sevens?,42,42\n")
    run = ("run", "answers.csv", "--env=local", "--column=response=answer")
    hint = here.run(*run, "--with=exact.py", status=2).stderr
    new, options = re.search("run `evalreg (.*?)`, then use `(.*?)`", hint).groups()
    here.run(*shlex.split(new))
    here.run(*run, *shlex.split(options), "--with=builtin.f1_score", "--no-wait", "--out=later")

    assert means(here.run("run", "--attach=later", "--json")) == {"exact": 1, "builtin.f1_score": 1}


@pytest.mark.parametrize("other", ["exact.py", "elsewhere/exact"])
def test_run_never_takes_the_repositorys_folder_for_other_code_of_that_name(here, other):
    here.run("new", "exact", "--like", "exact.py")
    here.write("elsewhere/exact/grade.py", EXACT)
    ran = here.run("run", "answers.csv", "--env=local", "--publish", "--with", other, status=2)
    assert f"`{other}` is not\nhint: use `--with exact --publish`" in ran.stderr


def test_it_leaves_only_the_state_folder_and_its_next_step_works(here):
    ran = here.run(
        "score", "answers.csv", "--with=json_valid", "--with=exact.py", "--json", status=1
    )

    assert means(ran) == {"exact": 0.5, "json_valid": 0.5}
    assert {each.name for each in here.root.iterdir()} == {".evalreg", "answers.csv", "exact.py"}
    here.run(*shlex.split(re.search("next: `evalreg (.*?)`", ran.stderr)[1]))
    again = here.run("score", "answers.csv", "--with=exact", "--json", status=1)
    assert again.json["criteria"]["exact"] == ran.json["criteria"]["exact"]
    assert "write a suite" in again.stderr


def test_a_built_in_needs_no_pin(here):
    pytest.importorskip("azure.ai.evaluation")
    ran = here.run("score", "answers.csv", "--with", "builtin.f1_score", "--json")
    assert means(ran) == {"builtin.f1_score": 0.75}
    assert "`evalreg init`" in ran.stderr


def test_a_folder_elsewhere_and_a_pin_that_hides_a_shipped_name(here):
    here.run("new", "json_valid", "--like", "exact.py")
    here.run("publish", "--env", "local")
    (here.root / "evaluators").rename(here.root / "theirs")
    (here.root / "theirs/json_valid").rename(here.root / "theirs/same")
    here.write("answers.csv", "response,ground_truth\nOslo,Oslo\n")

    ran = here.run("score", "answers.csv", "--with=json_valid", "--with=theirs/same/", "--env=local", "--json")  # fmt: skip

    assert means(ran) == {"json_valid": 1, "same": 1}
    assert ran.json["criteria"]["json_valid"]["version"] == "1"


def test_each_hint_about_a_column_names_the_option_that_mends_it(here):
    here.write("answers.csv", "Answer,expected\nOslo,Oslo\n")
    command = ["score", "answers.csv", "--with", "exact.py"]
    refusal = here.run(*command, status=2).stderr
    renames = re.findall(r"--column (\S+)`", refusal)
    assert sorted(renames) == ["ground_truth=expected", "response=Answer"]
    here.run(*command, *(f"--column={each}" for each in renames))


def test_a_column_serves_under_its_own_name_and_another(here):
    here.write("answers.csv", "response,expected\nOslo,Oslo\nRome,Oslo\n")
    here.write("own.py", EXACT.replace("ground_truth", "expected"))
    graders = "--with=exact.py", "--with=own.py", "--column=ground_truth=expected"
    ran = here.run("score", "answers.csv", *graders, "--json", status=1)
    assert means(ran) == {"exact": 0.5, "own": 0.5}


def test_code_that_looks_for_the_answer_in_a_column_that_no_row_has_is_refused(here):
    here.write("clean.py", 'def grade(sample, item):\n    return item.get("answer") != "42"\n')
    command = "score", "answers.csv", "--with=clean.py"
    assert "reads no answer, and `answer`" in here.run(*command, status=2).stderr


def test_a_suite_that_names_a_shipped_evaluator_gets_a_hint_that_works(here):
    here.write("s.toml", 'dataset = "answers.csv"\n[criteria.json_valid]\ngate = false')
    hint = re.search("hint: .*`evalreg (.*?)`", here.run("score", "s.toml", status=2).stderr)
    here.run(*hint[1].split())
    here.run("score", "s.toml")


def test_findings_and_tracebacks_cite_the_user_s_own_file(here):
    here.write("my checks/odd one.py", "def grade(sample, item):\n    return 1 / len(item['response'][:0])")  # fmt: skip
    ran = here.run("score", "answers.csv", "--with", "my checks/odd one.py", status=1)
    assert 'File "my checks/odd one.py", line 2' in ran.stdout
    assert 'new odd_one --like "my checks/odd one.py"' in ran.stderr
    here.write("exact.py", "import sys\n" + EXACT)
    assert (
        "exact.py:1: E305" in here.run("score", "answers.csv", "--with=exact.py", status=1).stderr
    )
    here.write("exact.py", "def two(response):\n    return {'a': 1, 'b': 0}")
    ran = here.run("score", "answers.csv", "--with=exact.py", status=1)
    assert "--like exact.py`, and in that folder: set `score`" in ran.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "is a dataset, and not a suite"),
        (["--with=f1_score"], "did you mean `builtin.f1_score`?"),
        (["--with=zzz"], "these are shipped: `brand_voice`"),
        (["--with=a.prompty"], "make it a folder first"),
        (["--with=gone.py"], "gone.py: E001"),
        (["--with=exact.py", "--with=a/exact.py"], "would both be called `exact`"),
        (["--with=exact.py", "--column=response"], "NAME=COLUMN"),
        (["--with=exact.py", "--column=response=ansr"], "no column `ansr`"),
    ],
)
def test_what_cannot_be_graded_is_refused(here, arguments, words):
    assert words in here.run("score", "answers.csv", *arguments, status=2).stderr


def test_a_callable_s_run_is_resumed_from_another_folder_and_graded_again(here, monkeypatch):
    here.write("app.py", APP)
    here.write("evalreg.toml", "")
    here.write("rows.csv", "question,must_include,ground_truth\nWhen?,Feb 3,a\nWho?,ann,b\n")
    down = here.write("down", "")
    command = ["score", "rows.csv", "--callable=app.py:respond", "--column=query=question"]
    assert "1 call" in here.run(*command, "--with=must_include", "--limit=1", "--dry-run").stdout.replace("target ", "")  # fmt: skip
    here.run(*command, "--with=must_include", "--with=exact.py", status=1)
    down.unlink()

    below = Repository(here.write("below/file", "").parent)
    ran = below.run("score", "--resume", "latest", "--json", status=1)

    assert means(ran) == {"must_include": 0.5, "exact": 0}
    again = ["--column=query=question", "--with=word_count", "--answers=latest", "--json"]
    ran = here.run("score", "rows.csv", *again, status=1)
    assert (means(ran), (here.root / "calls").read_text()) == ({"word_count": 0}, "...")


def test_no_option_is_passed_over_in_silence(here):
    here.run("new", "mine")
    here.write("suite.toml", 'dataset = "answers.csv"\n[criteria.exact]\nevaluator = "mine"')
    ran = here.run("score", "suite.toml", "--with=exact.py", status=2)
    assert "already has a criterion `exact`" in ran.stderr
    ran = here.run("score", "answers.csv", "--with=exact.py", "--column=respnse=query", status=2)
    assert "did you mean `response`" in ran.stderr
    here.run("score", "answers.csv", "--with=exact.py", "--column=topic=query", status=1)


def test_it_adds_to_a_suite_and_takes_rows_from_python(here):
    here.run("new", "mine")
    here.write("suite.toml", 'dataset = "answers.csv"\n[criteria.mine]')
    ran = here.run("score", "suite.toml", "--with=exact.py", "--json", status=1)
    assert (means(ran), ran.stderr) == ({"exact": 0.5, "mine": 1}, "")
    rows = [{"a": "4", "ground_truth": "4"}]
    options = {"evaluators": Path("exact.py"), "columns": {"response": "a"}}
    assert Workspace.open().score(dataset=rows, **options).passed


def test_a_suite_may_be_a_dict(here):
    here.run("new", "exact", "--like", "exact.py")
    suite = {"dataset": Path("answers.csv"), "criteria": {"exact": {"gate": {"min_mean": 0.5}}}}
    with Workspace.open(env="local") as workspace:
        assert workspace.score(suite).passed
        pending = workspace.run(suite, publish=True, wait=False)
        assert workspace.attach(pending.folder).criteria["exact"].mean == 0.5
        with pytest.raises(InputError, match=r"<suite>: E005 unknown key `criteria\.exact\.gat`"):
            workspace.score({"criteria": {"exact": {"gat": {}}}})
        with pytest.raises(EvalregError, match="a function as `target=`"):
            workspace.score(suite | {"target": {"callable": print}})


def test_an_async_target_runs_on_the_caller_s_loop(here):
    async def notebook():
        loop, seen = asyncio.get_running_loop(), []

        async def respond(messages):
            seen.append(asyncio.get_running_loop())
            return "42"

        options = {"dataset": [{"query": "?"}], "target": respond, "evaluators": "json_valid"}
        summary = await Workspace.open().score_async(**options)
        assert (summary.passed, seen) == (True, [loop])
        with pytest.raises(EvalregError, match="no suite"):
            await Workspace.open().score_async()

    asyncio.run(notebook())


def test_cancelling_stops_the_calls_and_the_run_can_be_resumed(here):
    async def notebook():
        calls, workspace = [], Workspace.open()

        async def respond(messages):
            calls.append(messages)
            if len(calls) == 20:
                task.cancel()
            await asyncio.sleep(0.001)
            return "42"

        suite = {"criteria": {"json_valid": {}}}
        options = {"dataset": [{"query": str(n)} for n in range(1000)], "target": respond}
        task = asyncio.create_task(workspace.score_async(suite, evaluators="json_valid", **options))
        with pytest.raises(asyncio.CancelledError):
            await task
        assert len(calls) < 500
        assert (await workspace.score_async(resume="latest", **options)).passed
        assert len(calls) < 1100

    asyncio.run(notebook())


def test_a_summary_is_one_line_and_in_a_notebook_a_table(here):
    suite = {"name": "<b>", "dataset": "answers.csv", "criteria": {"<i>": {"evaluator": "exact"}}}
    summary = Workspace.open().score(suite, evaluators="exact.py")
    assert re.fullmatch(r"<Summary of '<b>', 2 rows: Failed, [^\n]{5,60}>", repr(summary))
    page = summary._repr_html_()
    assert ("<td>&lt;i&gt;</td>" in page, "50.0%" in page, "<b>" in page) == (True, True, False)


def test_a_column_that_misses_an_optional_one_by_an_s(here):
    here.write("rows.csv", "response,bans\nabc,b\n")
    here.write(
        "a/grade.py",
        "def grade(sample, item):\n    return (item.get('ban') or '!') not in item['response']",
    )
    columns = {"response": {"type": "string"}, "ban": {"type": "string"}}
    here.write(
        "a/schema.json",
        json.dumps({"type": "object", "properties": columns, "required": ["response"]}),
    )
    score = ("score", "rows.csv", "--with=./a")
    assert "`[defaults] ban`" in here.run(*score, status=2).stderr
    here.run(*score, "--column", "ban=bans", status=1)
    here.write("suite.toml", 'dataset = "rows.csv"\n[defaults]\nban = ""\n[criteria.a]\n')
    here.run("score", "suite.toml", "--with=./a")


def test_a_column_that_is_read_with_get(here):
    here.write("rows.csv", "response,limit,strict\nabc,2,TRUE\nabc,,FALSE\nabc,,TRUE\n")
    code = "def grade(sample, item):\n    return not item['strict'] or %s"
    here.write("a.py", code % "len(item['response']) < (item.get('limit') or 9)")
    assert means(here.run("score", "rows.csv", "--with=a.py", "--json", status=1)) == {"a": 2 / 3}
    here.write("a.py", code % "len(item['response']) < item.get('limt', 9)")
    assert "--column limt=limit" in here.run("score", "rows.csv", "--with=a.py").stderr
    here.write("a.py", code % "item.get('expected', '') in item['response']")
    assert "E517" in here.run("score", "rows.csv", "--with=a.py", status=2).stderr
