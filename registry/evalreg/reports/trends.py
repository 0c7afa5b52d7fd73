"""How each criterion of a suite moved over its runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalreg.config import STATE_FOLDER
from evalreg.diagnostics import display
from evalreg.reports import wording
from evalreg.store.summary import Summary

ATTACKS = "attack success rate"


@dataclass(frozen=True)
class Point:
    """One run's figure. `number` is the run's place in the list, from 1."""

    number: int
    run: str
    value: float
    interval: list[float] | None
    gates_held: bool
    #: Whether its evaluator, judge, scale or dataset differs from the point before.
    is_new_measure: bool


@dataclass(frozen=True)
class Trend:
    """A criterion's mean over the runs, or its pass rate if it has only verdicts."""

    name: str
    is_rate: bool
    points: list[Point]

    @property
    def range(self) -> tuple[float, float]:
        """The lowest and the highest figure. Intervals count, so that noise looks small."""
        figures = [each for point in self.points for each in (point.value, *(point.interval or ()))]
        return min(figures), max(figures)

    @property
    def comparable(self) -> list[Point]:
        """The points since the measure last changed."""
        changes = [index for index, point in enumerate(self.points) if point.is_new_measure]
        return self.points[max(changes, default=0) :]

    def height_of(self, value: float) -> float:
        low, high = self.range
        return (value - low) / (high - low) if high > low else 0.5

    def worded(self, value: float | None) -> str:
        return wording.percent(value) if self.is_rate else wording.fixed(value)


@dataclass(frozen=True)
class _Reading:
    name: str
    is_rate: bool
    value: float | None
    interval: list[float] | None = None
    #: What must stay the same for two figures to be comparable.
    measure: object = None


def trends_of(runs: Sequence[Summary]) -> list[Trend]:
    """Return the trends over one suite's runs, oldest first. Only whole runs count."""
    trends: dict[tuple[str, bool], Trend] = {}
    last_measure: dict[tuple[str, bool], object] = {}
    for number, run in enumerate(runs, 1):
        # Runs over live traffic each have rows of their own, but measure the same thing.
        dataset = run.dataset.get("traffic") or run.dataset.get("digest")
        for reading in _readings(run) if is_whole(run) else ():
            if reading.value is None:
                continue
            key = reading.name, reading.is_rate
            measure = reading.measure, dataset
            is_new = last_measure.get(key, measure) != measure
            last_measure[key] = measure
            gated = "red_team" if run.red_team else reading.name
            held = all(gate.passed for gate in run.gates if gate.name == gated)
            point = Point(number, name_of(run), reading.value, reading.interval, held, is_new)
            trends.setdefault(key, Trend(*key, [])).points.append(point)
    return list(trends.values())


def is_whole(run: Summary) -> bool:
    """Whether a run is finished and has every row. One with fewer criteria still has."""
    return not (run.pending or run.problems or (run.partial and run.partial.limit is not None))


def name_of(run: Summary) -> str:
    """Return what `evalreg report` finds the run by."""
    if run.folder is None:
        return run.suite
    is_by_name = run.folder.parent.parts[-2:] == (STATE_FOLDER, "runs")
    return run.folder.name if is_by_name else display(run.folder)


def _readings(run: Summary) -> Iterator[_Reading]:
    if run.red_team:
        yield _Reading(ATTACKS, True, run.red_team.attack_success_rate)
        return
    for name, each in run.measures.items():
        parts = [run.criteria.get(part) for part in each.weights or [name]]
        graders = [part and (part.digest, part.judge, part.scale) for part in parts]
        measure = graders, each.weights
        if each.scale.by_verdict:
            yield _Reading(name, True, each.pass_rate, each.pass_rate_interval, measure)
        else:
            yield _Reading(name, False, each.mean, each.mean_interval, measure)
