"""The progress line."""

import pytest

from evalreg.cli import progress


@pytest.fixture
def line(monkeypatch):
    def last_drawn(*reports, columns=100):
        drawn = []
        bar = progress.ProgressBar(drawn.append, lambda: columns)
        for *report, second in reports:
            monkeypatch.setattr(progress.time, "monotonic", lambda second=second: 100 + second)
            bar.advance(*report)
        return " ".join(drawn[-1].split())

    return last_drawn


def test_stages_that_overlap_each_show_their_rate_and_time_left(line):
    reports = [
        ("Answering", 50, 500, 0),
        ("Grading", 0, 500, 1),
        ("Grading", 20, 500, 5),
        ("Answering", 150, 500, 5),
    ]
    assert "Answering 150/500 00:17 left 20.00/s" in line(*reports)
    assert "Grading 20/500 01:36 left 5.00/s" in line(*reports)
    assert len(line(*reports, columns=20)) < 20


def test_a_stage_that_is_finished_or_left_behind_is_dropped(line):
    reports = [
        ("Run is queued", 0, 9, 0),
        ("Answering", 0, 9, 1),
        ("Grading", 1, None, 2),
        ("Answering", 9, 9, 3),
    ]
    assert line(*reports) == "Grading 1"
