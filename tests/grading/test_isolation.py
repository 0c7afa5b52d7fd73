"""Scores do not depend on how you run, and no worker or scratch folder outlives evalreg."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from evalreg.foundation.scratch import clear_abandoned, scratch_folder
from evalreg.grading.code.sharing import placement_of
from evalreg.grading.code.shortcut import with_shortcut
from evalreg.source.adapter import AUTHORS_GRADE, FORMATS
from evalreg.source.loading import load
from support.repository import CHECKOUT, nested
from support.suites import answers, column, run, score, write_suite

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and file locks")
linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.mark.parametrize(
    "code",
    [
        "import string; string.punctuation += 'x'",
        "import string as s; t = s; t.punctuation = ''",
        "import string; setattr(string, 'digits', '')",
        "import string; string.__dict__.clear()",
        "def f():\n    import json\n    json.encoder.ESCAPE_DCT['a'] = 'b'",
        "from html.entities import name2codepoint as table; table.clear()",
        "import calendar; days = calendar.mdays",
        "import calendar; calendar.setfirstweekday(6)",
        "import csv; csv.field_size_limit(1)",
        "import decimal; traps = decimal.DefaultContext",
        "import fractions; fractions.sys.path",
        "from collections import Counter; Counter.total = None",
        "from numpy import seterr as quiet; quiet(all='raise')",
        "import numpy as np; np.core.multiarray.flagdict['C'] = 0",
        "import pandas as pd; pd.set_option('mode.copy_on_write', True)",
        "import nltk; nltk.data.path.append('x')",
        "import yaml\nclass Loader(yaml.SafeLoader): pass",
        "import logging; logging.getLogger('x').setLevel(1)",
        "import warnings; warnings.simplefilter('error')",
        "from string import *",
        "open('seen', 'w')",
        "from pathlib import Path",
    ],
)
def test_code_that_may_leave_a_trace_is_isolated(code):
    assert placement_of(code).isolated


@pytest.mark.parametrize(
    "code",
    [
        "import re, json; re.search('a', json.dumps({}), re.I); {}.setdefault(1, 2)",
        "from datetime import datetime, timezone; datetime.now(timezone.utc)",
        "import collections.abc; isinstance({}, collections.abc.Mapping)",
        "import numpy as np; np.linalg.norm([np.nan], np.inf)",
        "from rapidfuzz import fuzz, process; process.extract('a', [], scorer=fuzz.ratio)",
        "import yaml\ntry:\n    yaml.safe_load('')\nexcept (yaml.YAMLError, ValueError):\n    pass",
        "import logging; logger = logging.getLogger(__name__); logger.info('a')",
        "class A:\n    def __init__(self):\n        self.words = set()",
    ],
)
def test_code_that_shares_nothing_keeps_the_fast_path(code):
    assert not placement_of(code).isolated


def test_the_shipped_evaluators_keep_the_fast_path():
    for source in load(CHECKOUT).valid().values():
        assert not placement_of(source.definition.body.get("code_text", "")).isolated


GRADERS = {
    "changes": "import string\nstring.punctuation += 'x'\nSCORE = 1 / string.punctuation.count('x')",
    "reads": "import string\nSCORE = float('x' not in string.punctuation)",
    "writes": "import pathlib\nf = pathlib.Path('f')\nSCORE = float(not f.exists())\nf.touch()",
}


def write_graders(repo, graders):
    for name, top in graders.items():
        repo.evaluator(name, f"{top}\ndef grade(sample, item):\n    return SCORE\n")
        repo.write(f"evaluators/{name}/cases.jsonl", [{"item": answers(1)[0], "expect": 1}])
    write_suite(repo, answers(1, 2, 3), "".join(f"[criteria.{name}]\n" for name in graders))


def test_a_grader_changes_no_other_row_or_evaluator(repo, emulator):
    write_graders(repo, GRADERS)
    for summary in (score(repo, "--workers", "1"), score(repo, "--isolate"), run(repo)):
        assert [each["mean"] for each in summary["criteria"].values()] == [1, 1, 1]
    repo.run("test", "--workers", "1")


def test_a_packages_settings_and_files_do_not_carry_over(repo):
    pytest.importorskip("numpy")
    saves = (
        "try:\n    np.load('a.npy')\n    SCORE = 0\nexcept OSError:\n    SCORE = 1\nnp.save('a', 1)"
    )
    graders = {
        "strict": "import numpy as np\nnp.seterr(all='raise')\nSCORE = 1",
        "underflows": "import numpy as np\nSCORE = float(1 - np.exp(np.float64(-1000)))",
        "saves": f"import numpy as np\n{saves}",
    }
    write_graders(repo, graders)
    summary = score(repo, "--workers", "1")
    assert [each["mean"] for each in summary["criteria"].values()] == [1, 1, 1]


def test_random_follows_the_row_and_not_the_file(repo, emulator):
    repo.evaluator("number", "import random\ndef grade(s, i):\n    return random.random()\n")
    rows = answers("a", "b", "c")
    write_suite(repo, rows)
    score(repo)
    first = column(repo)
    assert len(set(first)) == 3
    run(repo)
    assert column(repo) == first
    reordered = (dict(reversed(row.items())) | {"note": 1} for row in rows)
    repo.write("rows.jsonl", "\n".join(json.dumps(row, separators=",:") for row in reordered))
    score(repo)
    assert column(repo) == first


@pytest.mark.parametrize(
    ("returned", "passes"), [("{}.get(1)", False), ("float('nan')", False), ("1 / 0", True)]
)
def test_no_number_gives_one_verdict_in_score_and_run(repo, emulator, returned, passes):
    code = f"def grade(sample, item):\n    return {returned} if item['response'] == '2' else 1\n"
    repo.evaluator("number", code)
    write_suite(repo, answers(1, 2, 3), "[criteria.number]\ngate = {min_mean=0.1, max_errors=1}")
    assert score(repo)["passed"] is passes
    assert run(repo)["passed"] is passes


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@linux
@pytest.mark.parametrize("number", [signal.SIGTERM, 9])
def test_nothing_outlives_a_signal(repo, tmp_path, number):
    scratch, started = tmp_path / "scratch", tmp_path / "started"
    scratch.mkdir()
    code = f"""
        import os, pathlib, re
        def grade(sample, item):
            pathlib.Path({str(started)!r}).write_text(f"{{os.getpid()}} {{os.getppid()}}")
            return float(bool(re.match("(a+)+$", "a" * 64 + "b")))
    """
    repo.evaluator("number", code, nested(response="string"))
    write_suite(repo, answers(1))
    command, env = [sys.executable, "-m", "evalreg"], os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen([*command, "score", "suite.toml", "--out", "out"], env=env) as process:
        workers = until(lambda: started.exists() and started.read_text().split())
        process.send_signal(number)
    until(lambda: not any(map(is_running, workers)))
    if number == signal.SIGTERM:
        assert process.returncode == 143
    else:
        subprocess.run([*command, "validate"], env=env, check=True)
    assert {each.name for each in (*scratch.iterdir(), *repo.root.glob("out/*"))} == {
        ".lock",
        "run.json",
    }
    assert "is unfinished" in repo.run("report", "latest", status=2).stderr


@posix
def test_only_abandoned_scratch_folders_are_cleared(tmp_path):
    with scratch_folder(tmp_path) as in_use:
        abandoned = in_use.with_name(in_use.name + "x")
        abandoned.mkdir()
        (tmp_path / "mine").mkdir()
        in_use.with_name(in_use.name + "y").symlink_to(tmp_path / "mine")
        clear_abandoned(tmp_path)
        assert sorted(tmp_path.iterdir()) == [in_use, tmp_path / "mine"]
    assert not in_use.exists()


@pytest.mark.parametrize(
    ("top", "counted"),
    [
        ("SEEN = []", "SEEN.append(1) or len(SEEN)"),
        ("PAIR = ('a', [])", "PAIR[1].append(1) or len(PAIR[1])"),
        ("def count(seen=[]):\n    seen.append(1)\n    return len(seen)", "count()"),
        ("def count(*, seen={}):\n    seen[len(seen)] = 1\n    return len(seen)", "count()"),
        ("N = 0\ndef count():\n    global N\n    N += 1\n    return N", "count()"),
        ("import itertools\nNUMBERS = itertools.count(1)", "next(NUMBERS)"),
        (
            "def count(self):\n    self.n = getattr(self, 'n', 0) + 1\n    return self.n",
            "count(count)",
        ),
    ],
)
def test_a_graders_own_globals_do_not_carry_over(repo, top, counted):
    repo.evaluator("counts", f"{top}\ndef grade(sample, item):\n    return 1 / ({counted})\n")
    write_suite(repo, answers(*range(40)), "[criteria.counts]\n")
    assert score(repo, "--workers", "1")["criteria"]["counts"]["mean"] == 1


@pytest.mark.parametrize(
    "check",
    [
        "item['response'] == 'a'",
        "item.get('response') == 'a'",
        "item['sample.output_text'] == 'a'",
        "item.get('sample')['output_text'] == 'a'",
        "sample['output_text'] == 'a'",
        "'sample' in item",
        "len(item) > 2",
        "(lambda row: row['sample'])(item)['output_text'] == 'a'",
        "{}.get('x', item.get)('sample') is not None",
    ],
)
@pytest.mark.parametrize("item", [{"response": "a"}, {"sample.output_text": "a", "response": None}])
@pytest.mark.parametrize("form", FORMATS.values(), ids=FORMATS)
def test_the_adapters_shortcut_changes_no_score(check, item, form):
    bundle = f"{form.header}def {AUTHORS_GRADE}(sample, item):\n    return {check}\n{form.adapter}"
    shortened, namespace = with_shortcut(bundle), {}
    exec(shortened, namespace)
    assert namespace["grade"]({}, item) == 1.0
    assert (shortened != bundle) == ("'response'" in check)
    assert shortened.startswith(bundle.removesuffix(form.adapter))
    if form.number > 1:
        assert namespace["grade"]({}, {"response": [{"role": "assistant", "content": "a"}]}) == 1.0
