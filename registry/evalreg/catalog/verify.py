"""Checking pins against the content that the project returns, and what `verify` finds."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import TYPE_CHECKING

from evalreg.calls.pool import Pool
from evalreg.catalog.upgrades import Upgrade
from evalreg.catalog.versions import find_content, number
from evalreg.context import Context
from evalreg.foundation.definition import BUILTIN_PREFIX, Json
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.kinds import holds

if TYPE_CHECKING:
    from collections.abc import Iterable

    from evalreg.catalog.judges import Judges
    from evalreg.foundation.definition import Definition, Json, Pin, Published
    from evalreg.foundation.listener import Listener
    from evalreg.foundry.catalog import Catalog


class PinState(StrEnum):
    SOUND = "sound"
    OUTDATED = "outdated"
    CHANGED = "changed"
    GONE = "gone"
    MOVED = "moved"
    #: The content holds, but another model judges with it than when it was calibrated.
    STALE = "stale"


class DriftError(EvalregError):
    """A pinned version is gone, or no longer holds the pinned content."""

    exit_status = 1


@dataclass(frozen=True)
class PinCheck:
    """One pin. `found` holds the pinned content, under whichever number it has now."""

    pin: Pin
    state: PinState
    found: Published | None = None
    #: The newest version, if it is an upgrade, and what moving the pin there would change.
    newest: str | None = None
    upgrade: Upgrade = field(default_factory=Upgrade)
    #: For a stale pin, how its judge has changed.
    judge_change: str | None = None

    @property
    def deprecation(self) -> str | None:
        """Why the pinned version should no longer be used, if its owner has said so."""
        return self.found.deprecation if self.found else None

    @property
    def ok(self) -> bool:
        return self.state in (PinState.SOUND, PinState.OUTDATED)

    @property
    def explanation(self) -> str:
        version, moved_to = self.pin.version, self.found and self.found.version
        return {
            PinState.SOUND: "",
            PinState.OUTDATED: f"version {self.newest} exists",
            PinState.CHANGED: f"version {version} no longer holds what the lockfile pins",
            PinState.GONE: f"version {version} no longer exists",
            PinState.MOVED: f"the pinned content is no longer version {version}, but {moved_to}",
            PinState.STALE: f"since its calibration, {self.judge_change}",
        }[self.state]

    @property
    def remedy(self) -> str:
        if self.state is PinState.STALE:
            return (
                f"put the model back; or run `evalreg calibrate {self.pin.name}` and publish, if"
                " it is yours"
            )
        if self.found:
            return f"run `evalreg pin {self.pin.name}@{self.found.version}`"
        return (
            "publish or promote the content again if it is yours, or else choose a version with"
            f" `evalreg pin {self.pin.name}`"
        )

    def to_dict(self) -> Json:
        return {
            "name": self.pin.name,
            "version": self.pin.version,
            "digest": self.pin.digest,
            "state": self.state.value,
            "found_at": self.found and self.found.version,
            "newest": self.newest,
            **asdict(self.upgrade),
            "deprecation": self.deprecation,
            "judge_change": self.judge_change,
        }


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


@dataclass(frozen=True)
class Verification:
    """The check of each pin, and of each deployed rule. If `strict`, a deprecated pin fails too."""

    checks: tuple[PinCheck, ...]
    strict: bool = False
    rules: tuple[RuleCheck, ...] = ()

    @property
    def ok(self) -> bool:
        """Whether every pin and rule holds. A newer version is no drift."""
        if self.strict and any(check.deprecation for check in self.checks):
            return False
        return all(check.ok for check in self.checks) and all(rule.ok for rule in self.rules)

    def to_dict(self) -> Json:
        pins = [check.to_dict() for check in self.checks]
        rules = {"rules": list(map(asdict, self.rules))} if self.rules else {}
        return {"ok": self.ok, "pins": pins, **rules}


def verify(catalog: Catalog, pins: Iterable[Pin]) -> Verification:
    """Check each pin, and say which have a newer version."""
    checks = _check_all(catalog, pins)
    newest: dict[str, Published] = {}
    for builtin in {check.pin.name.startswith(BUILTIN_PREFIX) for check in checks}:
        newest |= catalog.newest(builtin=builtin)
    offered = (_offered(catalog, check, newest.get(check.pin.name)) for check in checks)
    return Verification(tuple(map(_against, checks, offered)))


def fetch_pinned(catalog: Catalog, pins: Iterable[Pin]) -> dict[str, Published]:
    """Return each pinned version by name. Raises `DriftError` if any pin does not hold."""
    checks = _check_all(catalog, pins)
    if drifted := [check for check in checks if not check.ok]:
        message = "\n".join(f"`{check.pin.name}`: {check.explanation}" for check in drifted)
        raise DriftError(message, drifted[0].remedy)
    return {check.pin.name: check.found for check in checks if check.found}


def verify_lockfile(context: Context, *, strict: bool = False) -> Verification:
    """Check every pin of the environment. Raises `EvalregError` if nothing is pinned."""
    context.require_endpoint()
    if not (pins := context.lock.pins):
        message = f"nothing is pinned in {display(context.environment.lockfile)}"
        raise EvalregError(message, "check `--env`, or run `evalreg publish` or `evalreg pin`")
    return replace(verify(context.project().catalog, pins.values()), strict=strict)


def with_judges(verification: Verification, judges: Judges) -> Verification:
    """Return the checks with each calibrated pin held to the model behind its judge's name."""
    checks = []
    for check in verification.checks:
        change = judges.swap_since_calibration(check.found) if check.ok and check.found else None
        checks.append(
            replace(check, state=PinState.STALE, judge_change=change) if change else check
        )
    return replace(verification, checks=tuple(checks))


def outdated(context: Context) -> Verification:
    checks = verify_lockfile(context).checks
    return Verification(
        tuple(check for check in checks if check.state is not PinState.SOUND or check.deprecation)
    )


def check_pins(
    catalog: Catalog, pins: Iterable[Pin], listener: Listener | None = None
) -> dict[str, Definition]:
    """Return the pinned content by name. Raises `DriftError` if any pin does not hold.

    The `listener` is warned of each pin that is deprecated.
    """
    fetched = fetch_pinned(catalog, pins)
    for name, found in fetched.items():
        if listener and found.deprecation:
            listener.note(f"warning: {name}@{found.version} is deprecated: {found.deprecation}")
    return {name: found.definition for name, found in fetched.items()}


def _check_all(catalog: Catalog, pins: Iterable[Pin]) -> list[PinCheck]:
    with Pool() as pool:
        checks = pool.each(lambda pin: _check(catalog, pin), {p.name: p for p in pins}.values())
        return sorted(checks, key=lambda check: check.pin.name)


def _check(catalog: Catalog, pin: Pin) -> PinCheck:
    there = catalog.get(pin.name, pin.version) if pin.version else None
    if there and there.digest == pin.digest:
        is_sound = holds(pin, there.definition)
        return PinCheck(pin, PinState.SOUND if is_sound else PinState.CHANGED, there)
    elsewhere = find_content(catalog, pin.name, pin.digest)
    if elsewhere and elsewhere.version != pin.version:
        return PinCheck(pin, PinState.MOVED, elsewhere)
    return PinCheck(pin, PinState.CHANGED if there else PinState.GONE)


def _offered(catalog: Catalog, check: PinCheck, newest: Published | None) -> Published | None:
    """Return the newest version that is not deprecated. If all of them are, it is the newest."""
    if newest is None or not newest.deprecation or newest.version == check.pin.version:
        return newest
    return next((each for each in catalog.versions(newest.name) if not each.deprecation), newest)


def _against(check: PinCheck, newest: Published | None) -> PinCheck:
    if newest is None or number(newest.version) <= number(check.pin.version):
        return check
    # A built-in's digest covers its contract alone, so there an equal digest proves little.
    if newest.digest == check.pin.digest and not newest.name.startswith(BUILTIN_PREFIX):
        return check
    return replace(
        check,
        state=PinState.OUTDATED if check.ok else check.state,
        newest=newest.version,
        upgrade=Upgrade.between(check.pin, newest.pin(), newest.definition),
    )
