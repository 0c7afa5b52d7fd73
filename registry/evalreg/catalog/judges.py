"""Finding the models behind an environment's judges: from replies, or from a deployment."""

from collections.abc import Sequence
from dataclasses import replace

from evalreg.context import Context
from evalreg.evidence.stamp import NOTICE, Evidence
from evalreg.foundation.definition import Published
from evalreg.foundation.errors import EvalregError
from evalreg.kinds.judge_identity import JudgeIdentity, deployed, no_model, unknown_model


class Judges:
    """The judges of one job: those of the project, or else those that grade on this machine.

    Each name is looked up once, so make a new one for each job.
    """

    def __init__(self, context: Context, *, in_project: bool = True) -> None:
        self._context = context
        #: The environment's judge, if it names one.
        self.name = context.judge_name
        self._is_local = not in_project or context.environment.is_local
        self._found: dict[tuple[str, ...], JudgeIdentity] = {}

    def that_graded(self, name: str, expected: Sequence[str] = ()) -> JudgeIdentity:
        """Return the judge with every model that it showed in the grading which has just ended."""
        return self._look_up(name, expected, is_afresh=False)

    def now(self, name: str, expected: Sequence[str] = ()) -> JudgeIdentity:
        """Return the judge as it is now. If it has several models, `expected` are looked for."""
        return self._look_up(name, expected, is_afresh=True)

    def change_since(self, earlier: JudgeIdentity, what: str) -> str | None:
        """Return how the environment's judge is not the `earlier` one of `what`, if it is not."""
        return self._change(self.name or earlier.name, earlier, what)

    def swap_since(self, earlier: JudgeIdentity, what: str) -> str | None:
        """Return how the model behind the `earlier` judge's own name has changed, if it has."""
        return self._change(earlier.name, earlier, what)

    def swap_since_calibration(self, version: Published) -> str | None:
        """Return how the model has changed since the version was calibrated, if it has."""
        evidence = Evidence.on(version.definition)
        judge = evidence.judge_identity if evidence else None
        # A team with a judge of its own has no stake in the owner's.
        if judge is None or self.name not in (None, judge.name):
            return None
        return self.swap_since(judge, f"the calibration of `{version.name}`")

    def as_shown(self, version: Published) -> Published:
        """Return the version with the cause in place of a stale calibration's figures."""
        if change := self.swap_since_calibration(version):
            return replace(version, notices={**version.notices, NOTICE: f"stale: {change}"})
        return version

    def _change(self, name: str, earlier: JudgeIdentity, what: str) -> str | None:
        if earlier.models:
            return self.now(name, earlier.models[:1]).change_from(earlier)
        self._context.listener.note(f"warning: {no_model(what)}")
        return JudgeIdentity(name).change_from(earlier)

    def _look_up(self, name: str, expected: Sequence[str], *, is_afresh: bool) -> JudgeIdentity:
        key = (name, *expected) if self._is_local else (name,)
        if key not in self._found:
            try:
                if self._is_local:
                    served = self._context.judge().models
                    if is_afresh and not self._found:
                        served.forget()
                    found = JudgeIdentity(name, served.of(name, expected), served.idle(name))
                else:
                    found = JudgeIdentity(name, (self._deployed(name),))
            except EvalregError as error:
                self._context.listener.note(unknown_model(name, error.message))
                found = JudgeIdentity(name)
            self._found[key] = found
        return self._found[key]

    def _deployed(self, name: str) -> str:
        # A judge named `connection/deployment` lives in another resource.
        if "/" in name or not (found := self._context.project().deployed_model(name)):
            raise EvalregError("the project has no deployment of that name", "")
        return deployed(*found)
