"""Grading a row with any evaluator that is not code."""

from collections.abc import Callable
from dataclasses import dataclass

from evalreg.foundation.definition import Definition, Json
from evalreg.foundation.listener import Meter, unmetered
from evalreg.grading.builtins import builtin_grader
from evalreg.grading.entries import error_entry, read_entries
from evalreg.grading.judge.client import Judge
from evalreg.grading.judge.method import JudgeCalls, Method
from evalreg.grading.judge.prompts import prompt_grader
from evalreg.grading.judge.replies import NeedsProjectError, NoVerdictError
from evalreg.grading.judge.rubrics import rubric_grader
from evalreg.kinds.criterion import Criterion
from evalreg.store.result import Result

_GRADERS = {"prompt": prompt_grader, "rubric": rubric_grader, "builtin": builtin_grader}


@dataclass(frozen=True)
class Graded:
    """A row's result for one criterion, and the entries in which the service would report it."""

    result: Result
    entries: list[Json]


@dataclass(frozen=True)
class RowGrader:
    """Grades rows for one criterion. Any thread may call it."""

    criterion: Criterion
    method: Method

    def __call__(self, item: Json, trial: int = 0, on_call: Meter = unmetered) -> Graded:
        """Grade the row. `trial` counts from 0, and each trial asks the judge afresh.

        A row that cannot be graded gets an error. This raises only for what dooms every row.
        """
        spent = JudgeCalls(trial, on_call)
        try:
            entries = self.method.grade(item, spent)
        except NoVerdictError as error:
            entries = [error_entry(self.criterion.name, str(error))]
        result = read_entries(self.criterion, entries)
        if spent.seconds is not None:
            result["seconds"], result["tokens"] = round(spent.seconds, 3), spent.tokens
        return Graded(result, entries)

    def questions(self, item: Json) -> list[Json]:
        """Return what grading the row would ask the judge."""
        try:
            return self.method.questions(item)
        except NoVerdictError:
            return []


def row_grader(
    criterion: Criterion, definition: Definition, judge: Callable[[], Judge]
) -> RowGrader:
    """Return the criterion's grader. Raises `EvalregError` if it cannot be graded locally."""
    build = _GRADERS.get(definition.contract.type)
    if build is None:
        raise NeedsProjectError(criterion)
    return RowGrader(criterion, build(criterion, definition, judge))
