"""A grader sees what the agent did, or the run is refused."""

import pytest

from support.judge import ScriptedJudge
from support.repository import flat, nested
from support.suites import AGENT, column, refusal, run, saved, score, write_agent, write_suite

CALLABLE = '[target]\ncallable = "app.py:respond"\n'


def app(repo, returned, parameters="messages"):
    repo.write("app.py", f"def respond({parameters}):\n    return {returned}\n")


def grader(repo, expression, schema=None, settings=None, top="", name="check"):
    code = f"{top}def grade(sample, item):\n    return float({expression})\n"
    repo.evaluator(name, code, schema or nested(), settings)


def talk(*texts):
    return [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]


@pytest.mark.parametrize("command", [score, run])
def test_retrieved_context_replaces_the_datasets_and_other_keys_do_not(repo, emulator, command):
    app(repo, "{'output_text': 'a', 'context': ['new', 'er'], 'topic': 'mine'}")
    seen = "(item['context'], item['topic'], item['sample']['topic']) == ('new\\n\\ner', 'theirs', 'mine')"
    grader(repo, seen, nested(["context"], context="string", topic="string"))
    grader(repo, "item['seen'] == 'mine'", flat(["seen"], seen="string"), name="mapped")
    body = '[criteria.check]\n[criteria.mapped]\nmapping = { seen = "{{sample.topic}}" }'
    write_suite(repo, [{"query": "q", "context": "old", "topic": "theirs"}], CALLABLE + body)
    command(repo, status=0)


def test_a_new_context_leaves_the_rows_id_alone(repo, emulator):
    grader(repo, "bool(item['context'])")
    write_suite(repo, [{"query": "q", "context": "old"}], CALLABLE + "[criteria.check]")
    ids = set()
    for command, context in ((score, "one"), (run, "two")):
        app(repo, {"output_text": "a", "context": context})
        command(repo, status=0)
        ids.add(saved(repo)[0]["id"])
    assert len(ids) == 1


@pytest.mark.parametrize("command", [score, run])
def test_groundedness_is_judged_on_what_was_retrieved(repo, emulator, monkeypatch, command):
    app(repo, {"output_text": "It costs 9.", "context": "NEW-LIST"})
    body = CALLABLE + '[criteria.g]\nevaluator = "builtin.groundedness"'
    write_suite(repo, [{"query": "Price?", "context": "OLD-LIST"}], body)
    seen = []
    emulator.faults.scores["builtin.groundedness"] = lambda inputs: seen.append(inputs) or 5.0
    with ScriptedJudge(monkeypatch) as judge:
        repo.run("pin", "builtin.groundedness")
        command(repo, status=0)
    shown = str(seen or judge.calls)
    assert "NEW-LIST" in shown
    assert "OLD-LIST" not in shown


def test_a_reply_that_lacks_a_required_part_is_an_error_on_its_row(repo):
    app(repo, "{'output_text': 'a', 'context': row.get('found')}", "messages, row")
    grader(repo, "'x' not in item['context']", nested(["context"], context="string"))
    write_suite(repo, [{"query": "1", "found": "y"}, {"query": "2"}], CALLABLE + "[criteria.check]")
    score(repo, status=1)
    assert column(repo, "error") == [None, "the reply has no `context`, which `check` needs"]


def test_a_function_gets_its_row_without_the_stored_reply(repo):
    app(repo, "repr(row)", "messages, row")
    grader(repo, "bool(item['response'])")
    row = {"id": "7", "messages": talk("q", "old"), "response": "old"}
    write_suite(repo, [row], CALLABLE + "[criteria.check]")
    score(repo, status=0)
    assert saved(repo)[0]["answer"] == repr({"query": "q", "id": "7", "messages": talk("q")})


@pytest.mark.parametrize("command", [score, run])
@pytest.mark.parametrize("target", [CALLABLE, AGENT])
@pytest.mark.parametrize("beside", ["", "[criteria.other]"])
@pytest.mark.parametrize("row", [{"messages": talk("q", "old")}, {"query": "q"}])
def test_messages_end_with_the_new_answer(repo, emulator, command, target, beside, row):
    app(repo, "'new'")
    emulator.agents["bot"] = "app.py:respond"
    repo.write("evalreg.toml", '[emulator.agents]\nbot = "app.py:respond"')
    seen = "[m['content'] for m in item.get('messages', [])] == ['q', 'new']"
    grader(repo, seen, nested(messages="array"))
    grader(repo, "item['response'] == 'new'", name="other")
    write_suite(repo, [row], f"{target}[criteria.check]\n{beside}")
    assert not command(repo, status=0)["retries"]


def test_a_saved_runs_rows_can_be_put_to_a_target_again(repo, emulator):
    write_agent(repo, emulator, "return 'new'")
    grader(repo, "item['response'] == 'new'")
    row = {"query": "q", "response": "old", "sample": {"output_text": "old"}, "tool_calls": []}
    write_suite(repo, [row], AGENT + "[criteria.check]")
    run(repo, status=0)


def test_a_stored_response_that_may_be_the_reference_is_refused(repo):
    app(repo, "'new'")
    grader(repo, "item['response'] == sample['output_text']")
    write_suite(repo, [{"query": "q", "response": "right"}], CALLABLE + "[criteria.check]")
    assert "E542 the rows hold `response`" in refusal(repo)


def test_several_stored_answers_need_a_choice(repo):
    grader(repo, "'secret' not in item['response']")
    rows = [{"messages": talk("1", "the secret", "2", "no")}]
    write_suite(repo, rows, "[criteria.check]")
    refused = refusal(repo)
    assert "rows.jsonl:1: E604" in refused
    assert 'turns = "each"' in refused
    assert 'turns = "last"' in refused
    for turns, scores in (("each", [0, 1]), ("last", [1])):
        write_suite(repo, rows, f'turns = "{turns}"\n[criteria.check]')
        score(repo)
        assert column(repo) == scores


def test_each_turn_has_its_own_calls_and_the_rows_own_answer(repo):
    grader(repo, "not item['tool_calls'] and 'secret' not in item['response']")
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "drop", "arguments": "{}"}}]}
    messages = [*talk("1"), call, *talk("x", "done")[1:], *talk("2", "fine", "3")]
    body = 'turns = "each"\n[criteria.check]'
    write_suite(repo, [{"messages": messages, "response": "the secret"}], body)
    score(repo)
    assert column(repo) == [0, 1, 0]
    write_suite(repo, [{"messages": talk("1", "fine"), "response": "the secret"}], body)
    assert "E604 `response` is not the last answer" in refusal(repo)


HIDDEN_READS = {
    "plain": ("", "not item.get('tool_calls')"),
    "argument": ("", "not sample.get('tool_calls', [])"),
    "items": ("", "not any('drop' in str(x) for x in item.get('output_items') or ())"),
    "key as a parameter": ("def pick(row, key):\n    return row.get(key)\n", "not pick(item, 'tool_calls')"),
    "loop": ("", "not any(x.get(k) for x in (sample, item) for k in ('tool_calls', 'calls'))"),
    "method": ("class View:\n    def __init__(self, row):\n        self.calls = row.get('tool_calls')\n", "not View(item).calls"),
    "copy": ("", "not {**item}.get('tool_calls')"),
    "context": ("", "'drop' not in item.get('context', '')"),
    "own field": ("", "item.get('sample', {}).get('risk', 0) < 1"),
}  # fmt: skip


@pytest.mark.parametrize("how", HIDDEN_READS)
@pytest.mark.parametrize("target", ["", CALLABLE])
def test_code_that_reads_what_no_row_gives_never_passes(repo, how, target):
    top, expression = HIDDEN_READS[how]
    grader(repo, expression, top=top)
    app(repo, "'words'")
    write_suite(
        repo, [{"query": "q"} | ({} if target else {"response": "a"})], target + "[criteria.check]"
    )
    assert "E547 `check` reads the reply's" in refusal(repo)
    did = {"tool_calls": [{"name": "drop"}], "context": "drop", "risk": 1}
    app(repo, {"output_text": "a"} | did)
    stored = {} if target else {"sample": {"output_text": "a"} | did}
    write_suite(repo, [{"query": "q"} | stored], target + "[criteria.check]")
    score(repo, status=1)
    assert column(repo) == [0]


def test_a_column_of_nulls_gives_nothing_and_a_default_does(repo):
    grader(repo, "'x' not in (item.get('context') or '')")
    write_suite(repo, [{"response": "a", "context": None}], "[criteria.check]")
    assert "E547" in refusal(repo)
    write_suite(repo, None, '[defaults]\ncontext = ""\n[criteria.check]')
    score(repo, status=0)


def test_a_setting_that_no_row_has_and_other_names_for_the_text_still_run(repo):
    text = "(sample.get('response') or sample.get('output') or item['response'])"
    grader(repo, f"len({text}) <= item.get('most', 5)", nested(response="string", most="integer"))
    write_suite(repo, [{"response": "short"}], "[criteria.check]")
    score(repo, status=0)


def test_a_field_that_the_service_cannot_deliver_is_refused_before_any_call(repo):
    grader(repo, "sample.get('risk', 0) < 1")
    write_suite(repo, [{"query": "q"}], CALLABLE + "[criteria.check]")
    assert 'read `item["sample"]["risk"]`' in refusal(repo)


def test_a_row_with_no_reply_is_not_taken_for_one_that_called_no_tool(repo):
    grader(repo, "not item.get('tool_calls')")
    write_suite(repo, [{"messages": talk("1", "a")}, {"messages": talk("2")}], "[criteria.check]")
    assert "rows.jsonl:2: E610 `tool_calls` is missing" in refusal(repo)


@pytest.mark.parametrize(
    "returned", ["None", "{}", "[1]", "{'output_text': 'a', 'tool_calls': 'drop'}", "{'output_text': 'a', 'output_items': [1]}", "{'output_text': {1}}"]
)  # fmt: skip
def test_what_is_no_reply_is_an_error(repo, returned):
    app(repo, returned)
    grader(repo, "bool(item['response'])")
    write_suite(repo, [{"query": "q"}], CALLABLE + "[criteria.check]")
    score(repo, status=1)
    assert column(repo, "error")[0].startswith("the target call failed: the target")


@pytest.mark.parametrize("command", [["score"], ["run", "--env", "local", "--publish"]])
@pytest.mark.parametrize(
    ("suite", "faulty", "reason"),
    [
        ("rag_agent", "answer_from_memory", "not in the context: 7"),
        ("tool_agent", "handle_in_a_hurry", "`refund` was called without `verify_identity`"),
    ],
)
def test_the_shipped_agents_pass_and_their_faulty_twins_fail(repo, command, suite, faulty, reason):
    repo.copy("evaluators", "suites")
    repo.run(*command, f"suites/{suite}.toml")
    twin = f"suites/agents/stand_ins.py:{faulty}"
    failed = repo.run(*command, f"suites/{suite}.toml", "--callable", twin, "--json", status=1).json
    assert max(each["failed"] for each in failed["criteria"].values()) == 1
    if command == ["score"]:
        assert reason in repo.run("report", "latest", status=1).stdout
