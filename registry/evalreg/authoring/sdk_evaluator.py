"""An evaluator as a callable, for `azure.ai.evaluation.evaluate()` and Agent Framework."""

import json
import threading
from inspect import Parameter, Signature
from typing import Any

from evalreg.authoring.single_rows import SingleRows
from evalreg.context import Context
from evalreg.foundation.definition import Definition, Json
from evalreg.foundation.errors import EvalregError
from evalreg.grading.entries import read_entries
from evalreg.grading.scorer import LocalCriterion, Scorer
from evalreg.kinds.criterion import Criterion, CriterionOptions, build_criterion
from evalreg.kinds.mapping import RunInputs
from evalreg.reply.eval_items import ITEM_FIELDS, is_eval_item, row_of_eval_item
from evalreg.run.evaluators import working_evaluators
from evalreg.source.loading import folder_names, validate
from evalreg.source.tree import EVALUATORS
from evalreg.store.result import outcome_of
from evalreg.suite.spec import SuiteSpec

#: The grader would give a score without seeing the answer, or what the agent did.
_BLIND = ("E516", "E546", "E547")
#: Not `kwargs`, for which `evaluate()` allows no default.
_REST = "other_columns"


class _AnyColumns(Parameter):
    """`**columns` with a default, since Agent Framework refuses any parameter that has none."""

    default = None


class SdkEvaluator:
    """Grades one row a call, just as `score` does. Any thread may call it."""

    def __init__(
        self, context: Context, definition: Definition, threshold: float | None = None
    ) -> None:
        self._context, self._definition = context, definition
        self.__name__ = definition.name
        # Agent Framework passes only what a signature names, and `evaluate()` every column.
        named = (Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in ITEM_FIELDS)
        self.__signature__ = Signature([*named, _AnyColumns(_REST, Parameter.VAR_KEYWORD)])
        self._scorers: dict[str, Scorer] = {}
        self._opening = threading.Lock()
        pin, options, judge = definition.pin(None), CriterionOptions(threshold), context.judge_name
        criterion, problems = build_criterion(pin.name, pin, options, RunInputs(), judge)
        for problem in problems:
            raise EvalregError(problem.message, problem.hint)
        self._scorer_for(criterion)
        self._rows = SingleRows(definition, judge, threshold)

    def __call__(self, /, **kwargs: Any) -> Json:
        """Take the row's columns, and return `NAME` with `NAME_result`, `_threshold`, `_reason`.

        Agent Framework gets `score`, `passed` and `reason`. Raises `EvalregError` where the row
        could not be graded.
        """
        # `evaluate()` passes each default of the signature.
        defaults = (*ITEM_FIELDS, _REST)
        kwargs = {k: v for k, v in kwargs.items() if v is not None or k not in defaults}
        if not is_eval_item(kwargs):
            return self._grade(kwargs)
        graded, name = self._grade(row_of_eval_item(kwargs)), self.__name__
        score = {} if graded[name] is None else {"score": graded[name]}
        outcome = graded[f"{name}_result"]
        return score | {"passed": outcome == "pass", "reason": graded[f"{name}_reason"] or outcome}

    def _grade(self, columns: Json) -> Json:
        name = self.__name__
        # pandas gives NaN, the one value unequal to itself, for a column that a row lacks.
        given = {key: value for key, value in columns.items() if (value != value) is not True}
        row = json.loads(json.dumps(given, default=_plain))
        shown = self._rows.show(row, others=columns.keys() - given.keys())
        criterion = shown.criterion
        for problem in filter(None, [shown.unseen_calls, *shown.problems]):
            if problem.code in _BLIND or not criterion.is_code:
                message = f"`{name}` could not grade the row: {problem.message}"
                raise EvalregError(message, "pass that column, even if it is empty")
        [(_, entries)] = self._scorer_for(criterion).entries([shown.row])
        result = read_entries(criterion, entries)
        if result["error"] is not None:
            raise EvalregError(f"`{name}` could not grade the row: {result['error']}")
        is_skipped = outcome_of(result) == "skipped"
        return {
            name: result["score"],
            f"{name}_result": "not_applicable" if is_skipped else outcome_of(result),
            f"{name}_threshold": criterion.scale.threshold,
            f"{name}_reason": result["reason"] or "",
        }

    def _scorer_for(self, criterion: Criterion) -> Scorer:
        """A judge's mapping follows the columns that a row has. Code finds them in its item."""
        key = "" if criterion.is_code else json.dumps(criterion.mapping)
        context = self._context
        with self._opening:
            if key not in self._scorers:
                folder = context.root / EVALUATORS / criterion.name
                scorer = Scorer(
                    [LocalCriterion(criterion, self._definition, folder)], judge=context.judge
                )
                self._scorers[key] = context.keep_open(scorer)
            return self._scorers[key]


def open_evaluator(context: Context, name: str, threshold: float | None) -> SdkEvaluator:
    """Return the callable for a folder, or else for a pin. It works until the context closes."""
    return SdkEvaluator(context, _definition_of(context, name), threshold)


def _definition_of(context: Context, name: str) -> Definition:
    if name in folder_names(context.root) or name not in context.lock.pins:
        validate(context.root, [name]).valid()
    # As a suite's, so that it is found and checked as `score` does it.
    suite = SuiteSpec.of_evaluator(name, context.environment.lockfile)
    definition = working_evaluators(context, suite)[name].definition
    assert definition is not None
    return definition


def _plain(value: Any) -> Any:
    """Return the JSON form of a date, or of what pandas and numpy have made of a column."""
    for method in ("isoformat", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise EvalregError(f"a column holds a {type(value).__name__}", "pass only JSON values")
