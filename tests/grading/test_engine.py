"""Whatever a grader does, it costs its own row and nothing else."""

import math
import subprocess
import sys
import textwrap

import pytest

from evalreg import Workspace
from evalreg.datasets.block import Block
from evalreg.foundation.errors import EvalregError
from evalreg.grading.code import worker
from evalreg.grading.scorer import Limits, LocalCriterion, Scorer
from evalreg.kinds import define
from evalreg.kinds.criterion import CriterionOptions, build_criterion
from support.repository import flat, nested
from support.suites import answers, column, score, write_suite

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")


def scorer(*codes, **limits):
    """Code that `validate` would refuse can still be pinned, so it is given to the engine as is."""
    graders = []
    for number, code in enumerate(codes):
        body = {"type": "code", "code_text": textwrap.dedent(code), "data_schema": nested()}
        definition = define(f"e{number}", body)
        criterion, _ = build_criterion(
            definition.name, definition.pin("1"), CriterionOptions(), None, None
        )
        graders.append(LocalCriterion(criterion, definition))
    return Scorer(graders, judge=None, limits=Limits(**limits))


def grade(*codes, rows=3, **limits):
    with scorer(*codes, **limits) as running:
        (graded,) = running.grade([Block.of({"n": n, "list": []} for n in range(rows))])
    return list(graded.results.values())


def on_row_one(statement):
    body = textwrap.indent(textwrap.dedent(statement), " " * 8)
    return f"def grade(sample, item):\n    if item['n'] == 1:\n{body}\n    return 1\n"


SWALLOWING = (
    "while True:\n    try:\n        sum(range(1000))\n    except BaseException:\n        pass"
)


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("1 / 0", 'grade.py", line 3, in grade\n    1 / 0'),
        ("raise SystemExit(0)", "SystemExit"),
        ("raise ValueError('\\ud800' + 'x' * 99999)", "ValueError: \\ud800"),
        ("return grade(sample, item)", "RecursionError"),
        ("return None", "returned None"),
        ("return True", "returned True"),
        ("return {'score': 1}", "returned {'score': 1}"),
        ("return '1'", "returned '1'"),
        ("return float('nan')", "the score is nan"),
        ("return 10 ** 400", "OverflowError"),
        ("return 1.5", "outside the range 0 to 1"),
        ("import os; os._exit(3)", "exit status 3"),
        (SWALLOWING, "took longer than 0.4 s"),
        ("import re; re.match('(a+)+$', 'a' * 64 + 'b')", "took longer than 0.4 s"),
        pytest.param(
            "import time; time.sleep(60)", 'grade.py", line 3, in grade\nTimeoutError', marks=posix
        ),
        pytest.param("import os; os.kill(os.getpid(), 9)", "killed", marks=posix),
        pytest.param(
            "import signal; signal.signal(6, signal.SIG_IGN); signal.pause()",
            "took longer",
            marks=posix,
        ),
        pytest.param("bytearray(2 ** 30)", "MemoryError", marks=linux),
        ("import socket; socket.create_connection(('127.0.0.1', 9))", "graders have no network"),
        ("import os; os.system('exit')", "start no programs"),
    ],
)
def test_a_fault_is_an_error_on_its_own_row(statement, error):
    timeout = 0.4 if "longer" in error or "Timeout" in error else 50
    healthy = on_row_one("pass")
    before, faulty, after = grade(
        healthy, on_row_one(statement), healthy, timeout=timeout, memory_mib=256, workers=1
    )
    assert [each["score"] for each in before + faulty + after] == [1, 1, 1, 1, None, 1, 1, 1, 1]
    assert error in faulty[1]["error"]


def test_code_that_cannot_load_is_an_error_on_every_row():
    broken, absent = grade("def grade(:", "x = 1")
    assert all("SyntaxError" in each["error"] for each in broken)
    assert all("grade" in each["error"] for each in absent)


def test_each_call_has_fresh_globals_and_a_fresh_item():
    code = """
        SEEN = []
        def grade(sample, item, default=[]):
            for held in (SEEN, default, item["list"]):
                held.append(1)
            sample[len(sample)] = 1
            return 1 / (len(SEEN) * len(default) * len(item["list"]) * len(sample))
    """
    assert {
        each["score"] for results in grade(code, code, rows=40, workers=1) for each in results
    } == {1}


def test_an_item_of_plain_values_is_fresh_too():
    code = "def grade(sample, item):\n    return item.pop('n')"
    with scorer(code, code) as running:
        (graded,) = running.grade([Block.of([{"n": 1}] * 20)])
    assert {each["score"] for results in graded.results.values() for each in results} == {1}


def test_isolate_undoes_even_changes_to_imported_modules():
    code = "import string\ndef grade(s, i):\n    string.n = getattr(string, 'n', 0) + 1\n    return 1 / string.n"
    assert [each["score"] for each in grade(code, isolate=True, workers=1)[0]] == [1, 1, 1]


def test_scores_are_the_same_for_any_number_of_workers():
    code = """
        import decimal, random
        def grade(sample, item):
            decimal.getcontext().prec -= 1
            return (random.random() + hash(str(item["n"])) % 7 / 7 + decimal.getcontext().prec / 28) / 3
    """
    one, three = (grade(code, rows=50, workers=workers) for workers in (1, 3))
    assert one == three
    assert len({each["score"] for each in one[0]}) == 50


def test_what_a_grader_prints_stays_with_its_row():
    (results,) = grade(on_row_one("print('why', 'é'); return 0"))
    assert [each["reason"] for each in results] == [None, "why é", None]
    (results,) = grade(on_row_one("while True: print('so far')"), timeout=0.3)
    assert results[1]["reason"].startswith("so far\nso far")
    assert len(results[1]["reason"]) <= worker.PRINT_BYTES


def test_graders_see_none_of_our_environment(monkeypatch):
    monkeypatch.setenv("AZURE_CLIENT_SECRET", "hunter2")
    (results,) = grade(
        "import os\ndef grade(s, i):\n    print(dict(os.environ))\n    return 1", rows=1
    )
    assert "PYTHONHASHSEED" in results[0]["reason"]
    assert "hunter2" not in results[0]["reason"]


def test_dataclasses_with_postponed_annotations_work():
    code = """
        from __future__ import annotations
        from dataclasses import dataclass
        @dataclass
        class Box:
            value: float
        def grade(sample, item):
            return Box(1).value
    """
    assert grade(code, rows=1)[0][0]["score"] == 1


def test_a_worker_that_cannot_start_is_reported(monkeypatch, tmp_path):
    monkeypatch.setattr(worker, "__file__", str(tmp_path / "gone.py"))
    with pytest.raises(EvalregError, match="could not start"):
        grade(on_row_one("pass"))


def test_processes_that_were_started_ahead_end_with_a_refused_run(repo, monkeypatch):
    started, start = [], subprocess.Popen

    def noting(*args, **options):
        started.append(start(*args, **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", noting)
    with Workspace.open(repo.root) as workspace, pytest.raises(EvalregError):
        workspace.score("absent.toml", limits=Limits(workers=3))
    assert sum(worker.__file__ in each.args for each in started) == 3
    assert all(each.returncode is not None for each in started)


def test_entries_tell_the_emulator_what_kind_of_fault_it_was():
    code = "def grade(s, i):\n    return [0.25, None, float('inf'), 7][i['n']]"
    with scorer(code) as running:
        entries = [entry for _, (entry,) in running.entries({"n": n} for n in range(5))]
    assert (entries[0]["score"], entries[0]["passed"], entries[3]["score"]) == (0.25, False, 7)
    codes = [entry["sample"]["error"]["code"] for entry in entries[1:]]
    assert codes == ["BadReturn", "NotFinite", "OutOfRange", "ProviderGradingError"]


def test_results_keep_dataset_order_across_many_blocks(repo):
    scores = [number % 997 / 997 for number in range(12_000)]
    write_suite(repo, answers(*scores))
    summary = score(repo)
    assert column(repo) == scores
    assert summary["criteria"]["number"]["mean"] == math.fsum(scores) / len(scores)


def test_c_code_can_import_on_a_graders_behalf():
    code = """
        from datetime import datetime
        def grade(sample, item):
            return int(datetime.strptime("2026-01-31", "%Y-%m-%d").strftime("%m"))
    """
    assert [result["score"] for result in grade(code)[0]] == [1, 1, 1]


def test_a_traceback_cites_the_authors_files(repo):
    repo.write("evaluators/_lib/maths.py", "\n# Divides.\ndef share(n):\n    return 1 / n\n")
    repo.evaluator(
        "number", "from _lib.maths import share\n\ndef grade(sample, item):\n    return share(0)\n"
    )
    write_suite(repo, answers(1))
    score(repo, status=1)
    (error,) = column(repo, "error")
    assert 'File "evaluators/number/grade.py", line 4' in error
    assert 'File "evaluators/_lib/maths.py", line 3, in share\n    return 1 / n' in error


def test_a_flat_evaluator_gets_its_mapped_inputs(repo):
    repo.evaluator(
        "number",
        "def grade(sample, item):\n    return item['level']\n",
        flat(["level"], level="number"),
    )
    write_suite(
        repo,
        [{"scores": {"a": 0.75}}],
        '[criteria.number]\nmapping = { level = "{{item.scores.a}}" }',
    )
    assert score(repo)["criteria"]["number"]["mean"] == 0.75


def test_every_reason_arrives_even_past_the_board_and_before_a_crash():
    code = """
        import os
        def grade(sample, item):
            print(item["n"], "x" * 16000)
            return os._exit(1) if item["n"] == 75 else 1
    """
    (results,) = grade(code, rows=320, workers=1)
    assert [each["reason"] for each in results] == [f"{n} {'x' * 16000}" for n in range(320)]
