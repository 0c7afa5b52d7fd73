"""`show`: what one evaluator needs, how it came to be, and who uses it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import zip_longest

import tomli_w

from evalreg.catalog import stamp
from evalreg.catalog.diff import diff, uploaded_parts
from evalreg.catalog.judges import Judges
from evalreg.catalog.pinning import require_lockable
from evalreg.catalog.references import parse_one, resolve_one
from evalreg.catalog.upgrades import Upgrade
from evalreg.catalog.usage import UNSEEN, Use, read_usage
from evalreg.catalog.versions import history
from evalreg.context import Context
from evalreg.foundation.definition import BUILTIN_PREFIX, Definition, Json, Pin, Published
from evalreg.foundation.errors import EvalregError
from evalreg.kinds.criterion import Criterion, CriterionOptions, build_criterion
from evalreg.source.unbundle import folder_files


@dataclass(frozen=True)
class HistoryEntry:
    """One version, with what it changed from the one before it."""

    published: Published
    upgrade: Upgrade

    def to_dict(self) -> Json:
        version = self.published
        return {
            "version": version.version,
            "digest": version.digest,
            "created_at": version.created_at and version.created_at.isoformat(),
            "repository": version.metadata.get(stamp.REPOSITORY),
            "commit": version.metadata.get(stamp.COMMIT),
            "ci_run": version.metadata.get(stamp.CI_RUN),
            "deprecation": version.deprecation,
            **asdict(self.upgrade),
        }


@dataclass(frozen=True)
class EvaluatorReport:
    """One version of an evaluator. `source`, `diff` and `usage` are None unless asked for."""

    published: Published
    #: Our pin of that name, whichever version it is.
    pin: Pin | None
    #: Every version, newest first.
    history: tuple[HistoryEntry, ...]
    #: The text of each of the author's files, by its path.
    source: Mapping[str, str] | None = None
    diff: str | None = None
    usage: tuple[Use, ...] | None = None

    @property
    def defaults(self) -> Criterion:
        """The criterion that a suite gets if it sets nothing."""
        pin = self.published.pin()
        return build_criterion(pin.name, pin, CriterionOptions(), None, "the judge")[0]

    @property
    def criterion(self) -> str:
        """A table to paste into a suite. A comment marks each value that must be filled in."""
        name, defaults = self.published.name, self.defaults
        contract, scale = defaults.pin.contract, defaults.scale
        table: Json = {"evaluator": name}
        to_fill = []
        if not scale.by_verdict and scale.threshold is None:
            to_fill.append("threshold")
        elif not scale.by_verdict:
            table["threshold"] = scale.threshold
        to_fill += [
            f"parameters.{parameter}"
            for parameter in contract.required_parameters
            if parameter not in defaults.parameters
        ]
        text = tomli_w.dumps({"criteria": {name.removeprefix(BUILTIN_PREFIX): table}})
        return text + "".join(f"# {' '.join(key.split())} = … (required)\n" for key in to_fill)

    def to_dict(self) -> Json:
        version, scale = self.published, self.defaults.scale
        contract = version.definition.contract
        return {
            "name": version.name,
            "version": version.version,
            "digest": version.digest,
            "kind": contract.type,
            "owner": stamp.publisher(version),
            "description": version.definition.details.description,
            "deprecation": version.deprecation,
            "notices": dict(version.notices),
            "pinned": self.pin and self.pin.version,
            "inputs": contract.row_schema,
            "parameters": contract.init_parameters,
            "metrics": contract.metrics,
            "metric": scale.metric,
            "threshold": scale.threshold,
            "criterion": self.criterion,
            "history": [entry.to_dict() for entry in self.history],
            "source": self.source,
            "diff": self.diff,
            "usage": None if self.usage is None else [use.to_dict() for use in self.usage],
            "usage_limit": None if self.usage is None else UNSEEN,
        }


def show(
    context: Context, given: str, *, source: bool, against: str | None, usage: bool
) -> EvaluatorReport:
    reference = parse_one(given)
    other = None if against is None else parse_one(f"{reference.name}@{against}")
    context.require_endpoint()
    pin, project = context.lock.pins.get(reference.name), context.project()
    versions = list(history(project.catalog, reference.name))
    listed = (each for each in versions if reference.matches(each.pin()))
    shown = next(listed, None) or resolve_one(project.catalog, reference)
    require_lockable([shown.pin()])
    return EvaluatorReport(
        Judges(context).as_shown(shown),
        pin,
        tuple(_entry(*pair) for pair in zip_longest(versions, versions[1:])),
        _source(shown.definition) if source else None,
        diff(resolve_one(project.catalog, other).definition, shown.definition) if other else None,
        tuple(read_usage(project, {shown.name})) if usage else None,
    )


def _entry(version: Published, before: Published | None) -> HistoryEntry:
    if before is None:
        return HistoryEntry(version, Upgrade())
    return HistoryEntry(version, Upgrade.between(before.pin(), version.pin(), version.definition))


def _source(definition: Definition) -> dict[str, str]:
    if definition.name.startswith(BUILTIN_PREFIX):
        raise EvalregError("a project does not hold a built-in's source", "leave out `--source`")
    try:
        return folder_files(definition)
    except EvalregError:
        return uploaded_parts(definition)
