"""Uploading and downloading datasets."""

import logging

import pytest

from support.service import code, failure, finish, scores, scripted_project, start


def test_an_uploaded_file_can_be_run_and_downloaded(project, repo, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "evalreg")
    rows = repo.write("my rows é.jsonl", [{"x": 0.25}, {"x": 1}])
    project.catalog.create(code(), {})

    identity = project.datasets.upload("rows", "abc", rows)
    run = start(project, {"type": "jsonl", "source": {"type": "file_id", "id": identity}})
    found, copy = project.datasets.download("rows", "abc", tmp_path / "cache")

    assert scores(finish(project, run)[1]) == [0.25, 1]
    assert (found, copy.suffix, copy.read_bytes()) == (identity, ".jsonl", rows.read_bytes())
    assert "PUT" in caplog.text
    assert "sig=" not in caplog.text


@pytest.mark.parametrize("size", [0, 9 * 2**20])
def test_empty_and_large_files_survive_the_round_trip(project, repo, tmp_path, size):
    path = repo.write("rows.csv", (bytes(range(251)) * (size // 251 + 1))[:size])
    project.datasets.upload("rows", "1", path)
    assert project.datasets.download("rows", "1", tmp_path)[1].read_bytes() == path.read_bytes()


def test_an_existing_version_is_reused_without_a_transfer(project, emulator, repo):
    path = repo.write("rows.jsonl", [{"x": 1}])
    identity = project.datasets.upload("rows", "1", path)
    emulator.requests.clear()

    assert project.datasets.upload("rows", "1", path) == identity
    assert [method for method, _ in emulator.requests] == ["GET"]


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH"])
@pytest.mark.parametrize("outcome", [503, "drop"])
def test_an_upload_survives_a_lost_reply_at_each_step(
    project, emulator, repo, tmp_path, method, outcome
):
    fault = emulator.faults.fail(method, "", outcome, after_commit=True)
    project.datasets.upload("rows", "1", repo.write("rows.jsonl", b"{}\n"))

    assert fault.hits == 1
    assert project.datasets.download("rows", None, tmp_path)[1].read_bytes() == b"{}\n"


def test_the_newest_version_is_the_last_made_whatever_it_is_called(project, repo, tmp_path):
    for version in ("9", "zz", "10"):
        project.datasets.upload("rows", version, repo.write("rows.jsonl", version))
    assert project.datasets.download("rows", None, tmp_path)[1].read_text() == "10"


@pytest.mark.parametrize("version", [None, "2"])
def test_a_missing_dataset_is_named(project, tmp_path, version):
    error = failure(project.datasets.download, "rows", version, tmp_path)
    assert error.message.startswith("the project has no dataset `rows`")


def test_a_refusal_by_storage_names_the_role_and_hides_the_signature(project, emulator, repo):
    emulator.faults.fail("PUT", "/storage", 403, code="AuthorizationFailure")
    error = failure(project.datasets.upload, "rows", "1", repo.write("rows.jsonl", "{}"))
    assert "Storage Blob Data Contributor" in error.hint

    emulator.faults.fail("PUT", "/storage", "drop", times=None)
    assert "sig=" not in str(
        failure(project.datasets.upload, "rows", "1", repo.root / "rows.jsonl")
    )


def test_a_failed_download_leaves_no_file(project, emulator, repo, tmp_path):
    project.datasets.upload("rows", "1", repo.write("rows.jsonl", "{}"))
    emulator.faults.fail("GET", "/storage", 500, times=None)

    assert failure(project.datasets.download, "rows", "1", tmp_path / "cache").status == 500
    assert list((tmp_path / "cache").iterdir()) == []


@pytest.mark.parametrize(
    ("url", "words"),
    [("ftp://127.0.0.1/c?sig=s", "not reached over https"), (None, "has no `sasUri`")],
)
def test_rows_are_sent_only_to_storage_over_https(repo, url, words):
    grant = {"blobReference": {"credential": {"sasUri": url}}}
    with scripted_project((404, {}), (200, grant)) as (project, _):
        error = failure(project.datasets.upload, "rows", "1", repo.write("rows.jsonl", "{}"))
    assert words in error.message


def test_a_folder_dataset_is_refused(tmp_path):
    with scripted_project((200, {"type": "uri_folder"})) as (project, _):
        assert "is a folder" in failure(project.datasets.download, "rows", "1", tmp_path).message


def test_a_deleted_dataset_is_gone_with_its_file(project, repo, tmp_path):
    project.datasets.upload("rows", "1", repo.write("rows.jsonl", "{}"))
    project.datasets.delete("rows", "1")

    assert failure(project.datasets.download, "rows", "1", tmp_path).status == 404
    assert list((tmp_path / "emulator" / "blobs").iterdir()) == []
