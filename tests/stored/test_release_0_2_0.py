"""Everything that a user of release 0.2.0 has stored opens whole.

`release_0_2_0/` is a repository as release 0.2.0 (commit 2eb7a4c) left it, all with `--env local`.
Never edit or regenerate it: if a test here fails, the code needs a fix or a migration.

    publish; calibrate; publish; prune --yes    `cites@1` was pruned, and `cites@2` has a stamp
    accept                                      a run of each suite of ACCEPTED
    score, run, run --no-wait                   runs/score_*, runs/run_* and runs/pending_*
    deploy; three calls of the agent; monitor   runs/monitor

The function raised on the third row of `failed_call`, and ended the process on the third row of
`killed_score` and `killed_run`. The judge and the red team's attacks were scripted.

Files are renamed as in `format1/`, and `{repository}` stands for the repository's path.
"""

import json
import shutil
from xml.etree import ElementTree

import pytest

from support.stored import STORED, assert_holds, contents, outcomes, restore

RUNS = STORED / "release_0_2_0/runs"
LOCAL = ("--env", "local")
ACCEPTED = ["ids", "no_ids", "context", "slices", "callable", "trials", "judged", "hosted"]
RAN = ["ids", "callable", "trials", "hosted", "red_team"]
FINISHED = [
    *(f"score_{suite}" for suite in ACCEPTED),
    *(f"run_{suite}" for suite in RAN),
    "failed_call",
    "monitor",
]
UNANSWERED = ["Where is my parcel?", "Can a refund be cash?"]


@pytest.fixture(autouse=True)
def restored(repo, judge):
    restore(repo, "release_0_2_0")


def stored_summary(name):
    return json.loads((RUNS / name / "summary.json").read_bytes())


def status_of(name):
    return 0 if stored_summary(name)["passed"] else 1


def figures(summary):
    """Return what a run measured and decided."""
    keys = ("mean", "pass_rate", "passed", "failed", "errored", "skipped", "version", "digest")
    measures = summary["criteria"] | summary["composites"]
    return {
        "passed": summary["passed"],
        "rows": summary["rows"],
        "measures": {name: {key: each.get(key) for key in keys} for name, each in measures.items()},
        "red_team": summary.get("red_team"),
    }


def calls(repo):
    log = repo.root / "calls.log"
    return log.read_text().splitlines() if log.exists() else []


@pytest.mark.parametrize("name", FINISHED)
def test_a_finished_run_is_reported_as_it_was_saved(repo, name):
    folder = repo.root / "runs" / name
    before = contents(folder)
    files = ["--html", "page.html", "--junit", "junit.xml", "--markdown", "report.md"]
    report = repo.run("report", folder, "--json", *files, status=status_of(name)).json
    stored = json.loads(before["summary.json"])
    assert_holds(figures(report), figures(stored))
    for key in ("gates", "dataset", "usage", "time", "target", "suite_file", "trials"):
        assert_holds(report[key], stored[key])
    assert stored["suite"] in repo.run("report", folder, status=status_of(name)).stdout
    assert ElementTree.parse(repo.root / "junit.xml").find(".//testcase") is not None
    assert contents(folder) == before


def test_the_history_has_every_finished_run(repo):
    listed = repo.run("runs", "--json").stdout
    for name in [*FINISHED, "default folder"]:
        assert f'{name}"' in listed


@pytest.mark.parametrize("suite", ACCEPTED)
def test_an_accepted_baseline_pairs_with_every_row(repo, suite, judge):
    fresh = repo.run("score", f"suites/{suite}.toml", "--out", "fresh", "--json", *LOCAL).json
    assert fresh["comparison"]["paired"] == 4
    regressions = [gate for gate in fresh["gates"] if gate["rule"] == "max_regression"]
    assert {(gate["value"], gate["passed"]) for gate in regressions} == {(0, True)}
    assert outcomes(repo.root / "fresh") == outcomes(RUNS / f"score_{suite}")
    assert judge.asked == []


@pytest.mark.parametrize("suite", ["context", "judged"])
def test_an_accepted_baseline_says_once_what_it_cannot_see_until_a_run_is_accepted(repo, suite):
    score = ("score", f"suites/{suite}.toml", *LOCAL)
    assert repo.run(*score).stdout.count("the baseline names no") == 1
    repo.run("accept", "latest")
    assert "the baseline names no" not in repo.run(*score).stdout


@pytest.mark.parametrize("suite", ["ids", "no_ids", "context", "slices", "callable", "trials"])
def test_an_accepted_baseline_catches_a_drop(repo, suite):
    for file in ["app.py", "suites/ids.jsonl", "suites/no_ids.jsonl", "suites/context.jsonl"]:
        repo.write(file, (repo.root / file).read_text().replace('"See P-7."', '"No."', 1))
    fresh = repo.run("score", f"suites/{suite}.toml", "--json", *LOCAL, status=1).json
    assert "max_regression" in {gate["rule"] for gate in fresh["gates"] if not gate["passed"]}


@pytest.mark.parametrize(
    ("edit", "paired"), [(("Page 1. See P-7.", "Lost"), 4), (("a refund?", "it?"), 3)]
)
def test_an_accepted_baseline_pairs_by_id_and_question(repo, edit, paired):
    rows = repo.root / "suites/context.jsonl"
    rows.write_text(rows.read_text().replace(*edit))
    fresh = repo.run("score", "suites/context.toml", "--json", *LOCAL, status=1).json
    assert fresh["comparison"]["paired"] == paired


def test_an_accepted_baseline_with_no_slices_still_misses_one_that_is_gone(repo):
    rows = repo.root / "suites/context.jsonl"
    rows.write_text(
        "".join(row for row in rows.read_text().splitlines(True) if "billing" not in row)
    )
    fresh = repo.run("score", "suites/slices.toml", "--json", *LOCAL, status=1).json
    assert ["topic", "(unknown)"] in [
        gate.get("slice") for gate in fresh["gates"] if not gate["passed"]
    ]


@pytest.mark.parametrize("suite", ["no_ids", "slices", "trials"])
def test_a_stored_run_is_a_baseline_and_can_be_accepted(repo, suite):
    score = ["score", f"suites/{suite}.toml", "--json", *LOCAL]
    assert repo.run(*score, "--baseline", f"runs/score_{suite}").json["comparison"]["paired"] == 4
    (repo.root / f"suites/{suite}.baseline.jsonl").unlink()
    repo.run("accept", f"runs/score_{suite}")
    assert repo.run(*score).json["comparison"]["paired"] == 4


@pytest.mark.parametrize("suite", RAN)
def test_attach_finishes_a_pending_run(repo, suite):
    folder, twin = f"runs/pending_{suite}", f"run_{suite}"
    assert repo.run("report", folder, "--json", status=2).json["passed"] is None
    for file in (repo.root / "suites").glob("*.toml"):
        file.unlink()
    attached = repo.run("run", "--attach", folder, "--json", status=status_of(twin)).json
    assert_holds(figures(attached), figures(stored_summary(twin)))
    assert outcomes(repo.root / folder) == outcomes(RUNS / twin)
    assert attached["time"] == stored_summary(f"pending_{suite}")["time"]
    assert suite == "hosted" or calls(repo) == []


@pytest.mark.parametrize(
    "table", ["[criteria.cites.gate]", "[composites.all]\nweights.cites = 1\n[composites.all.gate]"]
)
def test_a_pending_run_whose_suite_is_now_refused_keeps_its_results_and_fails(repo, table):
    folder = repo.root / "runs/pending_callable"
    state = json.loads((folder / "run.json").read_bytes())
    ungated = state["suite_text"].partition("gate =")[0]
    state["suite_text"] = f"{ungated}{table}\nmax_regression = 5\n"
    (folder / "run.json").write_text(json.dumps(state))
    repo.write("suites/refused.toml", state["suite_text"])
    assert "E530" in repo.run("score", "suites/refused.toml", *LOCAL, status=2).stderr

    (problem,) = repo.run("run", "--attach", folder, "--json", status=1).json["problems"]
    assert "E530" in problem
    kept, twin = (
        [(*row, scores["cites"]) for *row, scores in outcomes(each)]
        for each in (folder, RUNS / "run_callable")
    )
    assert kept == twin
    repo.run("score", "suites/callable.toml", "--answers", folder, *LOCAL)
    assert calls(repo) == []


@pytest.mark.parametrize("command", ["score", "run"])
def test_a_killed_run_is_asked_only_for_what_it_lacks(repo, command):
    resume = ["--resume", f"runs/killed_{command}", "--json", *LOCAL]
    resumed = repo.run(command, "suites/callable.toml", *resume).json
    assert calls(repo) == UNANSWERED
    assert resumed["usage"]["target"]["calls"] == resumed["rows"]
    assert_holds(figures(resumed), figures(stored_summary("score_callable")))


def test_answers_to_turns_that_were_asked_alone_are_not_mixed_with_todays(repo):
    said = [{"role": role, "content": "Hi"} for role in ["user", "assistant"] * 2]
    repo.write("suites/questions.jsonl", json.dumps({"messages": said}))
    suite = repo.root / "suites/callable.toml"
    suite.write_text('turns = "each"\n' + suite.read_text())
    refused = repo.run("score", suite, "--resume", "runs/failed_call", status=2)
    assert "0.2.0 asked each turn without the earlier ones" in refused.stderr
    assert calls(repo) == []


def test_a_failed_call_is_asked_again(repo):
    resumed = repo.run("score", "suites/callable.toml", "--resume", "runs/failed_call", "--json")
    assert calls(repo) == UNANSWERED[:1]
    assert resumed.json["criteria"]["cites"]["errored"] == 0


@pytest.mark.parametrize("name", ["score_callable", "run_trials", "score_hosted", "run_hosted"])
def test_stored_answers_are_graded_again_with_no_call(repo, name):
    suite = f"suites/{name.partition('_')[2]}.toml"
    repo.run("score", suite, "--answers", f"runs/{name}", "--out", "fresh", *LOCAL)
    assert outcomes(repo.root / "fresh") == outcomes(RUNS / name)
    assert calls(repo) == []


def test_the_calibrations_are_fresh_and_the_version_has_its_stamp(repo):
    steps = repo.run("plan", "--check", "--json", *LOCAL).json["steps"]
    assert {(step["action"], len(step["findings"])) for step in steps} == {("unchanged", 0)}
    shutil.rmtree(repo.root / "evaluators")
    assert "32 labels" in repo.run("show", "cites", *LOCAL).stdout


def test_a_pruned_copy_brings_its_version_back(repo):
    (copy,) = (repo.root / ".evalreg/pruned/local").iterdir()
    shutil.rmtree(repo.root / "evaluators/cites")
    shutil.copytree(copy / "folder", repo.root / "evaluators/cites")
    repo.run("publish", "cites", *LOCAL)
    pin = json.loads((repo.root / ".evalreg/evaluators.local.lock.json").read_bytes())
    assert pin["evaluators"]["cites"]["digest"].startswith("sha256:" + copy.name.rpartition("-")[2])


def test_the_rule_is_still_ours_and_its_results_can_be_read(repo):
    rules = repo.run("deploy", "--check", "--json", *LOCAL).json["rules"]
    assert [rule["action"] for rule in rules] == ["unchanged"]
    repo.run("verify", *LOCAL)
    read = repo.run(
        "monitor", "suites/live.toml", "--since", "9000d", "--json", *LOCAL, status=None
    )
    assert figures(read.json)["measures"] == figures(stored_summary("monitor"))["measures"]
