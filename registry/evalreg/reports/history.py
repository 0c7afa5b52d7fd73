"""Saved runs as a list for each suite, with a trend for each criterion."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

from evalreg.definition import Json
from evalreg.reports import wording
from evalreg.reports.tables import Content, Line, Table
from evalreg.reports.terminal import Toned, table_lines
from evalreg.reports.trends import Trend, is_whole, name_of, trends_of
from evalreg.store.summary import Summary
from evalreg.text import count, shorten

_BARS = "▁▂▃▄▅▆▇█"
_BREAK = "|"
BREAK_NOTE = "the evaluator, its judge or the dataset changed"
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
        numbered = {str(number): run for number, run in enumerate(self.runs, 1)}
        return run_table(numbered, {number: name_of(run) for number, run in numbered.items()})

    def trend_table(self) -> Table:
        columns: dict[str, Content] = {"Criterion": "given", "Trend": "words"}
        columns |= dict.fromkeys(("First", "Last", "95% interval"), "figure")
        lines = [
            Line(
                (
                    trend.name,
                    _sparkline(trend),
                    trend.worded(trend.comparable[0].value),
                    trend.worded(trend.points[-1].value),
                    wording.interval(trend.points[-1].interval, trend.worded),
                )
            )
            for trend in self.trends
        ]
        has_break = any(trend.comparable != trend.points for trend in self.trends)
        note = f"At {_BREAK} {BREAK_NOTE}. First is the figure after that." if has_break else ""
        return Table(columns, lines, note=note)


def histories(runs: Sequence[Summary], last: int) -> list[History]:
    """Return each suite's `last` runs, given all runs with the oldest first."""
    found = []
    for suite in sorted({run.suite for run in runs}):
        own = [run for run in runs if run.suite == suite]
        shown = own[-last:]
        found.append(History(suite, shown, trends_of(shown), len(own) - len(shown)))
    return found


def as_text(suites: Sequence[History]) -> Iterator[Toned]:
    for index, history in enumerate(suites):
        if index:
            yield "", None
        yield f"{shorten(history.suite)}: {history.extent}", None
        for table in (history.run_table(), history.trend_table()):
            if table.lines:
                yield "", None
                yield from table_lines(table)


def as_json(suites: Sequence[History]) -> Json:
    def listed(run: Summary) -> Json:
        whole = run.to_dict()
        return {"run": name_of(run), "suite": run.suite} | {key: whole.get(key) for key in _LISTED}

    def moved(suite: str, trend: Trend) -> Json:
        figure = "rate" if trend.is_rate else "mean"
        points = [asdict(point) for point in trend.points]
        return {"suite": suite, "name": trend.name, "figure": figure, "points": points}

    return {
        "runs": [listed(run) for history in suites for run in history.runs],
        "trends": [moved(history.suite, trend) for history in suites for trend in history.trends],
    }


def as_html(suites: Sequence[History]) -> Iterator[str]:
    from evalreg.reports.page.shell import render

    return render("history", suites=suites, break_note=BREAK_NOTE)


def run_table(runs: Mapping[str, Summary], names: Mapping[str, str]) -> Table:
    """Return a line for each run, by its number or letter. Empty columns are left out."""
    lines = [{"#": key, "Run": names[key]} | _about(run) for key, run in runs.items()]
    titles = [title for title in lines[0] if any(line[title] for line in lines)]
    own: dict[str, Content] = {"#": "figure", "Rows": "figure", "Verdict": "words"}
    tones = [None if run.passed is None else wording.outcome(run.passed) for run in runs.values()]
    cells = [[line[title] for title in titles] for line in lines]
    columns = {title: own.get(title, "given") for title in titles}
    return Table(columns, list(map(Line, cells, tones)), "Verdict")


def _about(run: Summary) -> dict[str, str]:
    remark = " (partial)" if run.partial else "" if is_whole(run) or run.pending else " (problem)"
    return {
        "Verdict": wording.verdict(run).lower() + remark,
        "Rows": f"{run.rows:,}",
        "Commit": (run.commit or "")[:7],
        "Environment": run.environment or "",
        "Target": shorten(run.target or "", 40),
        "Label": shorten(run.label or "", 40),
    }


def _sparkline(trend: Trend) -> str:
    return "".join(
        _BREAK * point.is_new_measure
        + _BARS[round(trend.height_of(point.value) * (len(_BARS) - 1))]
        for point in trend.points
    )
