"""An evaluator sees the answer under test, or the suite is refused: it never grades another text."""

import pytest

from support.repository import flat, nested
from support.suites import AGENT, column, refusal, run, score, untimed, write_agent, write_suite

READS = {
    "nested": 'item.get("sample", {}).get("output_text", 0)',
    "dotted": 'item.get("sample.output_text", 0)',
    "response": 'item.get("response", 0)',
    "argument": 'sample.get("output_text", 0)',
}
CALLABLE = '[target]\ncallable = "bot.py:respond"\n'
CHAT = [{"role": "user", "content": "1"}, {"role": "assistant", "content": "old"}]


@pytest.fixture
def verbatim(repo, emulator):
    write_agent(repo, emulator)
    repo.write("evalreg.toml", '[emulator.agents]\nbot = "bot.py:respond"')

    def write(target, *names, schema=None):
        for name in names:
            code = f"def grade(sample, item):\n    return float({READS[name]})\n"
            repo.evaluator(name, code, schema or nested(), "verbatim = true")
        row = {"query": "1"} if target else {"response": "1"}
        write_suite(repo, [row], target + "".join(f"[criteria.{name}]\n" for name in names))

    return write


@pytest.mark.parametrize(
    ("target", "names"),
    [
        ("", "nested dotted response"),
        (CALLABLE, "nested dotted response"),
        (AGENT, "nested dotted"),
    ],
)
def test_code_with_no_adapter_gets_the_answer_where_it_looks(repo, verbatim, target, names):
    verbatim(target, *names.split())
    assert untimed(run(repo, status=0)) == untimed(score(repo, status=0))


def test_a_flat_schema_brings_an_agents_answer_to_response(repo, verbatim):
    verbatim(AGENT, "response", schema=flat(response="string"))
    run(repo, status=0)


@pytest.mark.parametrize(("target", "name"), [(AGENT, "response"), ("", "argument")])
def test_a_place_that_the_run_cannot_fill_is_refused(repo, verbatim, target, name):
    verbatim(target, name)
    for command in (["run", "--publish"], ["score"], ["payload"]):
        assert f"E546 `{name}` reads the answer from" in refusal(repo, *command)


def test_a_nested_output_text_is_filled_from_the_rows_and_refused_with_a_target(repo):
    code = "def grade(sample, item):\n    return float(item.get('output_text', 0))\n"
    repo.evaluator("bare", code, nested(output_text="string"))
    write_suite(repo, [{"response": "1"}, {"output_text": "1"}], "[criteria.bare]")
    score(repo, status=0)
    write_suite(repo, [{"query": "1"}], CALLABLE + "[criteria.bare]")
    assert "E546 `bare` declares the column `output_text`" in refusal(repo)


def test_stored_tool_calls_are_not_graded_in_place_of_a_targets(repo):
    repo.evaluator("tools", schema=nested(response="string", tool_calls="array"))
    write_suite(repo, [{"query": "q", "tool_calls": []}], CALLABLE + "[criteria.tools]")
    assert "E542 the rows hold `tool_calls`" in refusal(repo)


@pytest.mark.parametrize(
    ("read", "source", "is_refused"),
    [("response", "answer", True), ("answer", "answer", True), ("response", "query", False)],
)
def test_a_stored_column_is_not_graded_in_place_of_a_targets_answer(repo, read, source, is_refused):
    repo.evaluator("any", f"def grade(sample, item):\n    return float(item['{read}'])\n", flat(**{read: "string"}))  # fmt: skip
    write_agent(repo, None, "return '0'")
    mapped = f'mapping = {{ {read} = "{{{{item.{source}}}}}" }}' * (read != source)
    write_suite(repo, [{"query": "1", "answer": "1"}], f"{CALLABLE}[criteria.any]\n{mapped}")
    if is_refused:
        assert "E542 `any` would grade `answer`, and never the target's" in refusal(repo)
    else:
        score(repo, status=0)


def test_a_history_is_judged_with_the_answer_beside_it(repo, emulator, monkeypatch):
    monkeypatch.setenv("JUDGE_MODEL_DEPLOYMENT", "judge")
    emulator.faults.scores["builtin.coherence"] = lambda i: float(i["messages"][-1]["content"])
    rows = [{"messages": [*CHAT, CHAT[0]], "response": "4"}]
    write_suite(repo, rows, '[criteria.c]\nevaluator = "builtin.coherence"')
    run(repo, status=0)
    assert column(repo) == [4]


def test_a_template_that_reached_the_agent_unfilled_is_an_error(repo, emulator):
    write_agent(repo, emulator, "return '1'")
    asked = {"input": [{"role": "user", "content": "{{item.query}}"}]}
    emulator.faults.edit_item = lambda item: item | {"sample": asked}
    write_suite(repo, [{"query": "a"}, {"query": "{{item.query}}"}], AGENT + "[criteria.number]")
    run(repo, "--retries", 0, status=1)
    assert column(repo) == [None, 1]
    assert "sent the target `{{item.query}}`" in column(repo, "error")[0]
