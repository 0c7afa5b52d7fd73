"""Which requests are repeated, and what a failure says."""

import re
import threading

import pytest

from evalreg.foundry.project import Project
from support.service import (
    code,
    criterion,
    eval_payload,
    failure,
    inline,
    scripted_project,
    scripted_server,
    start,
)

WRITES = {
    "version": lambda project, _: project.catalog.create(code(), {}),
    "eval": lambda project, _: project.evals.create_eval(eval_payload(criterion())),
    "run": lambda project, eval_id: project.evals.create_run(
        eval_id, {"data_source": inline([{}])}
    ),
}


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("evalreg.calls.backoff.sleep", taken.append)
    return taken


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_write_is_repeated_only_after_a_429(project, emulator, write, pauses):
    emulator.faults.hold_runs = True
    project.catalog.create(code(), {})
    eval_id = WRITES["eval"](project, None)["id"]

    for outcome in (500, 502, 503, 504, 408, "drop", "timeout", 400, 409):
        fault = emulator.faults.fail("POST", "", outcome, times=None, retry_after=1)
        error = failure(write, project, eval_id)
        assert (fault.hits, error.outcome_unknown) == (1, outcome not in (400, 409))
        emulator.faults.scripted.clear()

    pauses.clear()
    emulator.faults.fail("POST", "", 429, times=2, retry_after=7)
    write(project, eval_id)
    assert pauses == [7, 7]


def test_a_write_that_the_caller_may_repeat_waits_as_long_as_it_was_asked_to(pauses):
    with scripted_project((503, {}, {"Retry-After": "30"})) as (project, seen):
        assert failure(project.catalog.create, code(), {}).outcome_unknown
    assert (pauses, len(seen)) == ([30], 1)


@pytest.mark.parametrize(
    "read", [lambda p: p.catalog.newest(), lambda p: list(p.evals.list_evals())]
)
@pytest.mark.parametrize(("outcome", "tries"), [(503, 5), ("drop", 5), (429, 8), (403, 1)])
def test_a_read_is_repeated_a_bounded_number_of_times(
    project, emulator, read, outcome, tries, pauses
):
    fault = emulator.faults.fail("GET", "", outcome, times=None)
    assert not failure(read, project).outcome_unknown
    assert fault.hits == tries
    assert pauses[:5] == sorted(pauses[:5])

    fault.times, fault.hits = tries - 1, 0
    assert not read(project)


@pytest.mark.parametrize(
    ("headers", "pause"),
    [
        ({"retry-after-ms": "1500", "Retry-After": "2"}, 1.5),
        (
            {
                "Date": "Sat, 02 Jan 2027 08:00:00 GMT",
                "Retry-After": "Sat, 02 Jan 2027 08:00:09 GMT",
            },
            9,
        ),
        ({"Retry-After": "soon"}, pytest.approx(0.05, abs=0.02)),
    ],
)
def test_each_form_of_retry_after_is_honoured(headers, pause, pauses):
    with scripted_project((429, {}, headers), (200, {"value": []})) as (project, _):
        project.catalog.newest()
    assert pauses == [pause]


def test_a_pause_of_five_minutes_is_still_taken(pauses):
    asked = {"Retry-After": "300"}
    with scripted_project((429, {}, asked), (503, {}, asked)) as (project, _):
        failure(project.catalog.create, code(), {})
    assert pauses == [300, 300]


def test_a_pause_of_hours_is_reported_and_not_taken(pauses):
    with scripted_project((429, {}, {"Retry-After": "7200"})) as (project, _):
        assert (failure(project.catalog.newest).status, pauses) == (429, [])


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
@pytest.mark.parametrize(
    "answer", [(201, {}), (201, b"<html>"), (201, b"{", {"Content-Length": 99})]
)
def test_a_write_with_an_unreadable_or_broken_off_reply_may_have_happened(write, answer):
    with scripted_project(answer) as (project, seen):
        assert failure(write, project, "eval_1").outcome_unknown
    assert len(seen) == 1


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_server_that_keeps_silent_is_given_up_on(write, monkeypatch):
    monkeypatch.setattr("evalreg.foundry.network.READ_TIMEOUT", 0.05)
    over = threading.Event()
    with scripted_server(lambda _: (over.wait(30), None)) as server, Project(server.url) as project:
        error = failure(write, project, "eval_1")
        over.set()
    assert (error.status, error.outcome_unknown, "timed out" in error.message) == (None, True, True)


@pytest.mark.parametrize(
    ("body", "cause", "said"),
    [
        ({"error": {"code": "UserError", "message": "No", "innerError": {"code": "Inner"}}}, "Inner", " Inner: No"),
        ({"error": {"code": "invalid_grader", "details": [{"code": "B", "message": "Why"}]}}, "invalid_grader", " invalid_grader: Why"),
        ({"statusCode": 400, "message": "Flat"}, None, ": Flat"),
        ({"error": "Text at https://u:pw@h/b?sp=r&sig=abc"}, None, ": Text at https://…@h/b?sp=r&sig=…"),
        (b"<html>", None, ""),
        (None, None, ""),
    ],
)  # fmt: skip
def test_an_error_gives_the_services_code_and_words(body, cause, said):
    with scripted_project((400, body)) as (project, _):
        errors = [failure(project.catalog.get, "a", "1"), failure(project.evals.get_eval, "e")]
    for error in errors:
        assert error.code == cause
        assert error.message.endswith(f": the service answered 400{said}")


def test_a_slow_page_is_asked_for_again_smaller_from_the_same_cursor():
    first = {"data": [{"id": "1"}], "has_more": True}
    with scripted_project(
        (200, first), (504, {}), (504, {}), (200, b'{"data":[{"score":NaN}]}')
    ) as (project, seen):
        items = list(project.evals.output_items("e", "r"))

    assert repr(items) == "[{'id': '1'}, {'score': nan}]"
    assert [request.path.partition("?")[2] for request in seen] == [
        "limit=100",
        *(f"limit={limit}&after=1" for limit in (100, 25, 6)),
    ]


@pytest.mark.parametrize("data", [[], [{"id": "1"}]])
def test_results_that_promise_more_and_go_nowhere_are_an_error(data):
    with scripted_project((200, {"data": data, "has_more": True})) as (project, _):
        assert "leads to no new page" in failure(list, project.evals.output_items("e", "r")).message


@pytest.mark.parametrize(
    "again", [{"data": [{"id": "1"}]}, {"data": [], "last_id": "1", "has_more": True}]
)
def test_a_page_that_comes_round_again_is_an_error(again):
    first = {"data": [{"id": "1"}], "has_more": True}
    with scripted_project((200, first), (200, again), (200, {"data": []})) as (project, _):
        assert "leads to no new page" in failure(list, project.evals.output_items("e", "r")).message


def test_evals_and_runs_are_asked_for_newest_first():
    with scripted_project((200, {"data": []})) as (project, seen):
        assert [*project.evals.list_evals(), *project.evals.list_runs("e")] == []
    assert ["order=desc" in request.path for request in seen] == [True, True]


def test_a_cancel_is_repeated_and_extra_body_joins_the_request(project, emulator):
    emulator.faults.hold_runs = True
    project.catalog.create(code(), {})
    run = start(project, inline([{}]))
    emulator.faults.fail("POST", "cancel", 503)

    project.evals.cancel_run(run["eval_id"], run["id"])

    assert project.evals.get_run(run["eval_id"], run["id"])["status"] == "canceled"
    payload = {"data_source": inline([{}]), "extra_body": {"evaluation_level": "word"}}
    assert "evaluation_level" in failure(project.evals.create_run, run["eval_id"], payload).message


def test_pages_grow_back_after_a_passing_failure():
    pages = [(200, {"data": [{"id": str(n)}], "has_more": True}) for n in range(40)]
    end = (200, {"data": [], "last_id": "39", "has_more": False})
    with scripted_project((503, {}), *pages, end) as (project, seen):
        assert len(list(project.evals.output_items("e", "r"))) == 40

    limits = [request.path.split("limit=")[1].partition("&")[0] for request in seen]
    assert limits == ["100", *["25"] * 20, *["50"] * 20, "100"]


def test_half_a_character_survives_both_ways():
    with scripted_project((201, {"id": "e", "name": "\ud83d"})) as (project, seen):
        assert project.evals.create_eval({"name": "\ud83d"})["name"] == "\ud83d"
    assert seen[0].body == b'{"name":"\\ud83d"}'


def test_a_server_that_is_not_there_is_reported_in_a_few_words(pauses):
    with scripted_server(None) as gone:
        pass
    with Project(gone.url) as project:
        errors = [failure(project.catalog.get, "a", "1"), failure(project.evals.get_eval, "e")]
    assert all(re.search(r"no reply came \([\w ]*refused[\w ]*\)$", e.message) for e in errors)
