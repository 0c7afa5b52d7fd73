"""What would fail in the cloud is refused before anything is spent, by every command alike."""

import pytest

from evalreg import Listener, Workspace
from support.repository import GRADE, flat, nested
from support.suites import AGENT, answers, posts, refusal, run, saved, score, write_suite

ONE = "def grade(sample, item):\n    return 1\n"
ROW = [{"query": "q", "response": "a", "context": "c", "other": "o"}]
ASK = [{"query": "q"}]


@pytest.fixture
def published(repo, emulator):
    repo.evaluator("nest", GRADE, nested(response="string", days="integer", tags="array"))
    repo.evaluator("dated", ONE, nested(["as_of"], as_of="string", days="string"))
    repo.evaluator("flat", ONE, flat(["response"], response="string", context="string"))
    keyed = (
        '[init_parameters]\nrequired = ["key"]\nproperties.key = { enum = ["a"], type = "string" }'
    )
    repo.evaluator("keyed", ONE, nested(), keyed)
    repo.run("publish")
    repo.run("pin", "builtin.coherence", "builtin.violence", "builtin.task_adherence")
    return repo


JUDGED = '[criteria.c]\nevaluator = "builtin.coherence"\n'
REFUSALS = [
    (ROW, '[criteria.nest]\nmapping = { response = "{{item.response}}" }', "nested schema, which takes no mapping"),
    (ROW, '[criteria.flat]\nmapping = { response = "{{item}}" }', "not a template that the service accepts"),
    (ROW, '[criteria.flat]\nmapping = { response = "literal" }', "not a template"),
    (ROW, '[criteria.flat]\nmapping = { context = "{{item.my column}}" }', "`{{item.my column}}` is not"),
    (ROW, '[criteria.flat]\nmapping = { context = "{{item.contxt}}" }', "did you mean `context`?"),
    (ROW, '[criteria.flat]\nmapping = { contex = "{{item.context}}" }', "has no input `contex`"),
    (ROW, '[criteria.flat]\nmapping = { response = "{{sample.output_text}}" }', "needs a target"),
    (ASK, AGENT + '[criteria.flat]\nmapping = { response = "{{item.response}}" }', "use `{{sample.output_text}}`"),
    (ASK, AGENT + '[criteria.flat]\nmapping = { response = "{{sample.text}}" }', "supplies no `text`"),
    (ROW, '[criteria.nest]\n[criteria.flat]\nmapping = { response = "{{item.other}}" }', "share one item"),
    (ROW, "[criteria.nest]\n[criteria.dated]", "wants the column `days` as string, but `nest` wants integer"),
    (ROW, "[criteria.dated]", "needs the column `as_of`"),
    (ROW, "[criteria.keyed]", "needs the init parameter `key`"),
    (ROW, '[criteria.keyed]\nparameters = { key = "b" }', "cannot be 'b'"),
    (ROW, "[criteria.keyed]\nparameters = { key = 1 }", "of type string"),
    (ROW, "[criteria.nest]\nparameters = { days = 3 }", "never reach `grade`"),
    (ROW, "[defaults]\ndayz = 3\n[criteria.nest]", "nothing reads the default `dayz`"),
    (ROW, '[columns]\nquery = "Questoin"\n[criteria.nest]', "has no column `Questoin`"),
    (ASK, "[criteria.nest]", "no target and no answer column"),
    (ASK, "[criteria.flat]", "no target and no answer column"),
    (ROW, AGENT + "[criteria.nest]", "in place of the new answer"),
    (ASK, AGENT + 'input = "{{item.question}}"\n[criteria.nest]', "names no column"),
    (ASK, AGENT + 'input = "{{ item.query }}"\n[criteria.nest]', "not a template"),
    (ASK, AGENT + 'input = "{{item.query}} {{item.query}"\n[criteria.nest]', "unmatched braces"),
    (ASK, AGENT + 'input = "query"\n[criteria.nest]', "every row would ask the same"),
    (ASK, AGENT + 'input = "{{sample.output_text}}"\n[criteria.nest]', "no reply yet"),
    ([*ASK, {"query": None}], AGENT + "[criteria.nest]", "rows.jsonl:2: E610 `query` is missing"),
    ([*ROW, {"response": "a"}], "[criteria.flat]", "rows.jsonl:2: E610 `context` is missing"),
    ([*ROW, {"query": "q"}], "[criteria.nest]", "rows.jsonl:2: E610 `response` is missing"),
    ([{"response": "a", "tags": '["x"]'}], "[criteria.nest]", 'is not of type "array"'),
    ("\n", "[criteria.nest]", "has no rows"),
    (ROW, "[criteria.nets]", "did you mean"),
    (ROW, "[criteria.nest]\nthreshold = 0", "could fail the threshold 0"),
    (ROW, "[criteria.nest]\nthreshold = 70", "outside the range 0 to 1"),
    (ROW, "[criteria.nest]\nthreshold = 0.7\nparameters = { pass_threshold = 0.6 }", "different thresholds"),
    (ROW, '[criteria.nest]\nmetric = "reslt"', "did you mean `result`?"),
    (ROW, "[criteria.nest]\ngate = { min_mean = 80 }", "outside the range"),
    (ROW, JUDGED, "JUDGE_MODEL_DEPLOYMENT"),
    (ROW, JUDGED + 'mapping = { messages = "{{item.other}}", query = "{{item.query}}" }', "mapped together"),
    (ROW, '[criteria.v]\nevaluator = "builtin.violence"\nthreshold = 7', "could fail"),
    (ROW, '[criteria.v]\nevaluator = "builtin.violence"\ngate = { min_mean = 1 }', "lower is better"),
    (ROW, '[criteria.t]\nevaluator = "builtin.task_adherence"\nthreshold = 1', "its own verdict"),
]  # fmt: skip


def test_each_fault_is_refused_by_payload_score_and_run_alike(published, emulator):
    for rows, body, message in REFUSALS:
        write_suite(published, rows, body)
        for command in ("payload", "score", "run"):
            assert message in refusal(published, command), (command, body)
    assert posts(emulator, "/evals") == posts(emulator, "/runs") == 0
    assert not any((published.root / ".evalreg" / "runs").iterdir())


def test_faulty_rows_are_counted_and_placed_by_their_lines(repo):
    repo.evaluator("number", ONE, nested(days="integer"))
    rows = '{"days": 1}\n\n' + '{"days": "x"}\n' * 3000 + '{"days": 2}\n'
    write_suite(repo, rows)
    shown = refusal(repo)
    assert 'rows.jsonl:3: E610 `days` is "x", which `number` refuses' in shown
    assert "(3,000 of 3,002 rows: lines 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, …)" in shown


def test_a_schema_is_followed_through_its_references(repo):
    schema = nested() | {"$defs": {"small": {"type": "integer", "maximum": 3}}}
    schema["properties"]["item"]["properties"]["days"] = {"$ref": "#/$defs/small"}
    repo.evaluator("number", ONE, schema)
    write_suite(repo, [{"days": 3}, {"days": 4}])
    assert "rows.jsonl:2: E610 `days` is 4" in refusal(repo)


def test_code_that_reads_an_undeclared_answer_needs_one(repo, emulator):
    repo.evaluator(
        "number", "def grade(sample, item):\n    return bool(item.get('response'))\n", nested()
    )
    write_suite(repo, ASK)
    repo.run("publish")
    for command in ("payload", "score", "run"):
        assert "no answer column" in refusal(repo, command)


def test_a_grader_that_reads_no_answer_needs_none(repo):
    repo.evaluator("number", ONE, nested(query="string"))
    write_suite(repo, ASK)
    assert score(repo)["passed"]


def test_a_column_with_a_space_works_once_renamed(repo, emulator):
    repo.evaluator("number", GRADE, flat(["response"], response="string"))
    write_suite(
        repo, [{"Model Answer": "a"}], '[columns]\nresponse = "Model Answer"\n[criteria.number]'
    )
    assert run(repo)["passed"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("[criteria.number]\ntreshold = 1", "suite.toml:3: E005 unknown key `criteria.number.treshold`\nhint: did you mean `threshold`?"),
        ("[criteria.number]\ngate = { min_maen = 1 }", "did you mean `min_mean`?"),
        ("[criteria.number]\ngate = { min_pass_rate = 90 }", "greater than the maximum of 1"),
        ("[criteria.number]\nthreshold = nan", "use a finite number"),
        ('[criteria.number]\nthreshold = "0.5"', "must be of type `number`"),
        ("[gates.number]\nmin_mean = 1\n[criteria.number]", "unknown key `gates`"),
        ("", "lacks `criteria`"),
        ("[criteria.number", "is not valid TOML"),
        ('turns = "all"\n[criteria.number]', "use one of `each`, `last`"),
        ("[criteria.number]\n[composites.c]\nweights = { number = 0.9 }", "sum to 0.9"),
        ("[criteria.number]\n[composites.c]\nweights = { numbr = 1 }", "did you mean `number`?"),
        ("[criteria.number]\n[composites.number]\nweights = { number = 1 }", "also named"),
        ("[criteria.number]\n[composites.c]\nweights = { number = 1 }\nthreshold = 0", "could fail"),
        ('[target]\nagent = "a"\nmodel = "m"\n[criteria.number]', "exactly one of"),
        ('[target]\nmodel = "m"\nversion = 2\n[criteria.number]', "goes only with `agent`"),
        ('[red_team]\nrisk_categories = ["Violence"]\nattack_strategies = ["flip"]\n[criteria.number]', "takes no `dataset`"),
    ],
)  # fmt: skip
def test_a_faulty_suite_is_refused_with_its_line(repo, body, message):
    write_suite(repo, answers(1), body)
    assert message in refusal(repo)


def test_a_suite_needs_a_dataset_from_somewhere(repo):
    write_suite(repo, answers(1))
    repo.write("suite.toml", "\ufeff[criteria.number]\r\n".encode())
    assert "names no dataset" in refusal(repo)
    assert score(repo, "--dataset", "rows.jsonl")["suite"] == "suite"


def test_an_unused_column_in_the_last_row_has_no_row_graded_twice(repo):
    graded = []

    class Counting(Listener):
        def progress(self, task, done, total):
            graded.append(done)

    write_suite(
        repo, [*[{"response": "1", "padding": "x" * 1000}] * 1200, {"response": "1", "late": 1}]
    )
    with Workspace.open(listener=Counting()) as workspace:
        assert workspace.score("suite.toml").rows == 1201
    assert graded == sorted(graded)
    assert graded[-1] == 1201


def test_a_column_that_first_shows_late_in_a_large_file_is_not_missed(repo):
    repo.evaluator("number", ONE, flat(["response"], response="string", context="string"))
    rows = [{"response": "x" * 1000}] * 1200
    write_suite(repo, [*rows, {"response": "x", "id": "last"}])
    assert score(repo)["rows"] == 1201
    assert saved(repo)[-1]["id"] == "last"
    write_suite(repo, [*rows, {"response": "x", "context": "c"}])
    assert "rows.jsonl:1: E610 `context` is missing or null" in refusal(repo)
