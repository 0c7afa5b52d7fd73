"""Several runs side by side: which is best on each criterion, by how much, and their figures."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from evalreg.foundation.diagnostics import display
from evalreg.foundation.errors import EvalregError
from evalreg.foundation.text import count, quoted, shorten
from evalreg.reports import advice, tables, wording
from evalreg.reports.blocks import Content, Table, TableLine
from evalreg.reports.history import run_table
from evalreg.reports.trends import name_of, with_errors_counted
from evalreg.reports.wording import NO_VALUE, fixed, number, percent, signed
from evalreg.store.figures import GateResult
from evalreg.store.run_folder import RunFolder
from evalreg.store.summary import Summary
from evalreg.verdict.baseline import RunBaseline
from evalreg.verdict.decide import gated_figures
from evalreg.verdict.gated_figure import PASS_ALL, PASS_ANY, PASS_RATE
from evalreg.verdict.ranking import Lead, Lineup, Ranking

MAX_RUNS = 12
_LEADING_TITLES = ("On", "Figure")


class Figure(NamedTuple):
    """One run's figure in words, with its 95% interval if it has one."""

    text: str
    interval: str = ""

    def __str__(self) -> str:
        return self.text + (f" ({self.interval})" if self.interval else "")


@dataclass(frozen=True)
class SideBySide:
    """Finished runs in the order in which they were given, with a name for each."""

    runs: Sequence[Summary]
    names: list[str]

    @classmethod
    def of(cls, runs: Sequence[Summary]) -> Self:
        """Name the runs. Raises `EvalregError` for too many, an unfinished one, or a repeat."""
        _check(runs)
        return cls(runs, _names_of(runs))

    @property
    def measures(self) -> list[str]:
        return list(dict.fromkeys(name for run in self.runs for name in run.measures))

    @cached_property
    def lineup(self) -> Lineup:
        return Lineup([RunBaseline(folder_of(run)) for run in self.runs])

    @cached_property
    def counted(self) -> list[Summary]:
        """The runs, with errors in their means whichever release saved them."""
        return list(map(with_errors_counted, self.runs))

    @cached_property
    def rankings(self) -> dict[str, Ranking]:
        return {name: found for name in self.measures if (found := self.lineup.ranking(name))}

    @property
    def passed(self) -> bool:
        return all(run.passed for run in self.runs)

    def headline(self, quote: Callable[[str], str] = str) -> str:
        """Name the run that is ahead on some criterion and behind on none, if there is one."""
        if not self.rankings:
            return "The runs cannot be ranked"
        # A lead within the noise on one criterion must not outweigh a real one on another.
        sure = self._leaders(lambda lead: lead.is_beyond_noise)
        for place in sure or self._leaders(lambda lead: bool(lead.change)):
            doubts = ["within the noise"] * (not sure)
            doubts += ["it fails a gate"] * (not self.runs[place].passed)
            but = f", but {', and '.join(doubts)}" if doubts else ""
            return f"Best: {quote(self.names[place])}{but}"
        if any(each.lead.change for each in self.rankings.values()):
            return "No run is best on every criterion"
        return "No run is ahead"

    def _leaders(self, counts: Callable[[Lead], bool]) -> set[int]:
        rankings = self.rankings.values()
        ahead = {each.best for each in rankings if counts(each.lead)}
        behind = {run for each in rankings for run, lead in each.leads.items() if counts(lead)}
        # A run that is not ranked on a criterion may be the worst on it.
        ranked = ahead.intersection(*({each.best, *each.leads} for each in rankings))
        return ranked - behind if len(ahead) == 1 else set()

    @property
    def grounds(self) -> str:
        passed = sum(bool(run.passed) for run in self.runs)
        return f"{passed} of {len(self.runs)} runs passed their gates"

    @property
    def flip_words(self) -> tuple[str, str]:
        """What rows did that pass more often, and less often. With one trial, they flipped."""
        return (
            ("gained", "lost") if any(run.trials > 1 for run in self.runs) else ("fixed", "broke")
        )

    def best_table(self) -> Table:
        columns: dict[str, Content] = {"Criterion": "given", "By": "words"}
        columns |= {"Best": "given", "Runner-up": "given"}
        columns |= dict.fromkeys(
            ("Change", "95% interval", *map(str.capitalize, self.flip_words)), "figure"
        )
        lines = [
            TableLine(
                (
                    name,
                    each.figure.named(each.trials),
                    self.names[each.best],
                    self.names[each.runner_up],
                    *change_of(each, each.lead),
                    wording.moved(each.lead.fixed),
                    wording.moved(each.lead.broke),
                    certainty(each.lead),
                ),
                "pass" if each.lead.is_beyond_noise else None,
            )
            for name, each in self.rankings.items()
        ]
        return Table(columns | {"Lead": "words"}, lines, "Lead")

    def run_table(self) -> Table:
        return run_table(self.runs, [{"Run": name_of(run)} for run in self.runs])

    def figure_table(self, *, of_slices: bool = False, intervals: bool = True) -> Table:
        lines = [
            TableLine((*key, *(str(each) if intervals else each.text for each in figures)))
            for key, figures in self.figures(of_slices=of_slices).items()
        ]
        columns: dict[str, Content] = dict(zip(_LEADING_TITLES, ("given", "words"), strict=True))
        return Table(columns | dict.fromkeys(self.names, "figure"), lines, given_titles=True)

    def failed_gates(self) -> Table:
        """List each run's failed gates. One line, the worst, stands for a rule's slices."""
        lines = []
        for name, run in zip(self.names, self.runs, strict=True):
            alike: dict[object, list[GateResult]] = {}
            for gate in sorted((g for g in run.gates if not g.passed), key=tables.by_urgency):
                alike.setdefault((gate.name, gate.rule, not gate.slice), []).append(gate)
            for gate, *rest in alike.values():
                subject = wording.subject(gate) + (f", and {len(rest):,} more" if rest else "")
                cells = name, subject, wording.rule(gate), wording.measured(gate)
                lines.append(TableLine(cells, "fail"))
        columns: dict[str, Content] = {"Run": "given", "Failed on": "given", "Rule": "words"}
        return Table(columns | {"Measured": "figure"}, lines, "Measured")

    def figures(self, *, of_slices: bool = False) -> dict[tuple[str, str], list[Figure]]:
        """Return each run's figure, by what it is on and by its title."""
        figures_of = self._slices_of if of_slices else self._figures_of
        by_run = [dict(figures_of(place)) for place in range(len(self.runs))]
        subjects = list(dict.fromkeys(name for figures in by_run for name, _ in figures))
        keys = dict.fromkeys(key for figures in by_run for key in figures)
        return {
            key: [figures.get(key, Figure(NO_VALUE)) for figures in by_run]
            for key in sorted(keys, key=lambda key: subjects.index(key[0]))
        }

    def notes(self) -> Iterator[str]:
        """Yield what a reader must know before comparing the figures."""
        for name, run in zip(self.names, self.runs, strict=True):
            yield from (f"`{name}`: {note}" for note in (*run.problems, *advice.partial(run)))
        yield from self._differing("suites", [f"`{run.suite}`" for run in self.runs])
        yield from self._differing("trials", [count(run.trials, "trial") for run in self.runs])
        for name in self.measures:
            yield from self._on_measure(name)
        for rows in sorted({each.rows for each in self.rankings.values()} - {len(self.lineup)}):
            names = quoted(name for name, each in self.rankings.items() if each.rows == rows)
            some = f"{rows:,} of the {count(len(self.lineup), 'row')}"
            yield f"the ranking on {names} goes by {some}: a run lacks or skipped the others"
        leads = [each.lead for each in self.rankings.values()]
        if any(way.weight != way.rows for each in leads for way in (each.fixed, each.broke)):
            yield wording.WEIGHTED

    def _differing(self, what: str, values: Sequence[str]) -> Iterator[str]:
        groups: dict[str, list[str]] = {}
        for name, value in zip(self.names, values, strict=True):
            groups.setdefault(value, []).append(name)
        if len(groups) > 1:
            each = (f"{value} in {quoted(names)}" for value, names in groups.items())
            yield f"the runs' {what} differ: {'; '.join(each)}"

    def _on_measure(self, name: str) -> Iterator[str]:
        having = [n for n, run in enumerate(self.runs) if name in run.measures]
        ranking = self.rankings.get(name)
        if lacking := [own for n, own in enumerate(self.names) if n not in having]:
            yield f"`{name}` is not in {quoted(lacking)}"
        one = ranking.best if ranking else having[0]
        differs = False
        for other in having:
            found = self.runs[other].measures[name].differences(self.runs[one].measures[name])
            texts = [each.text for each in found]
            is_out = ranking and other != one and other not in ranking.leads
            if texts or is_out:
                differs = True
                what = "; ".join(texts) or "a part was graded in another way"
                ending = f", so `{self.names[other]}` is not ranked" if is_out else ""
                runs = f"from `{self.names[one]}` to `{self.names[other]}`"
                yield f"the grader of `{name}` differs {runs}: {what}{ending}"
        if not ranking and len(having) > 1 and not differs:
            yield f"`{name}` has no best, since no row is in all of its runs"

    def _slices_of(self, place: int) -> Iterator[tuple[tuple[str, str], Figure]]:
        for name, measure in self.counted[place].measures.items():
            for column, slices in measure.slices.items():
                for value, each in slices.items():
                    subject = f"{name} in {wording.slice_name([column, value])}"
                    rate = _sure(percent, each.pass_rate, each.pass_rate_interval)
                    yield (subject, "pass rate"), rate

    def _figures_of(self, place: int) -> Iterator[tuple[tuple[str, str], Figure]]:
        run, trials = self.counted[place], min(each.trials for each in self.runs)
        for name, measure in run.measures.items():
            for figure in dict.fromkeys([*gated_figures(measure, 1), PASS_RATE]):
                if figure.is_rate:
                    yield (name, figure.title), _sure(percent, *figure.of(measure))
            alike = filter(None, (each.measures.get(name) for each in self.counted))
            if any(fixed(each.mean) != fixed(each.pass_rate) for each in alike):
                yield (name, "mean"), _sure(fixed, measure.mean, measure.mean_interval)
            for figure in (PASS_ALL, PASS_ANY) if trials > 1 else ():
                yield (name, figure.named(trials)), _sure(percent, *figure.of(measure, trials))
            if measure.errored:
                yield (name, "errors"), Figure(f"{measure.errored:,}")
            ranking = self.rankings.get(name)
            if ranking and len(ranking.leads) > 1 and (lead := ranking.leads.get(place)):
                yield (name, "lead of the best"), change_of(ranking, lead)
        for who, usage in run.usage.items():
            if usage.p95_seconds is not None:
                yield (f"{who} calls", "p95 seconds"), Figure(fixed(usage.p95_seconds, places=2))
            if usage.mean_tokens is not None:
                yield (f"{who} calls", "mean tokens"), Figure(number(usage.mean_tokens, places=1))


def change_of(ranking: Ranking, lead: Lead) -> Figure:
    """Return a lead as `+0.050`, or for a rate as `+5.0%`, with its interval."""
    worded = _signed_percent if ranking.figure.is_rate else signed
    return Figure(worded(lead.change), wording.interval(lead.interval, worded))


def certainty(lead: Lead) -> str:
    if not lead.change:
        return "a tie"
    return "beyond the noise" if lead.is_beyond_noise else "within the noise"


def folder_of(run: Summary) -> RunFolder:
    assert run.folder, "a saved run knows its folder"
    return RunFolder(run.folder)


def _check(runs: Sequence[Summary]) -> None:
    if len(runs) > MAX_RUNS:
        message = f"at most {MAX_RUNS} runs fit side by side, not {len(runs)}"
        raise EvalregError(message, "use `evalreg runs` for a trend over many")
    seen = set()
    for run in runs:
        folder = folder_of(run).path
        if run.pending:
            hint = f"finish it with `evalreg run --attach {display(folder)}`"
            raise EvalregError(f"the run {display(folder)} has no results yet", hint)
        if folder.resolve() in seen:
            raise EvalregError(f"the run {display(folder)} is given twice", "name it once")
        seen.add(folder.resolve())


def _names_of(runs: Sequence[Summary]) -> list[str]:
    """Return the first kind of name that tells the runs apart: labels, folders' names or paths."""
    folders = [folder_of(run).path for run in runs]
    labels = [shorten(run.label or own.name, 40) for run, own in zip(runs, folders, strict=True)]
    for names in (labels, [each.name for each in folders], list(map(display, folders))):
        if len({*names, *_LEADING_TITLES}) == len(runs) + len(_LEADING_TITLES):
            return names
    return [str(each.resolve()) for each in folders]


def _signed_percent(change: float) -> str:
    return ("+" if change > 0 else "") + fixed(100 * change, places=1) + "%"


def _sure(
    worded: Callable[[float | None], str], value: float | None, interval: list[float] | None
) -> Figure:
    return Figure(worded(value), wording.interval(interval, worded) if interval else "")
