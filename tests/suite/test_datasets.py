"""Datasets as people keep them give the rows of a clean file, or a message with the cause."""

import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalreg.datasets import staging
from evalreg.datasets.shape import Shape
from evalreg.foundation.errors import InputError
from support.repository import nested
from support.suites import column, refusal, saved, score, write_suite

TYPES = {"query": ["string"], "response": ["string"], "days": ["integer"], "strict": ["boolean"]}
CLEAN = [
    {"query": "a, b; c", "response": 'say "é"\nagain', "days": 180, "strict": False},
    {"query": "007", "response": "", "days": 1, "strict": True},
]
LINES = "".join(json.dumps(row) + "\n" for row in CLEAN)
CSV = 'query,response,days,strict\n"a, b; c","say ""é""\nagain",180,FALSE\n007,,1,true\n'


@pytest.fixture
def read(tmp_path):
    def staged(name, content, types=TYPES, limit=None, **shape):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        with staging.Dataset(tmp_path / name, Shape(types, **shape), limit) as dataset:
            rows = [row for block in dataset.blocks() for row in block.rows]
            assert rows == [row for block in dataset.blocks() for row in block.rows]
        return rows

    return staged


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


SAME = {
    "clean.jsonl": LINES,
    "bom.jsonl": "\ufeff" + LINES,
    "crlf.jsonl": LINES.replace("\n", "\r\n"),
    "blank.jsonl": "\n" + LINES.replace("\n", "\n  \n"),
    "joined.jsonl": LINES.replace("\n", "\n\ufeff", 1),
    "unended.jsonl": LINES.rstrip(),
    "wrapped.jsonl": jsonl(*({"item": row} for row in CLEAN)),
    "cased.jsonl": LINES.replace('"query"', '"Query"'),
    "pretty.jsonl": "\n".join(json.dumps(row, indent=2) for row in CLEAN),
    "array.jsonl": json.dumps(CLEAN),
    "lines.json": LINES,
    "array.json": "\ufeff" + json.dumps(CLEAN, indent=2).replace("\n", "\r\n"),
    "data.json": json.dumps({"name": "x", "data": CLEAN, "evaluators": ["a"]}, indent=1),
    "one-line.json": json.dumps({"data": CLEAN}),
    "clean.csv": CSV,
    "bom.CSV": "\ufeff" + CSV,
    "blank.csv": "\n,,,\n" + CSV + ",,,\n\n",
    "cased.csv": CSV.replace("query,response,days", "Query, RESPONSE ,Days"),
    "padded.csv": CSV.replace("strict\n", "strict,,\n").replace("FALSE", "FALSE,,"),
    "pandas.csv": ',query,response,days,strict\n0,"a, b; c","say ""é""\nagain",180.0,False\n1,007,,1.0,True\n',
    "semicolons.csv": 'query;response;days;strict\r\n"a, b; c";"say ""é""\nagain";180;no\r\n007;;1;1\r\n',
    "declared.csv": 'sep=|\nquery|response|days|strict\na, b; c|"say ""é""\nagain"|180|0\n007||1|yes\n',
    "titled.csv": "Results; March; final\n\nOwner,Ann\n" + CSV,
    "padded-title.csv": "Results,,,\nResponse,of the new model,,\n" + CSV,
    "noted.csv": "Response,gpt,Date,March\n" + CSV,
    "packed.jsonl.gz": gzip.compress(LINES.encode()),
    "large-key.json": json.dumps({"meta": ["x" * 1000] * 5000, "data": CLEAN}, indent=1),
    "tabs.tsv": 'query\tresponse\tdays\tstrict\na, b; c\t"say ""é""\nagain"\t180\tFALSE\n007\t\t1\tTRUE\n',
}


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_gives_the_clean_rows(read, name):
    assert read(name, SAME[name]) == CLEAN


def test_a_one_column_tsv_from_excel_keeps_a_cell_of_several_lines(read):
    rows = read("a.tsv", 'response\r\n"Hello\n\nagain"\r\nbye\r\n')
    assert rows == [{"response": "Hello\n\nagain"}, {"response": "bye"}]


DEEP = '{"a": ' + "[" * 150 + "]" * 150 + "}\n"
HUGE = "x" * (2 * 2**20 + 1)
REFUSED = [
    ("a.jsonl", LINES + '{"query": oops}\n', 3, "is not valid JSON"),
    ("a.jsonl", LINES + '{"days": 1e999}\n', 3, "infinite number"),
    ("a.jsonl", LINES + '{"days": 18446744073709551616}\n', 3, "very large numbers as text"),
    ("a.jsonl", LINES + '{"a": [-9223372036854775809]}\n', 3, "very large numbers as text"),
    ("a.csv", "days\n18446744073709551616\n", 2, "very large numbers as text"),
    ("a.jsonl", LINES + '{"a": "x:y", "a" : "z"}\n', 3, "key `a` twice"),
    ("a.jsonl", LINES + '{"a": [{"b": 1, "b": 1}]}\n', 3, "key `b` twice"),
    ("a.jsonl", LINES + '{"a": 1, "a": "\\u003A"}\n', 3, "key `a` twice"),
    ("a.tsv", 'response\n"Hello\nfine\nit is 5"\nbye\n', 2, "joins it with line 4"),
    ("a.tsv", 'response\r\n"Hello\r\nit is 5"\r\nbye\r\n', 2, "joins it with line 3"),
    ("a.jsonl", '{"a": 1, "a": 2}', 1, "key `a` twice"),
    ("a.json", '[{},\n{"a": 1, "a": 2}]', 2, "key `a` twice"),
    ("a.json", '{"data": [{}], "data": [{}]}', 1, "key `data` twice"),
    ("a.json", '{"response": "", "data": [{"response": "a"}]}', 1, "one row or many"),
    ("a.json", '{"response": {"0": "a", "1": "b"}}', 1, 'orient="records"'),
    ("a.json", json.dumps({"rows": CLEAN}), 1, "rows under `rows`"),
    ("a.json", json.dumps({"rows": [{"query": "x" * 1000}] * 5000}), 1, "rows under `rows`"),
    ("a.jsonl.gz", gzip.compress(LINES.encode())[:-9], None, "damaged gzip"),
    ("a.parquet", b"PAR1", None, "cannot be read as Parquet"),
    ("a.xlsx", b"PK", None, "cannot be read as an Excel workbook"),
    (
        "a.tsv",
        'query\tresponse\nq1\t"Hello\nq2\t\nq3\tit is 5"\nq4\tfine\n',
        2,
        "joins it with line 4",
    ),
    ("a.jsonl", LINES + "[1]\n", 3, "not a JSON object"),
    ("a.jsonl", LINES.encode() + b'{"query": "\xe9"}\n', 3, "not UTF-8"),
    ("a.jsonl", LINES.encode("utf-16"), None, "not UTF-8"),
    ("a.jsonl", "", None, "no rows"),
    ("a.jsonl", LINES + DEEP, 3, "deeper than 100"),
    ("a.jsonl", LINES + jsonl({"query": HUGE}), 3, "limit of 2 MiB"),
    ("a.jsonl", jsonl({"query": HUGE * 3}), 1, "limit of 2 MiB"),
    ("a.jsonl", jsonl({"Query": "a", "QUERY": "b"}), 1, "could be the column `query`"),
    ("a.jsonl", jsonl({"item": {"a": 1}, "a": 2}), 1, "inside and beside"),
    ("a.jsonl", jsonl({"response": "a", "sample": {"output_text": "b"}}), 1, "two different"),
    ("a.json", '[\n{"a": 1},\n{"a": 2},\n]', 4, "is not valid JSON"),
    ("a.json", '[\n{"a": 1}\n{"a": 2}]', 3, "expected `,`"),
    ("a.json", '[{"a": 1}]\n[]', 2, "more follows"),
    ("a.json", '[\n{"a": Infinity}]', 2, "infinite number"),
    ("a.json", '[\n"text"]', 2, "not a JSON object"),
    ("a.json", "{\n1: 2}", 2, "expected a key"),
    ("a.json", '[\n{"a": "\\ud83d"}]', 2, "cannot be sent"),
    (
        "a.json",
        "[" + DEEP.replace("[" * 150, "[" * 400).replace("]" * 150, "]" * 400) + "]",
        1,
        "deeper",
    ),
    ("a.json", '[{"a": ' + "[" * 100_000, 1, "deeper than 100"),
    ("a.json", "[]", None, "no rows"),
    ("a.txt", CSV, 1, "needs the suffix .csv"),
    ("a.xls", b"PK", None, "export it"),
    ("a.csv", "query,response\n", None, "no rows"),
    ("a.csv", "", None, "no rows"),
    ("a.csv", "Results\n\nquery,response\nq\n", 4, "the header on line 3 names 2"),
    ("a.csv", "query,response\nq,yes, it is\n", 2, "3 cells"),
    ("a.csv", "query,response\nq,first\nsecond line\n", 3, "1 cells"),
    ("a.csv", 'query,response\nq,"open\nq,a\n', 2, "unclosed quote"),
    ("a.csv", "query,query\na,b\n", 1, "two columns"),
    ("a.csv", "query\na\nquery\n", 3, "header is repeated"),
    ("a.csv", CSV.encode("cp1252"), None, "CSV UTF-8"),
    ("a.csv", "query\n" + HUGE, 2, "limit of 2 MiB"),
    ("a.csv", 'query\n"' + "x\n" * 1_100_000, 2, "limit of 2 MiB"),
]


@pytest.mark.parametrize(("name", "content", "line", "cause"), REFUSED, ids=[r[3] for r in REFUSED])
def test_what_cannot_be_read_is_refused_with_its_line_and_cause(read, name, content, line, cause):
    with pytest.raises(InputError) as raised:
        read(name, content)
    assert cause in str(raised.value)
    assert raised.value.diagnostics[0].line == line


def test_a_file_past_the_size_limit_is_refused_unread(read, monkeypatch):
    monkeypatch.setattr("evalreg.datasets.readers.MAX_DATASET_BYTES", 10)
    with pytest.raises(InputError, match="split it"):
        read("a.jsonl", LINES)


@pytest.mark.parametrize(
    ("delimiter", "cell", "kind", "value"),
    [
        (",", "0.5", "number", 0.5),
        (",", "1.234", "number", 1.234),
        (",", "1e3", "integer", 1000),
        (",", "-7", "integer", -7),
        (";", "0,5", "number", 0.5),
        (",", '["a"]', "array", ["a"]),
        (",", "['a', \"it's\", None]", "array", ["a", "it's", None]),
        (",", "18446744073709551615", "integer", 2**64 - 1),
        # These stay text, which the row check then refuses.
        (",", "1.000", "integer", "1.000"),
        (",", "1,000", "number", "1,000"),
        (";", "1,234", "number", "1,234"),
        (";", "1.234", "number", "1.234"),
        (",", "1e999", "number", "1e999"),
        (",", "maybe", "boolean", "maybe"),
        (",", "['a' 'b']", "array", "['a' 'b']"),
        (",", "[open('x')]", "array", "[open('x')]"),
        (",", '{"a": 1, "a": 2}', "object", '{"a": 1, "a": 2}'),
    ],
)
def test_a_cell_takes_its_declared_type_only_where_that_is_certain(
    read, delimiter, cell, kind, value
):
    quoted = cell.replace('"', '""')
    (row,) = read("a.csv", f'x{delimiter}y\n"{quoted}"{delimiter}y\n', {"x": [kind]})
    assert (row["x"], type(row["x"])) == (value, type(value))


def test_defaults_fill_empty_cells_and_nulls_but_not_false_or_zero(read):
    defaults = {"days": 14, "strict": True}
    table = read("a.csv", "query,days,strict\nq,,FALSE\nq,0,\n", defaults=defaults)
    lines = read(
        "a.jsonl",
        jsonl({"query": "q", "days": None, "strict": False}, {"query": "q", "days": 0}),
        defaults=defaults,
    )
    assert (
        table
        == lines
        == [
            {"query": "q", "days": 14, "strict": False},
            {"query": "q", "days": 0, "strict": True},
        ]
    )


def test_nan_and_an_empty_cell_are_missing_values_but_an_empty_answer_is_an_answer(read):
    table = read("a.csv", "query,response,days,note\n ,,nan,\n")
    lines = read("a.jsonl", '{"query": NaN, "response": "", "days": null, "note": NaN}')
    assert table == lines == [{"response": "", "note": None}]


@pytest.mark.parametrize(
    ("table", "answers"),
    [
        ('response\nyes\n""\n', ["yes", ""]),
        ("response\n\nyes\n\n\nno\n\n", ["", "yes", "", "", "no"]),
        ("response\r\r\nyes\r\r\nno\r\r\n", ["yes", "no"]),
    ],
)
def test_a_table_of_one_column_keeps_its_empty_answers(read, table, answers):
    assert [row["response"] for row in read("a.csv", table)] == answers


def test_rows_above_a_header_are_not_taken_for_notes(read):
    assert len(read("a.csv", "a,b\nc,d\nquery,response\ne,f\n")) == 3


def test_a_lone_row_may_have_a_column_data(read):
    row = {"response": "", "data": [{"response": "a"}]}
    assert read("a.jsonl", jsonl(row)) == [row]
    assert read("a.jsonl", jsonl({"name": "x", "data": CLEAN})) == CLEAN


def test_long_numbers_and_escaped_colons_that_are_exact_are_kept(read):
    lines = '{"a": 18446744073709551615, "b": 1e30}\n{"a": "\\u003a 12345678901234567890123"}\n'
    assert read("a.jsonl", lines) == [
        {"a": 2**64 - 1, "b": 1e30},
        {"a": ": 12345678901234567890123"},
    ]


@pytest.mark.parametrize(
    "path", ["reply.parts[1].text", "reply.parts.1.text", "reply.parts[-1].text"]
)
def test_a_rename_follows_a_path_into_the_row(read, path):
    reply = {"parts": [{"text": "a"}, {"text": "b"}]}
    renames = {"response": path}
    rows = read("a.jsonl", jsonl({"reply": reply}, {"reply": "x"}, {path: "c"}), renames=renames)
    assert [row.get("response") for row in rows] == ["b", None, "c"]
    assert read("a.csv", f'reply\n"{reply}"\n', renames=renames)[0]["response"] == "b"


def test_a_table_may_be_very_wide(read):
    names = ",".join(f"c{number}" for number in range(32_000))
    (row,) = read("a.csv", f"response,{names}\na{',1' * 32_000}\n")
    assert len(row) == 32_001


def test_a_conversation_that_would_grow_too_large_as_turns_is_refused(read):
    turn = [{"role": "user", "content": "q"}, {"role": "assistant", "content": "a"}]
    assert len(read("a.jsonl", jsonl({"messages": turn * 5000}), turns="each")) == 5000
    with pytest.raises(InputError, match="limit of 32 MiB"):
        read("a.jsonl", jsonl({"messages": turn * 5000, "doc": "x" * 10**6}), turns="each")


@pytest.mark.parametrize("other", ["", "old"])
def test_turns_never_drop_an_answer_that_is_only_part_of_the_last_one(read, other):
    talk = [{"role": "user", "content": "q"}, {"role": "assistant", "content": "gold"}]
    assert read("a.jsonl", jsonl({"messages": talk, "response": "gold"}), turns="each")
    with pytest.raises(InputError, match="not the last answer"):
        read("a.jsonl", jsonl({"messages": talk, "response": other}), turns="each")


def test_renames_can_swap_and_copy(read):
    renames = {"query": "response", "response": "query", "context": "query"}
    rows = read("a.jsonl", jsonl({"query": "1", "response": "2"}), renames=renames)
    assert rows == [{"query": "2", "response": "1", "context": "1"}]


@pytest.mark.parametrize(
    "row",
    [
        {"item": {"query": "q"}, "sample": {"output_text": "a"}},
        {"query": "q", "sample.output_text": "a"},
        {"query": "q", "sample": {"output_text": "a"}, "response": None},
    ],
)
def test_a_stored_reply_becomes_the_answer(repo, row):
    repo.evaluator("answered")
    write_suite(repo, [row], "[criteria.answered]")
    score(repo, status=0)
    assert saved(repo, "rows.jsonl")[0]["response"] == "a"


def test_the_answer_is_put_where_a_schema_declares_it(repo):
    repo.evaluator(
        "answered", schema=nested(**{"sample": "object", "sample.output_text": "string"})
    )
    write_suite(repo, [{"response": "a"}], "[criteria.answered]")
    score(repo, status=0)
    assert saved(repo, "rows.jsonl") == [
        {"response": "a", "sample": {"output_text": "a"}, "sample.output_text": "a"}
    ]


TALK = [
    {"role": "system", "content": "Be kind."},
    {"role": "user", "content": "one", "context": "notes"},
    {"role": "assistant", "content": None, "tool_calls": []},
    {"role": "assistant", "content": [{"type": "text", "text": "first"}]},
    {"role": "user", "content": "two"},
    {"role": "assistant", "content": "second"},
]


def test_a_conversation_gives_its_last_turn(read):
    assert read("a.jsonl", jsonl({"messages": TALK})) == [
        {"messages": TALK, "query": "two", "response": "second"}
    ]


def test_an_unanswered_conversation_has_no_answer_rather_than_an_earlier_one(read):
    assert "response" not in read("a.jsonl", jsonl({"messages": TALK[:-1]}))[0]


def test_a_target_gets_no_old_answer_from_a_conversation(read):
    assert "response" not in read("a.jsonl", jsonl({"messages": TALK}), has_target=True)[0]


def test_simulator_files_are_split_into_turns(read):
    row = {"template_parameters": {}, "messages": TALK, "$schema": "x", "id": 7}
    common = {"template_parameters": {}}
    assert read("a.jsonl", jsonl(row)) == [
        common | {"id": "7#1", "turn": 1, "query": "one", "response": "first", "context": "notes"},
        common | {"id": "7#2", "turn": 2, "query": "two", "response": "second"},
    ]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv"])
def test_large_files_keep_every_row_in_order_and_honour_a_limit(read, name):
    rows = [{"query": f"{number} " + "x" * 900} for number in range(6000)]
    table = "query\n" + "".join(row["query"] + "\n" for row in rows)
    content = {"a.jsonl": jsonl(*rows), "a.json": json.dumps(rows, indent=1), "a.csv": table}[name]
    assert read(name, content) == rows
    assert read(name, content, limit=2500) == rows[:2500]


PIECES = [b"{", b"}", b"[", b"]", b'"', b":", b",", b";", b"\n", b"\r", b"\xff", b"\0", b"1", b" "]
PIECES += [b'"item"', b'"data"', b'"messages"', b'"sample"', b"days", b"null", b'{"role":"user"}']


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=14), st.sampled_from(["a.jsonl", "a.csv"]))
def test_no_file_crashes_a_reader(read, pieces, name):
    try:
        rows = read(name, b"".join(pieces))
    except InputError as error:
        rows = [diagnostic.to_dict() for diagnostic in error.diagnostics]
    assert rows
    assert all(isinstance(row, dict) for row in rows)


def test_csv_cells_reach_the_grader_typed(repo):
    code = "def grade(sample, item):\n    return item['days'] == 180 and item['strict'] is False\n"
    repo.evaluator("typed", code, nested(days="integer", strict="boolean"))
    write_suite(repo, "Days;Strict\n180;FALSE\n", "[criteria.typed]", "rows.csv")
    assert score(repo)["passed"]


def test_a_missing_dataset_is_named(repo):
    write_suite(repo, None)
    assert "rows.jsonl: E001 cannot be read" in refusal(repo)


@pytest.mark.parametrize(
    ("name", "columns", "first"),
    [
        ("flat_qa.csv", "", "Paris is the capital of France."),
        ("item_wrapped.jsonl", "", "Simple response"),
        ("conversations.jsonl", "", "I found several options"),
        ("flat_tool_calls.jsonl", 'response = "expected"', "Calls get_weather"),
        ("ai_agent_evals_tiny.json", 'response = "ground_truth"', "Smart eyeware"),
        ("ai_agent_evals_data_mapping.json", 'response = "expected_answer"', "Machine learning"),
    ],
)
def test_public_datasets_load(repo, shared, name, columns, first):
    repo.evaluator("answered")
    write_suite(repo, None, f'turns = "last"\n[columns]\n{columns}\n[criteria.answered]')
    score(repo, "--dataset", shared / "datasets" / name, status=0)
    assert set(column(repo)) == {1}
    assert saved(repo, "rows.jsonl")[0]["response"].startswith(first)


def test_a_cell_takes_its_type_from_a_reference_an_enum_or_a_default(repo):
    columns = {"a": {"$ref": "#/$defs/n"}, "b": {"enum": [1, 2]}, "c": {"enum": ["x"]}, "d": {}}
    schema = {
        "type": "object",
        "$defs": {"n": {"type": "integer"}},
        "properties": {"item": {"type": "object", "properties": columns}},
    }
    repo.evaluator("any", "def grade(sample, item):\n    return 1\n", schema)
    table = "a,b,c,d,_id,id,Sample.Output_Text\n3,1,,FALSE,x,y,z"
    write_suite(repo, table, "[defaults]\nd = true\n[criteria.any]", "rows.csv")
    score(repo, status=0)
    answer = {"sample.output_text": "z", "response": "z"}
    assert saved(repo, "rows.jsonl") == [
        {"a": 3, "b": 1, "d": False, "_id": "x", "id": "y"} | answer
    ]


def test_rows_that_were_not_staged_are_never_given_in_part(tmp_path):
    (tmp_path / "rows.jsonl").write_text(f'{{"response": "{"a" * 1000}"}}\n' * 1000)
    with staging.Dataset(tmp_path / "rows.jsonl", Shape({})) as dataset:
        dataset.stop_staging()
        assert sum(len(block.lines) for block in dataset.blocks()) == 1000
        with pytest.raises(RuntimeError, match="not staged"):
            next(dataset.blocks())
