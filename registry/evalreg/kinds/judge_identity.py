"""Who judges: a deployment's name, and the models that stand behind it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from evalreg.foundation.text import quoted

_DEPLOYED = re.compile(r"(.+) \((.+)\)")
#: Azure's deployment that hands each call to another model, which its replies then name.
_ROUTER = "model-router"


@dataclass(frozen=True)
class JudgeIdentity:
    """A judge's name and its models. With none, they are not known, and the name decides."""

    name: str
    #: The one that gave most of the scores stands first.
    models: Sequence[str] = ()
    #: Those of them that answered only a probe, and gave no score.
    idle: Sequence[str] = ()

    def __str__(self) -> str:
        return f"{self.name}: {', '.join(self.models)}" if self.models else self.name

    def has_met(self, model: str) -> bool:
        return any(_is_same_model(model, each) for each in self.models)

    def scores_like(self, earlier: "JudgeIdentity") -> bool:
        """Whether its scores compare with the earlier ones. With no models known, they do.

        None may come from a model that was not met then, and the main one of then must still
        answer. Shares do not count, since a balancer's differ from run to run.
        """
        if not (self.models and earlier.models):
            return True
        scoring = (each for each in self.models if each not in self.idle)
        return all(map(earlier.has_met, scoring)) and self.has_met(earlier.models[0])

    def change_from(self, earlier: "JudgeIdentity") -> str | None:
        """Return how this is another judge, if it is.

        A name can have several models at once, of which each run meets some. So it is enough that
        the main one of then still answers.
        """
        if not (self.models and earlier.models):
            is_same = self.name == earlier.name
            return None if is_same else f"the judge was `{earlier.name}`, and is now `{self.name}`"
        return None if self.has_met(earlier.models[0]) else self.beside(earlier)

    def beside(self, earlier: "JudgeIdentity") -> str:
        """Return the sentence that names the models of then and of now."""
        was, now = quoted(earlier.models), quoted(self.models)
        return f"the model of the judge `{self.name}` was {was}, and is now {now}"


def deployed(model: str, version: str) -> str:
    """Return a model as a project's deployment gives it, with its version apart from its name."""
    return f"{model} ({version})" if version else model


def no_model(record: str) -> str:
    return f"{record} names no model, so its judge's name decides"


def unknown_model(name: str, why: str) -> str:
    return f"warning: the model behind the judge `{name}` is not known, so its name decides: {why}"


def _is_same_model(one: str, other: str) -> bool:
    return one == other or _could_reply_as(one, other) or _could_reply_as(other, one)


def _could_reply_as(deployment: str, replied: str) -> bool:
    """Whether a deployment's replies may name that model. Not every model gives its version."""
    parts = _DEPLOYED.fullmatch(deployment)
    if parts is None or _DEPLOYED.fullmatch(replied):
        return False
    return parts[1] == _ROUTER or _letters(replied) in (_letters(deployment), _letters(parts[1]))


def _letters(model: str) -> str:
    """Return what `gpt-35-turbo` and `GPT-3.5-Turbo` share."""
    return re.sub(r"[\W_]", "", model).casefold()
