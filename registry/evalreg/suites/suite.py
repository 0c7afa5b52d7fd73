"""A suite file: a dataset, an optional target, and the criteria and gates to hold it to."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NoReturn

from evalreg.definition import Json
from evalreg.diagnostics import Problem
from evalreg.errors import EvalregError, InputError
from evalreg.files import Document, read_toml
from evalreg.formats import conform
from evalreg.kinds.criterion import Choices, threshold_fault
from evalreg.kinds.scale import Scale
from evalreg.lock import Lock
from evalreg.suites.gates import rule_problems, rules_of
from evalreg.suites.target import Target, table_problems
from evalreg.text import suggest

if TYPE_CHECKING:
    from evalreg.suites.payloads import Payloads


@dataclass(frozen=True)
class Wanted:
    """A criterion as the suite asks for it, before it meets a pin and a dataset."""

    evaluator: str
    choices: Choices
    gate: dict[str, float]


@dataclass(frozen=True)
class Composite:
    weights: dict[str, float]
    scale: Scale
    gate: dict[str, float]


@dataclass(frozen=True)
class Suite:
    document: Document
    name: str
    dataset: str | None
    target: Target | None
    turns: Literal["last", "each"] | None
    columns: dict[str, str]
    defaults: Json
    criteria: dict[str, Wanted]
    composites: dict[str, Composite]
    red_team: Json | None
    #: The criteria that `--only` did not keep. They still decide how a row is read, and its id.
    left_out: dict[str, Wanted] = field(default_factory=dict)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Suite":
        """Read a suite. Raises `InputError` with every fault that shows without pins or rows."""
        return cls.of(read_toml(Path(path).absolute()))

    @classmethod
    def of(cls, document: Document) -> "Suite":
        data = conform(document, "suite")
        suite = cls(
            document,
            data.get("name", document.path.stem),
            data.get("dataset"),
            Target(**data["target"]) if "target" in data else None,
            data.get("turns"),
            data.get("columns", {}),
            data.get("defaults", {}),
            {name: _wanted(name, table) for name, table in data["criteria"].items()},
            {name: _composite(table) for name, table in data.get("composites", {}).items()},
            data.get("red_team"),
        )
        problems = [*_composite_problems(suite), *_run_problems(suite, data)]
        if problems:
            suite.refuse(problems)
        return suite

    @property
    def folder(self) -> Path:
        return self.document.path.parent

    @property
    def evaluators(self) -> list[str]:
        return list(dict.fromkeys(wanted.evaluator for wanted in self.criteria.values()))

    def only(self, names: Sequence[str]) -> "Suite":
        """Keep the named criteria, and the composites that they make up. No names keeps all."""
        names = [names] if isinstance(names, str) else names
        for name in names:
            if name not in self.criteria:
                raise EvalregError(
                    f"the suite has no criterion `{name}`", suggest(name, self.criteria)
                )
        if not names:
            return self
        criteria = {name: each for name, each in self.criteria.items() if name in names}
        whole = {n: c for n, c in self.composites.items() if c.weights.keys() <= criteria.keys()}
        left_out = {name: each for name, each in self.criteria.items() if name not in names}
        return replace(self, criteria=criteria, composites=whole, left_out=left_out)

    def payloads(self, lock: Lock, *, judge: str | None = None) -> "Payloads":
        """Return the arguments of `evals.create` and `evals.runs.create`, offline.

        Raises `InputError` for anything in the suite or its rows that the service would refuse.
        """
        from evalreg.suites.payloads import build_payloads

        return build_payloads(self, lock, judge=judge)

    def refuse_row_options(self, **options: object) -> None:
        """Refuse, for a red-team suite, each of these options that is set."""
        for name, value in options.items():
            if self.red_team and value is not None:
                hint = "leave it out: Foundry writes new attacks for each run"
                raise EvalregError(f"a red-team suite takes no `--{name}`", hint)

    def refuse(self, problems: Iterable[Problem]) -> NoReturn:
        raise InputError(dict.fromkeys(self.document.place(problem) for problem in problems))


def under(key: tuple[str, ...], problems: Iterable[Problem]) -> Iterator[Problem]:
    """Yield the problems as belonging to the table at `key`."""
    for problem in problems:
        yield replace(problem, key=(*key, *problem.key))


def _wanted(name: str, table: Json) -> Wanted:
    choices = Choices(
        table.get("threshold"),
        table.get("metric"),
        table.get("mapping", {}),
        table.get("parameters", {}),
    )
    return Wanted(table.get("evaluator", name), choices, rules_of(table.get("gate")))


def _composite(table: Json) -> Composite:
    scale = Scale(None, 0, 1, threshold=table.get("threshold", 0.5))
    return Composite(table["weights"], scale, rules_of(table.get("gate")))


def _composite_problems(suite: Suite) -> Iterator[Problem]:
    for name, composite in suite.composites.items():
        key = ("composites", name)
        if name in suite.criteria:
            yield Problem(
                "E521", f"a criterion is also named `{name}`", "rename the composite", key
            )
        for part in sorted(composite.weights.keys() - suite.criteria.keys()):
            hint = suggest(part, suite.criteria)
            yield Problem("E521", f"there is no criterion `{part}`", hint, (*key, "weights", part))
        if abs((total := math.fsum(composite.weights.values())) - 1) > 1e-9:
            message = f"the weights of `{name}` sum to {total:.10g}"
            yield Problem("E521", message, "make them sum to 1", (*key, "weights"))
        yield from under(key, filter(None, [threshold_fault(composite.scale)]))
        yield from under(key, rule_problems(composite.gate, composite.scale))


def _run_problems(suite: Suite, data: Json) -> Iterator[Problem]:
    if suite.target:
        yield from table_problems(data["target"])
    if suite.red_team is None:
        return
    if not (suite.target and suite.target.agent):
        message = "red teaming needs an agent as its target"
        hint = 'add `[target] agent = "…"`; for other targets, use `evalreg simulate`'
        yield Problem("E522", message, hint, ("red_team",))
    unused: list[tuple[str, ...]] = [
        (key,) for key in ("dataset", "turns", "columns", "defaults", "composites") if key in data
    ]
    unused += [("target", "input")] if "input" in data.get("target", {}) else []
    for name, table in data["criteria"].items():
        unused += [("criteria", name, key) for key in ("mapping", "gate") if key in table]
    for key in unused:
        hint = "remove it: Foundry writes the rows, and `[red_team] gate` judges them"
        yield Problem("E522", f"a red-team suite takes no `{key[-1]}`", hint, key)
