"""Reading and writing the catalog."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from evalreg.foundation.definition import Details
from evalreg.foundry.project import Project, Timing
from evalreg.kinds import define
from support.service import code, failure, scripted_project


def entry(name="a", version="1", **fields):
    return {"name": name, "version": version, "definition": {"type": "code"}} | fields


@pytest.mark.parametrize("noisy", [False, True])
def test_a_version_reads_back_as_it_was_sent(project, emulator, noisy):
    emulator.faults.noisy_echo = noisy
    sent = replace(code(threshold=0.7), details=Details("Score", "Echoes x", ("safety",)))

    created = project.catalog.create(sent, {"commit": "abc"})

    assert (created.version, created.digest, created.metadata) == (
        "1",
        sent.digest,
        {"commit": "abc"},
    )
    assert created.definition.details == sent.details
    assert (created.definition.body["metrics"]["result"]["threshold"] != 0.7) == noisy
    assert project.catalog.get("score", "1") == created == project.catalog.newest()["score"]


def test_levels_and_what_the_service_adds_to_a_rubric_keep_the_digest(project):
    prompt = define("tone", {"type": "prompt", "prompt_text": "Rate"}, ["conversation"])
    rubric = define("polite", {"type": "rubric", "dimensions": [{"id": "a", "description": "A"}]})

    assert project.catalog.create(prompt, {}).digest == prompt.digest
    echoed = project.catalog.create(rubric, {})
    assert (echoed.digest, "data_schema" in echoed.definition.body) == (rubric.digest, True)


def test_details_are_updated_in_place_and_can_be_cleared(project):
    created = project.catalog.create(replace(code(), details=Details("Old", "Old")), {"k": "v"})
    updated = project.catalog.update_details("score", "1", Details("New"))

    assert updated.definition.details == Details("New")
    assert (updated.digest, updated.metadata) == (created.digest, created.metadata)


def test_every_page_is_read_and_versions_are_read_lazily(project, emulator):
    with ThreadPoolExecutor(8) as threads:
        list(
            threads.map(lambda name: project.catalog.create(code(name), {}), [*"abcde", *"a" * 10])
        )
    emulator.faults.largest_page = 2
    emulator.requests.clear()

    assert next(project.catalog.versions("a")).version == "11"
    assert len(emulator.requests) == 1
    assert [int(each.version) for each in project.catalog.versions("a")] == list(range(11, 0, -1))
    newest = {name: each.version for name, each in project.catalog.newest().items()}
    assert newest == {"a": "11", **dict.fromkeys("bcde", "1")}


def test_only_a_404_means_absent(project, emulator):
    assert (project.catalog.get("score", "1"), list(project.catalog.versions("score"))) == (
        None,
        [],
    )

    emulator.faults.fail("GET", "", 403, times=None)
    assert failure(project.catalog.get, "score", "1").status == 403
    assert failure(list, project.catalog.versions("score")).status == 403


def test_a_404_on_a_later_page_is_an_error(project, emulator):
    for _ in range(2):
        project.catalog.create(code(), {})
    emulator.faults.largest_page = 1
    emulator.faults.fail("GET", "continuationToken", 404)

    assert failure(list, project.catalog.versions("score")).status == 404


def test_a_create_sends_the_preview_header_and_accepts_a_200():
    with scripted_project((200, entry())) as (project, seen):
        assert project.catalog.create(code("a"), {}).version == "1"
    assert seen[0].path == "/p/evaluators/a/versions?api-version=v1"
    assert seen[0].headers["Foundry-Features"] == "Evaluations=V1Preview"


def test_versions_are_ordered_as_numbers_whatever_the_listing_says():
    page = {"value": [entry(version=v) for v in ("9", "10", "x")] + [entry("builtin.f1")]}
    with scripted_project((200, page)) as (project, _):
        assert {name: each.version for name, each in project.catalog.newest().items()} == {
            "a": "10"
        }
        assert [each.version for each in project.catalog.versions("a")] == ["10", "9", "1", "x"]


@pytest.mark.parametrize("definition", [None, "text", {"type": "code", "metrics": {"m": 3}}])
def test_a_malformed_evaluator_does_not_hide_the_others(definition):
    page = {"value": [entry("odd", definition=definition, metadata=[], created_at=5), entry()]}
    with scripted_project((200, page)) as (project, _):
        listed = project.catalog.newest()
    assert [each.definition.contract.type for each in listed.values()] == ["other", "code"]


@pytest.mark.parametrize(
    "body", [b"<html>Sign in</html>", b"", b"[" * 10**5, [], {}, {"value": [{}]}], ids=range(6)
)
def test_an_odd_reply_is_never_an_empty_listing(body):
    with scripted_project((200, body)) as (project, _):
        assert "could not list the evaluators: the reply" in failure(project.catalog.newest).message


def test_a_listing_that_links_to_itself_ends():
    with scripted_project((200, {"value": [], "nextLink": "/p?page=2"})) as (project, seen):
        assert "already read" in failure(project.catalog.newest).message
    assert len(seen) == 2


def test_the_clock_is_the_servers_and_never_ahead_of_it(project, emulator):
    emulator.faults.clock_skew = -3600
    earliest = datetime.now(UTC) - timedelta(hours=1, seconds=30)
    assert earliest < project.catalog.now() <= datetime.now(UTC) - timedelta(hours=1)


def test_without_the_emulators_header_the_real_figures_and_the_date_header_hold(project, emulator):
    emulator.faults.announce_timing, emulator.faults.clock_skew = False, 3600

    behind = datetime.now(UTC) + timedelta(hours=1) - project.catalog.now()

    assert abs(behind) < timedelta(seconds=30)
    assert replace(project.timing, backoff=1) == Timing()


def test_a_name_cannot_lead_to_another_route(project):
    assert "cannot name anything" in failure(list, project.catalog.versions("..")).message
    assert "cannot name anything" in failure(project.catalog.get, "a", "\udcff").message
    assert project.catalog.get("a/b?c", "1") is None


def test_only_a_server_on_loopback_can_shorten_the_waits(emulator, monkeypatch):
    monkeypatch.setattr("evalreg.foundry.connection.is_loopback", lambda url: False)
    with Project(emulator.endpoint, emulator.token) as project:
        project.catalog.newest()
        assert project.timing == Timing()
