"""The evals that `deploy` has made for a rule. They outlast it, and so show that it was deleted."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from evalreg.foundation.definition import Json
from evalreg.grading.entries import as_object, as_objects
from evalreg.kinds.base import JUDGE_PARAMETERS
from evalreg.kinds.lock import Lock
from evalreg.kinds.registry import kind_of
from evalreg.run.remote.creating import metadata_of

if TYPE_CHECKING:
    from evalreg.foundry.project import Project

#: The metadata entry that holds the id of an eval's rule.
RULE_KEY = "evalreg_rule"
#: The metadata entry that is "true" from `deploy --remove` until the eval is deployed again.
_REMOVED_KEY = "evalreg_removed"


def made_for(project: Project, rule_id: str) -> list[Json]:
    """Return a rule's evals, one for each change of pin. Any of them may have been named last."""
    evals = project.evals.list_evals()
    return [each for each in evals if metadata_of(each).get(RULE_KEY) == rule_id]


def was_deployed(project: Project, rule_id: str) -> bool:
    """Whether `deploy` has begun to make this rule, and `--remove` has not taken it away since."""
    return not all(map(_is_removed, made_for(project, rule_id)))


def set_removed(project: Project, evaluation: Json, *, removed: bool) -> None:
    if _is_removed(evaluation) != removed:
        metadata = metadata_of(evaluation) | {_REMOVED_KEY: str(removed).lower()}
        project.evals.set_metadata(str(evaluation["id"]), metadata)


def _is_removed(evaluation: Json) -> bool:
    return metadata_of(evaluation).get(_REMOVED_KEY) == "true"


def judges_in(evaluation: Json, lock: Lock) -> list[str]:
    """Return the judges that decide an eval's scores. Code gets a judge's name, but asks none."""
    code = {name for name, pin in lock.pins.items() if kind_of(pin.contract.type).is_code}
    criteria = as_objects(evaluation.get("testing_criteria"))
    return _judges_of(each for each in criteria if str(each.get("evaluator_name")) not in code)


def judge_sent_with(evaluation: Json) -> str | None:
    """Return the name that the environment's judge had when the eval was made."""
    return next(iter(_judges_of(as_objects(evaluation.get("testing_criteria")))), None)


def _judges_of(criteria: Iterable[Json]) -> list[str]:
    parameters = [as_object(each.get("initialization_parameters")) for each in criteria]
    named = (each.get(name) for each in parameters for name in JUDGE_PARAMETERS)
    return [str(name) for name in dict.fromkeys(filter(None, named))]
