"""What `verify` finds of a deployed rule."""

from dataclasses import dataclass
from enum import StrEnum

from evalreg.foundation.definition import Json


class RuleState(StrEnum):
    SOUND = "sound"
    #: The rule follows the lockfile, but its suite has gone.
    ORPHAN = "orphan"
    #: The rule was removed on purpose, or was never deployed in a project that is not prod.
    UNDEPLOYED = "undeployed"
    #: The rule has gone without a `deploy --remove`, or prod never had it.
    MISSING = "missing"
    DISABLED = "disabled"
    EDITED = "edited"
    BEHIND = "behind"
    #: Another model stands behind a judge's name than when the rule was deployed.
    STALE = "stale"


@dataclass(frozen=True)
class RuleCheck:
    """One suite's rule, with the `reasons` for its state."""

    suite: str
    rule: str
    state: RuleState
    reasons: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.state in (RuleState.SOUND, RuleState.ORPHAN, RuleState.UNDEPLOYED)

    def to_dict(self) -> Json:
        names = {"suite": self.suite, "rule": self.rule}
        return names | {"state": self.state.value, "reasons": list(self.reasons)}
