"""Finding a suite's evaluators: in their folders, in the lockfile, or in the project."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from evalreg.context import Context
from evalreg.evidence.record import current_stamp
from evalreg.foundation.config import STATE_FOLDER
from evalreg.foundation.definition import Definition, Pin
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.errors import InputError
from evalreg.foundation.files import read_json, read_text, shipped, write_atomically
from evalreg.foundation.listener import Listener
from evalreg.kinds import define, holds
from evalreg.kinds.endpoint import ignored_mappings
from evalreg.kinds.lock import Lock
from evalreg.run.given_evaluators import find_given
from evalreg.source import published
from evalreg.source.call_checks import WRONG_CALL_TYPE
from evalreg.source.grade_checks import SWAPPED
from evalreg.source.loading import Source, ValidationReport, folder_names, load
from evalreg.source.tree import EVALUATORS
from evalreg.suite.binding import pins_of
from evalreg.suite.evaluator import Evaluator, Evaluators
from evalreg.suite.spec import SuiteSpec, under

_BLIND = frozenset({SWAPPED, WRONG_CALL_TYPE})


def working_evaluators(
    context: Context, suite: SuiteSpec, references: Sequence[str] = (), *, offline: bool = False
) -> Evaluators:
    """Take each evaluator from its folder, or else as it is pinned. This is what `score` grades.

    `references` are those of `--with`. If `offline`, a pin that has not been fetched before stays
    without its content.
    """
    lock, given = context.lock, find_given(context, references)
    folders = _load(context.root, set(suite.evaluators) - given.evaluators.keys())
    # Those that `--only` left out need not work.
    own = _load(context.root, suite.left_out_evaluators).sources | folders.valid()
    found = {name: _as_pinned(source, lock) for name, source in own.items()} | given.evaluators
    folders = replace(folders, sources=folders.sources | given.sources)
    _refuse_uncopied(suite, {*found, *lock.pins})
    pins = pins_of(suite, lock.with_pins(each.pin for each in found.values()))
    others = {name: pin for name, pin in pins.items() if name not in found}
    if offline:
        found |= _known_offline(context.root, lock, others)
    else:
        found |= cached_evaluators(context, others.values())
    _check(suite, found, folders, context.listener)
    left_out = set(suite.left_out_evaluators) - found.keys()
    return _known_offline(context.root, lock, left_out) | found


def _refuse_uncopied(suite: SuiteSpec, known: set[str]) -> None:
    """Refuse a shipped evaluator's name that has no folder or pin. Only `--with` takes it so."""
    unknown = {*suite.evaluators} - known
    uncopied = unknown and unknown.intersection(folder_names(shipped(EVALUATORS).parent))
    problems = [
        Problem(
            "E500",
            f"`{spec.evaluator}` has no folder here, and no pin",
            f"copy the shipped one: `evalreg new {spec.evaluator} --like {spec.evaluator}`",
            ("criteria", name),
        )
        for name, spec in suite.criteria.items()
        if spec.evaluator in uncopied
    ]
    if problems:
        suite.refuse(problems)


def published_evaluators(context: Context, suite: SuiteSpec, lock: Lock) -> Evaluators:
    """Fetch and check each pin's content. This is what `run` grades."""
    found = fetched_evaluators(context, suite, lock)
    folders = _load(context.root, suite.evaluators)
    _check(suite, found, folders, context.listener)
    for name in folders.names:
        pin, source = found[name].pin, folders.sources.get(name)
        if source is None or source.definition.digest != pin.digest:
            context.listener.note(
                f"`{name}` is graded as pinned, at version {pin.version}, and its folder differs"
                " from that: publish it first, or try it with `evalreg score`"
            )
    return found


def fetched_evaluators(context: Context, suite: SuiteSpec, lock: Lock) -> Evaluators:
    """Fetch each pin's content, which also proves that the pins hold."""
    fetched = _fetch(context, pins_of(suite, lock).values())
    return _known_offline(context.root, lock, suite.left_out_evaluators) | fetched


def offline_evaluators(root: Path, suite: SuiteSpec, lock: Lock) -> Evaluators:
    """Return the pins, with the content that a folder or an earlier `score` has left locally."""
    found = _known_offline(root, lock, [*pins_of(suite, lock), *suite.left_out_evaluators])
    _check(suite, found, _load(root, suite.evaluators), Listener())
    return found


def _check(
    suite: SuiteSpec, evaluators: Evaluators, folders: ValidationReport, listener: Listener
) -> None:
    """Pass on the warnings of the suite's evaluators, and refuse code that is blind to its rows.

    Such code gives scores that mean nothing, so a folder's `ignore` does not let it through.
    """
    refusals: list[Problem] = []
    for criterion, spec in suite.criteria.items():
        if content := evaluators[spec.evaluator].definition:
            ignored = ignored_mappings(content.name, content.body, spec.options.mapping)
            refusals += under(("criteria", criterion), ignored)
    for name in suite.evaluators:
        definition, source = evaluators[name].definition, folders.sources.get(name)
        if definition is None:
            continue
        has_folder = source is not None and source.definition.digest == definition.digest
        if source and has_folder:
            for warning in source.warnings:
                listener.warn(warning)
            if _BLIND.isdisjoint(source.settings.get("ignore", ())):
                continue
        key = ("criteria", next(n for n, spec in suite.criteria.items() if spec.evaluator == name))
        for finding in published.findings(definition):
            fix = finding.hint if has_folder else f"its owner can mend that: {finding.hint}"
            problem = Problem(finding.code, f"in `{name}`, {finding.message}", fix, key)
            if finding.code in _BLIND:
                refusals.append(problem)
            elif finding.code.startswith("W") and not has_folder:
                listener.warn(suite.document.place(problem))
    if refusals:
        suite.refuse(refusals)


def cached_evaluators(context: Context, pins: Iterable[Pin]) -> dict[str, Evaluator]:
    """Return pinned content, which is fetched once and then kept by its digest."""
    found = {pin.name: Evaluator(pin, _cached(context.root, pin)) for pin in pins}
    fetched = _fetch(context, [each.pin for each in found.values() if each.definition is None])
    for each in fetched.values():
        assert each.definition is not None
        context.config.state_folder()
        write_atomically(_cache_file(context.root, each.pin), json.dumps(each.definition.body))
    return found | fetched


def _load(root: Path, names: Iterable[str]) -> ValidationReport:
    """Load those of `names` that have a folder."""
    own = sorted(set(folder_names(root)).intersection(names))
    return load(root, own) if own else ValidationReport((), {}, [])


def _as_pinned(source: Source, lock: Lock) -> Evaluator:
    """Return a folder's evaluator, with its pin's version only if it has the pinned content."""
    definition = replace(source.definition, calibration=current_stamp(source))
    pin = lock.pins.get(definition.name)
    return Evaluator(pin if pin and holds(pin, definition) else definition.pin(None), definition)


def _known_offline(root: Path, lock: Lock, names: Iterable[str]) -> dict[str, Evaluator]:
    pins = [lock.pins[name] for name in names if name in lock.pins]
    sources = _load(root, (pin.name for pin in pins)).sources.values()
    by_digest = {source.definition.digest: source.definition for source in sources}
    return {
        pin.name: Evaluator(pin, by_digest.get(pin.digest) or _cached(root, pin)) for pin in pins
    }


def _fetch(context: Context, pins: Iterable[Pin]) -> dict[str, Evaluator]:
    if not (wanted := list(pins)):
        return {}
    from evalreg.catalog.verify import check_pins

    definitions = check_pins(context.project().catalog, wanted, context.listener)
    for pin in wanted:
        # A calibration changes in place, so the newest one seen is kept beside the content.
        if stamp := definitions[pin.name].calibration:
            context.config.state_folder()
            write_atomically(_stamp_file(context.root, pin), stamp)
    return {pin.name: Evaluator(pin, definitions[pin.name]) for pin in wanted}


def _cache_file(root: Path, pin: Pin) -> Path:
    return root / STATE_FOLDER / "content" / f"{pin.digest.removeprefix('sha256:')}.json"


def _stamp_file(root: Path, pin: Pin) -> Path:
    return _cache_file(root, pin).with_suffix(".calibration")


def _cached(root: Path, pin: Pin) -> Definition | None:
    """Return the kept content of a pin. None if the file is missing, edited or damaged."""
    try:
        definition = define(pin.name, read_json(_cache_file(root, pin)).data, pin.contract.levels)
    except (InputError, AttributeError, TypeError):
        return None
    with suppress(InputError):
        definition = replace(definition, calibration=read_text(_stamp_file(root, pin)))
    return definition if holds(pin, definition) else None
