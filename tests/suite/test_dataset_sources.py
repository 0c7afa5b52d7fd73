"""Rows from pipes, workbooks and Python objects, and the ids that they get."""

import datetime
import decimal
import gzip
import json
import os
import re
import subprocess
import sys
import threading
import zipfile

import numpy
import openpyxl
import pandas
import pytest

from evalreg import EvalregError, Workspace
from support.repository import GRADE, nested
from support.suites import answers, column, refusal, saved, score, write_suite


def ids(repo):
    return [record["id"] for record in saved(repo)]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_whole(repo):
    write_suite(repo, None)
    os.mkfifo(repo.root / "rows.jsonl")
    rows = [{"response": str(int(number > 0)), "pad": "x" * 9000} for number in range(300)]
    writer = threading.Thread(target=repo.write, args=("rows.jsonl", rows), daemon=True)
    writer.start()
    assert score(repo, status=1)["rows"] == 300
    writer.join()


def test_a_dash_is_standard_input(repo):
    write_suite(repo, None)
    command = [sys.executable, "-m", "evalreg", "score", "suite.toml", "--dataset", "-", "--json"]
    table = gzip.compress(b"query,response\nq,1\nq,0\n")
    done = subprocess.run(command, cwd=repo.root, input=table, capture_output=True, check=False)
    assert (done.returncode, json.loads(done.stdout)["rows"]) == (1, 2)


def test_a_workbook_gives_the_sheet_with_the_rows_below_its_title(repo):
    repo.evaluator("number", GRADE, nested(response="string", as_of="string", days="integer"))
    write_suite(repo, None, dataset="rows.xlsx")
    workbook = openpyxl.Workbook()
    workbook.active.append(["About this file"])
    sheet = workbook.create_sheet("Run 1")
    for cells in [
        ["Results"],
        [],
        ["As Of", "Response", "Days"],
        [datetime.date(2026, 10, 27), 42],
    ]:
        sheet.append(cells)
    workbook.save(repo.root / "rows.xlsx")
    score(repo, status=0)
    assert saved(repo, "rows.jsonl") == [{"as_of": "2026-10-27", "response": "42"}]
    workbook.copy_worksheet(sheet)
    workbook.save(repo.root / "rows.xlsx")
    assert "the sheets `Run 1`, `Run 1 Copy` could each hold the rows" in refusal(repo)


def test_a_formula_gives_its_saved_value_and_is_never_an_empty_answer(repo):
    write_suite(repo, None, dataset="rows.xlsx")
    path = repo.root / "rows.xlsx"
    pandas.DataFrame({"response": ["0", "=2-1", "0"]}).to_excel(path, index=False)
    assert "rows.xlsx:3: E602 a formula in the row has no saved value" in refusal(repo)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>1</v>", part))
    score(repo)
    assert column(repo) == [0, 1, 0]


@pytest.mark.parametrize(
    ("number", "form", "is_refused"),
    [(0.5, "0%", True), (19.9, '"$"0.00', True), (1234, "00000", True), (19.95, "[$€-1007]0.00", False), (1000, "#,##0", False), (7, "General", False)],
)  # fmt: skip
def test_a_number_that_a_sheet_shows_in_another_way_is_not_read_as_text(
    repo, number, form, is_refused
):
    repo.evaluator("same", "def grade(sample, item):\n    return item['secret'] == item['response']\n", nested(["secret"], response="string", secret="string"))  # fmt: skip
    write_suite(repo, None, "[criteria.same]", dataset="rows.xlsx")
    book = openpyxl.Workbook()
    book.active.append(["response", "Secret", "share"])
    book.active.append([str(number), number, 0.5])
    book.active["B2"].number_format, book.active["C2"].number_format = form, "0%"
    book.save(repo.root / "rows.xlsx")
    if is_refused:
        assert "rows.xlsx:2: E602 `Secret` is read as text" in refusal(repo)
    else:
        score(repo, status=0)


def test_a_failed_lookup_in_a_workbook_is_not_graded_as_text(repo):
    code = "def grade(sample, item):\n    return float(item['secret'] not in item['response'])\n"
    repo.evaluator("discreet", code, nested(["secret"], response="string", secret="string"))
    write_suite(repo, None, "[criteria.discreet]", dataset="rows.xlsx")
    frame = pandas.DataFrame({"response": ["a", "b"], "secret": ["x", "y"], "notes": "#DIV/0!"})
    frame.to_excel(repo.root / "rows.xlsx", index=False)
    score(repo, status=0)
    frame.assign(secret=["x", "#N/A"]).to_excel(repo.root / "rows.xlsx", index=False)
    assert "rows.xlsx:3: E602 `secret` holds the spreadsheet's error #N/A" in refusal(repo)


def test_parquet_names_its_extra(repo, monkeypatch):
    write_suite(repo, "PAR1", dataset="rows.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "evalreg[parquet]" in refusal(repo)


def test_python_values_take_their_json_form_and_are_left_unchanged(repo):
    write_suite(repo, None)
    item = {
        "response": numpy.str_("1"),
        "values": (numpy.int64(3), numpy.array([0.5, numpy.nan]), decimal.Decimal("2.5")),
        "dates": [pandas.Timestamp("2026-10-27"), pandas.NaT, pandas.NA],
    }
    rows = [{"item": item}]
    Workspace.open(repo.root).score("suite.toml", dataset=rows, out=repo.root / "out")
    assert saved(repo, "rows.jsonl") == [
        {"response": "1", "values": [3, [0.5, None], 2.5], "dates": ["2026-10-27", None, None]}
    ]
    assert rows[0]["item"] is item


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "has no rows"),
        (pandas.DataFrame(), "has no rows"),
        ({"response": ["1"]}, "a list with a dict for each row"),
        ([*answers(1), "1"], "<dataset>:2: E601 the row is not a JSON object"),
        ([{"response": "1", "blob": b"x"}], "`blob` holds a value of the type `bytes`"),
        ([{"response": "1", "n": float("inf")}], "infinite"),
        (pandas.DataFrame([["0", "1"]], columns=["response"] * 2), "have one name"),
    ],
)
def test_given_rows_that_cannot_be_used_never_fall_back_to_the_suites_file(repo, rows, message):
    write_suite(repo, answers(1))
    with pytest.raises(EvalregError, match=message):
        Workspace.open(repo.root).score("suite.toml", dataset=rows)


def test_a_generator_serves_a_run_and_a_dataframe_a_payload(repo, emulator):
    write_suite(repo, None)
    workspace = Workspace.open(repo.root)
    workspace.run("suite.toml", publish=True, dataset=iter(answers(1, 0)), out=repo.root / "out")
    assert column(repo) == [1, 0]
    payloads = workspace.payload("suite.toml", dataset=pandas.DataFrame(answers(0.25)))
    assert "0.25" in repr(payloads)


def test_an_id_survives_a_new_answer_that_a_path_finds(repo):
    found = []
    for answer in ("1", "0"):
        rows = [{"query": "q", "reply": {"text": answer}}]
        write_suite(repo, rows, '[columns]\nresponse = "reply.text"\n[criteria.number]')
        score(repo)
        assert column(repo) == [float(answer)]
        found.append(ids(repo))
    assert found[0] == found[1]


@pytest.mark.parametrize(
    ("name", "content", "stored"),
    [
        ("rows.csv", "query,note,context,days,response\nq,,,,1\n", "d921612231214240"),
        (
            "rows.jsonl",
            '{"query": "q", "note": null, "days": 3.0, "response": "1"}\n',
            "590b6146d719cfd2",
        ),
    ],
)
def test_rows_with_gaps_keep_the_ids_that_baselines_hold(repo, name, content, stored):
    repo.evaluator("number", GRADE, nested(response="string", context="string", days="integer"))
    write_suite(repo, content, dataset=name)
    score(repo, status=0)
    assert ids(repo) == [stored]
