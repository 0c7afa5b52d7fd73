"""A grader's identity. Two scores compare only if the same grader gave them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import NamedTuple

from evalreg.foundation.text import quoted, short_digest
from evalreg.kinds.judge_identity import JudgeIdentity
from evalreg.kinds.scale import Scale


class Difference(NamedTuple):
    """One way in which a grader is not what it was."""

    text: str
    #: Whether it makes another grader. A new name or threshold does not.
    rules_out: bool = True
    #: The same in a few words, such as "the judge `a`, not `b`".
    brief: str = ""


@dataclass(frozen=True, kw_only=True)
class Grader:
    """What gave a criterion's scores or, with `weights`, a composite's."""

    scale: Scale
    evaluator: str | None = None
    version: str | None = None
    digest: str | None = None
    judge: str | None = None
    #: The models that answered under that name, by their share. With none, they are not known.
    judge_models: list[str] = field(default_factory=list)
    #: Those of them that gave none of the scores.
    idle_models: list[str] = field(default_factory=list)
    weights: dict[str, float] | None = None
    #: Each input that the suite takes from another place than its name says, with that place.
    #: What 0.2.0 stored has neither this nor `parameters`.
    mapping: dict[str, str] | None = None
    #: A hash of each init parameter that the suite sets, and of each default that it may read.
    parameters: dict[str, str] | None = None

    @property
    def grader(self) -> "Grader":
        """The identity alone, for a class that adds figures to it."""
        return Grader(**{each.name: getattr(self, each.name) for each in fields(Grader)})

    @property
    def judge_identity(self) -> JudgeIdentity | None:
        if not self.judge:
            return None
        return JudgeIdentity(self.judge, self.judge_models, self.idle_models)

    def has_scale_of(self, other: "Grader") -> bool:
        return _meaning(self.scale) == _meaning(other.scale)

    def differences(self, earlier: "Grader") -> Iterator[Difference]:
        # Version numbers differ between projects, so only other content is another version.
        if earlier.digest != self.digest:
            was, now = _version(earlier), _version(self)
            yield Difference(f"the evaluator version was {was}, and is now {now}")
        settings = {
            "evaluator": (earlier.evaluator, self.evaluator, False),
            "threshold": (earlier.scale.threshold, self.scale.threshold, False),
            "judge": (earlier.judge, self.judge, True),
            "weighting": (earlier.weights, self.weights, True),
        }
        for setting, (before, after, rules_out) in settings.items():
            if before != after:
                text = f"the {setting} was `{before}`, and is now `{after}`"
                yield Difference(text, rules_out, f"the {setting} `{before}`, not `{after}`")
        then, judge = earlier.judge_identity, self.judge_identity
        if then and judge and then.name == judge.name and not judge.scores_like(then):
            brief = f"the model {quoted(then.models)}, not {quoted(judge.models)}"
            yield Difference(judge.beside(then), brief=brief)
        for setting, changed in (
            ("mapping", _changed(earlier.mapping, self.mapping)),
            ("value", _changed(earlier.parameters, self.parameters)),
        ):
            if changed:
                what = f"{setting} of {quoted(changed)}"
                yield Difference(f"the {what} has changed", brief=f"another {what}")
        if not self.has_scale_of(earlier):
            was, now = _meaning(earlier.scale), _meaning(self.scale)
            yield Difference(f"the baseline measured {was} and this run {now}")


def is_same_grader(name: str, earlier: Mapping[str, Grader], now: Mapping[str, Grader]) -> bool:
    """Whether the same grader gave a measure's scores, and those of all its parts."""
    if name not in earlier or name not in now:
        return False
    if any(each.rules_out for each in now[name].differences(earlier[name])):
        return False
    return all(
        is_same_grader(part, earlier, now)
        # A part with no range enters a composite by its verdict, which its threshold decides.
        and (now[part].scale.has_range or now[part].scale == earlier[part].scale)
        for part in now[name].weights or ()
    )


def _changed(before: dict[str, str] | None, after: dict[str, str] | None) -> list[str]:
    if before is None or after is None:
        return []
    return sorted({name for name, _ in before.items() ^ after.items()})


def _meaning(scale: Scale) -> str:
    metric = f"`{scale.metric}`" if scale.metric else "all metrics"
    if scale.by_verdict:
        return f"{metric} (pass or fail)"
    better = "higher" if scale.higher_is_better else "lower"
    return f"{metric} ({scale.describe_range()}, {better} is better)"


def _version(grader: Grader) -> str:
    digest = short_digest(str(grader.digest))
    return f"{grader.version} ({digest})" if grader.version else digest
