"""Whether a run grades whole conversations, or their turns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalreg.foundation.diagnostics import Problem
from evalreg.kinds.criterion import Criterion
from evalreg.suite.evaluator import Evaluators
from evalreg.suite.spec import SuiteSpec

#: These are made of other evaluators, and hand the level on to them as an init parameter.
_COMBINED = ("builtin.output_quality", "builtin.tool_use_quality")


def level_of(suite: SuiteSpec, criteria: Sequence[Criterion], evaluators: Evaluators) -> str | None:
    """Return the run's `evaluation_level`, or None if no criterion is given a conversation.

    Unless the suite chooses, it is `conversation` if every criterion is given one and can grade it.
    """
    if suite.level:
        return suite.level
    # Those that `--only` left out count too, or it would change the scores of the rest.
    names = [*suite.evaluators, *(name for name in suite.left_out_evaluators if name in evaluators)]
    levels = [evaluators[name].pin.contract.levels for name in names]
    given = ["messages" in each.mapping for each in criteria]
    if all("turn" not in each for each in levels):
        return "conversation"
    if all(given) and all("conversation" in each for each in levels):
        return "conversation"
    return "turn" if any(given) else None


def at_level(criterion: Criterion, level: str | None) -> Criterion:
    takes_level = "evaluation_level" in criterion.pin.contract.parameters
    if not (level and takes_level and criterion.pin.name in _COMBINED):
        return criterion
    return replace(criterion, parameters={"evaluation_level": level} | criterion.parameters)


def level_problems(criteria: Sequence[Criterion], level: str | None) -> Iterator[Problem]:
    """Yield each criterion that cannot grade at the run's level."""
    for each in criteria:
        name, levels, key = each.pin.name, each.pin.contract.levels, ("criteria", each.name)
        if level != "conversation" and "turn" not in levels:
            message = f"`{name}` grades whole conversations, and other criteria grade turns"
            yield Problem("E545", message, "give it a suite of its own", key)
        elif level == "conversation" and "conversation" not in levels:
            message = f'`{name}` grades only turns, and the suite has `level = "conversation"`'
            yield Problem("E545", message, "give it a suite of its own", key)
        elif level == "conversation" and "turn" in levels and "messages" not in each.mapping:
            message = f"`{name}` is given no `messages`, so it has no conversation to grade"
            yield Problem("E545", message, "add that column, or remove `level`", key)
