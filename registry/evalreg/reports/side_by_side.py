"""Several runs side by side, as tables. Each run has a letter, and is compared with run A."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Self

from evalreg.diagnostics import display
from evalreg.errors import EvalregError
from evalreg.reports import advice, wording
from evalreg.reports.history import run_table
from evalreg.reports.tables import Content, Line, Table
from evalreg.reports.wording import NO_VALUE, fixed, number, percent, signed
from evalreg.store.run_folder import RunFolder
from evalreg.store.summary import Comparison, Summary
from evalreg.verdict.baseline import RunBaseline
from evalreg.verdict.comparison import Compared

MAX_RUNS = 12


@dataclass(frozen=True)
class SideBySide:
    """Finished runs by their letters, and how each but the first differs from the first."""

    runs: dict[str, Summary]
    comparisons: dict[str, Comparison]

    @classmethod
    def of(cls, runs: Sequence[Summary]) -> Self:
        """Raises `EvalregError` for too many runs, an unfinished one, or one given twice."""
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
        lettered, first = (
            dict(zip(ascii_uppercase, runs, strict=False)),
            RunBaseline(folder_of(runs[0])),
        )
        later = list(lettered.items())[1:]
        return cls(lettered, {letter: Compared(run, first).comparison() for letter, run in later})

    @property
    def passed(self) -> bool:
        return all(run.passed for run in self.runs.values())

    @property
    def verdict(self) -> str:
        return "Passed" if self.passed else "Failed"

    @property
    def grounds(self) -> str:
        return (
            f"{sum(bool(run.passed) for run in self.runs.values())} of {len(self.runs)} runs passed"
        )

    @property
    def names(self) -> dict[str, str]:
        return {letter: display(folder_of(run).path) for letter, run in self.runs.items()}

    def tables(self) -> list[Table]:
        """Return the runs, their figures, and the gates that failed."""
        return [run_table(self.runs, self.names), self._figures(), self._failed_gates()]

    def notes(self) -> Iterator[str]:
        """Yield what a reader must know before comparing the figures."""
        for letter, run in self.runs.items():
            yield from (f"{letter}: {note}" for note in (*run.problems, *advice.partial(run)))
        for letter, comparison in self.comparisons.items():
            unpaired = comparison.only_here or comparison.only_in_baseline
            for note in (*[wording.pairing(comparison)] * bool(unpaired), *comparison.differences):
                yield f"{letter}, with A as its baseline: {note}"

    def _figures(self) -> Table:
        by_run = [dict(self._figures_of(letter)) for letter in self.runs]
        measured = list(dict.fromkeys(name for figures in by_run for name, _ in figures))
        keys = dict.fromkeys(key for figures in by_run for key in figures)
        lines = [
            Line((*key, *(figures.get(key, NO_VALUE) for figures in by_run)))
            for key in sorted(keys, key=lambda key: measured.index(key[0]))
        ]
        columns: dict[str, Content] = {"On": "given", "Figure (95% interval)": "words"}
        return Table(columns | dict.fromkeys(self.runs, "figure"), lines)

    def _figures_of(self, letter: str) -> Iterator[tuple[tuple[str, str], str]]:
        run, comparison = self.runs[letter], self.comparisons.get(letter)
        for name, measure in run.measures.items():
            yield (name, "mean"), _sure(fixed, measure.mean, measure.mean_interval)
            yield (name, "pass rate"), _sure(percent, measure.pass_rate, measure.pass_rate_interval)
            if run.trials > 1 and measure.pass_all:
                yield (name, f"pass^{run.trials}"), percent(measure.pass_all[-1])
            if measure.errored:
                yield (name, "errors"), f"{measure.errored:,}"
            if comparison and (change := comparison.changes[name]).paired:
                yield (name, "change from A"), _sure(signed, change.change, change.interval)
                yield (
                    (name, "broke, fixed"),
                    f"{change.newly_failing:,} and {change.newly_passing:,}",
                )
            for column, slices in measure.slices.items():
                for value, each in slices.items():
                    subject = f"{name} in {wording.slice_name([column, value])}"
                    yield (
                        (subject, "pass rate"),
                        _sure(percent, each.pass_rate, each.pass_rate_interval),
                    )
        if run.red_team:
            yield ("red team", "attack success rate"), percent(run.red_team.attack_success_rate)
            yield ("red team", "highest severity"), number(run.red_team.max_severity)
        for who, usage in run.usage.items():
            if usage.p95_seconds is not None:
                yield (f"{who} calls", "p95 seconds"), fixed(usage.p95_seconds, places=2)
            if usage.mean_tokens is not None:
                yield (f"{who} calls", "mean tokens"), number(usage.mean_tokens, places=1)

    def _failed_gates(self) -> Table:
        lines = [
            Line(
                (letter, wording.subject(gate), wording.rule(gate), wording.measured(gate)),
                "fail",
            )
            for letter, run in self.runs.items()
            for gate in run.gates
            if not gate.passed
        ]
        columns: dict[str, Content] = {"#": "words", "Failed on": "given", "Rule": "words"}
        return Table(columns | {"Measured": "figure"}, lines, "Measured")


def folder_of(run: Summary) -> RunFolder:
    assert run.folder, "a saved run knows its folder"
    return RunFolder(run.folder)


def _sure(
    worded: Callable[[float | None], str], value: float | None, interval: list[float] | None
) -> str:
    """Return `0.700 (0.612 to 0.788)`."""
    return worded(value) + (f" ({wording.interval(interval, worded)})" if interval else "")
