"""One verdict on an agent's answers, whatever form and however many rows its traces have."""

import json
from dataclasses import replace

import pytest

from support.monitoring import HOUR, RESPONSES, RULE, SUITE
from support.repository import flat, nested

SHORT = "def grade(sample, item):\n    return float(len(item['response']) <= 10)\n"
FRUGAL = "def grade(sample, item):\n    return float(not item['tool_calls'])\n"
RUBRIC = '[[rubric.dimensions]]\nid = "frugal"\ndescription = "It pays nothing out."\n'
WORDS_SUFFICE = 'mapping = { response = "{{item.response}}" }'


def monitor(live, status):
    return live.repo.run("monitor", SUITE, "--out", "out", "--json", status=status).json


def rows(live):
    return list(map(json.loads, (live.repo.root / "out/rows.jsonl").read_text().splitlines()))


def own(live, code, schema=None, settings="bundle = 2", monitor="", criterion=""):
    live.repo.evaluator("own", code, schema, settings)
    live.repo.run("publish")
    live.suite(monitor, f"[criteria.own]\n{criterion}")


def test_a_ban_that_was_a_lone_file_grades_responses(live, ask):
    code = 'return all(call["name"] != "refund" for call in item["tool_calls"])'
    live.repo.write("ban.py", f"def grade(sample, item):\n    {code}\n")
    live.repo.run("new", "ban", "--like", "ban.py")
    live.repo.evaluator(
        "strict",
        f"def grade(sample, item):\n    {code}\n",
        flat(["tool_calls"], tool_calls="array"),
    )
    live.repo.run("publish")
    live.suite(RESPONSES, "[criteria.strict]")
    assert "does not list `tool_calls` as `required`" in live.refusal("deploy")
    live.suite(RESPONSES, "[criteria.ban]")
    live.deploy()
    ask("refund")
    ask("hello")
    monitor(live, 1)
    records = map(json.loads, (live.repo.root / "out/results.jsonl").read_text().splitlines())
    passed = {each["answer"][:5]: each["results"]["ban"]["passed"] for each in records}
    assert passed == {"Done.": False, "You s": True}


@pytest.mark.parametrize("source", ["text", "messages", "mixed", "steps", "responses"])
def test_code_gives_the_same_verdicts_from_every_form(live, emulator, ask, source):
    emulator.faults.trace_content = source if source in ("text", "messages") else "mixed"
    emulator.faults.trace_steps = source == "steps"
    live.repo.evaluator("frugal", FRUGAL, flat(tool_calls="array"), "bundle = 2")
    settings = RESPONSES if source == "responses" else ""
    own(live, SHORT, flat(response="string"), monitor=settings, criterion="[criteria.frugal]")
    live.deploy()
    ask("refund")
    ask("a long question")
    emulator.advance(HOUR)

    summary = monitor(live, 1)

    assert summary["problems"] == []
    records = (live.repo.root / "out/results.jsonl").read_text().splitlines()
    passed = {
        each["answer"][:5]: [each["results"][name]["passed"] for name in ("own", "frugal")]
        for each in map(json.loads, records)
    }
    assert (summary["rows"], passed) == (2, {"Done.": [True, False], "You s": [False, True]})
    assert list(summary["criteria"]["own"]["slices"]["agent_version"]) == ["1"]
    assert [row["tool_calls"][0]["name"] for row in rows(live) if row["tool_calls"]] == ["refund"]


def test_steps_are_gated_only_on_request(live, emulator, ask):
    emulator.faults.trace_steps = True
    own(live, SHORT)
    live.deploy()
    ask("refund")
    emulator.advance(HOUR)
    assert monitor(live, 0)["rows"] == 1

    live.suite('rows = "steps"', "[criteria.own]")
    assert monitor(live, 1)["rows"] == 2


def test_agents_that_no_id_names_are_each_gated(live, emulator, ask):
    def opaque(item):
        given = item["datasource_item"]
        return item | {"datasource_item": given | {"agent_id": f"id-{len(given['agent_id'])}"}}

    emulator.faults.trace_steps, emulator.faults.edit_item = True, opaque
    own(live, SHORT)
    live.deploy()
    ask("a long question")
    emulator.advance(HOUR)
    assert monitor(live, 1)["criteria"]["own"]["failed"] == 1


@pytest.mark.parametrize(
    ("reads", "schema", "settings", "criterion", "words"),
    [
        ("response", nested(response="string"), "", "", "set `bundle = 2`"),
        ("response", nested(response="array"), "", "", "a trace can give text"),
        ("query", nested(query="string"), "", "", "reads `query` as text"),
        ("said", flat(said="string"), "bundle = 2", 'mapping.said = "{{item.response}}"', "under those names"),
    ],
)  # fmt: skip
def test_code_that_could_get_the_other_form_is_not_deployed(
    live, project, reads, schema, settings, criterion, words
):
    own(live, SHORT.replace("response", reads), schema, settings, criterion=criterion)
    for command in (("deploy",), ("payload", SUITE)):
        assert words in live.refusal(*command).partition("E563")[2]
    assert project.rules.list() == []


def test_format_1_is_deployed_where_it_gets_what_it_reads(live):
    own(live, SHORT, settings="", monitor=RESPONSES)
    live.repo.evaluator("frugal", FRUGAL, nested(tool_calls="array"))
    live.repo.evaluator("either", SHORT, nested(response=["string", "array"]))
    live.repo.run("publish")
    live.suite(criteria="[criteria.frugal]\n[criteria.either]", file="suites/traces.toml")
    assert live.deploy() == ["create", "create"]


def test_scores_of_an_earlier_format_on_messages_do_not_pass(live, emulator, ask, monkeypatch):
    own(live, SHORT, settings="")
    with monkeypatch.context() as as_before:
        as_before.setattr("evalreg.deploy.plan.refuse_blind_criteria", lambda binding: None)
        live.deploy()
    live.repo.run("verify")
    ask("refund")
    emulator.advance(HOUR)
    own(live, SHORT)
    live.deploy()
    assert monitor(live, 1)["criteria"]["own"]["errored"] == 1


def test_a_judge_of_actions_needs_the_calls_or_the_word_that_it_does_not(
    live, emulator, ask, monkeypatch
):
    monkeypatch.setenv("JUDGE_MODEL_DEPLOYMENT", "judge")
    emulator.faults.scores["rubric"], emulator.faults.trace_content = lambda inputs: 1, "text"
    live.repo.write("evaluators/rubric/evaluator.toml", RUBRIC)
    live.repo.run("publish")
    live.suite(criteria="[criteria.rubric]")
    assert WORDS_SUFFICE in live.refusal("deploy").partition("E564")[2]

    live.suite(criteria=f"[criteria.rubric]\n{WORDS_SUFFICE}")
    live.deploy()
    ask("refund")
    ask("a")
    emulator.advance(HOUR)
    assert "not shown the tool calls of 1 row" in monitor(live, 0)["warnings"][0]

    live.suite(criteria="[criteria.rubric]")
    assert monitor(live, 1)["criteria"]["rubric"]["errored"] == 1
    emulator.faults.trace_content = "mixed"
    live.repo.run("run", SUITE, "--since", "2h")

    # Where a trace gives messages, the same mapping shows the judge the calls.
    emulator.faults.scores["rubric"] = lambda inputs: "refund" not in str(inputs["response"])
    live.suite(criteria=f"[criteria.rubric]\n{WORDS_SUFFICE}")
    ask("refund")
    emulator.advance(HOUR)
    assert monitor(live, 1)["criteria"]["rubric"]["failed"] == 1


@pytest.mark.parametrize("source", ["", RESPONSES])
def test_monitor_says_if_max_rows_cut_the_traffic_short(live, emulator, ask, source):
    emulator.faults.scores["polite"], emulator.faults.trace_steps = lambda inputs: 1, True
    live.suite(f"{source}\nmax_rows = 3")
    live.deploy()
    for calls, is_cut in ((2, False), (2, False), (4, True)):
        for _ in range(calls):
            ask("a")
        emulator.advance(HOUR + 5)
        assert any("`max_rows = 3`" in each for each in monitor(live, 0)["warnings"]) == is_cut


def test_responses_beyond_a_limit_that_the_suite_does_not_set_do_not_pass(live, emulator, ask):
    emulator.faults.scores["polite"] = lambda inputs: 1
    live.suite(f"{RESPONSES}\nmax_rows = 2")
    live.deploy()
    live.suite(RESPONSES)
    ask("a")
    monitor(live, 0)
    ask("a")
    assert "later responses of that hour were not graded" in monitor(live, 1)["problems"][0]


@pytest.mark.parametrize("content", ["text", "messages", "steps"])
def test_a_call_that_failed_is_an_error_and_passes_nothing(live, emulator, ask, content):
    emulator.faults.trace_content = "mixed" if content == "steps" else content
    emulator.faults.trace_steps = content == "steps"
    own(live, FRUGAL, criterion="gate = { min_pass_rate = 0.9, max_errors = 3 }")
    live.deploy()
    assert [ask(each).status_code for each in ("crash", "a", "crash")] == [500, 200, 500]
    emulator.advance(HOUR)
    found = monitor(live, 1)["criteria"]["own"]
    assert (found["passed"], found["errored"]) == (1, 2)
    assert "the call failed" in live.repo.run("report", "out", status=None).stdout


def test_a_renamed_criterion_keeps_its_bad_rows(live, emulator, ask):
    live.suite(RESPONSES)
    live.deploy()
    ask("rude")
    live.suite(RESPONSES, '[criteria.kind]\nevaluator = "polite"')
    live.deploy()
    ask("please")
    kind = monitor(live, 1)["criteria"]["kind"]
    assert (kind["passed"], kind["failed"], kind["skipped"]) == (1, 1, 0)


@pytest.mark.parametrize("content", ["mixed", "text"])
def test_a_row_has_its_history_or_says_that_it_is_unknown(live, emulator, ask, content):
    emulator.faults.trace_content = content
    live.deploy()
    said = [("user", "My card is 4111"), ("assistant", "Noted."), ("user", "Which card?")]
    ask([{"role": role, "content": text} for role, text in said])
    emulator.advance(HOUR)
    monitor(live, 1)
    (row,) = rows(live)
    found = (row["query"], len(row.get("history", ())), "history_unknown" in row)
    assert found == (("Which card?", 3, False) if content == "mixed" else ("Which card?", 0, True))


@pytest.mark.parametrize(
    ("cron", "hours"), [("*/15 * * * *", 1), ("0 6 * * *", 24), ("30 9 * * 1-5", 72)]
)
def test_a_cron_rule_looks_back_its_longest_gap(live, project, cron, hours):
    live.suite(f'cron = "{cron}"')
    live.deploy()
    assert project.rules.get(RULE).lookback_hours == hours

    project.rules.put(replace(project.rules.get(RULE), lookback_hours=None))
    assert "behind" in live.repo.run("verify", status=1).stdout
    assert live.deploy() == ["update"]


def test_items_that_a_listing_lacks_are_read_by_id(live, emulator, ask):
    live.deploy()
    for question in ("please", "rude", "please"):
        ask(question)
    emulator.advance(HOUR)
    emulator.faults.unlisted_items = {2}
    summary = monitor(live, 1)
    assert (summary["rows"], summary["problems"]) == (3, [])


def test_a_refused_rule_names_the_projects_identity(live, emulator):
    emulator.faults.fail("PUT", "/evaluationrules", 403)
    refusal = live.refusal("deploy")
    assert "project's managed identity" in refusal
    assert "Privileged Monitoring Data Reader" in refusal


def test_a_removal_waits_for_a_delete_that_is_under_way(live, emulator):
    live.deploy()
    emulator.faults.fail("DELETE", "/evaluationrules", 409, after_commit=True)
    assert live.deploy("--remove", SUITE) == ["remove"]


def test_settings_among_the_suites_are_no_suite(live):
    live.repo.write("suites/settings.toml", "[monitor]\nenabled = true\n")
    live.deploy()
    live.repo.run("verify")
    live.repo.write("suites/settings.toml", '[monitor]\nagent = "support"\n')
    assert "lacks `criteria`" in live.refusal("verify")
