"""Saved runs as a list for each suite, with a trend for each criterion."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

from evalreg.foundation.definition import Json
from evalreg.foundation.text import count, shorten
from evalreg.reports import terminal, wording
from evalreg.reports.blocks import Block, Content, Notes, Table, TableLine, Text
from evalreg.reports.trends import Trend, name_of, trends_of, why_left_out
from evalreg.store.summary import Summary

_BARS = "▁▂▃▄▅▆▇█"
_BREAK = "|"
_LEFT_OUT = "·"
#: The keys of a summary that `--json` repeats for each run.
_LISTED = (
    "passed",
    "rows",
    "trials",
    "time",
    "commit",
    "environment",
    "target",
    "label",
    "partial",
)


class Event(NamedTuple):
    """What a reader of the trends must know of one run. `mark` is its sign in a sparkline."""

    number: int
    mark: str
    text: str


@dataclass(frozen=True)
class History:
    """One suite's newest runs, oldest first. `earlier` counts those that are left out."""

    suite: str
    runs: list[Summary]
    trends: list[Trend]
    earlier: int

    @property
    def extent(self) -> str:
        total = count(len(self.runs) + self.earlier, "run")
        return f"the last {len(self.runs):,} of {total}" if self.earlier else total

    def run_table(self) -> Table:
        names = [{"#": str(n), "Run": name_of(run)} for n, run in enumerate(self.runs, 1)]
        return run_table(self.runs, names)

    def trend_table(self) -> Table:
        columns: dict[str, Content] = {"Criterion": "given", "Figure": "words", "Trend": "words"}
        columns |= dict.fromkeys(("First", "Last", "95% interval"), "figure")
        lines = [
            TableLine(
                (
                    trend.name,
                    trend.title,
                    _sparkline(trend),
                    trend.worded(trend.comparable[0].value),
                    trend.worded(trend.points[-1].value),
                    wording.interval(trend.points[-1].interval, trend.worded),
                )
            )
            for trend in self.trends
        ]
        return Table(columns, lines)

    def events(self) -> list[Event]:
        """Return each run that a trend leaves out, and each change on the way, in their order."""
        events = []
        for number, run in enumerate(self.runs, 1):
            if why := why_left_out(run):
                events.append(Event(number, _LEFT_OUT, f"left out, since {why}"))
                continue
            marks: dict[str, str] = {}
            for trend in self.trends:
                if point := trend.by_run[number - 1]:
                    marks |= dict.fromkeys(point.breaks, _BREAK)
                    marks |= {each: "" for each in point.changes if each not in marks}
                elif number > trend.points[0].number or trend.name in run.measures:
                    marks[f"no {trend.title} of `{trend.name}`"] = _LEFT_OUT
            events += (Event(number, mark, text) for text, mark in marks.items())
        return events

    def blocks(self) -> Iterator[Block]:
        yield Text(lambda quote: f"{quote(shorten(self.suite))}: {self.extent}")
        yield from (self.run_table(), self.trend_table())
        yield Notes(
            [f"{each.mark or '-'} run {each.number}: {each.text}" for each in self.events()]
        )


def histories(runs: Sequence[Summary], last: int) -> list[History]:
    """Return each suite's `last` runs, given all runs with the oldest first."""
    found = []
    for suite in sorted({run.suite for run in runs}):
        own = [run for run in runs if run.suite == suite]
        shown = own[-last:]
        found.append(History(suite, shown, trends_of(shown), len(own) - len(shown)))
    return found


def as_text(suites: Sequence[History]) -> Iterator[terminal.Toned]:
    return terminal.write(block for history in suites for block in history.blocks())


def as_json(suites: Sequence[History]) -> Json:
    def listed(run: Summary) -> Json:
        whole = run.to_dict()
        about = {"run": name_of(run), "suite": run.suite, "left_out": why_left_out(run)}
        return about | {key: whole.get(key) for key in _LISTED}

    def moved(suite: str, trend: Trend) -> Json:
        figure = "rate" if trend.is_rate else "mean"
        points = [asdict(point) for point in trend.points]
        about = {"suite": suite, "name": trend.name, "figure": figure, "title": trend.title}
        return about | {"limit": trend.limit, "points": points}

    return {
        "runs": [listed(run) for history in suites for run in history.runs],
        "trends": [moved(history.suite, trend) for history in suites for trend in history.trends],
    }


def run_table(runs: Sequence[Summary], names: Sequence[Mapping[str, str]]) -> Table:
    """Return a line for each run, which starts with its `names`. Empty columns are left out."""
    lines = [{**own, **_about(run)} for own, run in zip(names, runs, strict=True)]
    kinds: dict[str, Content] = dict.fromkeys(("#", "Rows"), "figure")
    kinds |= dict.fromkeys(("Date (UTC)", "Verdict"), "words")
    tones = [None if run.passed is None else wording.outcome(run.passed) for run in runs]
    cells = [list(line.values()) for line in lines]
    columns = {title: kinds.get(title, "given") for title in lines[0]}
    return Table(columns, list(map(TableLine, cells, tones)), "Verdict").without_empty_columns()


def _about(run: Summary) -> dict[str, str]:
    remark = " (partial)" if run.partial else " (problem)" if run.problems else ""
    return {
        "Date (UTC)": (run.time or "")[:16].replace("T", " "),
        "Verdict": wording.verdict(run).lower() + remark,
        "Rows": f"{run.rows:,}" + f" x {run.trials:,}" * (run.trials > 1),
        "Commit": (run.commit or "")[:7],
        "Environment": run.environment or "",
        "Target": shorten(run.target or "", 40),
        "Label": shorten(run.label or "", 40),
    }


def _sparkline(trend: Trend) -> str:
    return "".join(
        _BREAK * point.is_new_measure
        + _BARS[round(trend.height_of(point.value) * (len(_BARS) - 1))]
        if point
        else _LEFT_OUT
        for point in trend.by_run
    )
