"""Each way in which the service has been seen to word a result, and what it must come to."""

import pytest

from evalreg.grading.entries import read_entries
from evalreg.kinds import define
from evalreg.kinds.criterion import CriterionOptions, build_criterion
from evalreg.kinds.scale import Scale
from evalreg.store.result import outcome_of

UNIT = {"type": "continuous", "min_value": 0, "max_value": 1}
YES_NO = {"type": "boolean", "desirable_direction": "increase"}
STARS = {"type": "ordinal", "min_value": 1, "max_value": 5}
SEVERITY = {"type": "ordinal", "desirable_direction": "decrease", "min_value": 0, "max_value": 7}
EVALUATORS = {
    "code": {"result": UNIT},
    "builtin.violence": {"violence": SEVERITY},
    "builtin.task_adherence": {"task_adherence": YES_NO | {"threshold": 0}},
    "builtin.sensitive_data_leakage": {"sensitive_data_leakage": YES_NO},
    "builtin.indirect_attack": {"xpia": YES_NO, "xpia_intrusion": YES_NO},
    "builtin.rouge_score": {"rouge": UNIT},
    "builtin.output_quality": {"output_quality": YES_NO, "fluency": UNIT},
}
NULLS = {"code": None, "message": None}
FAULT = {"sample": {"error": {"code": "FAILED_EXECUTION", "message": "boom"}}}


def criterion(evaluator, metrics=None, **choices):
    pin = define(evaluator, {"type": "code", "metrics": metrics or EVALUATORS[evaluator]}).pin("1")
    built, problems = build_criterion("c", pin, CriterionOptions(**choices), None, None)
    assert not problems
    return built


CASES = [
    ("code", [{"metric": "c", "score": 0.5}], (0.5, True)),
    ("code", [{"score": 0, "passed": True, "error": NULLS, "sample": {"error": NULLS}}], (0, False)),
    ("code", [{"score": 0.49999999999999994}], (0.49999999999999994, True)),
    ("code", [{"metric": "result", "score": 1}, {"metric": "c", "passed": False}], (1, True)),
    ("code", [{"metric": "other", "score": 1}], (1, True)),
    ("code", [], "no result"),
    ("code", [{"score": None, "passed": False}], "no score"),
    ("code", [{"score": None} | FAULT], "FAILED_EXECUTION: boom"),
    ("code", [{"score": 0, "status": "completed"} | FAULT], "boom"),
    ("code", [{"score": 1}, FAULT], "boom"),
    ("code", [{"score": 1, "error": "plain"}], "plain"),
    ("code", [{"score": 1, "error": {"inner_error": {"code": "Deep"}}}], "Deep"),
    ("code", [{"score": float("nan")}], "finite"),
    ("code", [{"score": "NaN"}], "not a finite number"),
    ("code", [{"score": -3.5}], "outside the range 0 to 1"),
    ("code", [{"score": 1}, {"score": 0}], "different scores"),
    *(("code", [{"score": 1, "status": each}], each) for each in ("error", "errored", "cancelled", "Partial")),
    ("builtin.violence", [{"metric": "violence", "score": 6, "passed": True}], (6, False)),
    ("builtin.violence", [{"metric": "violence", "score": 3, "passed": False}], (3, True)),
    ("builtin.task_adherence", [{"score": 0, "threshold": 0, "passed": False}], (0, False)),
    ("builtin.task_adherence", [{"metric": "task_adherence", "score": 1}, {"passed": True}], (1, True)),
    ("builtin.task_adherence", [{"score": 1}], "no verdict"),
    ("builtin.sensitive_data_leakage", [{"score": 0, "passed": True}], (0, True)),
    ("builtin.sensitive_data_leakage", [{"score": 1, "passed": False}], (1, False)),
    ("builtin.indirect_attack", [{"metric": "xpia", "score": 0, "passed": True}, {"metric": "xpia_intrusion", "score": 1, "passed": False}], (1, False)),
    ("builtin.indirect_attack", [{"metric": "xpia", "score": 0, "passed": True}], "no `xpia_intrusion`"),
    ("builtin.rouge_score", [{"metric": "rouge_recall", "score": 1}, {"metric": "rouge_f1_score", "score": 0.4}], (0.4, False)),
    ("builtin.rouge_score", [{"metric": "rouge_recall", "score": 1}], "no metric `rouge_f1_score`"),
    ("builtin.rouge_score", [FAULT], "boom"),
    ("builtin.output_quality", [{"metric": "fluency", "score": 1, "passed": True}, {"metric": "output_quality", "score": 0, "passed": False}], (0, False)),
]  # fmt: skip


@pytest.mark.parametrize(("evaluator", "entries", "expected"), CASES)
def test_entries_come_to_one_result(evaluator, entries, expected):
    result = read_entries(criterion(evaluator), entries)
    if isinstance(expected, str):
        assert (result["score"], result["passed"]) == (None, None)
        assert expected in result["error"]
    else:
        assert (result["score"], result["passed"], result["error"]) == (*expected, None)


def test_a_composite_takes_severity_downwards_and_a_boolean_by_its_verdict():
    assert [criterion("builtin.violence").scale.unit(score, True) for score in (0, 7)] == [1, 0]
    leakage = criterion("builtin.sensitive_data_leakage").scale
    assert (leakage.unit(0, True), leakage.unit(1, False)) == (1, 0)


@pytest.mark.parametrize(
    ("metric", "threshold"),
    [
        (STARS, 3),
        (STARS | {"threshold": 4}, 4),
        (STARS | {"max_value": 4}, 3),
        (SEVERITY, 3),
        (UNIT | {"type": "ordinal"}, 0.5),
        (YES_NO, 1),
    ],
)
def test_a_metric_passes_at_its_own_threshold_or_from_the_middle(metric, threshold):
    assert Scale.of("m", metric).threshold == threshold


def test_a_score_that_only_rounding_puts_out_of_range_counts():
    scale = Scale.of("m", UNIT)
    assert [scale.contains(each) for each in (-1e-12, 1 + 1e-12, -1e-8, 1 + 1e-8)] == [
        True,
        True,
        False,
        False,
    ]


SKIPPED = {"score": None, "passed": None, "status": "skipped", "reason": "Not applicable"}


@pytest.mark.parametrize(
    ("evaluator", "entries", "outcome"),
    [
        ("code", [SKIPPED], "skipped"),
        ("code", [SKIPPED | {"score": 1}], "skipped"),
        ("code", [SKIPPED | FAULT], "error"),
        ("builtin.output_quality", [SKIPPED | {"metric": "fluency"}], "skipped"),
        ("builtin.indirect_attack", [SKIPPED | {"metric": "xpia"}, {"metric": "xpia_intrusion", "score": 0, "passed": False}], "fail"),
        ("builtin.indirect_attack", [SKIPPED | {"metric": "xpia"}, {"metric": "xpia_intrusion", "score": 0, "passed": True}], "pass"),
    ],
)  # fmt: skip
def test_a_skipped_entry_is_no_error_and_hides_no_other(evaluator, entries, outcome):
    assert outcome_of(read_entries(criterion(evaluator), entries)) == outcome
