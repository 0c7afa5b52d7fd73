"""`evalreg report RUN --labels FILE.csv`, and reading that file back."""

import csv

from hypothesis import given
from hypothesis import strategies as st

from evalreg import Workspace
from evalreg.calibration.cells import to_cell, unmarked
from support.calibration import echo
from support.repository import nested

AWKWARD = [
    "=HYPERLINK(\"http://x\")", "+1", "- a list", "@me", "\t=1", "\r=1", "'=1", "''+", "'tis",
    "007", "1/2", "TRUE", "a;=1", 'two\r\nlines, "quoted"', " padded ", '["json"]', "日本語 🙂", "",
]  # fmt: skip


def sheet(repo, name="sheet.csv"):
    with (repo.root / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def label_all(repo, rows):
    with (repo.root / "done.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(each | {"label": "pass"} for each in rows)


def disputed_rows(name):
    with Workspace.open() as workspace:
        found = workspace.calibrate(name, labels="done.csv").evaluators[name]
    return [each.row for each in found.disputes]


def test_the_sample_has_the_runs_share_of_failures_and_no_verdict(repo):
    echo(repo)
    repo.write("rows.jsonl", [{"response": f"r{n}", "score": float(n >= 30)} for n in range(500)])
    repo.write("suite.toml", 'dataset = "rows.jsonl"\n[criteria.echo]\ngate = false\n')
    repo.run("score", "suite.toml")
    assert "larger `--sample`" in repo.run("report", "latest", "--labels", "sheet.csv").stderr
    rows = sheet(repo)
    assert list(rows[0]) == ["response", "score", "label"]
    assert {each["label"] for each in rows} == {""}
    failed = [each["score"] == "0.0" for each in rows]
    assert (len({each["response"] for each in rows}), sum(failed)) == (100, 6)
    assert failed not in (sorted(failed), sorted(failed, reverse=True))
    ran = repo.run("report", "latest", "--labels", "few.csv", "--sample", 5, "--json")
    assert (ran.json["passed"], ran.json["failed"]) == (4, 1)
    assert (
        "may hold labels" in repo.run("report", "latest", "--labels", "sheet.csv", status=2).stderr
    )
    assert sheet(repo) == rows


def test_no_cell_is_a_formula_and_every_answer_reads_back_unchanged(repo):
    schema = nested(response="string", query=["string", "array"], limit="number")
    repo.evaluator("never", "def grade(sample, item):\n    return 0.0\n", schema)
    queries = ['["text"]', [{"role": "user", "content": "Hi"}]]
    rows = [
        {"query": queries[n % 2], "response": text, "limit": -n} for n, text in enumerate(AWKWARD)
    ]
    repo.write("rows.jsonl", [each | {"label": "earlier"} for each in rows])
    repo.write("suite.toml", 'dataset = "rows.jsonl"\n[criteria.never]\ngate = false\n')
    repo.run("score", "suite.toml")
    repo.run("report", "latest", "--labels", "sheet.csv")
    written = sheet(repo)
    assert not any(each["response"].startswith(tuple("=+-@\t\r")) for each in written)
    label_all(repo, written)
    assert sorted(disputed_rows("never"), key=lambda row: -row["limit"]) == rows


def test_a_target_s_answers_and_tool_calls_are_what_is_labelled(repo):
    code = "def grade(sample, item):\n    return float(not item['tool_calls'])\n"
    repo.evaluator("quiet", code, nested(response="string", tool_calls="array"))
    call = {"name": "search", "arguments": {"q": "x"}}
    reply = {"response": "new", "tool_calls": [call]}
    repo.write("agent.py", f"def answer(messages):\n    return {reply}\n")
    repo.write("rows.jsonl", [{"query": "Hi"}])
    suite = 'dataset = "rows.jsonl"\n[target]\ncallable = "agent.py:answer"\n[criteria.quiet]\n'
    repo.write("suite.toml", suite)
    repo.run("score", "suite.toml", status=1)
    repo.run("report", "latest", "--labels", "sheet.csv")
    label_all(repo, sheet(repo))
    (row,) = disputed_rows("quiet")
    assert (row["response"], row["tool_calls"][0]["arguments"]) == ("new", {"q": "x"})


@given(st.text("'=+-@ \ta1./[true"))
def test_marking_a_cell_can_be_undone(text):
    assert unmarked(to_cell(text)) == text


def test_an_empty_context_a_reply_s_own_keys_and_each_type_read_back(repo):
    code = "def grade(sample, item):\n    return float(item['sample']['sure'])\n"
    types = {"context": "string", "key": ["string", "integer", "boolean"]}
    repo.evaluator("sure", code, nested(["context"], **types))
    contexts, keys = ["", " ", "'", "found"], ["7", 7, "true ", True]
    reply = f"{{'output_text': 'x', 'sure': False, 'context': {contexts}[int(row['query'])]}}"
    repo.write("agent.py", f"def answer(messages, row):\n    return {reply}\n")
    repo.write("rows.jsonl", [{"query": str(n), "key": key} for n, key in enumerate(keys)])
    suite = 'dataset = "rows.jsonl"\n[target]\ncallable = "agent.py:answer"\n[criteria.sure]\n'
    repo.write("suite.toml", suite)
    repo.run("score", "suite.toml", status=1)
    repo.run("report", "latest", "--labels", "sheet.csv")
    label_all(repo, sheet(repo))
    rows = sorted(disputed_rows("sure"), key=lambda row: row["query"])
    assert [row["context"] for row in rows] == contexts
    assert [row["key"] for row in rows] == keys
    assert [row["sample"]["sure"] for row in rows] == [False] * 4


def test_a_column_with_no_declared_type_is_refused_with_how_to_declare_it(repo):
    code = "def grade(sample, item):\n    return float(bool(item['urgent']))\n"
    repo.evaluator("urgent", code, nested(response="string"))
    repo.write("done.csv", "response,urgent,label\nx,false,fail\n")
    refused = repo.run("calibrate", "urgent", "--labels", "done.csv", status=2).stderr
    assert '`"urgent": {"type": "boolean"}`' in refused
    assert "[defaults]" not in refused
