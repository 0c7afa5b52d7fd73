"""`--where`, and the way from a run's rows back to a dataset."""

import io
import json
import random

import pytest

import evalreg
from support.reports import HOSTILE, save, save_pending, score
from support.repository import nested
from support.suites import answers, write_suite

GRADE = """
def grade(sample, item):
    if "crash" in item["response"]:
        raise ValueError("crashed")
    return float(item["wanted"] in item["response"])
"""


def rows(repo, run, *where, options=()):
    conditions = [word for each in where for word in ("--where", each)]
    text = repo.run("report", run, "--format", "rows", *conditions, *options).stdout
    return [json.loads(line) for line in text.splitlines()]


def ids(repo, *where, options=()):
    return " ".join(row["id"] for row in rows(repo, "run", *where, options=options))


def test_each_word_selects_its_rows_and_conditions_narrow(repo):
    topics = [{"topic": each} for each in ("a", "a", "B ", "a", None)]
    save(repo, "old", {"x": [1, 1, 0, 1, 0], "y": [1] * 5}, rows=topics)
    save(repo, "run", {"x": [1, 0, 1, 0, 0], "y": [1, 1, 1, None, 1]}, rows=topics)
    expected = {
        (): "q1 q2 q3 q4 q5",
        ("failed",): "q2 q5",
        ("errored",): "q4",
        ("failed", "errored"): "q2 q4 q5",
        ("broke",): "q2 q4",
        ("fixed",): "q3",
        ("broke", "failed"): "q2",
        ("flaky",): "",
        ("topic=a", "failed"): "q2",
        ("topic=b", "topic=(none)"): "q3 q5",
        ("id=q1", "id=q3", "topic=a"): "q1",
    }
    assert {each: ids(repo, *each, options=("--baseline", "old")) for each in expected} == expected


def test_every_row_that_broke_is_found_or_the_command_refuses(repo):
    score(repo, [1] * 60, "--out", "old")
    score(repo, [0] * 60, "--out", "run", "--baseline", "old")
    assert len(rows(repo, "run", "broke")) == 60
    (repo.root / "old").rename(repo.root / "moved")
    refused = repo.run("report", "run", "--where", "broke", status=2)
    assert "has moved or changed" in refused.stderr
    assert len(rows(repo, "run", "broke", options=("--baseline", "moved"))) == 60


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("run", "--where", "faild"), "did you mean `failed`?"),
        (("run", "--where", "querry=1"), "did you mean `query`?"),
        (("run", "--where", "=1"), "is not `COLUMN=VALUE`"),
        (("run", "--where", "broke"), "the run has no baseline"),
        (("run", "--where", "failed", "--html", "page.html"), "write no other report"),
        (("run", "run", "--format", "rows"), "list one run's rows"),
        (("going", "--format", "rows"), "the run is unfinished"),
    ],
)
def test_a_choice_that_means_nothing_is_refused(repo, arguments, message):
    save(repo, "run", [1])
    save_pending(repo, "going")
    refused = repo.run("report", *arguments, status=2)
    assert (message in refused.stderr, refused.stdout) == (True, "")


def test_rows_are_shown_whole_but_not_in_ci(repo, monkeypatch):
    long = "word " * 1000 + "end"
    score(repo, [1, {"mark": 0, "response": f"one\n{long}"}], "--out", "run", status=0)
    assert repo.run("report", "run", "--where", "failed").stdout == (
        "row 2 (q2)\n  query: question 2\n  mark: 0\n"
        f"  answer: one\n      {long}\n  fail  marks: 0, needs ≥ 0.5\n"
        "1 of 2 rows\nPASSED: 2 of 2 gates met\n"
    )
    (record,) = repo.run("report", "run", "--where", "id=q2", "--json").json["records"]
    assert record["marks.outcome"] == "fail"
    monkeypatch.setenv("CI", "true")
    for shown_as in ("text", "markdown", "json"):
        shown = repo.run("report", "run", "--where", "failed", "--format", shown_as).stdout
        assert ("q2" in shown, "question" in shown, "word" in shown) == (True, False, False)


def test_a_line_keeps_its_text_and_is_no_command(repo):
    score(repo, [{"mark": 0, "response": f"{HOSTILE}###[x]\u2028\x7f"}], "--out", "run")
    text = repo.run("report", "run", "--format", "rows").stdout
    assert json.loads(text)["response"] == f"{HOSTILE}###[x]\u2028\x7f"
    assert not [each for each in ("##", "\u2028", "\x7f", "\x9b") if each in text]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.jsonl", '{"response": "a", "mark": 1, "evalreg": {"row": 1, "cut": true}}'),
        ("cut.csv", "evalreg.row,evalreg.cut,response,mark\n1,,a,1\n2,true,a,1"),
        ("later.jsonl", '{"response": "a", "mark": 1, "evalreg": {"row_version": 2}}'),
    ],
)
def test_a_row_that_is_not_whole_is_refused_whatever_the_gate_allows(repo, name, content):
    score(repo, [1], gate='{ min_mean = 0, max_errors = "100%" }')
    repo.write(name, content)
    assert "E607" in repo.run("score", "suite.toml", "--dataset", name, status=2).stderr


def test_a_row_that_could_not_be_read_stays_an_error(repo):
    score(repo, [1], gate="{ min_mean = 0, max_errors = 1 }")
    repo.write("rows.jsonl", '{"response": "a", "mark": 1}\n{"response": \n')
    repo.run("score", "suite.toml", "--out", "run")
    repo.write("again.jsonl", rows(repo, "run"))
    again = repo.run("score", "suite.toml", "--dataset", "again.jsonl").stdout
    assert "1 errored" in again


@pytest.mark.parametrize("command", [("score",), ("run", "--publish")])
def test_a_run_of_some_rows_is_partial(repo, emulator, command):
    topics = [{"mark": 1, "id": None, "topic": "ab"[n % 2]} for n in range(6)]
    score(repo, topics, "--out", "run")
    every = ids(repo).split()

    def chosen(*options):
        summary = repo.run(*command, "suite.toml", "--out", "run", "--json", *options).json
        return ids(repo).split(), summary["partial"]["where"]

    assert chosen("--where", "topic=b", "--limit", "2") == (every[1:4:2], ["topic=b"])
    assert chosen("--where", f"id={every[4]}") == ([every[4]], [f"id={every[4]}"])
    assert f"partial: `--where` kept only the rows with `id={every[4]}`" in (
        repo.run("report", "run").stdout
    )
    assert "is partial" in repo.run("accept", "run", status=2).stderr
    assert repo.run("score", "suite.toml", "--answers", "run", "--json").json["partial"]["where"]


@pytest.mark.parametrize(
    ("where", "message"),
    [("failed", "is not `COLUMN=VALUE`"), ("id=q9", "no row"), ("marks=1", "did you mean `mark`")],
)
def test_a_run_of_no_rows_is_refused(repo, where, message):
    assert message in score(repo, [1], "--where", where, status=2).stderr


def test_the_command_waits_for_its_pipe_before_it_becomes_the_latest_run(repo, monkeypatch):
    score(repo, [1, 0])

    class Pipe(io.RawIOBase):
        rest = None

        def readable(self):
            return True

        def readinto(self, buffer):
            if self.rest is None:
                with evalreg.Workspace.open() as workspace:
                    (row,) = workspace.report("latest").dataset_rows("failed")
                self.rest = io.BytesIO(json.dumps(row).encode())
            return self.rest.readinto(buffer)

    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BufferedReader(Pipe())))
    assert repo.run("score", "suite.toml", "--dataset", "-", "--json", status=1).json["rows"] == 1


def random_suite(repo, chance):
    """Write a suite and its rows, with each feature by chance."""
    has_target, renames, has_ids, has_default = (chance.random() < 0.5 for _ in range(4))
    turns = chance.choice([None, "last", "each", *(["play"] if has_target else [])])
    dataset = []
    for number in range(chance.randint(4, 8)):
        said = [f"{chance.choice(['yes', 'no', 'maybe'])} {number}.{n}" for n in range(3)]
        if chance.random() < 0.15:
            said[-1] += " crash"
        row = {"query": said[-1], "response": said[-1]}
        if turns:
            pairs = ({"role": r, "content": each} for each in said for r in ("user", "assistant"))
            row = {"messages": [{"role": "system", "content": "Echo."}, *pairs]}
        row |= {"id": number} if has_ids else {}
        row |= {"wanted": "yes"} if not has_default or number % 2 else {}
        dataset.append({f"my {name}" if renames else name: value for name, value in row.items()})
    settings = [f'dataset = "rows.jsonl"\ntrials = {chance.choice([1, 3]) if has_target else 1}']
    settings += [f'turns = "{turns}"'] if turns else []
    if renames:
        names = {name for row in dataset for name in row}
        settings += ["[columns]", *(f'{name[3:]} = "{name}"' for name in sorted(names))]
    settings += ['[defaults]\nwanted = "no"'] if has_default else []
    settings += ['[target]\ncallable = "agent.py:echo"'] if has_target else []
    repo.write("rows.jsonl", dataset)
    criteria = ["[criteria.has]", *(["[criteria.frugal]"] if has_target else [])]
    repo.write("suite.toml", "\n".join([*settings, *criteria]))


def graded(summary, where=()):
    keys = ("id", "trial", "answer", "has.outcome", "has.score")
    return [[record[key] for key in keys] for record in summary.records(where)]


@pytest.mark.parametrize("seed", range(12))
def test_exported_rows_are_graded_as_they_were(repo, seed):
    chance = random.Random(seed)
    repo.evaluator("has", GRADE, nested(response="string", wanted="string"))
    frugal = "def grade(sample, item):\n    return float(not item['tool_calls'])\n"
    repo.evaluator("frugal", frugal, nested(["tool_calls"], tool_calls="array"))
    # Its answer shows all that it was told.
    repo.write(
        "agent.py",
        "def echo(messages):\n"
        "    text = f\"{messages[-1]['content']} after {[len(m['content']) for m in messages]}\"\n"
        "    return {'response': text, 'tool_calls': []}\n",
    )
    random_suite(repo, chance)
    with evalreg.Workspace.open() as workspace:
        first = workspace.score("suite.toml", out="run")
        where = chance.choice([["failed"], ["failed", "errored"], []])
        exported = rows(repo, "run", *where)
        assert exported == first.dataset_rows(where)
        assert len({str(row["id"]) for row in exported}) == len(exported) > 0

        again = workspace.score("suite.toml", dataset=exported, baseline="run")
        assert graded(again) == graded(first, where)
        assert again.comparison.only_here == 0

        # Added to the suite's own file, they stand beside rows that have yet to be shaped.
        with (repo.root / "rows.jsonl").open("a") as file:
            file.writelines(f"\n{json.dumps(row)}" for row in again.dataset_rows())
        assert graded(workspace.score("suite.toml")) == graded(first) + graded(first, where)

        row_id = graded(first, where)[-1][0]
        alone = workspace.score("suite.toml", where=f"id={row_id}", limit=1)
        assert graded(alone) == graded(first, f"id={row_id}")


def test_a_stored_answer_that_is_a_reference_is_exported_as_one(repo, emulator):
    repo.run("pin", "builtin.f1_score")
    repo.write("agent.py", "def ask(messages):\n    return 'new'\n")
    repo.write("rows.jsonl", [{"query": "q", "response": each} for each in ("old", "new")])
    mapping = 'evaluator = "builtin.f1_score"\nmapping = { ground_truth = "{{item.response}}" }'
    settings = 'dataset = "rows.jsonl"\n[target]\ncallable = "agent.py:ask"\n[criteria.has]\n'
    repo.write("suite.toml", settings + mapping)
    with evalreg.Workspace.open() as workspace:
        first = workspace.score("suite.toml")
        assert first.criteria["has"].mean == 0.5
        assert graded(workspace.score("suite.toml", dataset=first.dataset_rows())) == graded(first)


def test_a_new_entry_of_columns_applies_to_exported_rows(repo):
    score(repo, [{"mark": 1, "second": 0}], "--out", "run")
    repo.write("again.jsonl", rows(repo, "run"))
    repo.run("score", "suite.toml", "--dataset", "again.jsonl", "--column", "mark=second", status=1)


def test_an_exported_row_follows_a_change_of_the_suites_defaults(repo):
    code = "def grade(sample, item):\n    return len(item['response']) <= item['most']\n"
    repo.evaluator("short", code, nested(response="string", most="integer"))
    repo.write("rows.jsonl", [{"response": "four"}])
    for most, status in ((9, 0), (3, 1)):
        repo.write("s.toml", f'dataset = "rows.jsonl"\n[defaults]\nmost = {most}\n[criteria.short]')
        repo.run("score", "s.toml", status=status)
        repo.write("rows.jsonl", rows(repo, "latest"))


def test_a_row_whose_call_failed_is_exported_as_its_question(repo):
    repo.write("agent.py", "def ask(messages):\n    return messages[0]['content'][1]")
    asked = [{"mark": 1, "query": query, "response": None} for query in ("ab", "a")]
    score(repo, asked, "--out", "run", "--callable", "agent.py:ask", status=1)
    assert rows(repo, "run", "errored") == [
        {"id": "q2", "query": "a", "mark": 1, "evalreg": {"row_version": 1}}
    ]


def test_a_flaky_row_is_exported_once_with_a_trial_that_failed(repo):
    repo.evaluator("has", GRADE, nested(response="string", wanted="string"))
    turn = 'answers = iter(["yes", "no", "yes"])\ndef ask(messages):\n'
    repo.write(
        "agent.py", turn + '    return next(answers) if messages[0]["content"] == "b" else "yes"'
    )
    repo.write("rows.jsonl", [{"id": each, "query": each, "wanted": "yes"} for each in "ab"])
    settings = 'dataset = "rows.jsonl"\ntrials = 3\n[target]\ncallable = "agent.py:ask"\n'
    repo.write("suite.toml", settings + "[criteria.has]")
    repo.run("score", "suite.toml", "--out", "run", status=1)
    assert [(row["id"], row["response"]) for row in rows(repo, "run", "flaky")] == [("b", "no")]
    shown = repo.run("report", "run", "--where", "flaky", status=1).stdout
    assert (shown.count("query: b"), shown.count("  trial ")) == (1, 3)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.jsonl", '{"response": "1"}\n{"response": "0"}', "a.jsonl:2: E601 has a second row at"),
        ("a.csv", "query,response\nq,1\n", "a.csv:3: E601 has rows of JSON Lines at its end"),
        ("a.csv", "query,response\nq,1", "a.csv:2: E601 has rows of JSON Lines at its end"),
        ("a.json", '[{"response": "1"}]\n', "a.json:2: E601 has rows of JSON Lines at its end"),
    ],
)
def test_rows_added_to_a_file_that_cannot_take_them_are_named(repo, name, text, cause):
    write_suite(repo, [{"response": "0"}])
    repo.run("score", "suite.toml", "--out", "out", status=1)
    (repo.root / name).write_text(text + repo.run("report", "out", "--format", "rows").stdout)
    assert cause in repo.run("score", "suite.toml", "--dataset", name, status=2).stderr


def test_a_rerun_of_the_rows_that_broke_stays_red_and_says_how_they_fared(repo, monkeypatch):
    write_suite(repo, answers(1, 1, 1, 1, 1), "[criteria.number]\ngate = { max_regression = 0 }")
    repo.run("score", "suite.toml", status=1)
    repo.run("accept", "latest")
    repo.write("rows.jsonl", answers(0, 0, 1, 1, 1))
    repo.run("score", "suite.toml", status=1)
    broke = repo.run("report", "latest", "--where", "broke", "--format", "rows").stdout
    for mended in range(3):
        piped = broke.replace('"response":"0"', '"response":"1"', mended)
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
        shown = repo.run("score", "suite.toml", "--dataset", "-", status=1).stdout
        assert f"; {mended} of its 2 rows passed, and the baseline has 3 more" in shown
        assert "evalreg accept" not in shown
