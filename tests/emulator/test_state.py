"""The emulator's state outlives it, and can be shared."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count
from urllib.parse import urlsplit

import pytest

from evalreg.emulator.server import Emulator
from evalreg.foundation.errors import EvalregError
from evalreg.foundry.project import Project
from support.repository import flat
from support.service import code, criterion, failure, finish, from_item, inline, scores, start, wait

ROWS = [{"x": index / 10} for index in range(10)]
SCORE = criterion(mapping=from_item("x"))


@contextmanager
def started(folder, script=None):
    with (
        Emulator(folder / "state", root=folder) as emulator,
        Project(emulator.endpoint, emulator.token) as project,
    ):
        if script:
            emulator.faults.scores["score"] = script
        yield project


@pytest.fixture
def stall(monkeypatch):
    """A script that grades four rows, each saved at once, and waits at the fifth until released."""
    monkeypatch.setattr("evalreg.emulator.runner._SAVE_BYTES", 0)
    monkeypatch.setattr("evalreg.emulator.runner._STOP_SECONDS", 0.01)
    calls, released = count(), threading.Event()

    def script(inputs):
        if next(calls) == 4:
            released.wait(60)
        return inputs["x"]

    script.release = released.set
    yield script
    released.set()


def stalled_run(project):
    project.catalog.create(code(schema=flat(["x"], x="number")), {})
    run = start(project, inline(ROWS), SCORE)
    return wait(project, run, lambda run: run["result_counts"]["total"] == 4)


def test_a_stopped_run_goes_on_from_where_it_was(tmp_path, stall):
    with started(tmp_path, stall) as project:
        run = stalled_run(project)
    stall.release()

    with started(tmp_path, lambda inputs: 1) as project:
        run, items = finish(project, run)

    assert scores(items) == [0, 0.1, 0.2, 0.3, *[1] * 6]
    assert [item["datasource_item_id"] for item in items] == list(range(10))
    assert run["per_testing_criteria_results"] == [
        {"testing_criteria": "score", "passed": 6, "failed": 4, "errored": 0, "skipped": 0}
    ]


def test_a_second_emulator_leaves_a_run_to_the_one_that_has_it(tmp_path, stall):
    with started(tmp_path, stall) as first, started(tmp_path, lambda inputs: 1) as second:
        run = stalled_run(first)
        for _ in range(5):
            assert second.evals.get_run(run["eval_id"], run["id"])["status"] == "in_progress"
        stall.release()
        assert scores(finish(second, run)[1]) == [row["x"] for row in ROWS]


def test_a_cancelled_run_gains_no_more_items(tmp_path, stall):
    with started(tmp_path, stall) as project:
        run = stalled_run(project)
        project.evals.cancel_run(run["eval_id"], run["id"])
        stall.release()
    with started(tmp_path) as project:
        run, items = finish(project, run)
    assert (run["status"], len(items)) == ("canceled", 4)


def test_emulators_that_share_a_state_never_give_one_number_twice(tmp_path):
    def publish(_):
        with started(tmp_path) as project:
            return [
                int(project.catalog.create(code(schema=flat(["x"], x="number")), {}).version)
                for _ in range(5)
            ]

    with ThreadPoolExecutor(4) as threads:
        numbers = [number for made in threads.map(publish, range(4)) for number in made]
    assert sorted(numbers) == list(range(1, 21))


def test_a_dataset_outlives_the_port_and_the_token(tmp_path, repo):
    with started(tmp_path) as project:
        project.datasets.upload("rows", "1", repo.write("rows.jsonl", "{}"))
    with started(tmp_path) as project:
        assert project.datasets.download("rows", "1", tmp_path)[1].read_text() == "{}"


def newer(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    "damage", [newer, lambda path: path.write_text("?" * 999), lambda path: path.mkdir()]
)
def test_a_state_that_cannot_be_used_says_how_to_start_afresh(tmp_path, damage):
    damage(tmp_path / "state.db")
    with (
        pytest.raises(EvalregError, match=r"cannot be used: .*\nhint: delete"),
        Emulator(tmp_path, root=tmp_path),
    ):
        pass


def test_a_port_in_use_is_a_clear_error(emulator, tmp_path):
    port = urlsplit(emulator.endpoint).port
    with (
        pytest.raises(EvalregError, match=f"cannot listen on port {port}"),
        Emulator(tmp_path, root=tmp_path, port=port),
    ):
        pass


def test_a_fault_in_the_emulator_is_a_500_that_names_it(project, emulator):
    emulator.faults.largest_page = None
    assert "The emulator failed: TypeError" in failure(project.catalog.newest).message
