"""A suite file: a dataset, an optional target, and the criteria and gates to hold it to."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NoReturn, Self

from evalreg.foundation.definition import Json
from evalreg.foundation.diagnostics import Problem
from evalreg.foundation.errors import EvalregError, InputError
from evalreg.foundation.files import Document, read_toml
from evalreg.foundation.schema_validation import conform
from evalreg.foundation.text import suggest
from evalreg.kinds.criterion import CriterionOptions, threshold_fault
from evalreg.kinds.scale import Scale
from evalreg.suite.gate_rules import Gate, GateTable, gates_of, parse_gate, rule_problems
from evalreg.suite.monitor import AGENT_VERSION, MonitorSpec, monitor_problems
from evalreg.suite.target import Target, table_problems


@dataclass(frozen=True)
class CriterionSpec:
    """A criterion as the suite asks for it, before it meets a pin and a dataset."""

    evaluator: str
    options: CriterionOptions
    gate: Gate
    slice_gate: Gate = ()


@dataclass(frozen=True)
class Composite:
    """A weighted mean of criteria, with a threshold and a gate of its own."""

    weights: dict[str, float]
    scale: Scale
    gate: Gate
    slice_gate: Gate = ()


@dataclass(frozen=True)
class RedTeamSpec:
    """A suite's `[red_team]`."""

    risk_categories: list[str]
    attack_strategies: list[str]
    turns: int = 5
    gate: GateTable = field(default_factory=dict)


@dataclass(frozen=True)
class SuiteSpec:
    """A suite as its file has it, before it meets a lockfile and a dataset."""

    document: Document
    name: str
    dataset: str | None
    target: Target | None
    turns: Literal["last", "each", "play"] | None
    columns: dict[str, str]
    defaults: Json
    criteria: dict[str, CriterionSpec]
    composites: dict[str, Composite]
    red_team: RedTeamSpec | None
    trials: int = 1
    #: The columns for each of whose values the figures are given.
    slices: tuple[str, ...] = ()
    #: The column in which related rows have the same value.
    cluster: str | None = None
    #: `[target] gate`. It also holds for a target that is named for one run.
    target_gate: Gate = ()
    level: Literal["turn", "conversation"] | None = None
    monitor: MonitorSpec | None = None
    #: The criteria that `--only` did not keep. They still decide how a row is read, and its id.
    left_out: dict[str, CriterionSpec] = field(default_factory=dict)
    #: Set if a project already has the run: the faults that the release which sent it let through.
    #: They fail the run, since refusing it would lose results that are paid for.
    late_faults: list[Problem] | None = None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a suite. Raises `InputError` with every fault that shows without pins or rows."""
        return cls.of(read_toml(Path(path).absolute()))

    @classmethod
    def of(cls, document: Document, *, is_sent: bool = False) -> Self:
        data = conform(document, "suite")
        target = dict(data.get("target", {}))
        target_gate = parse_gate(target.pop("gate", {}))
        is_timed = any(rule.unit == "seconds" for rule in target_gate)
        suite = cls(
            document,
            data.get("name", document.path.stem),
            data.get("dataset"),
            Target(**target, is_timed=is_timed) if "target" in data else None,
            data.get("turns"),
            data.get("columns", {}),
            data.get("defaults", {}),
            {name: _criterion_spec(name, table) for name, table in data["criteria"].items()},
            {name: _composite(table) for name, table in data.get("composites", {}).items()},
            RedTeamSpec(**data["red_team"]) if "red_team" in data else None,
            trials=data.get("trials", 1),
            slices=tuple(data.get("slices", _usual_slices(data))),
            cluster=data.get("cluster"),
            target_gate=target_gate,
            level=data.get("level"),
            monitor=MonitorSpec(**data["monitor"]) if "monitor" in data else None,
            late_faults=[] if is_sent else None,
        )
        suite.check(
            [*_composite_problems(suite), *_slice_problems(suite), *_run_problems(suite, data)]
        )
        return suite

    @classmethod
    def of_evaluator(
        cls, name: str, path: Path, threshold: float | None = None, slices: Iterable[str] = ()
    ) -> Self:
        """Return what grades rows with one evaluator alone. Findings are placed at `path`."""
        criteria = {name: CriterionSpec(name, CriterionOptions(threshold), gate=())}
        document = Document(path.absolute(), "", {})
        # One row gets one verdict, so a conversation is never split into its turns.
        bare = cls(document, name, None, None, "last", {}, {}, criteria, {}, None)
        return replace(bare, slices=tuple(dict.fromkeys(slices)))

    @property
    def has_settings(self) -> bool:
        """Whether someone wrote this suite, and so could follow advice about its tables."""
        return bool(self.document.data)

    @property
    def folder(self) -> Path:
        return self.document.path.parent

    @property
    def evaluators(self) -> list[str]:
        return list(dict.fromkeys(spec.evaluator for spec in self.criteria.values()))

    @property
    def left_out_evaluators(self) -> list[str]:
        """The evaluators that only the criteria in `left_out` use."""
        return sorted({spec.evaluator for spec in self.left_out.values()} - set(self.evaluators))

    @property
    def regression_keys(self) -> list[tuple[str, ...]]:
        """The place in the file of each rule that holds a run to its baseline."""
        return [
            (group, name, table, rule.key)
            for group, specs in (("criteria", self.criteria), ("composites", self.composites))
            for name, spec in specs.items()
            for table, gate in (("gate", spec.gate), ("slice_gate", spec.slice_gate))
            for rule in gate
            if rule.unit == "change"
        ]

    def only(self, names: str | Sequence[str]) -> Self:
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
        return replace(self, criteria=criteria, composites=whole, left_out=self.left_out | left_out)

    def on_rows(self) -> Self:
        """Return a suite with `[monitor]` as one that grades a dataset, such as saved traffic."""
        if self.monitor is None:
            return self
        has_slice_gate = any(each.slice_gate for each in (self.criteria | self.composites).values())
        needs_slices = has_slice_gate or "slices" in self.document.data
        return replace(self, monitor=None, slices=self.slices if needs_slices else ())

    def refuse_row_options(self, **options: object) -> None:
        """Refuse, for a red-team suite, each of these options that is set."""
        for name, value in options.items():
            if self.red_team and value is not None:
                hint = "leave it out: Foundry writes new attacks for each run"
                raise EvalregError(f"a red-team suite takes no `--{name}`", hint)

    def check(self, problems: Sequence[Problem]) -> None:
        """Refuse the suite if there are problems, or if its run is already sent, note them."""
        if self.late_faults is not None:
            self.late_faults.extend(problems)
        elif problems:
            self.refuse(problems)

    def refuse(self, problems: Iterable[Problem]) -> NoReturn:
        raise InputError(dict.fromkeys(self.document.place(problem) for problem in problems))


def under(key: tuple[str, ...], problems: Iterable[Problem]) -> Iterator[Problem]:
    """Yield the problems as belonging to the table at `key`."""
    for problem in problems:
        yield replace(problem, key=(*key, *problem.key))


def _usual_slices(data: Json) -> tuple[str, ...]:
    if "red_team" in data:
        return ("category", "technique")
    return (AGENT_VERSION,) if "monitor" in data else ()


def _criterion_spec(name: str, table: Json) -> CriterionSpec:
    options = CriterionOptions(
        table.get("threshold"),
        table.get("metric"),
        table.get("mapping", {}),
        table.get("parameters", {}),
    )
    return CriterionSpec(table.get("evaluator", name), options, *gates_of(table))


def _composite(table: Json) -> Composite:
    scale = Scale(None, 0, 1, threshold=table.get("threshold", 0.5))
    return Composite(table["weights"], scale, *gates_of(table))


def _slice_problems(suite: SuiteSpec) -> Iterator[Problem]:
    for group, specs in (("criteria", suite.criteria), ("composites", suite.composites)):
        for name, spec in specs.items():
            if spec.slice_gate and not suite.slices:
                message = "a `slice_gate` needs slices, and the suite has none"
                hint = 'add `slices = ["COLUMN"]` at the top, before any table'
                yield Problem("E531", message, hint, (group, name, "slice_gate"))


def _composite_problems(suite: SuiteSpec) -> Iterator[Problem]:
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
        yield from under(key, rule_problems(composite.slice_gate, composite.scale, "slice_gate"))


def _run_problems(suite: SuiteSpec, data: Json) -> Iterator[Problem]:
    if suite.monitor:
        yield from monitor_problems(data)
        for key in suite.regression_keys:
            message = f"`{key[-1]}` compares the same rows of two runs, and traffic never repeats"
            hint = "remove it, and set a floor with `min_pass_rate` or `min_mean`"
            yield Problem("E560", message, hint, key)
        return
    if suite.target:
        yield from table_problems(data["target"])
    if suite.red_team is None:
        return
    if not (suite.target and suite.target.agent):
        message = "red teaming needs an agent as its target"
        hint = 'add `[target] agent = "…"`; for other targets, use `evalreg simulate`'
        yield Problem("E522", message, hint, ("red_team",))
    of_rows = ("dataset", "turns", "level", "trials", "columns", "defaults", "slices", "cluster")
    unused: list[tuple[str, ...]] = [(key,) for key in (*of_rows, "composites") if key in data]
    unused += [("target", key) for key in ("input", "gate") if key in data.get("target", {})]
    for name, table in data["criteria"].items():
        unused += [("criteria", name, key) for key in ("mapping", "gate") if key in table]
    for key in unused:
        hint = "remove it: Foundry writes the rows, and `[red_team] gate` judges them"
        yield Problem("E522", f"a red-team suite takes no `{key[-1]}`", hint, key)
