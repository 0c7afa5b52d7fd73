"""The built-ins that are arithmetic on a row: text overlap, retrieval and tool order."""

import copy
import math
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from evalreg.foundation.definition import Json
from evalreg.foundation.errors import EvalregError
from evalreg.grading.builtins import library
from evalreg.grading.entries import error_entry, score_entry
from evalreg.grading.judge import replies
from evalreg.grading.judge.method import JudgeCalls, Method
from evalreg.kinds import kind_of, text_metrics
from evalreg.kinds.base import JUDGE_PARAMETERS
from evalreg.kinds.criterion import Criterion

# NLTK loads its corpora on first use, which is not thread-safe. The work is all CPU anyway.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True)
class Computed:
    """A built-in that needs no judge.

    `key` is the library's name for the score, and `renames` gives its names for inputs.
    """

    path: str
    key: str
    needs_nltk: bool = False
    renames: Mapping[str, str] = field(default_factory=dict)

    def grader(self, criterion: Criterion, judge: object) -> Method:
        pin = criterion.pin
        evaluator = self._evaluator(criterion)
        metrics = kind_of(pin.contract.type).metrics(pin.name, pin.contract)
        keys = {metric: metric if len(metrics) > 1 else self.key for metric in metrics}

        def grade(item: Json, trial: JudgeCalls) -> list[Json]:
            inputs = copy.deepcopy(replies.row_inputs(criterion, item))
            if cause := next(text_metrics.unreadable(pin.name, inputs), None):
                raise replies.NoVerdictError(f"{cause}\nhint: {text_metrics.HINT}")
            with _ONE_AT_A_TIME:
                result = library.call(
                    evaluator, {self.renames.get(name, name): inputs[name] for name in inputs}
                )
            values = result | (result.get(f"{self.key}_properties") or {})
            return [_entry(criterion.name, metric, values, key) for metric, key in keys.items()]

        return Method(grade)

    def _evaluator(self, criterion: Criterion) -> Callable[..., Json]:
        name = criterion.pin.name
        library.version(name)
        build = library.evaluator_class(self.path)
        if self.needs_nltk:
            library.require_nltk_data(name)
        # The library refuses a threshold of `1`, and takes `1.0`.
        parameters = {
            key: float(value) if key.endswith("threshold") and isinstance(value, int) else value
            for key, value in criterion.parameters.items()
            if key not in JUDGE_PARAMETERS
        }
        try:
            evaluator: Callable[..., Json] = build(**parameters)
        except Exception as error:
            message = f"`{name}` refuses its init parameters: {error}"
            raise EvalregError(message, "correct the criterion's `parameters`") from None
        return evaluator


def _entry(name: str, metric: str, values: Json, key: str) -> Json:
    score = float(values.get(key, math.nan))
    if not math.isfinite(score):
        return error_entry(name, f"`{metric}` is not defined for this row") | {"metric": metric}
    return score_entry(name, metric, score, values.get(f"{key}_result") == "pass")
