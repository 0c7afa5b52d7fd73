"""How each gated figure of a suite moved over its runs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice, pairwise

from evalreg.foundation.config import STATE_FOLDER
from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import count
from evalreg.reports import wording
from evalreg.store.figures import GateResult
from evalreg.store.grader import Difference
from evalreg.store.summary import Summary
from evalreg.suite.gate_rules import GateRule
from evalreg.verdict.decide import figure_of, gated_figures
from evalreg.verdict.gated_figure import GatedFigure
from evalreg.verdict.saved import load_scores, questions_of
from evalreg.verdict.tally import with_figures

#: So many of a dataset's questions are looked for in the next, to tell an edit from a new dataset.
_SAMPLED_QUESTIONS = 200


@dataclass(frozen=True)
class Point:
    """One run's figure. `number` is the run's place in the list, from 1."""

    number: int
    run: str
    value: float
    interval: list[float] | None
    gates_held: bool
    #: Whether it cannot be compared with the point before, so that the line breaks.
    is_new_measure: bool = False
    #: What breaks it, and what else has changed since the point before.
    breaks: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Trend:
    """One figure of a criterion over so many `runs`. A run with no point is left out."""

    name: str
    title: str
    is_rate: bool
    runs: int
    points: list[Point]
    #: What the newest run's gate holds the figure to.
    limit: float | None = None

    @property
    def range(self) -> tuple[float, float]:
        """The lowest and the highest figure. Intervals count, so that noise looks small."""
        figures = [each for point in self.points for each in (point.value, *(point.interval or ()))]
        figures += [] if self.limit is None else [self.limit]
        return min(figures), max(figures)

    @property
    def comparable(self) -> list[Point]:
        """The points since the line last broke."""
        changes = [index for index, point in enumerate(self.points) if point.is_new_measure]
        return self.points[max(changes, default=0) :]

    @property
    def by_run(self) -> list[Point | None]:
        points = {point.number: point for point in self.points}
        return [points.get(number) for number in range(1, self.runs + 1)]

    def height_of(self, value: float) -> float:
        low, high = self.range
        return (value - low) / (high - low) if high > low else 0.5

    def worded(self, value: float | None) -> str:
        return wording.percent(value) if self.is_rate else wording.fixed(value)


def trends_of(runs: Sequence[Summary]) -> list[Trend]:
    """Return the trends over one suite's runs, oldest first, by the newest run's gates."""
    whole = {n: with_errors_counted(run) for n, run in enumerate(runs, 1) if not why_left_out(run)}
    newest = {name: run for run in whole.values() for name in run.measures}
    dataset_changes = cache(lambda old, new: list(_dataset_changes(whole[old], whole[new])))
    trends: list[Trend] = []
    for name, last in newest.items():
        for figure in gated_figures(last.measures[name], last.trials):
            points = [each for n, run in whole.items() if (each := point_of(n, run, name, figure))]
            for index, (old, new) in enumerate(pairwise([each.number for each in points]), 1):
                found = list(_measure_changes(name, figure, whole[old], whole[new]))
                found += dataset_changes(old, new)
                points[index] = replace(
                    points[index],
                    is_new_measure=any(each.rules_out for each in found),
                    breaks=[each.text for each in found if each.rules_out],
                    changes=[each.text for each in found if not each.rules_out],
                )
            limit = next((gate.limit for gate in _gates_on(last, name, figure)), None)
            # The mean of pass-or-fail scores would only draw their pass rate again.
            drawn = [_values(each.points) for each in trends if each.name == name]
            if limit is None and _values(points) in drawn:
                continue
            title = figure.named(figure.trials_in(last))
            trends.append(Trend(name, title, figure.is_rate, len(runs), points, limit))
    return [trend for trend in trends if trend.points]


def _values(points: Sequence[Point]) -> list[str]:
    return [wording.fixed(each.value) for each in points]


def why_left_out(run: Summary) -> str | None:
    """Return why a run is in no trend. One with fewer criteria is in theirs."""
    if run.pending:
        return "it is unfinished"
    if run.partial and run.partial.leaves_out_rows:
        return f"it is partial, with {count(run.rows, 'row')}"
    # A criterion that only crashed has a figure, and the worst one.
    problems = set(run.problems) - {f"`{name}` scored no row" for name in run.measures}
    return f"it had a problem: {min(problems)}" if problems else None


def name_of(run: Summary) -> str:
    """Return what `evalreg report` finds the run by."""
    if run.folder is None:
        return run.suite
    is_by_name = run.folder.parent.parts[-2:] == (STATE_FOLDER, "runs")
    return run.folder.name if is_by_name else display(run.folder)


def with_errors_counted(run: Summary) -> Summary:
    """Return a run with today's figures. Before 0.3.0, a mean left errors out."""
    if not any(each.errored and each.observed_mean is None for each in run.measures.values()):
        return run
    with suppress(EvalregError):
        found = with_figures(run.measures, load_scores(run))
        criteria = {name: found[name] for name in run.criteria}
        composites = {name: found[name] for name in run.composites}
        gates = [replace(gate, value=None) for gate in run.gates]
        return replace(run, criteria=criteria, composites=composites, gates=gates)
    return run


def _measure_changes(
    name: str, figure: GatedFigure, old: Summary, new: Summary
) -> Iterator[Difference]:
    """Yield what differs in how two runs came by a figure, and whether they still compare."""
    rules_out = not figure.compares(name, old.measures, new.measures)
    found = [each.text for each in new.measures[name].differences(old.measures[name])]
    for text in found or ["a part was graded in another way"] * rules_out:
        yield Difference(f"`{name}`: {text}", rules_out)
    if old.trials != new.trials:
        text = f"each row had {count(old.trials, 'trial')}, and now has {new.trials:,}"
        yield Difference(text, figure.trials_in(old) != figure.trials_in(new))


def point_of(number: int, run: Summary, name: str, figure: GatedFigure) -> Point | None:
    if name not in run.measures:
        return None
    value, interval = figure.of(run.measures[name], figure.trials_in(run))
    own = list(_gates_on(run, name, figure))
    for gate in own:
        if gate.value is not None:
            value, interval = gate.value, gate.interval or interval
    # If the figure has a gate of its own, those on the criterion's other figures have other trends.
    others = (gate for gate in run.gates if not (own and gate.unit in ("share", "score")))
    held = all(gate.passed for gate in (*own, *others) if gate.name == name)
    return None if value is None else Point(number, name_of(run), value, interval, held)


def _gates_on(run: Summary, name: str, figure: GatedFigure) -> Iterator[GateResult]:
    """Yield the gates whose value is the figure itself, over the whole run."""
    for gate in run.gates:
        if gate.name == name and not gate.slice and gate.unit in ("share", "score"):
            rule = GateRule.parse(gate.rule, gate.limit)
            if figure_of(rule, run.measures[name].scale, run.trials) == figure:
                yield gate


def _dataset_changes(old: Summary, new: Summary) -> Iterator[Difference]:
    # Runs over live traffic each have rows of their own, but measure the same thing.
    was, now = (run.dataset.get("traffic") or run.dataset.get("digest") for run in (old, new))
    if was == now:
        return
    before, after = (f"{count(r.rows, 'row')} of `{r.dataset.get('name')}`" for r in (old, new))
    if "traffic" in old.dataset | new.dataset or not _share_most_questions(old, new):
        yield Difference(f"the dataset was {before}, and is now another, {after}")
    elif old.rows == new.rows:
        yield Difference("some rows of the dataset were edited", rules_out=False)
    else:
        text = f"the dataset had {count(old.rows, 'row')}, and now has {new.rows:,}"
        yield Difference(text, rules_out=False)


def _share_most_questions(*runs: Summary) -> bool:
    """Whether half of the smaller run's questions are in the larger, going by a sample."""
    smaller, larger = sorted(runs, key=lambda run: run.rows)
    with suppress(EvalregError):
        missing = set(islice(questions_of(smaller), _SAMPLED_QUESTIONS))
        allowed = len(missing) // 2
        for question in questions_of(larger):
            missing.discard(question)
            if len(missing) <= allowed:
                return True
    return False
