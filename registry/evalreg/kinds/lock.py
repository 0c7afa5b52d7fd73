"""The lockfile: which version of each evaluator a project's runs use, and its content."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evalreg.foundation.definition import BUILTIN_PREFIX, Contract, Json, Pin, canonical
from evalreg.foundation.diagnostics import Diagnostic, display
from evalreg.foundation.errors import EvalregError, InputError
from evalreg.foundation.files import parse_json, read_text, refuse, write_atomically
from evalreg.foundation.schema_validation import conform
from evalreg.foundation.text import nearest
from evalreg.kinds.criterion import CriterionOptions, build_criterion
from evalreg.kinds.mapping import RunInputs

LOCK_VERSION = 1
_TOP_KEYS = ("lock_version", "endpoint", "evaluators")
_PIN_KEYS = ("version", "digest", "type", "data_schema", "init_parameters", "metrics", "levels")


@dataclass(frozen=True)
class Lock:
    """The pins for one project. `endpoint` is `local` for the emulator, and None while empty."""

    endpoint: str | None = None
    pins: Mapping[str, Pin] = field(default_factory=dict)
    path: Path | None = field(default=None, compare=False)
    #: The top-level keys that a later release wrote. They are written back as they were read.
    extra: Json = field(default_factory=dict)
    #: The same for each pin, by its name.
    pin_extras: Mapping[str, Json] = field(default_factory=dict)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Lock":
        """Read a lockfile. Raises `InputError` if it is missing, damaged or too new."""
        return cls.parse(read_text(Path(path)), Path(path))

    @classmethod
    def parse(cls, text: str, path: Path) -> "Lock":
        if marker := re.search(r"^(<{7}|={7}|>{7})", text, re.MULTILINE):
            hint = (
                f"take either side (`git checkout --ours {display(path)}`), then run"
                " `evalreg publish`, or `evalreg pin` for names with no folder, to regenerate it"
            )
            line = text.count("\n", 0, marker.start()) + 1
            refuse("E010", "the lockfile has merge-conflict markers", hint, path, line)
        document = parse_json(text, path)
        found = document.data.get("lock_version") if isinstance(document.data, dict) else None
        if isinstance(found, int) and found > LOCK_VERSION:
            message = (
                f"the lockfile has format {found}, and this evalreg reads up to {LOCK_VERSION}"
            )
            refuse("E011", message, "upgrade evalreg", path, document.line_of(["lock_version"]))
        data = conform(document, "lock")
        pins = {name: _read_pin(name, entry) for name, entry in data["evaluators"].items()}
        extras = {name: _unknown(entry, _PIN_KEYS) for name, entry in data["evaluators"].items()}
        pin_extras = {name: extra for name, extra in extras.items() if extra}
        return cls(data["endpoint"], pins, path, _unknown(data, _TOP_KEYS), pin_extras)

    def to_dict(self) -> Json:
        entries = {
            name: _pin_entry(self.pins[name]) | self.pin_extras.get(name, {})
            for name in sorted(self.pins)
        }
        known = {"lock_version": LOCK_VERSION, "endpoint": self.endpoint, "evaluators": entries}
        return known | self.extra

    def dumps(self) -> str:
        return json.dumps(self.to_dict(), indent=2) + "\n"

    def is_for(self, endpoint: str | None) -> bool:
        """Whether these pins belong to that project."""
        return (self.endpoint or "").lower().rstrip("/") == (endpoint or "").lower().rstrip("/")

    def with_pins(self, pins: Iterable[Pin]) -> "Lock":
        return replace(self, pins={**self.pins, **{pin.name: pin for pin in pins}})

    def without(self, names: Iterable[str]) -> "Lock":
        dropped = set(names)
        return replace(self, pins={n: pin for n, pin in self.pins.items() if n not in dropped})

    def pin(self, name: str) -> Pin:
        """Return the pin of `name`. Raises `EvalregError` if there is none."""
        if name in self.pins:
            return self.pins[name]
        where = f" in {display(self.path)}" if self.path else ""
        raise EvalregError(f"`{name}` is not pinned{where}", self._how_to_pin(name))

    def _how_to_pin(self, name: str) -> str:
        named = re.fullmatch(r"evaluators\.(.+)\.lock\.json", self.path.name if self.path else "")
        env = f" --env {named[1]}" if named else ""
        pin = f"evalreg pin {name}{env}"
        if not name.startswith(BUILTIN_PREFIX):
            hint = f"run `evalreg publish{env}` if it is your folder, or else `{pin}`"
            match = nearest(name, self.pins)
            return f"did you mean `{match}`? If not, {hint}" if match else hint
        if self.endpoint:
            return f"run `{pin}`"
        return f"no project is set, so run `{pin} --env local`, and add `--env local` here"

    def criterion(
        self,
        evaluator: str,
        *,
        name: str | None = None,
        threshold: float | None = None,
        judge: str | None = None,
        target: object = None,
        mapping: Mapping[str, str] | None = None,
        parameters: Mapping[str, Any] | None = None,
        metric: str | None = None,
        columns: Iterable[str] | None = None,
    ) -> Json:
        """Return one entry of `testing_criteria`, with the pinned version.

        Pass a true `target` for a run that calls an agent or a model, and the dataset's `columns`
        to have optional inputs mapped. Raises `EvalregError` for what the service would refuse.
        """
        choices = CriterionOptions(threshold, metric, mapping or {}, parameters or {})
        available = RunInputs(None if columns is None else set(columns), bool(target))
        built, problems = build_criterion(
            name or evaluator, self.pin(evaluator), choices, available, judge
        )
        if problems:
            raise InputError(Diagnostic(each.code, each.message, each.hint) for each in problems)
        return built.payload()


@dataclass(frozen=True)
class Lockfile:
    """An environment's lockfile on disk. `endpoint` is None if none is configured."""

    path: Path
    endpoint: str | None
    #: Makes the folder where the file lock lives, out of git's sight.
    state_folder: Callable[[], Path]

    def read(self) -> Lock:
        """Return the pins, or none if there is no file yet. Refuses another project's file."""
        if not self.path.exists():
            return Lock(self.endpoint, {}, self.path)
        lock = Lock.load(self.path)
        if self.endpoint and not lock.is_for(self.endpoint):
            message = f"the lockfile was made for {lock.endpoint}, not for {self.endpoint}"
            hint = (
                "choose the right `--env`, or add an environment for this project to evalreg.toml"
            )
            refuse("E012", message, hint, self.path, 3)
        return lock

    def update(self, change: Callable[[Lock], Lock]) -> Lock:
        """Apply `change` to what the file holds now, so that concurrent writers lose nothing."""
        from filelock import FileLock

        with FileLock(self.state_folder() / f"{self.path.name}.guard"):
            before = self.read()
            after = change(before)
            if after != before:
                write_atomically(self.path, after.dumps())
        return after


def _unknown(entry: Json, known: tuple[str, ...]) -> Json:
    return {key: value for key, value in entry.items() if key not in known}


def _read_pin(name: str, entry: Json) -> Pin:
    contract = Contract(
        entry["type"],
        entry["data_schema"],
        entry["init_parameters"],
        entry["metrics"],
        tuple(entry["levels"]),
    )
    return Pin(name, entry["version"], entry["digest"], contract)


def _pin_entry(pin: Pin) -> Json:
    contract = pin.contract
    return {
        "version": pin.version,
        "digest": pin.digest,
        "type": contract.type,
        "data_schema": canonical(contract.data_schema),
        "init_parameters": canonical(contract.init_parameters),
        "metrics": canonical(contract.metrics),
        "levels": list(contract.levels),
    }
