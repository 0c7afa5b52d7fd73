"""`run --since` grades an agent's recent traces once."""

import json
from datetime import datetime

from support.monitoring import HOUR, RESPONSES, SUITE


def graded(live, *arguments, status=1):
    return live.repo.run("run", SUITE, "--out", "out", "--json", *arguments, status=status).json


def rows(live):
    return list(map(json.loads, (live.repo.root / "out/rows.jsonl").read_text().splitlines()))


def test_the_traces_of_the_window_become_rows_with_their_answers(live, emulator, project, ask):
    ask("too old")
    emulator.advance(3 * HOUR)
    ask("please", version="1")
    ask("refund", version="2")

    summary = graded(live, "--since", "2h")

    slices = summary["criteria"]["polite"]["slices"]["agent_version"]
    assert {version: each["pass_rate"] for version, each in slices.items()} == {"1": 1, "2": 0}
    since, until = (datetime.fromisoformat(summary["dataset"][end]) for end in ("since", "until"))
    assert (until - since).total_seconds() == 2 * HOUR
    assert abs(project.catalog.now() - until).total_seconds() < HOUR
    kind, refund = rows(live)
    assert (kind["query"], kind["response"], kind["tool_calls"]) == (
        "please",
        "You said please (1)",
        [],
    )
    assert (refund["tool_calls"][0]["name"], refund["agent_version"]) == ("refund", "2")
    assert project.rules.list() == []


def test_a_suite_for_responses_is_tried_on_traces_and_can_be_attached_to(live, ask):
    live.suite(RESPONSES)
    for _ in range(3):
        ask("please")
    assert graded(live, "--since", "1d", "--limit", "2", "--no-wait", status=0)["passed"] is None
    summary = live.repo.run("run", "--attach", "out", "--json").json
    assert (summary["passed"], summary["rows"]) == (True, 2)


def test_no_traces_never_pass_and_the_role_is_named(live):
    summary = graded(live, "--since", "24h")
    assert "No trace data found" in summary["problems"][0]
    assert "Reader on Application Insights" in summary["warnings"][0]


def test_a_score_given_without_seeing_the_answer_is_an_error(live, emulator, ask):
    code = "def grade(sample, item):\n    return float('secret' not in item['response'])\n"
    live.repo.evaluator("discreet", code)
    live.repo.run("publish")
    live.suite(criteria="[criteria.discreet]")
    ask("secret")
    for content, words in (("none", "no message content"), ("messages", "a list of messages")):
        emulator.faults.trace_content = content
        assert graded(live, "--since", "1h")["criteria"]["discreet"]["errored"] == 1
        assert words in (live.repo.root / "out/results.jsonl").read_text()
    assert (rows(live)[0]["query"], rows(live)[0]["response"]) == ("secret", "You said secret (1)")


def test_since_goes_with_traffic_and_only_with_that(live, project):
    live.repo.write("plain.toml", 'dataset = "rows.jsonl"\n[criteria.polite]\n')
    assert "`--since 24h`" in live.refusal("run", SUITE)
    assert "not for a dataset" in live.refusal("run", "plain.toml", "--since", "1h")
    assert "whole hours" in live.refusal("run", SUITE, "--since", "30m")
    assert "no length of time" in live.refusal("run", SUITE, "--since", "24")
    assert list(project.evals.list_evals()) == []
