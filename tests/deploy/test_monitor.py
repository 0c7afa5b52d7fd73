"""`monitor` reads back what a rule has graded, and never passes on no evidence."""

import json
from dataclasses import replace
from datetime import datetime, timedelta

import pytest

from support.monitoring import HOUR, RESPONSES, RULE, SUITE
from support.repository import nested


@pytest.fixture(autouse=True)
def scripted(emulator):
    """Each response is a run, and a script saves starting a worker for each."""
    emulator.faults.scores["polite"] = lambda inputs: 1


def monitor(live, *arguments, status=1):
    return live.repo.run("monitor", SUITE, "--out", "out", "--json", *arguments, status=status).json


def problems(live, *arguments):
    return " ".join(monitor(live, *arguments)["problems"])


@pytest.mark.parametrize("source", ["", RESPONSES])
def test_a_failure_in_production_becomes_a_regression_test(live, emulator, ask, source):
    emulator.faults.scores.clear()
    live.suite(source)
    live.deploy()
    ask("please", version="1")
    ask("refund", version="2")
    emulator.advance(HOUR)

    summary = monitor(live, "--junit", "junit.xml", "--html", "page.html", "--markdown", "page.md")

    slices = summary["criteria"]["polite"]["slices"]["agent_version"]
    assert {version: each["pass_rate"] for version, each in slices.items()} == {"1": 1, "2": 0}
    assert (summary["rows"], summary["problems"], summary["warnings"]) == (2, [], [])
    assert "<failure" in (live.repo.root / "junit.xml").read_text()
    lines = (live.repo.root / "out/rows.jsonl").read_text().splitlines()
    (refund,) = [row for row in map(json.loads, lines) if row["query"] == "refund"]
    assert (refund["response"], refund["tool_calls"][0]["arguments"]) == ("Done.", {"n": 5})

    code = "def grade(sample, item):\n    return float(not item['tool_calls'])\n"
    live.repo.evaluator("frugal", code, nested(["tool_calls"], tool_calls="array"))
    live.repo.write(
        "stored.toml", 'dataset = "out/rows.jsonl"\n[criteria.polite]\n[criteria.frugal]\n'
    )
    for command in (("stored.toml",), (SUITE, "--answers", "out")):
        again = live.repo.run("score", *command, "--json", status=1).json
        assert {each["pass_rate"] for each in again["criteria"].values()} == {0.5}


def test_rows_are_read_across_a_change_of_pin(live, emulator, ask):
    emulator.faults.scores.clear()
    live.suite(RESPONSES)
    live.deploy()
    ask("please")
    live.publish("thanks")
    behind = monitor(live, status=0)
    assert (behind["criteria"]["polite"]["version"], behind["criteria"]["polite"]["digest"]) == (
        "1",
        None,
    )
    assert "is behind" in behind["warnings"][-1]

    live.deploy()
    ask("please")
    summary = monitor(live)
    assert (summary["rows"], summary["criteria"]["polite"]["pass_rate"]) == (2, 0.5)
    (warning,) = summary["warnings"]
    assert {"version 1 on 1 row", "version 2 on 1 row"} == set(
        warning.partition("by ")[2].split(", and ")
    )


def test_rows_from_before_a_criterion_count_for_the_others_alone(live, emulator, ask):
    live.suite(RESPONSES)
    live.deploy()
    ask("a")
    live.publish(name="added")
    emulator.faults.scores["added"] = lambda inputs: 1
    both = "[criteria.polite]\n[criteria.added]\n[composites.all]\nweights = { polite = 0.5, added = 0.5 }"
    live.suite(RESPONSES, both)
    live.deploy()
    assert monitor(live)["criteria"]["added"]["mean"] is None

    ask("b")
    criteria = monitor(live, status=0)["criteria"]
    assert (
        criteria["polite"]["passed"],
        criteria["added"]["passed"],
        criteria["added"]["skipped"],
    ) == (2, 1, 1)

    emulator.faults.scores["added"] = lambda inputs: None
    ask("one that the evaluator itself skips")
    assert [gate["rule"] for gate in monitor(live)["gates"] if not gate["passed"]] == [
        "max_skipped"
    ] * 2


def test_new_traffic_does_not_break_a_trend(live, ask):
    live.suite(RESPONSES)
    live.deploy()
    for day in ("monday", "tuesday"):
        ask(day)
        live.repo.run("monitor", SUITE, "--out", day)
    (trend,) = live.repo.run("runs", "--json").json["trends"]
    assert [each["is_new_measure"] for each in trend["points"]] == [False, False]


def test_scores_on_another_scale_are_not_mixed_in(live, emulator, ask):
    live.suite(RESPONSES)
    live.deploy()
    ask("a")
    metric = 'type = "continuous", min_value = 0.25, max_value = 1'
    acknowledged = 'acknowledge = "metric-range:result:0.25-to-1"'
    live.publish(settings=f"{acknowledged}\nmetrics.result = {{ {metric} }}\n")
    live.deploy()
    assert monitor(live)["criteria"]["polite"]["skipped"] == 1


def test_only_the_rules_own_runs_in_the_window_count(live, emulator, project, ask):
    live.deploy()
    ask("early")
    emulator.advance(5 * HOUR)
    ask("late")
    emulator.advance(HOUR)
    source = {"type": "azure_ai_traces", "agent_name": "support", "lookback_hours": 24}
    project.evals.create_run(project.rules.get(RULE).eval_id, {"data_source": source})

    # The intervals with no traffic gave failed runs, which are no fault.
    assert monitor(live, "--since", "90m", status=0)["rows"] == 1
    summary = monitor(live, status=0)
    assert (summary["rows"], summary["warnings"]) == (2, [])


@pytest.mark.parametrize("settings", ["", RESPONSES, 'cron = "0 * * * *"'])
def test_good_rows_do_not_pass_once_the_traffic_has_stopped(live, emulator, ask, settings):
    live.suite(settings)
    live.deploy()
    ask("a")
    emulator.advance(2 * HOUR)
    monitor(live, status=0)
    emulator.advance(2 * HOUR)
    assert "has graded nothing since" in problems(live)

    live.suite(f'{settings}\nmax_silence = "5h"')
    assert monitor(live, status=0)["warnings"] == []
    live.suite(f'{settings}\nmax_silence = "long"')
    assert "`long` is no length of time" in live.refusal("monitor", SUITE)


@pytest.mark.parametrize("source", ["", RESPONSES])
def test_another_agents_rows_do_not_count(live, emulator, ask, source):
    file = live.suite(source)
    live.deploy()
    ask("a")
    emulator.advance(HOUR)
    emulator.agents["sales"] = emulator.agents["support"]
    live.repo.write(file, (live.repo.root / SUITE).read_text().replace("support", "sales"))
    assert "graded no row" in problems(live)
    live.deploy()
    assert "graded no row" in problems(live)


def test_another_repositorys_rule_does_not_pass(live, ask):
    live.suite(RESPONSES)
    live.repo.git("init")
    live.repo.git("config", "remote.origin.url", "https://example.invalid/theirs.git")
    live.deploy()
    ask("a")
    live.repo.git("config", "remote.origin.url", "https://example.invalid/ours.git")
    assert "it belongs to the repository" in problems(live)


def test_earlier_rows_do_not_widen_a_new_criterions_share_of_errors(live, emulator, ask):
    live.suite(RESPONSES)
    live.deploy()
    for _ in range(4):
        ask("a")
    live.publish(name="added")
    gate = 'gate = { min_mean = 0, max_errors = "25%" }'
    live.suite(RESPONSES, f"[criteria.polite]\n[criteria.added]\n{gate}")
    live.deploy()
    emulator.faults.scores["added"] = lambda inputs: 1
    ask("b")
    ask("lost")

    def lose(item):
        is_lost = item["datasource_item"]["query"] == "lost"
        kept = [each for each in item["results"] if not (is_lost and each["name"] == "added")]
        return item | {"results": kept}

    emulator.faults.edit_item = lose
    assert [each["rule"] for each in monitor(live)["gates"] if not each["passed"]] == ["max_errors"]


@pytest.mark.parametrize("settings", ['max_silence = "3d"', f'{RESPONSES}\nmax_silence = "3d"'])
def test_a_quiet_day_that_the_suite_allows_gets_the_last_day_with_rows(
    live, emulator, ask, settings
):
    live.suite(settings)
    live.deploy()
    for question, hours in (("earlier", 30), ("morning", 8), ("evening", 1)):
        ask(question)
        emulator.advance(hours * HOUR)
    assert monitor(live, status=0)["rows"] == 2

    emulator.advance(48 * HOUR)
    summary = monitor(live, status=0)
    assert (summary["rows"], "the last 24h have no row" in summary["warnings"][0]) == (2, True)
    assert "graded no row in the last 24h" in problems(live, "--since", "24h")
    emulator.advance(30 * HOUR)
    assert "has graded nothing since" in problems(live)


@pytest.mark.parametrize(("every", "days", "rows"), [("7d", 10, 1), ("7d", 17, 0), ("1d", 2.5, 0)])
def test_a_rule_is_held_to_the_last_time_that_it_was_due(live, emulator, ask, every, days, rows):
    live.suite(f'every = "{every}"')
    live.deploy()
    ask("a")
    emulator.advance(days * 24 * HOUR)
    assert monitor(live, status=1 - rows)["rows"] == rows


def test_a_trace_with_a_question_and_no_answer_is_a_failed_call(live, emulator, ask):
    def without_answer(item):
        return item | {"datasource_item": item["datasource_item"] | {"response": None}}

    live.deploy()
    ask("a")
    emulator.advance(HOUR)
    emulator.faults.edit_item = without_answer
    assert monitor(live)["criteria"]["polite"]["errored"] == 1
    assert "the call failed" in (live.repo.root / "out/results.jsonl").read_text()


def test_an_enabled_rule_that_graded_nothing_does_not_pass(live, emulator, ask):
    assert "has no rule" in live.refusal("monitor", SUITE)
    live.deploy()
    emulator.advance(HOUR)
    assert "graded no row in the last 24h" in problems(live)
    assert "Application Insights" in live.repo.run("report", "out", status=1).stdout


def test_one_failed_run_fails_a_window_of_good_rows(live, emulator, ask):
    live.deploy()
    ask("a")
    emulator.advance(HOUR)
    monitor(live, status=0)

    emulator.faults.reads_traces = False
    emulator.advance(2 * HOUR)
    found = problems(live)
    assert found.startswith("2 runs of the rule failed")
    assert "Reader on Application Insights" in found


def test_responses_that_the_rule_cannot_read_point_to_traces(live, ask):
    live.suite(RESPONSES)
    live.deploy()
    for _ in range(2):
        ask("a", own=True)
    (problem, *_) = monitor(live)["problems"][::-1]
    assert problem.startswith("2 runs of the rule failed")
    assert 'use `source = "traces"`' in problem


def test_a_rule_that_stopped_does_not_pass_on_its_earlier_rows(live, emulator, project, ask):
    live.suite(RESPONSES)
    live.deploy()
    ask("a")
    emulator.faults.rule_error = "The identity lacks a role"
    ask("b")
    found = problems(live)
    assert "it switched itself off: The identity lacks a role" in found
    assert "Foundry User" in found

    live.deploy()
    project.rules.put(replace(project.rules.get(RULE), sample=0.001))
    assert "is edited (sample: 0.001% -> 100%)" in problems(live)
    live.deploy("--remove", SUITE)
    assert "has been removed" in problems(live)


def test_runs_that_do_not_end_or_lack_rows_do_not_pass(live, emulator, ask):
    live.suite(RESPONSES)
    live.deploy()
    ask("a")
    monitor(live, status=0)
    emulator.faults.hold_runs = True
    ask("b")
    assert "did not end" in problems(live, "--timeout", "0")

    emulator.faults.hold_runs = False
    emulator.faults.edit_item = lambda item: (
        item if item["datasource_item"]["query"] == "a" else None
    )
    assert "too few of the run's rows" in problems(live)


def test_a_trace_that_two_runs_graded_counts_once(live, emulator, ask):
    live.deploy()
    for _ in range(3):
        ask("a")
        emulator.advance(HOUR)
    answers = iter(["same", "same", "another span"])

    def in_one_trace(item):
        row = item["datasource_item"] | {"trace_id": "one", "response": next(answers)}
        return item | {"datasource_item": row}

    emulator.faults.edit_item = in_one_trace
    monitor(live, status=0)
    lines = (live.repo.root / "out/results.jsonl").read_text().splitlines()
    assert [json.loads(line)["id"] for line in lines] == ["one", "one#2"]


@pytest.mark.parametrize("top", ["", 'slices = ["query"]'])
def test_the_window_is_stated_and_a_newest_version_that_fails_alone(live, emulator, ask, top):
    emulator.faults.scores.clear()
    live.suite(RESPONSES, "[criteria.polite]\ngate = { min_pass_rate = 0.6 }", top)
    live.deploy()
    for text, version in [("please", "9"), ("refund", "10"), ("please", "9")]:
        ask(text, version=version)
    summary = monitor(live, "--since", "2h", status=0)
    since, until = (datetime.fromisoformat(summary["dataset"][key]) for key in ("since", "until"))
    assert until - since == timedelta(hours=2)
    for shown_as in ("text", "markdown"):
        shown = " ".join(live.repo.run("report", "out", "--format", shown_as).stdout.split())
        assert f"{since:%Y-%m-%d %H:%M} to {until:%Y-%m-%d %H:%M} UTC" in shown
        assert "newest version, `10`, fails `min_pass_rate = 0.6` on `polite` with 0.000" in shown
    ask("please", version="11")
    assert "newest_failures" not in monitor(live, status=0)
