"""Accepted baselines, and that only `accept` or naming a run moves the bar."""

import shutil

import pytest

from evalreg import Workspace
from evalreg.reports.page.model import Mark
from evalreg.verdict.comparison import baseline_of
from support.reports import rows_in, save
from support.repository import flat, nested
from support.suites import NUMBER, calls, refusal, run, saved, score, write_agent, write_suite

GATED = "[criteria.number]\ngate = { max_regression = 0.05 }\n"
FILE = "suite.baseline.jsonl"


def rows(*scores):
    return [{"id": f"r{n}", "query": f"q{n}", "response": str(s)} for n, s in enumerate(scores)]


def accepted(repo, data, body=GATED, *arguments):
    write_suite(repo, data, body)
    score(repo)
    repo.run("accept", "out", *arguments)


def regression(summary):
    return next(gate["value"] for gate in summary["gates"] if gate["rule"] == "max_regression")


def notes(summary):
    return " ".join(summary["comparison"]["differences"])


@pytest.mark.parametrize("command", [score, run])
def test_an_accepted_run_is_the_baseline_with_no_flag(repo, emulator, command):
    write_suite(repo, rows(1, 1, 1, 0), GATED)
    command(repo, status=1)
    assert "`evalreg accept out`" in repo.run("report", "out", status=1).stdout
    assert f"Wrote {FILE}" in repo.run("accept", "out").stdout
    assert command(repo, status=0)["comparison"]["baseline"] == FILE
    repo.write("rows.jsonl", rows(1, 0, 1, 0)[::-1])
    assert regression(command(repo, status=1)) == 0.25
    repo.run("accept", "out")
    command(repo, status=0)


@pytest.mark.parametrize("is_file", [True, False])
def test_a_second_try_of_a_few_rows_replaces_the_baseline_only_on_purpose(repo, is_file):
    accepted(repo, rows(1, 1, 1))
    before = (repo.root / FILE).read_bytes()
    repo.write("few.jsonl", rows(1))
    with Workspace.open(repo.root) as workspace:
        workspace.score("suite.toml", dataset="few.jsonl" if is_file else rows(1), out="few")
    assert "a baseline of 3" in repo.run("accept", "few", status=2).stderr
    assert (repo.root / FILE).read_bytes() == before
    repo.run("accept", "few", "--to", FILE, status=0)
    repo.run("accept", "few", status=0)


def test_rows_pair_after_a_tool_has_saved_the_dataset_and_the_file_again(repo):
    accepted(repo, [{"id": "a", "query": 5, "response": "1"}])
    repo.write("rows.jsonl", [{"id": "a", "query": 5.0, "response": "1"}])
    file = repo.root / FILE
    file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert regression(score(repo, status=0)) == 0


def test_the_file_is_sorted_steady_and_holds_no_text(repo):
    accepted(repo, rows(0.75, 0.25)[::-1])
    first = (repo.root / FILE).read_bytes()
    header, *lines = saved(repo, FILE, ".")
    assert header["measures"]["number"]["scale"]["threshold"] == 0.5
    assert [(line["id"], line["scores"]) for line in lines] == [
        ("r0", {"number": [0.75]}),
        ("r1", {"number": [0.25]}),
    ]
    assert b"q0" not in first
    assert b'"0.75"' not in first
    accepted(repo, rows(0.75, 0.25)[::-1])
    assert (repo.root / FILE).read_bytes() == first


def test_another_file_can_be_written_and_named_and_can_keep_answers(repo):
    accepted(repo, rows(1, 1), GATED, "--to", "bars/main.jsonl", "--with-answers")
    assert not (repo.root / FILE).exists()
    repo.write("rows.jsonl", rows(1, 0))
    assert regression(score(repo, "--baseline", "bars/main.jsonl")) == 0.5
    summary = Workspace.open().report("out")
    assert [old[0]["answer"] for old in baseline_of(summary).records([0, 1])] == ["1", "1"]
    repo.run("accept", "out", "--to", "bars/main.jsonl")
    assert baseline_of(summary) is None


def test_accept_overwrites_no_other_file(repo):
    accepted(repo, rows(1))
    assert "is not a baseline" in repo.run("accept", "out", "--to", "rows.jsonl", status=2).stderr
    assert saved(repo, "rows.jsonl", ".") == rows(1)


def test_accept_mends_a_file_with_conflict_markers(repo):
    accepted(repo, rows(1))
    whole = (repo.root / FILE).read_text()
    repo.write(FILE, f"<<<<<<< HEAD\n{whole}")
    repo.run("accept", "out")
    assert (repo.root / FILE).read_text() == whole


def test_accept_writes_no_file_for_a_suite_that_is_gone(repo):
    accepted(repo, rows(1), GATED, "--to", "bar.jsonl")
    (repo.root / "suite.toml").unlink()
    assert "its suite suite.toml is not here" in repo.run("accept", "out", status=2).stderr


def test_a_run_does_not_replace_its_own_baseline(repo):
    write_suite(repo, rows(1), GATED)
    before = score(repo)
    ran = repo.run("score", "suite.toml", "--out", "out", "--baseline", "out", status=2)
    assert "would replace its own baseline" in ran.stderr
    assert repo.run("report", "out", "--json", status=1).json == before


def test_a_run_that_names_no_suite_file_needs_a_place(repo):
    save(repo, "old", [1])
    assert "--to" in repo.run("accept", "old", status=2).stderr


@pytest.mark.parametrize(
    ("scores", "arguments", "why"),
    [
        ((1, 1), ("score", "--limit", "1"), "is partial"),
        ((1, "crash"), ("score",), "1 error on `number`, more than allowed"),
        ((1, 1), ("run", "--publish", "--no-wait"), "is unfinished"),
    ],
)
def test_accept_refuses_a_run_that_cannot_be_the_bar(repo, emulator, scores, arguments, why):
    write_suite(repo, rows(*scores), GATED)
    repo.run(*arguments, "suite.toml", status=None)
    assert why in repo.run("accept", "latest", status=2).stderr
    assert not (repo.root / FILE).exists()


@pytest.mark.parametrize(
    ("damage", "code"),
    [
        (lambda text: text.rsplit("\n", 2)[0], "E013 has 1 row, but 2 were accepted"),
        (lambda text: text + "<<<<<<< HEAD\n", ":4: E013 has merge-conflict markers"),
        (lambda text: text.replace('"scores":{"number"', '"scores":{"x"'), ":2: E013"),
        (lambda text: text.replace('_version":2', '_version":3'), "E011"),
        (lambda text: "", "E013"),
        (
            lambda text: text.replace("[1.0]", "[-9]", 1),
            ":2: E013 has a score of `number` that is outside",
        ),
    ],
)
def test_a_damaged_baseline_is_refused_before_the_target_is_called(repo, damage, code):
    write_agent(repo, None, "return '1'")
    questions = [{"query": "a"}, {"query": "b"}]
    accepted(repo, questions, f'[target]\ncallable = "bot.py:respond"\n{GATED}')
    repo.write(FILE, damage((repo.root / FILE).read_text()))
    assert code in refusal(repo)
    assert calls(repo) == ["a", "b"]


def test_a_pending_run_remembers_its_baseline(repo, emulator):
    accepted(repo, rows(1, 1))
    repo.write("rows.jsonl", rows(1, 0))
    run(repo, "--no-wait", "--label", "later")
    repo.run("report", "out", status=2)
    summary = repo.run("run", "--attach", "out", "--json", status=1).json
    assert (regression(summary), summary["comparison"]["chosen_by"]) == (0.5, "accepted")
    assert summary["label"] == "later"


def test_another_grader_fails_the_gate_and_the_flips_still_show(repo):
    body = f"{GATED}[composites.overall]\nweights = {{ number = 1 }}\ngate.max_regression = 0.05"
    accepted(repo, rows(1, 0), body)
    repo.evaluator("number", "def grade(sample, item):\n    return float(bool(item['response']))")
    changes = score(repo, status=1)["comparison"]["changes"]
    assert [(each["regression"], each["newly_passing"]) for each in changes.values()] == [
        (None, 1)
    ] * 2
    assert (
        "if this run is right, run `evalreg accept out`"
        in repo.run("report", "out", status=1).stdout
    )


def test_another_judge_fails_the_gate(repo):
    save(repo, "old", [1, 1], about={"judge": "mini"})
    save(repo, "new", [1, 1], about={"judge": "large"}, gate={"max_regression": 0.1})
    assert (
        regression(repo.run("report", "new", "--baseline", "old", "--json", status=1).json) is None
    )


@pytest.mark.parametrize(
    ("after", "paired", "value"),
    [
        (rows(1), 1, 0.75),
        (rows(1, 1), 2, 0.5),
        (rows(*[1] * 9), 4, 0),
        (rows(0, *[1] * 9), 4, 0.25),
        ([row | {"query": "another"} for row in rows(1, 1, 1, 1)], 0, 1),
        ([row | {"seconds": 3} for row in rows(1, 1, 1, 0)], 4, 0.25),
    ],
)
def test_every_row_that_the_baseline_scored_is_owed(repo, after, paired, value):
    accepted(repo, rows(1, 1, 1, 1))
    repo.write("rows.jsonl", after)
    summary = score(repo)
    assert (summary["comparison"]["paired"], regression(summary)) == (paired, value)


@pytest.mark.parametrize("command", [score, run])
def test_a_limit_cannot_leave_out_the_rows_that_fell(repo, emulator, command):
    accepted(repo, rows(1, 1, 1, 1))
    repo.write("rows.jsonl", rows(1, 1, 1, 0))
    for named in ((), ("--baseline", FILE)):
        summary = command(repo, "--limit", "3", *named, status=1)
        assert (regression(summary), summary["comparison"]["changes"]["number"]["change"]) == (
            0.25,
            0,
        )
    whole = command(repo, "--limit", "4", status=1)
    assert (regression(whole), "partial" in whole) == (0.25, False)
    repo.run("accept", "out")


@pytest.mark.parametrize("command", [score, run])
@pytest.mark.parametrize(("good_calls", "drops"), [(2, [0.25, 0, 0.5]), (3, [0.125, 0, 0.25])])
def test_an_agent_cannot_crash_its_way_past_the_gate(repo, emulator, command, good_calls, drops):
    write_agent(repo, None, f"return str(1 / (question != 'q0' or times <= {good_calls}))")
    gate = "{ max_regression = 0.1, max_errors = 1 }"
    body = 'trials = 2\nslices = ["kind"]\n[target]\ncallable = "bot.py:respond"\n'
    body += "concurrency = 1\n"
    body += f"[criteria.number]\ngate = {gate}\nslice_gate = {{ max_regression = 0.1 }}"
    data = [{"query": f"q{n}", "kind": kind} for n, kind in enumerate("bbaa")]
    accepted(repo, data, body)
    summary = command(repo, "--html", "page.html", status=1)
    assert [g["value"] for g in summary["gates"] if g["rule"] == "max_regression"] == drops
    assert (
        "errors or skipped rows decided `max_regression`"
        in repo.run("report", "out", status=1).stdout
    )
    (row,) = (r for r in rows_in((repo.root / "page.html").read_text()) if r["number"] == 1)
    assert Mark(*row["marks"][0]).loss == 4 * drops[0]


def test_the_verdict_counts_the_rows_that_the_baseline_lacks(repo):
    accepted(repo, rows(1, 1))
    repo.write("rows.jsonl", rows(1, 1, 1, 0, 0))
    assert repo.run("score", "suite.toml").stdout.endswith(
        "3 rows not in the baseline, 2 failing\n"
    )


def test_rows_that_were_removed_are_named_with_the_cure(repo):
    accepted(repo, rows(1, 1, 1))
    repo.write("rows.jsonl", rows(1, 1))
    summary = score(repo, status=1)
    assert (summary["gates"][0]["absent"], summary["comparison"]["absent_ids"]) == (1, ["r2"])
    assert (
        "on purpose, and any drop is meant, run `evalreg accept out`"
        in repo.run("report", "out", status=1).stdout
    )


def test_a_limit_passes_with_a_named_run_of_those_rows_or_with_no_such_gate(repo):
    write_suite(repo, rows(1, 1, 0), GATED)
    repo.run("score", "suite.toml", "--limit", "2", "--out", "first", status=1)
    assert regression(score(repo, "--limit", "2", "--baseline", "first", status=0)) == 0
    accepted(repo, rows(1, 1, 0), "[criteria.number]")
    score(repo, "--limit", "2", status=0)


@pytest.mark.parametrize("command", [score, run])
def test_grading_a_cut_run_again_does_not_make_it_whole(repo, emulator, command):
    accepted(repo, rows(1, 1, 1, 1))
    repo.write("rows.jsonl", rows(1, 1, 1, 0))
    repo.run("score", "suite.toml", "--limit", "3", "--out", "cut", status=1)
    assert command(repo, "--answers", "cut", status=1)["partial"]["limit"] == 3
    assert "is partial" in repo.run("accept", "out", status=2).stderr


@pytest.mark.parametrize("target", [None, lambda _: "1"])
def test_a_run_is_partial_only_if_a_row_lies_past_its_limit(repo, monkeypatch, target):
    monkeypatch.setattr("evalreg.datasets.batch.BATCH_ROWS", 2)
    write_suite(repo, rows(1))
    with Workspace.open() as workspace:
        runs = [
            workspace.score("suite.toml", dataset=rows(1, 1, 1, 1), limit=limit, target=target)
            for limit in (1, 2, 3, 4, 5)
        ]
    assert [each.partial and each.partial.limit for each in runs] == [1, 2, 3, None, None]


@pytest.mark.parametrize("rule", ["max_regression = 0", "min_pass_rate = 1"])
@pytest.mark.parametrize("left", [0, 1])
def test_a_slice_of_the_baseline_cannot_vanish(repo, rule, left):
    data = [row | {"kind": kind} for row, kind in zip(rows(1, 1, 1, 1), "aabb", strict=True)]
    accepted(repo, data, f'slices = ["kind"]\n[criteria.number]\nslice_gate = {{ {rule} }}')
    repo.write("rows.jsonl", data[: 2 + left])
    failed = [gate["slice"] for gate in score(repo)["gates"] if not gate["passed"]]
    assert failed == ([] if left and "pass_rate" in rule else [["kind", "b"]])


@pytest.mark.parametrize(
    ("before", "after", "changed"),
    [
        (
            'mapping = { want = "{{item.a}}" }',
            'mapping = { want = "{{item.b}}" }',
            "mapping of `want`",
        ),
        ('[columns]\nwant = "a"', '[columns]\nwant = "b"', "mapping of `[columns] want`"),
        ("[defaults]\nwant = 'x'", "[defaults]\nwant = 'y'", "value of `want`"),
        (
            "[defaults]\nwant = 'x'",
            "mapping.response = '{{item.response}}'\n[defaults]\nwant = 'x'",
            None,
        ),
    ],
)
def test_another_mapping_or_setting_makes_another_grader(repo, before, after, changed):
    repo.evaluator("number", NUMBER, flat(response="string", want="string"))
    accepted(repo, [rows(1)[0] | {"a": "x", "b": "y"}], GATED + before)
    write_suite(repo, None, GATED + after)
    summary = score(repo)
    assert regression(summary) == (None if changed else 0)
    assert not changed or f"the {changed} has changed" in notes(summary)


def test_a_repeated_id_pairs_with_the_row_that_has_its_inputs(repo):
    hard, easy = ({"id": "a", "query": query} for query in ("hard", "easy"))
    accepted(repo, [hard | {"response": "0"}, easy | {"response": "1"}])
    repo.write("rows.jsonl", [easy | {"response": "0"}])
    assert regression(score(repo)) == 0.5


def test_a_logged_column_is_named_and_the_cure_works(repo):
    def logged(seconds):
        return [{"query": f"q{n}", "response": "1", "seconds": seconds + n} for n in range(2)]

    accepted(repo, logged(0.5))
    repo.write("rows.jsonl", logged(0.7))
    told = notes(score(repo, status=1))
    assert "differ in `seconds`" in told
    assert '`id = "query"` and `query = "query"` under `[columns]`' in told
    accepted(repo, logged(0.5), f'[columns]\nid = "query"\nquery = "query"\n{GATED}')
    repo.write("rows.jsonl", logged(0.7))
    score(repo, status=0)


def test_a_column_that_the_agent_produced_parts_no_rows(repo):
    def logged(seconds):
        return [row | {"seconds": seconds} for row in rows(1, 1)]

    repo.evaluator(
        "number",
        "def grade(sample, item):\n    return 1 / item['seconds']",
        nested(seconds="number"),
    )
    accepted(repo, logged(1))
    repo.write("rows.jsonl", logged(2))
    assert regression(score(repo)) == 0.5


def test_a_context_that_the_target_retrieved_is_no_input(repo):
    code = "def grade(sample, item):\n    return float(item['context'] == 'right')"
    repo.evaluator("number", code, nested(context="string", response="string"))
    write_suite(repo, [{"id": 1, "query": "q"}], GATED)
    with Workspace.open() as workspace:
        for found in ("right", "wrong"):
            reply = {"output_text": "a", "context": found}
            summary = workspace.score("suite.toml", target=lambda _, reply=reply: reply)
            workspace.accept(summary.folder)
    assert summary.comparison.changes["number"].regression == 1


def test_latest_goes_by_the_runs_own_time(repo):
    for name, scores in {"b": (1,), "a": (0,)}.items():
        write_suite(repo, rows(*scores))
        repo.run("score", "suite.toml", "--out", name, status=None)
    for name in "ab":
        shutil.copytree(name, f".evalreg/runs/{name}", copy_function=shutil.copy)
    repo.run("report", "latest", status=1)


def test_spellings_of_one_value_are_one_slice_in_the_run_and_its_baseline(repo):
    def kinds(*values):
        return [row | {"kind": kind} for row, kind in zip(rows(1, 1, 1, 1, 1), values, strict=True)]

    body = 'slices = ["kind"]\n[criteria.number]\nslice_gate = { max_regression = 0, min_pass_rate = 1 }'
    accepted(repo, kinds("Card  refund", "card refund ", 5, " ", "CARD REFUND"), body)
    repo.write("rows.jsonl", kinds("card refund", "Card refund", 5.0, None, " card refund"))
    slices = score(repo, status=0)["criteria"]["number"]["slices"]["kind"]
    assert {name: each["rows"] for name, each in slices.items()} == {
        "(none)": 1,
        "5": 1,
        "card refund": 3,
    }


def test_a_file_may_spell_the_header_of_a_slice_in_its_own_way(repo):
    body = 'slices = ["help_topic"]\ncluster = "doc"\n[criteria.number]'
    write_suite(repo, "Response,Help Topic,DOC\n1,Billing,a\n0,billing ,b\n", body, "rows.csv")
    assert score(repo)["criteria"]["number"]["slices"]["help_topic"]["Billing"]["rows"] == 2
