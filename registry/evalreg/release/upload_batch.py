"""Publishing many names at once, and keeping the pins that succeeded whatever else happens."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from evalreg.calls.backoff import CalledOffError
from evalreg.calls.pool import Pool
from evalreg.foundation.errors import ServiceError
from evalreg.foundation.text import count, quoted
from evalreg.release.upload import Outcome, Upload

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from evalreg.foundation.definition import Json
    from evalreg.foundation.diagnostics import Diagnostic
    from evalreg.foundation.listener import Listener
    from evalreg.kinds.lock import Lock, Lockfile
    from evalreg.release.deprecation import Deprecations, Review
    from evalreg.release.desired import DesiredVersion
    from evalreg.release.plan import DeprecationChange
    from evalreg.release.project_state import ProjectState

# These answer for the whole project, so the other names need not find it out one by one.
_REFUSES_ALL = (401, 403)
# Past this many names, a service that gives no answer or a 5xx counts as down.
_MOST_OUTAGES = 16


@dataclass(frozen=True)
class PublishReport:
    """What became of each name. `skipped` says why nothing was tried, if that is so."""

    lock: Lock
    outcomes: tuple[Outcome, ...] = ()
    #: The names that are not done, each with its error, or None if its turn never came.
    remaining: Mapping[str, str | None] = field(default_factory=dict)
    skipped: str | None = None
    deprecations: tuple[DeprecationChange, ...] = ()
    #: The evaluators' warnings, and the findings about `[deprecated]`.
    diagnostics: tuple[Diagnostic, ...] = ()
    #: After a promotion, the names that are pinned here and no longer at its source.
    left_behind: tuple[str, ...] = ()

    def findings(self) -> list[Diagnostic]:
        steps = (outcome.step for outcome in self.outcomes)
        return [*self.diagnostics, *(finding for step in steps for finding in step.findings())]

    @property
    def ok(self) -> bool:
        """Whether every name is published and pinned, and every deprecation applied."""
        if any(each.is_error for each in self.diagnostics):
            return False
        return not self.remaining and all(outcome.pin for outcome in self.outcomes)

    def to_dict(self) -> Json:
        steps = [
            each.step.to_dict()
            | {"pinned": bool(each.pin), "version": (each.pin or each.step).version}
            for each in self.outcomes
        ]
        remaining = [{"name": name, "error": error} for name, error in self.remaining.items()]
        return {
            "ok": self.ok,
            "skipped": self.skipped,
            "steps": steps,
            "remaining": remaining,
            "deprecations": list(map(asdict, self.deprecations)),
            "diagnostics": [each.to_dict() for each in self.diagnostics],
            "left_behind": list(self.left_behind),
        }


class UnfinishedError(ServiceError):
    """The service failed some names. `report` has the rest, whose pins are kept."""

    def __init__(self, cause: ServiceError, report: PublishReport) -> None:
        message = f"{cause.message}\n{_what_remains(report)}"
        super().__init__(message, cause.hint, status=cause.status, code=cause.code)
        self.report = report


def upload_and_pin(
    state: ProjectState, desired: Sequence[DesiredVersion], lockfile: Lockfile, listener: Listener
) -> PublishReport:
    """Make each name's newest version what is desired, and pin it.

    Raises `UnfinishedError` if the service failed a name. The lockfile is written once, at the
    end: after a kill, the next publish finds the content and pins it.
    """
    done: dict[str, Outcome] = {}
    failures: dict[str, ServiceError] = {}
    for each in desired:
        if step := state.unchanged_step(each):
            done[each.name] = Outcome(step, state.lock.pins[each.name])
            state.journal.forget(each.name)

    def attempt(pool: Pool, each: DesiredVersion) -> None:
        try:
            pool.pause()
            done[each.name] = Upload(state, each, pool, listener).run()
        except CalledOffError:
            pass
        except ServiceError as error:
            failures[each.name] = error
            outages = sum((failure.status or 500) >= 500 for failure in failures.copy().values())
            if error.status in _REFUSES_ALL or outages >= _MOST_OUTAGES:
                pool.stop()

    def keep() -> PublishReport:
        outcomes = tuple(outcome for _, outcome in sorted(done.copy().items()))
        # Only the pins that moved: a `pin` or `unpin` beside us may have changed the others.
        pinned = (outcome.pin for outcome in outcomes if outcome.pin)
        pins = [pin for pin in pinned if pin != state.lock.pins.get(pin.name)]
        lock = lockfile.update(lambda now: now.with_pins(pins)) if pins else state.lock
        left = sorted(each.name for each in desired if each.name not in done)
        errors = {name: failures[name].message if name in failures else None for name in left}
        return PublishReport(lock, outcomes, errors)

    todo = [each for each in desired if each.name not in done]
    try:
        # Leaving the pool waits for the uploads under way, so that `keep` has their pins.
        with Pool() as pool:
            for finished, _ in enumerate(pool.each(partial(attempt, pool), todo), 1):
                listener.progress("publishing", finished, len(todo))
    except BaseException:
        listener.note(_what_remains(keep()))
        raise
    report = keep()
    if failures:
        raise UnfinishedError(next(iter(failures.values())), report)
    return report


def deprecate(
    deprecations: Deprecations, names: Sequence[str], report: PublishReport
) -> PublishReport:
    """Apply `[deprecated]` to `names`, or to all, and add what was done to the report."""

    def attempt(review: Review) -> ServiceError | None:
        try:
            deprecations.apply(review)
        except ServiceError as error:
            return error
        return None

    try:
        reviews = deprecations.review(names)
    except ServiceError as error:
        unread = replace(report, remaining={"[deprecated]": error.message})
        raise UnfinishedError(error, unread) from None
    with Pool() as pool:
        errors = zip(reviews, pool.in_order(attempt, reviews), strict=True)
        failures = {review.name: error for review, error in errors if error}
    applied = [review for review in reviews if review.name not in failures]
    findings = [finding for review in reviews for finding in review.findings]
    report = replace(
        report,
        remaining={name: error.message for name, error in failures.items()},
        deprecations=tuple(change for review in applied for change in review.changes),
        diagnostics=(*report.diagnostics, *findings),
    )
    if failures:
        raise UnfinishedError(next(iter(failures.values())), report)
    return report


def _what_remains(report: PublishReport) -> str:
    pinned = count(sum(bool(outcome.pin) for outcome in report.outcomes), "evaluator")
    return f"Pinned: {pinned}. Not done: {quoted(report.remaining)}. A rerun finishes the job."
