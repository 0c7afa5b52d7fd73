"""The evals that `deploy` has made for a rule. They outlast it, and so show that it was deleted."""

from __future__ import annotations

from typing import TYPE_CHECKING

from evalreg.foundation.definition import Json
from evalreg.grading.entries import as_object, as_objects
from evalreg.kinds.base import JUDGE_PARAMETERS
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


def judges_in(evaluation: Json) -> list[str]:
    """Return the names of the judges that an eval's criteria use."""
    criteria = as_objects(evaluation.get("testing_criteria"))
    parameters = [as_object(each.get("initialization_parameters")) for each in criteria]
    named = (each.get(name) for each in parameters for name in JUDGE_PARAMETERS)
    return [str(name) for name in dict.fromkeys(filter(None, named))]
