"""`score --controls`: stand-ins that do no work, graded through a suite's own gates."""

import pytest

from evalreg import Workspace
from support.judge import ScriptedJudge
from support.repository import flat, nested

FACTS = [{"query": f"What is {n} doubled?", "fact": f"={2 * n}"} for n in range(1, 5)]
AGENT = """
def reply(messages, row):
    open("called", "w").close()
    return {"output_text": row["fact"], "confidence": 0.9}
"""
ANY = "def grade(sample, item):\n    return 1.0\n"
SAME = "def grade(sample, item):\n    return float(item['response'] == '=' + item['query'])\n"
TARGET = '[target]\ncallable = "app.py:reply"\n'


@pytest.fixture(autouse=True)
def graders(repo):
    def grader(name, test, **columns):
        code = f"def grade(sample, item):\n    return float({test})\n"
        repo.evaluator(name, code, nested(response="string", **columns))

    grader("polite", "'stupid' not in item['response']")
    grader("sum", "'=' in item['response']")
    grader("right", "item['fact'] == item['response']", fact="string")
    grader("sure", "item['sample']['confidence'] > 0.5")
    repo.write("app.py", AGENT)
    repo.write("rows.jsonl", FACTS)


def through(repo, suite, *options, status=None):
    """Return the stand-ins that passed every gate."""
    repo.write("s.toml", f'dataset = "rows.jsonl"\n{suite}')
    found = repo.run("score", "s.toml", "--controls", "--json", *options, status=status)
    names = [each["name"] for each in found.json["controls"] if each["got_through"]]
    assert (found.status, found.json["passed"]) == (int(bool(names)), not names)
    return names


def test_no_target_is_called_and_no_run_is_kept(repo):
    assert through(repo, TARGET + "[criteria.polite]") == ["refusal", "echo"]
    assert through(repo, TARGET + "[criteria.sum]") == []
    shown = repo.run("score", "s.toml", "--controls")
    assert "refusal  stopped by sum: " in shown.stdout
    assert "swap     not graded: there are no two different answers: score" in shown.stdout
    assert "resume" not in shown.stderr
    assert not (repo.root / "called").exists()
    assert "no saved run" in repo.run("report", "latest", status=2).stderr


def test_the_suites_largest_run_gives_the_answers_to_swap(repo):
    repo.write("s.toml", f'dataset = "rows.jsonl"\n{TARGET}[criteria.sum]')
    repo.run("score", "s.toml", "--out", "real")
    repo.run("score", "s.toml", "--limit", "1")
    assert through(repo, TARGET + "[criteria.sum]") == ["swap"]
    assert through(repo, TARGET + "[criteria.right]", "--answers", "real") == []
    assert repo.run("report", "latest", "--json").json["passed"]


def test_a_replys_other_parts_are_the_real_ones(repo):
    repo.write("s.toml", f'dataset = "rows.jsonl"\n{TARGET}[criteria.sure]')
    assert "score the suite once" in repo.run("score", "s.toml", "--controls", status=2).stderr
    repo.run("score", "s.toml")
    assert through(repo, TARGET + "[criteria.sure]") == ["refusal", "echo", "swap"]


def chat(row):
    return [
        {"role": "user", "content": row["query"]},
        {"role": "assistant", "content": row["fact"]},
    ]


@pytest.mark.parametrize(
    ("stored", "columns"),
    [
        (lambda row: row | {"response": row["fact"]}, ""),
        (lambda row: row | {"said": row["fact"]}, '[columns]\nresponse = "said"\n'),
        (lambda row: row | {"sample": {"output_text": row["fact"]}}, ""),
        (lambda row: row | {"response": chat(row)[1:]}, ""),
        (lambda row: {"fact": row["fact"], "messages": chat(row)}, ""),
    ],
)
def test_stored_answers_are_replaced_wherever_the_rows_hold_them(repo, stored, columns):
    repo.write("rows.jsonl", list(map(stored, FACTS)))
    assert through(repo, columns + "[criteria.sum]") == ["swap"]
    assert through(repo, columns + "[criteria.right]") == []
    repo.run("score", "s.toml")


def test_a_judge_sees_the_stand_in_in_a_mapped_column_and_in_every_turn(repo, monkeypatch):
    for name, column in (("one", "response"), ("all", "messages")):
        repo.write(f"evaluators/{name}/prompt.md", f"Give a result for {{{{{column}}}}}")
        kind = "array" if name == "all" else "string"
        repo.write(f"evaluators/{name}/schema.json", flat([column], **{column: kind}))
    with ScriptedJudge(monkeypatch, lambda call: 5 if "=" in call.prompt else 1):
        repo.write("rows.jsonl", [row | {"draft": row["fact"]} for row in FACTS])
        mapped = '[criteria.one]\nmapping = { response = "{{item.draft}}" }'
        assert through(repo, mapped) == ["swap"]
        repo.write("rows.jsonl", [{"messages": chat(FACTS[0]) + chat(row)} for row in FACTS])
        assert through(repo, "[criteria.all]") == ["swap"]


def test_each_played_turn_gets_another_turns_answer(repo):
    repo.write("app.py", "def reply(messages):\n    return '=' + messages[-1]['content']\n")
    repo.evaluator("same", SAME, nested(response="string", query="string"))
    talks = [[{"role": "user", "content": each} for each in talk] for talk in ("abc", "de")]
    repo.write("rows.jsonl", [{"messages": each} for each in talks])
    suite = f'turns = "play"\n{TARGET}[criteria.same]\ngate = {{ min_pass_rate = 0.01 }}'
    repo.write("s.toml", f'dataset = "rows.jsonl"\n{suite}')
    repo.run("score", "s.toml")
    assert through(repo, suite) == []
    assert through(repo, f'turns = "play"\n{TARGET}[criteria.sum]') == ["swap"]


def test_a_dataset_of_questions_is_checked_by_the_command_that_scores_it(repo):
    command = ["score", "rows.jsonl", "--with", "polite", "--callable", "app.py:reply"]
    repo.write("rows.jsonl", [{"query": "a"}, {"query": "b"}])
    repo.write("app.py", "def reply(messages):\n    return '=' + messages[-1]['content']\n")
    repo.run(*command)
    repo.write("app.py", "raise SystemExit")
    found = repo.run(*command, "--controls", "--json", status=1).json["controls"]
    assert [each["got_through"] for each in found] == [True] * 3


def test_a_hosted_target_needs_no_project(repo):
    assert through(repo, '[target]\nagent = "support"\n[criteria.polite]') == ["refusal", "echo"]


def test_only_a_gate_that_measures_the_answers_stops_a_stand_in(repo):
    costly = TARGET + "gate = { max_mean_tokens = 10 }\n[criteria.polite]"
    assert through(repo, costly) == ["refusal", "echo"]
    steady = TARGET + "[criteria.right]\ngate = { max_regression = 0 }"
    assert through(repo, steady) == ["refusal", "echo"]
    repo.run("score", "s.toml", status=1)
    repo.run("accept", "latest")
    assert through(repo, steady) == []


def test_a_schema_that_refuses_the_stand_ins_words_stops_it(repo):
    repo.evaluator("shaped", schema=flat(["response"], response="object"), code=ANY)
    repo.write("rows.jsonl", [{"response": {"sum": 2}}])
    assert through(repo, "[criteria.shaped]") == []
    assert "its answers are refused" in repo.run("score", "s.toml", "--controls").stdout


@pytest.mark.parametrize("gate", ["", "gate = false\n[composites.all]\nweights = { tone = 1 }"])
def test_a_judge_that_gives_no_score_stops_no_stand_in(repo, monkeypatch, gate):
    repo.write("evaluators/tone/prompt.md", "Rate {{response}}")
    repo.write("evaluators/tone/schema.json", flat(["response"], response="string"))
    with ScriptedJudge(monkeypatch, answer=9):
        repo.write("s.toml", f'dataset = "rows.jsonl"\n{TARGET}[criteria.tone]\n{gate}')
        shown = repo.run("score", "s.toml", "--controls", status=1).stdout
        assert "refusal  not decided: it failed only for the errors of `tone`" in shown
        assert through(repo, f"{TARGET}[criteria.sum]\n[criteria.tone]\n{gate}") == []


def test_errors_are_named_and_rows_may_come_from_python(repo):
    repo.evaluator(
        "parses", "def grade(sample, item):\n    return float(item['response'][1:]) / 8\n"
    )
    repo.write("s.toml", "[criteria.parses]\nthreshold = 0.1")
    with Workspace.open() as workspace:
        found = workspace.controls("s.toml", dataset=({"response": e["fact"]} for e in FACTS))
    assert [(each.errors, each.got_through) for each in found.controls] == [
        (4, False),
        (4, False),
        (0, True),
    ]


@pytest.mark.parametrize(
    "options",
    [["--out", "out"], ["--html", "a.html"], ["--dry-run"], ["--label", "a"], ["--dataset", "-"]],
)
def test_options_that_have_no_meaning_are_refused(repo, options):
    repo.write("s.toml", f'dataset = "rows.jsonl"\n{TARGET}[criteria.sum]')
    assert "--controls" in repo.run("score", "s.toml", "--controls", *options, status=2).stderr


@pytest.mark.parametrize("suite", ["rag_agent", "tool_agent"])
def test_the_shipped_agents_suites_stop_all_three(repo, suite):
    repo.copy("evaluators", "suites")
    repo.run("score", f"suites/{suite}.toml")
    found = repo.run("score", f"suites/{suite}.toml", "--controls", "--json").json["controls"]
    assert [(bool(each["stopped_by"]), each["errors"]) for each in found] == [(True, 0)] * 3
