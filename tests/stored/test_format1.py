"""Everything that a user of release 0.1.0 has stored opens whole.

`format1/` is a repository as release 0.1.0 (commit 1b9c0a4) left it. Never edit or regenerate it:
if a test here fails, the code needs a fix or a migration. A later format gets a folder of its own.

The evaluators, suites and datasets are its inputs. These commands wrote the rest:

    publish, then pin builtin.violence    with `--env local`, and with `--env staging`
    score SUITE --out runs/NAME           for each of SCORED; `compared` with `--baseline runs/score`
    run SUITE --env local --out runs/NAME for each of RAN, and with `--no-wait` for each of PENDING

`staging` was a second emulator, whose state is not kept. The judge was `ScriptedJudge`, and the
red team's attacks were scripted in the emulator's faults. The emulator held `pending` and
`pending_callable` before their first row. `pending_red_team` has ended there, and is not collected.

`format1_builtins.json` holds the digests that 0.1.0 pinned for all of the emulator's built-ins.

For the sake of git and ruff, `.evalreg/` is kept as `dot-evalreg/`, `*.py` as `*.py.txt`, and the
SQLite file as a dump. The empty files that serve as locks, and `.evalreg/.gitignore`, are left out.

The tests use only the command line, so that they outlive any rearrangement of the package.
"""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.stored import assert_holds, restore
from support.stored import judge as judge

STORED = Path(__file__).parent / "format1"
LOCAL = ("--env", "local")
FOLDERS = ["cites", "complete", "direct", "remote", "short", "tone"]
LOCKFILES = {
    "local": ".evalreg/evaluators.local.lock.json",
    "staging": "evaluators.staging.lock.json",
}

#: The suite of each finished run.
SCORED = {"score": "code", "compared": "code", "judged": "judged"}
RAN = {"run": "code", "callable": "callable", "agent": "agent", "red_team": "red_team"}
FINISHED = SCORED | RAN
WITH_DATASET = [name for name in FINISHED if name != "red_team"]
#: For each pending run, the finished run of the same suite.
PENDING = {"pending": "run", "pending_callable": "callable", "pending_red_team": "red_team"}


@pytest.fixture(autouse=True)
def restored(repo, judge):
    restore(repo, "format1")


def stored_summary(name):
    return json.loads((STORED / "runs" / name / "summary.json").read_bytes())


def stored_records(name):
    return records(STORED / "runs" / name)


def records(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_bytes().splitlines()]


def status_of(name):
    return 0 if stored_summary(name)["passed"] else 1


def outcomes(lines):
    """Return each row's id, answer, scores and verdicts. The wording of an error may change."""
    return [(line["row"], line["id"], line.get("answer"), verdicts(line)) for line in lines]


def verdicts(line):
    results = line["results"] | line.get("composites", {})
    return {
        name: (result["score"], result["passed"], result["error"] is None)
        for name, result in results.items()
        # Since 0.3.0 an attack also has this result, which is the worst of the others.
        if name != "red_team"
    }


def decided_today(name):
    """Return a stored summary as it is with each error as the worst score, which is 0."""
    stored = stored_summary(name)
    for criterion, figures in stored["criteria"].items():
        figures["observed_mean"] = figures["mean"]
        if figures["errored"]:
            figures["mean"] *= 1 - figures["errored"] / stored["rows"]
        for gate in stored["gates"]:
            if (gate["name"], gate["rule"]) == (criterion, "min_mean"):
                gate |= {"value": figures["mean"], "passed": figures["mean"] >= gate["limit"]}
    return stored | {"passed": all(gate["passed"] for gate in stored["gates"])}


def status_today(name):
    return 0 if decided_today(name)["passed"] else 1


def assert_repeats(name, summary, folder):
    """Check that a new run has the figures and the rows of a stored one."""
    stored = decided_today(name)
    stored.pop("comparison", None)
    assert_holds(summary, stored)
    assert outcomes(records(folder)) == outcomes(stored_records(name))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_folders_are_valid_and_their_cases_pass(repo):
    assert "6 evaluators" in repo.run("validate").stdout
    assert "cites" in repo.run("test", "cites").stdout


def test_the_plan_is_empty(repo):
    steps = repo.run("plan", "--check", "--json", *LOCAL).json["steps"]
    assert {step["name"]: step["action"] for step in steps} == dict.fromkeys(FOLDERS, "unchanged")


def test_every_pin_is_sound(repo):
    pins = repo.run("verify", "--json", *LOCAL).json["pins"]
    states = {pin["name"]: pin["state"] for pin in pins}
    assert states == dict.fromkeys(["builtin.violence", *FOLDERS], "sound")


def test_each_of_the_emulators_builtins_has_the_digest_that_was_pinned(repo):
    pinned = json.loads(STORED.with_name("format1_builtins.json").read_bytes())
    pins = repo.run("pin", *pinned, "--json", *LOCAL).json["pins"]
    assert {f"{pin['name']}@{pin['version']}": pin["digest"] for pin in pins} == pinned


def test_the_published_versions_can_be_pulled(repo):
    shutil.rmtree(repo.root / "evaluators")
    repo.run("pull", *LOCAL)
    steps = repo.run("plan", "--check", "--json", *LOCAL).json["steps"]
    assert {step["name"]: step["action"] for step in steps} == dict.fromkeys(FOLDERS, "unchanged")


@pytest.mark.parametrize("env", LOCKFILES)
def test_a_rewritten_lockfile_is_the_same_byte_for_byte(repo, env):
    lockfile = repo.root / LOCKFILES[env]
    stored = lockfile.read_bytes()
    repo.write("copy.json", stored)
    repo.run("unpin", "cites", "--env", env)
    assert "cites" not in json.loads(lockfile.read_bytes())["evaluators"]
    repo.run("pin", "--from", "copy.json", "cites", "--env", env)
    assert lockfile.read_bytes() == stored


@pytest.mark.parametrize("lost", [LOCKFILES["local"], ".evalreg"])
def test_publishing_again_writes_the_same_lockfile(repo, lost):
    lockfile = repo.root / LOCKFILES["local"]
    stored = lockfile.read_bytes()
    (repo.root / lost).rename(repo.root / "lost")
    repo.run("publish", *LOCAL)
    repo.run("pin", "builtin.violence@3", *LOCAL)
    assert lockfile.read_bytes() == stored


@pytest.mark.parametrize("name", FINISHED)
def test_the_report_has_the_stored_figures_gates_and_verdict(repo, name):
    report = repo.run("report", f"runs/{name}", "--json", status=status_of(name))
    assert_holds(report.json, stored_summary(name))
    assert contents(repo.root / "runs" / name) == contents(STORED / "runs" / name)


@pytest.mark.parametrize("shown_as", ["text", "markdown", "html"])
@pytest.mark.parametrize("name", FINISHED)
def test_each_kind_of_report_shows_every_criterion(repo, name, shown_as):
    shown = repo.run("report", f"runs/{name}", "--format", shown_as, status=status_of(name)).stdout
    first = stored_records(name)[0]
    for criterion in first["results"] | first.get("composites", {}):
        assert criterion in shown


@pytest.mark.parametrize("name", FINISHED)
def test_the_junit_report_has_the_stored_verdict(repo, name):
    shown = repo.run("report", f"runs/{name}", "--format", "junit", status=status_of(name)).stdout
    tags = {element.tag for element in ElementTree.fromstring(shown).iter()}
    assert "testcase" in tags
    assert bool(tags & {"failure", "error"}) is not stored_summary(name)["passed"]


@pytest.mark.parametrize("name", PENDING)
def test_a_pending_run_is_reported_as_pending(repo, name):
    report = repo.run("report", f"runs/{name}", "--json", status=None)
    assert_holds(report.json, stored_summary(name))


@pytest.mark.parametrize("name", WITH_DATASET)
def test_a_fresh_score_has_the_same_row_ids_and_pairs_with_the_stored_baseline(repo, name):
    options = ["--out", "fresh", "--baseline", f"runs/{name}", "--json"]
    fresh = repo.run("score", f"suites/{FINISHED[name]}.toml", *options, status=status_today(name))
    stored = decided_today(name)
    assert outcomes(records(repo.root / "fresh")) == outcomes(stored_records(name))
    assert_holds(fresh.json["gates"], stored["gates"])
    assert_holds(fresh.json["dataset"], stored["dataset"])
    assert fresh.json["comparison"]["paired"] == stored["rows"]


def test_two_stored_runs_compare_as_they_did(repo):
    report = repo.run("report", "runs/compared", "--baseline", "runs/score", "--json", status=1)
    stored = stored_summary("compared")["comparison"]
    for change in stored["changes"].values():
        # 0.1.0 gave [0, 0] if no row moved.
        del change["interval"]
    assert_holds(report.json["comparison"], stored)


@pytest.mark.parametrize("name", ["run", "callable", "agent"])
def test_a_fresh_run_repeats_the_stored_one_in_the_same_eval(repo, name):
    options = ["--out", "fresh", "--baseline", f"runs/{name}", "--json", *LOCAL]
    fresh = repo.run("run", f"suites/{RAN[name]}.toml", *options, status=status_today(name)).json
    assert_repeats(name, fresh, repo.root / "fresh")
    assert fresh["comparison"]["paired"] == fresh["rows"]
    ticket = json.loads((STORED / "runs" / name / "run.json").read_bytes())
    # A hosted target's answers now reach code in a second run, whose mappings make another eval.
    is_same = ticket["parts"][0]["eval_id"] in (repo.root / "fresh/run.json").read_text("utf-8")
    assert is_same == (name != "agent")


@pytest.mark.parametrize(("name", "twin"), PENDING.items())
def test_attach_finishes_a_pending_run_from_its_folder_alone(repo, name, twin):
    shutil.rmtree(repo.root / "suites")
    (repo.root / LOCKFILES["local"]).unlink()
    (repo.root / "app.py").unlink()
    attached = repo.run("run", "--attach", f"runs/{name}", "--json", status=status_today(twin))
    assert_repeats(twin, attached.json, repo.root / "runs" / name)


@pytest.mark.parametrize("name", RAN)
def test_attach_reports_a_finished_run(repo, name):
    attached = repo.run("run", "--attach", f"runs/{name}", "--json", status=status_of(name))
    assert_holds(attached.json, stored_summary(name))


def test_the_judges_cache_answers_if_the_server_names_no_model_either(repo, judge):
    fresh = repo.run("score", "suites/judged.toml", "--out", "fresh", "--json", status=1)
    assert judge.asked == []
    assert_repeats("judged", fresh.json, repo.root / "fresh")


def test_a_cache_that_names_no_model_is_not_taken_for_todays(repo, judge):
    judge.models = ["some-model"]
    fresh = repo.run("score", "suites/judged.toml", "--json", status=1)
    assert judge.asked
    assert fresh.json["criteria"]["tone"]["mean"] == 1
