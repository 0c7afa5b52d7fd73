"""Who uses which version, as far as a project's evals, runs and rules show it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING

from evalreg.calls.pool import Pool
from evalreg.catalog.stamp import CI_RUN, COMMIT, KEY, REPOSITORY, SUITE
from evalreg.catalog.versions import number
from evalreg.foundation.errors import ServiceError
from evalreg.foundry.eval_entries import Entry, evaluators_of

if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Iterator
    from datetime import datetime

    from evalreg.foundation.definition import Json
    from evalreg.foundry.project import Project

UNSEEN = (
    "A pin that was never run in this project cannot be seen: `pin` and `score` leave no trace."
)
#: How many of an eval's newest runs are read. One page gives the last use of a repository's own
#: eval. Several repositories can share an eval that names none, so its runs are read further.
_RUNS, _SHARED_RUNS = 100, 2000


@dataclass(frozen=True)
class Use:
    """One user of one version: a repository's suite, or all the evals of other tools."""

    evaluator: str
    #: None for evals that name no version. They grade with the newest, so any publish changes them.
    version: str | None
    by_evalreg: bool
    repository: str | None
    suite: str | None
    evals: tuple[str, ...]
    rules: tuple[str, ...]
    #: When the last run started, or with no run, when the eval was made.
    last_used: datetime
    is_running: bool = False
    commit: str | None = None
    ci_run: str | None = None

    def to_dict(self) -> Json:
        return asdict(self) | {"last_used": self.last_used.isoformat()}


def read_usage(project: Project, names: Collection[str]) -> list[Use]:
    """Return the uses of `names`. Raises `ServiceError` unless every one could be read."""
    if not names:
        return []

    def uses_of(body: Json) -> list[Use]:
        evaluation = Entry.from_json(body)
        runs = [Entry.from_json(run) for run in _runs(project, evaluation)]
        named = [(name, version) for name, version in evaluators_of(body) if name in names]
        rules = tuple(rule.id for rule in all_rules.result() if rule.eval_id == evaluation.id)
        return list(_uses(project, named, evaluation, runs, rules))

    def is_about_names(body: Json | None) -> bool:
        return body is not None and any(name in names for name, _ in evaluators_of(body))

    with Pool() as pool:
        all_rules = pool.submit(project.rules.list)
        listed, reading = set(), []
        # An eval's runs are read while the listing goes on.
        for body in project.evals.list_evals():
            listed.add(body.get("id"))
            if is_about_names(body):
                reading.append(pool.submit(uses_of, body))
        unlisted = {rule.eval_id for rule in all_rules.result() if rule.eval_id} - listed
        late = filter(is_about_names, pool.each(project.evals.get_eval, unlisted))
        reading += [pool.submit(uses_of, body) for body in late]
        return _merged(use for each in reading for use in each.result())


def _runs(project: Project, evaluation: Entry) -> list[Json]:
    is_shared = KEY in evaluation.metadata and REPOSITORY not in evaluation.metadata
    runs = project.evals.list_runs(evaluation.id)
    try:
        return list(islice(runs, _SHARED_RUNS if is_shared else _RUNS))
    except ServiceError as error:
        if error.status == 404 and project.evals.get_eval(evaluation.id) is None:
            return []
        raise


def _uses(
    project: Project,
    named: Iterable[tuple[str, str | None]],
    evaluation: Entry,
    runs: list[Entry],
    rules: tuple[str, ...],
) -> Iterator[Use]:
    """Yield a use for each run. The eval itself is one if it has a rule, or no run."""
    entries = [*runs, evaluation] if rules or not runs else runs
    for name, version in named:
        for entry in entries:
            # A run that a rule or the portal started has no stamp, and counts as its eval's.
            stamp = entry.metadata if KEY in entry.metadata else evaluation.metadata
            by_evalreg = KEY in stamp
            yield Use(
                name,
                version,
                by_evalreg,
                stamp.get(REPOSITORY),
                stamp.get(SUITE, evaluation.name) if by_evalreg else None,
                (evaluation.id,),
                rules if entry is evaluation else (),
                # A use with no date must never look old.
                entry.created_at or project.catalog.now(),
                entry.is_running,
                stamp.get(COMMIT),
                stamp.get(CI_RUN),
            )


def _merged(uses: Iterable[Use]) -> list[Use]:
    """Return one use for each user of a version, the newest version and the latest use first."""
    groups = defaultdict(list)
    for use in uses:
        groups[use.evaluator, use.version, use.by_evalreg, use.repository, use.suite].append(use)
    merged = [
        replace(
            max(group, key=lambda use: use.last_used),
            evals=tuple(sorted({each for use in group for each in use.evals})),
            rules=tuple(sorted({each for use in group for each in use.rules})),
            is_running=any(use.is_running for use in group),
        )
        for group in groups.values()
    ]
    return sorted(
        merged, key=lambda use: (use.evaluator, -number(use.version), -use.last_used.timestamp())
    )
