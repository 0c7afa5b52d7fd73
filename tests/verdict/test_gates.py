"""From scores to a verdict, and the run folder that holds both."""

import json

import pytest

from evalreg import Summary, Workspace
from evalreg.kinds.scale import Scale
from evalreg.suite.gate_rules import parse_gate, rule_problems
from evalreg.verdict.conclusion import conclude
from evalreg.verdict.scores import Scores
from support.stored import contents
from support.suites import answers, refusal, saved, score, write_suite


@pytest.mark.parametrize(
    ("scores", "gate", "passed"),
    [
        ([1, 0.5], None, True),
        ([1, 0.49], None, False),
        ([1, 0], "{}", False),
        ([0, 0], "false", True),
        ([1, "crash"], "false", False),
        ([0.8] * 10, "{ min_mean = 0.8 }", True),
        ([0.1, 0.7], "{ min_mean = 0.4 }", True),
        ([0.8, 0.79], "{ min_mean = 0.8 }", False),
        ([0.1, 0.2], "{ max_mean = 0.15 }", True),
        ([0.1, 0.3], "{ max_mean = 0.15 }", False),
        ([1, 0.2], "{ min_score = 0.2, max_score = 1 }", True),
        ([1, 0.1], "{ min_score = 0.2 }", False),
        ([1, 0.1], "{ max_score = 0.9 }", False),
        ([1, 1, 1, 0], "{ min_pass_rate = 0.75 }", True),
        ([1, 1, 0, 0], "{ min_pass_rate = 0.75 }", False),
        ([1, "crash"], "{ min_mean = 0.9 }", False),
        ([1, "crash"], "{ min_mean = 0.9, max_errors = 1 }", False),
        ([1, "crash"], "{ min_mean = 0.5, max_errors = 1 }", True),
        ([0, "crash"], "{ max_mean = 0.4, max_errors = 1 }", False),
        ([1, "crash"], "{ min_score = 1, max_failures = 0, max_errors = 1 }", True),
        ([1, "crash"], "{ min_pass_rate = 0.9, max_errors = 1 }", False),
        ([1, "crash"], "{ max_errors = 1 }", True),
        ([0, "crash"], "{ max_errors = 1 }", False),
        (["crash"], "{ max_errors = 1 }", False),
        (["crash"], "{ min_mean = 0.1, max_errors = 1 }", False),
        ([1, 1], "{ max_regression = 0.1 }", False),
    ],
)
def test_a_gate_holds_exactly_when_its_rules_do(repo, scores, gate, passed):
    write_suite(repo, answers(*scores), "[criteria.number]\n" + (f"gate = {gate}" if gate else ""))
    assert score(repo, "--workers", 1)["passed"] is passed


def test_the_summary_and_results_have_the_documented_shape(repo):
    rows = answers(1, 0.5, 0.25, "crash")
    rows[0]["id"] = 7
    write_suite(repo, rows, "[criteria.number]\ngate = { min_mean = 0.8 }")
    summary = score(repo, status=1)
    assert summary == json.loads((repo.root / "out/summary.json").read_text())
    assert (summary["summary_version"], summary["rows"]) == (1, 4)
    figures = {
        "mean": 1.75 / 4,
        "observed_mean": 1.75 / 3,
        "pass_rate": 0.5,
        "passed": 2,
        "failed": 1,
        "errored": 1,
        "version": None,
    }
    assert summary["criteria"]["number"].items() >= figures.items()
    keys = ("name", "rule", "limit", "value", "passed", "rows")
    assert [[gate[key] for key in keys] for gate in summary["gates"]] == [
        ["number", "min_mean", 0.8, 1.75 / 4, False, [4, 3, 2]],
        ["number", "max_errors", 0, 1, False, [4]],
    ]
    first, *_, last = saved(repo)
    assert first == {
        "row": 1,
        "id": "7",
        "results": {"number": {"score": 1, "passed": True, "reason": None, "error": None}},
    }
    assert (last["row"], last["results"]["number"]["score"]) == (4, None)


def test_a_rows_id_follows_its_inputs_and_not_its_answer_or_position(repo):
    def ids(rows):
        write_suite(repo, rows)
        score(repo)
        return [record["id"] for record in saved(repo)]

    first = ids([{"query": "a", "response": "1"}, {"query": "b", "response": "1"}])
    assert ids([{"response": "0", "query": "b"}, {"query": "a", "response": "0"}]) == first[::-1]
    assert len(set(first)) == len(set(ids([{"response": "1"}] * 2))) == 2
    said = [
        [{"role": "user", "content": "q"}, {"role": "assistant", "content": each}] for each in "01"
    ]
    assert len(set(ids([{"messages": messages} for messages in said]))) == 1


COMPOSITE = """
    [criteria.number]
    gate = false
    [criteria.stars]
    threshold = 3
    gate = false
    [composites.overall]
    weights = { number = 0.25, stars = 0.75 }
    threshold = 0.7
"""


@pytest.fixture
def composite(repo):
    write_suite(repo, None)
    code = "def grade(sample, item):\n    return int(item['query'])\n"
    repo.evaluator(
        "stars", code, settings='[metrics.stars]\ntype = "ordinal"\nmin_value = 1\nmax_value = 5'
    )
    rows = [{"query": stars, "response": number} for stars, number in ("11", "50", "31", "x1")]
    write_suite(repo, rows, COMPOSITE)
    return repo


def test_a_composite_scales_each_part_and_inherits_its_errors(composite):
    summary = score(composite, status=1)
    overall = [record["composites"]["overall"] for record in saved(composite)]
    assert [(each["score"], each["passed"]) for each in overall] == [
        (0.25, False),
        (0.75, True),
        (0.625, False),
        (None, None),
    ]
    assert "`stars` has an error" in overall[3]["error"]
    assert summary["composites"]["overall"]["pass_rate"] == 0.25


def test_only_and_limit_narrow_the_run(composite):
    summary = score(composite, "--only", "number", "--limit", 2)
    assert (summary["rows"], list(summary["criteria"]), summary["composites"]) == (
        2,
        ["number"],
        {},
    )
    assert "did you mean `stars`?" in refusal(composite, "score", "--only", "star")


def test_a_refused_run_leaves_the_earlier_one_whole(repo):
    write_suite(repo, answers(1))
    score(repo)
    before = contents(repo.root / "out")
    write_suite(repo, [{"response": 1}])
    refusal(repo, "score", "--out", "out")
    assert not list((repo.root / "out").iterdir())
    assert {
        path.name: path.read_bytes() for path in repo.root.glob(".evalreg/replaced/*/*")
    } == before


def test_a_run_never_overwrites_the_users_files_or_its_own_baseline(repo):
    write_suite(repo, answers(1))
    assert "would overwrite" in refusal(repo, "score", "--out", ".")
    score(repo)
    assert "its own baseline" in refusal(repo, "score", "--out", "out", "--baseline", "out")
    assert score(repo, "--dataset", "out/rows.jsonl")["rows"] == 1


def test_max_regression_is_applied_against_a_baseline(repo):
    write_suite(repo, answers(1, 1), "[criteria.number]\ngate = { max_regression = 0.1 }")
    repo.run("score", "suite.toml", "--out", "old", status=1)
    repo.write("rows.jsonl", answers(1, 0.8))
    assert score(repo, "--baseline", "old")["passed"]
    repo.write("rows.jsonl", answers(1, 0.7))
    assert not score(repo, "--baseline", "old")["passed"]


def test_the_api_finds_a_suite_from_the_root_and_prints_nothing(repo, monkeypatch, capfd):
    write_suite(repo, answers(1))
    monkeypatch.chdir(repo.root.parent)
    summary = Workspace.open(repo.root).score("suite.toml")
    assert (summary.passed, summary.criteria["number"].mean) == (True, 1)
    assert (summary.folder / "results.jsonl").exists()
    assert capfd.readouterr() == ("", "")


def test_a_summary_with_nothing_measured_cannot_pass():
    assert conclude(Summary("empty", None, 3), Scores({}, 1), None).passed is False


def test_a_ceiling_suits_a_metric_where_lower_is_better():
    severity = Scale("violence", 0, 7, higher_is_better=False, threshold=3)
    assert not list(rule_problems(parse_gate({"max_mean": 1, "max_score": 3}), severity))


@pytest.mark.parametrize(
    ("scores", "passed"), [([1, "crash"], True), ([0, 1], False), (["crash", "crash", 1], False)]
)
@pytest.mark.parametrize("table", ["gate", "slice_gate"])
def test_a_slice_gate_with_only_an_allowance_means_what_such_a_gate_means(
    repo, table, scores, passed
):
    rows = [row | {"kind": "a"} for row in answers(*scores)]
    write_suite(repo, rows, f'slices = ["kind"]\n[criteria.number]\n{table} = {{ max_errors = 1 }}')
    assert score(repo)["passed"] is passed


def test_a_report_says_that_errors_decided_a_gate(repo):
    write_suite(
        repo,
        answers(1, 1, 1, "crash"),
        "[criteria.number]\ngate = { min_mean = 0.9, max_errors = 1 }",
    )
    text = " ".join(repo.run("score", "suite.toml", status=1).stdout.split())
    assert "0.750 (observed 1.000)" in text
    assert "errors decided `min_mean` on `number`" in text


@pytest.mark.parametrize(("trials", "status"), [(2, 1), (3, 0), (4, 0)])
def test_fewer_trials_than_the_suites_are_partial_and_fail_min_pass_all(repo, trials, status):
    write_suite(repo, answers(1), "trials = 3\n[criteria.number]\ngate = { min_pass_all = 1 }")
    summary = score(repo, "--trials", trials, status=status)
    assert summary.get("partial", {}).get("trials") == (3 if status else None)
    repo.run("accept", "out", status=2 * status)


def test_traffic_cannot_be_held_to_a_baseline(repo):
    write_suite(repo, answers(1))
    repo.write(
        "suite.toml",
        '[monitor]\nagent = "bot"\n[criteria.number]\nslice_gate = { max_regression = 0 }',
    )
    assert "suite.toml:4: E560 `max_regression` compares the same rows" in refusal(repo)
