"""Trials, slices, clusters, skipped rows and usage, from a suite to its figures and reports."""

import json
import re
from xml.etree import ElementTree

import pytest

from evalreg.store.figures import Usage
from evalreg.verdict.costs import Costs
from support.judge import TOKENS, ScriptedJudge
from support.repository import flat, nested
from support.suites import NUMBER, answers, refusal, run, saved, score, write_suite

FORMATS = ("text", "markdown", "junit")
#: Answers each row with the next of the scores in its question.
REPLAY = """
import collections, json

asked = collections.Counter()

def respond(messages):
    question = messages[-1]["content"]
    scores = json.loads(question)[1]
    asked[question] += 1
    return {"output_text": str(scores[(asked[question] - 1) % len(scores)]), "tokens": 10}
"""


def replay(repo, rows, gate="false", target=""):
    repo.write("agent.py", REPLAY)
    questions = [{"id": n, "query": json.dumps([n, scores])} for n, scores in enumerate(rows)]
    body = (
        f"trials = {len(rows[0])}\n[criteria.number]\ngate = {gate}\n"
        f'[target]\ncallable = "agent.py:respond"\nconcurrency = 1\n{target}'
    )
    write_suite(repo, questions, body)


def shown(repo, shown_as="text", *arguments):
    return repo.run(
        "report", "out", "--details", "--format", shown_as, *arguments, status=None
    ).stdout


def failed(summary):
    return [(g["rule"], *g.get("slice", ())) for g in summary["gates"] if not g["passed"]]


def test_tau_bench_gives_its_published_figures(repo, shared):
    lines = (shared / "labels/taubench_airline_gpt4o.jsonl").read_text().splitlines()
    replay(repo, [json.loads(line)["trials"] for line in lines])
    summary = score(repo)
    figures = summary["criteria"]["number"]
    assert [round(each, 3) for each in figures["pass_all"]] == [0.42, 0.273, 0.22, 0.2]
    assert (summary["rows"], round(figures["standard_error"], 3)) == (50, 0.052)


@pytest.mark.parametrize("command", [score, run])
def test_the_row_stays_the_unit_of_trials(repo, emulator, command):
    rows = [[1, 1, 1], [1, 0, 1], [0, 0, 0], [1, "crash", 1]]
    replay(repo, rows, '{ min_pass_all = 0.5, min_pass_any = 0.75, max_errors = "25%" }')
    summary = command(repo)
    figures = summary["criteria"]["number"]
    assert [(each["row"], each["trial"]) for each in saved(repo)][2:4] == [(1, 3), (2, 1)]
    assert (summary["rows"], len(saved(repo))) == (4, 12)
    assert [figures[key] for key in ("passed", "failed", "errored", "flaky")] == [1, 2, 1, 1]
    assert figures["mean"] == pytest.approx((1 + 2 / 3 + 0 + 2 / 3) / 4)
    assert figures["observed_mean"] == pytest.approx((1 + 2 / 3 + 0 + 1) / 4)
    assert figures["pass_all"] == pytest.approx([7 / 12, 5 / 12, 1 / 4])
    assert figures["pass_any"] == pytest.approx([7 / 12, 3 / 4, 3 / 4])
    assert figures["flaky_rows"] == [{"row": 2, "id": "1", "passed": 2, "failed": 1}]
    assert failed(summary) == [("min_pass_all",)]
    assert re.search(r"2  1 +number +2 of 3", shown(repo))


@pytest.mark.parametrize(("share", "status"), [("2%", 0), ("1.9%", 1)])
def test_a_share_of_the_rows_is_rounded_down(repo, share, status):
    gate = f'[criteria.number]\ngate = {{ max_errors = "{share}", max_failures = "{share}" }}'
    write_suite(repo, answers("crash", 0, *[1] * 48), gate)
    assert len(failed(score(repo, status=status))) == 2 * status
    assert f'max_errors = "{share}"' in shown(repo)


@pytest.mark.parametrize("limit", ['"101%"', '"2"', '"-1%"', "0.5"])
def test_a_share_must_be_one(repo, limit):
    write_suite(repo, answers(1), f"[criteria.number]\ngate = {{ max_errors = {limit} }}")
    assert "E006" in refusal(repo)


def by_category(**scores):
    return [
        {"query": f"{name}{n}", "response": str(each), "category": name}
        for name, own in scores.items()
        for n, each in enumerate(own)
    ]


def test_one_slice_fails_a_gate_that_the_whole_would_pass(repo):
    body = """
        slices = ["category"]
        [criteria.number]
        slice_gate = { min_pass_rate = 0.7 }
        [composites.overall]
        weights = { number = 1 }
        gate = { min_pass_rate = 0.8 }
        slice_gate = { min_mean = 0.5 }
    """
    rows = [*by_category(faq=[1] * 18 + [0], refund=[0]), {"query": "x", "response": "1"}]
    write_suite(repo, rows, body)
    summary = score(repo)
    slices = summary["criteria"]["number"]["slices"]["category"]
    rates = {value: (each["rows"], each["pass_rate"]) for value, each in slices.items()}
    assert rates == {"(none)": (1, 1), "faq": (19, 18 / 19), "refund": (1, 0)}
    assert failed(summary) == [
        (rule, "category", "refund") for rule in ("min_pass_rate", "min_mean")
    ]
    assert all("number in category=refund" in shown(repo, each) for each in FORMATS)
    failure = ElementTree.fromstring(shown(repo, "junit")).find(".//failure").text
    assert re.findall(r"row (\d+)", failure) == ["20"]


def test_a_slice_can_be_held_to_its_baseline(repo):
    body = 'slices = ["category"]\n[criteria.number]\nslice_gate = { max_regression = 0.1 }'
    write_suite(repo, by_category(faq=[0, 1, 1], refund=[1]), body)
    repo.run("score", "suite.toml", "--out", "old", status=1)
    write_suite(repo, by_category(faq=[1, 1, 1], refund=[0]), body)
    assert failed(score(repo, "--baseline", "old")) == [("max_regression", "category", "refund")]


def test_any_saved_run_can_be_sliced_as_its_suite_would_have(repo):
    rows = by_category(faq=[1, 0, "crash"], refund=[0.25])
    write_suite(repo, rows, 'slices = ["category"]\n[criteria.number]')
    expected = score(repo, "--trials", "2")["criteria"]
    write_suite(repo, rows)
    score(repo, "--trials", "2")
    assert json.loads(shown(repo, "json", "--by", "category"))["criteria"] == expected
    assert "category=refund" in shown(repo, "text", "--by", "category")
    assert (
        "did you mean `category`" in repo.run("report", "out", "--by", "categry", status=2).stderr
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('slices = ["query"]', "`query` has more than 200 values"),
        ('slices = ["topic"]', "the rows have no column `topic`"),
        ('cluster = "topic"', "the rows have no column `topic`"),
        ("", "a `slice_gate` needs slices"),
    ],
)
def test_slices_that_do_not_fit_are_refused_before_any_call(repo, keys, message):
    repo.write("agent.py", "def respond(messages):\n    open('called', 'w')\n    return '1'")
    gate = "" if keys else "slice_gate = { min_mean = 1 }"
    body = f'{keys}\n[target]\ncallable = "agent.py:respond"\n[criteria.number]\n{gate}'
    write_suite(repo, [{"query": str(n)} for n in range(201)], body)
    assert f"E531 {message}" in refusal(repo)
    assert not (repo.root / "called").exists()


def conversation(scores):
    turns = [[("user", f"q{n}"), ("assistant", str(each))] for n, each in enumerate(scores)]
    return [{"role": role, "content": text} for turn in turns for role, text in turn]


@pytest.mark.parametrize("related_by", ["id", "cluster", "conversation"])
def test_copies_of_a_row_make_no_interval_narrower(repo, related_by):
    def measure(copies):
        for name, scores in {"old": [0.5] * 5, "out": [0.4, 0.5, 0.6, 0.6, 0.8]}.items():
            key = {"id": "id", "cluster": "topic"}.get(related_by)
            rows = [
                {key: n, "query": f"{n} {copy}", "response": str(each)}
                for copy in range(copies)
                for n, each in enumerate(scores)
            ]
            keys = 'cluster = "topic"' if related_by == "cluster" else ""
            if related_by == "conversation":
                keys = 'turns = "each"'
                rows = [
                    {"n": n, "messages": conversation([s] * copies)} for n, s in enumerate(scores)
                ]
            write_suite(repo, rows, f"{keys}\n[criteria.number]\ngate = false")
            repo.run("score", "suite.toml", "--out", name)
        summary = json.loads(shown(repo, "json", "--baseline", "old"))
        figures, change = summary["criteria"]["number"], summary["comparison"]["changes"]["number"]
        return [*figures["mean_interval"], *figures["pass_rate_interval"], *change["interval"]]

    once = measure(1)
    assert once[-2:] == pytest.approx([-0.104, 0.264], abs=1e-3)
    assert measure(10) == pytest.approx(once)


def test_no_flip_is_no_proof_of_no_change(repo):
    write_suite(repo, answers(*[1] * 20), "[criteria.number]\ngate = { max_regression = 0.05 }")
    repo.run("score", "suite.toml", "--out", "old", status=1)
    change = score(repo, "--baseline", "old", status=0)["comparison"]["changes"]["number"]
    assert change["interval"] == pytest.approx([-0.126, 0.126], abs=1e-3)


@pytest.mark.parametrize(("passes", "is_noise"), [(17, True), (15, True), (6, False)])
def test_noise_is_told_and_excuses_nothing(repo, passes, is_noise):
    gate = "[criteria.number]\ngate = { min_pass_rate = 0.8 }"
    write_suite(repo, answers(*[1] * passes, *[0] * (20 - passes)), gate)
    score(repo, status=int(passes < 16))
    assert all(("within the noise" in shown(repo, each)) == is_noise for each in FORMATS)


def test_skipped_rows_are_counted_apart_and_never_graded_again(repo, emulator):
    def suite(gate):
        composite = f"[composites.overall]\nweights = {{ number = 1 }}\ngate = {gate}"
        write_suite(repo, answers(1, 1, 0.25), f"[criteria.number]\ngate = {gate}\n{composite}")

    repo.evaluator("number", NUMBER, flat(response="string"))
    emulator.faults.scores["number"] = lambda row: None if row["response"] == "0.25" else 1
    suite("false")
    summary = run(repo, status=1)
    for figures in (summary["criteria"]["number"], summary["composites"]["overall"]):
        found = [figures[key] for key in ("mean", "pass_rate", "errored", "skipped")]
        assert found == [1, 1, 0, 1]
    assert (failed(summary), summary["retries"]) == ([("max_skipped",)] * 2, {})
    suite(re.search("set `gate = (.*)`", shown(repo))[1])
    run(repo, status=0)
    emulator.faults.scores["number"] = lambda row: None
    suite('{ max_skipped = "100%", max_errors = 1, min_pass_rate = 0 }')
    run(repo, status=1)


def test_a_criterion_that_scored_no_row_never_passes(repo):
    gate = "[criteria.number]\ngate = { min_pass_rate = 0, max_errors = 5 }"
    write_suite(repo, answers("crash", "crash"), gate)
    assert score(repo, status=1)["problems"] == ["`number` scored no row"]


def test_the_targets_calls_are_summed_and_gated(repo):
    replay(repo, [[1, 1], [1, 1]], target="gate = { max_p95_seconds = 600, max_mean_tokens = 9 }")
    summary = score(repo)
    assert summary["usage"]["target"].items() >= {"calls": 4, "tokens": 40}.items()
    assert all(each["tokens"] == 10 and each["seconds"] >= 0 for each in saved(repo))
    assert failed(summary) == [("max_mean_tokens",)]
    assert all(re.search("Target: 4 calls,.* 40 tokens", shown(repo, each)) for each in FORMATS)


def test_a_figure_that_some_call_did_not_give_fails_its_gate(repo):
    replay(repo, [[1], [0]], target="gate = { max_mean_tokens = 99 }")
    repo.write("agent.py", REPLAY.replace('"tokens": 10', '"tokens": scores[0] or None'))
    assert failed(score(repo)) == [("max_mean_tokens",)]
    assert "not measured" in shown(repo)


@pytest.mark.parametrize(("hanging", "is_red"), [(1, False), (2, True)])
def test_calls_that_hang_count_as_the_slowest(repo, hanging, is_red):
    repo.write(
        "agent.py",
        "import asyncio\nasync def respond(messages, row):\n"
        f"    await asyncio.sleep(60 if row['id'] < {hanging} else 0)\n    return '1'\n",
    )
    body = (
        '[criteria.number]\ngate = { max_errors = "20%" }\n[target]\n'
        'callable = "agent.py:respond"\ntimeout = 1\ngate = { max_p95_seconds = 600 }'
    )
    write_suite(repo, [{"id": n, "query": "q"} for n in range(20)], body)
    assert failed(score(repo)) == [("max_p95_seconds",)] * is_red
    assert ("2 of 20 questions got no answer" in shown(repo)) == is_red


def test_the_judges_calls_are_summed_unless_they_come_from_the_cache(repo, monkeypatch):
    repo.run("new", "tone", "--type", "prompt")
    write_suite(repo, answers("a", "b"), "trials = 2\n[criteria.tone]\ngate = false")
    with ScriptedJudge(monkeypatch, answer=1):
        assert score(repo)["usage"]["judge"].items() >= {"calls": 4, "tokens": 4 * TOKENS}.items()
        assert "Judge: 4 calls" in shown(repo)
        assert score(repo)["usage"] == {}


def test_p95_is_the_time_within_which_that_share_of_the_calls_ended():
    meter = Costs()
    for seconds in range(40, 0, -1):
        meter.add(seconds, 3)
    assert meter.usage() == Usage(40, 820, 120, 38, 3)


@pytest.mark.parametrize("command", [score, run])
def test_a_partial_run_says_what_it_left_out(repo, emulator, command):
    for name in ("first", "second"):
        repo.evaluator(name, NUMBER, nested(response="string"))
    body = (
        "[criteria.first]\n[criteria.second]\n[composites.both]\nweights = {first=0.5, second=0.5}"
    )
    write_suite(repo, answers(1, 0, 0), body)
    assert "partial" not in command(repo, "--limit", "4", "--only", "first", "--only", "second")
    partial = command(repo, "--limit", "1", "--only", "first", status=0)["partial"]
    assert partial == {"limit": 1, "criteria": ["second"], "composites": ["both"], "trials": None}
    for each in FORMATS:
        text = " ".join(shown(repo, each).split())
        assert "only the first 1 row" in text
        assert "the criteria `second` and the composites `both`" in text


@pytest.mark.parametrize("command", [score, run])
def test_a_summary_records_its_origin(repo, emulator, command):
    replay(repo, [[1]])
    repo.git("init")
    repo.git("commit", "--allow-empty", "-m", "Start")
    summary = command(repo, "--label", "new prompt")
    origin = [summary[key] for key in ("commit", "target", "label", "suite_file")]
    assert origin == [repo.git("rev-parse", "HEAD"), "agent.py:respond", "new prompt", "suite.toml"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+\+00:00", summary["time"])


def test_keys_of_a_later_release_are_passed_over(repo):
    write_suite(repo, answers(1, 0))
    summary, before = score(repo), shown(repo, "junit")
    number = summary["criteria"]["number"]
    for holder in (summary, number, number["scale"], summary["gates"][0]):
        holder["later"] = {"a": 1}
    repo.write("out/summary.json", summary)
    records = saved(repo)
    for holder in (records[1], records[1]["results"]["number"]):
        holder["later"] = 1
    repo.write("out/results.jsonl", records)
    assert shown(repo, "junit") == before


def test_runs_with_other_trials_are_compared_by_their_row_means(repo):
    replay(repo, [[1, 0], [0, 1], [1, 0]])
    score(repo)
    repo.run("accept", "out")
    change = score(repo, "--trials", "1")["comparison"]["changes"]["number"]
    # A row that passed half of its trials counts as passing, so only the second row flips.
    assert [change[key] for key in ("before", "newly_failing", "newly_passing")] == [0.5, 1, 0]
    assert change["after"] == pytest.approx(2 / 3)


def test_a_slice_counts_failures_among_its_own_scored_rows(repo):
    kinds = {"good": [1, 1, 1, 1], "bad": [0, 0], "unscored": ["crash"]}
    rows = [{"kind": kind, "response": str(each)} for kind, own in kinds.items() for each in own]
    gates = 'gate = { min_mean = 0, max_errors = 1 }\nslice_gate = { max_failures = "50%" }'
    write_suite(repo, rows, f'slices = ["kind"]\n[criteria.number]\n{gates}')
    assert failed(score(repo)) == [("max_failures", "kind", each) for each in ("bad", "unscored")]


def test_allowing_skipped_rows_does_not_allow_failed_ones(repo):
    write_suite(repo, answers(1, 0), "[criteria.number]\ngate = { max_skipped = 1 }")
    assert failed(score(repo)) == [("min_pass_rate",)]
