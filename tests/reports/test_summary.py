"""`summary.check()` and `summary.records()`."""

import pytest

import evalreg
from support.reports import save_pending, score


@pytest.fixture
def workspace(repo):
    with evalreg.Workspace.open() as opened:
        yield opened


def test_check_raises_with_the_failed_gates_and_their_rows(repo, workspace):
    score(repo, [1, 0.25, 0], gate="{ min_mean = 0.4 }")
    summary = workspace.score("suite.toml")
    assert isinstance(summary, evalreg.Summary)
    summary.check()
    score(repo, [1, 0.25, 0], gate="{ min_mean = 0.9 }")
    with pytest.raises(AssertionError, match=r"^quiz failed: 1 of 2 gates not met") as raised:
        workspace.report("latest").check()
    assert "min_mean = 0.9" in str(raised.value)
    assert "answer: answer 3" in str(raised.value)


def test_check_does_not_pass_a_run_that_is_still_going(repo, workspace):
    save_pending(repo, "going")
    with pytest.raises(AssertionError, match="the run is still going"):
        workspace.report("going").check()


def test_records_are_flat_and_pandas_takes_them(repo, workspace):
    score(repo, [{"mark": 1, "answer": "the truth", "tags": ["a"]}, None])
    summary = workspace.report("latest")
    first, second = summary.records()
    assert first == {
        "row": 1, "id": "q1", "trial": 1,
        "inputs.id": "q1", "inputs.query": "question 1", "inputs.mark": 1,
        "inputs.answer": "the truth", "inputs.tags": '["a"]',
        "answer": "answer 1", "tool_calls": None, "seconds": None, "tokens": None,
        "marks.outcome": "pass", "marks.score": 1, "marks.passed": True,
        "marks.reason": None, "marks.error": None,
    }  # fmt: skip
    assert (second["marks.outcome"], second["marks.score"]) == ("error", None)
    frame = pytest.importorskip("pandas").DataFrame(summary.records())
    assert (len(frame), frame["marks.score"].mean()) == (2, summary.criteria["marks"].observed_mean)
