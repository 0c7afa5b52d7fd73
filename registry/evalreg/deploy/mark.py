"""The mark that says whose a rule is. A rule has no metadata, so it stands in the description."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Self

import msgspec

from evalreg.catalog.stamp import Provenance
from evalreg.foundation.definition import digest_of
from evalreg.foundry.rule import Rule
from evalreg.kinds.judge_identity import JudgeIdentity

_OPENING = "Managed by `evalreg deploy`; an edit is undone. evalreg:1 "


@dataclass(frozen=True)
class RuleMark:
    """Who deployed a rule, from which file, and with which `settings`."""

    #: The suite's file, from the repository's root. None if it lies outside.
    file: str | None
    #: A hash of the rule as it was deployed, by which an edit shows.
    settings: str
    #: As `repository_of` gives it.
    repository: str | None = None
    #: Set if the repository has no remote to be known by.
    checkout: str | None = None
    #: The models behind each judge's name when the rule was deployed. 0.2.0 recorded none.
    judges: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def on(cls, rule: Rule) -> Self | None:
        """Return a rule's mark, or None if evalreg did not deploy it."""
        if rule.description.startswith(_OPENING):
            with suppress(msgspec.MsgspecError):
                return msgspec.json.decode(rule.description.removeprefix(_OPENING), type=cls)
        return None

    def fits(self, rule: Rule) -> bool:
        """Whether the rule is as it was deployed, but for being switched off."""
        return self.settings == _settings(rule)

    def judge(self, name: str) -> JudgeIdentity:
        return JudgeIdentity(name, self.judges.get(name, ()))

    def is_surely_ours(self, us: Provenance) -> bool:
        if self.repository and us.repository:
            return us.is_our_mark(self.repository)
        return self.checkout == us.checkout


def repository_of(us: Provenance) -> str | None:
    """Return our repository, and the root's folder in it: teams that share one have a root each."""
    return us.mark if us.repository else None


def marked(rule: Rule, file: str | None, us: Provenance, judges: Iterable[JudgeIdentity]) -> Rule:
    """Return the rule with our mark."""
    checkout = None if us.repository else us.checkout
    models = {each.name: list(each.models) for each in judges if each.models}
    mark = asdict(RuleMark(file, _settings(rule), repository_of(us), checkout, models))
    if not models:
        # 0.2.0 takes a mark with a key that it does not know for a stranger's.
        del mark["judges"]
    return replace(rule, description=_OPENING + json.dumps(mark))


def other_owner(rule: Rule, us: Provenance) -> str | None:
    """Return who holds a rule that has the id of one of our suites, unless we do.

    A mark that names no repository belongs to whoever has the suite.
    """
    if (mark := RuleMark.on(rule)) is None:
        return "someone who did not use evalreg, or who edited its description"
    if mark.repository is None or us.is_our_mark(mark.repository):
        return None
    return f"the repository {mark.repository}"


def _settings(rule: Rule) -> str:
    """Return a hash of a rule's settings.

    Deployed rules hold it: never change what goes into it.
    """
    when = rule.schedule
    schedule = when and [when.kind, when.interval, when.expression, when.time_zone, when.ends]
    sample = None if rule.sample is None else f"{rule.sample:g}"
    settings = [rule.eval_id, rule.source, rule.agent, rule.max_rows, sample, schedule, rule.level]
    return digest_of([*settings, rule.display_name])[-16:]
