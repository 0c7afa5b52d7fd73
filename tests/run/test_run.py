"""Carrying a suite to the project: evals, uploads, lost replies, waiting and attaching."""

import json

import pytest

from evalreg import EvalregError, Workspace
from evalreg.foundry.evals import Evals
from evalreg.run.remote import polling, submit
from evalreg.store.run_folder import RunFolder
from support.suites import NUMBER, answers, column, posts, refusal, run, score, write_suite


@pytest.fixture(autouse=True)
def suite(repo, emulator):
    write_suite(repo, answers(1, 0.5, 0.25), "[criteria.number]\nthreshold = 0.2")


def runs_in(repo):
    with Workspace.open(repo.root) as workspace:
        evals = workspace._context.project().evals
        return [[each["name"] for each in evals.list_runs(e["id"])] for e in evals.list_evals()]


def test_score_and_run_give_the_same_summary_and_results(repo):
    remote, results = run(repo, status=0), (repo.root / "out/results.jsonl").read_bytes()
    assert remote["criteria"]["number"]["version"] == "1"
    assert score(repo) | {"time": remote["time"]} == remote
    assert (repo.root / "out/results.jsonl").read_bytes() == results


def test_an_eval_is_reused_until_a_pin_or_a_threshold_moves(repo):
    run(repo)
    run(repo, "--limit", 1)
    assert runs_in(repo) == [["suite", "suite"]]
    repo.evaluator("number", NUMBER + "# edited\n")
    run(repo)
    write_suite(repo, None, "[criteria.number]\nthreshold = 0.1")
    run(repo)
    assert list(map(len, runs_in(repo))) == [1, 1, 2]


def test_rows_above_the_request_cap_are_uploaded_once(repo, emulator):
    repo.write(
        "rows.jsonl", [{"response": "1", "query": f"{n}" + "é" * 100_000} for n in range(11)]
    )
    assert run(repo)["criteria"]["number"]["passed"] == 11
    assert run(repo)["passed"]
    assert posts(emulator, "/startPendingUpload") == 1


def test_rows_above_the_row_limit_are_split_and_joined_in_order(repo, emulator, monkeypatch):
    monkeypatch.setattr(submit, "MAX_RUN_ROWS", 150)
    emulator.faults.max_rows, emulator.faults.shuffle_items = 150, True
    scores = [number / 320 for number in range(320)]
    repo.write("rows.jsonl", answers(*scores))
    run(repo)
    assert column(repo) == scores
    assert runs_in(repo) == [["suite (part 3)", "suite (part 2)", "suite"]]


def test_a_registered_dataset_is_checked_and_not_sent_again(repo, emulator):
    with Workspace.open() as workspace:
        workspace._context.project().datasets.upload("golden", "2", repo.root / "rows.jsonl")
    write_suite(repo, None, dataset="azureai:golden")
    emulator.faults.inline_bytes = 450
    assert (
        run(repo)["criteria"]["number"]["passed"]
        == score(repo)["criteria"]["number"]["passed"]
        == 2
    )


@pytest.mark.parametrize("route", ["/evals$", "/runs$"])
@pytest.mark.parametrize("outcome", [500, "drop"])
@pytest.mark.parametrize("after_commit", [True, False])
def test_a_lost_reply_never_makes_a_duplicate(repo, emulator, route, outcome, after_commit):
    fault = emulator.faults.fail("POST", route, outcome, after_commit=after_commit)
    assert run(repo)["passed"]
    assert (fault.hits, runs_in(repo)) == (1, [["suite"]])


def test_a_run_that_was_made_unheard_is_found_on_attaching(repo, emulator):
    emulator.faults.fail("POST", "/runs$", 500, times=2)
    emulator.faults.fail("POST", "/runs$", "drop", after_commit=True)
    assert "evalreg run --attach out" in refusal(repo, "run", "--publish", "--out", "out")
    assert repo.run("run", "--attach", "out", "--json").json["passed"]
    assert runs_in(repo) == [["suite"]]


def test_a_run_that_cannot_be_looked_for_is_not_sent_again(repo, emulator):
    emulator.faults.fail("POST", "/runs$", "drop", after_commit=True)
    emulator.faults.fail("GET", r"/runs\?", 403)
    assert "evalreg run --attach out" in refusal(repo, "run", "--publish", "--out", "out")
    assert runs_in(repo) == [["suite"]]


def test_the_api_takes_one_name_for_only_and_refuses_a_limit_of_no_rows():
    with Workspace.open() as workspace:
        assert workspace.score("suite.toml", only="number").rows == 3
        with pytest.raises(EvalregError, match="leaves no rows"):
            workspace.score("suite.toml", limit=-1)


def test_the_404_after_a_fresh_publish_is_waited_out(repo, emulator):
    emulator.faults.fail("POST", "/evals$", 404, times=4)
    assert run(repo)["passed"]


@pytest.mark.parametrize("route", ["/evals$", "/runs$"])
def test_a_refusal_is_not_sent_again(repo, emulator, route):
    fault = emulator.faults.fail("POST", route, 403, times=None)
    assert "Foundry User" in refusal(repo, "run", "--publish")
    assert fault.hits == 1


def test_no_wait_reports_no_verdict_and_attach_finishes_with_the_suite_as_it_was(repo, emulator):
    emulator.faults.hold_runs = True
    pending = run(repo, "--no-wait", status=0)
    assert (pending["passed"], len(pending["pending"]["run_ids"])) == (None, 1)
    assert "still going" in refusal(repo, "run", "--out", "out")
    for name in ("suite.toml", "rows.jsonl", "evaluators.lock.json"):
        (repo.root / name).unlink()
    emulator.faults.hold_runs = False
    summary = repo.run("run", "--attach", "out", "--json").json
    assert (summary["passed"], column(repo)) == (True, [1, 0.5, 0.25])
    assert repo.run("run", "--attach", "out", "--json").json == summary
    assert posts(emulator, "/runs") == 1


def test_attach_finds_the_environment_and_takes_a_baseline(repo):
    repo.run("score", "suite.toml", "--out", "before")
    run(repo, "--no-wait", "--env", "local")
    summary = repo.run("run", "--attach", "out", "--baseline", "before", "--json").json
    assert summary["comparison"]["paired"] == 3


def test_attach_refuses_another_project_and_a_folder_with_no_run(repo):
    run(repo, "--no-wait")
    assert "was started in" in repo.run("run", "--attach", "out", "--env", "local", status=2).stderr
    repo.run("score", "suite.toml", "--out", "here")
    assert "no run in a project" in repo.run("run", "--attach", "here", status=2).stderr
    for ticket, message in (({"ticket_version": 3}, "upgrade evalreg"), ({}, "is damaged")):
        repo.write("out/run.json", json.dumps(ticket))
        assert message in repo.run("run", "--attach", "out", status=2).stderr


def test_a_deadline_is_never_a_pass_and_the_run_can_be_cancelled(repo, emulator):
    emulator.faults.hold_runs = True
    shown = refusal(repo, "run", "--publish", "--out", "out", "--timeout", 0.05)
    assert "timed out" in shown
    assert "`evalreg run --attach out --cancel`" in shown
    assert (
        repo.run("run", "--attach", "out", "--cancel", "--json", status=1).json["passed"] is False
    )
    assert posts(emulator, "/cancel") == 1
    repo.run("report", "out", "--html", "report.html", status=1)
    assert "out has no scores" in refusal(repo, "score", "--baseline", "out")
    assert "already ended" in repo.run("run", "--attach", "out", "--cancel", status=2).stderr


def test_ctrl_c_says_how_to_resume_or_cancel(repo, emulator, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    emulator.faults.hold_runs = True
    monkeypatch.setattr(
        "evalreg.cli.output.Terminal.progress", lambda _, task, *a: "Run is" in task and interrupt()
    )
    ran = repo.run("run", "suite.toml", "--publish", "--out", "out", status=130)
    assert "resume it with `evalreg run --attach out`, or cancel it" in ran.stderr


def overwrite_pin(repo):
    with Workspace.open(repo.root) as workspace:
        workspace._context.project().catalog.delete("number", "1")


def test_a_pin_that_drifted_stops_the_run_before_it_starts(repo, emulator):
    repo.run("publish")
    overwrite_pin(repo)
    assert "no longer exists" in repo.run("run", "suite.toml", status=1).stderr
    assert posts(emulator, "/evals") == 0


def test_a_pin_that_drifts_during_the_run_fails_it(repo, monkeypatch):
    fault = polling.run_fault
    monkeypatch.setattr(
        "evalreg.run.remote.collect.run_fault", lambda ended: overwrite_pin(repo) or fault(ended)
    )
    assert "a pin changed" in run(repo, status=1)["problems"][0]


def test_a_pinned_name_with_no_folder_is_fetched_once(repo, emulator):
    repo.run("publish")
    (repo.root / "evaluators/number").rename(repo.root / "moved")
    assert score(repo)["criteria"]["number"]["version"] == "1"
    emulator.requests.clear()
    assert score(repo)["passed"]
    assert not emulator.requests
    (kept,) = (repo.root / ".evalreg/content").iterdir()
    kept.write_text(kept.read_text().replace("float(item['response'])", "0"))
    assert score(repo)["passed"]


def test_publish_stops_the_run_where_a_name_is_left_out(repo, emulator):
    repo.run("publish")
    repo.evaluator(
        "number", NUMBER, {"type": "object", "properties": {"response": {"type": "string"}}}
    )
    assert "acknowledge" in repo.run("run", "suite.toml", "--publish", status=1).stderr
    assert posts(emulator, "/evals") == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "either a suite"),
        ("suite.toml --cancel", "needs `--attach"),
        ("--attach out --limit 1", "cannot change"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(repo, arguments, message):
    assert message in repo.run("run", *arguments.split(), status=2).stderr


def test_no_endpoint_never_falls_back_to_the_emulator(repo, monkeypatch):
    monkeypatch.delenv("AZURE_AI_PROJECT_ENDPOINT")
    assert "no Foundry project is configured\nhint: set AZURE_AI_PROJECT_ENDPOINT" in refusal(
        repo, "run"
    )


def test_one_process_at_a_time_follows_a_run(repo):
    run(repo, "--no-wait")
    with RunFolder(repo.root / "out").claimed():
        assert "another process" in repo.run("run", "--attach", "out", status=2).stderr
    assert repo.run("run", "--attach", "out", "--json").json["passed"]


def test_evals_that_others_made_are_passed_over(repo, emulator, monkeypatch):
    listed = Evals.list_evals
    foreign = {"id": "theirs", "metadata": None, "testing_criteria": None}

    def with_foreign(evals):
        ours = list(listed(evals))
        return [
            foreign,
            *(each | foreign | {"testing_criteria": each["testing_criteria"]} for each in ours),
            *ours,
        ]

    monkeypatch.setattr(Evals, "list_evals", with_foreign)
    assert run(repo)["passed"]
    assert run(repo)["passed"]
    assert posts(emulator, "/evals") == 1


def test_latest_is_never_an_older_run_than_the_one_that_started_last(repo):
    repo.run("score", "suite.toml")
    assert score(repo, "--limit", 1) == repo.run("report", "latest", "--json").json
    assert "is partial" in repo.run("accept", "latest", status=2).stderr
    assert "no run in a project" in repo.run("run", "--attach", "latest", status=2).stderr
    (repo.root / "out").rename(repo.root / "elsewhere")
    assert "no longer in out" in repo.run("report", "latest", status=2).stderr
    repo.run("score", "suite.toml", "--out", "newer")
    (repo.root / "newer").rename(repo.root / "gone")
    assert "no longer in newer" in repo.run("report", "latest", status=2).stderr


def test_the_previous_run_is_a_baseline_even_in_the_folder_that_is_replaced(repo):
    score(repo)
    assert score(repo, "--baseline", "latest")["comparison"]["paired"] == 3
    repo.run("report", "out", "--html", "page.html")
